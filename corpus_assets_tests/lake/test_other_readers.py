"""Older readers open every table."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from corpus_assets_tests.web.pages import byte_tokenizer, declare_all, page, write_pages

SAMPLE = Path(__file__).parents[2] / "corpus_assets/sample/made_up"
OLD_PYTHON = Path(sys.prefix, "duckdb-1.1/bin/python")
READ = """
import duckdb, json
catalog = duckdb.connect("lake/catalog.duckdb", read_only=True)
views = catalog.sql("select schema_name || '.' || view_name from duckdb_views").fetchall()
print(json.dumps({v: repr(catalog.sql(f"from {v}").fetchall()) for v, in views}))
"""


@pytest.fixture
def everything(project):
    write_pages(project, "in.jsonl", [page(0), page(0), page(1), "Dropped."])
    project.write("t.json", byte_tokenizer())
    stages = {"clean": {}, "dedup": {}, "words": {}, "tokens": {"tokenizer": "t.json"}}
    tables = ["positions", "evaluations", "openings"]
    chess = {"kind": "pgn", "path": f"{SAMPLE}/games_2023-01.pgn.zst", "tables": tables}
    declare_all(project, s={"path": "in.jsonl", **stages}, chess=chess)
    project.rebuilt(catalog=True)
    return project


def test_only_encodings_that_spark_reads_are_written(everything):
    groups = [pq.read_metadata(path) for path in everything.lake.root.rglob("*.parquet")]
    used = {
        encoding
        for file in groups
        for group in file.to_dict()["row_groups"]
        for column in group["columns"]
        for encoding in column["encodings"]
    }
    assert used == {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}


@pytest.mark.slow
@pytest.mark.skipif(not OLD_PYTHON.exists(), reason="no DuckDB 1.1; see `make test-slow`")
def test_duckdb_1_1_reads_the_same_rows(everything):
    theirs = json.loads(subprocess.check_output([OLD_PYTHON, "-c", READ]))
    assert {"chess.games", "chess.positions", "s.tokens", "s.word_sequences"} < set(theirs)
    assert theirs == {view: repr(everything.rows(f"from {view}")) for view in theirs}
