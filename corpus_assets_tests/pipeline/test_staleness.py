"""What a change rebuilds, and what it leaves."""

import os
from dataclasses import replace

import pytest

from corpus_assets import Corpus
from corpus_assets.chess.tables.pgn_kind import GAMES, PGN
from corpus_assets.domains import domains
from corpus_assets.inputs.files import Inputs
from corpus_assets_tests.project import POSITIONS, game, games


def write_two_files(project):
    for name in "ab":
        project.write(f"in/{name}", games(20, name))
    project.declare("in/*")


@pytest.fixture
def built(project):
    assert len(project.share(write_two_files).lake.manifests()) == 6
    return project


def test_a_second_build_reads_no_input(built, monkeypatch):
    assert built.build() == []  # The project is a copy, so its files are hashed once.
    monkeypatch.delattr(Inputs, "_open")
    assert built.build() == []


def test_a_changed_file_rebuilds_only_its_partition(built):
    built.write("in/b", games(3))
    assert built.status()["s.positions"]["stale"] == ["b"]
    assert built.rebuilt() == ["s.raw b", "s.games b", "s.positions b"]
    assert built.column("select count(*) from s.games") == [23]
    assert len(built.parquet_files()) == 4


def test_a_touched_file_is_hashed_and_no_more(built):
    os.utime("in/a", (1, 1))
    assert built.rebuilt() == ["s.raw a"]
    assert built.build() == []


def test_a_rebuild_with_the_same_rows_stops_there(built):
    built.write("in/a", games(20, "a").replace("e5", "e5 {a comment}"))
    assert built.rebuilt() == ["s.raw a", "s.games a"]


def test_a_setting_rebuilds_what_it_shapes(built):
    built.declare("in/*", max_reject_rate=0.5)
    assert built.rebuilt() == []
    built.declare("in/*", holdout={"test": 0.5})
    assert built.rebuilt() == ["s.games a", "s.positions a", "s.games b", "s.positions b"]


def test_a_new_code_version_rebuilds_its_table(built, monkeypatch):
    newer = replace(POSITIONS, version=POSITIONS.version + 1)
    monkeypatch.setitem(domains().kinds, "pgn", replace(PGN, tables=lambda _: (GAMES, newer)))
    assert built.rebuilt() == ["s.positions a", "s.positions b"]


def test_deleted_parquet_files_come_back(built):
    built.parquet_files("games")[0].unlink()
    assert built.status()["s.games"]["missing"] == ["a"]
    assert built.rebuilt() == ["s.games a"]


def test_the_rows_of_a_deleted_input_stay_until_they_are_pruned(built):
    os.remove("in/b")
    ran = built.corpus("build")
    assert ran.code == 0
    assert "deleted files are kept: in/b" in ran.err
    assert built.status()["s.raw"]["deleted_inputs"] == ["in/b"]
    assert built.column("select count(*) from s.games") == [40]
    assert built.corpus("build", "--prune").code == 0
    assert built.column("select count(*) from s.games") == [20]
    assert len(built.parquet_files()) == 2


def test_positions_can_be_added_after_the_dump_is_deleted(project):
    project.write("a.pgn", game())
    project.declare("a.pgn", tables=["games"])
    project.rebuilt()
    os.remove("a.pgn")
    project.declare("a.pgn")
    assert project.rebuilt() == ["s.positions a.pgn"]


@pytest.mark.parametrize("first", ["00000", "00001"])
def test_a_file_renamed_into_another_group_is_served_once_between_their_builds(project, first):
    def served():
        batches = Corpus().loader("s.documents", columns=["text"])
        return sorted(text for batch in batches for text in batch["text"])

    for name in "abcdef":
        project.write(f"in/{name}.txt", name)
    project.declare("in/*", kind="text", shards=2)
    project.rebuilt()
    groups = dict(project.rows("select text, shard from s.documents"))
    os.rename("in/a.txt", "in/u.txt")
    assert project.corpus("build", "--partition", first).code == 0
    assert served() == [*"abcdef"]
    project.rebuilt()
    assert served() == [*"abcdef"]
    assert dict(project.rows("select text, shard from s.documents"))["a"] != groups["a"]


def test_a_held_group_that_path_no_longer_selects_is_not_served(project):
    for name in "abcu":  # Of two groups, one has the first two and one the others.
        project.write(f"in/{name}.txt", name)
    project.declare("in/*", kind="text", shards=2)
    project.rebuilt()
    project.declare("in/*", kind="text", shards=3)
    assert project.corpus("build", "--partition", "00000").code == 0
    assert project.lake.holds()
    project.declare("in/[cu]*", kind="text", shards=3)
    assert project.column("select text from s.documents order by 1") == ["c", "u"]


def test_renaming_or_regrouping_files_never_doubles_rows(built):
    os.rename("in/a", "in/c")
    built.rebuilt()
    assert built.column("select count(*) from s.positions") == [120]
    built.declare("in/*", shards=1)
    built.rebuilt()
    assert built.rows("select shard, count(*) from s.positions group by 1") == [("00000", 120)]
    assert len(built.parquet_files()) == 2
