"""Months laid out as the Lichess database has them."""

import gzip
import re
import shutil
from dataclasses import replace

import pytest

from corpus_assets import Corpus
from corpus_assets.chess.tables import pgn_kind
from corpus_assets_tests.project import ILLEGAL, games, watching_files


def declare(project, site, months, **settings):
    path = f"{site.url}/lichess_db_standard_rated_{{month}}.pgn.zst"
    project.declare(path, **{"months": months, "tables": ["games"], **settings})


def publish(site, *months):
    return [site.publish_month(month, games(99, month) + ILLEGAL, 100) for month in months]


def on_disk(project):
    return sorted(path.name[17:] for path in project.folder.glob("lake/_cache/downloads/*"))


@pytest.mark.slow
def test_the_preset_builds_from_a_mirror_and_waits_for_what_is_not_published(project, site):
    publish(site, "2023-01", "2023-02")
    project.corpus("add", "lichess", "--months", "2023-01..", "--base-url", site.url, "--name", "s")
    project.write(
        "corpus.toml", (project.folder / "corpus.toml").read_text().replace('"games"', '"openings"')
    )
    ran = project.corpus("build")
    assert (ran.code, "waiting for 2023-03" in ran.err) == (0, True)
    status = project.status()
    assert (status["s.games"]["waiting"][0], status["s.games"]["failed"]) == ("2023-03", [])
    assert status["s.openings"]["fresh"] == [""]

    publish(site, "2023-03")
    assert project.corpus("build").code == 0
    assert project.rows("select count(distinct month), count(*) from s.games") == [(3, 297)]
    shutil.rmtree(project.lake.root / "_cache")
    assert sum(len(batch["plies"]) for batch in Corpus().loader("s.games")) == 297


@pytest.mark.slow
def test_dagster_neither_fails_nor_materializes_an_unpublished_month(project, site):
    declare(project, site, "2023-01")
    ran = project.materialize('key:"s/*"', "2023-01")
    assert (ran.code, "not published yet" in ran.err, project.lake.manifests()) == (0, True, [])


def test_a_hole_before_a_published_month_is_a_failure(project, site):
    publish(site, "2023-02")
    declare(project, site, "2023-01..2023-03")
    assert project.corpus("build").code == 1
    raw = project.status()["s.raw"]
    assert [raw[s] for s in ("failed", "fresh", "waiting")] == [
        ["2023-01"],
        ["2023-02"],
        ["2023-03"],
    ]


def test_a_wrong_checksum_blocks_and_the_file_is_fetched_again(project, site):
    (path,) = publish(site, "2023-01")
    site.faults[path] = [{"body": site.files[path][:-1] + b"x"}]
    declare(project, site, "2023-01")
    assert "check `published_checksum` failed" in project.failure()
    assert (project.lake.manifests(), on_disk(project)) == ([], [])
    assert project.rebuilt() == ["s.raw 2023-01", "s.games 2023-01", "s.positions 2023-01"]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_wrong_count_blocks_until_the_list_is_corrected(project, site, shards):
    site.publish_month("2023-01", games(100), 101)
    declare(project, site, "2023-01", shards=shards)
    assert "holds 100 games, and counts.txt says 101" in project.failure()
    assert len(project.lake.manifests("s", "games")) == shards - 1
    site.publish_month("2023-01", games(100), 100)
    assert [name.split()[0] for name in project.rebuilt()] == ["s.games", "s.positions"]


def test_a_wrong_count_of_a_cut_file_can_be_ignored(project, site):
    site.publish_month("2023-01", games(100), 101)
    declare(project, site, "2023-01", shards=2)
    assert "counts.txt says 101" in project.failure()
    declare(project, site, "2023-01", shards=2, check_published=False)
    project.rebuilt()
    assert project.column("select count(*) from s.games") == [100]


def test_a_mirror_without_lists_gets_a_warning_and_one_whose_lists_break_fails(project, site):
    publish(site, "2023-01")
    declare(project, site, "2023-01")
    site.always["/counts.txt"] = {"status": 500}
    assert "counts.txt: the server answered 500" in project.failure()
    site.always["/counts.txt"] = {"status": 404}
    ran = project.corpus("build")
    assert (ran.code, "is in no counts.txt" in " ".join(ran.err.split())) == (0, True)


def passed_checks(project):
    results = (result for outcome in project.build() for result in outcome.results)
    return [r.check.name for r in results if r.check.name.startswith("published") and not r.problem]


@pytest.mark.slow
def test_the_published_checks_pass_only_where_something_was_compared(project, site):
    publish(site, "2023-01")
    declare(project, site, "2023-01", shards=3)
    assert passed_checks(project) == ["published_checksum"] * 3 + ["published_count"]

    publish(site, "2023-02")
    site.always = {f"/{name}.txt": {"status": 404} for name in ("counts", "sha256sums")}
    declare(project, site, "2023-02")
    for _ in ("built", "only checked"):
        ran = project.materialize('key:"s/*"', "2023-02")
        assert (ran.code, "'counts' on 's/games' passed" in ran.err) == (0, True), ran.err
        assert not re.search(r"'published_\w+' on \S+ passed", ran.err)


def test_a_month_that_is_not_in_the_checksums_yet_is_waiting(project, site):
    publish(site, "2023-01")
    lists = {name: site.files[name] for name in ("/sha256sums.txt", "/counts.txt")}
    (path,) = publish(site, "2023-02")
    finished, site.files = site.files, site.files | lists | {path: site.files[path][:-9]}
    declare(project, site, "2023-02")
    assert project.build()[-1].is_waiting
    declare(project, site, "2023-01..2023-02")
    ran = project.corpus("build")
    assert (ran.code, "waiting for 2023-02" in ran.err, site.downloads(path)) == (0, True, [])
    assert project.status()["s.games"]["waiting"] == ["2023-02"]
    site.files = finished
    assert project.corpus("build").code == 0
    assert project.status()["s.games"]["fresh"] == ["2023-01", "2023-02"]


def test_an_old_month_that_the_checksums_lack_is_built(project, site):
    publish(site, "2023-01")
    site.files["/sha256sums.txt"] = b""
    publish(site, "2023-02")
    declare(project, site, "2023-01")
    ran = project.corpus("build")
    assert "is in no sha256sums.txt" in ran.err
    assert project.status()["s.games"]["fresh"] == ["2023-01"]


def test_a_newer_reader_starts_no_download_until_it_is_forced(project, site, monkeypatch):
    (path,) = publish(site, "2023-01")
    declare(project, site, "2023-01", keep_raw=False, shards=2)
    project.rebuilt()
    newer = replace(pgn_kind.GAMES, version=pgn_kind.GAMES.version + 1)
    monkeypatch.setattr(pgn_kind, "GAMES", newer)
    declare(project, site, "2023-01", keep_raw=False, shards=2, tables=["positions"])
    assert project.corpus("build").code == 0
    status = project.status()
    assert len(status["s.games"]["outdated"]) == len(status["s.positions"]["fresh"]) == 2
    assert len(site.downloads(path)) == 1
    assert project.corpus("build", "s.games", "--force").code == 0
    assert project.status()["s.games"]["outdated"] == []
    assert (len(site.downloads(path)), on_disk(project)) == (2, [])


@pytest.mark.slow
def test_without_keep_raw_at_most_two_downloads_are_on_disk(project, site):
    paths = publish(site, *(f"2023-0{month}" for month in range(1, 7)))
    declare(project, site, "2023-01..2023-06", keep_raw=False, shards=2)
    held = []
    with watching_files(lambda path, _: path.match("*.parquet") and held.append(on_disk(project))):
        assert project.corpus("build").code == 0
    assert (max(map(len, held)), on_disk(project)) == (2, [])
    assert [len(site.downloads(path)) for path in paths] == [1] * 6
    assert "Nothing to do" in (ran := project.corpus("build")).out
    assert ran.err == ""

    declare(project, site, "2023-01..2023-06", keep_raw=False, shards=2, holdout={"test": 0.5})
    assert project.corpus("build", "--partition", "2023-01").code == 0
    assert project.corpus("build", "--partition", "2023-01", "--force").code == 0
    assert (len(site.downloads(paths[0])), on_disk(project)) == (3, [])
    assert project.column("select count(*) from s.games") == [6 * 99]


def test_a_file_that_changed_while_it_was_not_kept_is_noticed(project, site):
    publish(site, "2023-01")
    declare(project, site, "2023-01", keep_raw=False)
    project.rebuilt()
    site.publish_month("2023-01", games(7), 7)
    declare(project, site, "2023-01", keep_raw=False, holdout={"test": 0.5})
    assert "has changed since `raw` was built" in project.failure()
    project.rebuilt()
    assert project.column("select count(*) from s.games") == [7]


def test_a_dry_run_tells_what_would_happen_and_writes_nothing(project, site):
    paths = publish(site, "2023-01", "2023-02")
    declare(project, site, "2023-01..2023-03")
    ran = project.corpus("build", "--dry-run")
    size = sum(len(site.files[path]) for path in paths)
    assert f"fetch {site.url}{paths[1]}" in ran.out
    assert f"Would fetch 2 files, about {size / 1000:.1f} kB" in ran.out
    assert "Would build of s: 2023-01, 2023-02." in ran.out
    assert f"{size / 1000:.1f} kB for downloads" in ran.out
    assert (ran.code, "will not fit" in ran.err) == (0, False)
    assert [path.name for path in project.folder.iterdir()] == ["corpus.toml"]
    assert [site.downloads(path) for path in paths] == [[], []]


def test_a_build_that_will_not_fit_warns_before_it_fetches(project, site):
    (path,) = publish(site, "2023-01")
    site.always[path] = {"lie": 10**18}
    declare(project, site, "2023-01")
    said = " ".join(project.corpus("build").err.split())
    assert 0 <= said.index("will not fit") < said.index("failed")


def test_failing_shards_cost_one_download_a_build_and_leave_none(project, site):
    path = site.publish_month("2023-01", (games(1) + ILLEGAL) * 600, 1200)
    whole = site.files[path]
    for build, (content, cause) in enumerate([(whole[:-1], "checksum"), (whole, "reject_rate")], 1):
        site.files[path] = content
        declare(project, site, "2023-01", shards=3, keep_raw=False)
        assert [cause in outcome.failure for outcome in project.build() if outcome.failure] == [
            True
        ] * 3
        assert (len(site.downloads(path)), on_disk(project)) == (build, [])
    declare(project, site, "2023-01", shards=3, keep_raw=False, max_reject_rate=0.6)
    project.rebuilt()
    assert (len(site.downloads(path)), on_disk(project)) == (3, [])


def test_a_download_that_cannot_be_cut_is_not_kept(project, site):
    site.files["/a"] = gzip.compress(games(9).encode())
    project.declare(f"{site.url}/a", shards=2, keep_raw=False)
    assert ["cannot be cut" in outcome.failure for outcome in project.build()] == [True] * 2
    assert (len(site.downloads("/a")), on_disk(project)) == (1, [])
