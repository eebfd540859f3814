import csv
import gzip
import io
import json
import socket
import subprocess
import sys
import tomllib

import chess
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.console import progress
from corpus_assets_tests.project import ILLEGAL, game, games


def test_demo_builds_shows_a_result_and_can_run_again(project):
    ran = project.corpus("demo", "here")
    assert ran.code == 0
    for expected in (
        "made up",
        "e2e4",
        "Try next",
        "cd here",
        "sample_web.documents",
        "sample_evals.evaluations",
        "sample_text.word_sequences",
    ):
        assert expected in ran.out
    assert "Nothing to do" in project.corpus("demo", "here").out


def test_demo_leaves_another_project_alone(project):
    project.declare("a.pgn")
    assert project.corpus("demo", ".").code == 2
    assert [path.name for path in project.folder.iterdir()] == ["corpus.toml"]


def test_the_summary_accounts_for_every_record(project):
    project.write("a.pgn", games(4) + ILLEGAL)
    project.declare("a.pgn", games={"where": "event <> 'g0'"}, max_reject_rate=0.5)
    header, row = (line.split() for line in project.corpus("build").out.splitlines()[:2])
    assert (header[4], header[-2:]) == ("rows", ["rejects", "filtered"])
    assert (row[0], row[4], row[-2:]) == ("s.games", "3", ["1", "1"])


def test_a_dry_run_says_what_its_total_is_for_and_where_all_keys_are(project):
    for number in range(14):
        project.write(f"in/{number:02}.jsonl", '{"text": "A line."}\n' * 10_000)
    project.declare("in/*", kind="jsonl")
    header, row, keys, total, _ = project.corpus("build", "--dry-run").out.splitlines()
    assert header.endswith("estimated size")
    assert total == f"It needs about {' '.join(row.split()[-2:])} of disk, for the tables."
    assert keys.endswith("and 2 more (see `corpus status --json`).")
    assert len(project.status()["s.documents"]["missing"]) == 14
    project.declare("in/*", kind="jsonl", clean={}, unstored=["clean_documents"])
    for command in (["build", "--dry-run"], ["status"]):
        lines = project.corpus(*command).out.splitlines()
        assert [line.split()[0] for line in lines if "not stored" in line] == ["s.clean_documents"]


def sources(project):
    return tomllib.loads((project.folder / "corpus.toml").read_text())["sources"]


def test_add_appends_sources_that_build(project):
    project.write("corpus.toml", "# mine")
    dumps = [f"raw/lichess_db_standard_rated_{month}.pgn.zst" for month in ("2022-12", "2023-01")]
    for name in [*dumps, "My Club/{a}.pgn", "My Club/b.txt"]:
        project.write(name, gzip.compress(game(name).encode()))
    assert project.corpus("add", *dumps).code == 0
    assert project.corpus("add", "My Club/b.txt", str(project.folder / "My Club/{a}.pgn")).code == 0
    assert project.corpus("add", "My Club/*.pgn", "--name", "glob").code == 0
    assert (project.folder / "corpus.toml").read_text().startswith("# mine\n")
    unique = {"games": {"unique": True}}
    assert sources(project) == {
        "lichess": {
            "kind": "pgn",
            "path": "raw/lichess_db_standard_rated_{month}.pgn.zst",
            "months": "2022-12..2023-01",
        },
        "my_club": {"kind": "pgn", "path": ["My Club/b.txt", "My Club/{{a}}.pgn"], **unique},
        "glob": {"kind": "pgn", "path": "My Club/*.pgn", **unique},
    }
    project.rebuilt()
    assert [project.status()[f"{name}.games"]["rows"] for name in sources(project)] == [2, 2, 1]


def test_add_writes_paths_from_the_configs_folder(project):
    project.write("a.pgn", game())
    assert project.corpus("--config", "deep/corpus.toml", "add", "a.pgn").code == 0
    assert 'path = "../a.pgn"' in (project.folder / "deep/corpus.toml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "nothing.pgn"], "No file matches nothing.pgn"),
        (["add", "page.pgn"], "page.pgn: this is an HTML page"),
        (["add", "a.pgn", "--name", "s"], "already has a source 's'"),
        (["add", "a.pgn", "--name", "A-1"], "cannot name a source"),
        (["build", "s.game"], "Did you mean 'games'?"),
        (["build", "x"], "unknown source 'x'. Choose from s."),
        (["build", "--partition", "a.png"], "Did you mean 'a.pgn'?"),
        (["build", "--jobs", "0"], "--jobs"),
        (["sql", "select * from s.gams"], "games"),
        (["status", "--config", "none.toml"], "There is no"),
    ],
)
def test_a_wrong_call_exits_2_with_a_sentence(project, arguments, message):
    project.write("a.pgn", game())
    project.write("page.pgn", "<html>")
    project.declare("a.pgn")
    ran = project.corpus(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert list(sources(project)) == ["s"]


def test_ui_names_a_port_that_is_taken(project):
    project.declare("a.pgn")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = project.corpus("ui", "--port", str(taken.getsockname()[1]))
    assert (ran.code, "--port" in ran.err) == (2, True)


def test_build_goes_on_past_a_failed_partition(project):
    project.write("in/a.pgn.gz", gzip.compress(games(9).encode())[:-20])
    project.write("in/b.pgn", games(2) + ILLEGAL)
    project.declare("in")
    ran = project.corpus("build")
    assert ran.code == 1
    assert "in/a.pgn.gz: the file is cut off" in ran.err
    assert "Traceback" not in ran.err
    assert "1 of 2 partitions failed" in ran.out
    tables = project.status()
    assert (tables["s.games"]["failed"], tables["s.games"]["fresh"]) == (["a.pgn.gz"], ["b.pgn"])
    assert (tables["s.games"]["rows"], tables["s.games"]["rejects"]) == (2, 1)
    assert tables["s.positions"]["missing"] == ["a.pgn.gz"]
    assert tables["s.positions"]["bytes"] == project.parquet_files("positions")[0].stat().st_size
    assert "the file is cut off" in project.corpus("status").out


def test_a_glob_without_a_match_fails(project):
    project.declare("*.pgn")
    ran = project.corpus("build")
    assert (ran.code, "no file matches *.pgn" in ran.err) == (1, True)


def test_build_takes_a_table_a_month_and_force(project):
    for name in ("2023-01/0", "2023-01/1", "2023-02/0", "2023-02/1"):
        project.write(name, game(name))
    project.declare("{month}/{shard}", months="2023-01..2023-02", shards=2)
    assert project.corpus("build", "s.games", "--partition", "2023-02").code == 0
    tables = project.status()
    assert tables["s.games"]["fresh"] == ["2023-02|00000", "2023-02|00001"]
    assert tables["s.positions"]["fresh"] == []
    before = project.lake.manifests()
    assert project.corpus("build", "s.games", "--partition", "2023-02|00001", "--force").code == 0
    rewritten = [str(m.address) for m in project.lake.manifests() if m not in before]
    assert rewritten == ["s.games 2023-02|00001"]


def test_progress_tells_bytes_rate_and_time_left(project, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    project.write("a", games(40_000))
    project.declare("a", tables=["games"])
    ran = project.corpus("build")
    lines = [
        line for line in ran.err.splitlines() if line.startswith("s.games a: 2.1 MB of 2.8 MB")
    ]
    assert len(lines) == 1
    assert lines[0].endswith(" s left")
    assert "B/s" in lines[0]


def test_sql_formats(project):
    project.write("a", game('say \\"hi\\", é', Date="2020.01.02") + game("b"))
    project.declare("a")
    project.rebuilt()
    query = "select event, played_at, moves[:1] as moves from s.games order by record"
    assert json.loads(project.corpus("sql", query, "--format", "json").out) == [
        {"event": 'say "hi", é', "played_at": "2020-01-02 00:00:00", "moves": [1804]},
        {"event": "b", "played_at": None, "moves": [1804]},
    ]
    assert json.loads(project.corpus("sql", f"{query} limit 0", "--format", "json").out) == []
    assert json.loads(project.corpus("sql", "show all tables", "--format", "json").out)
    rows = list(csv.reader(io.StringIO(project.corpus("sql", query, "--format", "csv").out)))
    assert [row[0] for row in rows] == ["event", 'say "hi", é', "b"]
    assert 'say "hi", é' in project.corpus("sql", query).out


@pytest.mark.slow
def test_a_plain_build_does_not_wait_for_pandas(project):
    """pyarrow imports it, where it is installed, for any array made from a list or from NumPy."""
    source = '[sources.{0}]\nkind = "{0}"\npath = "a.{0}"\nholdout = {{ test = 0.5 }}\n'
    files = {"pgn": games(9), "text": "One.\nTwo.\n", "jsonl": '{"text": "One."}'}
    search = {"pvs": [{"cp": 20, "line": "e2e4"}], "depth": 20}
    files["positions"] = json.dumps({"fen": chess.STARTING_FEN, "evals": [search]})
    for kind, content in files.items():
        project.write(f"a.{kind}", content)
    pq.write_table(pa.table({"text": ["One."]}), project.folder / "a.parquet")
    project.write("corpus.toml", "".join(map(source.format, [*files, "parquet"])))
    script = "Corpus().build(); import sys; print('pandas' in sys.modules); import pandas"
    ran = project.python(script)
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "False")


@pytest.mark.slow
def test_queries_need_neither_dagster_nor_numba(project):
    project.declare("a")
    script = (
        "import sys, corpus_assets; corpus_assets.Corpus().sql('from s.games').fetchall();"
        "print({'dagster', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
