"""Read lines that each start with a FEN: bare FENs, EPD, and the text that bullet reads."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.positions.fens import set_up
from corpus_assets.chess.records.blocks import NOT_UTF8, Block
from corpus_assets.chess.records.labels import Labels, as_tags
from corpus_assets.kernels.records import Records
from corpus_assets.util.arrays import numbers_of
from corpus_assets.util.decoding import is_valid_utf8

_LINE = (
    r"^(?P<position>\S+\s+\S+\s+\S+\s+(?:-|[a-h][1-8]))"
    r"(?P<counters>(?:\s+\d+){0,2})\s*(?P<rest>.*)$"
)
_OPERATION = re.compile(r'[\s;]*+([A-Za-z]\w*+)((?:"[^"]*+"|[^;"])*+)(?:;|$)')
_FOR_BULLET = re.compile(r"\|\s*([-+]?\d+)\s*\|\s*(1(?:\.0)?|0(?:\.[05])?)")
_IN_QUOTES = re.compile(r'"((?:[^"]|"")*)"')
_RESULTS = {"1-0": 1, "1/2-1/2": 0, "0-1": -1}
_NUMBERS = {"ce": "cp", "dm": "mate", "acd": "depth"}


def read_lines(records: Records) -> tuple[Block, Labels]:
    """Read a block of lines, of which those that start with # are no records."""
    text, refusals = records.text.tobytes(), {}
    raws = [text[start:end] for start, end in records.spans.tolist() if text[start] != ord("#")]
    if not is_valid_utf8(records.text[: records.spans["end"].max(initial=0)]):
        refusals = {row: NOT_UTF8 for row, raw in enumerate(raws) if not is_valid_utf8(raw)}
    block = Block(len(raws), {}, refusals, raws.__getitem__, {}, has_header=False)
    given = (b"" if row in refusals else _unquoted(raw) for row, raw in enumerate(raws))
    lines = pc.utf8_trim(
        pc.replace_substring(pa.array(given, pa.string()), "\u00a0", " "), " \t\x1a"
    )
    position, counters, rest = pc.extract_regex(lines, _LINE).flatten()
    labels = Labels.of(pc.coalesce(pc.binary_join_element_wise(position, counters, ""), lines))
    rows = np.flatnonzero(numbers_of(pc.not_equal(rest, "").fill_null(False))).tolist()
    if not rows:
        return block, labels
    fens, rests, positions = (own.to_pylist() for own in (labels.fens, rest, position))
    moves, operations = [list[str]() for _ in raws], [dict[str, str]() for _ in raws]
    for row in rows:
        try:
            own = operations[row] = _operations(rests[row], labels, row)
        except ValueError as error:
            refusals.setdefault(row, Refusal("bad_epd", str(error)))
            continue
        if not own.get("bm", "#").startswith("#"):
            moves[row] = own["bm"].replace(",", " ").split()
        if fens[row] == positions[row]:
            fens[row] += f" {own.get('hmvc', 0)} {own.get('fmvn', 1)}"
    _refuse_other_moves(block, fens, moves)
    firsts = pa.array([own[0] if own else None for own in moves], pa.string())
    return block, labels._replace(
        fens=pa.array(fens, pa.string()), moves=firsts, tags=as_tags(operations)
    )


def _unquoted(line: bytes) -> bytes:
    """Undo the quotes that a spreadsheet puts around a line."""
    found = line.startswith(b'"') and _IN_QUOTES.fullmatch(line.decode().rstrip())
    return found[1].replace('""', '"').encode() if found else line


def _operations(rest: str, labels: Labels, row: int) -> dict[str, str]:
    """Fill in a row's numbers from what follows its FEN, and return its operations as text."""
    if found := _FOR_BULLET.fullmatch(rest):
        _set(labels, "cp", row, found[1])
        labels.result[row] = round(2 * float(found[2])) - 1
        return {}
    operations, end = {}, 0
    while found := _OPERATION.match(rest, end):
        operations[found[1]], end = found[2].strip().replace('"', ""), found.end()
    if rest[end:].strip("; \t"):
        raise ValueError(
            f"{rest[end:].strip()!r:.60} is no operation, such as `bm Nf3;`. A table needs a "
            "header that names its columns"
        )
    labels.scores_are_whites[row] = False
    for opcode in operations.keys() & _NUMBERS:
        _set(labels, _NUMBERS[opcode], row, operations[opcode])
    if (best := operations.get("bm", "")).startswith("#"):  # Suites of mates write `dm` so.
        _set(labels, "mate", row, best[1:])
    if (result := _RESULTS.get(operations.get("c9", ""))) is not None:
        labels.result[row] = result
    return operations


def _set(labels: Labels, name: str, row: int, text: str) -> None:
    values = getattr(labels, name)
    if not re.fullmatch(r"[-+]?[0-9]{1,10}", text) or abs(int(text)) > np.iinfo(values.dtype).max:
        raise ValueError(f"its {name} is {text!r:.40}, which is no whole number or is too large")
    values[row] = int(text)


def _refuse_other_moves(block: Block, fens: list[str], moves: list[list[str]]) -> None:
    """Check the best moves after a position's first, which become no `action`."""
    if others := [(row, move) for row, own in enumerate(moves) for move in own[1:]]:
        setups = set_up(
            pa.array([fens[row] for row, _ in others]), pa.array([m for _, m in others])
        )
        for place, refusal in setups.refusals.items():
            block.refusals.setdefault(others[place][0], refusal)
