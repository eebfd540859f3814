"""Each undocumented use of Dagster, without any lake. A failure here means that Dagster changed."""

import re
from pathlib import Path

import dagster as dg
import pytest

from corpus_assets.orchestration import undocumented

KEY, MONTHS = dg.AssetKey("games"), dg.StaticPartitionsDefinition(["01", "02"])
CHECK = dg.AssetCheckKey(KEY, "counts")


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with dg.DagsterInstance.local_temp(str(tmp_path_factory.mktemp("home"))) as opened:
        yield opened


def latest(instance, key):
    return instance.fetch_materializations(key, limit=1).records[0]


def test_only_that_module_imports_from_inside_dagster():
    package = Path(undocumented.__file__).parents[1]
    private = re.compile(r"(from|import) (dagster\._|dagster_shared|alembic|sqlalchemy)")
    found = [path.name for path in package.rglob("*.py") if private.search(path.read_text())]
    assert found == ["undocumented.py"]


def test_a_run_names_its_location_and_its_step_logs_a_check_for_any_partition(instance):
    @dg.op
    def step(context: dg.OpExecutionContext):
        undocumented.step_logger(context)(dg.AssetCheckEvaluation(KEY, "own", True, partition="02"))
        raise dg.Failure(undocumented.location_of(context))

    job = dg.GraphDefinition("ours", node_defs=[step]).to_job(executor_def=dg.in_process_executor)
    with (
        undocumented.create_run(instance, job, "there") as run,
        pytest.raises(dg.Failure, match="there"),
    ):
        undocumented.execute(instance, job, run)
    stored = instance.get_run_by_id(run.run_id)
    repository = dg.Definitions().get_repository_def().name
    assert stored.remote_job_origin.repository_origin.get_label() == f"{repository}@there"
    assert stored.status == dg.DagsterRunStatus.FAILURE
    assert undocumented.latest_result(instance, dg.AssetCheckKey(KEY, "own"))[1].partition == "02"
    assert undocumented.location_of(dg.build_sensor_context()) is None
    assert (undocumented.home_of(instance) / "history").is_dir()


def test_a_failed_run_that_only_planned_a_partition_turns_it_red(instance):
    planned = dg.asset(name="planned", partitions_def=MONTHS)(lambda: None)
    job = dg.Definitions([planned], jobs=[dg.define_asset_job("j")]).resolve_job_def("j")
    with undocumented.create_run(instance, job, tags={"dagster/partition": "02"}) as run:
        undocumented.fail_run(instance, run, "Why.")
    shown = instance.get_status_by_partition(planned.key, ["01", "02"], MONTHS)
    assert (shown["01"], shown["02"].name) == (None, "FAILED")
    assert undocumented.last_run_id(instance, planned.key) == run.run_id


def test_a_partitions_check_is_reported_twice_outside_runs_and_stays_current(instance):
    assert undocumented.latest_result(instance, CHECK) == (0, None)
    for passed in (False, True):
        log = undocumented.runless_logger(instance)
        log(dg.AssetMaterialization(KEY, partition="01"))
        target = undocumented.check_target(latest(instance, KEY))
        log(dg.AssetCheckEvaluation(KEY, "counts", passed, None, target, partition="01"))
        assert undocumented.latest_result(instance, CHECK)[1].passed == passed
    (shown,) = instance.event_log_storage.get_asset_check_partition_info([CHECK])
    assert (shown.partition_key, shown.is_current) == ("01", True)
    assert undocumented.built_keys(instance, KEY) == {"01"}


def test_our_version_tags_are_those_that_dagster_writes(instance):
    first = dg.asset(name="first")(lambda: dg.MaterializeResult(data_version=dg.DataVersion("d")))
    second = dg.asset(name="second", deps=[first], code_version="c")(lambda: None)
    dg.materialize([first, second], instance=instance)
    ours = undocumented.input_tags(first.key, latest(instance, first.key))
    assert "d" in ours.values()
    theirs = undocumented.tags_of(latest(instance, second.key))
    assert (ours | {undocumented.CODE_VERSION: "c"}).items() <= theirs.items()
