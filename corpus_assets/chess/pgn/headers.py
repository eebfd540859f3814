"""Turn the scanned tags of each game into its columns."""

import numpy as np
import pyarrow as pa

from corpus_assets.chess.pgn.scan import (
    NO_RESULT,
    NULL_8,
    NULL_16,
    NULL_64,
    ODD_MOMENT,
    RESULT_CONFLICT,
    SOUND,
    UNDECIDED,
    UNSUPPORTED_VARIANT,
    Scan,
)
from corpus_assets.chess.pgn.tag_pairs import name_key
from corpus_assets.chess.pgn.tag_text import MOST_GROWTH, copy_json_member, copy_value
from corpus_assets.chess.pgn.tag_values import (
    CHESS960,
    OTHER_VARIANT,
    is_bot_title,
    may_be_known,
    read_date_ms,
    read_eco,
    read_rated,
    read_rating,
    read_result_tag,
    read_speed,
    read_time_ms,
    read_variant,
)
from corpus_assets.kernels.jit import inlined, kernel, outlined, signed
from corpus_assets.kernels.lexing import (
    CLOSE_COMMENT,
    COMMA,
    NO_NUMBER,
    OPEN_COMMENT,
    SLACK,
    append,
)
from corpus_assets.util.arrays import Array, Record, allocate, strings

# Tags whose text is a column. All other tags stay in `tags`, even if a typed column reads them.
TEXT_COLUMNS = {
    "Event": "event",
    "Site": "site",
    "White": "white",
    "Black": "black",
    "Opening": "opening",
    "TimeControl": "time_control",
    "Termination": "termination",
    "FEN": "start_fen",
}
_TYPED_TAGS = [
    *("WhiteElo", "BlackElo", "ECO", "Result", "Variant"),
    *("UTCDate", "UTCTime", "Date", "Time"),
    *("WhiteTitle", "BlackTitle", "WhiteRatingDiff", "TimeZone"),
]
_KNOWN_TAGS = [*TEXT_COLUMNS, *_TYPED_TAGS]
_KNOWN_KEYS = np.array([name_key(name) for name in _KNOWN_TAGS])
# The least modulus under which no two known keys collide, for a perfect hash table.
_MODULUS = next(n for n in range(1, 999) if len(set(_KNOWN_KEYS % n)) == len(_KNOWN_KEYS))
_SLOT_BY_REMAINDER = np.zeros(_MODULUS, np.int8)
_SLOT_BY_REMAINDER[_KNOWN_KEYS % _MODULUS] = range(len(_KNOWN_KEYS))
_TEXT_COUNT, _KNOWN_COUNT = len(TEXT_COLUMNS), len(_KNOWN_TAGS)
_TIME_CONTROL, _FEN = _KNOWN_TAGS.index("TimeControl"), _KNOWN_TAGS.index("FEN")
_WHITE_ELO, _BLACK_ELO, _ECO, _RESULT, _VARIANT, _UTC_DATE, _UTC_TIME, _DATE, _TIME = range(
    _TEXT_COUNT, _KNOWN_COUNT - 4
)
_WHITE_TITLE, _BLACK_TITLE, _RATING_DIFF, _TIME_ZONE = range(_KNOWN_COUNT - 4, _KNOWN_COUNT)
_EVENT = _KNOWN_TAGS.index("Event")
_ABSENT = -1
_JSON_PER_TAG = len(',"#1234567":""')


def read_headers(text: Array, scan: Scan) -> dict[str, pa.Array]:
    """Fill the typed fields of `scan.games`, and return the text columns."""
    count = len(scan.games)
    # For each known name and game, the index of that tag in `scan.tags`.
    found = np.full((_KNOWN_COUNT, count), _ABSENT, np.int32)
    sizes = np.zeros(_TEXT_COUNT + 1, np.int64)
    _read_typed_fields(text, scan.games, scan.tags, found, sizes)
    columns = {}
    for slot, name in enumerate(TEXT_COLUMNS.values()):
        offsets, data = allocate(count + 1, np.int32), allocate(sizes[slot] + SLACK, np.uint8)
        _copy_column(text, scan.tags, found[slot], offsets, data)
        columns[name] = strings(offsets, data, found[slot] != _ABSENT)
    offsets, data = allocate(count + 1, np.int32), allocate(sizes[-1] + SLACK, np.uint8)
    _copy_other_tags(text, scan.games, scan.tags, offsets, data)
    columns["tags"] = strings(offsets, data)
    return columns


@inlined
def _slot_of(tag: Record) -> int:
    slot = signed(_SLOT_BY_REMAINDER[tag.key % _MODULUS])
    return slot if _KNOWN_KEYS[slot] == tag.key and tag.repeats == 0 else _ABSENT


@inlined
def _stays_in_tags(slot: int) -> bool:
    """Tell whether a tag is kept in `tags`. FEN is, since `start_fen` may be respelt later."""
    return not 0 <= slot < _TEXT_COUNT or slot == _FEN


@kernel
def _read_typed_fields(text: Array, games: Array, tags: Array, found: Array, sizes: Array) -> None:
    """Find the known tags, fill the typed fields, and add up the room each text column needs."""
    for row in range(len(games)):
        game = games[row]
        sizes[_TEXT_COUNT] += len("{}")
        for index in range(game.first_tag, game.end_tag):
            tag = tags[index]
            slot = _slot_of(tag)
            size = (tag.end - tag.start) * (1 if tag.is_plain else MOST_GROWTH)
            if slot != _ABSENT:
                found[slot, row] = index
            if 0 <= slot < _TEXT_COUNT:
                sizes[slot] += size
            tag.stays_in_tags = _stays_in_tags(slot)
            if tag.stays_in_tags:
                sizes[_TEXT_COUNT] += size + tag.name_end - tag.name_start + _JSON_PER_TAG
        _read_game_fields(text, game, tags, found[:, row])


@outlined
def _read_game_fields(text: Array, game: Record, tags: Array, found: Array) -> None:
    white, black, eco = found[_WHITE_ELO], found[_BLACK_ELO], found[_ECO]
    game.white_elo = NULL_16 if white == _ABSENT else read_rating(text, tags[white])
    game.black_elo = NULL_16 if black == _ABSENT else read_rating(text, tags[black])
    game.eco = NULL_16 if eco == _ABSENT else read_eco(text, tags[eco])
    time_control = found[_TIME_CONTROL]
    game.speed = NULL_8 if time_control == _ABSENT else read_speed(text, tags[time_control])
    game.played_at_ms = _moment_ms(text, tags, found[_UTC_DATE], found[_UTC_TIME])
    if game.played_at_ms == NULL_64:
        time = found[_UTC_TIME] if found[_TIME] == _ABSENT else found[_TIME]
        game.played_at_ms = _moment_ms(text, tags, found[_DATE], time)
        if found[_TIME_ZONE] != _ABSENT and game.played_at_ms != NULL_64:
            game.played_at_ms = ODD_MOMENT

    white, black, event = found[_WHITE_TITLE], found[_BLACK_TITLE], found[_EVENT]
    game.white_is_bot = white != _ABSENT and is_bot_title(text, tags[white])
    game.black_is_bot = black != _ABSENT and is_bot_title(text, tags[black])
    game.rated = NULL_8 if event == _ABSENT else read_rated(text, tags[event])
    if game.rated == NULL_8 and found[_RATING_DIFF] != _ABSENT:
        game.rated = 1

    tagged = NO_RESULT if found[_RESULT] == _ABSENT else read_result_tag(text, tags[found[_RESULT]])
    written = signed(game.movetext_result)
    result = tagged if tagged < UNDECIDED else written
    game.result = result if result < UNDECIDED else NULL_8
    if game.fault == SOUND and written < UNDECIDED and written != result:
        game.fault = RESULT_CONFLICT

    variant = _ABSENT if found[_VARIANT] == _ABSENT else read_variant(text, tags[found[_VARIANT]])
    game.chess960 = variant == CHESS960
    if variant == OTHER_VARIANT and game.fault in (SOUND, RESULT_CONFLICT):
        game.fault = UNSUPPORTED_VARIANT


@outlined
def _moment_ms(text: Array, tags: Array, date: int, time: int) -> int:
    day_ms = NULL_64 if date == _ABSENT else read_date_ms(text, tags[date])
    if day_ms == NULL_64:
        return ODD_MOMENT if date != _ABSENT and may_be_known(text, tags[date]) else NULL_64
    time_ms = 0 if time == _ABSENT else read_time_ms(text, tags[time])
    if time_ms == NO_NUMBER:
        return ODD_MOMENT if may_be_known(text, tags[time]) else day_ms
    return day_ms + time_ms


@kernel
def _copy_column(text: Array, tags: Array, found: Array, offsets: Array, data: Array) -> None:
    size = offsets[0] = 0
    for row in range(len(found)):
        if found[row] != _ABSENT:
            size = copy_value(text, tags[found[row]], data, size, False)
        offsets[row + 1] = size


@kernel
def _copy_other_tags(text: Array, games: Array, tags: Array, offsets: Array, data: Array) -> None:
    size = offsets[0] = 0
    for row in range(len(games)):
        size = append(data, size, OPEN_COMMENT)
        for index in range(games[row].first_tag, games[row].end_tag):
            if tags[index].stays_in_tags:
                if size > offsets[row] + 1:
                    size = append(data, size, COMMA)
                size = copy_json_member(text, tags[index], data, size)
        size = append(data, size, CLOSE_COMMENT)
        offsets[row + 1] = size
