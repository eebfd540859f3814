"""A name with dots leads to the same field in every format."""

import csv
import io
import json

import pyarrow as pa
import pytest

from corpus_assets import DataError
from corpus_assets.domains import domains
from corpus_assets_tests.project import read_all
from corpus_assets_tests.web.test_parquet import parquet

INNER = [{"url": "http://a/é", "body": "x"}, {"url": None, "body": "y"}, None]
AS_JSON = [json.dumps(inner) for inner in INNER]
AS_MAP = pa.array([i and [*i.items()] for i in INNER], pa.map_(pa.string(), pa.string()))
csv.writer(CSV := io.StringIO()).writerows([["text", "about"], *zip("abc", AS_JSON, strict=True)])
FILES = [
    ("jsonl", json.dumps([{"text": t, "about": i} for t, i in zip("abc", INNER, strict=True)])),
    ("csv", CSV.getvalue()),
    *(("parquet", parquet({"text": [*"abc"], "about": c})) for c in (INNER, AS_MAP, AS_JSON)),
]


@pytest.mark.parametrize(("kind", "content"), FILES, ids=range(5))
def test_a_nested_url_and_a_nested_text(kind, content):
    rows, _ = read_all(kind, content, url_field="about.url")
    assert [row["url"] for row in rows] == ["http://a/é", None, None]
    assert "body" in str(rows[0].get("about") or rows[0]["meta"])
    rows, rejects = read_all(kind, content, text_field="about.body")
    assert ([row["text"] for row in rows], rejects) == (["x", "y"], [(3, "missing_text")])


def test_a_whole_name_comes_before_a_path():
    content = '{"text": "a", "m.u": "flat", "m": {"u": "deep", "n": 1}, "url": "other"}'
    (row,), _ = read_all("jsonl", content, url_field="m.u", columns={"m.n": "int"})
    assert (row["url"], row["m.n"], json.loads(row["meta"])["url"]) == ("flat", 1, "other")


@pytest.mark.parametrize(("name", "cause"), [("link", "`url_field`"), ("about.uri", "mean 'url'")])
def test_a_name_that_a_parquet_file_lacks_fails(name, cause):
    with pytest.raises(DataError, match=cause):
        read_all(*FILES[2], url_field=name)


@pytest.mark.parametrize("name", ["jsonl", "csv", "parquet"])
def test_the_key_makes_a_partition_stale_only_once_it_is_set(name):
    kind = domains().kinds[name]
    assert kind.tables(kind.options())[0].settings == {"text_field": "text"}
    assert kind.tables(kind.options(url_field="a"))[0].settings["url_field"] == "a"
