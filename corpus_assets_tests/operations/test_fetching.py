"""Downloads from servers that break off, stall, redirect and lie."""

import gzip
import json
import time
from email.utils import formatdate

import pytest

from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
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


@pytest.mark.parametrize("lacks", [None, "has_ranges", "heeds_if_range", "has_etags"])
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


@pytest.mark.parametrize(("lie", "message"), [(-50, "sent more than"), (50, "")])
def test_a_wrong_length_is_never_taken_for_the_file(project, site, lie, message):
    declare(project, site)
    site.always["/a.txt"] = {"lie": lie}
    assert message in project.failure()
    assert project.parquet_files() == []
    site.always.clear()
    assert built(project) == LINES


@pytest.mark.parametrize("as_date", [False, True])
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
        ({"status": 302, "headers": {"Location": "/a.txt"}}, "redirects more than", 11),
        ({"status": 302, "headers": {"Location": "file:///a.txt"}}, "only http", 1),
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


def test_connections_to_a_host_are_limited(project, site):
    for number in range(12):
        site.files[f"/{number}.txt"], site.always[f"/{number}.txt"] = b"x\n", {"delay": 0.3}
    urls = [site.url + path for path in site.files]
    project.declare(urls, kind="text", shards=1, top={"fetch": {"connections_per_host": 3}})
    project.rebuilt(jobs=8)
    assert site.most_at_once == 3


@pytest.mark.parametrize("variable", ["HF_TOKEN", "MY_TOKEN"])
def test_a_token_goes_only_to_its_host_and_is_never_written(
    project, site, other_site, monkeypatch, variable
):
    monkeypatch.setenv(variable, SECRET)
    path = "/datasets/org/set/resolve/v1/a.txt"
    site.always[path] = {"status": 302, "headers": {"Location": "/moved"}}
    site.always["/moved"] = {"status": 307, "headers": {"Location": f"{other_site.url}/x?{SECRET}"}}
    if variable == "HF_TOKEN":
        monkeypatch.setenv("HF_ENDPOINT", site.url)
        project.declare("hf://datasets/org/set@v1/a.txt", kind="text")
    else:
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


def test_a_glob_on_the_hub_is_listed_by_builds_and_not_by_status(project, site, monkeypatch):
    def entries(*names):
        return json.dumps([{"type": "file", "path": f"d/{name}"} for name in names]).encode()

    monkeypatch.setenv("HF_ENDPOINT", site.url)
    tree = "/api/datasets/org/set/tree/main/d"
    site.always[tree] = {
        "body": entries("a.txt", "no.md"),
        "headers": {"Link": '</p2>; rel="next"'},
    }
    site.files["/p2"] = entries("b c.txt", "deep/x.txt")
    for name in ("a", "b%20c", "d"):
        site.files[f"/datasets/org/set/resolve/main/d/{name}.txt"] = name.encode()
    project.declare("hf://datasets/org/set/d/*.txt", kind="text")
    assert "not known yet" in " ".join(project.corpus("status").err.split())
    assert site.asked == []
    assert project.corpus("build").code == 0
    site.files["/p2"] = entries("d.txt")
    ran = project.corpus("build")
    assert "rows of these deleted files are kept" in " ".join(ran.err.split())
    assert project.column("select text from s.documents order by 1") == ["a", "b%20c", "d"]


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


def test_sources_on_one_host_each_send_their_own_token(project, site, other_site, monkeypatch):
    for name, value in {"A": "a", "B": "b", "HF_ENDPOINT": site.url}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_TOKEN", raising=False)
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
