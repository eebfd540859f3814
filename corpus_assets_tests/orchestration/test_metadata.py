"""What Dagster is told of every asset, and our definitions inside another project."""

import base64
import re
import subprocess
import sys
from xml.etree import ElementTree

import dagster as dg
import pytest

from corpus_assets import corpus_definitions
from corpus_assets_tests.exports.test_formats import SCORED
from corpus_assets_tests.project import ILLEGAL, games
from corpus_assets_tests.web.pages import byte_tokenizer, declare_all, page, write_pages

THEIRS = """
import pathlib
import dagster as dg
from corpus_assets import Corpus, corpus_definitions

@dg.asset(deps=[["s", "games"]])
def model():
    ((count,),) = Corpus("data/corpus.toml").sql("select count(*) from s.games").fetchall()
    pathlib.Path("model").write_text(str(count))

defs = dg.Definitions([model], executor=dg.multiprocess_executor)
defs = dg.Definitions.merge(defs, corpus_definitions("data/corpus.toml"))
"""


@pytest.mark.slow
def test_every_asset_is_described_and_every_materialization_shows_its_rows(project):
    project.write("in.pgn", games(3) + SCORED + ILLEGAL)
    write_pages(project, "web", [page(0), page(0), page(1), "Dropped."])
    write_pages(project, "exam", [page(7)])
    project.write("t.json", byte_tokenizer())
    stages = {"clean": {}, "dedup": {"against": ["exam"]}, "tokens": {"tokenizer": "t.json"}}
    declare_all(
        project,
        s={"kind": "pgn", "path": "in.pgn", "tables": ["positions", "evaluations", "openings"]},
        web={"path": "web", "words": {}, **stages},
        exam={"path": "exam"},
    )
    assert project.corpus("build").code == 0
    specs = {spec.key: spec for spec in corpus_definitions().resolve_all_asset_specs()}
    assert len(specs) == 21

    def columns(key):
        return {c.name: c.description for c in specs[key].metadata["dagster/column_schema"].columns}

    with dg.DagsterInstance.local_temp(str(project.folder / ".dagster")) as instance:
        for key, spec in specs.items():
            assert all([spec.description, *columns(key).values()])
            shown = instance.get_latest_materialization_event(key).asset_materialization.metadata
            images = re.findall(r"base64,(.*?)\)", shown["picture"].value)
            assert {ElementTree.fromstring(base64.b64decode(i)).tag[-3:] for i in images} == {"svg"}
            assert min(shown["bytes"].value, shown["records_per_second"].value) > 0, key
            rows = 1
            if key.path[1] != "raw":
                (rows,) = project.column(f"select count(*) from {'.'.join(key.path)}")
                lineage = spec.metadata["dagster/column_lineage"].deps_by_column.values()
                assert all(lineage)
                for dep in (dep for deps in lineage for dep in deps):
                    assert dep.asset_key in {parent.asset_key for parent in spec.deps}
                    assert dep.column_name in columns(dep.asset_key)
            assert shown["dagster/partition_row_count"].value == rows
            assert len(shown["preview"].records) == min(rows, 5)


@pytest.mark.slow
def test_a_team_merges_the_definitions_and_keeps_its_executor(project):
    project.write("data/in.pgn", games(3))
    project.write("data/corpus.toml", '[sources.s]\nkind = "pgn"\npath = "in.pgn"')
    project.write("theirs.py", THEIRS)
    command = [sys.executable, "-m", "dagster", "asset", "materialize", "-f", "theirs.py"]
    ran = subprocess.run(
        [*command, "--select", '+key:"model"', "--partition", "in.pgn"],
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, "multiprocess executor" in ran.stderr) == (0, True), ran.stderr
    assert (project.folder / "model").read_text() == "3"
