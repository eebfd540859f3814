"""Users' tables as Dagster sees them."""

import dagster as dg
import pytest

from corpus_assets import corpus_definitions
from corpus_assets_tests.custom.projects import declare, declare_every_sort, query


def test_they_are_assets_with_lineage_partitions_checks_and_jobs(project):
    declare_every_sort(project)
    definitions = corpus_definitions()
    dg.Definitions.validate_loadable(definitions)
    specs = {"/".join(spec.key.path): spec for spec in definitions.resolve_all_asset_specs()}
    for name, upstream, partitions in [
        ("s/upsets", "s/games", 2),
        ("stats/players", "s/games", None),
        ("surprises/games", "s/upsets", 2),
        ("web/scored", "web/documents", 3),
        ("good/documents", "web/scored", 3),
    ]:
        assert [dep.asset_key.to_user_string() for dep in specs[name].deps] == [upstream]
        own = specs[name].partitions_def
        assert (own and len(own.get_partition_keys())) == partitions
    lineage = specs["stats/players"].metadata["dagster/column_lineage"].deps_by_column
    assert [dep.column_name for dep in lineage["white"]] == ["white"]
    assert "white_elo" in [dep.column_name for dep in lineage["elo"]]
    checks = definitions.resolve_assets_def(["s", "upsets"]).check_specs
    assert {check.name for check in checks if check.blocking} == {
        "schema",
        "counts",
        "checksums",
        "rated",
    }
    assert {job.name for job in definitions.jobs} == {
        *("build_s", "build_web", "build_stats", "build_surprises", "build_notes", "build_good"),
        *("build_good__duplicate_groups", "build_good__tokens", "corpus_build"),
    }


def test_a_failed_check_is_an_asset_check_and_no_materialization(chess):
    checks = "[checks.s.t.never]\nexpect = 'false'\n"
    checks += "[checks.s.t.soft]\nexpect = 'false'\nblocking = false"
    query(chess, "from s.games", partitioned=True, more=checks)
    job = corpus_definitions().resolve_job_def("build_s")
    result = job.execute_in_process(partition_key="2023-01", raise_on_error=False)
    failed = {
        e.check_name: e.severity.value for e in result.get_asset_check_evaluations() if not e.passed
    }
    assert failed.items() >= {"never": "ERROR", "soft": "WARN"}.items()
    assert [e.asset_key.path[1] for e in result.get_asset_materialization_events()] == [
        "raw",
        "games",
        "positions",
    ]


@pytest.mark.slow
def test_dagster_asset_builds_a_partition_that_reads_another_source_whole(chess):
    sql = "select month, (select count(*) from all_.games) as n from s.games limit 1"
    declare(chess, '[sources.all_]\nfrom = "s.games"\ntables = ["games"]')
    assert chess.materialize('key:"s/*" or key:"all_/*"', "2023-01").code == 0
    chess.rebuilt()
    query(chess, sql, partitioned=True, more='[sources.all_]\nfrom = "s.games"\ntables = ["games"]')
    ran = chess.materialize("s/t", "2023-02")
    assert ran.code == 0, ran.err
    assert chess.rows("from s.t") == [("2023-02", 80)]
