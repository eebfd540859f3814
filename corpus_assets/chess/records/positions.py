"""Read a file of positions, of any layout, as rows of `positions`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.chess.positions.columns import BOARD_NAMES, COUNTERS, LONE_COLUMNS
from corpus_assets.chess.positions.fens import set_up
from corpus_assets.chess.positions.keys import position_ids
from corpus_assets.chess.records import blocks
from corpus_assets.chess.records.blocks import Block
from corpus_assets.chess.records.epd import read_lines
from corpus_assets.chess.records.evaluations import read_evaluations
from corpus_assets.chess.records.labels import Labels, deepest, labels_of
from corpus_assets.chess.records.layouts import (
    PLACEMENT,
    STARTS_FENS,
    STARTS_JSON,
    named,
)
from corpus_assets.chess.records.options import PositionFields, PositionRecordsOptions
from corpus_assets.delimited.layout import HEAD_BYTES, layout_of
from corpus_assets.errors import DataError
from corpus_assets.kernels.records import Records, cut_records
from corpus_assets.spec.batches import Parsed
from corpus_assets.text.readers.boundaries import is_parquet
from corpus_assets.text.readers.json_records import record_finder
from corpus_assets.util.arrays import Array, as_arrow, null_marker, nullable, numbers_of
from corpus_assets.util.decoding import decoded
from corpus_assets.util.streams import Stream

_Load = Callable[[], tuple[Block, Labels]]
_A_LINE_WITH_A_FEN = re.compile(rb"(?:^|[\r\n])\s*%b\s" % PLACEMENT.encode())
_UNKNOWN = [c for c in LONE_COLUMNS if c.name in ("mover_elo", "opponent_elo", "clock_ms")]


def read_positions(
    options: PositionRecordsOptions, extra: Sequence[str], stream: Stream, reader: Any
) -> Iterator[Callable[[], Parsed]]:
    """Cut a file into blocks of records, and yield for each a call that parses it."""
    return (partial(_parse, extra, load) for load in _loads(options, stream, reader))


def _loads(options: PositionRecordsOptions, stream: Stream, reader: Any) -> Iterator[_Load]:
    keys = options.model_dump(include={*PositionFields.model_fields}, exclude_defaults=True)
    if reader:
        loads = blocks.reader_blocks(options, stream, reader, deepest)
    elif is_parquet(stream.peek(4)):
        loads = blocks.parquet_blocks(stream, deepest)
    else:
        stream = decoded(stream, options.encoding, options.encoding_errors, by_record=True)
        if STARTS_JSON.match(head := stream.peek(HEAD_BYTES)) or not head.strip():
            found = blocks.json_records(options, stream)
            if not keys:
                return (partial(_of_json, options, records) for records in found)
            loads = (partial(blocks.of_json, records, deepest) for records in found)
        elif _is_lines(options, head):
            if keys:
                raise DataError(f"it has no header, so `{min(keys)}` names nothing. Take that out.")
            found = cut_records(stream, record_finder(b"", None), options.max_record_bytes)
            return (partial(read_lines, records) for records in found)
        else:
            loads = blocks.csv_blocks(options, stream, options.fen_field or "fen")
    return (partial(_of_fields, options, load) for load in loads)


def _is_lines(options: PositionRecordsOptions, head: bytes) -> bool:
    """Tell lines that start with a FEN from a table. The first of them may be broken."""
    if STARTS_FENS.match(head) or not re.sub(rb"#[^\r\n]*", b"", head).strip():
        return True
    if options.fen_field or named(layout_of(options, head, ["fen"]).names, "fen"):
        return False
    return bool(_A_LINE_WITH_A_FEN.search(head)) or b"/" in head.partition(b"\n")[0]


def _of_fields(options: PositionFields, load: blocks.Load) -> tuple[Block, Labels]:
    return (block := load()), labels_of(options, block)


def _of_json(options: PositionFields, records: Records) -> tuple[Block, Labels]:
    """Read Lichess's evaluations with the kernel, and any other records with Python."""
    labels, is_read = read_evaluations(records)
    others = np.flatnonzero(~is_read)
    block = blocks.of_json(records._replace(spans=records.spans[others]), deepest)
    refusals = {}
    if len(others):
        places = np.arange(len(is_read))
        places[others] = len(is_read) + np.arange(len(others))
        pairs = zip(labels, labels_of(options, block), strict=True)
        labels = Labels(*(_joined(ours, theirs, places) for ours, theirs in pairs))
        refusals = {int(others[row]): why for row, why in block.refusals.items()}
    return Block(len(is_read), {}, refusals, records.raw, {}, False), labels


def _joined(first: Any, second: Any, places: Array) -> Any:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])[places]
    return pa.concat_arrays([first, second]).take(as_arrow(places))


def _parse(extra: Sequence[str], load: _Load) -> Parsed:
    block, labels = load()
    rows = np.delete(np.arange(block.size), list(block.refusals))
    fens, moves = (
        own.take(as_arrow(rows)) if block.refusals else own for own in (labels.fens, labels.moves)
    )
    setups = set_up(fens, moves)
    block.refusals.update({int(rows[place]): why for place, why in setups.refusals.items()})
    rows, made = rows[setups.is_sound], setups.columns([*BOARD_NAMES, *COUNTERS, "action", *extra])
    is_black = ~numbers_of(made["white_to_move"])

    def for_mover(values: Array, are_whites: Array) -> pa.Array:
        is_turned = is_black & are_whites[rows] & (values[rows] != null_marker(values.dtype))
        return nullable(np.where(is_turned, -values[rows], values[rows]))

    made |= {column.name: pa.nulls(len(rows), column.type) for column in _UNKNOWN}
    made |= {
        "game_id": as_arrow(position_ids(made)),
        "ply": as_arrow(np.zeros(len(rows), np.int32)),
        "result": for_mover(labels.result, labels.results_are_whites),
        "eval_cp": for_mover(labels.cp, labels.scores_are_whites),
        "eval_mate": for_mover(labels.mate, labels.scores_are_whites),
        "depth": nullable(labels.depth[rows]),
        "tags": labels.tags.take(as_arrow(rows)) if block.refusals else labels.tags,
        "record": as_arrow(rows + 1),
    }
    return Parsed(block.size, pa.table(made), block.rejects(), doubts=block.doubts)
