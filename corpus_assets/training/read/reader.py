"""Turn planned rows into Arrow columns, reading ahead from the disk in threads."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corpus_assets.training.plan.columns import SOURCE_COLUMN, own_source_name
from corpus_assets.training.plan.orders import Chunk
from corpus_assets.training.plan.sharding import Rows
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.read.collectors import joined
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.training.read.row_groups import RowGroups, in_memory
from corpus_assets.util.arrays import Array, as_arrow

Columns = dict[str, pa.Array]


class _Cursor:
    """A cursor gives one table's rows in order. It holds one chunk while it reads the next."""

    def __init__(self, groups: RowGroups, chunks: Iterator[Chunk], rows: int) -> None:
        self._groups, self._chunks, self._unread = groups, chunks, rows
        self._columns: list[pa.Array] = []
        self._picks: Array = np.arange(0)
        self._thread = ThreadPoolExecutor(1, "corpus-loader")
        self._ahead = self._thread.submit(self._load)

    def take(self, count: int) -> Iterator[list[pa.Array]]:
        while count:
            if not len(self._picks):
                self._columns, self._picks = self._ahead.result()
                self._ahead = self._thread.submit(self._load)
            picks, self._picks = self._picks[:count], self._picks[count:]
            count -= len(picks)
            yield self._groups.taken(self._columns, picks)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _load(self) -> tuple[list[pa.Array], Array]:
        if self._unread <= 0:
            return [], np.arange(0)
        ranges, picks = next(self._chunks)
        picks = np.arange(len(ranges)) if picks is None else picks
        self._unread -= len(picks)
        return self._groups.columns(ranges), picks


@dataclass(frozen=True)
class Reader:
    """A reader fetches planned rows from the snapshots of one table or of a mix's tables."""

    tables: Sequence[TableSnapshot]
    schema: pa.Schema  # of the columns to read
    is_mix: bool
    undelivered: frozenset[str]  # the columns that only the encoding needs
    encoding: Encoding

    @property
    def delivered_schema(self) -> pa.Schema:
        """Return the schema of a batch: with a mix's `source`, and without `undelivered`."""
        return pa.schema([f for f in self._block_schema if f.name not in self.undelivered])

    @property
    def _block_schema(self) -> pa.Schema:
        if not self.is_mix:
            return self.schema
        renamed = own_source_name(self.schema.names)
        own = (f.with_name(renamed) if f.name == SOURCE_COLUMN else f for f in self.schema)
        return pa.schema([*own, pa.field(SOURCE_COLUMN, pa.string(), nullable=False)])

    def blocks(
        self, rows: Rows, start: int, stop: int, size: int
    ) -> Generator[Columns, None, None]:
        """Yield the columns of rows `start` to `stop`, `size` rows at a time."""
        if start >= stop:
            return
        turns, names = rows.interleaving, self._block_schema.names
        with ExitStack() as stack:
            spans = zip(turns.counts(start).tolist(), turns.counts(stop).tolist(), strict=True)
            cursors = []
            for table, order, (a, b) in zip(self.tables, rows.orders, spans, strict=True):
                groups = RowGroups(table, self.schema, self.encoding)
                cursors.append(
                    stack.enter_context(closing(_Cursor(groups, order.chunks(a), b - a)))
                )
            for first in range(start, stop, size):
                before, after, picks = turns.stretch(first, min(first + size, stop))
                counts = (after - before).tolist()
                taken = [some for c, n in zip(cursors, counts, strict=True) for some in c.take(n)]
                columns = [joined(list(arrays)) for arrays in zip(*taken, strict=True)]
                if self.is_mix:
                    owners = as_arrow(np.repeat(np.arange(len(counts)), counts))
                    columns.append(pa.DictionaryArray.from_arrays(owners, self.labels))
                    columns = [values.take(as_arrow(picks)) for values in columns]
                yield dict(zip(names, columns, strict=True))

    def no_rows(self) -> Columns:
        """Return the columns of a block that has no rows."""
        return {field.name: pa.nulls(0, field.type) for field in in_memory(self._block_schema)}

    @property
    def labels(self) -> pa.Array:
        """Return each table's source, or its whole name if the mix has two of one source."""
        sources = [table.name.partition(".")[0] for table in self.tables]
        return pa.array(
            sources if len(set(sources)) == len(sources) else [t.name for t in self.tables]
        )
