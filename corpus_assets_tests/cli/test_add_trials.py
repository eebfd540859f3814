"""`corpus add` writes keys under which a file gives rows, or says what it saw."""

import gzip
import io
import json
import zipfile

import pytest

from corpus_assets.cli import recognition
from corpus_assets.inputs.remote.cache import Cache
from corpus_assets_tests.cli.test_add import added
from corpus_assets_tests.project import ILLEGAL, game
from corpus_assets_tests.web.test_parquet import parquet

PAGES = [{"id": n, "Content": "Le garçon était déjà à côté de la fenêtre."} for n in range(40)]
LINES = "".join(json.dumps(page, ensure_ascii=False) + "\n" for page in PAGES)
CONTENT, RECORDS = {"text_field": "Content"}, {"tables": ["records"]}
FILES = {
    "lines.jsonl": (LINES, CONTENT),
    "array.json": (json.dumps(PAGES), CONTENT),
    "indented.json": ("".join(json.dumps(page, indent=1) for page in PAGES), CONTENT),
    "wide.json": (json.dumps(PAGES).encode("utf-16"), CONTENT),
    "latin.jsonl": (LINES.encode("cp1252"), CONTENT | {"encoding": "cp1252"}),
    "one_bad_byte.jsonl": (LINES.encode() + b"\xff", CONTENT),
    "late.jsonl": ('{"version": 1}\n{"text": "\\ud800"}\n', {}),
    "under.json": (json.dumps({"v": [1], "data": PAGES}, indent=0), CONTENT | {"field": "data"}),
    "questions.jsonl": ('{"question": "a", "text": 1, "steps": [{"n": 1}]}\n' * 2, RECORDS),
    "stray.tsv": ('id\ttext\n1\t"a\n2\tb"\n', {"quoted": False}),
    "spark.csv": ('id,text\n1,"a \\"b\\""\n', {"escape": "\\"}),
    "moscow.pgn": (
        game(White="Иванов, Сергей").encode("cp1251"),
        {"encoding": "cp1251", "games": {"unique": True}},
    ),
    "numbers.parquet": (parquet({"text": [1], "body": ["a"]}), {"text_field": "body"}),
    "packed.parquet.gz": (gzip.compress(parquet({"n": [1]})), RECORDS),
}


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def keys_for(project, path):
    (source,) = added(project, path)["sources"].values()
    return {key: value for key, value in source.items() if key not in ("kind", "path")}


@pytest.mark.parametrize("name", FILES)
def test_the_keys_that_a_file_needs_are_written(project, name):
    project.write(name, FILES[name][0])
    assert keys_for(project, name) == FILES[name][1]


@pytest.mark.parametrize("name", ["lines.jsonl", "array.json", "under.json", "latin.jsonl"])
def test_the_start_of_a_url_is_enough(project, monkeypatch, name):
    content = project.write(name, FILES[name][0]).read_bytes()
    monkeypatch.setattr(recognition, "_FETCHED_BYTES", 1000)
    monkeypatch.setattr(Cache, "read", lambda self, url, most: content[:most])
    assert keys_for(project, f"http://127.0.0.1/{name}") == FILES[name][1]


@pytest.mark.parametrize(
    ("name", "content", "seen"),
    [
        ("a.json", json.dumps({"train": PAGES, "test": PAGES}), "keys train, test. Set `field`"),
        ("a.json", '{"text": {"0": "a", "1": "b"}}', "one object, with the keys text"),
        ("a.json", '["a", "b"]', """It is '["a", "b"]'"""),
        ("a.jsonl", "{'text': 'a'}\n", "bad_json"),
        ("a.csv", "id,text\n1,\n2,\n", "missing_text"),
        ("a.parquet", parquet({"text": ["a"]})[:-9], "cut off"),
        ("a.pgn", ILLEGAL, "illegal_move"),
        ("a.warc", "Some prose.", "no WARC file"),
        ("a.jsonl", '{"a": 1}\n{"a": "x"}\n', 'make it a "string" in `columns`'),
        ("a.xlsx", zipped("xl/sheet1.xml", "<worksheet/>"), "with xl/sheet1.xml, is of no kind"),
        ("a.zip", zipped("a.dat", LINES), "with a.dat, is of no kind"),
    ],
    ids=range(11),
)
def test_a_source_that_would_fail_is_not_written(project, name, content, seen):
    project.write(name, content)
    ran = project.corpus("add", name)
    assert (ran.code, seen in ran.err, name in ran.err) == (2, True, True), ran.err
    assert not (project.folder / "corpus.toml").exists()
