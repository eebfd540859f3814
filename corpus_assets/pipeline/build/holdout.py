"""Move rows to holdout splits: those that meet a condition, or a share that is drawn.

A share is drawn by the rows' ids, so that copies stay together, or by `holdout_by`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

from corpus_assets.config.conditions import Condition
from corpus_assets.pipeline.build.job import Job
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import (
    Array,
    as_arrow,
    booleans,
    is_present,
    numbers_of,
    repeated,
    texts_of,
)

# This expression must never change, since it decides which rows are held out.
# Null, empty and ? are never drawn.
_DRAW = "md5_number_lower(nullif(nullif(({}\n)::VARCHAR, ''), '?'))"
_NEVER = np.uint64(2**64 - 1)


def draws_by(expressions: Sequence[str], table: Table, start: float) -> Callable[[pa.Table], Array]:
    """Make a function that gives each row the least of its draws by these expressions."""
    draws = [Condition(_DRAW.format(text), table) for text in expressions]
    first = np.uint64(int(start * 2**64))

    def least(rows: pa.Table) -> Array:
        hashes = (draw.values(rows).combine_chunks() for draw in draws)
        own = (np.where(is_present(h), numbers_of(h) - first, _NEVER) for h in hashes)
        return np.asarray(np.minimum.reduce([np.full(len(rows), _NEVER), *own]))

    return least


class Holdout:
    """A holdout gives each row to the first split that claims it, and all others to the rest.

    The shares claim the draws in order from `start` up, whatever conditions stand between them.
    """

    def __init__(
        self, job: Job, claims: Mapping[str, float | str], id_column: str | None, start: float = 0
    ) -> None:
        self.claims, self._id_column, self._labels = claims, id_column, job.labels(TRAIN)
        self._start = np.uint64(int(start * 2**64))
        shares = [0 if isinstance(claim, str) else claim for claim in claims.values()]
        self._has_shares = any(shares)
        self._limits = np.array([int(s * 2**64) for s in accumulate(shares)], np.uint64)
        expressions = job.source.settings.holdout_by if self._has_shares else ()
        self._draws = draws_by(expressions, job.table, start) if expressions else None
        self._conditions = {
            split: Condition(claim, job.table, key=f"holdout.{split}")
            for split, claim in claims.items()
            if isinstance(claim, str)
        }

    def splits(self, rows: pa.Table, rest: str) -> pa.Array:
        """Name each row's split."""
        return texts_of([*self.claims, rest]).take(as_arrow(self._places(rows)))

    def by_split(self, rows: pa.Table, rest: str) -> Iterator[tuple[str, pa.Table]]:
        """Yield each split that gets some of the rows, with those rows."""
        if not self.claims:
            yield rest, rows
            return
        places = self._places(rows)
        for place, split in enumerate([*self.claims, rest]):
            if (chosen := places == place).any():
                yield split, rows.filter(booleans(chosen))

    def _places(self, rows: pa.Table) -> Array:
        """Give the place of each row's split among the claims, after which comes the rest."""
        if self._draws or self._conditions:
            for name in (name for name in self._labels if name not in rows.column_names):
                rows = rows.append_column(name, repeated(self._labels[name], len(rows)))
        places = np.full(len(rows), len(self.claims))
        if self._has_shares:
            places = np.asarray(np.searchsorted(self._limits, self._drawn(rows), side="right"))
        for place, split in enumerate(self.claims):
            if split in self._conditions:
                places[self._conditions[split].mask(rows) & (places > place)] = place
        return places

    def _drawn(self, rows: pa.Table) -> Array:
        if self._draws:
            return self._draws(rows)
        ids = numbers_of(rows[self._id_column].combine_chunks())
        return np.asarray(ids.view(np.uint64) - self._start)
