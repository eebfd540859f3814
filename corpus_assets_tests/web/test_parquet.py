"""Parquet files as sources, against pyarrow's own reading of them."""

import gzip
import io
import json
import zipfile
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash

from corpus_assets import Corpus
from corpus_assets.text import kinds
from corpus_assets_tests.project import read_all
from corpus_assets_tests.web.pages import byte_tokenizer, page


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def test_other_columns_keep_their_types_and_reserved_names_move(project):
    columns = {
        "Score": pa.array([1.5, 2, None], pa.float32()),
        "text": pa.array(["a", None, "é"], pa.large_string()),
        "URL": pa.array(["u", "v", None]).dictionary_encode(),
        "timestamp": pa.array([datetime(2020, 1, 2)] * 3, pa.timestamp("s")),
        "Split": ["x", "y", "z"],
        "meta": [{"k": 1}, None, {"k": 2}],
        "tags": pa.array([["p"], [], None], pa.large_list(pa.large_string())),
    }
    project.write("in/a.parquet", parquet(columns))
    project.declare("in/", kind="parquet", max_reject_rate=1)
    project.rebuilt()
    first, last = project.records("select * exclude (file, shard) from s.documents")
    assert first.pop("timestamp").startswith("2020-01-02 00:00:00")
    assert first == {
        "doc_id": int.from_bytes(xxhash.xxh64_digest(b"a"), signed=True),
        "text": "a",
        "url": "u",
        "meta": None,
        "Score": 1.5,
        "Split_": "x",
        "meta_": {"k": 1},
        "tags": ["p"],
        "record": 1,
        "split": "train",
    }
    assert (last["text"], last["record"]) == ("é", 3)
    assert project.rows("select record, reason from s.rejects") == [(2, "missing_text")]
    assert project.column('select distinct typeof("Score") from s.documents') == ["FLOAT"]


def test_typed_columns_follow_a_document_through_every_stage(project):
    texts = [page(0), page(1), "Too short.", page(0)]
    project.write("in/a.parquet", parquet({"text": texts, "score": [1, 2, 3, 4]}))
    wide = pa.array([page(2)], pa.large_string())
    project.write("in/b.parquet", parquet({"text": wide, "score": [5], "late": ["x"]}))
    project.write("in/c.parquet", parquet({"text": wide[:0]}))
    project.write("t.json", byte_tokenizer())
    project.declare("in/", kind="parquet", clean={}, dedup={}, tokens={"tokenizer": "t.json"})
    assert project.corpus("build").code == 0
    found = {
        table: project.rows(f"select score, late from s.{table} order by score")
        for table in ("dropped_documents", "duplicates", "unique_documents")
    }
    assert found == {
        "dropped_documents": [(3, None)],
        "duplicates": [(4, None)],
        "unique_documents": [(1, None), (2, None), (5, "x")],
    }
    (batch,) = Corpus().loader("s.unique_documents", order="stored")
    assert batch["score"].tolist() == [1, 2, 5]
    assert project.corpus("export", "s.unique_documents", "out", "--format", "jsonl").code == 0
    lines = (project.folder / "out/train.jsonl").read_text().splitlines()
    assert [json.loads(line)["score"] for line in lines] == [1, 2, 5]
    assert project.status()["s.tokens"]["counters"]["documents"] == 3
    assert project.rebuilt() == []


@pytest.mark.parametrize("shards", [2, 3, 9])
def test_a_file_is_cut_at_its_row_groups(project, shards):
    texts = [str(number) for number in range(50)]
    project.write("a.parquet", parquet({"text": texts, "n": range(50)}, row_group_size=8))
    project.declare("a.parquet", kind="parquet", shards=shards)
    project.rebuilt(jobs=2)
    assert project.column("select text from s.documents order by shard, record") == texts
    assert project.column("select count(distinct shard) from s.documents") == [min(shards, 7)]


def test_packed_files_and_archives_are_read_but_not_cut(project):
    content = parquet({"text": ["a", "b"]})
    project.write("in/a.parquet.gz", gzip.compress(content))
    with zipfile.ZipFile(project.folder / "in/b.zip", "w") as archive:
        archive.writestr("inner/c.parquet", content)
    project.declare("in/", kind="parquet")
    project.rebuilt()
    assert project.column("select text from s.documents") == ["a", "b", "a", "b"]
    project.declare("in/a.parquet.gz", kind="parquet", shards=2)
    assert "cannot be cut" in project.build()[0].failure


def test_records_several_fields_and_bytes(project):
    bad = pa.array([b"fine", b"caf\xe9"])
    project.write(
        "a.parquet", parquet({"q": bad, "choices": [["x", "y"], ["z"]], "record": [7, 8]})
    )
    project.declare("a.parquet", kind="parquet", text_field=["q", "choices"])
    project.rebuilt()
    assert project.rows("select text, record_ from s.documents") == [("fine\nx\ny", 7)]
    assert project.column("select reason from s.rejects") == ["bad_encoding"]
    project.declare("a.parquet", kind="parquet", text_field="q", encoding="latin-1")
    project.rebuilt()
    assert project.column("select text from s.documents") == ["fine", "café"]
    project.declare("a.parquet", kind="parquet", tables=["records"])
    project.rebuilt()
    assert project.rows("select q, record_, record from s.records")[1] == (b"caf\xe9", 8, 2)
    project.write("a.parquet", parquet({"text": ["a", "b"], "note": bad.view(pa.string())}))
    project.declare("a.parquet", kind="parquet")
    project.rebuilt()
    assert project.rows("select record, reason from s.rejects") == [(2, "bad_encoding")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (parquet({"text": ["a"] * 99})[:-20], "cut off or damaged"),
        (b'{"text": "a"}\n', "no Parquet file"),
        (parquet({"txt": ["a"]}), "unknown column 'text'"),
        (parquet({"text": [1]}), "holds int64"),
    ],
    ids=range(4),
)
def test_a_bad_file_is_named_with_its_cause(project, content, cause):
    project.write("a.parquet", content)
    project.declare("a.parquet", kind="parquet")
    assert "a.parquet" in (failure := project.failure())
    assert cause in failure


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"n": [1]}, "string and then int64"),
        ({"n": [b"1"]}, "binary"),
        ({"N": ["1"]}, "also spelt"),
    ],
)
def test_files_that_disagree_on_a_column_are_refused(project, other, cause):
    project.write("in/a.parquet", parquet({"text": ["a"], "n": ["one"]}))
    project.write("in/b.parquet", parquet({"text": ["b"], **other}))
    project.declare("in/", kind="parquet")
    assert cause in project.failure()


def test_folders_give_columns_as_pyarrow_wrote_them(project):
    columns = {"text": [*"abc"], "lang": ["a/b é=%20", None, "007"], "split": ["x"] * 3}
    pq.write_to_dataset(pa.table(columns), "in", ["lang", "split"])
    project.write("in/lang=folder/x=1.parquet", parquet({"text": ["d"], "lang": ["file"]}))
    project.declare("in/", kind="parquet")
    project.rebuilt()
    found = project.rows("select text, lang, split_ from s.documents order by text")
    assert found == [*zip(*columns.values(), strict=True), ("d", "file", None)]


def test_int96_keeps_its_year():
    times = [datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    columns = {"text": ["a", "b"], "timestamp": times, "all": [times] * 2}
    rows, _ = read_all("parquet", parquet(columns, use_deprecated_int96_timestamps=True))
    assert [(row["timestamp"][:4], row["all"]) for row in rows] == [
        ("0001", times),
        ("9999", times),
    ]


@pytest.mark.parametrize(("names", "force"), [("ab", False), ("ba", True)])
def test_a_whole_number_is_never_rounded_to_fit_another_file(project, names, force):
    project.write(f"in/{names[0]}.parquet", parquet({"text": ["a"], "n": [2**53]}))
    project.write(f"in/{names[1]}.parquet", parquet({"text": ["b"], "n": [0.5]}))
    project.declare("in/", kind="parquet")
    project.rebuilt()
    assert project.column("select n from s.documents order by text") == [2**53, 0.5]
    project.write(f"in/{names[0]}.parquet", parquet({"text": ["a"], "n": [2**53 + 1]}))
    (failure, *_) = [o.failure for o in project.build(force=force) if o.failure]
    assert "would round whole numbers: the column 'n'" in failure


def test_files_of_one_group_whose_columns_clash_are_named(project):
    project.write("in/a.parquet", parquet({"text": ["a"], "n": [2**53 + 1]}))
    project.write("in/b.parquet", parquet({"text": ["b"], "n": [0.5]}))
    project.declare("in/", kind="parquet", shards=1)
    assert "in/a.parquet, in/b.parquet: the column 'n'" in project.failure()


def test_sql_joins_whole_numbers_and_float32_without_rounding(project):
    whole, single = pa.array([2**24 + 1]), pa.array([0.5], pa.float32())
    for name, n in [("a", whole), ("b", single), ("c", whole.cast(pa.int32()))]:
        inner = pa.ListArray.from_arrays([0, 1], n)
        project.write(f"in/{name}.parquet", parquet({"text": [name], "n": n, "all": inner}))
    project.declare("in/", kind="parquet")
    project.rebuilt(catalog=True)
    found = project.rows('select n, "all", shard from s.documents')
    assert [row[:2] for row in found] == [(n, [n]) for n in (2**24 + 1, 0.5, 2**24 + 1)]
    assert [row[2] for row in found] == ["a.parquet", "b.parquet", "c.parquet"]


def test_an_upgrade_reads_again_only_the_files_whose_rows_change(project, monkeypatch):
    project.write("in/plain.parquet", parquet({"text": ["a"], "own": [1]}))
    project.write("in/k=v/b.parquet", parquet({"text": ["b"]}))
    project.write("in/t.parquet", parquet({"text": ["c"], "t": pa.array([1], pa.timestamp("ns"))}))
    project.declare("in/", kind="parquet")
    with monkeypatch.context() as patched:
        patched.setattr(
            kinds, "replace", lambda table, **keys: replace(table, **keys | {"version": 1})
        )
        project.rebuilt()
    assert sorted(project.rebuilt()) == ["s.documents k%3Dv%2Fb.parquet", "s.documents t.parquet"]
    (batch,) = Corpus().loader("s.documents", order="stored", columns=["own", "k"])
    assert list(batch["k"]) == ["v", None, None]


def test_fineweb_by_its_preset(project, real_data):
    (file,) = (real_data / "parquet").iterdir()
    project.write("mirror/sample/10BT/000.parquet", file.read_bytes())
    assert project.corpus("add", "fineweb-edu", "--base-url", "mirror").code == 0
    assert project.corpus("add", "mirror", "--name", "found").code == 0
    project.rebuilt()
    for source in ("fineweb_edu", "found"):
        query = f"select sum(length(text)), sum(token_count), count(url) from {source}.documents"
        assert project.rows(query) == [(44_506, 10_237, 15)]


def test_the_fineweb_preset_asks_no_server(project):
    assert project.corpus("add", "fineweb", "--size", "cc-main-2024-10").code == 0
    path = "hf://datasets/HuggingFaceFW/fineweb/data/CC-MAIN-2024-10/*.parquet"
    assert path in (project.folder / "corpus.toml").read_text()
    assert "unknown size" in project.corpus("add", "fineweb-edu", "--size", "9BT").err
