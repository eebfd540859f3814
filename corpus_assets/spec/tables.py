"""A table is declared once, and its asset, checks, view and column docs all come from that.

The pipeline asks every table the same four questions: what it reads (`dependencies` and
`side_files`), what shapes its rows (`version` and `settings`), how one partition is built
(`method`) and what is checked (`method.checks` and `checks`).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import pyarrow as pa

from corpus_assets.spec.batches import INPUT_IDS, UPSTREAM_ROW
from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import PROVENANCE, Column, columns_of, partition_columns
from corpus_assets.spec.display import Display
from corpus_assets.spec.methods import BuildMethod, Dependency, SideFile
from corpus_assets.spec.partitions import NO_SPLIT, TRAIN, Address, PartitionId
from corpus_assets.spec.replay import Replay

RAW, REJECTS = "raw", "rejects"


class Storage(NamedTuple):
    """Say how much disk a table takes, and whether it can do without files."""

    size_ratio: float = 1  # its usual bytes for each of its upstream's, or of a packed input's
    scratch_ratio: float = 0  # the same ratio for the disk that it needs while it is built
    replay: Replay | None = None  # how its rows are made again, if it can do without files
    why_stored: str = ""  # why it has no replay, where other tables of its name have one
    replayed_from: str = ""  # if it is not stored, the table of its source whose files are read


class ColumnOrigin(NamedTuple):
    """Say who chooses a table's columns, and when they are known."""

    # Whether a user chose some of the columns, so that files and manifests record their types.
    is_custom: bool = False
    is_known: bool = True  # If not, they are known only once the table or its upstream is built.
    inferred_from: str = ""  # the user's function or the files that give the columns, if any
    has_labels: bool = True  # whether `split`, `month` and `shard` follow the declared columns
    has_gaps: bool = False  # whether some batches may lack an inferred column


class Partitioning(NamedTuple):
    """Say which partitions and splits a table has."""

    source: str | None = None  # whose files make the partitions; None for an unpartitioned table
    dimensions: tuple[str, ...] = ()
    splits: Mapping[str, float] = {TRAIN: 0}  # each with the share of all ids that it holds out


class Built(Protocol):
    """A published partition shows this much to a table that asks if an upgrade affects it."""

    @property
    def version(self) -> int:
        """Give the version of the table that built it."""

    @property
    def is_early(self) -> bool:
        """Tell whether it is from the first releases, whose manifests lack `unstored_parts`."""

    @property
    def schema(self) -> pa.Schema:
        """Give its columns, if a user or the input files chose them."""

    def input_names(self) -> list[str]:
        """Name the input files that it was read from."""

    def first_value(self, column: str) -> Any:
        """Read a column of its first row, or return None if there is none."""


@dataclass(frozen=True)
class Table:
    """A table is one node of the graph, whoever declared it."""

    name: str
    description: str
    version: int  # Raise it when the same input gives other rows, so that partitions go stale.
    columns: tuple[Column, ...]
    method: BuildMethod
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that shape its rows
    side_files: tuple[SideFile, ...] = ()
    # This gives the version that a partition counts as, if a change affects only some partitions.
    version_of: Callable[[Built], int] | None = None
    # The key `tables` replaces the default tables. A section of its own has one built "always".
    built: Literal["by default", "on request", "always"] = "by default"
    checks: Checks = field(default_factory=Checks)
    storage: Storage = field(default_factory=Storage)
    origin: ColumnOrigin = field(default_factory=ColumnOrigin)
    display: Display = field(default_factory=Display)
    # Given an export's format, this gives the files by name that go with a table's tokens.
    companions: Callable[[str], Mapping[str, bytes]] | None = None
    source: str = ""  # The graph fills in the source and the partitioning.
    partitioning: Partitioning = field(default_factory=Partitioning)
    # The graph also fills in the built-in tables of sequences that a user's rows come from.
    made_of_sequences: tuple["Table", ...] = ()

    @property
    def id(self) -> str:
        return f"{self.source}.{self.name}"

    @cached_property
    def dependencies(self) -> tuple[Dependency, ...]:
        """List the tables that it reads, with the one that gives its rows first."""
        placed = (d._replace(source=d.source or self.source) for d in self.method.dependencies)
        return tuple(
            d._replace(table=d.if_own) if d.if_own and d.source == self.source else d
            for d in placed
        )

    @property
    def has_columns(self) -> bool:
        return self.origin.is_known

    @property
    def infers_columns(self) -> bool:
        return bool(self.origin.inferred_from)

    @property
    def partitioned_by(self) -> str | None:
        return self.partitioning.source

    @property
    def reads_files(self) -> bool:
        """Tell whether it is made straight from its source's input files."""
        return any(dependency.table == RAW for dependency in self.dependencies)

    @property
    def is_stored(self) -> bool:
        return not self.storage.replayed_from

    @property
    def stored_name(self) -> str:
        """Name the table whose files hold its rows, or those that they are replayed from."""
        return self.storage.replayed_from or self.name

    @property
    def replayed(self) -> Replay | None:
        """Return how to replay its rows, or None if it is stored."""
        return None if self.is_stored else self.storage.replay

    @property
    def lists_removals(self) -> bool:
        """Tell whether each of its rows names an upstream row that is removed."""
        return any(column.name == UPSTREAM_ROW and column.required for column in self.columns)

    @property
    def row_dependencies(self) -> list[Dependency]:
        """List the tables that its rows come from, without lookups and removals."""
        return [d for d in self.dependencies if not (d.columns or d.lists_removals)]

    @property
    def tokenizer(self) -> SideFile | None:
        """Return the side file that is its tokenizer, if it has one."""
        return next((file for file in self.side_files if file.kind == "tokenizer"), None)

    @property
    def seq_length(self) -> int | None:
        """Give the length of its rows, if they are sequences of tokens."""
        if not self.has_columns:
            return next((table.seq_length for table in self.made_of_sequences), None)
        return next((column.width for column in self.columns if column.name == INPUT_IDS), None)

    @property
    def token_tables(self) -> tuple["Table", ...]:
        """List the built-in tables whose tokens it holds, which for one of those is itself."""
        if self.seq_length is None:
            return ()
        return self.made_of_sequences if self.origin.is_custom else (self,)

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        """List its own columns, and then those that say where a row came from."""
        if not self.origin.has_labels:
            return self.columns or partition_columns(())  # a file needs some column
        provenance = PROVENANCE if self.reads_files else ()
        return (*self.columns, *provenance, *partition_columns(self.partitioning.dimensions))

    @property
    def only_split(self) -> str:
        """Name the split of rows that have no `split` column."""
        return (
            next(iter(self.partitioning.splits)) if len(self.partitioning.splits) == 1 else NO_SPLIT
        )

    @property
    def has_splits(self) -> bool:
        """Tell whether each row's split is known, from a column or because there is only one."""
        is_labelled = any(column.name == "split" for column in self.stored_columns)
        return is_labelled or self.only_split != NO_SPLIT

    def with_schema(self, schema: pa.Schema) -> "Table":
        """Return the table with all the columns that its files have."""
        columns = columns_of(schema, like=self.stored_columns)
        origin = self.origin._replace(has_labels=False, is_known=True)
        return replace(self, columns=columns, origin=origin)

    def address(self, partition: PartitionId) -> Address:
        return Address(self.source, self.name, partition)


RAW_FILES = Table(
    name=RAW,
    description="The partition's input files, found, fetched and fingerprinted.",
    version=1,
    method=BuildMethod(dependencies=()),
    columns=(
        Column("name", pa.string(), "An input file, as corpus.toml names it."),
        Column("bytes", pa.int64(), "Its size, still compressed."),
        Column("checksum", pa.string(), "XXH3-128 of its content."),
    ),
)
