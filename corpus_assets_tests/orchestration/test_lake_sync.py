"""What Dagster shows after a tick of the lake's sensor, asked as its UI asks."""

import json
import shutil
from pathlib import Path

import dagster as dg
import pytest
from dagster_graphql.test.utils import define_out_of_process_context, execute_dagster_graphql

from corpus_assets import corpus_definitions
from corpus_assets.config import load_config
from corpus_assets.orchestration.build_job import build_job
from corpus_assets.orchestration.home import dagster_home
from corpus_assets.orchestration.lake_sync import sync_with_lake
from corpus_assets.orchestration.partitions import partitions_definition
from corpus_assets.orchestration.resources import resources_for
from corpus_assets_tests.project import ILLEGAL, games

SHOWN = """query ($path: [String!]!, $keys: [String!]) {
  assetNodeOrError(assetKey: {path: $path}) { ... on AssetNode {
    staleStatusByPartition(partitions: $keys)
    assetChecksOrError { ... on AssetChecks { checks {
      name
      executionForLatestMaterialization { status }
      partitionStatuses { ... on AssetCheckDefaultPartitionStatuses { succeededPartitions } }
    } } }
  } }
}"""


class Dagster:
    def __init__(self, instance, project):
        self.instance, self.project, self.synced = instance, project, {}

    def build(self):
        config = load_config()
        options = {"instance": self.instance, "resources": resources_for(config)}
        return build_job(config).execute_in_process(raise_on_error=False, **options).success

    def tick(self):
        """Do the sensor's work, and count the materializations, observations and failed runs."""
        before = self.size()
        sync_with_lake(load_config(), self.instance, self.synced, seconds=600)
        return self.size() - before

    def size(self):
        fetches = self.instance.fetch_materializations, self.instance.fetch_observations
        keys = self.instance.get_asset_keys()
        events = sum(len(fetch(key, limit=999).records) for fetch in fetches for key in keys)
        return events + self.instance.get_runs_count(dg.RunsFilter(job_name="corpus_build"))

    def check(self, table, name="up_to_date"):
        key = dg.AssetCheckKey(dg.AssetKey(["s", table]), name)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation

    def listed(self, table):
        rows = [row.data for row in self.check(table).metadata["partitions"].records]
        return {row.get("partition"): (row["state"], row.get("why", "")) for row in rows}

    def colours(self, table):
        key = dg.AssetKey(["s", table])
        partitions = partitions_definition(self.project.listing())
        keys = partitions.get_partition_keys()
        shown = self.instance.get_status_by_partition(key, keys, partitions)
        return {name: status and status.name for name, status in shown.items()}

    def observed(self, table, key):
        own = dg.AssetRecordsFilter(dg.AssetKey(["s", table]), asset_partitions=[key])
        (record,) = self.instance.fetch_observations(own, limit=1).records
        return {name: value.value for name, value in record.asset_observation.metadata.items()}


@pytest.fixture
def dagster(project):
    project.write("in/2020/spring", games(2))
    project.write("in/b", games(3, "b"))
    project.declare("in/**/*")
    with dg.DagsterInstance.ephemeral() as instance:
        yield Dagster(instance, project)


@pytest.fixture
def stored(dagster):
    """The instance of `corpus build`, for the same project."""
    with dg.DagsterInstance.local_temp(str(dagster_home(load_config()))) as instance:
        yield instance


SPRING = "2020%2Fspring"


@pytest.mark.slow
def test_a_changed_file_shows_as_stale_until_it_is_built(project, dagster):
    assert dagster.build()
    assert (dagster.tick(), dagster.check("games").passed) == (0, True)
    project.write("in/2020/spring", games(4))
    assert dagster.tick() == 3
    why = "in/2020/spring changed"
    assert project.status()["s.games"]["reasons"] == {SPRING: [why]}
    assert dagster.listed("games") == {SPRING: ("stale", why), "b": ("fresh", "")}
    assert dagster.observed("games", SPRING) == {
        "state": "stale",
        "why": why,
        "file": "2020/spring",
    }
    assert (dagster.check("games").passed, dagster.check("games").severity.value) == (False, "WARN")
    assert dagster.tick() == 0
    assert dagster.build()
    assert (dagster.check("positions").description, dagster.tick()) == ("2 fresh", 0)


def test_a_setting_that_is_changed_back_shows_as_fresh_again(project, dagster):
    def version():
        return (
            corpus_definitions()
            .resolve_assets_def(["s", "positions"])
            .get_asset_spec()
            .code_version
        )

    dagster.build()
    before = version()
    project.declare("in/**/*", positions={"skip_plies": 1})
    dagster.tick()
    assert "`skip_plies` changed" in dagster.listed("positions")["b"][1]
    assert (dagster.check("games").passed, version() == before) == (True, False)
    project.declare("in/**/*")
    dagster.tick()
    assert dagster.observed("positions", "b")["state"] == "fresh"
    assert (dagster.check("positions").passed, version()) == (True, before)


@pytest.mark.slow
@pytest.mark.parametrize("deleted", ["lake/s/positions", "lake"])
def test_deleted_tables_turn_red_and_green_again_once_built_elsewhere(project, dagster, deleted):
    dagster.build()
    shutil.rmtree(deleted)
    dagster.tick()
    assert dagster.colours("positions") == {SPRING: "FAILED", "b": "FAILED"}
    assert dagster.check("positions").description == "2 gone"
    dagster.synced.clear()
    assert dagster.tick() == 0
    project.rebuilt()
    dagster.tick()
    assert dagster.colours("positions") == {SPRING: "MATERIALIZED", "b": "MATERIALIZED"}
    assert dagster.check("positions").passed


@pytest.mark.slow
def test_a_failure_is_red_once_whoever_built_it(project, dagster):
    project.declare("in/**/*", tables=["openings"])
    project.write("in/b", ILLEGAL)
    assert not dagster.build()
    assert dagster.colours("games") == {SPRING: "MATERIALIZED", "b": "FAILED"}
    dagster.tick()
    assert dagster.instance.get_runs_count() == 3  # the build, `games` and `openings`
    project.write("in/2020/spring", ILLEGAL)
    project.build()
    dagster.tick()
    assert dagster.colours("games") == {SPRING: "FAILED", "b": "FAILED"}
    assert "every record is malformed" in dagster.listed("games")[SPRING][1]
    marker = dagster.instance.get_runs(limit=1)[0]
    asked = {"sources": ["s.games"], "partitions": [SPRING]}
    assert (marker.run_config["ops"]["corpus_due"]["config"], dagster.tick()) == (asked, 0)


def test_what_is_restored_has_its_data_version_and_its_checks_results(project, dagster):
    project.write("in/b", games(3, "b") + ILLEGAL)
    project.rebuilt()
    assert dagster.tick() == 6
    own = dg.AssetRecordsFilter(dg.AssetKey(["s", "games"]), asset_partitions=["b"])
    (record,) = dagster.instance.fetch_materializations(own, limit=9).records
    manifest = project.lake.manifests("s", "games")[1]
    assert record.asset_materialization.tags["dagster/data_version"] == manifest.digest
    warning, counts = dagster.check("games", "clean_input"), dagster.check("games", "counts")
    assert (warning.passed, counts.passed) == (False, True)
    assert "1 illegal_move" in warning.metadata["problem"].value
    assert counts.target_materialization_data.storage_id == record.storage_id
    assert dagster.tick() == 0


def test_a_partition_is_restored_a_second_time_with_its_failing_rows(project, dagster):
    check = {"expect": "event <> 'b1'", "blocking": False}
    project.declare("in/b", {"checks": {"s": {"games": {"named": check}}}})
    for count in (2, 3):
        project.write("in/b", games(count, "b"))
        project.rebuilt()
        assert dagster.tick() == 3
        shown = dagster.check("games", "named").metadata
        assert shown["problem"].value == f"1 of its {count} rows does not meet `event <> 'b1'`:"
        (row,) = (record.data for record in shown["failing_rows"].records)
        assert (row["file"], row["event"]) == ("in/b", "b1")


@pytest.mark.slow
def test_each_partition_that_failed_before_it_was_built_has_its_reason(project, dagster):
    for number in range(21):
        project.write(f"bad/{number}", f"word{number}\n")
    check = {"expect": "text = ''"}
    project.declare("bad/*", {"checks": {"s": {"documents": {"empty": check}}}}, kind="text")
    assert not dagster.build()
    (marker,) = dagster.instance.get_runs(dg.RunsFilter(tags={"corpus/reports": "s.documents"}))
    log = dagster.instance.all_logs(marker.run_id)[-1].message
    assert all(f"text = word{number}" in log for number in range(21))
    why = "check `empty` failed: 1 of its 1 rows does not meet `text = ''`."
    assert dagster.listed("documents")["20"] == ("failed", why)


def test_the_sensor_remembers_in_its_cursor_what_it_has_reported(project, dagster):
    project.rebuilt()
    definitions, cursor = corpus_definitions(), None
    for _ in range(2):
        context = dg.build_sensor_context(dagster.instance, cursor, definitions=definitions)
        cursor = definitions.resolve_sensor_def("corpus_lake_sensor").evaluate_tick(context).cursor
        assert dagster.size() == 6
        assert sorted(json.loads(cursor)) == ["*", "s.games", "s.positions", "s.raw"]


def test_a_lake_of_the_first_release_is_restored_without_invented_checks(project):
    shutil.copytree(Path(__file__).parents[1] / "frozen/format_1", ".", dirs_exist_ok=True)
    with dg.DagsterInstance.ephemeral() as instance:
        assert Dagster(instance, project).tick()
        key = dg.AssetKey(["pages", "documents"])
        assert instance.get_materialized_partitions(key) == {"train-pages.jsonl"}
        counts = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(key, "counts"))
    assert counts is None


@pytest.mark.parametrize(
    ("job", "tags", "reported"),
    [("corpus_build", {}, 0), ("build_s", {"dagster/partition": "b"}, 3)],
)
def test_what_an_unfinished_run_will_report_is_left_to_it(project, dagster, job, tags, reported):
    run = dagster.instance.create_run_for_job(corpus_definitions().resolve_job_def(job), tags=tags)
    project.rebuilt()
    assert dagster.tick() == reported
    dagster.instance.report_run_failed(run)
    assert dagster.tick() == 6 - reported
    assert set(dagster.colours("positions").values()) == {"MATERIALIZED"}


@pytest.mark.slow
def test_dagsters_own_staleness_and_check_states_follow(project, stored):
    def shown():
        project.write("theirs.py", "from corpus_assets.definitions import defs")
        with define_out_of_process_context("theirs.py", "defs", stored) as context:
            asked = {"path": ["s", "positions"], "keys": [SPRING, "b"]}
            node = execute_dagster_graphql(context, SHOWN, asked).data["assetNodeOrError"]
        checks = {check["name"]: check for check in node["assetChecksOrError"]["checks"]}
        assert checks["counts"]["executionForLatestMaterialization"] == {"status": "SUCCEEDED"}
        assert sorted(checks["counts"]["partitionStatuses"]["succeededPartitions"]) == [SPRING, "b"]
        return node["staleStatusByPartition"]

    project.corpus("build")
    project.write("in/b", games(5, "b"))
    job = corpus_definitions().resolve_job_def("build_s")
    selection = [dg.AssetKey(["s", "positions"])]
    job.execute_in_process(instance=stored, partition_key="b", asset_selection=selection)
    assert shown() == ["FRESH", "FRESH"]
    project.declare("in/**/*", positions={"skip_plies": 1})
    project.corpus("build", "--partition", "b")
    assert shown() == ["STALE", "FRESH"]


def test_a_failure_is_forgotten_with_its_file(project, dagster):
    project.declare("other/*")
    project.write("other/bad", ILLEGAL)
    dagster.build()
    assert dagster.check("games").description == "1 failed"
    project.write("other/good", games(1))
    (project.folder / "other/bad").unlink()
    dagster.tick()
    assert (dagster.check("games").description, dagster.check("games").passed) == (
        "1 missing",
        True,
    )


def test_an_unfinished_run_of_another_job_holds_nothing_up(project, dagster):
    project.declare("in/**/*", tables=["openings"])
    dagster.instance.create_run_for_job(dg.GraphDefinition("train", node_defs=[]).to_job())
    project.rebuilt()
    assert dagster.tick() == 9


def test_a_tick_looks_closely_only_after_a_change(project, dagster):
    def looks():
        return sync_with_lake(load_config(), dagster.instance, dagster.synced, seconds=600)

    project.rebuilt()
    changes = [
        lambda: None,
        lambda: project.write("in/new.pgn", games(5)),
        lambda: min(project.lake.root.glob("s/games/*/*.parquet")).unlink(),
        lambda: dagster.instance.wipe_assets([dg.AssetKey(["s", "raw"])]),
    ]
    for change in changes:
        change()
        assert looks()
        looks()  # What it reported is a change too.
        assert not looks()
