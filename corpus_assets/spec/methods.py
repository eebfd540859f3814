"""A build method says what a table reads, and asks the engine for the work that makes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import pyarrow as pa

from corpus_assets.spec.batches import BatchContext, Combined, Database, Derived, Parsed
from corpus_assets.util.arrays import Array
from corpus_assets.util.streams import Stream

HtmlPolicy = Literal["never", "by name", "always"]
FILE_CHECKS = ("schema", "counts", "checksums")


class Dependency(NamedTuple):
    """A dependency is an edge of the graph: a table that another one reads."""

    table: str
    source: str = ""  # empty for the reader's own
    partitions: Literal["same", "all", "train"] = "same"  # or the only one that it has
    ignores_order: bool = False  # so that renaming a partition makes nothing stale
    columns: tuple[str, ...] = ()  # if any, changes to the others make nothing stale
    lists_removals: bool = False  # whether its rows each name one of the first dependency's

    @property
    def id(self) -> str:
        return f"{self.source}.{self.table}"


class SideFile(NamedTuple):
    """A side file is named in corpus.toml beside the data, and its content shapes the rows."""

    name: str
    kind: Literal["file", "tokenizer", "function"] = "file"


class Engine(Protocol):
    """The pipeline offers these operations for building one partition."""

    def parse_files(self, method: "FromFiles") -> Any: ...
    def map_batches(self, method: "FromTable") -> Any: ...
    def pack_tokens(self, method: "Packed") -> Any: ...
    def aggregate(self, method: "FromAll") -> Any: ...
    def group_duplicates(self, method: "Grouped") -> Any: ...


@dataclass(frozen=True)
class BuildMethod:
    """Each way of making a table extends this. By itself it serves `raw`, which has no rows."""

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
    """This makes one row of each record of the source's files."""

    dependencies: tuple[Dependency, ...] = field(default=(Dependency("raw"),), kw_only=True)
    # Cuts one file into blocks, each as a call that parses it. Any thread may make the calls.
    read: Callable[[Stream], Iterator[Callable[[], Parsed]]]
    id_column: str
    rows_per_part: int
    bytes_per_part: int  # in memory; a part also ends with the block that takes it past this
    takes_html: HtmlPolicy = "never"  # mostly, a page is what a failed download leaves
    groups_per_part: int = 8

    checks = (*FILE_CHECKS, "reject_rate", "published_count", "clean_input", "like_neighbours")

    def build(self, engine: Engine) -> Any:
        return engine.parse_files(self)


@dataclass(frozen=True)
class FromTable(BuildMethod):
    """This makes a partition from the same partition of another table, batch by batch."""

    transform: Callable[[pa.RecordBatch, BatchContext], Derived]
    upstream_rows_per_group: int
    # How many records a batch holds, found without the transform so that the count check can fail.
    count_records: Callable[[pa.RecordBatch], int] = len
    spans_row_groups: bool = False  # whether a batch may be larger than the upstream's groups
    lookup: Callable[..., object] | None = None  # indexes the `columns` of the second dependency

    def build(self, engine: Engine) -> Any:
        return engine.map_batches(self)


@dataclass(frozen=True)
class Packed(BuildMethod):
    """This packs a text column into sequences of tokens, which run on through a split's parts."""

    seq_length: int

    checks = ("schema", "token_counts", "checksums")

    def build(self, engine: Engine) -> Any:
        return engine.pack_tokens(self)


@dataclass(frozen=True)
class FromAll(BuildMethod):
    """This makes an unpartitioned table from summaries of the batches of other tables."""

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
    """This makes an unpartitioned table of the duplicates among all partitions' signatures."""

    signature_length: int
    bucket_keys: Callable[[pa.RecordBatch], Mapping[str, Array]]  # candidates share one of these
    # Sets each document's survivor, from signatures and from pairs of places in those.
    choose_survivors: Callable[[Array, Array, Array, Array], None]

    checks, combines_partitions = (*FILE_CHECKS, "clean_input"), True

    def build(self, engine: Engine) -> Any:
        return engine.group_duplicates(self)
