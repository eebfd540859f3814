"""Derive rows of `evaluated_games` from the `games` whose every position has a score.

An engine game needs no score for its book moves or its last move, which are then left out.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.chess.pgn.book_plies import book_plies_in
from corpus_assets.chess.pgn.engine_comments import NO_ENGINE
from corpus_assets.chess.pgn.scan import NULL_16, NULL_32
from corpus_assets.chess.rules.bitboards import BISHOP, KING, KNIGHT, LIGHT_SQUARES, WHITE
from corpus_assets.chess.rules.board import is_in_check, new_board, occupied, play
from corpus_assets.chess.rules.formatting import (
    LONGEST_FEN,
    LONGEST_MOVE,
    LONGEST_NUMBER,
    write_number,
    write_position,
    write_uci,
)
from corpus_assets.chess.rules.legal import MOST_MOVES, legal_moves
from corpus_assets.chess.rules.replay import (
    ALL_REPLAYED,
    Games,
    check_replayed,
    is_playable,
    start_game,
)
from corpus_assets.kernels.jit import inlined, kernel, outlined, popcount, signed
from corpus_assets.kernels.lexing import append
from corpus_assets.spec.batches import Derived
from corpus_assets.util.arrays import (
    Array,
    Record,
    allocate,
    as_arrow,
    booleans,
    is_present,
    numbers_of,
    read_only,
    strings,
    with_null_markers,
)

_CHECKMATE, _STALEMATE, _INSUFFICIENT = b"CSI"
_GOES_ON = 0
_COPIED = ("game_id", "white_elo", "black_elo", "file", "record")


class _Lists(NamedTuple):
    """Hold a list for each game, which has an entry for each ply or is empty."""

    offsets: Array
    values: Array


class _Strings(NamedTuple):
    offsets: Array
    data: Array


def scored_games(games: pa.RecordBatch, mate_score: int) -> Derived:
    """List the FENs, moves and scores of each fully scored game. The others count as filtered."""
    evaluated = games.filter(
        booleans(is_present(games["evals_cp"]) | is_present(games["evals_mate"]))
    )
    replayed = Games.of(evaluated)
    cp, mate = (
        _Lists(
            read_only(numbers_of(evaluated[name].offsets)),
            with_null_markers(evaluated[name].values),
        )
        for name in ("evals_cp", "evals_mate")
    )
    plies = len(replayed.moves)
    lists = tuple(
        _Strings(np.zeros(plies + 1, np.int32), allocate(plies * longest, np.uint8))
        for longest in (LONGEST_FEN, LONGEST_MOVE, LONGEST_NUMBER)
    )
    ends, scratch = np.zeros(len(evaluated) + 1, np.int32), np.empty(MOST_MOVES, np.int32)
    book = book_plies_in(evaluated["tags"])
    check_replayed(_score(replayed, book, cp, mate, mate_score, new_board(), scratch, lists, ends))
    is_kept = np.diff(ends) > 0
    columns = {name: evaluated[name].filter(booleans(is_kept)) for name in _COPIED}
    columns["first_ply"] = as_arrow(np.maximum(book[is_kept], 0))
    for name, (offsets, data) in zip(("fens", "moves", "scores"), lists, strict=True):
        entries = strings(offsets[: ends[-1] + 1], data)
        columns[name] = pa.ListArray.from_arrays(as_arrow(ends[np.append(True, is_kept)]), entries)
    return Derived(pa.table(columns), len(games) - int(is_kept.sum()))


@kernel
def _score(
    games: Games,
    book_plies: Array,
    cp: _Lists,
    mate: _Lists,
    mate_score: int,
    boards: Array,
    scratch: Array,
    lists: tuple[_Strings, ...],
    ends: Array,
) -> int:
    """Fill `lists`, and note in `ends` where each game ends. A game that lacks a score is empty."""
    board, (fens, moves, scores) = boards[0], lists
    for game in range(len(games.chess960)):
        if not start_game(board, games, game):
            return game
        entry, plies = signed(ends[game]), games.offsets[game + 1] - games.offsets[game]
        for ply in range(plies):
            move = signed(games.moves[games.offsets[game] + ply])
            if not is_playable(board, move):
                return game
            play(board, move)
            if ply < book_plies[game]:
                continue
            ending = _ending(board, scratch) if ply == plies - 1 else _GOES_ON
            score = _for_white(cp, mate, mate_score, game, ply)
            if ending != _GOES_ON:
                size = append(scores.data, signed(scores.offsets[entry]), ending)
            elif score != NULL_32:
                score = score if board.turn == WHITE else -score
                size = write_number(score, scores.data, signed(scores.offsets[entry]))
            else:
                if book_plies[game] == NO_ENGINE or ply < plies - 1:
                    entry = signed(ends[game])
                break
            scores.offsets[entry + 1] = size
            fens.offsets[entry + 1] = write_position(board, fens.data, signed(fens.offsets[entry]))
            moves.offsets[entry + 1] = write_uci(move, moves.data, signed(moves.offsets[entry]))
            entry += 1
        ends[game + 1] = entry
    return ALL_REPLAYED


@inlined
def _noted(lists: _Lists, game: int, ply: int, null: int) -> int:
    place = lists.offsets[game] + ply
    return signed(lists.values[place]) if place < lists.offsets[game + 1] else null


@inlined
def _for_white(cp: _Lists, mate: _Lists, mate_score: int, game: int, ply: int) -> int:
    moves_to_mate = _noted(mate, game, ply, NULL_16)
    if moves_to_mate in (NULL_16, 0):  # A mate in 0 does not say who is mated.
        return _noted(cp, game, ply, NULL_32)
    return (mate_score if moves_to_mate > 0 else -mate_score) - moves_to_mate


@outlined
def _ending(board: Record, scratch: Array) -> int:
    if legal_moves(board, scratch) == 0:
        return _CHECKMATE if is_in_check(board) else _STALEMATE
    others, bishops = occupied(board) & ~board.pieces[KING], board.pieces[BISHOP]
    is_lone_knight = others == board.pieces[KNIGHT] and popcount(others) == 1
    are_like_bishops = others == bishops and bishops & LIGHT_SQUARES in (0, bishops)
    return _INSUFFICIENT if is_lone_knight or are_like_bishops else _GOES_ON
