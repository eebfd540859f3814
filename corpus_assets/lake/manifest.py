"""Define what the lake records about each partition. A manifest is the JSON of `Manifest`."""

from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW

FORMAT_VERSION = 1
SIDE_FILES = "supplied"  # the setting that lists the checksums of the side files
UNSTORED = "unstored"  # the setting that marks the recipe of a partition without files
Tallies = dict[str, dict[str, int]]  # by chart, then by bar


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Recipe(_Frozen):
    """A recipe holds all that shapes a partition's rows, which are stale when it changes."""

    code_version: int
    settings: dict[str, JsonValue] = {}
    upstream: dict[str, str] = {}  # digests, by asset

    @property
    def of_rows(self) -> "Recipe":
        """Return the recipe without the setting that says whether the rows are stored."""
        settings = {key: value for key, value in self.settings.items() if key != UNSTORED}
        return self.model_copy(update={"settings": settings})

    def is_met_by(self, built: "Recipe") -> bool:
        """Tell whether a partition was built from these settings and upstreams, by any release.

        Releases record different keys, so for an earlier release only the shared keys are compared.
        A table that reads files may never be built again, so all releases record it alike.
        """

        def agree(old: Mapping[str, object], new: Mapping[str, object]) -> bool:
            is_earlier = built.code_version < self.code_version and RAW not in self.upstream
            keys = old.keys() & new.keys() if is_earlier else old.keys() | new.keys()
            return all(old.get(key) == new.get(key) for key in keys)

        settings = built.of_rows.settings, self.of_rows.settings
        return agree(*settings) and agree(built.upstream, self.upstream)


class Part(_Frozen):
    """A part is one Parquet file of a partition, with rows of one split."""

    name: str
    split: str
    row_groups: list[int]  # the rows of each
    bytes: int
    memory_bytes: int  # of its rows as Arrow, without the columns on request
    checksum: str

    @property
    def rows(self) -> int:
        return sum(self.row_groups)

    @property
    def number(self) -> int:
        """Return the number at the end of its name."""
        return int(self.name.removesuffix(".parquet").rpartition("-")[2])


class Counts(_Frozen):
    """Counts say how many records were read, and how many were kept, rejected or filtered."""

    records: int = 0
    rows: int = 0
    rejected: dict[str, int] = {}  # by reason
    filtered: int = 0
    other: dict[str, int] = {}

    @property
    def rejects(self) -> int:
        return sum(self.rejected.values())

    def plus(self, more: "Counts") -> "Counts":
        """Add the counts of a derived table, which has no rejects."""
        other = Counter(self.other)
        other.update(more.other)
        return Counts(
            records=self.records + more.records, filtered=self.filtered + more.filtered, other=other
        )


class Slice(_Frozen):
    """A slice is the rows of an unpartitioned table that are about one upstream partition."""

    upstream: str  # the digest of that upstream partition
    digest: str
    parts: list[int | None]  # for each upstream part, the index of this table's part about it


class CheckRecord(_Frozen):
    """A check record holds what a check found in a partition's rows."""

    fingerprint: str | None = None  # of the version that ran, if it is a user's
    problem: str | None
    failing_rows: list[dict[str, str]] = []  # These are the rows that `problem` lists, by column.


class Manifest(_Frozen):
    """A manifest describes one published partition, and replacing it is the commit."""

    format_version: int = FORMAT_VERSION
    source: str
    table: str
    month: str | None
    shard: str | None
    recipe: Recipe
    # This hashes the rows, whatever their encoding. An unstored partition hashes its recipe, or
    # keeps the digest that it had when it was stored.
    digest: str
    default_digest: str | None = None  # without any columns on request; saved states pin this
    column_digests: dict[str, str] = {}  # of an unpartitioned table
    slices: dict[str, Slice] = {}  # of a table that lists removals, by upstream partition key
    inputs: list[Fingerprint] = []
    copies: list[Fingerprint] = []  # files that are not read, since `inputs` have their content
    files: list[str] = []  # the names of the inputs that it was read from, if it reads files
    side_files: list[str] = []  # Only the names: the recipe has the checksums.
    columns: list[str] = []
    arrow_schema: str | None = None  # in base 64, where a user chose some of the columns
    schema_key: str | None = None  # equal for partitions whose columns the same code chose
    partitioned_by: str | None = None  # the source whose partitions it has, if not its own
    checks: dict[str, CheckRecord] = {}
    counts: Counts = Counts()
    rows_read: int | None = None  # This counts the lake's rows that a query or function was given.
    choices: dict[str, str | int | None] = {}  # what the build chose, such as an end token
    tallies: Tallies = {}  # Without them, the partition is left out of the charts.
    parts: list[Part] = []
    unstored_parts: list[
        Part
    ] = []  # the parts that an unstored table would have, with estimated sizes
    reject_parts: list[Part] = []
    warnings: list[str] = []
    built_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    first_version: int = 1  # the first version of the lake that holds it
    # This says whether `corpus forget` took some or all rows out of a replaced partition.
    forgotten: Literal["some", "all"] | None = None

    @property
    def address(self) -> Address:
        return Address(self.source, self.table, PartitionId(self.month, self.shard))

    @property
    def row_parts(self) -> list[Part]:
        """List the parts that its rows come in, whether or not they are files."""
        return self.parts or self.unstored_parts

    def has_content_of(self, other: "Manifest") -> bool:
        """Tell whether both list the same files, made in the same way."""
        names = ("recipe", "digest", "parts", "unstored_parts", "reject_parts")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    @property
    def read_bytes(self) -> int:
        """Return its size, or if it is not stored the size that reading it amounts to."""
        return self.bytes or sum(part.bytes for part in self.unstored_parts)

    @property
    def stored_schema(self) -> pa.Schema | None:
        """Return the schema that it records, if a user chose some of the columns."""
        return decoded_schema(self.arrow_schema) if self.arrow_schema else None

    @property
    def partition_source(self) -> str | None:
        """Name the source whose files made its partition, unless its table has none."""
        return (self.partitioned_by or self.source) if self.month or self.shard else None

    @property
    def bytes(self) -> int:
        """Return the size of its Parquet files, or for `raw` its share of the inputs."""
        size, cut = sum(file.bytes for file in self.parts or self.inputs), self.cut_into
        return size // cut if cut and self.inputs else size

    @property
    def cut_into(self) -> int | None:
        """Tell how many shards its file is cut into, for `raw` and the table that reads it."""
        shards = self.recipe.settings.get("cut_into")
        return shards if isinstance(shards, int) else None


class Hold(_Frozen):
    """A hold keeps a table's replaced partitions for readers, until all successors are built."""

    manifests: list[Manifest]  # of one table
    files: set[str]  # the input files of the held partitions and of their successors
    successors: list[PartitionId] = []  # the listed partitions that now read `files`
    hidden: set[PartitionId] = set()  # all that were ever successors, as `shards` may change again

    @property
    def table_id(self) -> str:
        return self.manifests[0].address.table_id

    @cached_property
    def by_address(self) -> dict[Address, Manifest]:
        return {manifest.address: manifest for manifest in self.manifests}

    def keeps(self, manifest: Manifest) -> bool:
        """Tell whether a manifest is among the held ones."""
        return self.by_address.get(manifest.address) == manifest

    def covers(self, address: Address) -> bool:
        """Tell whether readers get the held partitions in place of a published partition."""
        is_hidden = address.table_id == self.table_id and address.partition in self.hidden
        return is_hidden or address in self.by_address

    @property
    def awaited(self) -> list[Address]:
        """List the partitions that are to take the place of the held ones."""
        return [self.manifests[0].address._replace(partition=key) for key in self.successors]


def encoded_schema(schema: pa.Schema) -> str:
    """Write a schema as Arrow does in the footer of a Parquet file."""
    return b64encode(schema.serialize()).decode()


@lru_cache(maxsize=256)
def decoded_schema(text: str) -> pa.Schema:
    """Read a schema that `encoded_schema` wrote."""
    return pa.ipc.read_schema(pa.py_buffer(b64decode(text)))


def other_counts(manifests: Iterable[Manifest]) -> Counter[str]:
    """Add up the manifests' other counts, and keep the zeros that adding Counters would drop."""
    total = Counter[str]()
    for manifest in manifests:
        total.update(manifest.counts.other)
    return total


def rejects_by_reason(manifests: Iterable[Manifest]) -> list[tuple[str, int]]:
    """Count the manifests' rejects by reason, the commonest first."""
    return sum((Counter(m.counts.rejected) for m in manifests), Counter[str]()).most_common()


def added_up(tallies: Iterable[Mapping[str, Mapping[str, int]]]) -> Tallies:
    """Add up tallies, chart by chart and bar by bar."""
    total = defaultdict[str, Counter[str]](Counter)
    for by_chart in tallies:
        for chart, tally in by_chart.items():
            total[chart].update(tally)
    return {chart: dict(sorted(tally.items())) for chart, tally in total.items()}
