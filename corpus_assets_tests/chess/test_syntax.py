"""PGN as people write it."""

import json
import random

import chess
import pytest

from corpus_assets.chess.pgn.blocks import cut_blocks
from corpus_assets.chess.pgn.games import parse_games
from corpus_assets.util.streams import Stream
from corpus_assets_tests.chess.reference import kernel_positions, only_game, parse, uci
from corpus_assets_tests.project import ILLEGAL, game, sample_games
from corpus_assets_tests.rounds import rounds

CLEAN = "1. e4 d5 2. e5 f5 3. exf6 Nc6 4. fxg7 Be6 5. gxh8=Q Qd6 6. Nf3 O-O-O"
NEXT = game("Next", "1. d4 d5", "0-1")


def summary(pgn):
    parsed = parse(pgn)
    kept = [(row["event"], uci(row["moves"])) for row in parsed.rows.to_pylist()]
    return kept, [reject.reason for reject in parsed.rejects]


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        *(
            ("O-O-O", other)
            for other in ["0-0-0", "o-o-o", "OOO", "O\u2013O\u2013O", "e8c8", "e8a8"]
        ),
        *(
            ("gxh8=Q", other)
            for other in ["gxh8Q", "gh8=q", "gxh8(Q)", "gxh8/Q", "gxh8=♕", "g7h8q"]
        ),
        *(("exf6", other) for other in ["exf6 e.p.", "exf6e.p.", "exf6 ep", "e:f6", "e5\u00d7f6"]),
        *(("Nf3", other) for other in ["♘f3", "Ng1-f3", "Nf3!?", "Nf3 $14", "Nf3$1", "Nf3 +/-"]),
        *(
            ("Nf3", other)
            for other in ["Nf3±", "Nf3 ∞", "Nf3+-", "Nf3, ", "Nf3 ; Nc3\n", "Nf3\n%x\n"]
        ),
        *(("2. e5 ", other) for other in ["2.e5 2...", "2 e5 ", "e5\u00a0", "2. Pe5 2\u2026"]),
        ("d5", "d5 (1... Ke1 {bad} (1... c5 1-0) ) ) { ( [%x] }"),
        ("d5", 'd5 {as in\n\n[Event "Quoted"]\n[Site "?"]\n}'),
        ("d5", "d5\n\n\n"),
        *(("Nf3", f"Nf3{mark}") for mark in [" N", "N", "!N", " N!", " TN", " D", " RR", " ± N"]),
        *(("Nf3", f"{glyph}Nf3") for glyph in ["⌓", "Δ", "≤", "∆ "]),
        ("2. e5", "2. e5 N"),
        ("2. e5", "2. e5N"),
        ("Be6", "Be6 N {new}"),
        ("O-O-O", "O-O-ON"),
        *(
            ("6. Nf3 ", form.replace("|", hidden))
            for form in ["6.|Nf3| ", "|6. |Nf3 |", "6. N|f3 ", "6. Nf|3 ", "6. Nf3|"]
            for hidden in "\u200b\u200e\u2060\u00ad"
        ),
        *(("Nf3 ", f"Nf3{space}") for space in "\u2009\u202f\u3000\u2028"),
        *(
            ("3. exf6 ", f"{number}exf6 ")
            for number in ["03. ", "003.", "0. ", "3) ", "3: ", "3- ", "3-", "3.- ", "3 . ", "3º "]
        ),
        ("f5 3.", "f53."),
        ("Qd6 6. Nf3", "Qd66.Nf3"),
    ],
)
def test_other_spellings_give_the_same_row(plain, other):
    assert only_game(game(moves=CLEAN.replace(plain, other))) == only_game(game(moves=CLEAN))


@pytest.mark.parametrize(
    "token", ["Sf3", "♘ f3", "N f3", "nf3", "\u041af3", "Nf3Nc6", "resigns", "9-0"]
)
def test_a_strange_word_is_refused_and_never_read_as_a_pawn_move(token):
    assert summary(game(moves=f"1. e4 e5 2. {token}") + NEXT) == (
        [("Next", "d2d4 d7d5")],
        ["illegal_move"],
    )


def test_an_illegal_game_is_a_reject_between_kept_neighbours():
    parsed = parse(game("Before") + ILLEGAL + NEXT)
    assert parsed.rows["record"].to_pylist() == [1, 3]
    assert parsed.rejects == [(2, "illegal_move", "ply 2: 2. Ke3 is illegal", ILLEGAL.strip())]


@pytest.mark.parametrize(
    ("tag", "written", "result"),
    [
        *((text, text, 0) for text in ["1/2-1/2", "1/2", "½-½", "0.5-0.5", "1/2 - 1/2"]),
        *((text, text, 1) for text in ["1-0", "1:0", "1\u20130", "1 - 0"]),
        ("*", "0-1", -1),
        ("0-1", "*", -1),
        ("0-1", "", -1),
        ("?", "*", None),
    ],
)
def test_results(tag, written, result):
    row = only_game(f'[Result "{tag}"]\n\n1. e4 e5 {written}')
    assert (row["result"], row["plies"]) == (result, 2)


@pytest.mark.parametrize(
    ("ending", "move", "result"),
    [
        ("Nf31-0", "g1f3", 1),
        ("Nf30-1", "g1f3", -1),
        ("Ke21/2-1/2", "e1e2", 0),
        ("Ke2!?½-½", "e1e2", 0),
        ("♘f31:0", "g1f3", 1),
        ("Nf31/2-0", "g1f3", None),
    ],
)
def test_a_result_glued_to_the_last_move(ending, move, result):
    (row,) = parse(f"{NEXT}1. e4 e5 2. {ending}\n").rows.to_pylist()[1:]
    assert (uci(row["moves"]), row["result"]) == (f"e2e4 e7e5 {move}", result)


MAY_CASTLE = "1. e4 e5 2. Nf3 Nf6 3. Bc4 Bc5"


@pytest.mark.parametrize("moves", ["", MAY_CASTLE, f"{MAY_CASTLE} 4. 0-0"])
@pytest.mark.parametrize("comment", ["", " {no show}"])
@pytest.mark.parametrize(
    "score", ["0-0", "0:0", "0 - 0", "0\u20130", "1/2-0", "0-1/2", "½-0", "0-0.5", "1-1"]
)
def test_a_split_score_is_a_null_result_and_no_move(moves, comment, score):
    forfeit = f'[Result "{score}"]\n\n{moves} {score}{comment}\n\n'
    parsed, played = parse(NEXT + forfeit + NEXT + forfeit), only_game(game(moves=moves))["moves"]
    assert (parsed.records, parsed.rejects) == (4, [])
    for row in parsed.rows.to_pylist()[1::2]:
        assert (row["moves"], row["result"]) == (played, None)
        assert json.loads(row["tags"]) == {"Result": score}


@pytest.mark.parametrize("sign", ["+/-", "-/+", "+:-", "--+", "+ -", "1F-0F", "0-0 ff"])
def test_a_forfeit_in_signs_is_kept_also_as_the_last_game(sign):
    assert summary(NEXT + game("Forfeit", "", sign)) == (
        [("Next", "d2d4 d7d5"), ("Forfeit", "")],
        [],
    )


@pytest.mark.parametrize(
    ("pgn", "plies"),
    [
        (f"{MAY_CASTLE} 0-0", 6),
        (f'[Result "*"]\n\n{MAY_CASTLE} 0-0', 6),
        (f"{MAY_CASTLE} 4. 0-0", 7),
        (f"{MAY_CASTLE} 4. 0-0 0-0", 8),
        (f'[Result "1-0"]\n\n{MAY_CASTLE} 0-0', 7),
        (f'[Result "0-0"]\n\n{MAY_CASTLE} 4. 0-0 0-0 0-0', 8),
    ],
)
def test_a_last_0_0_castles_only_where_a_move_is_due(pgn, plies):
    assert only_game(pgn)["plies"] == plies


def test_a_novelty_mark_that_could_be_a_knight_is_refused():
    (reject,) = parse(game(moves="1. e4 N c6")).rejects
    assert reject.detail == "ply 1: 1... N c6 is ambiguous"


@pytest.mark.parametrize(
    ("fen", "moves", "rights", "chess960"),
    [
        ("6k1/8/8/8/8/8/8/4R1K1 w KQkq", "Re2", "-", False),
        ("r3r1k1/4p3/8/8/8/8/8/R3K2R w KQkq", "O-O", "KQ", False),
        ("r3k2r/8/8/8/8/8/8/R2K3R w KQkq", "Rb1 O-O", "kq", False),
        ("6k1/8/8/8/8/8/8/R5K1 w Q", "Rb1", "-", False),
        ("1r2k3/8/8/8/8/8/8/4K2R w KQkq", "O-O", "K", False),
        ("6k1/8/8/8/8/8/8/R5K1 w Q", "O-O-O", "Q", True),
        ("6k1/8/8/8/8/8/8/R5K1 w A", "Rb1", "A", True),
        ("rkr5/pppppppp/8/8/8/8/PPPPPPPP/RKR5 w KQkq", "e4", "KQkq", True),
    ],
)
def test_stale_castling_rights_are_dropped_and_those_of_chess960_stay(fen, moves, rights, chess960):
    row = only_game(game(moves=moves, FEN=f"{fen} - 0 1"))
    expected = chess.Board(f"{fen.rpartition(' ')[0]} {rights} - 0 1", chess960=chess960)
    assert (row["start_fen"], row["chess960"]) == (expected.fen(), chess960)


@pytest.mark.parametrize(
    ("pgn", "reason"),
    [
        ('[Result "1-0"]\n\n1. e4 0-1\n\n', "result_conflict"),
        (game(Variant="Atomic"), "unsupported_variant"),
        (game(moves="1. e4 -- 2. d4"), "null_move"),
        (game(FEN="8/8/8/8/8/8/8/8 w - - 0 1"), "invalid_fen"),
        (game(moves="1. e4 {never closed"), "truncated"),
        (game(moves="1. e4 (1. d4 e5"), "truncated"),
        ('[Event "Cut"]\n\n1. e4 e5 2. Nf3', "truncated"),
        ('[Event "Cut"]\n\n1. e4 { [%cl', "truncated"),
    ],
)
def test_reasons(pgn, reason):
    following = game("Next", "1. d4 {a comment} d5")
    assert summary(pgn + following) == ([("Next", "d2d4 d7d5")], [reason])


def test_a_file_cut_anywhere_in_its_last_game_rejects_that_game():
    last = game("Last", "1. e4 { [%clk 0:01:00] } e5 (1... c5) 2. Nf3").strip()
    for length in range(1, len(last)):
        assert summary(NEXT + last[:length]) == ([("Next", "d2d4 d7d5")], ["truncated"]), length


@pytest.mark.parametrize(
    "between",
    [
        "Round 2 [revised]\n",
        "{ a note\n1. e4 }\n",
        "\ufeff",
        "% 1. e4\n",
        "1. Introduction\n",
        "\x1a",
    ],
)
def test_text_between_games_changes_nothing(between):
    assert parse(between + game() + between + NEXT + between).rows == parse(game() + NEXT).rows


@pytest.mark.parametrize("line_break", ["\r\n", "\r", "\n\n", " \t\n"])
def test_line_breaks_change_nothing(line_break):
    assert parse((game() + NEXT).replace("\n", line_break)).rows == parse(game() + NEXT).rows


def test_games_without_tags_are_games():
    kept, rejects = summary("1. e4 e5 1-0 1. c4\nc5\n\n1. d4 d5 *\ne2e4 c7c5 *")
    assert [moves for _, moves in kept] == ["e2e4 e7e5", "c2c4 c7c5", "d2d4 d7d5", "e2e4 c7c5"]
    assert rejects == []


@pytest.mark.parametrize(
    ("pgn", "plies"),
    [
        ("e4 e5 Nf3\n\nd4 d5\n\nc4", [3, 2, 1]),
        ("e4 e5 Nf3 Nc6\nd4 d5 c4\ne4\nNf3 Nf6 g3\nc4 c5\n", [4, 3, 1, 3, 2]),
        ("e2e4 e7e5 g1f3\r\nd2d4 d7d5\r\n", [3, 2]),
        ("e4 e5 Nf3 Nc6\nd4 d5 exd5 1-0\n", [7]),
        ("e4 e5 Nf3 Nc6\nBb5 a6 Ba4 Nf6\nd3 d6\n", [10]),
        ("d4 d5\nc4 e6\nNc3 Nf6\n", [6]),
        ("e4 {best} e5 1-0\nd4, d5 0-1\nc4 $1 c5 *\ne4 1-0", [2, 2, 2, 1]),
        ("1) e4 e5 1-0\n01. d4 1-0\n1.\u200bc4 1-0\n1. ♘f3 1-0\n1. {a} b3 *", [2, 1, 1, 1, 1]),
    ],
)
def test_movetext_without_tags_or_numbers(pgn, plies):
    parsed = parse(pgn)
    assert (parsed.rows["plies"].to_pylist(), parsed.rejects) == (plies, [])


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("[%clk 1:02:03]", (3_723_000, None, None)),
        ("[%clk 0:00:09.75] [%eval -0.07]", (9750, -7, None)),
        ("[%eval +12.345,20][%clk\n2:30 ]", (150_000, 1235, None)),
        ("[%eval -17,27]", (None, -17, None)),
        ("[%eval #-3]", (None, None, -3)),
        ("[%clk soon] [%eval] [%emt 0:00:05] [%clk 9999999:00:00]", (None, None, None)),
    ],
)
def test_clocks_and_evals(comment, expected):
    row = only_game(game(moves=f"{{[%clk 9]}} 1. e4 (1. d4 {{[%clk 8]}}) {{{comment}}} e5"))
    lists = row["clocks_ms"], row["evals_cp"], row["evals_mate"]
    assert lists == tuple(None if value is None else [value, None] for value in expected)


def _mutated(rng, text):
    text = bytearray(text)
    pieces = [*(bytes([byte]) for byte in b'{}()[]"\\\n\r;%*.\0\xe2\xff'), b"", b"\n\n", b"1-0\n"]
    for _ in range(len(text) // 1500):
        place = rng.randrange(len(text))
        text[place : place + rng.choice([0, 1, 40])] = rng.choice([*pieces, b'\n\n[Event "x"]\n'])
    return bytes(text)


@pytest.mark.parametrize("seed", range(6))
def test_blocks_give_the_rows_of_the_whole_text_wherever_they_are_cut(seed):
    rng = random.Random(seed)
    text = b"".join(sample_games().values()) if seed else b"1. e4 e5\n\n1. d4 *\n" * 20_000
    text = _mutated(rng, text) if seed > 1 else text
    whole = parse(text)
    whole.rows.validate(full=True)
    blocks = [
        parse_games(block) for block in cut_blocks(Stream([text]), 1 << 25, rng.randint(9, 30_000))
    ]
    assert len(blocks) > 2
    rows = [row for block in blocks for row in block.rows.drop_columns("record").to_pylist()]
    assert rows == whole.rows.drop_columns("record").to_pylist()
    assert [r[1:] for block in blocks for r in block.rejects] == [r[1:] for r in whole.rejects]
    assert whole.records == len(rows) + len(whole.rejects)


@rounds(600, 3000)
def test_noise_stays_within_bounds(count):
    rng = random.Random(3)
    words = [*'[]{}()"\\ \n\r;%$*.-01', "[Event ", '[FEN "', "[%clk ", "[%eval ", "e4", "O-O", "é"]
    for _ in range(count):
        parsed = parse(
            "".join(rng.choices(words, k=rng.randint(0, 25))).encode()[: rng.randint(0, 99)]
        )
        parsed.rows.validate(full=True)
        assert parsed.records == len(list(kernel_positions(parsed.rows))) + len(parsed.rejects)


@rounds(150, 3000)
def test_lichess_clocks_read_like_other_comments(count):
    """A second space in each comment keeps the scanner off its quick path."""
    rng, moves = random.Random(4), ["Nf3", "Nf6", "Ng1", "Ng8"] * 53
    odd = ["", " ", "\n", "!?", "+" * 70, " $1", ". ", " (1. d4)", " e.p.", "é", " 1-0 ", "{", "1"]
    for _ in range(count):
        words = []
        for ply, move in enumerate(moves[: rng.choice([6, 24, 212])]):
            number = f"{ply // 2 + 1}{'...' if ply % 2 else '.'}"
            words += [number, " ", move, " ", f"{{ [%clk 0:0{ply % 7}:{ply % 60:02}] }}", " "]
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(words))
            words[place] = rng.choice([words[place], ""]) + rng.choice(odd)
        text = game(moves="".join(words)) + NEXT
        quick, plain = parse(text), parse(text.replace("{ [", "{  ["))
        assert quick.rows == plain.rows
        assert [r[:3] for r in quick.rejects] == [r[:3] for r in plain.rejects]
