import shutil
import subprocess
import sys

import datasets
import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

from corpus_assets import Corpus, DataError
from corpus_assets_tests.project import ILLEGAL, game, games

VIEWS = ("games", "positions", "rejects")


def test_views_have_the_same_columns_before_and_after_a_build(project):
    project.write("a.pgn", game() + ILLEGAL)
    project.declare("a.pgn", months="2023-01")
    before = [project.rows(f"describe s.{view}") for view in VIEWS]
    assert [project.rows(f"from s.{view}") for view in VIEWS] == [[], [], []]
    project.rebuilt()
    assert [project.rows(f"describe s.{view}") for view in VIEWS] == before


def test_other_tools_read_the_folders_as_they_are(project):
    for name in ("0001", "a b"):
        project.write(f"in/{name}", games(30, name))
    project.declare("in/*", holdout={"validation": 0.3})
    project.rebuilt()
    for table in ("games", "positions"):
        folder, expected = project.lake.root / "s" / table, project.records(f"from s.{table}")
        assert {row["shard"] for row in expected} == {"0001", "a%20b"}
        for rows in (
            duckdb.read_parquet(f"{folder}/**/*.parquet").to_arrow_table().to_pylist(),
            pq.read_table(folder).to_pylist(),
            datasets.Dataset.from_parquet(f"{folder}/*/*.parquet", cache_dir="cache").to_list(),
            pl.read_parquet(f"{folder}/**/*.parquet").to_dicts(),
        ):
            assert sorted(rows, key=repr) == sorted(expected, key=repr)


def test_a_build_replaces_the_catalog_under_an_open_session(project):
    project.write("a.pgn", games(2))
    project.declare("a.pgn")
    project.rebuilt(catalog=True)
    catalog = str(project.lake.root / "catalog.duckdb")
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, catalog], **pipes) as session:
        session.stdout.readline()
        project.write("a.pgn", games(5))
        project.rebuilt(catalog=True)
        session.communicate(b"\n")
    with duckdb.connect(catalog, read_only=True) as connection:
        assert connection.sql("select uci(moves[3]) from s.games").fetchall() == [("g1f3",)] * 5


def test_a_project_can_move_anywhere_and_lose_its_catalog(project):
    project.write("a.pgn", games(2))
    project.declare("a.pgn")
    project.rebuilt(catalog=True)
    moved = project.folder / "it's [new] split=x"
    moved.mkdir()
    for name in ("a.pgn", "corpus.toml", "lake"):
        shutil.move(name, moved)
    (moved / "lake/catalog.duckdb").unlink()
    query = "select split from s.games where event = ?"
    assert Corpus(moved).sql(query, ["g1"]).fetchall() == [("train",)]
    assert "Nothing to do" in project.corpus("build", "--config", str(moved)).out
    with duckdb.connect(moved / "lake/catalog.duckdb") as connection:
        assert connection.sql("select count(*) from s.positions").fetchall() == [(6,)]


def test_a_newer_format_is_refused(project):
    project.declare("a.pgn")
    project.write("lake/_manifests/s/games/a.pgn.json", '{"format_version": 99}')
    with pytest.raises(DataError, match=r"a\.pgn\.json is of lake format 99"):
        project.rows("select 1")
