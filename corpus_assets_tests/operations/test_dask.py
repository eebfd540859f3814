"""A real scheduler with two worker processes."""

import os
import shutil
import subprocess
import sys

import pytest
from distributed import Client

from corpus_assets.pipeline.build import cluster as cluster_module
from corpus_assets_tests.custom.projects import EVERY_FUNCTION, declare_every_sort, every_sorts_rows
from corpus_assets_tests.faults.crashes import start
from corpus_assets_tests.operations.conftest import free_ports
from corpus_assets_tests.orchestration.test_web_server import (
    eventually,
    launch_corpus_build,
    serving,
    status_of_run,
)
from corpus_assets_tests.project import ILLEGAL, games
from corpus_assets_tests.web.pages import byte_tokenizer, declare_all, page, write_pages

pytestmark = [pytest.mark.slow, pytest.mark.dagster]
# Each call notes its process, and waits until the test lets it go on.
GATE = """
import os, pathlib, time
def passes(documents):
    here = pathlib.Path(__file__).parent
    (here / f"entered-{os.getpid()}").touch()
    while not (here / "open").exists():
        time.sleep(0.05)
    return [True] * len(documents)
"""


@pytest.fixture
def cluster(tmp_path_factory):
    (port,), folder = free_ports(1), tmp_path_factory.mktemp("dask")
    address, alone = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    alone += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", folder]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *alone], cwd=folder, stderr=subprocess.DEVNULL
        )
        for command in (["scheduler", "--port", str(port)], worker, worker)
    ]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_rows_are_those_of_a_local_build_though_a_worker_is_killed(project, cluster):
    address, workers = cluster
    for shard in range(4):
        write_pages(project, f"web/{shard}", [page(shard + n) for n in range(20)] + ["Dropped."])
    project.write("in.pgn", games(300) + ILLEGAL)
    project.write("t.json", byte_tokenizer())
    project.write("gate.py", GATE)
    web = {
        "clean": {"steps": ["c4", "gopher", "gate.py:passes"]},
        "dedup": {},
        "tokens": {"tokenizer": "t.json"},
    }
    declare_all(
        project, web={"path": "web/*", **web}, s={"kind": "pgn", "path": "in.pgn", "shards": 3}
    )
    local = (project.folder / "corpus.toml").read_text()
    project.write("corpus.toml", f'{local}\n[compute]\ndask = "{address}"\n')

    build = start(project, "build")
    try:
        eventually(lambda: len(list(project.folder.glob("entered-*"))) == 2 or build.poll())
        entered = {path.name for path in project.folder.glob("entered-*")}
        assert entered == {f"entered-{worker.pid}" for worker in workers}, "not two at once"
        workers[0].kill()
        project.write("open", "")
        out, err = build.communicate(timeout=240)
    finally:
        build.kill()
    assert build.returncode == 0, out + err
    assert f"entered-{build.pid}" not in os.listdir()

    def published():
        return [
            manifest.model_dump(exclude={"built_at", "checks"})
            for manifest in project.lake.manifests()
        ]

    assert project.corpus("verify").code == 0
    on_the_cluster = published()
    project.write("corpus.toml", local)
    shutil.rmtree(project.lake.root)
    project.rebuilt()
    assert on_the_cluster == published()


def test_users_tables_are_those_of_a_local_build(project, cluster):
    declare_every_sort(project, f'[compute]\ndask = "{cluster[0]}"\n')
    ran = project.corpus("build")
    assert ran.code == 0, ran.err
    on_the_cluster = every_sorts_rows(project)
    project.write("mine.py", EVERY_FUNCTION.replace('"."', "1 / 0"))
    assert 'mine.py", line 5, in score' in project.corpus("build", "web").err
    shutil.rmtree(project.lake.root)
    declare_every_sort(project)
    project.rebuilt()
    assert every_sorts_rows(project) == on_the_cluster


def test_dagster_asset_uses_the_cluster_and_hears_of_failures(project, cluster, monkeypatch):
    project.write("in/good", games(3))
    project.write("in/bad", ILLEGAL)
    project.declare("in/*", top={"compute": {"dask": cluster[0]}})
    assert project.materialize('key:"s/*"', "good").code == 0
    ran = project.corpus("build")
    assert (ran.code, "every record is malformed" in ran.err) == (1, True)
    assert project.column("select count(*) from s.positions") == [9]
    monkeypatch.setattr(cluster_module, "code_stamp", lambda: "another")
    assert "another version" in project.corpus("build").err


def test_a_scheduler_that_is_not_there_gets_a_sentence(project, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 1)
    project.write("in", games(1))
    project.declare("in", top={"compute": {"dask": f"tcp://127.0.0.1:{free_ports(1)[0]}"}})
    ran = project.corpus("build")
    assert (ran.code, "No Dask scheduler answers" in ran.err) == (1, True)


def test_a_launch_from_the_ui_with_a_url_a_lake_on_s3_and_dask(project, site, bucket, request):
    address, _ = request.getfixturevalue("cluster")  # after `bucket`, for its variables
    for month in ("2023-01", "2023-02"):
        site.publish_month(month, games(5, month), 5)
    path = site.url + "/lichess_db_standard_rated_{month}.pgn.zst"
    top = {"lake": str(bucket), "compute": {"dask": address}}
    project.declare(path, months="2023-01..2023-02", tables=["positions", "openings"], top=top)
    with serving(["corpus_assets", "ui"]) as ask:
        run_id = launch_corpus_build(ask)
        assert eventually(lambda: status_of_run(ask, run_id), 240) == "SUCCESS"
        nodes = ask("{ assetNodes { assetMaterializations { runId } } }")["assetNodes"]
        runs = [event["runId"] for node in nodes for event in node["assetMaterializations"]]
        assert runs == [run_id] * 9
    assert project.column("select count(*) from s.positions") == [30]
    assert not (project.folder / "lake").exists()
    with Client(address, set_as_default=False) as client:
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 9
