"""A server that answers as the Hugging Face Hub does."""

import json

import pytest
from huggingface_hub import constants, hf_hub_url

FILE = "/datasets/org/set/resolve/main/a.txt"
TEXT = b"line\n" * 2000


@pytest.fixture
def hub(project, site, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(project.folder / "token"))
    project.declare("hf://datasets/org/set/a.txt", kind="text")
    site.files[FILE] = TEXT
    return site


def test_the_saved_token_is_sent_unless_hf_token_is_set(project, hub, monkeypatch):
    project.write("token", "saved\n")
    assert project.corpus("build").code == 0
    monkeypatch.setenv("HF_TOKEN", "set")
    assert project.corpus("build").code == 0
    sent = [asked.headers["Authorization"] for asked in hub.asked]
    assert (set(sent[:-1]), sent[-1]) == ({"Bearer saved"}, "Bearer set")


def test_a_preset_follows_hf_endpoint(project, hub):
    folder = "/datasets/yhavinga/mc4_nl_cleaned/resolve/main/mc4_nl_cleaned"
    for name in (
        "train/c4-nl-cleaned.tfrecord-00000-of-01024",
        "train/c4-nl-cleaned.tfrecord-00001-of-01024",
        "validation/c4-nl-validation-cleaned.tfrecord-00000-of-00004",
    ):
        hub.files[f"{folder}/{name}.json.gz"] = b'{"text": "Hallo"}'
    assert project.corpus("add", "mc4-nl", "--size", "micro").code == 0
    assert project.corpus("build", "nl").code == 0
    assert project.column("select count(*) from nl.documents") == [3]


def test_it_waits_for_the_rate_limit(project, hub):
    hub.faults[FILE] = [{"status": 429, "headers": {"RateLimit": '"resolvers";r=0;t=1'}}]
    project.rebuilt()
    first, second = hub.downloads(FILE)
    assert second.at - first.at >= 1


def test_a_file_goes_by_its_linked_etag_and_not_by_the_cdns(project, hub, other_site):
    def serve(linked, cdn, content):
        headers = {"Location": f"{other_site.url}/blob", "X-Linked-ETag": linked}
        hub.always[FILE] = {"status": 302, "headers": headers}
        other_site.files["/blob"] = content
        other_site.always["/blob"] = {"headers": {"ETag": cdn}} if cdn else {}

    serve('"one"', None, TEXT)
    other_site.faults["/blob"] = [{"cut": 5000, "headers": {"ETag": '"another edge"'}}]
    project.rebuilt()
    assert [a.headers.get("Range") for a in other_site.downloads("/blob")] == [None, "bytes=3976-"]
    serve('"one"', '"rotated"', TEXT)
    assert "Nothing to do" in project.corpus("build").out
    serve('"two"', '"rotated"', TEXT.upper())
    assert project.corpus("build").code == 0
    assert project.column("select distinct text from s.documents") == ["LINE"]


@pytest.mark.parametrize("written", ["refs/pr/3", "refs%2Fpr%2F3", "refs/convert/parquet"])
def test_special_revisions_are_asked_for_as_the_hubs_client_does(project, hub, written):
    revision = written.replace("%2F", "/")
    url = hf_hub_url("org/set", "d/a.txt", repo_type="dataset", revision=revision, endpoint=hub.url)
    hub.files[url.removeprefix(hub.url)] = b"from the revision"
    listing = json.dumps([{"type": "file", "path": "d/a.txt"}]).encode()
    hub.files[f"/api/datasets/org/set/tree/{revision.replace('/', '%2F')}/d"] = listing
    project.declare(f"hf://datasets/org/set@{written}/d/*.txt", kind="text")
    assert project.corpus("build").code == 0
    assert project.column("select text from s.documents") == ["from the revision"]


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "it is gated. Accept its terms"),
        (403, "GatedRepo", "hf auth login"),
        (401, "RepoNotFound", "no such repository, or it is private"),
        (404, "RevisionNotFound", "no such revision"),
    ],
)
def test_the_hubs_refusals_are_explained(project, hub, status, code, message):
    hub.always[FILE] = {"status": status, "headers": {"X-Error-Code": code}}
    assert message in project.failure()
