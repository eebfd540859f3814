"""Find the end of a game whose last word is a forfeit, such as 0-0, which looks like castling."""

from corpus_assets.chess.pgn.results import read_result
from corpus_assets.chess.pgn.scan import NO_RESULT, SPLIT_SCORE, UNDECIDED
from corpus_assets.chess.pgn.tag_pairs import name_key
from corpus_assets.kernels.jit import outlined, signed
from corpus_assets.kernels.lexing import DOT, SPACE, at
from corpus_assets.util.arrays import Array, Record

_RESULT = name_key("Result")


@outlined
def end_at_forfeit(text: Array, end: int, game: Record, tags: Array, plies: Array) -> None:
    """Take a forfeit off the moves of a game that has no result, and count it as the result."""
    tagged, start = NO_RESULT, end
    for index in range(game.first_tag, game.end_tag):
        if tags[index].key == _RESULT and tags[index].repeats == 0:
            tagged = read_result(text, signed(tags[index].start))[0]
            start = _repeated_at(text, end, tags[index], signed(tags[game.end_tag - 1].end))
    if start == end and _ends_in_forfeit(text, game, plies, tagged):
        start = signed(plies[game.end_ply - 1].start)
    if start < end:
        game.movetext_result = UNDECIDED
        while game.end_ply > game.first_ply and plies[game.end_ply - 1].end > start:
            game.end_ply -= 1


@outlined
def _repeated_at(text: Array, end: int, tag: Record, earliest: int) -> int:
    """Return where the tag's value, such as +/- or 1F-0F, starts if it ends the movetext.

    Otherwise return `end`.
    """
    start = _before_spaces(text, end) - (tag.end - tag.start)
    if tag.end == tag.start or start <= earliest or at(text, start - 1) > SPACE:
        return end
    for offset in range(tag.end - tag.start):
        if at(text, start + offset) != at(text, tag.start + offset):
            return end
    return int(start)


@outlined
def _ends_in_forfeit(text: Array, game: Record, plies: Array, tagged: int) -> bool:
    """Tell whether a last 0-0 is no move: by the Result tag, or since it lacks its move number."""
    count, last = game.end_ply - game.first_ply, game.end_ply - 1
    if count == 0 or read_result(text, signed(plies[last].start)) != (SPLIT_SCORE, plies[last].end):
        return False
    if tagged == SPLIT_SCORE:
        return True
    if tagged < UNDECIDED or _follows_number(text, plies[last]):
        return False
    if count < 3:
        return bool(count == 1)
    return _follows_number(text, plies[last - 2]) and not _follows_number(text, plies[last - 1])


@outlined
def _follows_number(text: Array, ply: Record) -> bool:
    position = _before_spaces(text, signed(ply.start))
    return position > 0 and at(text, position - 1) == DOT


@outlined
def _before_spaces(text: Array, position: int) -> int:
    while position > 0 and at(text, position - 1) <= SPACE:
        position -= 1
    return position
