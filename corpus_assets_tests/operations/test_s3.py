"""A lake and inputs on a real S3 server."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import duckdb
import pytest

from corpus_assets import Corpus
from corpus_assets.lake import leases, paths
from corpus_assets.lake.lake import Lake
from corpus_assets.util.s3 import S3Path
from corpus_assets_tests.custom.projects import declare_every_sort, every_sorts_rows
from corpus_assets_tests.faults.crashes import start
from corpus_assets_tests.pipeline.test_holdouts import players_in_report
from corpus_assets_tests.project import ILLEGAL, game, games
from corpus_assets_tests.versions import projects
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages

pytestmark = pytest.mark.slow


def declare(project, bucket, path="in/*", **settings):
    project.declare(path, top={"lake": str(bucket)}, **settings)


def parts(bucket, table="games"):
    return sorted((bucket / f"s/{table}").below())


def test_build_status_sql_and_the_loader_agree_with_a_local_lake(project, bucket):
    project.write("in/a [1].pgn", games(30, "a") + ILLEGAL)
    project.write("in/b.pgn", games(40, "b") + games(1, "a"))
    found = []
    for top in ({}, {"lake": f"{bucket}/"}):
        project.declare("in/*", top=top, holdout={"test": 0.2}, tables=["games", "openings"])
        ran = project.corpus("build")
        assert (ran.code, "occur more than once" in " ".join(ran.err.split())) == (0, True)
        shutil.rmtree(project.folder / ".corpus_cache", ignore_errors=True)  # as on another machine
        loaders = [Corpus().loader("s.games", where="event < 'b2'"), Corpus().loader("s.positions")]
        ids = [batch["game_id"].tolist() for loader in loaders for batch in loader]
        rows = [project.rows(f"from s.{table}") for table in ("games", "rejects", "openings")]
        found.append((project.status(), rows, ids, project.corpus("verify")))
    assert found[0] == found[1]
    assert len(found[1][1][0]) == 71
    assert "Nothing to do" in project.corpus("build").out

    project.write("catalog.duckdb", (bucket / "catalog.duckdb").read_bytes())
    with duckdb.connect("catalog.duckdb") as catalog:
        Lake(bucket, project.folder).serve_to(catalog, {})
        assert catalog.sql("select count(*) from s.games").fetchall() == [(71,)]


def test_versions_are_pinned_compared_taken_back_and_forgotten_on_s3(project, bucket):
    def build(least, **top):
        projects.declare(project, least, {"lake": str(bucket), **top})
        project.rebuilt()

    projects.fill_web(project)
    build(4)
    assert project.corpus("pin", "run1").code == 0
    loader, connection = Corpus().loader("s.tokens", 8), Corpus(at="run1").connect()
    batches, first = projects.plain(loader), parts(bucket, "tokens")
    projects.declare(project, 6, {"lake": str(bucket)})
    assert "8 removed" in project.corpus("diff", "s.clean_documents", "--preview").out
    build(6)
    assert {*first}.isdisjoint(parts(bucket, "tokens"))
    assert (projects.plain(loader), len(loader.trace(0)) >= 8) == (batches, True)
    assert connection.sql("select count(*) from s.unique_documents").fetchall() == [(40,)]
    assert "16 removed" in project.corpus("diff", "s.unique_documents").out
    build(4, keep_days=0)
    assert (parts(bucket, "tokens"), [v["number"] for v in projects.versions(project)]) == (
        first,
        [1, 3],
    )
    assert not any(path.key.endswith(".parquet") for path in (bucket / "_kept").below())
    assert project.corpus("forget", "--domain", "bad.example", "--yes").code == 0
    assert len(projects.ids("s.documents", "run1")) == len(projects.ids("s.documents")) == 36
    assert project.corpus("forget", "--verify").code == project.corpus("verify").code == 0


def test_the_text_stages_run_from_s3_to_s3(project, bucket):
    for name, texts in [("a", [page(0), "Dropped."]), ("deep/b", [page(0), page(1)])]:
        write_pages(project, "page", texts)
        (bucket / f"raw/{name} +.jsonl").upload(project.folder / "page")
    project.write("t.json", byte_tokenizer())
    stages = {"clean": {}, "dedup": {}, "tokens": {"tokenizer": "t.json"}}
    declare(project, bucket / "lake", f"{bucket}/raw/", kind="jsonl", keep_raw=False, **stages)
    ran = project.corpus("build")
    assert ran.code == 0, ran.err
    assert project.column("select text from s.unique_documents") == [page(0), page(1)]
    assert (
        sum(b["input_ids_valid"].sum() for b in Corpus().loader("s.tokens"))
        == len(page(0) + page(1)) + 2
    )
    assert list(project.folder.glob(".corpus_cache/downloads/*")) == []
    (bucket / "raw/a +.jsonl").write_bytes(b'{"text": "Changed."}')
    assert project.corpus("build").code == 0
    assert project.column("select text from s.dropped_documents") == ["Changed."]


def test_users_tables_agree_with_a_local_lake(project, bucket):
    found = []
    for top in ("", f'lake = "{bucket}"\n'):
        declare_every_sort(project, top)
        ran = project.corpus("build")
        assert ran.code == 0, ran.err
        shutil.rmtree(project.folder / ".corpus_cache", ignore_errors=True)  # as on another machine
        found.append((project.status(), every_sorts_rows(project)))
    assert found[0] == found[1]
    before, text = parts(bucket, "upsets"), (project.folder / "corpus.toml").read_text()
    for expect, code in [("white_elo < 0", 1), ("white_elo > 1", 0)]:
        project.write("corpus.toml", text.replace("white_elo > 0", expect))
        assert project.corpus("build").code == code
        assert len(project.status()["s.upsets"]["failed"]) == 2 * code
    assert parts(bucket, "upsets") == before


def test_verify_finds_damage_and_the_next_build_repairs_it(project, bucket):
    for name in "ab":
        project.write(f"in/{name}", games(30, name))
    declare(project, bucket)
    project.rebuilt()
    altered, deleted = parts(bucket)
    altered.write_bytes(altered.read_bytes()[::-1])
    deleted.unlink()
    (bucket / "s/games/a/stray.parquet").write_bytes(b"")
    ran = project.corpus("verify")
    assert ran.code == 1
    assert f"{altered} has been altered" in ran.out
    assert f"{deleted} is missing" in ran.out
    assert "stray.parquet" in ran.err
    assert project.rebuilt() == ["s.games a", "s.games b"]
    assert project.corpus("verify").code == 0


def test_a_rebuild_replaces_the_old_parts_and_a_failed_one_leaves_them(project, bucket):
    project.write("in/a", games(30))
    declare(project, bucket)
    project.rebuilt()
    before = parts(bucket)
    project.write("in/a", ILLEGAL)
    assert "every record is malformed" in project.failure()
    assert (parts(bucket), project.status()["s.games"]["failed"]) == (before, ["a"])
    project.write("in/a", games(5))
    project.rebuilt()
    assert len(parts(bucket)) == 1
    assert project.column("select count(*) from s.games") == [5]


def test_a_commit_does_not_overwrite_one_that_slipped_past_its_lease(project, bucket, monkeypatch):
    project.write("in/a", games(3))
    declare(project, bucket, tables=["games"])
    project.rebuilt()
    manifest, move = bucket / "_manifests/s/games/a.json", paths.move
    theirs = manifest.read_bytes() + b"\n"
    monkeypatch.setattr(
        paths, "move", lambda m, **how: (move(m, **how), m and manifest.write_bytes(theirs))
    )
    project.write("in/a", games(4))
    assert "PreconditionFailed" in project.failure()
    assert manifest.read_bytes() == theirs
    assert project.column("select count(*) from s.games") == [3]


def test_a_lease_has_one_holder_until_that_dies(bucket, monkeypatch):
    monkeypatch.setattr(leases, "_RENEWED_SECONDS", 0.2)
    monkeypatch.setattr(leases, "_ABANDONED_SECONDS", 2)
    (bucket / "lock").write_bytes(b"of a machine that has died")

    def hold(seconds):
        with leases.lease(bucket / "lock"):
            began = time.monotonic()
            time.sleep(seconds)
            return began, time.monotonic()

    with ThreadPoolExecutor(6) as pool:
        spans = sorted(pool.map(hold, [3, 0.1, 0.1, 0.1, 0.1, 0.1]))
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    assert not (bucket / "lock").exists()


def test_two_machines_and_a_kill_leave_a_whole_lake(project, bucket):
    for number in range(8):
        project.write(f"in/{number}", games(50, f"{number}-"))
    for machine in "abc":
        project.declare("in/*", top={"lake": str(bucket), "cache": machine})
        (project.folder / "corpus.toml").rename(f"{machine}.toml")
    builds = [start(project, "build", "--config", f"{machine}.toml") for machine in "abc"]
    while not parts(bucket, "positions"):
        assert builds[0].poll() is None
        time.sleep(0.05)
    builds[0].kill()
    assert [(b.communicate(), b.returncode)[1] for b in builds] == [-signal.SIGKILL, 0, 0]
    declare(project, bucket)
    assert project.corpus("verify").code == 0
    assert project.rows("select count(*), count(distinct event) from s.games") == [(400, 400)]


def test_a_wrong_bucket_or_key_gets_a_sentence(project, bucket, monkeypatch):
    declare(project, S3Path("absent", "lake"))
    ran = project.corpus("status")
    assert (ran.code, "NoSuchBucket" in ran.err) == (1, True)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    declare(project, bucket)
    ran = project.corpus("build")
    assert (ran.code, str(bucket) in "".join(ran.err.split())) == (1, True)


def test_the_report_counts_players_on_s3(project, bucket):
    pairs = ["ab", "bc", "cd"]
    project.write("a.pgn", "".join(game(w + b, White=w, Black=b) for w, b in pairs))
    declare(project, bucket, "a.pgn", tables=["games"], holdout={"test": "white = 'c'"})
    assert project.corpus("build").code == 0
    assert players_in_report(project) == [("train", "2", "3", ""), ("test", "1", "2", "1")]
