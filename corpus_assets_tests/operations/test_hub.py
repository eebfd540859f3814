"""A server that answers as the Hugging Face Hub does."""

import pytest
from huggingface_hub import HfApi, constants

from corpus_assets.errors import ConfigError
from corpus_assets.pipeline.build import downloads
from corpus_assets_tests.operations import services
from corpus_assets_tests.operations.services import hub_error
from corpus_assets_tests.operations.test_changes import ask, said

FILE = "/datasets/org/set/resolve/main/a.txt"
TEXT = b"line\n" * 2000


@pytest.fixture(autouse=True)
def one_file(project, hub):
    project.declare("hf://datasets/org/set/a.txt", kind="text")
    hub.files["a.txt"] = b"small"


def test_the_hubs_own_client_can_use_this_server(hub, site):
    hub.files["d/large"] = TEXT
    listed = HfApi(site.url).list_repo_tree("org/set", "d", repo_type="dataset")
    assert [(file.path, file.lfs.size) for file in listed] == [("d/large", len(TEXT))]


def test_the_saved_token_is_sent_unless_hf_token_is_set(project, site, monkeypatch):
    project.write("token", "saved\n")
    assert project.corpus("build").code == 0
    monkeypatch.setenv("HF_TOKEN", "set")
    assert project.corpus("build").code == 0
    sent = [asked.headers["Authorization"] for asked in site.asked]
    assert (set(sent[:-1]), sent[-1]) == ({"Bearer saved"}, "Bearer set")


def test_a_preset_follows_hf_endpoint(project, site):
    folder = "/datasets/yhavinga/mc4_nl_cleaned/resolve/main/mc4_nl_cleaned"
    for name in (
        "train/c4-nl-cleaned.tfrecord-00000-of-01024",
        "train/c4-nl-cleaned.tfrecord-00001-of-01024",
        "validation/c4-nl-validation-cleaned.tfrecord-00000-of-00004",
    ):
        site.files[f"{folder}/{name}.json.gz"] = b'{"text": "Hallo"}'
    assert project.corpus("add", "mc4-nl", "--size", "micro").code == 0
    assert project.corpus("build", "nl").code == 0
    assert project.column("select count(*) from nl.documents") == [3]


def test_it_waits_for_the_rate_limit(project, site):
    site.faults[FILE] = [{"status": 429, "headers": {"RateLimit": '"resolvers";r=0;t=1'}}]
    project.rebuilt()
    first, second = site.downloads(FILE)
    assert second.at - first.at >= 1


def test_a_file_goes_by_its_linked_etag_and_not_by_the_cdns(project, site, other_site):
    def serve(linked, cdn, content):
        headers = {"Location": f"{other_site.url}/blob", "X-Linked-ETag": linked}
        site.always[FILE] = {"status": 302, "headers": headers}
        other_site.files["/blob"] = content
        other_site.always["/blob"] = {"headers": {"ETag": cdn}} if cdn else {}

    serve('"one"', None, TEXT)
    other_site.faults["/blob"] = [{"cut": 5000, "headers": {"ETag": '"another edge"'}}]
    project.rebuilt()
    assert [a.headers.get("Range") for a in other_site.downloads("/blob")] == [None, "bytes=5000-"]
    serve('"one"', '"rotated"', TEXT)
    assert "Nothing to do" in project.corpus("build").out
    serve('"two"', '"rotated"', TEXT.upper())
    assert project.corpus("build").code == 0
    assert project.column("select distinct text from s.documents") == ["LINE"]


@pytest.mark.parametrize("written", ["refs/pr/3", "refs%2Fpr%2F3", "refs/convert/parquet"])
def test_special_revisions_are_asked_for_as_the_hubs_client_does(project, hub, written):
    hub.revision, hub.files["d/a.txt"] = written.replace("%2F", "/"), b"from the revision"
    project.declare(f"hf://datasets/org/set@{written}/d/*.txt", kind="text")
    assert project.corpus("build").code == 0
    assert project.column("select text from s.documents") == ["from the revision"]


def test_a_glob_is_listed_by_builds_and_not_by_status(project, hub, site):
    hub.files = {"d/a.txt": b"a", "d/no.md": b"", "d/b c#.txt": b"b", "d/deep/x.txt": b""}
    project.declare("hf://datasets/org/set/d/*.txt", kind="text")
    assert "not known yet" in said(project.corpus("status"))
    assert site.asked == []
    assert project.corpus("build").code == 0
    hub.files["d/d.txt"] = hub.files.pop("d/b c#.txt").upper()
    assert "rows of these deleted files are kept" in said(project.corpus("build"))
    assert project.column("select text from s.documents order by 1") == ["B", "a", "b"]


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "it is gated. Accept its terms"),
        (401, "RepoNotFound", "no such repository, or it is private"),
        (404, "RepoNotFound", "no such repository, or it is private"),
        (404, "RevisionNotFound", "no such revision"),
        (403, "Other", "Check HF_TOKEN"),
    ],
)
def test_a_refusal_ends_the_wait_for_a_month(project, hub, status, code, message):
    project.declare("hf://datasets/org/set/{month}.txt", kind="text", months="2023-01")
    assert (ask(project), list(project.listing().waiting)) == ([], ["2023-01"])
    hub.refusal = hub_error(status, code, "Its own words.")
    assert message in ask(project)[0]
    failure = project.failure()
    assert (message in failure, failure.endswith("The Hub says: Its own words.")) == (True, True)


def test_a_months_folder_is_waited_for_until_access_is_lost(project, hub):
    hub.files = {"2023-01/a.txt": b"one"}
    project.declare("hf://datasets/org/set/{month}/*.txt", kind="text", months="2023-01..2023-03")
    ran = project.corpus("build")
    assert (ran.code, "waiting for 2023-02, 2023-03" in said(ran)) == (0, True)
    assert project.status()["s.documents"]["waiting"] == ["2023-02", "2023-03"]
    hub.refusal = hub_error(404, "RepoNotFound", "Repository not found")
    ran = project.corpus("build")
    assert (ran.code, "Repository not found" in said(ran)) == (1, True)
    hub.refusal, hub.files["2023-03/a.txt"] = None, b"three"
    ask(project)
    assert project.listing().unmatched == ("hf://datasets/org/set/2023-02/*.txt",)


@pytest.mark.parametrize(("months", "unmatched"), [("2023-01..2023-02", 2), ("2026-01..", 0)])
def test_only_an_open_range_waits_for_its_first_file(project, months, unmatched):
    project.declare("hf://datasets/org/set/{month}/*.txt", kind="text", months=months)
    assert (ask(project), len(project.listing().unmatched)) == ([], unmatched)


def test_offline_the_hub_is_not_asked_and_downloads_are_used(project, site, monkeypatch):
    project.rebuilt()
    site.asked.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    ran = project.corpus("build", "--force")
    assert (ran.code, "could not be checked: HF_HUB_OFFLINE is set" in said(ran)) == (0, True)
    project.declare("hf://datasets/org/set/b.txt", kind="text")
    assert "b.txt: HF_HUB_OFFLINE is set" in project.failure()
    assert site.asked == []


@pytest.mark.parametrize(
    ("path", "shards"),
    [
        ("hf://datasets/org/set/d/*.txt", 1),
        ("https://huggingface.co/datasets/org/set/resolve/main/d/{shard}.txt", 3),
    ],
)
def test_a_listing_vouches_for_many_files_at_once(project, hub, site, monkeypatch, path, shards):
    monkeypatch.setattr(downloads, "_LEAST_LISTED", 3)
    monkeypatch.setattr(services, "PAGE", 2)
    hub.files = {f"d/{n}.txt": b"%d\n" % n * 30 * (n + 1) for n in range(3)}
    project.declare(path, kind="text", shards=shards)
    ask(project)
    project.rebuilt()
    site.asked.clear()
    assert (ask(project), len(site.asked)) == ([], 2)
    assert project.status()["s.raw"]["stale"] == []
    for name in ("d/0.txt", "d/2.txt"):
        hub.files[name] = hub.files[name][::-1]
    ask(project)
    assert len(project.status()["s.raw"]["stale"]) == min(shards, 2)


def test_a_listing_that_stalls_is_given_up(project, hub):
    fetch = {"timeout_seconds": 0.05, "retries": 0}
    project.declare("hf://datasets/org/set/*", kind="text", top={"fetch": fetch})
    hub.refusal = {"body": b"[]", "delay": 30}
    assert "the server has stalled" in ask(project)[0]


def test_a_delta_table_is_refused(project, hub):
    hub.files = {"t/a.parquet": b"", "t/_delta_log/000.json": b""}
    project.declare("hf://datasets/org/set/t/*.parquet", kind="parquet")
    with pytest.raises(ConfigError, match="is a Delta table"):
        ask(project)


def test_two_stars_in_a_name_are_one_as_in_a_local_glob(project):
    project.declare("hf://datasets/org/set/**.txt", kind="text")
    assert (ask(project), project.listing().names) == ([], {"hf://datasets/org/set/a.txt"})


def test_a_folder_without_its_slash_gets_a_hint(project):
    project.declare("hf://datasets/org/set/data", kind="text")
    assert "end it with a slash" in project.failure()
