"""S3 as a server that misbehaves, has its own certificate, or is one of two."""

import ssl
import subprocess
from contextlib import closing

import pytest

from corpus_assets.util import s3
from corpus_assets_tests.operations.conftest import CREDENTIALS
from corpus_assets_tests.operations.server import Site
from corpus_assets_tests.web.pages import declare_all

LISTING = b"""<ListBucketResult><Contents>
<Key>in/a.txt</Key><Size>1</Size><ETag>"1"</ETag></Contents></ListBucketResult>"""


@pytest.fixture
def store(site, monkeypatch, tmp_path):
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], tmp_path / "aws")
    for name, value in {**CREDENTIALS, **files, "AWS_ENDPOINT_URL": site.url}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("AWS_CA_BUNDLE", raising=False)
    return site


def signers(site):
    """The key that signed each request, or None."""
    said = [asked.path + asked.headers.get("Authorization", "") for asked in site.asked]
    return {text.partition("Credential=")[2][:6] or None for text in said}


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
    store.files = {"/b": LISTING, "/b/in/a.txt": b"x"}
    project.declare("s3://b/in/*.txt", kind="text", s3_anonymous=has_credentials)
    assert project.corpus("build").code == 0
    assert (project.column("select text from s.documents"), signers(store)) == (["x"], {None})


@pytest.mark.parametrize("path", ["s3://b/in/", "s3://b/in/a.txt"])
def test_a_refusal_points_to_anonymous(project, store, path):
    store.always = {"/b": {"status": 403, "error": "AccessDenied"}, "/b/in/a.txt": {"status": 403}}
    project.declare(path, kind="text")
    ran = project.corpus("build")
    assert (ran.code, "s3_anonymous = true" in ran.err) == (1, True)


def test_one_source_has_another_endpoint_and_profile(project, store, other_site):
    project.write("aws", "[theirs]\naws_access_key_id = theirs\naws_secret_access_key = x\n")
    store.files["/ours/a.txt"] = b"ours"
    other_site.files = {"/b": LISTING, "/b/in/a.txt": b"theirs"}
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
