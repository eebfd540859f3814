"""A tiny lake of each released format, which every later version must open. Never rebuild one."""

import json
import shutil
from pathlib import Path

import pytest

from corpus_assets.lake.manifest import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def frozen(project, request):
    shutil.copytree(Path(__file__).with_name(f"format_{request.param}"), ".", dirs_exist_ok=True)
    return project


def assert_whole(project):
    """Later versions may add columns."""
    for view, rows in json.loads(Path("expected.json").read_text()).items():
        query = f"select {', '.join(rows[0])} from {view}"
        assert json.loads(project.corpus("sql", query, "--format", "json").out) == rows


def test_it_opens_without_its_inputs(frozen):
    shutil.rmtree("in")
    assert_whole(frozen)
    assert frozen.corpus("verify").out.startswith("11 partitions intact")


def test_its_tables_are_still_fresh(frozen):
    assert {name.split()[0].partition(".")[2] for name in frozen.rebuilt()} <= {
        "raw"
    }  # of new times
    assert_whole(frozen)


def test_the_text_stages_are_still_fresh(project):
    shutil.copytree(Path(__file__).with_name("format_1_stages"), ".", dirs_exist_ok=True)
    assert {name.split()[0].partition(".")[2] for name in project.rebuilt()} <= {"raw"}
    assert [len(table["fresh"]) for table in project.status().values()] == [1] * 14
    assert project.column("select reason from web.duplicates") == ["exact", "contaminated"]
