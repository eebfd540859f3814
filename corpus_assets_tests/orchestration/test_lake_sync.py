"""What Dagster shows after a tick of the lake's sensor, asked as its UI asks."""

import shutil
from pathlib import Path

import dagster as dg
import pytest
from dagster_graphql.test.utils import define_out_of_process_context, execute_dagster_graphql

from corpus_assets import corpus_definitions
from corpus_assets.config import load_config
from corpus_assets.orchestration.home import dagster_home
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
    def __init__(self, instance):
        self.instance, self.cursor = instance, None

    def tick(self):
        """Returns how many materializations, observations and runs it has added."""
        definitions, before = corpus_definitions(), self.size()
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=definitions)
        sensor = definitions.resolve_sensor_def("corpus_lake_sensor")
        self.cursor = sensor.evaluate_tick(context).cursor
        return self.size() - before

    def size(self):
        fetches = self.instance.fetch_materializations, self.instance.fetch_observations
        keys = self.instance.get_asset_keys()
        events = sum(len(fetch(key, limit=999).records) for fetch in fetches for key in keys)
        return events + self.instance.get_runs_count()

    def check(self, table, name="up_to_date"):
        key = dg.AssetCheckKey(dg.AssetKey(["s", table]), name)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation

    def listed(self, table):
        rows = [row.data for row in self.check(table).metadata["partitions"].records]
        return {row.get("partition"): (row["state"], row.get("why", "")) for row in rows}

    def colours(self, table):
        key = dg.AssetKey(["s", table])
        partitions = corpus_definitions().resolve_assets_def(key).partitions_def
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
    with dg.DagsterInstance.local_temp(str(dagster_home(load_config()))) as instance:
        yield Dagster(instance)


SPRING = "2020%2Fspring"


def test_a_changed_file_shows_as_stale_until_it_is_built(project, dagster):
    assert project.corpus("build").code == 0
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
    assert project.corpus("build").code == 0
    assert (dagster.check("positions").description, dagster.tick()) == ("2 fresh", 0)


def test_a_setting_that_is_changed_back_shows_as_fresh_again(project, dagster):
    def version():
        return (
            corpus_definitions()
            .resolve_assets_def(["s", "positions"])
            .get_asset_spec()
            .code_version
        )

    project.corpus("build")
    before = version()
    project.declare("in/**/*", positions={"skip_plies": 1})
    dagster.tick()
    assert "`skip_plies` changed" in dagster.listed("positions")["b"][1]
    assert (dagster.check("games").passed, version() == before) == (True, False)
    project.declare("in/**/*")
    dagster.tick()
    assert dagster.observed("positions", "b")["state"] == "fresh"
    assert (dagster.check("positions").passed, version()) == (True, before)


@pytest.mark.parametrize("deleted", ["lake/s/positions", "lake"])
def test_deleted_tables_turn_red_and_green_again_once_built_elsewhere(project, dagster, deleted):
    project.corpus("build")
    shutil.rmtree(deleted)
    dagster.tick()
    assert dagster.colours("positions") == {SPRING: "FAILED", "b": "FAILED"}
    assert dagster.check("positions").description == "2 gone"
    dagster.cursor = None
    assert dagster.tick() == 0
    project.rebuilt()
    dagster.tick()
    assert dagster.colours("positions") == {SPRING: "MATERIALIZED", "b": "MATERIALIZED"}
    assert dagster.check("positions").passed


def test_a_failure_is_red_once_whoever_built_it(project, dagster):
    project.declare("in/**/*", tables=["openings"])
    project.write("in/b", ILLEGAL)
    assert project.corpus("build").code == 1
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


def test_a_lake_of_the_first_release_is_restored_with_its_checks(project):
    shutil.copytree(Path(__file__).parents[1] / "frozen/format_1_stages", ".", dirs_exist_ok=True)
    with dg.DagsterInstance.local_temp(str(dagster_home(load_config()))) as instance:
        assert Dagster(instance).tick()
        specs = corpus_definitions().resolve_assets_def(["web", "documents"]).check_specs
        records = {s.name: instance.get_latest_asset_check_evaluation_record(s.key) for s in specs}
    assert [name for name, record in records.items() if record is None] == []
    assert records["counts"].evaluation.passed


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
def test_dagsters_own_staleness_and_check_states_follow(project, dagster):
    def shown():
        project.write("theirs.py", "from corpus_assets.definitions import defs")
        with define_out_of_process_context("theirs.py", "defs", dagster.instance) as context:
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
    job.execute_in_process(instance=dagster.instance, partition_key="b", asset_selection=selection)
    assert shown() == ["FRESH", "FRESH"]
    project.declare("in/**/*", positions={"skip_plies": 1})
    project.corpus("build", "--partition", "b")
    assert shown() == ["STALE", "FRESH"]


def test_a_failure_is_forgotten_with_its_file(project, dagster):
    project.declare("other/*")
    project.write("other/bad", ILLEGAL)
    project.corpus("build")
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
    assert dagster.tick() == 7
