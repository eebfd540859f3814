"""Read games from records. Each is written as PGN, so that it gets the same checks and its id."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.blocks import PgnBlock
from corpus_assets.chess.pgn.games import parse_delimited, parse_games
from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.records import blocks
from corpus_assets.chess.records.blocks import Block
from corpus_assets.chess.records.layouts import GAME_FIELDS, STARTS_JSON, named
from corpus_assets.chess.records.lichess import as_tags
from corpus_assets.chess.records.options import GameRecordsOptions
from corpus_assets.delimited.layout import HEAD_BYTES
from corpus_assets.kernels.lexing import BACKSLASH, OPEN_TAG, PADDING, QUOTE, SPACE
from corpus_assets.kernels.records import padded
from corpus_assets.spec.batches import Parsed
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.util.arrays import (
    Array,
    as_arrow,
    booleans,
    is_present,
    numbers_of,
    string_buffers,
)
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream

_SIDES = ("White", "Black")
_PLAYERS = ("username", "name", "player", "id")
_TAGS = [
    *("Event", "Site", "Date", "Time", "Round", "Result", "UTCDate", "UTCTime", "ECO", "Opening"),
    *("TimeControl", "Termination", "Variant", "FEN", "Rated"),
    *(side + tag for side in _SIDES for tag in ("", "Elo", "Title", "RatingDiff")),
]
# By the letters of a field's name.
_TAG_OF = {tag.lower(): tag for tag in _TAGS} | {
    **{f"{side.lower()}rating": f"{side}Elo" for side in _SIDES},
    **dict.fromkeys(["startfen", "initialfen"], "FEN"),
}
_ORDINARY_RULES = pa.array(["chess", "chess960", "oddschess"])  # as chess.com names them
_SPELT_RATING = r"^(\d?)[,.\pZ]?(\d{3})(?:[.,]0+)?$"
_RESULT_OF = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}
_IS_TRUE = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def read_games(
    options: GameRecordsOptions, stream: Stream, reader: Any
) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of records, and yield for each a call that parses it."""
    for load in _loads(options, stream, reader):
        yield partial(_parse, options, load)


def _loads(options: GameRecordsOptions, stream: Stream, reader: Any) -> Iterator[blocks.Load]:
    field = options.pgn_field or options.moves_field
    flatten = as_tags if field in (None, "moves") else lambda record: record
    if reader:
        return blocks.reader_blocks(options, stream, reader, flatten)
    if is_parquet(stream.peek(4)):
        return blocks.parquet_blocks(stream, flatten)
    stream = decoded(stream, options.encoding, options.encoding_errors, by_record=True)
    if STARTS_JSON.match(head := stream.peek(HEAD_BYTES)) or not head.strip():
        return (partial(blocks.of_json, r, flatten) for r in blocks.json_records(options, stream))
    return blocks.csv_blocks(options, stream, *([field] if field else GAME_FIELDS))


def _parse(options: GameRecordsOptions, load: blocks.Load) -> Parsed:
    block = load()
    games, fields = _games_among(options, block), block.fields
    tags = _tags(fields)
    _refuse_blanks(block, games, tags)
    is_usable = np.ones(block.size, np.bool_)
    is_usable[list(block.refusals)] = False
    texts = _as_pgn(tags, games)
    texts = texts.filter(booleans(is_usable)) if block.refusals else texts
    pieces = list(_parsed(options, texts, np.flatnonzero(is_usable), block))
    rows = pa.concat_tables(piece.rows for piece in pieces)
    if "Rated" in tags:
        said = _looked_up(tags["Rated"], _IS_TRUE).take(pc.subtract(rows["record"], 1))
        rated = pc.coalesce(said, rows["rated"])
        rows = rows.set_column(rows.column_names.index("rated"), "rated", rated)
    rejects = sorted([*block.rejects(), *(own for piece in pieces for own in piece.rejects)])
    counters = {name: sum(own.counters[name] for own in pieces) for name in pieces[0].counters}
    doubts = {topic: doubt for own in reversed(pieces) for topic, doubt in own.doubts.items()}
    return Parsed(block.size, rows, rejects, counters, doubts | block.doubts)


def _games_among(options: GameRecordsOptions, block: Block) -> pa.Array:
    """Take each record's game out of the block's fields, and refuse the records that have none."""
    fields, given = block.fields, options.pgn_field or options.moves_field
    names = (named(fields, name) for name in ([given] if given else GAME_FIELDS))
    first, *others = [fields.pop(name) for name in names if name] or [
        pa.nulls(block.size, pa.string())
    ]
    games = pc.coalesce(first, *others) if others else first
    if "rules" in fields and "time_class" in fields:
        is_other = pc.invert(pc.is_in(fields["rules"].fill_null("chess"), _ORDINARY_RULES))
        for row in np.flatnonzero(numbers_of(is_other)).tolist():
            detail = f"its rules are {fields['rules'][row].as_py()!r:.50}"
            block.refusals.setdefault(row, Refusal("unsupported_variant", detail))
    lack = f"it has no {given or ' or '.join(GAME_FIELDS)}"
    missing = Refusal("missing_moves", f"{lack}; `pgn_field` or `moves_field` can name the field")
    for row in np.flatnonzero(~is_present(games)).tolist():
        block.refusals.setdefault(row, missing)
    return games.fill_null("") if games.null_count else games


def _refuse_blanks(block: Block, games: pa.Array, tags: dict[str, pa.Array]) -> None:
    """Refuse rows such as a total. An aborted game still has players, or a site and a date."""
    is_blank = np.diff(string_buffers(games)[0]) == 0
    for pair in (("White", "Black"), ("Site", "UTCDate"), ("Site", "Date")):
        if tags.keys() >= {*pair}:
            is_blank &= ~(is_present(tags[pair[0]]) & is_present(tags[pair[1]]))
    for row in np.flatnonzero(is_blank).tolist():
        block.refusals.setdefault(
            row, Refusal("missing_moves", "it has neither moves nor two players")
        )


def _tags(fields: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Name each field as a tag. An empty value is no tag."""
    tags = dict[str, pa.Array]()
    for name, values in fields.items():
        tag = re.sub(r"\W", "_", name, flags=re.ASCII)
        tag = _TAG_OF.get(tag.replace("_", "").lower(), tag if tag[:1].isalpha() else f"Field{tag}")
        if (is_empty := (np.diff(string_buffers(values)[0]) == 0) & is_present(values)).any():
            values = pc.if_else(booleans(is_empty), None, values)
        values = _whole_ratings(values) if tag.endswith("Elo") else values
        tags[tag] = pc.coalesce(tags[tag], values) if tag in tags else values
    for side in _SIDES:  # Without their players, games with the same moves would share an id.
        if own := named(tags, side, *(side + gap + key for key in _PLAYERS for gap in ("", "_"))):
            tags[side] = tags[own]
    if "Result" not in tags and (winner := named(tags, "winner")):
        tags["Result"] = _looked_up(tags[winner], _RESULT_OF)
    return tags


def _whole_ratings(texts: pa.Array) -> pa.Array:
    """Respell 1500.0 and 1,500, as pandas and spreadsheets write ratings."""
    if pc.all(pc.ascii_is_decimal(texts), min_count=0).as_py():
        return texts
    return pc.replace_substring_regex(texts, _SPELT_RATING, r"\1\2")


def _looked_up(texts: pa.Array, meanings: dict[str, Any]) -> pa.Array:
    return pa.array(meanings.values()).take(pc.index_in(pc.ascii_lower(texts), pa.array(meanings)))


def _as_pgn(tags: dict[str, pa.Array], games: pa.Array) -> pa.Array:
    """Write each record as a game. The tags of a whole PGN come before the record's fields."""
    if ((firsts := _first_bytes(games)) <= SPACE).any() or (firsts >= 0x80).any():
        games = pc.utf8_ltrim(games, " \t\r\n\ufeff")
        games = pc.if_else(pc.equal(games, ""), "*", games)  # Tags alone would join the next game.
    pieces, is_whole = list[Any](), _first_bytes(games) == OPEN_TAG
    for tag, values in tags.items():
        if is_whole.any() and tag == "FEN":  # Beside a whole game, it is often the last position.
            pieces += _line("RecordFEN", pc.if_else(booleans(is_whole), values, None))
            values = pc.if_else(booleans(is_whole), None, values)
        elif is_whole.any():
            is_tagged = pc.match_substring(games, f'[{tag} "', ignore_case=True)
            values = pc.if_else(is_tagged, None, values)
        pieces += _line(tag, values)
    return pc.binary_join_element_wise(*pieces, games, "\n\n", "", null_handling="replace")


def _first_bytes(texts: pa.Array) -> Array:
    """Give each text's first byte, or 0 if it is empty."""
    offsets, data = string_buffers(texts)
    firsts, is_filled = np.zeros(len(texts), np.uint8), np.diff(offsets) > 0
    firsts[is_filled] = data[offsets[:-1][is_filled]]
    return firsts


def _line(tag: str, values: pa.Array) -> list[Any]:
    """Return the pieces of a tag's line. All of them are null for a record without the tag."""
    data = string_buffers(values)[1]
    if ((data < SPACE) | (data == QUOTE) | (data == BACKSLASH)).any():
        values = pc.replace_substring_regex(values, r"[\x00-\x1f]", " ")
        values = pc.replace_substring_regex(values, r'["\\]', r"\\\0")
    pieces = [f'[{tag} "', values, '"]\n']
    return [pc.binary_join_element_wise(*pieces, "")] if values.null_count else pieces


def _parsed(
    options: GameRecordsOptions, texts: pa.Array, rows: Array, block: Block
) -> Iterator[Parsed]:
    """Parse some records at once if each is one game, and else each half of them by itself."""
    offsets, data = string_buffers(texts)
    text = np.frombuffer(b"".join([data[offsets[0] : offsets[-1]].data, PADDING]), np.uint8)
    if parsed := parse_delimited(PgnBlock(text, is_last=False), offsets - offsets[0], options):
        yield _renumbered(parsed, rows + 1)
    elif half := len(rows) // 2:
        yield from _parsed(options, texts[:half], rows[:half], block)
        yield from _parsed(options, texts[half:], rows[half:], block)
    else:
        count = parse_games(PgnBlock(text, is_last=False), options).records
        detail = f"its text holds {count:,} games, and has to hold one"
        block.refusals[int(rows[0])] = Refusal("not_one_game", detail)
        yield parse_games(PgnBlock(padded(b"")))


def _renumbered(parsed: Parsed, numbers: Array) -> Parsed:
    rows, own = parsed.rows, numbers[numbers_of(parsed.rows["record"].combine_chunks()) - 1]
    return parsed._replace(
        rows=rows.set_column(rows.column_names.index("record"), "record", as_arrow(own)),
        rejects=[r._replace(record=int(numbers[r.record - 1])) for r in parsed.rejects],
        doubts={t: (int(numbers[record - 1]), text) for t, (record, text) in parsed.doubts.items()},
    )
