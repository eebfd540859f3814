"""What Dagster is told of every asset, and our definitions inside another project."""

import base64
import re
import subprocess
import sys
from pathlib import Path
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
            assert shown["bytes"].value > 0, key
            assert isinstance(shown["records_per_second"].value, int)
            rows = 1
            if key.path[1] != "raw":
                (rows,) = project.column(f"select count(*) from {'.'.join(key.path)}")
                lineage = spec.metadata["dagster/column_lineage"].deps_by_column.values()
                # These tables do not declare which columns they read, so their lineage is unknown.
                assert lineage or key.path[1] in ("benchmark_ngrams", "duplicate_groups"), key
                for dep in (dep for deps in lineage for dep in deps):
                    assert dep.asset_key in {parent.asset_key for parent in spec.deps}
                    assert dep.column_name in columns(dep.asset_key)
            assert shown["dagster/row_count"].value == rows
            assert not spec.partitions_def or shown["dagster/partition_row_count"].value == rows
            assert len(shown["preview"].records) == min(rows, 5)


DECLARED = '''\
# [sources.s]
[sources."s"]
kind = "jsonl"
path = [
  "*.jsonl",
]
terms = """
[tables.s.short]
"""
[sources.s.words]

[tables.s]
short.sql = "short.sql"
scored = { from = "s.documents", python = "mine.py:score" }
lost = { from = "s.documents", python = "lost.py:score" }
'''


def test_an_asset_links_to_its_line_of_corpus_toml_and_to_its_users_code(project):
    project.write("corpus.toml", DECLARED.replace("\n", "\r\n"))
    project.write("short.sql", "from s.documents")
    project.write("mine.py", "def other(): ...\n\n\ndef score(batch):\n    return batch")
    links = {
        spec.key.path[1]: [
            (str(Path(link.file_path).relative_to(project.folder)), link.line_number)
            for link in spec.metadata["dagster/code_references"].code_references
        ]
        for spec in corpus_definitions().resolve_all_asset_specs()
    }
    assert links["raw"] == links["documents"] == [("corpus.toml", 2)]
    assert links["short"] == [("short.sql", 1), ("corpus.toml", 13)]
    assert links["scored"] == [("mine.py", 4), ("corpus.toml", 14)]
    assert links["lost"] == [("corpus.toml", 15)]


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
