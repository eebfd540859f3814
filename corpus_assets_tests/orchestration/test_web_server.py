"""The real web server, asked what the UI asks it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from corpus_assets_tests.project import games

CHECKOUT = Path(__file__).parents[2]
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LAUNCH = """mutation ($params: ExecutionParams!) {
  launchRun(executionParams: $params) { __typename ... on LaunchRunSuccess { run { id } } }
}"""


def eventually(attempt, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)
    return result


@contextmanager
def serving(command, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers)
        with NO_PROXY.open(request, timeout=60) as response:
            return json.load(response)["data"]

    ask.url = f"http://127.0.0.1:{port}"

    def is_up():
        assert server.poll() is None, "the server stopped"
        try:
            return ask("{ assetNodes { id } }")["assetNodes"]
        except OSError:
            return False

    command = [sys.executable, "-m", *command, "--port", str(port)]
    server = subprocess.Popen(command, start_new_session=True, **options)
    try:
        eventually(is_up)
        yield ask
    finally:
        server.send_signal(signal.SIGINT)
        try:
            server.wait(60)
        except subprocess.TimeoutExpired:
            os.killpg(server.pid, signal.SIGKILL)
            raise


def test_workspace_yaml_loads_the_sample(tmp_path):
    command = ["dagster_webserver", "--workspace", "workspace.yaml", "--host", "127.0.0.1"]
    with serving(command, cwd=CHECKOUT, env=os.environ | {"DAGSTER_HOME": str(tmp_path)}) as ask:
        nodes = ask("{ assetNodes { assetKey { path } partitionKeys } }")["assetNodes"]
    keys = {"/".join(node["assetKey"]["path"]): node["partitionKeys"] for node in nodes}
    for table in ("raw", "games", "positions"):
        assert keys[f"sample/{table}"] == ["2023-01", "2023-02", "2023-03"]
    assert keys["sample_evals/evaluations"] == ["2023-01|00000", "2023-01|00001"]
    assert keys["sample_text/vocabulary"] == []
    assert len(keys["sample_web/documents"]) == 2


@pytest.mark.slow
def test_the_ui_dagster_asset_and_corpus_build_see_each_others_work(project):
    for name in "abc":
        project.write(f"in/{name}", games(3, name))
    project.declare("in/*")
    assert project.corpus("build", "--partition", "a").code == 0
    with serving(["corpus_assets", "ui"]) as ask:

        def done():
            nodes = ask("{ assetNodes { partitionStats { numMaterialized } } }")["assetNodes"]
            return [node["partitionStats"]["numMaterialized"] for node in nodes]

        assert done() == [1, 1, 1]
        # Without DAGSTER_HOME, so that only the lake can tell the UI.
        assert project.materialize('key:"s/*"', "b").code == 0
        eventually(lambda: done() == [2, 2, 2])

        before = project.lake.manifests()
        for partition in "ac":
            selector = {
                "repositoryLocationName": "corpus_assets.definitions",
                "repositoryName": "__repository__",
                "jobName": "__ASSET_JOB",
            }
            tags = [{"key": "dagster/partition", "value": partition}]
            launched = ask(
                LAUNCH, params={"selector": selector, "executionMetadata": {"tags": tags}}
            )
            assert launched["launchRun"]["__typename"] == "LaunchRunSuccess"
        runs = "{ runsOrError { ... on Runs { results { status } } } }"
        eventually(lambda: ask(runs)["runsOrError"]["results"] == [{"status": "SUCCESS"}] * 3)
        assert done() == [3, 3, 3]
    after = project.lake.manifests()
    assert [manifest for manifest in after if manifest.shard != "c"] == before
    assert "Nothing to do" in project.corpus("build").out
    assert project.materialize('key:"s/*"', "c").code == 0
    assert project.lake.manifests() == after


def launch_corpus_build(ask):
    selector = {
        "repositoryLocationName": "corpus_assets.definitions",
        "repositoryName": "__repository__",
        "jobName": "corpus_build",
    }
    return ask(LAUNCH, params={"selector": selector})["launchRun"]["run"]["id"]


def status_of_run(ask, run_id):
    query = "query ($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
    status = ask(query, id=run_id)["runOrError"]["status"]
    return status if status in ("SUCCESS", "FAILURE") else None


# The run that logs the events is held up, while its other threads go on publishing.
SLOW_TO_REPORT = """
import pathlib, sys, threading, time
from corpus_assets.cli.main import main

def hold(event, arguments):
    is_event = event == "sqlite3.connect" and threading.current_thread() is threading.main_thread()
    if is_event and pathlib.Path("lake/_manifests/s/raw").exists():
        while not pathlib.Path("go").exists():
            time.sleep(0.1)

sys.addaudithook(hold)
sys.argv = ["corpus", "build", "--jobs", "2"]
main()
"""
TICKS = """{ sensorOrError(sensorSelector: {
  repositoryLocationName: "corpus_assets.definitions", repositoryName: "__repository__",
  sensorName: "corpus_lake_sensor"
}) { ... on Sensor { sensorState { ticks(statuses: [SKIPPED]) { timestamp } } } } }"""
REPORTED = """{ assetNodes {
  assetMaterializations { runId }
  assetChecksOrError { ... on AssetChecks {
    checks { executionForLatestMaterialization { status } }
  } }
} }"""


@pytest.mark.slow
def test_a_sensor_tick_during_a_live_run_reports_nothing_twice(project):
    for name in "ab":
        project.write(f"in/{name}", games(3, name))
    project.declare("in/*")
    with serving(["corpus_assets", "ui"]) as ask:

        def a_tick_passes():
            now = time.time()
            ticks = lambda: ask(TICKS)["sensorOrError"]["sensorState"]["ticks"]  # noqa: E731
            eventually(lambda: any(tick["timestamp"] > now for tick in ticks()))

        with subprocess.Popen([sys.executable, "-c", SLOW_TO_REPORT]) as build:
            try:
                eventually(lambda: len(project.lake.manifests()) == 6, 240)
                a_tick_passes()
                assert not any(
                    node["assetMaterializations"] for node in ask(REPORTED)["assetNodes"]
                )
            finally:
                project.write("go", "")
        assert build.returncode == 0
        a_tick_passes()
        for node in ask(REPORTED)["assetNodes"]:
            assert [bool(event["runId"]) for event in node["assetMaterializations"]] == [True] * 2
            for check in node["assetChecksOrError"]["checks"]:
                assert check["executionForLatestMaterialization"] == {"status": "SUCCEEDED"}
