"""Things that go missing or bad in a finished lake."""

import shutil
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from corpus_assets import Corpus
from corpus_assets_tests.pipeline.damage import NOTICED_BY
from corpus_assets_tests.project import ILLEGAL, games


def write_three_files(project):
    for name in "abc":
        project.write(f"in/{name}.pgn", games(20, name) + ILLEGAL)
    project.declare("in/*")


@pytest.fixture
def built(project):
    return project.share(write_three_files)


@pytest.mark.parametrize("damage", [*NOTICED_BY, Path.unlink])
def test_verify_finds_damage_and_build_repairs_it(built, damage):
    before = {path: path.read_bytes() for path in built.lake.root.rglob("*.parquet")}
    assert built.corpus("verify")[:2] == (0, built.corpus("verify", "s").out)
    victims = [built.parquet_files("games")[0], built.parquet_files("positions")[1]]
    for path in victims:
        damage(path)
    ran = built.corpus("verify")
    assert ran.code == 1
    assert [path for path in before if str(path) in ran.out] in (victims, victims[::-1])
    assert built.status()["s.positions"]["failed"] == ["b.pgn"]
    assert built.rebuilt() == ["s.games a.pgn", "s.positions b.pgn"]
    assert {path: path.read_bytes() for path in before} == before
    assert built.corpus("verify").code == 0


def test_verify_goes_on_past_a_damaged_manifest_and_reads_rejects(built):
    manifest = built.lake.root / "_manifests/s/positions/a.pgn.json"
    manifest.write_text("{")
    (rejects,) = built.lake.root.glob("_rejects/s/games/c.pgn/*")
    rejects.write_text("")
    ran = built.corpus("verify")
    assert (ran.code, f"{manifest} is damaged" in ran.out, str(rejects) in ran.out) == (
        1,
        True,
        True,
    )
    assert f"no manifest lists {built.parquet_files('positions')[0]}" in ran.err
    manifest.unlink()
    assert built.corpus("build").code == built.corpus("verify").code == 0


@pytest.mark.slow
@pytest.mark.dagster
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("cut")])
def test_the_catalog_and_dagsters_history_come_back_with_nothing_to_build(built, damage):
    assert built.corpus("build").code == 0
    damage(built.lake.root / "catalog.duckdb")
    shutil.rmtree(built.folder / ".dagster")
    assert "Nothing to do" in built.corpus("build").out
    with duckdb.connect(built.lake.root / "catalog.duckdb") as catalog:
        assert catalog.sql("select count(*) from s.games").fetchall() == [(60,)]
    with dg.DagsterInstance.local_temp(str(built.folder / ".dagster")) as instance:
        assert len(instance.get_materialized_partitions(dg.AssetKey(["s", "games"]))) == 3


@pytest.mark.dagster
def test_a_damaged_dagster_database_is_named(built):
    built.write(".dagster/history/runs.db", "no database " * 99)
    ran = built.corpus("build")
    assert (ran.code, "history cannot be used" in ran.err) == (1, True)


def test_a_file_deleted_from_a_shard_of_many_keeps_its_rows_until_pruned(built):
    built.declare("in/*", shards=1)
    built.rebuilt()
    (built.folder / "in/b.pgn").unlink()
    ran = built.corpus("build")
    assert (ran.code, "deleted files are kept: in/b.pgn" in ran.err) == (0, True)
    assert built.status()["s.raw"]["deleted_inputs"] == ["in/b.pgn"]
    built.write("in/d.pgn", games(5, "d"))
    assert "in/b.pgn was deleted, and a rebuild with in/d.pgn would lose" in built.failure()
    assert built.column("select count(*) from s.games") == [60]
    assert built.corpus("build", "--prune").code == 0
    assert built.column("select count(*) from s.games") == [45]


def test_a_file_that_moves_to_another_shard_takes_its_rows_along(built):
    built.declare("in/*", shards=2)
    built.rebuilt()
    name, shards = "b.pgn", set()
    for number in range(4):
        name = (built.folder / "in" / name).rename(built.folder / f"in/{number}.pgn").name
        built.rebuilt()
        assert built.column("select count(*) from s.games") == [60]
        shards.update(built.column("select shard from s.games where event = 'b0'"))
    assert len(shards) == 2


@pytest.mark.parametrize("command", [["build"], ["status"], ["verify"], ["sql", "select 1"]])
def test_a_lake_of_a_newer_format_is_refused_untouched(built, command):
    built.write("lake/_format.json", '{"format_version": 7}')
    built.write("in/new.pgn", games(1))
    before = {path: path.stat().st_mtime_ns for path in built.lake.root.rglob("*")}
    ran = built.corpus(*command)
    assert (ran.code, "is of lake format 7" in ran.err) == (1, True)
    assert {path: path.stat().st_mtime_ns for path in built.lake.root.rglob("*")} == before


def test_what_is_made_from_a_deleted_input_stays_up_to_date(project):
    project.write("in/a", "apple apple pear\n")
    project.write("in/b", "cat dog dog dog\n")
    project.declare("in/*", kind="text", words={})
    project.rebuilt()
    (project.folder / "in/a").unlink()
    project.write("in/c", "egg egg egg egg\n")
    assert project.corpus("build").code == 0
    readable = """select word from (select shard, unnest(word_ids) as word_id from s.word_sequences)
               join s.vocabulary using (word_id) where shard = 'a' order by word"""
    assert project.column(readable) == ["apple", "apple", "pear"]
    assert project.corpus("build", "s", "--partition", "b", "--prune").code == 2
    assert project.corpus("build", "--prune").code == 0
    assert project.column("select word from s.vocabulary") == ["egg", "dog", "cat", "<unk>"]

    project.declare("in/b", kind="text", words={})
    project.rebuilt()
    assert Corpus().loader("s.word_sequences").summary.rows == 1  # without the old ids of c


def test_damage_whose_input_is_gone_is_repaired_or_fails(built):
    (built.folder / "in/a.pgn").unlink()
    built.parquet_files("positions")[0].unlink()
    assert built.rebuilt() == ["s.positions a.pgn"]
    built.parquet_files("games")[0].unlink()
    assert "in/a.pgn was deleted" in built.failure()


def test_regrouping_after_a_file_was_deleted_doubles_no_rows(built):
    built.declare("in/*", shards=1)
    built.rebuilt()
    (built.folder / "in/a.pgn").unlink()
    built.declare("in/*")
    ran = built.corpus("build")
    assert (ran.code, "in the old partition 00000 too" in ran.err) == (1, True)
    assert built.column("select count(*) from s.games") == [60]
    assert built.corpus("build", "--prune").code == 0
    assert built.column("select count(*) from s.games") == [40]
