"""Check that each puzzle's moves are legal, and write out the position that the solver sees."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.scan import Refusal
from corpus_assets.chess.rules.board import NO_MOVE, new_board, play
from corpus_assets.chess.rules.fen import is_surely_possible, needs_chess960, set_start
from corpus_assets.chess.rules.formatting import LONGEST_FEN, LONGEST_MOVE, write_fen, write_uci
from corpus_assets.chess.rules.notation import describe_move, new_memo
from corpus_assets.chess.rules.replay import ALL_REPLAYED, Games, check_replayed, start_game
from corpus_assets.chess.rules.san import resolve_san
from corpus_assets.kernels.jit import kernel, signed
from corpus_assets.kernels.lexing import PADDING
from corpus_assets.util.arrays import (
    Array,
    allocate,
    as_arrow,
    booleans,
    numbers_of,
    read_only,
    string_buffers,
    strings,
)

_Strings = tuple[Array, Array]  # offsets and bytes


def play_puzzles(
    fens: pa.Array, words: pa.Array, refusals: dict[int, Refusal]
) -> dict[str, pa.Array]:
    """Add the puzzles that cannot be played to `refusals`, and return the columns of the rest."""
    offsets = read_only(numbers_of(words.offsets))
    counts, is_kept = np.diff(offsets), np.ones(len(fens), np.bool_)
    for row in np.flatnonzero(counts % 2).tolist():
        detail = f"Moves has {counts[row]}, but each of the opponent's moves needs an answer"
        refusals.setdefault(row, Refusal("odd_moves", detail))
    is_kept[list(refusals)] = False
    word_offsets, text = string_buffers(words.values)
    padded = word_offsets, np.append(text, np.frombuffer(PADDING, np.uint8))
    moves, is_legal = np.zeros(offsets[-1], np.uint16), np.zeros(len(fens), np.bool_)
    _resolve(string_buffers(fens), offsets, padded, new_memo(), new_board(), moves, is_legal)
    if doubtful := np.flatnonzero(is_kept & ~is_legal).tolist():
        fens = _replay_in_python(doubtful, fens, words, moves, refusals)
        is_kept[list(refusals)] = False
    games = {
        "start_fen": fens,
        "moves": pa.ListArray.from_arrays(words.offsets, as_arrow(moves)),
        "chess960": booleans(np.zeros(len(fens), np.bool_)),
    }
    return _written(pa.record_batch(games).filter(booleans(is_kept)))


@kernel
def _resolve(
    fens: _Strings,
    offsets: Array,
    words: _Strings,
    memo: Array,
    boards: Array,
    moves: Array,
    is_legal: Array,
) -> None:
    """Fill in the moves, and flag each puzzle that is surely legal standard chess."""
    board, (fen_offsets, fen_text), (word_offsets, text) = boards[0], fens, words
    for row in range(len(is_legal)):
        is_set = set_start(board, fen_text, signed(fen_offsets[row]), signed(fen_offsets[row + 1]))
        if not (is_set and is_surely_possible(board)) or needs_chess960(board):
            continue
        is_legal[row] = True
        for index in range(offsets[row], offsets[row + 1]):
            start, end = signed(word_offsets[index]), signed(word_offsets[index + 1])
            move = resolve_san(board, describe_move(text, start, end, memo))
            if move == NO_MOVE:
                is_legal[row] = False
                break
            moves[index] = move
            play(board, move)


def _replay_in_python(
    rows: list[int], fens: pa.Array, words: pa.Array, moves: Array, refusals: dict[int, Refusal]
) -> pa.Array:
    """Let python-chess complete or refuse these puzzles. Return all FENs, with these respelt."""
    from corpus_assets.chess.pgn.fallback import replay

    texts, offsets = fens.to_pylist(), numbers_of(words.offsets)
    for row in rows:
        outcome = replay(texts[row], False, [word.encode() for word in words[row].as_py()])
        if isinstance(outcome, Refusal):
            refusals[row] = outcome
        elif outcome.chess960:
            refusals[row] = Refusal("invalid_fen", f"it castles as in Chess960: {texts[row]}")
        else:
            texts[row], _, moves[offsets[row] : offsets[row + 1]] = outcome
    return pa.array(texts, pa.string())


def _written(legal: pa.RecordBatch) -> dict[str, pa.Array]:
    games = Games.of(legal)
    fens, moves = (
        (np.zeros(count + 1, np.int32), allocate(count * longest, np.uint8))
        for count, longest in [(len(legal), LONGEST_FEN), (len(games.moves), LONGEST_MOVE)]
    )
    check_replayed(_write(games, new_board(), fens, moves))
    uci = pa.ListArray.from_arrays(as_arrow(games.offsets), strings(*moves))
    return {
        "fen": strings(*fens),
        "solution": pc.list_slice(uci, 1),
        "previous_fen": legal["start_fen"],
        "previous_move": uci.values.take(as_arrow(games.offsets[:-1])),
    }


@kernel
def _write(games: Games, boards: Array, fens: _Strings, moves: _Strings) -> int:
    """Write each game's FEN after its first move, and all moves in UCI."""
    board, (fen_ends, fen_text), (move_ends, move_text) = boards[0], fens, moves
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        play(board, signed(games.moves[games.offsets[game]]))
        fen_ends[game + 1] = write_fen(board, fen_text, signed(fen_ends[game]))
    for index in range(len(games.moves)):
        move = signed(games.moves[index])
        move_ends[index + 1] = write_uci(move, move_text, signed(move_ends[index]))
    return ALL_REPLAYED
