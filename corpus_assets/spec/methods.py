"""A build method says what a table reads, and asks the engine for the work that makes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import pyarrow as pa

from corpus_assets.spec.batches import BatchContext, Combined, Database, Derived, Parsed
from corpus_assets.util.arrays import Array
from corpus_assets.util.streams import Stream

HtmlPolicy = Literal["never", "by name", "always"]
FILE_CHECKS = ("schema", "counts", "checksums")
# A user's check cannot have one of these names.
OUR_CHECKS = (
    *FILE_CHECKS,
    *("reject_rate", "published_checksum", "published_count"),
    *("clean_input", "like_neighbours", "repeats", "up_to_date", "drop_rate"),
)


class Dependency(NamedTuple):
    """A dependency is an edge of the graph: a table that another one reads."""

    table: str
    source: str = ""  # empty for the reader's own
    # Which partitions are read. Of an unpartitioned table, "same" means its only one.
    partitions: Literal["same", "all", "train"] = "same"
    ignores_order: bool = False  # so that renaming a partition makes nothing stale
    columns: tuple[str, ...] = ()  # if any, changes to the others make nothing stale
    lists_removals: bool = False  # whether its rows each name one of the first dependency's
    reads_rejects: bool = False  # whether its rejects are read in place of its rows
    alias: str = ""  # its name in recipes, if not its table's

    @property
    def id(self) -> str:
        return f"{self.source}.{self.table}"


class SideFile(NamedTuple):
    """A side file is named in corpus.toml beside the data, and its content shapes the rows."""

    name: str
    # A filter counts with its whole file, and a function with what it can call. Data is not loaded,
    # and a model is loaded as its path.
    kind: Literal["file", "tokenizer", "filter", "function", "data", "model"] = "file"

    @property
    def is_code(self) -> bool:
        return self.kind in ("filter", "function")


class Program(NamedTuple):
    """A program is a chess engine that corpus.toml names. The name that it gives shapes rows."""

    command: str
    start_timeout_s: float


class Engine(Protocol):
    """The pipeline offers these operations for building one partition."""

    def parse_files(self, method: "FromFiles") -> Any: ...
    def map_batches(self, method: "FromTable") -> Any: ...
    def pack_tokens(self, method: "Packed") -> Any: ...
    def aggregate(self, method: "FromAll") -> Any: ...
    def group_duplicates(self, method: "Grouped") -> Any: ...
    def run_query(self, method: "FromQuery") -> Any: ...
    def call_function(self, method: "FromFunction") -> Any: ...
    def copy_rows(self, method: "Branched") -> Any: ...
    def search_positions(self, method: "Searched") -> Any: ...


@dataclass(frozen=True)
class BuildMethod:
    """Each way of making a table extends this class. `raw`, which has no rows, uses it as it is."""

    dependencies: tuple[Dependency, ...]  # the one that gives the rows comes first
    reads: tuple[str, ...] | None = field(default=None, kw_only=True)  # of its columns, or all

    checks: ClassVar[tuple[str, ...]] = FILE_CHECKS
    combines_partitions: ClassVar[bool] = False

    def build(self, engine: Engine) -> Any:
        """Build one partition, and return what the engine returned."""
        raise NotImplementedError

    def side_file_settings(self, checksums: Sequence[tuple[str, str | None]]) -> dict[str, Any]:
        """Give the checksums of the side files in the form that a recipe holds them."""
        return {"supplied": [checksum for _, checksum in checksums]} if checksums else {}


@dataclass(frozen=True)
class FromFiles(BuildMethod):
    """Make one row of each record of the source's files."""

    dependencies: tuple[Dependency, ...] = field(default=(Dependency("raw"),), kw_only=True)
    # It gets a file and what `prepare` made, and yields a call for each block, for any thread.
    read: Callable[[Stream, Any], Iterator[Callable[[], Parsed]]]
    id_column: str | None
    rows_per_part: int
    bytes_per_part: int  # in memory; a part also ends with the block that takes it past this
    takes_html: HtmlPolicy = "never"  # mostly, a page is what a failed download leaves
    groups_per_part: int = 8
    seeks: bool = False  # whether `read` needs the stream's `file`
    # If each record is a gzip member: what takes the place of a damaged one. All start as it does.
    stand_in: bytes = b""

    checks = (*FILE_CHECKS, "reject_rate", "published_count", "clean_input", "like_neighbours")

    def build(self, engine: Engine) -> Any:
        return engine.parse_files(self)


@dataclass(frozen=True)
class FromTable(BuildMethod):
    """Make a partition from the same partition of another table, batch by batch."""

    transform: Callable[[pa.RecordBatch, BatchContext], Derived]
    upstream_rows_per_group: int
    # How many records a batch holds, found without the transform so that the count check can fail.
    count_records: Callable[[pa.RecordBatch], int] = len
    spans_row_groups: bool = False  # whether a batch may be larger than the upstream's groups
    reads_only_removed: bool = False  # if so, the rows that its removals do not name are filtered
    # It indexes the `columns` of the second dependency, and may write to the path that it gets.
    lookup: Callable[[Iterator[pa.RecordBatch], str], object] | None = None

    def build(self, engine: Engine) -> Any:
        return engine.map_batches(self)


@dataclass(frozen=True)
class Packed(BuildMethod):
    """Pack a text column into sequences of tokens, which run on through a split's parts."""

    seq_length: int

    checks = ("schema", "token_counts", "checksums")

    def build(self, engine: Engine) -> Any:
        return engine.pack_tokens(self)


@dataclass(frozen=True)
class FromAll(BuildMethod):
    """Make an unpartitioned table from summaries of the batches of other tables."""

    summarise: Callable[[pa.RecordBatch], pa.Table]  # without `reads`, it gets `source` too
    summary_schema: pa.Schema
    combine: Callable[[Database, Mapping[str, bytes]], Combined]  # is given the side files too

    checks, combines_partitions = (*FILE_CHECKS, "clean_input"), True

    def build(self, engine: Engine) -> Any:
        return engine.aggregate(self)

    def side_file_settings(self, checksums: Sequence[tuple[str, str | None]]) -> dict[str, Any]:
        return {"files": dict(checksums)}


@dataclass(frozen=True)
class Grouped(BuildMethod):
    """Make an unpartitioned table of the duplicates among all partitions' signatures."""

    signature_length: int
    bucket_keys: Callable[[pa.RecordBatch], Mapping[str, Array]]  # candidates share one of these
    # Sets each document's survivor, from signatures and from pairs of places in those.
    choose_survivors: Callable[[Array, Array, Array, Array], None]

    checks, combines_partitions = (*FILE_CHECKS, "clean_input"), True

    def build(self, engine: Engine) -> Any:
        return engine.group_duplicates(self)


class RowOrder(Enum):
    """Say how a query is run, so that its rows always come in one order."""

    BY_PART = auto()  # it only filters and projects, and so can take its upstream part by part
    ONE_THREAD = auto()  # it does so with subqueries, a sample or a limit
    SORTED = auto()


@dataclass(frozen=True)
class FromQuery(BuildMethod):
    """Make a table by running a query over views of its dependencies."""

    schemas: tuple[pa.Schema, ...] = ()  # of those views
    sql: str = ""
    order: RowOrder = RowOrder.SORTED
    paths: tuple[str, ...] = ()  # all that it may read outside the lake

    def build(self, engine: Engine) -> Any:
        return engine.run_query(self)


@dataclass(frozen=True)
class FromFunction(BuildMethod):
    """Call a user's function, which `prepare` returns, on each batch of another table."""

    upstream_schema: pa.Schema

    def build(self, engine: Engine) -> Any:
        return engine.call_function(self)


@dataclass(frozen=True)
class Branched(BuildMethod):
    """Make the first table of a branch from some rows of another table."""

    upstream_schema: pa.Schema
    upstream_names: Mapping[str, str]  # of its columns, where the upstream has them
    # This fills in the columns that the upstream lacks, and drops the rows that it cannot use.
    complete: Callable[[pa.Table], Derived]
    id_column: str
    has_unique_keys: bool  # whether `file` and `record` surely tell the upstream's rows apart
    held_out: float  # the share of all ids that the upstream's holdouts have taken
    rows_per_group: int

    def build(self, engine: Engine) -> Any:
        return engine.copy_rows(self)


@dataclass(frozen=True)
class Searched(BuildMethod):
    """Have the table's program search some positions of the same partition of `games`."""

    kept: Callable[[pa.RecordBatch], Array | None]  # a flag per ply, unless all are
    nodes: int
    options: Mapping[str, int | float | str]  # of UCI
    timeout_s: float  # for one position

    def build(self, engine: Engine) -> Any:
        return engine.search_positions(self)
