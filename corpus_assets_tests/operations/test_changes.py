"""A build checks all that it is built from, or says what it has not."""

import pytest

from corpus_assets.config import load_config
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.remote.replies import Version
from corpus_assets.pipeline.build import downloads


def ask(project, **options):
    """Ask the servers as a build does, and return the warnings."""
    config, warnings = load_config(project.folder), []
    downloads.ask_servers(Inputs.of(config), config, config.sources, warnings.append, **options)
    return warnings


def said(ran):
    return " ".join((ran.out + ran.err).split())


def texts(project):
    return project.column("select text from s.documents order by 1")


@pytest.mark.parametrize(("status", "has_ranges"), [(403, True), (404, True), (500, False)])
def test_a_server_that_refuses_head_shows_its_changes(project, site, status, has_ranges):
    site.files["/a"], site.has_ranges = b"old", has_ranges
    site.rule = lambda asked: asked.method == "HEAD" and {"status": status}
    project.declare(f"{site.url}/a?X-Amz-Signature=1", kind="text")
    project.rebuilt()
    project.declare(f"{site.url}/a?X-Amz-Signature=2", kind="text")
    assert (ask(project), project.rebuilt()) == ([], [])
    site.files["/a"] = b"new"
    assert (ask(project), project.status()["s.raw"]["stale"]) == ([], ["a"])
    site.files["/a"] = b""
    assert Inputs.of(load_config()).cache.probe(f"{site.url}/a").bytes == 0


@pytest.mark.parametrize("has_etags", [True, False])
def test_force_downloads_again_unless_the_server_vouches_for_the_file(project, site, has_etags):
    site.files["/a"], site.has_etags = b"a\nb\n", has_etags
    project.declare(f"{site.url}/a", kind="text", shards=2)
    project.rebuilt()
    assert ["neither an ETag nor a time" in own for own in ask(project)] == [True] * (not has_etags)
    project.rebuilt(force=True)
    assert len(site.downloads("/a")) == (1 if has_etags else 2)
    site.files["/a"] = b"c\nd\n"
    project.rebuilt(force=True)
    assert texts(project) == ["c", "d"]


def test_an_expired_link_is_named_and_its_download_is_kept(project, site):
    site.files["/a"] = b"old"
    project.declare(f"{site.url}/a?sig=SECRET", kind="text")
    project.rebuilt()
    site.always["/a"] = {"status": 403, "error": "AccessDenied", "message": "sig=SECRET"}
    words = said(project.corpus("build"))
    assert f"{site.url}/a could not be checked: the server answered 403: If the link is" in words
    assert ("apart from what could not be checked" in words, "SECRET" in words) == (True, False)
    project.rebuilt(force=True)
    assert texts(project) == ["old"]


def test_every_built_file_is_checked_or_named(project, site, monkeypatch):
    monkeypatch.setattr(downloads, "_SIZING_SECONDS", 0)
    site.files = {f"/{n}": b"old %d" % n for n in range(8)}
    urls = [site.url + path for path in site.files]
    project.declare(urls, kind="text", shards=1)
    project.rebuilt()
    site.files["/7"], hiccups = b"new 7", [{"status": 503}]
    site.rule = lambda _: hiccups and hiccups.pop()
    assert ask(project) == []
    project.rebuilt()
    assert texts(project)[0] == "new 7"
    assert ", ".join(urls) in ask(project, seconds=0)[0]
    site.asked.clear()
    site.rule = lambda _: {"status": 503}
    warnings = " ".join(ask(project))
    assert ([url for url in urls if url not in warnings], len(site.asked) <= 9) == ([], True)


@pytest.mark.slow
def test_materializing_raw_in_dagster_checks_its_files(project, site):
    site.files["/a"] = b"old"
    project.declare(f"{site.url}/a", kind="text")
    project.rebuilt()
    site.files["/a"] = b"new"
    assert project.materialize('key:"s/*"', "a").code == 0
    assert texts(project) == ["new"]


@pytest.mark.slow
def test_a_side_file_that_has_changed_makes_its_table_stale(project, site):
    site.files["/bad.txt"] = b"one"
    project.write("in/a.txt", "one\ntwo\n")
    project.declare(
        "in", kind="text", clean={"steps": ["bad_words"], "bad_words": [f"{site.url}/bad.txt"]}
    )
    project.rebuilt()
    assert (ask(project), project.rebuilt()) == ([], [])
    site.files["/bad.txt"] = b"two"
    assert ask(project) == []
    project.rebuilt()
    assert project.column("select text from s.clean_documents") == ["one"]


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        ({"etag": 'W/"a"', "modified_ns": 2}, False),
        ({"etag": "a"}, False),
        ({"etag": 'W/"b"'}, True),
        ({"etag": '"a"', "bytes": 2}, True),
        ({"modified_ns": 2}, True),
        ({}, False),
    ],
)
def test_the_forms_of_one_etag_are_one_version(other, differs):
    assert Version(**other).differs_from(Version(bytes=1, etag='"a"', modified_ns=1)) == differs


def test_a_firewalls_challenge_is_not_taken_for_a_new_version(project, site):
    site.files["/a"] = b"old"
    site.always["/a"] = {"headers": {"Last-Modified": "Thu, 01 Jan 99999999999 00:00:00 GMT"}}
    project.declare(f"{site.url}/a", kind="text")
    project.rebuilt()
    site.always["/a"] = {"status": 202, "headers": {"ETag": '"challenge"'}}
    assert "could not be checked: the server answered 202" in ask(project)[0]
    assert (project.rebuilt(), texts(project)) == ([], ["old"])
