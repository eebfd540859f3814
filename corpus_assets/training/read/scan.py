"""Read a table's rows in their stored order as Arrow, chosen as a loader would choose them."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.epochs import epoch_rows
from corpus_assets.training.plan.selection import Asked, tables_named
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.training.read.reader import Columns
from corpus_assets.training.read.request import LoaderRequest

_BATCH_BYTES = 16 << 20


@dataclass(frozen=True)
class ScanOptions:
    """Hold which table a scan reads, and which of its rows and columns."""

    table: str
    split: str | None = None
    where: str | None = None
    partitions: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    partial: bool = False
    allow_stale: bool = False
    encoding: Encoding = field(default_factory=Encoding)


def table_named(config: Config, name: str) -> Table:
    """Find a table that can be read, or raise a ConfigError that suggests one."""
    if name in config.settings.mixes:
        raise ConfigError(f"{name} is a mix. Name one of its tables.")
    (known,) = tables_named(config, name)
    return config.tables[known]


class TableScan:
    """A scan pins the chosen rows of one table or mix, and reads them as Arrow batches."""

    _convert: Callable[[pa.RecordBatch], pa.RecordBatch] | None = None

    def __init__(self, config: Config, choice: ScanOptions) -> None:
        self.lake = Lake.of(config)
        asked = Asked(choice.table, choice.split, choice.where)
        if asked.select(config).budget:  # A budget takes a sample, and not a table's first rows.
            asked = asked._replace(order="shuffle")
        request = LoaderRequest(config, asked, choice.columns, choice.encoding)
        self._reader, state = request.open(choice.partitions, choice.partial, choice.allow_stale, 0)
        self._rows, self.lake_version = epoch_rows(self._reader.tables, state), state.lake_version

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def manifests(self) -> Sequence[Manifest]:
        return [manifest for table in self._reader.tables for manifest in table.manifests]

    @property
    def schema(self) -> pa.Schema:
        return self._as_batch(self._reader.no_rows()).schema

    def converted(self, convert: Callable[[pa.RecordBatch], pa.RecordBatch]) -> "TableScan":
        """Return a scan of the same rows that gives what a function makes of each batch."""
        other = copy(self)
        other._convert = convert
        return other

    def stored_type(self, column: str, first: Manifest) -> pa.DataType:
        """Return a column's type in a partition, which may be narrower than is delivered."""
        with self.lake.part_file(first, first.parts[0]).open() as file:
            return pq.read_schema(file).field(column).type

    def batches(self, most_rows: int | None = None) -> Iterator[pa.RecordBatch]:
        """Yield the rows, or only the first `most_rows`, in batches of about 16 MiB."""
        encoded = self._reader.encoding.arrays(self._reader.no_rows()).values()
        row_bytes = max(table.row_bytes for table in self._reader.tables)
        row_bytes += sum(math.prod(values.shape[1:]) for values in encoded)
        stop = len(self) if most_rows is None else min(most_rows, len(self))
        size = max(int(_BATCH_BYTES / row_bytes), 1)
        return map(self._as_batch, self._reader.blocks(self._rows, 0, stop, size))

    def _as_batch(self, block: Columns) -> pa.RecordBatch:
        schema = self._reader.delivered_schema
        batch = pa.record_batch([block[f.name].cast(f.type) for f in schema], schema=schema)
        for name, column in self._reader.encoding.exported(block).items():
            is_nullable = name not in schema.names or schema.field(name).nullable
            is_nullable &= name in self._reader.encoding.may_be_null
            encoded = pa.field(name, column.type, is_nullable)
            if name in schema.names:
                batch = batch.set_column(schema.get_field_index(name), encoded, column)
            elif name not in block:
                batch = batch.append_column(encoded, column)
        return self._convert(batch) if self._convert else batch
