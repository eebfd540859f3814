"""The promises that a build keeps."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import duckdb
import pytest

from corpus_assets.chess.pgn import blocks
from corpus_assets.chess.tables.pgn_kind import GAMES, PGN
from corpus_assets.domains import domains
from corpus_assets.pipeline.build.outcomes import Notes
from corpus_assets_tests.inputs.test_unpacking import pzstd
from corpus_assets_tests.project import ILLEGAL, POSITIONS, game, games, watching_files


@pytest.mark.slow
def test_parts_are_the_same_for_any_jobs_and_blocks(project, monkeypatch):
    small_parts = replace(GAMES, method=replace(GAMES.method, rows_per_part=1000))
    monkeypatch.setitem(
        domains().kinds, "pgn", replace(PGN, tables=lambda _: (small_parts, POSITIONS))
    )
    rng = random.Random(0)
    records = [ILLEGAL if rng.random() < 0.01 else game(f"g{n}") for n in range(1, 7001)]
    text = "".join(records).encode()
    project.write("a", b"".join(pzstd(text[i : i + 9999]) for i in range(0, len(text), 9999)))
    project.declare("a", holdout={"validation": 0.1})
    results, cut_blocks = [], blocks.cut_blocks
    for jobs, block_bytes in [(1, 1 << 22), (2, 70_000), (5, 100_000)]:
        monkeypatch.setattr(blocks, "cut_blocks", partial(cut_blocks, block_bytes=block_bytes))
        digests = [outcome.manifest.digest for outcome in project.build(jobs=jobs, force=True)]
        results.append((digests, project.rows("from s.games"), project.rows("from s.positions")))
    assert results[0] == results[1] == results[2]
    assert len(project.parquet_files("games")) == 14
    assert project.column("from s.games select bool_and(event = 'g' || record)") == [True]
    rejected = [number for number, text in enumerate(records, 1) if text is ILLEGAL]
    assert project.column("select record from s.rejects") == rejected
    assert len(results[0][1]) == 7000 - len(rejected)


def test_holdout_keeps_copies_and_their_positions_on_one_side(project):
    project.write("train/a.pgn", games(2000))
    project.write("train/copy.pgn", games(500))
    project.write("test.pgn", games(50, "t"))
    project.declare({"train": "train", "test": "test.pgn"}, holdout={"validation": 0.1, "dev": 0.2})
    project.rebuilt()
    sizes = dict(project.rows("select split, count(distinct game_id) from s.games group by 1"))
    assert sizes["test"] == 50
    assert sum(sizes.values()) == 2050
    assert (sizes["validation"], sizes["dev"]) == pytest.approx((200, 400), rel=0.2)
    sides = "select distinct game_id, split from s.{} order by 1"
    assert project.rows(sides.format("positions")) == project.rows(sides.format("games"))
    for path in project.parquet_files():
        assert project.column(f"select distinct split from '{path}'") == [path.name.split("-")[0]]


@pytest.mark.parametrize(
    ("content", "settings", "failure"),
    [
        (ILLEGAL * 2, {}, "every record is malformed: 2 illegal_move. The first is record 1 of a"),
        (game() + ILLEGAL * 100, {}, None),
        (games(1900) + ILLEGAL * 101, {}, "over max_reject_rate = 0.05"),
        (games(1919) + ILLEGAL * 101, {}, None),
        (game() + ILLEGAL * 101, {"max_reject_rate": 1}, None),
        (game(Variant="Atomic") * 9000, {}, None),
    ],
    ids=range(6),
)
def test_the_reject_rate(project, content, settings, failure):
    project.write("a", content)
    project.declare("a", **settings)
    if failure:
        assert failure in project.failure()
        assert project.parquet_files() == []
    else:
        project.rebuilt()
        count = "select (select count(*) from s.games) + (select count(*) from s.rejects)"
        assert project.column(count) == [content.count("[Event")]


def test_an_empty_file_is_published_with_its_schema_and_a_warning(project):
    project.write("a", "\n")
    project.declare("a")
    ran = project.corpus("build")
    assert (ran.code, "a is empty" in ran.err) == (0, True)
    (path,) = project.parquet_files("positions")
    assert project.rows(f"select state from '{path}'") == []


def test_a_failed_rebuild_leaves_the_old_partition(project):
    project.write("a", pzstd(games(3).encode()))
    project.declare("a")
    project.rebuilt()
    files = project.parquet_files()
    project.write("a", pzstd(games(9).encode())[:-5])
    assert "cut off" in project.failure()
    assert project.parquet_files() == files
    assert project.column("select count(*) from s.positions") == [9]
    assert list(project.lake.root.glob("_staging/*")) == []
    project.write("a", pzstd(games(3).encode()))
    assert project.rebuilt() == ["s.raw a"]
    assert project.status()["s.games"]["fresh"] == ["a"]


def test_a_name_is_never_reused_for_other_content(project):
    project.declare("a")
    contents = {}
    for count in (1, 2, 1, 3):
        project.write("a", games(count))
        project.rebuilt()
        for path in project.parquet_files():
            assert contents.setdefault(path, path.read_bytes()) == path.read_bytes()
    assert len(contents) == 6


def test_an_input_that_changes_while_it_is_read_fails(project):
    path = project.write("a", games(3))
    project.declare("a")
    project.rebuilt()

    class Growing(Notes):
        def advance(self, address, done_bytes):
            if address.table == "games" and done_bytes > 0 and path.read_text() == games(3):
                path.write_text(games(4))

    failure = project.failure(force=True, observer=Growing())
    assert failure.startswith("a: it changed while it was being read")
    assert project.column("select count(*) from s.games") == [3]


def test_builds_at_the_same_time_do_each_partition_once(project):
    for name in "abc":
        project.write(f"in/{name}", games(50, name))
    project.declare("in/*")
    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(project.rebuilt) for _ in range(3)]
    assert sum(len(build.result()) for build in builds) == 9
    assert project.column("select count(*) from s.games") == [150]


@pytest.mark.parametrize("error", [duckdb.OutOfMemoryException("No room"), KeyError("No room")])
def test_any_error_marks_the_partition_as_failed(project, error):
    project.write("a", "a b\n")
    project.declare("a", kind="text", words={})

    def refuse(path, is_written):
        if is_written and path.match("_staging/*vocabulary*/rows/*"):
            raise error

    with watching_files(refuse):
        assert project.corpus("build").code == 1
    assert "No room" in project.status()["s.vocabulary"]["errors"][""]
