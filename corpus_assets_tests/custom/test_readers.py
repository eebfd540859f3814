"""Sources of kind = "python"."""

import gzip
import json
import zipfile

import pytest

from corpus_assets.text.readers import python
from corpus_assets_tests.custom.projects import declare, failures, loaded, refusal
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.faults.test_resume import crash_after

SOURCE = '[sources.s]\nkind = "python"\nreader = "mine.py:read"\npath = "in/"\n'
RECORDS = SOURCE + 'tables = ["records"]\n'
XML = """
from datetime import date
from xml.etree import ElementTree
from corpus_assets import Reject

def read(file):
    for _, note in ElementTree.iterparse(file):
        if note.tag == "note" and note.get("by"):
            place = {"timestamp": date(2020, 1, 2), "url": file.name}
            yield {"text": note.text, "by": note.get("by"), **place}
        elif note.tag == "note":
            yield Reject("no_author", "nobody signed it", ElementTree.tostring(note))
"""
NOTES = (
    b'<all><note by="Ann">One</note><note>Two</note><note by="Bo"/><note by="Cy">Four</note></all>'
)
JSON = "import json\ndef read(file):\n    yield from map(json.loads, file)"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_documents_and_rejects_come_from_packed_files_and_archives(project):
    project.write("in/a.xml.gz", gzip.compress(NOTES))
    with zipfile.ZipFile(project.folder / "in/b.zip", "w") as archive:
        archive.writestr("c.any", NOTES.replace(b"Four", b"Five"))
    project.write("same.jsonl", lines({"text": "One"}))
    declare(project, SOURCE + 'dedup = {}\n[sources.j]\nkind = "jsonl"\npath = "same.jsonl"', XML)
    project.rebuilt()
    assert project.rows("select text, meta, timestamp, url, record from s.unique_documents") == [
        ("One", '{"by": "Ann"}', "2020-01-02", "in/a.xml.gz", 1),
        ("Four", '{"by": "Cy"}', "2020-01-02", "in/a.xml.gz", 4),
        ("Five", '{"by": "Cy"}', "2020-01-02", "in/b.zip/c.any", 4),
    ]
    assert project.rows("select record, reason, raw[:16] from s.rejects limit 2") == [
        (2, "no_author", "<note>Two</note>"),
        (3, "missing_text", "{'text': None, '"),
    ]
    assert loaded("s.documents", "doc_id")[:1] == loaded("j.documents", "doc_id")


@pytest.mark.parametrize("rows_per_part", [1, 1000])
def test_records_take_any_columns_though_some_lack_them(project, monkeypatch, rows_per_part):
    shrink(monkeypatch, rows_per_part)
    monkeypatch.setattr(python, "_BLOCK_RECORDS", 1)
    project.write("in/a", lines({"n": 1, "Split": "x"}, {"n": 2.5, "tags": None}, {"tags": ["t"]}))
    project.write("in/b", lines({"n": 4, "text": "Only here."}))
    more = "[tables.s.t]\nsql = 'select n, text from s.records'\n"
    more += "[sources.b]\nfrom = 's.records'\nwords = {}"
    declare(project, RECORDS + more, JSON)
    assert project.corpus("build").code == 0
    assert project.rows('select n, "Split_", tags, text, record from s.records') == [
        (1, "x", None, None, 1),
        (2.5, None, None, None, 2),
        (None, None, ["t"], None, 3),
        (4, None, None, "Only here.", 1),
    ]
    assert loaded("s.records", "n") == loaded("s.t", "n") == [1, 2.5, 0, 4]
    assert loaded("s.records", "n", where="text is null and n > 2") == [2.5]
    assert project.column("select text from b.documents") == ["Only here."]


def test_arrow_batches_keep_their_types_and_a_holdout_needs_holdout_by(project):
    project.write("in/a.csv", "user,score\n" + "".join(f"u{n % 9},{n}\n" for n in range(90)))
    code = "import pyarrow.csv\ndef read(file):\n    yield from pyarrow.csv.open_csv(file)"
    declare(project, RECORDS + "holdout = { test = 0.4 }\n", code)
    assert "sources.s: `records` has no id, so `holdout` needs `holdout_by`" in refusal(project)
    declare(project, RECORDS + 'holdout = { test = 0.4 }\nholdout_by = "user"')
    project.rebuilt()
    train, test = (set(loaded("s.records", "user", split=split)) for split in ("train", "test"))
    assert (train & test, len(train | test), bool(train and test)) == (set(), 9, True)
    assert project.column("select sum(score) from s.records") == [4005]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield {'a': 1}; yield {'a': 'x'}", "the values of 'a' do not fit one type"),
        ("yield pa.table({'a': [1]}); yield pa.table({'b': [1]})", "change between batches"),
        ("yield 'text'", "has to yield dicts, Arrow batches or Rejects, and gave a str"),
        ("return", "has to yield its records"),
        ("yield {'a': 1}; int(file.read())", 'mine.py", line 3, in read'),
    ],
)
def test_a_reader_that_goes_wrong_fails_the_partition_and_names_the_file(project, body, message):
    project.write("in/a", "content")
    declare(project, RECORDS, f"import pyarrow as pa\ndef read(file):\n    {body}")
    failure = project.failure()
    assert (failure.startswith("in/a: "), message in failure) == (True, True)
    assert project.parquet_files() == []


@pytest.mark.parametrize(
    "body", ["file.read()", "file.read(1)", "with suppress(Exception): file.read()"]
)
def test_a_cut_off_file_fails_whatever_the_reader_does(project, body):
    project.write("in/a.gz", gzip.compress(bytes(range(256)) * 30_000)[:-9])
    declare(
        project,
        SOURCE,
        f"from contextlib import suppress\ndef read(file):\n    {body}\n    yield {{'text': 'a'}}",
    )
    failure = project.failure()
    assert (failure.startswith("in/a.gz: "), "mine.py" in failure) == (True, False)


def test_a_file_without_records_gets_a_warning(project):
    project.write("in/a.html", "<html></html>")
    declare(project, SOURCE, "def read(file):\n    return []")
    assert "the reader gave no record of in/a.html" in project.corpus("build").err


def test_it_resumes_and_follows_the_reader(project, monkeypatch):
    shrink(monkeypatch, 10)
    project.write("in/a", lines(*({"n": n} for n in range(55))))
    declare(project, RECORDS, JSON)
    crash_after(project, 3)
    assert failures(project) == []
    assert loaded("s.records", "n") == list(range(55))
    declare(project, RECORDS, JSON.replace("file)", "list(file)[:2])"))
    assert project.status()["s.records"]["reasons"] == {"a": ["the function mine.py:read changed"]}


def test_records_have_no_stages(project):
    declare(project, RECORDS + "clean = {}")
    assert "make a branch from `records`" in refusal(project)
