"""SQL's functions, the extra columns and histories, beside python-chess."""

import random
import re
import shutil

import chess
import duckdb
import numpy as np
import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets_tests.chess import published
from corpus_assets_tests.chess.random_games import as_pgn, random_game, tokens_of
from corpus_assets_tests.chess.reference import reference_games
from corpus_assets_tests.chess.test_training_sets import real_texts
from corpus_assets_tests.project import Project, game

SIX = ["fen", "san", "material", "in_check", "is_capture", "time_spent_ms"]
EXTRA = [*SIX, "speed", "white", "white_elo", "played_at", "rated", "plies", "file", "record"]
SOURCES = """
[sources.stored]
kind = "pgn"
path = "a.pgn"
positions = {{ extra = {extra} }}
[sources.replayed]
kind = "pgn"
path = "a.pgn"
tables = ["games"]
positions = {{ extra = {extra} }}
[sources.few]
from = "stored.games"
positions = {{ skip_plies = 3, sample = 0.3, where = "plies % 3 > 0" }}
[sources.few_replayed]
from = "stored.games"
tables = ["games"]
positions = {{ skip_plies = 3, sample = 0.3, where = "plies % 3 > 0" }}
"""


def made_up():
    rng, texts = random.Random(1), []
    for number in range(60):
        board = random_game(rng, 60)
        tokens = (
            f"{token} {{[%clk 0:02:{rng.randrange(60):02d}]}}" if rng.random() < 0.9 else token
            for token in tokens_of(board, chess.Board.san)
        )
        control = rng.choice(["180+2", "300", "4.5+0.047", "-", "40/7200:3600", "?"])
        tags = f'[TimeControl "{control}"]\n[White "w{number % 7}"]\n[Round "{number}"]\n'
        tags += f'[WhiteElo "{1500 + 10 * number}"]\n[BlackElo "{2100 - 10 * number}"]\n'
        texts.append(tags + as_pgn(board.root(), tokens))
    return "".join(texts) + game(moves="1. Nf3 Nf6 2. Ng1 Ng8 3. e4") + game("Empty", moves="")


_REAL = pytest.param("real", marks=[pytest.mark.slow, pytest.mark.xdist_group("research")])


@pytest.fixture(scope="module", params=["made up", _REAL])
def built(request, tmp_path_factory):
    is_real = request.param == "real"
    text = real_texts(request.getfixturevalue("real_data"), 0) if is_real else made_up()
    project = Project(tmp_path_factory.mktemp("research"), None)
    project.write("a.pgn", text)
    project.write("corpus.toml", SOURCES.format(extra=EXTRA))
    project.rebuilt()
    references = list(reference_games(text))
    rows = project.rows("select game_id, record from stored.games")
    project.games = [references[record - 1] for _, record in rows]
    project.boards = {id_: boards_of(references[record - 1]) for id_, record in rows}
    project.ids = [id_ for id_, _ in rows]
    return project


def boards_of(one):
    board, boards = one.board(), [one.board()]
    for move in one.mainline_moves():
        board.push(move)
        boards.append(board.copy(stack=False))
    return boards


def material(board):
    sides = (
        "".join(p * len(board.pieces(chess.PIECE_SYMBOLS.index(p.lower()), c)) for p in "KQRBNP")
        for c in (chess.WHITE, chess.BLACK)
    )
    return "v".join(sides)


def times_spent(one):
    control = re.fullmatch(r"[\d.]+(?:\+([\d.]+))?", one.headers.get("TimeControl", ""))
    clocks = [None, None, *(node.clock() for node in one.mainline())]
    return [
        None
        if None in (control, before, after)
        else round(1000 * (before - after + float(control[1] or 0)))
        for before, after in zip(clocks, clocks[2:], strict=False)
    ]


def test_extra_columns(built):
    expected = [
        (b.fen(), b.san(move), material(b), b.is_check(), b.is_capture(move), spent)
        for id_, one in zip(built.ids, built.games, strict=True)
        for b, move, spent in zip(
            built.boards[id_], one.mainline_moves(), times_spent(one), strict=False
        )
    ]
    assert any(row[-1] for row in expected)
    assert built.rows(f"select {', '.join(SIX)} from stored.positions") == expected
    own = ", ".join(EXTRA[len(SIX) :])
    assert built.rows(f"select game_id, {own} from stored.positions") == built.rows(
        f"select game_id, {own} from (select *, unnest(moves) from stored.games)"
    )


@pytest.mark.slow
@pytest.mark.parametrize(("stored", "replayed"), [("stored", "replayed"), ("few", "few_replayed")])
def test_unstored_positions_are_the_stored_ones_in_sql_and_in_the_loader(built, stored, replayed):
    corpus = Corpus(built.folder)
    assert not list(built.lake.root.glob(f"{replayed}/positions/*"))
    for query in (
        "from {}.positions",
        "select count(*) from {}.positions",
        "select split, ply from {}.positions where mover_elo > 1800 and (ply < 9 or castling > 0)",
        "select count(*) from {0}.positions a join {0}.positions b using (state, ply)",
    ):
        one, other = (corpus.sql(query.format(s)).to_arrow_table() for s in (stored, replayed))
        assert len(one)
        assert one.equals(other)
    for where in (
        None,
        "mover_elo > 1800",
        "result = 1 or not white_to_move",
        "halfmove_clock = 3",
    ):
        one, other = (
            next(iter(corpus.loader(f"{s}.positions", 10**6, order="stored", where=where)))
            for s in (stored, replayed)
        )
        assert list(one) == list(other)
        for name, values in one.items():
            assert np.array_equal(values, other[name]), (where, name)


def test_a_condition_on_extra_columns_of_the_game(built):
    for where in (
        "plies > 30 and white_elo > mover_elo",
        "speed = 'blitz' and lower(white) > 'w2'",
    ):
        loader = Corpus(built.folder).loader(
            "replayed.positions", 10**6, columns=["game_id", "ply"], order="stored", where=where
        )
        found = [row for b in loader for row in zip(b["game_id"], b["ply"], strict=True)]
        assert found == built.rows(f"select game_id, ply from stored.positions where {where}")
        assert found


def test_san_moves_and_fen_at(built):
    query = """select san_moves(moves, start_fen), [fen_at(moves, start_fen, p) for p in range(-1,
        plies + 2)] from stored.games"""
    expected = [
        (
            " ".join(map(chess.Board.san, built.boards[id_], one.mainline_moves())),
            [None, *map(chess.Board.fen, built.boards[id_]), None],
        )
        for id_, one in zip(built.ids, built.games, strict=True)
    ]
    assert built.rows(query) == expected


@pytest.mark.parametrize("fields", [1, 2, 4, 6])
def test_reached_at(built, fields):
    def key(board):
        return board.board_fen(), fields == 1 or board.turn

    rng, firsts = random.Random(fields), []
    for id_ in built.ids:
        firsts.append({key(b): ply for ply, b in reversed(list(enumerate(built.boards[id_])))})
    games = [built.boards[id_] for id_ in rng.sample(built.ids, 20)]
    wanted = [board for boards in games for board in (boards[-1], rng.choice(boards))]
    wanted += [chess.Board(), chess.Board(chess.STARTING_BOARD_FEN + " b KQkq - 0 1")]
    with Corpus(built.folder).connect() as connection:
        for board in wanted:
            fen = " ".join(board.fen().split()[:fields])
            query = "select reached_at(moves, start_fen, ?) from stored.games"
            found = connection.execute(query, [fen]).fetchall()
            assert found == [(own.get(key(board)),) for own in firsts], fen


def seen_by(mover, name, board):
    if name in ("planes", "fen"):
        return published.BOARDS[name](board)
    turned = board if mover else board.mirror()
    layers = published.planes(turned)
    layers[12] = board.turn
    if name == "mover_planes":
        return layers
    squares = np.tensordot([1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6], layers[:12].astype(int), 1)
    return squares if name == "mover" or mover else squares[::-1]


@pytest.mark.parametrize("name", ["stored", *published.BOARDS])
@pytest.mark.parametrize("source", ["stored", "replayed", "few", "few_replayed"])
def test_history_is_of_the_game_whatever_rows_are_chosen(built, source, name):
    where = "ply % 5 <> 1" if len(built.ids) < 100 else "hash(game_id, ply) % 25 = 0"
    options = {"columns": ["game_id", "ply", "state"], "where": where, "board": name}
    loader, count = Corpus(built.folder).loader(f"{source}.positions", 300, history=3, **options), 0
    for batch in loader:
        assert batch["history"].shape == (len(batch["ply"]), 3, *batch["state"].shape[1:])
        assert batch["history"].dtype == batch["state"].dtype
        for row, (id_, ply) in enumerate(zip(batch["game_id"], batch["ply"], strict=True)):
            boards, count = built.boards[id_], count + 1
            assert batch["history_valid"][row].tolist() == [ply > back for back in range(3)]
            for back, found in enumerate(batch["history"][row]):
                if back < ply:
                    expected = seen_by(boards[ply].turn, name, boards[ply - 1 - back])
                    assert np.array_equal(found, expected), (boards[ply].fen(), back)
                else:
                    assert not np.any(found)
    assert [(count,)] == built.rows(f"select count(*) from {source}.positions where {where}")


def test_history_changes_neither_the_order_nor_a_padded_tail(built):
    for source in ("stored", "replayed"):
        plain, longer = (
            list(Corpus(built.folder).loader(f"{source}.positions", 700, tail="pad", history=n))
            for n in (0, 2)
        )
        for one, other in zip(plain, longer, strict=True):
            assert [name for name in other if name not in one] == ["history", "history_valid"]
            assert np.array_equal(one["state"], other["state"])
            assert len(other["history"]) == 700


@pytest.mark.parametrize("move", [None, "leela"])
def test_pad_to(built, move):
    options = {"columns": ["moves"], "order": "stored", "move": move}
    (whole,) = Corpus(built.folder).loader("stored.games", 10**5, **options)
    with pytest.warns(UserWarning, match="pad_to=20 cuts longer games short"):
        (batch,) = Corpus(built.folder).loader("stored.games", 10**5, pad_to=20, **options)
    assert batch["moves"].dtype == whole["moves"][0].dtype
    for moves, found, valid in zip(whole["moves"], *batch.values(), strict=True):
        assert found.tolist() == [*moves[:20], *[0] * (20 - len(moves))]
        assert valid.tolist() == [place < len(moves) for place in range(20)]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("games", {"history": 2}, "`history` are for `positions`"),
        ("positions", {"pad_to": 2}, "`pad_to`, move="),
        ("positions", {"history": -1}, "history has to be a whole number from 0 to 256"),
        ("games", {"pad_to": 0}, "pad_to has to be a whole number from 1"),
        ("games", {"pad_to": 9, "move": "san"}, "gives text"),
        ("games", {"pad_to": 9, "columns": ["white"]}, "Add that to `columns`"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(built, table, options, cause):
    with pytest.raises(ConfigError, match=cause):
        Corpus(built.folder).loader(f"stored.{table}", **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        *(
            (f"reached_at([], null, '{fen}')", f"'{fen}' cannot be read as a FEN")
            for fen in ("", "1. e4", "8/8/8/8/8/8/8 w", "8/8/8/8/8/8/8/9", "8/8/8/8/8/8/8/8 x")
        ),
        ("fen_at([], 'what', 0)", "the start_fen 'what' cannot be read"),
        ("san_moves([1820::usmallint], null)", "cannot be played from the standard position"),
        ("san_moves([null], null)", "holds a null"),
    ],
)
def test_what_cannot_be_read_is_named(built, call, cause):
    with pytest.raises(duckdb.Error, match=re.escape(cause)):
        built.rows(f"select {call}")


def test_nulls_give_null_and_spaces_are_forgiven(built):
    start = f"' {chess.STARTING_BOARD_FEN}  w '"
    calls = "reached_at([], null, null), fen_at(null, null, 0), fen_at([], null, null)"
    assert built.rows(f"select {calls}, san_moves(null, null)") == [(None,) * 4]
    assert built.rows(f"select reached_at([], null, {start}), san_moves([], null)") == [(0, "")]


def test_the_functions_work_wherever_sql_does(project):
    fen = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR"
    reached = f"reached_at(moves, start_fen, '{fen}') is not null"
    project.write("a.pgn", game("a") + game("b", "1. d4") + game("c", "1. e4 c5"))
    top = {
        "tables": {"s": {"lines": {"sql": "select san_moves(moves, start_fen) from s.games"}}},
        "checks": {"s": {"games": {"all_e4": {"expect": reached}}}},
    }
    project.declare("a.pgn", top, games={"where": reached})
    project.rebuilt()
    assert project.column("from s.lines") == ["e4 e5 Nf3", "e4 c5"]
    where = "fen_at(moves, start_fen, 3) is null"
    assert [b["event"].tolist() for b in Corpus().loader("s.games", where=where)] == [["c"]]
    ran = project.corpus("sql", "select reached_at(moves, start_fen, 'e4') from s.games")
    assert (ran.code, ran.err.split(" It needs")[0]) == (2, "error: 'e4' cannot be read as a FEN.")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("result", "has it already"),
        ("month", "has it already"),
        ("moves", "no single value"),
        ("spede", "Did you mean 'speed'"),
    ],
)
def test_an_extra_column_that_cannot_be_had_is_refused(project, name, cause):
    project.declare("a.pgn", positions={"extra": [name]})
    with pytest.raises(ConfigError, match=f"sources.s: in positions.extra, .*{cause}"):
        project.build()


@pytest.mark.parametrize("tables", [["positions"], ["games"]])
def test_extra_takes_a_column_that_a_function_gave_a_branch(project, tables):
    project.write("a.pgn", game("abc"))
    code = "import pyarrow.compute as pc\ndef f(b):\n"
    project.write("m.py", code + "  return b.append_column('n', pc.utf8_length(b['event']))")
    project.declare("a.pgn", {"tables": {"s": {"more": {"from": "s.games", "python": "m.py:f"}}}})
    branch = f'[sources.b]\nfrom = "s.more"\ntables = {tables}\npositions.extra = ["n", "san"]'
    project.write("corpus.toml", (project.folder / "corpus.toml").read_text() + "\n" + branch)
    project.rebuilt()
    assert project.rows("select n, san from b.positions") == [(3, "e4"), (3, "e5"), (3, "Nf3")]
    assert next(iter(Corpus().loader("b.positions")))["n"].tolist() == [3, 3, 3]


def test_history_needs_the_games_that_the_positions_are_from(project):
    project.write("a.pgn", game("a"))
    project.declare("a.pgn", {"tables": {"s": {"mine": {"sql": "from s.positions"}}}})
    project.rebuilt()
    project.write("a.pgn", game("b", "1. d4"))
    assert project.attempt("raw") is project.attempt("games") is None
    for table in ("s.positions", "s.mine"):
        (batch,) = Corpus().loader(table, history=1, allow_stale=True)
        assert set(batch["game_id"]) == set(project.column("select game_id from s.positions"))
    shutil.rmtree(project.lake.root / "_kept")
    with pytest.raises(DataError, match="those are gone"):
        list(Corpus().loader("s.positions", history=1, allow_stale=True))


def test_a_narrow_query_keeps_the_chosen_rows_of_many_row_groups(project):
    moves = ["Nf3", "Nf6", "Ng1", "Ng8"] * 12
    lengths = [1 + number % 47 for number in range(5000)]
    texts = (game(f"g{n}", " ".join(moves[:plies]), WhiteElo=n) for n, plies in enumerate(lengths))
    project.write("a.pgn", "".join(texts))
    source = '[sources.a]\nkind = "pgn"\npath = "a.pgn"\ntables = ["games"]\n'
    options = 'positions = { skip_plies = 3, where = "white_elo % 3 = 1", extra = ["san"] }\n'
    project.write("corpus.toml", source + options)
    project.rebuilt()
    expected = [(p, moves[p]) for plies in lengths[1::3] for p in range(3, plies)]
    assert project.rows("select ply, san from a.positions") == expected
