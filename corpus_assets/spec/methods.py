"""A build method says what a table reads, and how a partition is made from that."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from corpus_assets.spec.batches import BatchContext, Combined, Database, Derived, Parsed
from corpus_assets.spec.boundaries import UNCUTTABLE, Boundaries
from corpus_assets.util.streams import Stream

HtmlPolicy = Literal["never", "by name", "always"]
# The name and the settings of a branch, and then of each source that its rows come from.
Lineage = tuple[tuple[str, Any], ...]
FILE_CHECKS = ("schema", "counts", "checksums")
COMBINED_CHECKS = (*FILE_CHECKS, "clean_input")
_READER_CHECKS = (*FILE_CHECKS, "reject_rate", "published_count", "clean_input", "like_neighbours")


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
    key: str = ""  # the key of corpus.toml that names its source, if a domain declared it
    or_else: str = ""  # with `key`, the table that is read if that source has no `table`
    if_own: str = ""  # the table to read in its place, if `key` may name the reader's own source

    @property
    def id(self) -> str:
        return f"{self.source}.{self.table}"


class SideFile(NamedTuple):
    """A side file is named in corpus.toml beside the data, and its content shapes the rows."""

    name: str
    # A function counts with all that it can call. Data is not loaded, and a model is loaded as its
    # path.
    kind: Literal["file", "tokenizer", "function", "data", "model"] = "file"
    beside: tuple[str, ...] = ()  # for a tokenizer, the other files of its folder to load
    in_processes: bool = False  # for a function, whether worker processes call it

    @property
    def key(self) -> str:
        """Name it in a version of the lake."""
        return f"{self.kind} {self.name}"


class TokenizerFiles(NamedTuple):
    """Hold a loaded tokenizer.json, and the end token that the files beside it name."""

    content: bytes
    end_token: str | int | None = None  # its text or its id
    # Those of the side file's `beside` that are at hand, with None for one that does not exist.
    beside: Mapping[str, bytes | None] = {}


class Program(NamedTuple):
    """A program lies outside corpus.toml, and its version shapes a table's rows."""

    noun: str  # for messages
    setting: str  # the key of its version in a recipe
    # Given corpus.toml's folder, this returns its version, or raises a ProgramError.
    identify: Callable[[Path], str]


@dataclass(frozen=True)
class BuildMethod:
    """Each way of making a table extends this class. `raw`, which has no rows, uses it as it is."""

    dependencies: tuple[Dependency, ...]  # the one that gives the rows comes first
    _: KW_ONLY
    reads: tuple[str, ...] | None = None  # the columns of the first dependency, or all
    where: str | None = None  # a condition on those rows, or on the table's own if it reads files
    # This makes what the method needs from the loaded side files, once, or raises a ConfigError.
    prepare: Callable[[Mapping[str, Any]], Any] | None = None
    program: Program | None = None
    checks: tuple[str, ...] = FILE_CHECKS
    combines_partitions: bool = False
    keeps_splits: bool = False  # whether combined rows name their `split`, and come sorted by it


@dataclass(frozen=True)
class FromFiles(BuildMethod):
    """Make one row of each record of the source's files."""

    dependencies: tuple[Dependency, ...] = field(default=(Dependency("raw"),), kw_only=True)
    # It gets a file and what `prepare` made, and yields a call for each block, for any thread.
    read: Callable[[Stream, Any], Iterator[Callable[[], Parsed]]]
    id_column: str | None
    rows_per_part: int
    bytes_per_part: int  # in memory; a part also ends with the block that takes it past this
    takes_html: HtmlPolicy = "never"  # An HTML page is usually what a failed download leaves.
    groups_per_part: int = 8
    holds_lock: bool = False  # If so, the calls are plain Python, and get pickled for a process.
    # Given a file's first bytes, this tells whether `read` needs the stream's `file`.
    seeks: Callable[[bytes], bool] = field(default=lambda head: False)
    # If each record is a gzip member, these bytes replace a damaged one, and begin as records do.
    stand_in: bytes = b""
    boundaries: Boundaries = UNCUTTABLE
    # Reasons that refuse a well-formed record, and so do not count toward `max_reject_rate`.
    harmless_rejects: frozenset[str] = frozenset()
    checks: tuple[str, ...] = field(default=_READER_CHECKS, kw_only=True)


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
    # Given a whole partition's number of records and its counters, this may raise a DataError.
    conclude: Callable[[int, Mapping[str, int]], None] | None = None


@dataclass(frozen=True)
class FromAll(BuildMethod):
    """Make an unpartitioned table from summaries of the batches of other tables."""

    summarise: Callable[[pa.RecordBatch], pa.Table]  # without `reads`, it gets `source` too
    summary_schema: pa.Schema
    combine: Callable[[Database, Mapping[str, bytes]], Combined]  # is given the side files too

    checks: tuple[str, ...] = field(default=COMBINED_CHECKS, kw_only=True)
    combines_partitions: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class FromJob(BuildMethod):
    """Have a domain's own function build a partition. It gets the `Job` and gives the manifest."""

    build: Callable[[Any], Any]


class RowOrder(Enum):
    """Say how a query is run, so that its rows always come in one order."""

    BY_PART = auto()  # The query only filters and projects, so it can run part by part.
    ONE_THREAD = auto()  # The query filters with subqueries, a sample or a limit.
    SORTED = auto()


@dataclass(frozen=True)
class FromQuery(BuildMethod):
    """Make a table by running a query over views of its dependencies."""

    schemas: tuple[pa.Schema, ...] = ()  # of the dependencies' views
    sql: str = ""
    order: RowOrder = RowOrder.SORTED
    paths: tuple[str, ...] = ()  # all that it may read outside the lake
    filtered_table: str | None = None  # This is set if the query only keeps some of a table's rows.
    # For each column whose lineage is known, these are the tables and columns that it comes from.
    origins: Mapping[str, frozenset[tuple[str, str]]] = field(default_factory=dict)


@dataclass(frozen=True)
class FromFunction(BuildMethod):
    """Call a user's function, which `prepare` returns, on each batch of another table."""

    upstream_schema: pa.Schema


@dataclass(frozen=True)
class Branched(BuildMethod):
    """Make the first table of a branch from some rows of another table."""

    upstream_schema: pa.Schema
    upstream_names: Mapping[str, str]  # the upstream's name for each column that it supplies
    id_column: str
    has_unique_keys: bool  # whether `file` and `record` surely tell the upstream's rows apart
    held_out: float  # the share of all ids that the upstream's holdouts have taken
    rows_per_group: int
    shape: Any  # the `Shape` of the branch
    lineage: Lineage
