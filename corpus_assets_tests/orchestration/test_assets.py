import os
import shutil

import dagster as dg
import pytest

from corpus_assets.config import load_config
from corpus_assets.orchestration.instance import open_instance
from corpus_assets.orchestration.project import build_definitions
from corpus_assets_tests.pipeline.damage import drop_row, flip_byte, retype_column
from corpus_assets_tests.project import ILLEGAL, games

GAMES = dg.AssetKey(["s", "games"])


def run(partition, **options):
    job = build_definitions(load_config()).resolve_implicit_global_asset_job_def()
    return job.execute_in_process(partition_key=partition, raise_on_error=False, **options)


def materialized(result):
    return [event.asset_key.path[1] for event in result.get_asset_materialization_events()]


def test_definitions_load_also_for_a_source_without_files(project):
    project.write("corpus.toml", '[sources.none]\nkind = "pgn"\npath = "*.pgn"\n')
    dg.Definitions.validate_loadable(build_definitions(load_config()))
    project.declare("{month}/{shard}", months="2023-01..2023-02", shards=2)
    graph = build_definitions(load_config()).resolve_asset_graph()
    assert graph.get(dg.AssetKey(["s", "positions"])).parent_keys == {GAMES}
    (shared,) = {node.partitions_def for node in graph.asset_nodes}
    assert shared.get_partition_keys()[:2] == ["2023-01|00000", "2023-01|00001"]


def test_rejects_warn_and_checks_are_recorded_for_their_partition(project):
    project.write("a", games(3) + ILLEGAL)
    project.declare("a", months="2023-01")
    result = run("2023-01")
    assert result.success
    assert materialized(result) == ["raw", "games", "positions"]
    evaluations = result.get_asset_check_evaluations()
    assert {evaluation.partition for evaluation in evaluations} == {"2023-01"}
    assert len(evaluations) == 10
    (failed,) = (evaluation for evaluation in evaluations if not evaluation.passed)
    assert (failed.check_name, failed.severity) == ("clean_input", dg.AssetCheckSeverity.WARN)
    metadata = result.asset_materializations_for_node("s__games")[0].metadata
    assert (metadata["records_read"].value, metadata["rejected/illegal_move"].value) == (4, 1)


def test_a_partition_that_fails_a_check_is_not_materialized(project):
    project.write("a", ILLEGAL)
    project.declare("a")
    result = run("a")
    assert not result.success
    assert materialized(result) == ["raw"]
    assert "reject_rate" in {
        e.check_name for e in result.get_asset_check_evaluations() if not e.passed
    }


def test_a_table_says_which_upstream_to_materialize_first(project):
    project.write("a", games(1))
    project.declare("a")
    assert not run("a", asset_selection=[GAMES]).success
    assert "s.raw a, which has not been built" in project.status()["s.games"]["errors"]["a"]


def test_a_month_and_shard_without_a_file_is_skipped(project):
    project.write("2023-01/a.pgn", games(1))
    project.write("2023-02/b.pgn", games(1))
    project.declare("{month}", months="2023-01..2023-02")
    result = run("2023-01|b.pgn")
    assert (result.success, materialized(result)) == (True, [])


def test_checks_alone_build_nothing(project):
    project.write("a", games(3))
    project.declare("a")
    project.rebuilt()
    drop_row(*project.parquet_files("games"))
    job = dg.define_asset_job("checks", dg.AssetSelection.checks_for_assets(GAMES))
    definitions = dg.Definitions.merge(build_definitions(load_config()), dg.Definitions(jobs=[job]))
    for tags in ({"dagster/partition": "a"}, {}):
        result = definitions.resolve_job_def("checks").execute_in_process(
            tags=tags, raise_on_error=False
        )
        failed = {e.check_name for e in result.get_asset_check_evaluations() if not e.passed}
        assert (failed, materialized(result)) == ({"counts", "checksums"}, [])


@pytest.mark.parametrize(
    ("damage", "check"), [(retype_column, "schema"), (drop_row, "counts"), (flip_byte, "checksums")]
)
def test_dagster_asset_exits_non_zero_for_a_damaged_table(project, damage, check):
    project.write("a", games(30))
    project.declare("a")
    project.rebuilt()
    damage(*project.parquet_files("positions"))
    ran = project.materialize('key:"s/*"', "a")
    assert ran.code == 1
    assert f"check `{check}` failed" in ran.err
    assert project.status()["s.positions"]["failed"] == ["a"]
    assert project.rebuilt() == ["s.positions a"]


@pytest.mark.slow
def test_dagster_asset_and_corpus_build_see_each_others_work(project):
    for name in "ab":
        project.write(f"in/{name}", games(3, name))
    project.declare("in/*")
    assert project.corpus("build", "--partition", "a").code == 0
    shared_home = os.environ | {"DAGSTER_HOME": str(project.folder / ".dagster")}
    before = project.lake.manifests()
    assert project.materialize('key:"s/*"', "a", shared_home).code == 0
    assert project.lake.manifests() == before
    assert project.materialize('key:"s/*"', "b", shared_home).code == 0
    assert "Nothing to do" in project.corpus("build").out
    with open_instance(load_config()) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True] * 3


def test_a_deleted_dagster_database_learns_the_lake_again(project):
    project.write("in/a", games(1))
    project.declare("in/*")
    project.corpus("build")
    shutil.rmtree(".dagster")
    project.write("in/b", games(2))
    assert project.corpus("build").code == 0
    with open_instance(load_config()) as instance:
        assert instance.get_materialized_partitions(GAMES) == {"a", "b"}
        assert len(instance.get_runs()) == 1
