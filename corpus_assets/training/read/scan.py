"""Read a table's rows in their stored order as Arrow, chosen as a loader would choose them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.epochs import epoch_rows
from corpus_assets.training.plan.selection import select
from corpus_assets.training.read.batches import as_column
from corpus_assets.training.read.chess_encodings import MASK_KEY, Encodings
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
    encodings: Encodings = field(default_factory=Encodings)


def table_named(config: Config, name: str) -> Table:
    """Find a table that can be read, or raise a ConfigError that suggests one."""
    if name in config.settings.mixes:
        raise ConfigError(f"{name} is a mix. Name one of its tables.")
    (known,) = select(config, name, None, None, "stored", 0, None).tables
    return config.tables[known]


class TableScan:
    """A scan pins the chosen rows of one table or mix, and reads them as Arrow batches."""

    def __init__(self, config: Config, choice: ScanOptions) -> None:
        self.lake = Lake.of(config)
        selection = select(config, choice.table, choice.split, choice.where, "stored", 0, None)
        if selection.budget:  # which takes a sample, and not a table's first rows
            selection = selection.model_copy(update={"order": "shuffle"})
        is_mix, self._encodings = choice.table in config.settings.mixes, choice.encodings
        request = LoaderRequest(config, selection, is_mix, choice.columns, choice.encodings)
        self._reader, state = request.open(choice.partitions, choice.partial, 0)
        self._rows = epoch_rows(self._reader.tables, state)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def manifests(self) -> Sequence[Manifest]:
        return [manifest for table in self._reader.tables for manifest in table.manifests]

    @cached_property
    def schema(self) -> pa.Schema:
        return self._as_batch(self._reader.no_rows()).schema

    def stored_type(self, column: str) -> pa.DataType:
        """Return a column's type in the first file, which may be narrower than is delivered."""
        first = self.manifests[0]
        with self.lake.folders(first.address).row_files(first)[0][0].open("rb") as file:
            return pq.read_schema(file).field(column).type

    def batches(self, most_rows: int | None = None) -> Iterator[pa.RecordBatch]:
        """Yield the rows, or only the first `most_rows`, in batches of about 16 MiB."""
        encoded = self._encodings.batch(self._reader.no_rows(), pa.schema([])).values()
        row_bytes = max(table.row_bytes for table in self._reader.tables)
        row_bytes += sum(math.prod(values.shape[1:]) for values in encoded)
        stop = len(self) if most_rows is None else min(most_rows, len(self))
        size = max(int(_BATCH_BYTES / row_bytes), 1)
        return map(self._as_batch, self._reader.blocks(self._rows, 0, stop, size))

    def _as_batch(self, block: Columns) -> pa.RecordBatch:
        schema = self._reader.delivered_schema
        batch = pa.record_batch([block[f.name].cast(f.type) for f in schema], schema=schema)
        for name, values in self._encodings.batch(block, pa.schema([])).items():
            column = as_column(values, is_text=self._encodings.gives_text(name))
            encoded = pa.field(name, column.type, nullable=False)
            if name in schema.names:
                batch = batch.set_column(schema.get_field_index(name), encoded, column)
            elif name == MASK_KEY:
                batch = batch.append_column(encoded, column)
        return batch
