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


@pytest.mark.slow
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
