"""Define how the rows of a table that is not stored are made again from its upstream's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from corpus_assets.util.arrays import Array, booleans

# DuckDB groups by a dictionary's entries, and not by rows, if a batch has few of them. So a replay
# does well to give each run of so many rows entries of its own.
ROWS_PER_DICTIONARY = 4096
MakeColumns = Callable[[pa.RecordBatch, Sequence[str]], dict[str, pa.Array]]


@dataclass(frozen=True)
class Replay:
    """A replay makes any columns of a table from a batch of its upstream, and only those."""

    columns: MakeColumns  # of all records. Strings may come as dictionaries.
    reads: Callable[[Sequence[str]], Sequence[str]]  # the upstream columns that those need
    # How many records each upstream row gives, and a flag for each record unless all are kept.
    lengths: Callable[[pa.RecordBatch], Array] = lambda rows: np.ones(len(rows), np.int32)
    kept: Callable[[pa.RecordBatch], Array | None] = lambda rows: None
    choosing_reads: tuple[str, ...] = ()  # the upstream columns that those two need
    dictionaries: frozenset[str] = frozenset()  # the columns that always come as dictionaries
    # These columns repeat with every second record of an upstream row, as a mover's rating does.
    alternating: frozenset[str] = frozenset()
    first_two: MakeColumns | None = None  # gives them for just two records of each upstream row
    row_bytes: float | None = None  # in memory, unless its rows are as large as the upstream's
    # If its removals name single records, and not upstream rows, this flags those that they spare.
    spared: Callable[[pa.RecordBatch, pa.Table], Array] | None = None
    removal_reads: frozenset[str] = frozenset()  # the columns of the removals that `spared` needs

    def after(self, earlier: "Replay") -> "Replay":
        """Return the replay that starts one table further up. `earlier` keeps rows one for one."""

        def columns(rows: pa.RecordBatch, names: Sequence[str]) -> dict[str, pa.Array]:
            return self.columns(pa.record_batch(earlier.columns(rows, self.reads(names))), names)

        return replace(self, columns=columns, reads=lambda names: earlier.reads(self.reads(names)))

    def chosen_columns(
        self, upstream: pa.RecordBatch, names: Sequence[str], mask: Array | None
    ) -> dict[str, pa.Array]:
        """Make the named columns for the records that the mask flags, or for all."""
        if not names:
            return {}
        if mask is None:
            return self.columns(upstream, names)
        lengths = self.lengths(upstream)
        kept_before = np.append(0, np.cumsum(mask))[np.append(0, np.cumsum(lengths))]
        is_needed = np.diff(kept_before) > 0
        columns = self.columns(upstream.filter(booleans(is_needed)), names)
        if (chosen := mask[np.repeat(is_needed, lengths)]).all():
            return columns
        return {name: values.filter(booleans(chosen)) for name, values in columns.items()}


SAME_COLUMNS = Replay(lambda rows, names: {name: rows[name] for name in names}, lambda names: names)
