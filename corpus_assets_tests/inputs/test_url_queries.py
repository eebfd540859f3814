"""A URL's query is sent to its server, and is stored nowhere."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from corpus_assets import Corpus, DataError
from corpus_assets.config import load_config, parse_config, settings_as_toml
from corpus_assets.config.url_names import unsigned
from corpus_assets.errors import ConfigError
from corpus_assets_tests.operations.server import Site


@pytest.fixture
def site():
    with closing(Site()) as running:
        yield running


def config_of(path, more=""):
    text = f'[sources.s]\nkind = "text"\npath = {json.dumps(path)}\n{more}'
    return parse_config(text, Path("/home/me/project/corpus.toml"))


@pytest.mark.parametrize(
    ("query", "left"),
    [
        ("X-Amz-Date=1&versionId=3&X-Amz-Signature=s", "?versionId=3"),
        ("sv=1&se=2&sp=r&sig=s", ""),
        ("Policy=p&Signature=s&Key-Pair-Id=k", ""),
        ("policy=2", "?policy=2"),
        ("st=ny&se=2", "?st=ny&se=2"),
    ],
)
def test_only_known_signatures_are_left_out(query, left):
    assert unsigned(f"https://h/a?{query}") == f"https://h/a{left}"


def test_urls_that_differ_in_the_query_keep_their_names_through_a_renewal():
    def urls(token):
        return config_of([f"https://h/get?key={token}{n}&id={n}" for n in (1, 2)]).urls

    old, new = urls("old-secret"), urls("new-secret")
    assert list(old) == list(new)
    assert [url[-4:] for url in new.values()] == ["id=1", "id=2"]
    assert all(name.startswith("https://h/get#") for name in new)


def test_fields_in_a_query_stay_in_the_name():
    config = config_of("https://h/get?m={month}&key=k", 'months = "2023-01..2023-02"')
    assert config.urls == {
        f"https://h/get#{month}": f"https://h/get?m={month}&key=k"
        for month in ("2023-01", "2023-02")
    }


def test_a_mistake_is_reported_without_the_query():
    with pytest.raises(ConfigError, match="needs `months`") as raised:
        config_of("https://h/{month}?key=SECRET")
    assert "SECRET" not in str(raised.value)


def test_a_lake_of_an_earlier_release_stays_fresh(project, site):
    site.files = {"/a.txt": b"one"}
    project.declare(f"{site.url}/a.txt?id=1&sig=new", kind="text")
    project.rebuilt()
    (path,) = project.lake.root.glob("_manifests/s/raw/*.json")
    raw = json.loads(path.read_text())
    del raw["inputs"][0]["query"]
    raw["inputs"][0]["name"] += "?id=1&sig=old"
    path.write_text(json.dumps(raw))
    assert project.rebuilt() == []


def test_a_renewal_rebuilds_nothing_and_another_id_is_noticed(project, site):
    site.files = {"/a.jsonl": b'{"text": "one"}\nbroken\n', "/bad.txt": b"rude\n"}

    def rebuilt(query):
        clean = {"steps": ["bad_words"], "bad_words": [f"{site.url}/bad.txt?{query}"]}
        project.declare(f"{site.url}/a.jsonl?{query}", kind="jsonl", clean=clean)
        return [name.split()[0] for name in project.rebuilt()]

    assert "s.clean_documents" in rebuilt("id=1&pass=SECRET1&sig=SECRET1")
    assert rebuilt("id=1&pass=SECRET1&sig=SECRET2") == []
    assert rebuilt("id=1&pass=SECRET2&sig=SECRET3") == ["s.raw"]
    site.always["/a.jsonl?id=2&pass=SECRET2"] = {"body": b'{"text": "two"}\nbroken\n'}
    site.has_etags = False
    assert "s.documents" in rebuilt("id=2&pass=SECRET2")
    assert project.rows("select text, file from s.documents") == [("two", f"{site.url}/a.jsonl")]
    assert project.column("select file from s.rejects") == [f"{site.url}/a.jsonl"]

    project.declare(f"{site.url}/absent.jsonl?pass=SECRET", kind="jsonl")
    assert "absent.jsonl: the server answered 404" in project.failure()
    assert "SECRET" not in repr(load_config(project.folder))
    for path in filter(Path.is_file, project.lake.root.rglob("*")):
        assert b"SECRET" not in bytes(path) + path.read_bytes()


def test_a_loader_refuses_the_rows_of_another_query(project, site):
    site.files = {"/a.txt": b"one\n"}
    project.declare(f"{site.url}/a.txt?id=1&sig=a", kind="text")
    project.rebuilt()
    project.declare(f"{site.url}/a.txt?id=1&sig=b", kind="text")
    assert Corpus().loader("s.documents").summary.rows == 1
    project.declare(f"{site.url}/a.txt?id=2&sig=b", kind="text")
    with pytest.raises(DataError, match=r"the query of \S+/a\.txt has changed"):
        Corpus().loader("s.documents")
    assert Corpus(at=1).loader("s.documents").summary.rows == 1
    project.rebuilt()
    assert Corpus().loader("s.documents").summary.rows == 1


def test_settings_for_others_name_no_path_outside_the_project():
    paths = ["/home/me/data/a.txt", "../data/b.txt", "~/data/c.txt", "/home/me/project/in/d.txt"]
    query = "select * from s.documents where text not in ('/wiki/%', '/tmp/me/list.csv')"
    shown = settings_as_toml(config_of(paths, f'[tables.s.t]\nsql = "{query}"').source("s"))
    assert '[".../a.txt", ".../b.txt", ".../c.txt", "in/d.txt"]' in shown
    assert "('/wiki/%', '.../list.csv')" in shown
