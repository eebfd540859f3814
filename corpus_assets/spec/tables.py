"""A table is declared once, and its asset, checks, view and column docs all come from that.

The pipeline asks every table the same four questions: what it reads (`dependencies` and
`side_files`), what shapes its rows (`version` and `settings`), how one partition is built
(`method.build`) and what is checked (`method.checks` and `user_checks`).
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from corpus_assets.spec.columns import PROVENANCE, Column, columns_of, partition_columns
from corpus_assets.spec.display import Display
from corpus_assets.spec.methods import BuildMethod, Dependency, Program, SideFile
from corpus_assets.spec.partitions import NO_SPLIT, TRAIN, Address, PartitionId
from corpus_assets.spec.replay import Replay

RAW, REJECTS = "raw", "rejects"
_KEEPS_NO_STATE = re.compile(r"utf-8|ascii|iso8859|cp\d{3,4}$|koi8|mac-")


class Boundaries(NamedTuple):
    """Boundaries tell where a file can be cut so that its shards hold the same records."""

    pattern: re.Pattern[bytes]  # ends at one
    holds_before: Callable[[bytes], bool] = lambda following: True
    # Given a file's first bytes, this says why the file cannot be cut, or returns None.
    obstacle: Callable[[bytes], str | None] = lambda head: None
    by_reader: bool = False  # which then gets the whole file, and finds its own shard in it

    def in_encoding(self, encoding: str | None) -> "Boundaries":
        """Rule out cutting where a line feed's byte does not always start a line afresh."""
        if not encoding or (_KEEPS_NO_STATE.match(encoding) and "\n".encode(encoding)[-1] == 10):
            return self
        return self._replace(obstacle=lambda head: f"its encoding is {encoding}")


UNCUTTABLE = Boundaries(re.compile(b""), obstacle=lambda head: "its reader needs the whole file")


class Unique(NamedTuple):
    """Ask for a warning where an id occurs twice."""

    noun: str
    id_column: str
    time_column: str  # one that equal ids agree on


class UserCheck(NamedTuple):
    """A user's check is a condition in SQL, or a function."""

    name: str
    description: str
    blocking: bool
    expect: str | None
    function: SideFile | None


@dataclass(frozen=True)
class Table:
    """A table is one node of the graph, whoever declared it."""

    name: str
    description: str
    version: int  # raise it when the same input gives other rows: partitions then go stale
    columns: tuple[Column, ...]
    method: BuildMethod
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that shape its rows
    where: str | None = None  # a condition on its upstream's rows, or on its own if it parses
    side_files: tuple[SideFile, ...] = ()
    program: Program | None = None
    # It makes what the method needs from the side files, once, or raises ConfigError.
    prepare: Callable[[Mapping[str, Any]], Any] | None = None
    boundaries: Boundaries = UNCUTTABLE
    # Reasons that refuse a well-formed record, and so do not count toward `max_reject_rate`.
    harmless_rejects: frozenset[str] = frozenset()
    # The prefix of the counters of its dropped rows. The rest of a counter's name is the reason.
    drop_counters: str = ""
    unique: Unique | None = None
    replay: Replay | None = None  # if it can do without files
    must_be_stored: str = ""  # why it has no replay, where others of its name have one
    display: Display = field(default_factory=Display)
    size_ratio: float = 1  # its usual bytes for each of its upstream's, or of a packed input's
    scratch_ratio: float = 0  # the same for the disk that it needs while it is built
    is_default: bool = True  # whether it is built when `tables` is not set
    is_switched_on: bool = False  # by a section of its own, whatever `tables` says
    # Whether a user chose some of its columns, so that its files and manifests record their types.
    is_custom: bool = False
    has_columns: bool = True  # or else they are known only once it or its upstream is built
    inferred_from: str = ""  # the user's function or the files that give it its columns, if any
    has_labels: bool = True  # whether `split`, `month` and `shard` follow its own columns
    # The graph fills in the rest.
    source: str = ""
    partitioned_by: str | None = None  # the source whose files make its partitions
    dimensions: tuple[str, ...] = ()
    # The splits that its rows can be in, with the share of all ids that each holds out.
    splits: Mapping[str, float] = field(default_factory=lambda: {TRAIN: 0})
    replayed_from: str = ""  # if it is not stored, the table of its source whose files are read
    is_asset: bool = True  # or else no build makes it, and it can only be read
    user_checks: tuple[UserCheck, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.source}.{self.name}"

    @cached_property
    def dependencies(self) -> tuple[Dependency, ...]:
        """List the tables that it reads, with the one that gives its rows first."""
        return tuple(d._replace(source=d.source or self.source) for d in self.method.dependencies)

    @property
    def infers_columns(self) -> bool:
        return bool(self.inferred_from)

    @property
    def reads_files(self) -> bool:
        """Tell whether it is made straight from its source's input files."""
        return any(dependency.table == RAW for dependency in self.dependencies)

    @property
    def where_table(self) -> str:
        """Name the table whose rows `where` is about."""
        return self.name if self.reads_files else self.dependencies[0].table

    @property
    def is_stored(self) -> bool:
        return not self.replayed_from

    @property
    def needs_no_build(self) -> bool:
        """Tell whether its rows follow from its upstream's alone, and so can always be read."""
        return self.replay is not None and len(self.dependencies) == 1

    @property
    def stored_name(self) -> str:
        """Name the table whose files hold its rows, or those that they are replayed from."""
        return self.replayed_from or self.name

    @property
    def replayed(self) -> Replay | None:
        """Return how to replay its rows, or None if it is stored."""
        return None if self.is_stored else self.replay

    @property
    def row_dependencies(self) -> list[Dependency]:
        """List the tables that its rows come from, without lookups and removals."""
        return [d for d in self.dependencies if not (d.columns or d.lists_removals)]

    @property
    def tokenizer(self) -> SideFile | None:
        """Return the side file that is its tokenizer, if it has one."""
        return next((file for file in self.side_files if file.kind == "tokenizer"), None)

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        """List its own columns, and then those that say where a row came from."""
        if not self.has_labels:
            return self.columns or partition_columns(())  # a file needs some column
        provenance = PROVENANCE if self.reads_files else ()
        return (*self.columns, *provenance, *partition_columns(self.dimensions))

    @property
    def only_split(self) -> str:
        """Name the split of rows that have no `split` column."""
        return next(iter(self.splits)) if len(self.splits) == 1 else NO_SPLIT

    @property
    def has_splits(self) -> bool:
        """Tell whether each row's split is known, from a column or because there is only one."""
        is_labelled = any(column.name == "split" for column in self.stored_columns)
        return is_labelled or self.only_split != NO_SPLIT

    def with_schema(self, schema: pa.Schema) -> "Table":
        """Return the table with all the columns that its files have."""
        columns = columns_of(schema, like=self.stored_columns)
        return replace(self, columns=columns, has_labels=False, has_columns=True)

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
