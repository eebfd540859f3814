"""`tokens` from games, decoded by the tokenizers library and compared with python-chess."""

import json
import pickle
import random

import chess
import numpy as np
import pyarrow as pa
import pytest

from corpus_assets import Corpus
from corpus_assets.chess.encodings.decoding import decode_move
from corpus_assets.chess.tokens.vocabularies import GameEncoder, companions
from corpus_assets.errors import ConfigError
from corpus_assets.util.any_tokenizers import Tokenizer
from corpus_assets_tests.chess.reference import parse
from corpus_assets_tests.project import game

PROMOTES = "1. h4 g5 2. hxg5 h6 3. gxh6 Nf6 4. h7 Rg8 5. hxg8=N Bg7 6. Nh6 Kf8 7. e4 e6 8. Nf3 e5"
MOVES = [f"{PROMOTES} 9. Bc4 d6 10. O-O", "1. f3 e5 2. g4 Qh4#", "1. d4"]
PGN = "".join(game(str(n), moves) for n, moves in enumerate([*MOVES, ""]))
PGN += game("other start", "1. Kb1", FEN="k7/8/8/8/8/8/8/K7 w - - 0 1")


def as_uci(moves):
    board = chess.Board()
    return " ".join(board.push_san(word).uci() for word in moves.split() if "." not in word)


TEXTS = {
    "uci": " ".join(f"<|game|> {as_uci(moves)}" for moves in MOVES),
    "pgn_chars": "".join(f";{moves}".replace(". ", ".") for moves in MOVES),
}


@pytest.mark.parametrize("vocabulary", TEXTS)
def test_the_tokenizer_file_reads_and_writes_the_same_ids(vocabulary):
    encoded = GameEncoder(vocabulary).encode(pa.record_batch(parse(PGN).rows.to_batches()[0]))
    described = json.loads(companions(vocabulary, "llmc")["tokenizer.json"])
    tokenizer = Tokenizer(described, finds_special=True)
    assert tokenizer.decode(encoded.ids.tolist()) == TEXTS[vocabulary]
    assert tokenizer.encode([TEXTS[vocabulary]])[0].tolist() == encoded.ids.tolist()
    assert (encoded.lengths[3:].tolist(), [*encoded.doubts.values()]) == ([0, 0], [1])


def test_a_moves_id_is_its_number_in_searchless():
    encoder, board, rng = GameEncoder("uci"), chess.Board(), random.Random(0)
    ids = {encoder.decode([number]): number for number in range(1969)}
    assert len(ids) == 1969
    for _ in range(60):
        move = rng.choice(list(board.legal_moves))
        assert decode_move(ids[move.uci()], board, "searchless") == move.uci()
        board.push(move)


def test_nanogpt_gets_the_tokens_and_their_vocabulary(project):
    project.write("a.pgn", PGN)
    project.declare("a.pgn", tables=["games"], tokens={"vocabulary": "pgn_chars", "seq_length": 16})
    project.rebuilt()
    assert project.corpus("export", "s.tokens", "out", "--format", "nanogpt").code == 0
    meta = pickle.loads((project.folder / "out/meta.pkl").read_bytes())
    ids = np.fromfile(project.folder / "out/train.bin", np.uint16).tolist()
    assert ("".join(meta["itos"][i] for i in ids), meta["vocab_size"]) == (TEXTS["pgn_chars"], 32)
    assert (project.folder / "out/tokenizer.json").exists()


@pytest.mark.slow
def test_with_best_fit_each_row_starts_with_a_game_and_vocabularies_do_not_mix(project):
    project.write("a.pgn", PGN)
    project.write(
        "corpus.toml",
        """[sources]
s = { kind = "pgn", path = "a.pgn", tokens = { vocabulary = "pgn_chars", seq_length = 8 } }
b = { from = "s.games", tokens = { vocabulary = "uci", seq_length = 8, pack = "best_fit" } }
[mixes.both]
tables = { "s.tokens" = 1, "b.tokens" = 1 }
""",
    )
    project.rebuilt()
    rows = sorted(map(GameEncoder("uci").decode, project.column("select input_ids from b.tokens")))
    assert rows == [
        f"<|game|> {as_uci(MOVES[1])} <|game|> d2d4",
        " ".join(["<|game|>", *as_uci(MOVES[0]).split()[:7]]),
    ]
    assert "<|game|> " in project.corpus("show", "b.tokens").out
    with pytest.raises(ConfigError, match="different tokenizers"):
        Corpus().loader("both")
