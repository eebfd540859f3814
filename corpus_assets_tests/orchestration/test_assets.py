import os
import signal
from collections import Counter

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
    assert Counter(e.partition or e.check_name for e in evaluations) == {
        "2023-01": 10,
        "up_to_date": 3,
    }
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


POSITIONS = dg.AssetKey(["s", "positions"])


@pytest.mark.slow
def test_a_table_first_brings_its_partitions_upstream_up_to_date(project):
    project.write("in/a", games(1))
    project.write("in/b", games(1, "b"))
    project.declare("in/*")
    for count in (1, 2):  # missing, and then stale
        project.write("in/a", games(count))
        result = run("a", asset_selection=[POSITIONS])
        assert (result.success, materialized(result)) == (True, ["raw", "games", "positions"])
        assert project.column("select count(*) from s.positions") == [3 * count]
        assert [table["fresh"] for table in project.status().values()] == [["a"]] * 3
        checked = {e.asset_key for e in result.get_asset_check_evaluations() if e.partition == "a"}
        assert checked == {GAMES, POSITIONS}
    assert materialized(run("a", asset_selection=[POSITIONS])) == ["positions"]


def test_a_failed_table_is_retried_alone_once_its_file_is_mended(project):
    project.write("a", ILLEGAL)
    project.declare("a")
    (failure,) = run("a", asset_selection=[POSITIONS]).get_step_failure_events()
    assert "s.games a: check `reject_rate` failed" in failure.step_failure_data.error.message
    project.write("a", games(2))
    assert run("a", asset_selection=[GAMES]).success
    assert project.status()["s.games"]["fresh"] == ["a"]


@pytest.mark.parametrize(("table", "key"), [("vocabulary", None), ("word_sequences", "a")])
def test_a_table_that_needs_other_partitions_names_the_job_for_them(project, table, key):
    for name in "ab":
        project.write(f"in/{name}", f"{name} word\n")
    project.declare("in/*", kind="text", words={})
    project.rebuilt()
    project.write("in/b", "another text\n")
    before = project.lake.manifests()
    (failure,) = run(key, asset_selection=[dg.AssetKey(["s", table])]).get_step_failure_events()
    message = failure.step_failure_data.error.message
    assert "not fresh: s.raw b, s.documents b" in message
    assert "corpus_build" in message
    assert project.lake.manifests() == before


def test_resources_have_the_settings_of_corpus_toml_and_a_run_can_change_them(project):
    project.write("a", games(1))
    project.declare("a", top={"fetch": {"retries": 7}, "compute": {"max_runs": 3}})
    resources = build_definitions(load_config()).resources
    assert all(isinstance(resource, dg.ConfigurableResource) for resource in resources.values())
    assert (resources["corpus_inputs"].retries, resources["corpus_compute"].max_runs) == (7, 3)
    changed = {"corpus_lake": {"location": "other"}, "corpus_compute": {"jobs": 1}}
    config = {"resources": {name: {"config": own} for name, own in changed.items()}}
    assert run("a", run_config=config).success
    assert (project.lake.manifests(), len(list(project.folder.glob("other/s/*/a/*")))) == ([], 2)


def test_a_month_and_shard_without_a_file_is_skipped(project):
    project.write("2023-01/a.pgn", games(1))
    project.write("2023-02/b.pgn", games(1))
    project.declare("{month}", months="2023-01..2023-02")
    result = run("2023-01|b.pgn")
    assert (result.success, materialized(result)) == (True, [])


def test_checks_alone_build_nothing_and_name_each_partition(project):
    for name in "ab":
        project.write(f"in/{name}", games(3, name))
    project.declare("in/*")
    project.rebuilt()
    drop_row(project.parquet_files("games")[0])
    job = dg.define_asset_job("checks", dg.AssetSelection.checks_for_assets(GAMES))
    definitions = dg.Definitions.merge(build_definitions(load_config()), dg.Definitions(jobs=[job]))
    for tags, checked in [({"dagster/partition": "a"}, {"a"}), ({}, {"a", "b"})]:
        result = definitions.resolve_job_def("checks").execute_in_process(
            tags=tags, raise_on_error=False
        )
        results = result.get_asset_check_evaluations()
        failed = {(e.check_name, e.partition) for e in results if not e.passed}
        assert failed == {("counts", "a"), ("checksums", "a"), ("up_to_date", None)}
        assert {e.partition for e in results if e.check_name == "schema"} == checked
        assert (result.success, materialized(result)) == (False, [])


def thirty_games(project):
    project.write("a", games(30))
    project.declare("a")


@pytest.mark.parametrize(
    ("damage", "check"), [(retype_column, "schema"), (drop_row, "counts"), (flip_byte, "checksums")]
)
def test_materializing_a_damaged_table_fails_and_the_next_build_repairs_it(project, damage, check):
    damage(*project.share(thirty_games).parquet_files("positions"))
    (failure,) = run("a", asset_selection=[POSITIONS]).get_step_failure_events()
    assert f"check `{check}` failed" in failure.step_failure_data.error.message
    assert project.status()["s.positions"]["failed"] == ["a"]
    assert project.rebuilt() == ["s.positions a"]


@pytest.mark.slow
def test_dagster_asset_exits_non_zero_for_a_damaged_table(project):
    flip_byte(*project.share(thirty_games).parquet_files("positions"))
    ran = project.materialize('key:"s/*"', "a")
    assert (ran.code, "check `checksums` failed" in ran.err) == (1, True)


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


# The build is killed as it is about to tell Dagster of the `games` that it has just published.
KILLED_PAST_A_COMMIT = """
import os, pathlib, signal, sys
from corpus_assets.cli.main import main

manifest = pathlib.Path("lake/_manifests/s/games/a.json")
read = lambda: manifest.exists() and manifest.read_bytes()
before = read()

def kill(event, arguments):
    if event == "sqlite3.connect" and read() != before:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
sys.argv = ["corpus", "build"]
main()
"""


@pytest.mark.slow
def test_a_build_after_two_kills_just_past_a_commit_restores_the_checks(project):
    project.declare("a", tables=["games"])
    for count in (1, 2):
        project.write("a", games(count))
        assert project.python(KILLED_PAST_A_COMMIT).code == -signal.SIGKILL
    ran = project.corpus("build")
    assert ran.code == 0, ran.err
    with open_instance(load_config()) as instance:
        (latest,) = instance.fetch_materializations(GAMES, limit=1).records
        result = instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(GAMES, "counts")
        )
    assert latest.asset_materialization.metadata["dagster/row_count"].value == 2
    assert result.evaluation.target_materialization_data.storage_id == latest.storage_id


@pytest.mark.slow
def test_a_new_dagster_database_learns_the_lake(project):
    project.write("in/a", games(1))
    project.declare("in/*")
    project.rebuilt()
    project.write("in/b", games(2))
    assert project.corpus("build").code == 0
    with open_instance(load_config()) as instance:
        assert instance.get_materialized_partitions(GAMES) == {"a", "b"}
        assert [r.job_name for r in instance.get_runs()] == ["corpus_build", "corpus_found_in_lake"]
