"""Cut a stream of PGN into blocks of whole games, so that threads can share one file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpus_assets.chess.pgn.boundaries import BETWEEN_GAMES
from corpus_assets.chess.pgn.comments import QUOTED_TAG_REACH
from corpus_assets.chess.pgn.scan import NO_RESULT
from corpus_assets.chess.pgn.scanner import scan_games
from corpus_assets.errors import DataError
from corpus_assets.kernels.records import is_past, pad, refill
from corpus_assets.spec.options import too_long
from corpus_assets.util.arrays import Array
from corpus_assets.util.streams import Stream

BLOCK_BYTES = 8 << 20
_SEARCHED_BYTES = 1 << 14


class PgnBlock(NamedTuple):
    """A block holds the text of whole games, and says where in its file it lies."""

    text: Array  # whole games, then PADDING
    follows_result: bool = False  # whether the game before this block ended in a result
    is_last: bool = True
    offset: int = 0  # in the file's text


def cut_blocks(stream: Stream, limit: int, block_bytes: int = BLOCK_BYTES) -> Iterator[PgnBlock]:
    """Yield blocks that hold the same games as the whole text, wherever the cuts fall."""
    rest, follows_result, offset = b"", stream.follows_boundary, 0
    while True:
        buffer, size, is_last = refill(stream, memoryview(rest), block_bytes, limit)
        if is_last:
            yield PgnBlock(pad(buffer, size), follows_result, offset=offset)
            return
        cut, ends_in_result = _find_cut(buffer, size)
        rest = buffer[cut:size].tobytes()
        if cut:
            yield PgnBlock(pad(buffer, cut), follows_result, is_last=False, offset=offset)
            follows_result, offset = ends_in_result, offset + cut
        elif is_past(limit, size):
            raise overlong_game(offset, limit)


def overlong_game(offset: int, limit: int) -> DataError:
    """Make the error for a game that is longer than `max_record_bytes`."""
    return DataError(too_long(f"the game at byte {offset:,} of its text", limit))


def _find_cut(buffer: Array, size: int) -> tuple[int, bool]:
    """Return where a game near the end starts, or 0, and whether a result comes before it."""
    # Telling a game's first tag from a tag quoted in a comment takes a look ahead.
    latest = size - QUOTED_TAG_REACH
    if latest <= 0:
        return 0, False
    first = max(latest - _SEARCHED_BYTES, 0)
    for boundary in BETWEEN_GAMES.pattern.finditer(buffer.data, first, latest):
        if BETWEEN_GAMES.holds_before(buffer[boundary.end() :][:QUOTED_TAG_REACH].tobytes()):
            return boundary.end(), True
    # If games lack tags or results, or are very long, only the scanner knows where they start.
    games = scan_games(pad(buffer, size)).games
    late = int(np.searchsorted(games["start"], latest)) - 1
    if late < 1:
        return 0, False
    return int(games["start"][late]), bool(games["movetext_result"][late - 1] != NO_RESULT)
