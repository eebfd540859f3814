"""`kind = "games"`: each layout gives the rows that the same games give as PGN."""

import csv
import datetime
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.chess.players import PLAYER
from corpus_assets.errors import DataError
from corpus_assets.util.streams import Stream
from corpus_assets_tests.chess.reference import only_game, uci
from corpus_assets_tests.project import game, read_all, read_stream

MOVETEXT = (
    "1. f3 { [%eval -0.5] [%clk 0:01:00] } e5 { [%eval -0.61] [%clk 0:00:59.5] } "
    "2. g4 { [%eval #-1] [%clk 0:00:58.07] } Qh4# { [%clk 0:00:57] }"
)
TAGS = {
    "Site": "https://lichess.org/abcd1234",
    "White": 'Zoë \\"Z\\" \\\\',
    "Black": "b",
    "WhiteElo": 1500,
    "BlackElo": 1600,
    "UTCDate": "2021.10.01",
    "UTCTime": "00:00:14",
    "TimeControl": "60+0",
    "Termination": "Normal",
    "ECO": "A00",
    "Opening": "Barnes",
    "BlackTitle": "BOT",
}
API = {
    "id": "abcd1234",
    "rated": True,
    "variant": "standard",
    "speed": "bullet",
    "createdAt": 1633046414987,
    "status": "mate",
    "winner": "black",
    "moves": "f3 e5 g4 Qh4#",
    "players": {
        "white": {"user": {"name": 'Zoë "Z" \\'}, "rating": 1500},
        "black": {"user": {"name": "b", "title": "BOT"}, "rating": 1600},
    },
    "opening": {"eco": "A00", "name": "Barnes"},
    "clock": {"initial": 60, "increment": 0},
    "clocks": [6000, 5950, 5807, 5700, 5000],
    "analysis": [{"eval": -50}, {"eval": -61}, {"mate": -1, "judgment": {"name": "Blunder"}}],
}
PGN = game("Rated Bullet game", MOVETEXT, "0-1", **TAGS)
COLUMNS = TAGS | {
    "Event": "Rated Bullet game",
    "Result": "0-1",
    "White": 'Zoë "Z" \\',
    "WhiteTitle": None,
    "UTCDate": datetime.date(2021, 10, 1),
    "UTCTime": datetime.time(0, 0, 14),
    "movetext": f"{MOVETEXT} 0-1",
}


def lines(*records):
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


def as_csv(*records):
    writer = csv.DictWriter(text := io.StringIO(), records[0])
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def read_parquet(kind, rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    stream = Stream([file.getvalue()])
    stream.file = file
    return read_stream(kind, stream, **options)


@pytest.mark.parametrize(
    "read",
    [
        lambda: read_all("games", lines(API)),
        lambda: read_all("games", json.dumps([API], indent=1).encode("utf-16")),
        lambda: read_all("games", lines(API | {"createdAt": "2021-10-01 02:00:14.987+02:00"})),
        lambda: read_parquet("games", [API]),
        lambda: read_parquet("games", [COLUMNS]),
        lambda: read_all("games", lines(COLUMNS)),
        lambda: read_all("games", as_csv(COLUMNS | {"WhiteElo": "1500.0", "BlackElo": "1,600"})),
        lambda: read_all("games", as_csv({"White": "other", "g": PGN}), pgn_field="G"),
        lambda: read_all("games", json.dumps({"games": [{"pgn": PGN, "fen": "8/8 w"}]})),
    ],
)
def test_a_layout_gives_the_row_that_pgn_does(read):
    (row,), rejects = read()
    assert (row | {"tags": ""}, rejects) == (only_game(PGN) | {"tags": ""}, [])


@pytest.mark.parametrize("field", ["{}_id", "{}_username", "{}Name"])
def test_players_under_other_names_keep_games_with_the_same_moves_apart(field):
    records = ({field.format("white"): w, field.format("black"): "c", "moves": "e4"} for w in "ab")
    rows, _ = read_all("games", as_csv(*records))
    assert [(row["white"], row["black"]) for row in rows] == [("a", "c"), ("b", "c")]
    assert rows[0]["game_id"] != rows[1]["game_id"]


def test_a_csv_of_whole_games_is_not_added_as_pgn(project):
    project.write("a.csv", as_csv({"rated": True, "pgn": PGN}))
    assert 'kind = "games"' in project.corpus("add", "a.csv").out


def test_what_lichess_really_replies():
    bare = {key: API[key] for key in ("id", "rated", "createdAt", "players", "variant")}
    after_e4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
    castles = "rk5r/pppppppp/8/8/8/8/PPPPPPPP/RK5R w KQkq - 0 1"
    rows, rejects = read_all(
        "games",
        lines(
            bare | {"status": "aborted"},
            bare | {"status": "started", "moves": "e4", "rated": False},
            bare | {"status": "outoftime", "moves": "e4", "players": {"white": {"aiLevel": 3}}},
            bare | {"variant": "fromPosition", "initialFen": after_e4, "moves": "c5"},
            bare | {"variant": "chess960", "initialFen": castles, "moves": "O-O"},
            bare | {"variant": "crazyhouse", "moves": "e4 d5 exd5 Qxd5 P@e4"},
            bare | {"moves": "e5"},
            bare | {"clock": 5},
            bare | {"status": "mate"},
        )
        + "[1]\n{broken\n",
    )
    assert [(r["result"], r["rated"], uci(r["moves"]), r["termination"]) for r in rows] == [
        (None, True, "", "Abandoned"),
        (None, False, "e2e4", "Unterminated"),
        (0, True, "e2e4", "Time forfeit"),
        (None, True, "c7c5", None),
        (None, True, "b1h1", None),
    ]
    players = [rows[2][name] for name in ("white", "white_is_bot", "white_elo", "black")]
    assert players == ["lichess AI level 3", True, None, "Anonymous"]
    assert (rows[3]["start_fen"], rows[4]["chess960"]) == (after_e4, True)
    reasons = ["unsupported_variant", "illegal_move", "bad_record", "missing_moves"]
    assert rejects == list(enumerate([*reasons, "bad_json", "bad_json"], 6))


def test_what_chess_com_really_replies():
    usual = {"pgn": game(), "rules": "chess", "time_class": "blitz", "url": "u", "white": {"a": 1}}
    games = [
        usual | {"rated": True, "fen": "8/8/8/8/8/8/8/K6k w - -"},
        {"rules": "bughouse", "time_class": "blitz", "rated": True},
        usual | {"rated": False},
        usual | {"rules": "kingofthehill"},
        usual | {"pgn": None},
    ]
    rows, rejects = read_all("games", json.dumps({"games": games}) + '{"games": []}')
    assert [(row["record"], row["rated"], row["start_fen"]) for row in rows] == [
        (1, True, None),
        (3, False, None),
    ]
    assert json.loads(rows[0]["tags"])["url"] == "u"
    assert rejects == [(2, "unsupported_variant"), (4, "unsupported_variant"), (5, "missing_moves")]
    assert read_all("games", '{"games":[]}') == read_all("games", "") == ([], [])


def test_a_record_never_spills_into_its_neighbours():
    texts = ["e4 {open", "d4", game() + game(), "", "c4 (d4", ["g1f3", "g8f6"], "prose", "e4 1-0"]
    hostile = {"White": 'a"]\n\n1. a3 *\n[White "b', "": "x", "1 é": "\ud800"}
    for others in ({}, hostile):
        rows, rejects = read_all(
            "games", lines(*({"m": t, **others} for t in texts)), moves_field="m"
        )
        moves = {row["record"]: uci(row["moves"]) for row in rows}
        assert moves == {2: "d2d4", 6: "g1f3 g8f6", 8: "e2e4"}
        assert sorted([*moves, *(record for record, _ in rejects)]) == [*range(1, 9)]
    assert rows[0]["white"] == 'a"]  1. a3 * [White "b'


def test_a_table_without_games_names_its_columns():
    with pytest.raises(DataError, match=r"no column pgn or movetext or moves.*has a, b"):
        read_all("games", "a,b\n1,2\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "games", "positions", "evals"),
    [
        ("lichess_games.parquet", 999, 66_292, 5796),
        ("lichess_api.ndjson", 100, 6207, 409),
        ("chesscom_month.json", 20, 1225, 0),
    ],
)
def test_real_files_are_added_and_built(project, real_data, name, games, positions, evals):
    folder = real_data / "chess"
    assert project.corpus("add", str(folder / "records" / name), "--name", "s").code == 0
    project.corpus("add", str(folder / "lichess_db_standard_rated_2021-10.pgn.zst"))
    assert (project.folder / "corpus.toml").read_text().count("games = {unique = true}") == 1
    project.rebuilt()
    counted = "coalesce(sum(list_count(evals_cp)), 0) + coalesce(sum(list_count(evals_mate)), 0)"
    assert project.rows(f"select count(*), {counted} from s.games") == [(games, evals)]
    assert project.column("select count(*) from s.positions") == [positions]
    if "lichess" in name:
        alike = "select * exclude (tags, file, record, shard, event, termination) from"
        theirs = alike.replace("shard", "month")
        assert project.rows(f"{alike} s.games except {theirs} lichess.games") == []
    else:
        assert project.column("select count(*) from s.games where rated") == [15]


@pytest.mark.slow
def test_the_shards_of_a_file_hold_each_game_once(project):
    records = [API | {"id": str(number)} for number in range(6)]
    project.write("a.jsonl", lines(*records))
    pq.write_table(pa.Table.from_pylist(records), project.folder / "a.parquet", row_group_size=2)
    for path in ("a.jsonl", "a.parquet"):
        project.declare(path, kind="games", shards=3, tables=["games"])
        project.rebuilt()
        counts = "select count(*), count(distinct site), count(distinct shard) from s.games"
        assert project.rows(counts) == [(6, 6, 3)]


@pytest.mark.slow
def test_both_presets_read_a_mirror(project):
    path = project.write("m/data/year=2021/month=10/train-00000-of-00001.parquet", "")
    pq.write_table(pa.Table.from_pylist([COLUMNS]), path)
    searches = [{"depth": 9, "pvs": [{"cp": 5, "line": "a8a7"}]}]
    record = lines({"fen": "k7/8/8/8/8/8/8/K7 b - -", "evals": searches})
    project.write("m/lichess_db_eval.jsonl.zst", pa.compress(record.encode(), "zstd", asbytes=True))
    project.corpus("add", "lichess-parquet", "--months", "2021-10", "--base-url", "m")
    project.corpus("add", "lichess-positions", "--base-url", "m")
    project.rebuilt()
    assert project.rows("select game_id from lichess.games") == [(only_game(PGN)["game_id"],)]
    assert project.column("select eval_cp from evaluated.positions") == [-5]


def test_a_forgotten_player_is_found_in_the_rejects_of_any_layout():
    late = {"pgn": game(White="Gone") + " " * 2000, "rules": "bughouse", "time_class": "blitz"}
    mention = re.compile(PLAYER.mention("gone"), re.IGNORECASE)
    for raw in (lines(late), "White=Gone, Black=b", "a;Gone;e4", repr({"white": "Gone"})):
        assert mention.search(raw)
        assert not mention.search(raw.replace("Gone", "Gone fishing"))


def test_a_users_reader_yields_games_or_positions(project):
    project.write(
        "mine.py",
        """from corpus_assets import Reject
def games(file):
    yield from [{"moves": line.decode().split(), "Result": "1-0"} for line in file]
    yield Reject("odd", "no game")
def positions(file):
    yield {"fen": "k7/8/8/8/8/8/8/K7 b - -", "cp": 7}
""",
    )
    project.write("in.dat", "e2e4 e7e5\n")
    project.write(
        "corpus.toml",
        """[sources]
g = { kind = "games", path = "in.dat", reader = "mine.py:games", tables = ["games"] }
p = { kind = "positions", path = "in.dat", reader = "mine.py:positions", score_field = "cp" }""",
    )
    project.rebuilt()
    assert project.rows("select uci_moves(moves), result from g.games") == [("e2e4 e7e5", 1)]
    assert project.rows("select record, reason from g.rejects") == [(2, "odd")]
    assert project.rows("select action, eval_cp from p.positions") == [(None, -7)]


def test_a_spreadsheets_total_is_no_game_and_an_aborted_game_is_one():
    text = "White,Black,WhiteElo,moves\nAnn,Bo,1500,e4 e5\nAnn,Cy,1500,\nTotal,,3000,\n"
    rows, rejects = read_all("games", text)
    assert ([row["plies"] for row in rows], rejects) == ([2, 0], [(3, "missing_moves")])
