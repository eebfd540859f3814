"""S3 as a server that misbehaves, has its own certificate, or is one of two."""

import ssl
import subprocess
from contextlib import closing

import pytest

from corpus_assets.errors import ConfigError
from corpus_assets.util import s3
from corpus_assets_tests.operations.conftest import CREDENTIALS
from corpus_assets_tests.operations.server import Site
from corpus_assets_tests.operations.services import Store
from corpus_assets_tests.operations.test_changes import ask, said
from corpus_assets_tests.operations.test_fetching import fetched
from corpus_assets_tests.web.pages import declare_all


def signers(site):
    """The key that signed each request, or None."""
    sent = [asked.path + asked.headers.get("Authorization", "") for asked in site.asked]
    return {text.partition("Credential=")[2][:6] or None for text in sent}


def test_a_body_that_breaks_off_is_fetched_again(store, monkeypatch):
    monkeypatch.setattr(s3, "_PAUSES_SECONDS", (0, 0))
    store.files["/b/k"] = content = bytes(range(256)) * 99
    broken = {"cut": 100, "headers": {"Connection": "close"}}
    store.faults["/b/k"] = [broken] * 2
    assert s3.S3Path("b", "k").open().read() == content
    store.always["/b/k"] = broken
    with pytest.raises(OSError, match="s3://b/k"):
        s3.S3Path("b", "k").read_bytes()


def test_a_conditional_put_whose_reply_is_lost_has_succeeded(store):
    path, etag = s3.S3Path("b", "k"), None
    for content in (b"first", b"second"):
        store.faults["PUT /b/k"] = ["lose the reply"]
        etag = path.swap(etag, content)
        assert (store.files["/b/k"], path.etag()) == (content, etag)
    assert len([asked for asked in store.asked if asked.method == "PUT"]) == 4
    with pytest.raises(FileExistsError):
        path.swap(None, b"another writer's")


@pytest.mark.parametrize("has_credentials", [False, True])
def test_a_public_bucket_is_read_unsigned(project, store, monkeypatch, has_credentials):
    for name in () if has_credentials else CREDENTIALS:
        monkeypatch.delenv(name)
    store.files = {"/b/in/a.txt": b"x"}
    project.declare("s3://b/in/*.txt", kind="text", s3_anonymous=has_credentials)
    assert project.corpus("build").code == 0
    assert (project.column("select text from s.documents"), signers(store)) == (["x"], {None})


@pytest.mark.parametrize("path", ["s3://b/in/", "s3://b/in/a.txt"])
def test_a_refusal_points_to_the_keys_that_may_help(project, store, path):
    store.files["/b/in/a.txt"], store.rule.requester_pays = b"x", True
    project.declare(path, kind="text")
    ran = project.corpus("build")
    assert (ran.code, "s3_anonymous = true" in said(ran)) == (1, True)
    assert "s3_requester_pays = true" in said(ran)
    project.declare(path, kind="text", s3_requester_pays=True)
    assert (project.corpus("build").code, ask(project)) == (0, [])


def test_one_source_has_another_endpoint_and_profile(project, store, other_site):
    project.write("aws", "[theirs]\naws_access_key_id = theirs\naws_secret_access_key = x\n")
    store.files["/ours/a.txt"] = b"ours"
    other_site.files, other_site.rule = {"/b/in/a.txt": b"theirs"}, Store(other_site)
    theirs = {"path": "s3://b/in/", "s3_endpoint": other_site.url, "s3_profile": "theirs"}
    declare_all(project, s={"path": "s3://ours/a.txt", "kind": "text"}, t=theirs | {"kind": "text"})
    assert project.corpus("build").code == 0
    assert project.rows("select a.text, b.text from s.documents a, t.documents b") == [
        ("ours", "theirs")
    ]
    assert (signers(store), signers(other_site)) == ({"tester"}, {"theirs"})


def test_aws_ca_bundle_is_trusted(project, store, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out ca -subj /CN=test -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca", "key")
    with closing(Site(tls)) as secure:
        secure.files["/b/a.txt"] = b"x"
        monkeypatch.setenv("AWS_ENDPOINT_URL", secure.url)
        project.declare("s3://b/a.txt", kind="text")
        assert "certificate is refused" in project.failure()
        monkeypatch.setenv("AWS_CA_BUNDLE", str(project.folder / "ca"))
        assert project.rebuilt()[-1] == "s.documents a.txt"


def test_aws_region_chooses_the_host(store, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-west-2")
    monkeypatch.setenv("AWS_REGION", "eu-south-2")
    assert s3.client().meta.endpoint_url == "https://s3.eu-south-2.amazonaws.com"


def test_a_download_follows_its_bucket_to_a_newer_region_and_resumes(project, store):
    store.files["/b/a"] = content = bytes(range(256)) * 2048
    store.rule.region = "ap-east-1"
    project.declare("s3://b/a")
    assert (ask(project), project.listing().names) == ([], {"s3://b/a"})
    store.faults["/b/a"] = [{"cut": 300_000}]
    assert fetched(project, "s3://b/a") == content
    last = store.asked[-1].headers
    assert (last["Range"], "/ap-east-1/s3/" in last["Authorization"]) == ("bytes=300000-", True)


@pytest.mark.parametrize(
    ("status", "code", "cure"),
    [
        (400, "ExpiredToken", "Renew the AWS credentials."),
        (403, "InvalidObjectState", "It is archived. Restore it with `aws s3api restore-object`."),
        (400, "AuthorizationHeaderMalformed", "Set AWS_REGION to the bucket's region."),
        (404, "NoSuchBucket", "Its own words."),
    ],
)
def test_an_error_ends_the_wait_for_a_month_and_gets_its_own_cure(
    project, store, status, code, cure
):
    project.declare("s3://b/{month}.pgn", months="2023-01")
    assert (ask(project), list(project.listing().waiting)) == ([], ["2023-01"])
    store.rule = lambda _: {"status": status, "error": code, "message": "Its own words."}
    assert code in ask(project)[0]
    failure = project.failure()
    assert (f"{status}: {code}: Its own words." in failure, failure.endswith(cure)) == (True, True)


@pytest.mark.parametrize(
    ("glob", "count", "requests"),
    [("dump-2025-*.jsonl", 50, 2), ("*.jsonl", 51, 2), ("dump-2025-*/*.jsonl", 1, 2), ("", 252, 7)],
)
def test_a_glob_lists_only_what_it_may_match(project, store, glob, count, requests):
    keys = [f"dump-2025-{n}.jsonl" for n in range(50)] + [f"other/{n}.jsonl" for n in range(200)]
    store.files = {f"/b/{key}": b"" for key in [*keys, "dump-2024.jsonl", "dump-2025-x/a.jsonl"]}
    project.declare(f"s3://b/{glob}", kind="jsonl", shards=1)
    assert (ask(project), len(project.listing().names), len(store.asked)) == ([], count, requests)


@pytest.mark.parametrize("glob", ["part-*.parquet", "*.parquet", ""])
def test_a_narrow_listing_still_finds_the_log_of_a_delta_table(project, store, glob):
    store.files = {"/b/t/part-0.parquet": b"", "/b/t/_delta_log/000.json": b""}
    project.declare(f"s3://b/t/{glob}", kind="parquet")
    with pytest.raises(ConfigError, match="s3://b/t/ is a Delta table"):
        ask(project)
