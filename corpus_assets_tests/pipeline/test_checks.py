from dataclasses import replace

import pytest

from corpus_assets.chess.tables.pgn_kind import GAMES, PGN
from corpus_assets.config import load_config
from corpus_assets.domains import domains
from corpus_assets.inputs.files import Inputs
from corpus_assets.pipeline.checks.context import CheckContext
from corpus_assets.pipeline.checks.running import checks_for, results_of
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.spec.batches import Derived
from corpus_assets.util.workers import Workers
from corpus_assets_tests.pipeline.damage import NOTICED_BY, drop_row, flip_byte
from corpus_assets_tests.project import ILLEGAL, POSITIONS, games


@pytest.fixture
def declared(project):
    project.write("a", games(30) + ILLEGAL * 2)
    project.declare("a")
    return project


def failed_checks(project, table):
    config, (manifest,) = load_config(), project.lake.manifests("s", table)
    folders, inputs = project.lake.folders(manifest.address), Inputs.of(config)
    graph = Graph.of(config, inputs, project.lake, ["s"])
    subject = CheckContext(inputs, project.lake, graph, manifest, folders, Workers(1))
    verdicts = results_of(checks_for(subject.listing.source, subject.table), subject)
    return {verdict.check.name for verdict in verdicts if verdict.blocks}


@pytest.mark.parametrize("table", ["games", "positions"])
@pytest.mark.parametrize("damage", NOTICED_BY)
def test_damage_fails_its_checks(declared, table, damage):
    declared.rebuilt()
    assert failed_checks(declared, table) == set()
    damage(*declared.parquet_files(table))
    assert failed_checks(declared, table) == NOTICED_BY[damage]


def test_a_lost_reject_fails_the_count(declared):
    declared.rebuilt()
    drop_row(*declared.lake.root.glob("_rejects/**/*.parquet"))
    assert "counts" in failed_checks(declared, "games")


def test_a_reader_that_loses_a_row_publishes_nothing(declared, monkeypatch):
    def lossy(stream, _):
        for parse in GAMES.method.read(stream, None):
            yield lambda parse=parse: parse()._replace(rows=parse().rows.slice(1))

    broken = replace(GAMES, method=replace(GAMES.method, read=lossy))
    monkeypatch.setitem(domains().kinds, "pgn", replace(PGN, tables=lambda _: (broken,)))
    assert "32 records were read, but the files hold 29 rows and 2 rejects" in declared.failure()
    assert declared.parquet_files() == []


def test_a_transform_that_loses_a_row_publishes_nothing(declared, monkeypatch):
    method = replace(
        POSITIONS.method,
        transform=lambda *given: Derived(POSITIONS.method.transform(*given).rows.slice(1)),
    )
    monkeypatch.setitem(
        domains().kinds,
        "pgn",
        replace(PGN, tables=lambda _: (GAMES, replace(POSITIONS, method=method))),
    )
    assert "90 records were read, but the files hold 89 rows" in declared.failure()
    assert declared.parquet_files("positions") == []


def test_nothing_is_derived_from_a_damaged_upstream_and_the_next_build_repairs_it(declared):
    declared.declare("a", tables=["games"])
    declared.rebuilt()
    flip_byte(*declared.parquet_files("games"))
    declared.declare("a")
    assert "has been altered" in declared.failure()
    assert declared.rebuilt() == ["s.games a", "s.positions a"]
