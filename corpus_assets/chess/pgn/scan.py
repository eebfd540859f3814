"""Define what the scanner finds in a block of PGN: games, tags and plies, as spans and numbers."""

from typing import NamedTuple

import numpy as np

from corpus_assets.util.arrays import Array, allocate, null_marker

NULL_8, NULL_16, NULL_32, NULL_64 = map(null_marker, (np.int8, np.int16, np.int32, np.int64))
ODD_MOMENT = NULL_64 + 1  # a date or time that the kernel cannot read, and Python may

# A result is 1, 0 or -1 from White's side, or one of these codes.
UNDECIDED = 2
NO_RESULT = 3
SPLIT_SCORE = 4  # points that do not add up to one, as after a forfeit or a penalty

# A game's `fault`: why it is not kept. HANDED_BACK means that python-chess has yet to decide.
(
    SOUND,
    CUT_IN_TAG,
    CUT_IN_COMMENT,
    CUT_IN_VARIATION,
    CUT_BEFORE_RESULT,
    RESULT_CONFLICT,
    UNSUPPORTED_VARIANT,
    HANDED_BACK,
) = range(8)

GAME = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),
        ("first_tag", np.int64),
        ("end_tag", np.int64),
        ("first_ply", np.int64),
        ("end_ply", np.int64),
        ("fault", np.int8),
        ("movetext_result", np.int8),
        ("has_clocks", np.bool_),
        ("has_evals_cp", np.bool_),
        ("has_evals_mate", np.bool_),
        ("may_have_engine_comments", np.bool_),
        # Filled from the tags, after the scan.
        ("chess960", np.bool_),
        ("white_is_bot", np.bool_),
        ("black_is_bot", np.bool_),
        ("rated", np.int8),
        ("result", np.int8),
        ("speed", np.int8),
        ("eco", np.int16),
        ("white_elo", np.int16),
        ("black_elo", np.int16),
        ("played_at_ms", np.int64),
    ],
    align=True,
)
TAG = np.dtype(
    [
        ("key", np.int64),  # a hash of the name
        ("name_start", np.int32),
        ("name_end", np.int32),
        ("start", np.int32),  # `start` and `end` span the value
        ("end", np.int32),
        ("repeats", np.int32),  # how many earlier tags of the game have the same name
        ("is_plain", np.bool_),  # ASCII with nothing to unescape or escape
        ("stays_in_tags", np.bool_),  # set after the scan, if the tag goes into the `tags` column
    ],
    align=True,
)
PLY = np.dtype(
    [
        ("start", np.int32),
        ("end", np.int32),
        ("description", np.int32),  # the move, as `notation` packs it
        ("clock_ms", np.int32),
        ("eval_cp", np.int32),
        ("eval_mate", np.int16),
    ],
    align=True,
)


class Refusal(NamedTuple):
    """A refusal says why a game is rejected, as a short reason and a detail for people."""

    reason: str
    detail: str


class Scan(NamedTuple):
    """A scan holds the games, tags and plies of one block, as arrays of GAME, TAG and PLY."""

    games: Array
    tags: Array
    plies: Array

    @classmethod
    def with_room_for(cls, plies: int) -> "Scan":
        """Allocate an unfilled scan for so many plies, with games and tags in proportion."""
        return cls(allocate(plies // 16, GAME), allocate(plies // 2, TAG), allocate(plies, PLY))
