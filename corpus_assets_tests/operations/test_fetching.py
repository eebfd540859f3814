"""Downloads from servers that break off, stall, redirect and lie."""

import gzip
import logging
import time
import zlib
from email.utils import formatdate

import brotli
import pytest
import zstandard

from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.remote import hosts, transfer, web
from corpus_assets_tests.project import games
from corpus_assets_tests.web.pages import declare_all

LINES = [f"line {number}" for number in range(3000)]
TEXT = "".join(f"{line}\n" for line in LINES).encode()
SECRET = "s3cr3t-t0ken"


def declare(project, site, fetch=None, **settings):
    site.files["/a.txt"] = TEXT
    project.declare(f"{site.url}/a.txt", kind="text", top={"fetch": fetch or {}}, **settings)


def built(project):
    project.rebuilt()
    return project.column("select text from s.documents")


def ranges(site):
    return [asked.headers.get("Range") for asked in site.downloads("/a.txt")]


def test_a_broken_download_goes_on_by_range_for_as_long_as_it_gets_further(project, site):
    declare(project, site, {"retries": 1, "timeout_seconds": 0.3})
    site.faults["/a.txt"] = [
        {"cut": 5000},
        {"cut": 100, "stall": 30},
        {"cut": 900},
        {"status": 503},
    ]
    assert built(project) == LINES
    assert ranges(site) == [None, "bytes=5000-", "bytes=5100-", "bytes=6000-", "bytes=6000-"]


def test_a_later_build_goes_on_with_the_download(project, site):
    declare(project, site, {"retries": 0})
    site.faults["/a.txt"] = [{"cut": 5000}, {"status": 500}]
    assert f"{site.url}/a.txt: the server answered 500" in project.failure()
    assert built(project) == LINES
    assert ranges(site)[-1] == "bytes=5000-"


@pytest.mark.parametrize("lacks", [None, "has_ranges", "has_etags"])
def test_it_starts_over_if_the_file_changed_or_ranges_are_ignored(project, site, lacks):
    declare(project, site)
    site.faults["/a.txt"] = [{"cut": 5000, "body": TEXT.upper()}]
    if lacks:
        setattr(site, lacks, False)
    assert built(project) == LINES


def test_without_an_etag_it_goes_on_after_comparing_an_overlap(project, site):
    declare(project, site)
    site.faults["/a.txt"], site.has_etags = [{"cut": 5000}], False
    assert built(project) == LINES
    assert ranges(site) == [None, "bytes=3976-"]


def test_a_body_that_is_shorter_than_announced_is_never_taken_for_the_file(project, site):
    declare(project, site)
    site.always["/a.txt"] = {"lie": 50}
    assert "trying again did not help" in project.failure()
    assert project.parquet_files() == []
    site.always.clear()
    assert built(project) == LINES


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.slow
def test_it_waits_as_long_as_retry_after_says(project, site, as_date):
    def refusal():
        after = formatdate(time.time() + 2, usegmt=True) if as_date else 1
        return {"status": 503 if as_date else 429, "headers": {"Retry-After": after}}

    declare(project, site)
    site.faults["/a.txt"] = [refusal]
    assert built(project) == LINES
    first, second = site.downloads("/a.txt")
    assert second.at - first.at >= 1


@pytest.mark.parametrize(
    ("fault", "message", "tries"),
    [
        ({"status": 404}, "404: there is no such file", 1),
        ({"status": 401}, "set `token_env`", 1),
        ({"status": 502}, "502, and trying again did not help", 6),
        ({"status": 429, "headers": {"Retry-After": 86400}}, "come back in 86,400 s", 1),
        ({"status": 302, "headers": {"Location": "/a.txt"}}, "redirects too many", 21),
        ({"status": 302, "headers": {"Location": "file:///a.txt"}}, "no valid http", 1),
        ({"body": b"<!doctype html>"}, "HTML page", 1),
    ],
)
def test_a_refusal_names_the_url_and_the_cause(project, site, fault, message, tries):
    declare(project, site)
    site.always["/a.txt"] = fault
    failure = project.failure()
    assert failure.startswith(f"{site.url}/a.txt: ")
    assert message in failure
    assert len(site.downloads("/a.txt")) == tries


@pytest.mark.slow
def test_connections_to_a_host_are_limited(project, site):
    for number in range(12):
        site.files[f"/{number}.txt"], site.always[f"/{number}.txt"] = b"x\n", {"delay": 0.3}
    urls = [site.url + path for path in site.files]
    project.declare(urls, kind="text", shards=1, top={"fetch": {"connections_per_host": 3}})
    project.rebuilt(jobs=8)
    assert site.most_at_once == 3


@pytest.mark.parametrize("variable", ["HF_TOKEN", "MY_TOKEN"])
def test_a_token_goes_only_to_its_host_and_is_never_written(
    project, site, other_site, hub, monkeypatch, variable
):
    monkeypatch.setenv(variable, SECRET)
    path = "/datasets/org/set/resolve/v1/a.txt"
    site.always[path] = {"status": 302, "headers": {"Location": "/moved"}}
    site.always["/moved"] = {"status": 307, "headers": {"Location": f"{other_site.url}/x?{SECRET}"}}
    if variable == "HF_TOKEN":
        project.declare("hf://datasets/org/set@v1/a.txt", kind="text")
    else:
        monkeypatch.delenv("HF_ENDPOINT")
        project.declare(site.url + path, kind="text", token_env=variable)
    said = [project.corpus("build")]
    other_site.files["/x"] = TEXT
    said.append(project.corpus("build"))
    assert [ran.code for ran in said] == [1, 0]
    assert {asked.headers["Authorization"] for asked in site.asked} == {f"Bearer {SECRET}"}
    assert not any("Authorization" in asked.headers for asked in other_site.asked)
    written = [file.read_bytes() for file in project.folder.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in content for content in [*written, repr(said).encode()])


def test_a_changed_file_is_fetched_again_and_an_unchanged_one_is_not(project, site):
    declare(project, site)
    assert project.corpus("build").code == 0
    assert "Nothing to do" in project.corpus("build").out
    site.files["/a.txt"] = TEXT.upper()
    assert project.corpus("build").code == 0
    assert project.column("select text from s.documents limit 1") == ["LINE 0"]
    assert len(site.downloads("/a.txt")) == 2
    asked = len(site.asked)
    assert project.status()["s.documents"]["fresh"] == ["a.txt"]
    assert len(site.asked) == asked
    site.close()
    ran = project.corpus("build")
    assert (ran.code, "may go unseen" in " ".join(ran.err.split())) == (0, True)


def test_add_tells_the_kind_from_the_start_of_a_url(project, site):
    site.files["/club"] = gzip.compress(games(40_000).encode(), 0)
    assert project.corpus("add", f"{site.url}/club").code == 0
    assert load_config().source("club").settings.kind == "pgn"
    assert [path.name for path in project.folder.iterdir() if path.name != "lake"] == [
        "corpus.toml"
    ]
    assert list(project.folder.glob("lake/_cache/downloads/*")) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": f"https://me:{SECRET}@127.0.0.1/a"}, "token_env"),
        ({"token_env": SECRET}, "environment variable"),
        ({"schedule": "61 * * * *"}, "no cron schedule"),
        ({"schedule": "0 0 31 2 *"}, "no cron schedule"),
        ({"schedule": "0 0 31 2 mon"}, "no cron schedule"),
        ({"schedule": "0 3 15W * *"}, "no cron schedule"),
        ({"schedule": "0 3 * * 1-5#1"}, "no cron schedule"),
        ({"top": {"lake": "gs://bucket"}}, "only a lake on s3://"),
        ({"path": "gs://bucket/*.pgn"}, "gs:// is not supported"),
        ({"path": "az://container/a.pgn"}, "az:// is not supported"),
        ({"s3_anonymous": True}, "is for a `path` on s3://"),
        ({"path": "s3://b/a", "s3_endpoint": "host:9000"}, "expected an address"),
        ({"top": {"compute": {"dask": "localhost"}}}, "tcp://"),
    ],
)
def test_bad_settings_are_refused_without_repeating_secrets(project, settings, message):
    project.declare(**{"path": "a", **settings})
    with pytest.raises(ConfigError, match=message) as refused:
        load_config()
    assert SECRET not in str(refused.value)


def test_a_body_without_a_length_is_held_against_what_head_says(project, site):
    declare(project, site)
    site.faults["/a.txt"] = [{"cut": 5000, "unmeasured": True}]
    assert built(project) == LINES
    assert ranges(site) == [None, "bytes=5000-"]


def test_sources_on_one_host_each_send_their_own_token(project, site, other_site, hub, monkeypatch):
    for name, value in {"A": "a", "B": "b"}.items():
        monkeypatch.setenv(name, value)
    tree, on_the_hub = "/api/datasets/o/n/tree/main", "/datasets/o/n/resolve/main/f"
    site.files = dict.fromkeys(["/a", "/b", "/c", "/d", on_the_hub], b"x")
    site.files[tree] = b'[{"type": "file", "path": "f"}]'
    other_site.always["/"] = {"status": 302, "headers": {"Location": f"{site.url}/d"}}
    sources = {
        "a": {"path": f"{site.url}/a", "token_env": "A"},
        "b": {"path": f"{site.url}/b", "token_env": "B"},
        "c": {"path": f"{site.url}/c"},
        "d": {"path": f"{other_site.url}/?d"},
        "e": {"path": "hf://datasets/o/n/*", "token_env": "A"},
    }
    declare_all(project, **{name: s | {"kind": "text"} for name, s in sources.items()})
    assert project.corpus("build").code == 0
    sent = {(a.path.partition("?")[0], a.headers.get("Authorization")) for a in site.asked}
    with_a = {(path, "Bearer a") for path in ("/a", tree, on_the_hub)}
    assert sent == {*with_a, ("/b", "Bearer b"), ("/c", None), ("/d", None)}


@pytest.mark.parametrize("variable", ["AWS_PROFILE", "AWS_ENDPOINT_URL"])
@pytest.mark.parametrize("settings", [{"path": "s3://b/f"}, {"top": {"lake": "s3://b/l"}}])
def test_a_wrong_aws_setting_gets_a_sentence(project, site, monkeypatch, variable, settings):
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.url)
    monkeypatch.setenv(variable, "nonsense")
    project.declare(**{"path": "in", **settings})
    ran = project.corpus("build")
    assert (ran.code, "nonsense" in ran.err, "Traceback" in ran.err) == (1, True, False)


def fetched(project, url):
    return Inputs.of(load_config(project.folder)).read(url)


@pytest.mark.parametrize("location", ["/b.txt#part", "/café.txt", "/caf%C3%A9.txt"])
def test_a_redirect_may_have_a_fragment_or_raw_utf8(project, site, location):
    declare(project, site)
    site.files |= {"/b.txt": b"moved", "/caf%C3%A9.txt": b"moved"}
    raw = location.encode().decode("latin-1")
    site.always["/a.txt"] = {"status": 302, "headers": {"Location": raw}}
    assert fetched(project, f"{site.url}/a.txt") == b"moved"


@pytest.mark.parametrize(
    ("name", "coding", "body", "content"),
    [
        ("a.txt", "gzip", gzip.compress(TEXT), TEXT),
        ("a.txt", "X-Gzip", gzip.compress(TEXT), TEXT),
        ("a.txt", "deflate", zlib.compress(TEXT), TEXT),
        ("a.txt", "zstd", zstandard.compress(TEXT), TEXT),
        ("a.txt", "gzip, br", brotli.compress(gzip.compress(TEXT), quality=1), TEXT),
        ("a.txt", "utf-8", TEXT, TEXT),
        ("a.txt.gz", "gzip", gzip.compress(TEXT, mtime=0), gzip.compress(TEXT, mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_content_encoding_is_undone_even_after_a_break(
    project, site, name, coding, body, content
):
    declare(project, site)
    url, coded = f"{site.url}/{name}", {"headers": {"Content-Encoding": coding}}
    site.files[f"/{name}"], site.rule = body, lambda _: coded
    site.faults[f"/{name}"] = [coded | {"cut": len(body) // 2}]
    assert fetched(project, url) == content
    cache = Inputs.of(load_config()).cache
    cache.probe(url)
    assert cache.whole(url)
    assert cache.read(url, 20) == content[:20]


def test_a_false_content_encoding_is_named(project, site):
    declare(project, site)
    site.always["/a.txt"] = {"headers": {"Content-Encoding": "gzip"}}
    assert "a.txt: the server calls it gzip" in project.failure()


def test_a_file_too_large_for_one_request_comes_in_pieces(project, site, monkeypatch):
    monkeypatch.setattr(transfer, "_PIECE_BYTES", 12_000)
    declare(project, site, {"retries": 0})
    site.rule = lambda asked: asked.headers.get("Range", "-").endswith("-") and {"status": 400}
    assert fetched(project, f"{site.url}/a.txt") == TEXT
    assert ranges(site)[1::2] == ["bytes=0-11999", "bytes=12000-23999", "bytes=24000-35999"]


def test_no_query_is_logged_and_no_cookie_is_kept(project, site, caplog):
    declare(project, site)
    site.rule = lambda _: {"body": b"x", "headers": {"Set-Cookie": "session=mine"}}
    with caplog.at_level(logging.INFO):
        for name in "ab":
            fetched(project, f"{site.url}/{name}?sig={SECRET}")
    assert (f"{site.url}/b" in caplog.text, SECRET in caplog.text) == (True, False)
    assert [asked.headers.get("Cookie") for asked in site.asked] == [None, None]


def test_the_common_crawl_preset_waits_out_a_busy_server(project, site, monkeypatch):
    monkeypatch.setattr(hosts, "_BUSY_PAUSE_SECONDS", 0)
    paths = "/crawl-data/CC-MAIN-2024-22/warc.paths.gz"
    site.files = {paths: gzip.compress(b"a.warc"), "/a.warc": b"crawled"}
    for path in site.files:
        site.faults[path] = [{"status": 503, "error": "SlowDown"}] * 50
    assert (
        project.corpus(
            "add", "commoncrawl", "--crawl", "CC-MAIN-2024-22", "--base-url", site.url
        ).code
        == 0
    )
    assert fetched(project, f"{site.url}/a.warc") == b"crawled"
    assert [len(site.downloads(path)) for path in site.files] == [51, 51]


@pytest.mark.parametrize(("status", "minutes"), [(503, 0.001), (502, 30)])
def test_only_a_busy_server_is_waited_for_and_not_for_ever(
    project, site, monkeypatch, status, minutes
):
    monkeypatch.setattr(hosts, "_BUSY_PAUSE_SECONDS", 0.01)
    declare(project, site, {"retries": 0}, busy_minutes=minutes)
    site.always["/a.txt"] = {"status": status}
    assert f"{status}, and trying again did not help" in project.failure()


def test_an_unusable_proxy_setting_is_named(project, site, monkeypatch):
    monkeypatch.setattr(web, "_client", web._client.__wrapped__)
    monkeypatch.setenv("all_proxy", "nonsense://127.0.0.1")
    declare(project, site)
    assert "the proxy cannot be used" in project.failure()
