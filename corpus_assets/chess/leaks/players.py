"""Tell the moves of a player whom `holdout_by` drew from those of the opponent."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import required
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array
from corpus_assets.util.imports import deferred

_draws_by = deferred("pipeline.build.holdout:draws_by")
HELD_OUT = required(
    "mover_is_held_out",
    pa.bool_(),
    "With `extra`: whether `holdout_by` drew the mover for the game's split, and not only the "
    "opponent.",
)
_SIDES = ("white", "black")


class PlayerDraw(NamedTuple):
    """A player draw says how a holdout draws each side's players."""

    expressions: list[list[str]]  # White's, and Black's
    start: float  # the share of all draws that earlier holdouts have taken
    shares: list[float]

    @classmethod
    def of(cls, sources: Sequence[Any]) -> "PlayerDraw":
        """Take the first `holdout_by` among the settings of a source and of those upstream."""
        for place, settings in enumerate(sources):
            if texts := getattr(settings, "holdout_by", None):
                sides = [[text for text in texts if _names(text, side)] for side in _SIDES]
                if sorted(sides[0] + sides[1]) != sorted(texts):
                    break
                earlier = sum(sum(own.holdout_shares.values()) for own in sources[place + 1 :])
                return cls(sides, earlier, [*settings.holdout_shares.values()])
        raise ConfigError(
            f"in positions.extra, {HELD_OUT.name!r} needs a holdout that draws each player by "
            'itself, as holdout_by = ["white", "black"] does.'
        )

    def reads(self, games: Table) -> list[str]:
        """Name the columns of `games` that its expressions may read."""
        words = re.findall(r"\w+", " ".join(self.expressions[0] + self.expressions[1]).lower())
        return [c.name for c in games.stored_columns if c.name.lower() in words and not c.is_label]

    def flags(self, games: Table, rows: pa.Table) -> tuple[Array, Array]:
        """Flag the games in which White, and those in which Black, was drawn for their split."""
        limits = np.array([int(share * 2**64) for share in accumulate(self.shares)], np.uint64)
        white, black = (
            np.searchsorted(limits, _draws_by(own, games, self.start)(rows), "right")
            for own in self.expressions
        )
        split = np.minimum(np.minimum(white, black), len(limits) - 1)
        return white == split, black == split


def _names(expression: str, side: str) -> bool:
    return bool(re.search(rf"(?<![a-z]){side}", expression.lower()))
