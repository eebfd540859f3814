"""Schedules: their choices tick by tick, and then under the real daemon."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import dagster as dg
import pytest

from corpus_assets import Corpus
from corpus_assets.config import load_config
from corpus_assets.orchestration import schedules
from corpus_assets.orchestration.home import dagster_home
from corpus_assets.orchestration.project import build_definitions
from corpus_assets_tests.custom.projects import declare_every_sort
from corpus_assets_tests.orchestration.test_web_server import eventually, serving
from corpus_assets_tests.project import ILLEGAL, games
from corpus_assets_tests.web.pages import declare_all

KEYS = """{
  assetNodeOrError(assetKey: {path: ["t", "raw"]}) { ... on AssetNode { partitionKeys } }
}"""
BACKFILL = """mutation ($params: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $params) { __typename }
}"""


class Daemon:
    """Ticks when it is told to, on a clock of its own."""

    def __init__(self, instance, monkeypatch):
        self.instance, self.ahead, self.cursor = instance, 0, None
        self.definitions = build_definitions(load_config())
        clock = SimpleNamespace(time=lambda: time.time() + self.ahead)
        monkeypatch.setattr(schedules, "time", clock)

    def schedule(self):
        context = dg.build_schedule_context(
            self.instance, repository_def=self.definitions.get_repository_def()
        )
        return (
            self.definitions.resolve_schedule_def("s_schedule").evaluate_tick(context).run_requests
        )

    def sensor(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.definitions)
        tick = self.definitions.resolve_sensor_def("corpus_backfill_sensor").evaluate_tick(context)
        self.cursor = tick.cursor
        return tick.run_requests

    def run(self, requests):
        """Returns the partitions that the one requested run has materialized."""
        (request,) = requests
        result = self.definitions.resolve_job_def("corpus_build").execute_in_process(
            request.run_config, self.instance, tags=request.tags, raise_on_error=False
        )
        return {event.partition for event in result.get_asset_materialization_events()}


@pytest.fixture
def daemon(project, monkeypatch):
    (project.folder / "home").mkdir()
    with dg.DagsterInstance.local_temp(str(project.folder / "home")) as instance:
        yield lambda: Daemon(instance, monkeypatch)


@pytest.mark.slow
def test_one_run_builds_all_that_is_due_and_the_sensor_what_came_meanwhile(project, daemon):
    for name in "abc":
        project.write(f"in/{name}", f"{name} word\n")
    project.declare("in/*", kind="text", words={}, schedule="@daily")
    ticks = daemon()
    assert ticks.sensor() == []
    assert ticks.run(ticks.schedule()) == {"a", "b", "c", None}
    assert "Nothing to do" in project.corpus("build").out
    assert ticks.schedule() == []
    project.write("in/d", "d word\n")
    assert "d" in ticks.run(ticks.sensor())
    assert ticks.sensor() == []
    project.write("in/e", "e word\n")
    assert (ticks.sensor(), len(ticks.schedule())) == ([], 1)


@pytest.mark.slow
def test_a_schedule_keeps_the_tables_and_branches_of_its_source_fresh(project, daemon):
    declare_every_sort(project)
    text = (project.folder / "corpus.toml").read_text()
    project.write("corpus.toml", text.replace("[sources.s]", '[sources.s]\nschedule = "@daily"'))
    ticks = daemon()
    ticks.run(ticks.schedule())
    built = {name.partition(".")[0] for name, table in project.status().items() if table["fresh"]}
    assert built == {"s", "stats", "surprises"}
    assert "Nothing to do" in project.corpus("build", *built).out


def test_a_source_has_one_scheduled_run_at_a_time(project, daemon):
    project.write("in/a", games(1))
    project.declare("in/*", schedule="@daily")
    ticks = daemon()
    (request,), job = ticks.schedule(), ticks.definitions.resolve_job_def("corpus_build")
    run = ticks.instance.create_run_for_job(job, tags=request.tags)
    assert ticks.schedule() == ticks.sensor() == []
    ticks.instance.report_run_canceled(run)
    assert (ticks.sensor(), len(ticks.schedule())) == ([], 1)


@pytest.mark.slow
def test_it_backs_off_from_a_partition_that_keeps_failing(project, daemon):
    project.write("in/bad", ILLEGAL)
    project.declare("in/*", schedule="@daily")
    ticks = daemon()
    assert ticks.run(ticks.schedule()) == {"bad"}
    for pause in (60, 120, 240):
        ticks.ahead = pause - 30
        assert ticks.sensor() == ticks.schedule() == []
        ticks.ahead = pause
        assert ticks.run(ticks.sensor()) == set()
    project.write("in/good", games(1))
    assert ticks.run(ticks.schedule()) == {"good"}


def test_definitions_load_without_the_network(project, site, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.url)
    source = {"schedule": "@daily", "tokens": {"tokenizer": "org/model"}, "months": "2023-01.."}
    declare_all(
        project, s=source | {"path": site.url + "/{month}"}, t={"path": "hf://datasets/a/b/*"}
    )
    project.write(
        "corpus.toml", 'lake = "s3://b/l"\n' + (project.folder / "corpus.toml").read_text()
    )
    dg.Definitions.validate_loadable(build_definitions(load_config()))
    assert site.asked == []


def runs_of(project):
    with dg.DagsterInstance.from_config(str(project.folder / ".dagster")) as instance:
        return instance.get_run_records()


def fresh(project, table):
    """Not by the command, whose output would be mixed with the server's."""
    return Corpus(project.folder).status()["tables"][table]["fresh"]


@pytest.mark.xdist_group("daemon")
@pytest.mark.slow
def test_the_real_daemon_builds_new_months_and_files_without_a_restart(project, site):
    site.publish_month("2023-01", games(60), 60, frame_bytes=500)
    project.write("in/a", "one two\n")
    project.write("in/bad", b"\xff\x00\xff")
    months = {
        "path": site.url + "/lichess_db_standard_rated_{month}.pgn.zst",
        "months": "2023-01..",
    }
    declare_all(
        project,
        s={"kind": "pgn", "schedule": "* * * * *", "shards": 2, "keep_raw": False, **months},
        t={"kind": "text", "schedule": "* * * * *", "path": "in/*"},
    )
    with serving(["corpus_assets", "ui"]) as ask:
        eventually(lambda: len(fresh(project, "s.positions")) == 2, 240)
        eventually(lambda: fresh(project, "t.documents") == ["a"], 240)
        site.publish_month("2023-02", games(5), 5)
        project.write("in/b", "three\n")
        eventually(lambda: fresh(project, "t.documents") == ["a", "b"], 240)
        eventually(lambda: len(fresh(project, "s.positions")) == 4, 240)
        eventually(lambda: ask(KEYS)["assetNodeOrError"].get("partitionKeys") == ["a", "b", "bad"])
        eventually(lambda: all(record.dagster_run.is_finished for record in runs_of(project)))
    tags = [record.dagster_run.tags for record in runs_of(project)]
    started = [own.get(schedules.SOURCE_TAG) for own in tags]
    assert started.count("s") == 2  # one for each month, with both its shards
    assert 2 <= started.count("t") <= 5
    assert list(project.folder.glob("lake/_cache/downloads/*")) == []


@pytest.mark.xdist_group("daemon")
@pytest.mark.slow
def test_backfills_from_the_ui_and_the_command_line(project):
    for name in "abc":
        project.write(f"in/{name}", f"{name} word\n")
    declare_all(
        project,
        s={"kind": "text", "path": "in/*"},
        t={"kind": "text", "path": "in/[ab]", "words": {}},
    )
    with serving(["corpus_assets", "ui"]) as ask:
        tables = ("raw", "documents", "vocabulary", "word_sequences")
        params = {
            "assetSelection": [{"path": ["t", name]} for name in tables],
            "allPartitions": True,
        }
        launched = ask(BACKFILL, params=params)["launchPartitionBackfill"]
        assert launched == {"__typename": "LaunchBackfillSuccess"}
        command = [sys.executable, "-m", "dagster", "job", "backfill", "--all", "--noprompt"]
        command += ["-m", "corpus_assets.definitions", "-j", "build_s"]
        subprocess.run(
            command, check=True, env=os.environ | {"DAGSTER_HOME": str(dagster_home(load_config()))}
        )
        eventually(lambda: fresh(project, "s.documents") == ["a", "b", "c"], 300)
        eventually(lambda: fresh(project, "t.word_sequences") == ["a", "b"], 300)


def test_a_source_whose_only_month_is_waiting_launches_nothing(project, daemon, site):
    path = site.url + "/{month}.pgn"
    project.declare(path, months="2023-01", tables=["openings"], schedule="@daily")
    assert daemon().schedule() == []


def test_a_tick_retries_a_failure_that_the_sensor_has_not(project, daemon):
    project.write("in/bad", ILLEGAL)
    project.declare("in/*", schedule="@daily")
    ticks = daemon()
    ticks.run(ticks.schedule())
    ticks.ahead = 60
    assert [request.tags[schedules.ATTEMPT_TAG] for request in ticks.schedule()] == ["2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [{"body": b"<", "delay": 30}, {"status": 404, "error": "NoSuchBucket"}]
)
def test_a_tick_leaves_a_slow_or_refused_listing_to_a_run(
    project, daemon, store, monkeypatch, fault
):
    monkeypatch.setattr(schedules, "_ASKING_SECONDS", 0.2 if "delay" in fault else 60)
    store.files["/b/a.txt"] = b"x"
    project.declare("s3://b/*.txt", kind="text", schedule="@daily", top={"fetch": {"retries": 0}})
    if "delay" in fault:  # Nothing is due, as far as the last listing knows.
        assert project.corpus("build").code == 0
    store.faults["/b"] = [fault]
    store.files["/b/b.txt"] = b"y"
    ticks = daemon()
    assert "b.txt" in ticks.run(ticks.schedule())
