"""The job `corpus_build`, and the one run that `corpus build` launches of it."""

from collections import Counter

import dagster as dg
import pytest

from corpus_assets import corpus_definitions
from corpus_assets.config import load_config
from corpus_assets.orchestration.instance import open_instance
from corpus_assets_tests.project import ILLEGAL, games
from corpus_assets_tests.web.pages import declare_all, page, write_pages


def build(**config):
    job = corpus_definitions().resolve_job_def("corpus_build")
    return job.execute_in_process({"ops": {"corpus_due": {"config": config}}}, raise_on_error=False)


def materialized(result):
    events = result.get_asset_materialization_events()
    return [(".".join(event.asset_key.path), event.partition or "") for event in events]


def why(result):
    (failure,) = result.get_step_failure_events()
    return failure.step_failure_data.error.message


@pytest.fixture
def two_sources(project):
    for shard in range(2):
        write_pages(project, f"web/{shard}", [page(shard), page(9)])
        project.write(f"2023-0{shard + 1}/{shard}.pgn", games(2, str(shard)))
    chess = {"kind": "pgn", "path": "{month}", "months": "2023-01..2023-02"}
    declare_all(project, web={"path": "web/*", "dedup": {}, "words": {}}, s=chess)
    return project


def test_one_run_gives_each_partition_its_materialization_version_and_checks(two_sources):
    result = build()
    status = two_sources.status()
    fresh = [(name, key) for name, table in status.items() for key in table["fresh"]]
    assert (result.success, Counter(materialized(result))) == (True, Counter(fresh))
    assert not any(table["missing"] or table["stale"] for table in status.values())
    assert ("s.games", "2023-02|1.pgn") in fresh
    digests = {
        (m.address.table_id, m.address.partition.key): m.digest
        for m in two_sources.lake.manifests()
    }
    events = result.get_asset_materialization_events()
    versions = [e.materialization.tags["dagster/data_version"] for e in events]
    assert dict(zip(materialized(result), versions, strict=True)) == digests
    checks = result.get_asset_check_evaluations()
    counted = [
        (".".join(e.asset_key.path), e.partition or "") for e in checks if e.check_name == "counts"
    ]
    assert sorted(counted) == sorted(pair for pair in fresh if not pair[0].endswith(".raw"))
    assert all(check.passed for check in checks)
    assert materialized(again := build()) == []
    assert again.success


@pytest.mark.slow
def test_its_config_names_sources_partitions_and_force(two_sources):
    assert {name.partition(".")[0] for name, _ in materialized(build(sources=["s"]))} == {"s"}
    forced = build(sources=["s.games"], partitions=["2023-01"], force=True)
    assert materialized(forced) == [("s.games", "2023-01|0.pgn")]
    assert "webb" in why(build(sources=["webb"]))


@pytest.mark.slow
def test_each_materialization_counts_its_own_rows_and_those_of_its_whole_table(project):
    def counts(**config):
        events = build(**config).get_asset_materialization_events()
        shown = [e.materialization.metadata for e in events if e.asset_key.path[1] != "raw"]
        names = "dagster/partition_row_count", "dagster/row_count"
        return [tuple(own[name].value if name in own else None for name in names) for own in shown]

    project.write("in/a", "one\ntwo\n")
    project.write("in/b", "three\n")
    project.declare("in/*", {"tables": {"s": {"t": {"sql": "from s.documents"}}}}, kind="text")
    assert counts(sources=["s.documents"], partitions=["a"]) == [(2, 2)]
    assert counts() == [(1, 3), (None, 3)]
    project.write("in/a", "one\n")
    assert counts() == [(1, 2), (None, 2)]


def test_it_goes_on_past_a_failure_and_then_fails(project):
    project.write("in/a", ILLEGAL)
    project.write("in/b", games(1))
    project.declare("in/*")
    result = build()
    assert "s.games a: check `reject_rate` failed" in why(result)
    assert {name for name, key in materialized(result) if key == "a"} == {"s.raw"}
    assert project.status()["s.positions"]["fresh"] == ["b"]
    project.declare("nothing/*")
    assert "no file matches nothing/*" in why(build())


@pytest.mark.slow
def test_corpus_build_launches_one_run_that_names_its_job_and_its_arguments(project):
    for name in "abc":
        project.write(f"in/{name}", games(1, name))
    project.declare("in/*")
    assert project.corpus("build", "s.games", "--jobs", "2").code == 0
    with open_instance(load_config()) as instance:
        (run,) = instance.get_runs()
        assert instance.get_materialized_partitions(dg.AssetKey(["s", "games"])) == set("abc")
    assert (run.is_success, run.job_name) == (True, "corpus_build")
    assert run.remote_job_origin.location_name == "corpus_assets.definitions"
    assert run.run_config["ops"] == {"corpus_due": {"config": {"sources": ["s.games"]}}}
    assert run.run_config["resources"] == {"corpus_compute": {"config": {"jobs": 2}}}
    dg.validate_run_config(corpus_definitions().resolve_job_def("corpus_build"), run.run_config)
