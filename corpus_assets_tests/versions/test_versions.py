"""Versions and pins keep their rows through rebuilds, and go once nothing needs them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets.lake.files_for_duckdb import PartFiles
from corpus_assets.pipeline.build.outcomes import Notes
from corpus_assets_tests.project import game, games, watching_files
from corpus_assets_tests.versions.projects import declare, fill_web, ids, plain, versions
from corpus_assets_tests.web.pages import page, write_pages


@pytest.fixture
def web(project):
    return project.share(fill_web)


def files_of(project, pattern="**/*.parquet"):
    return {path: path.stat().st_ino for path in project.lake.root.glob(pattern)}


def age(project, number, days):
    path = project.lake.root / f"_versions/{number}.json"
    then = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"made_at": then}))


def test_readers_keep_their_rows_through_a_rebuild_and_a_prune(web):
    before, loader = ids("s.unique_documents"), Corpus().loader("s.tokens", 8, order="stored")
    whole, running = plain(Corpus().loader("s.tokens", 8, order="stored")), iter(loader)
    taken, state = plain(islice(running, 2)), json.loads(json.dumps(loader.state_dict()))
    assert web.corpus("pin", "run1").out.startswith("run1 pins version 1.")
    connection = Corpus(at="run1").connect()

    (web.folder / "in/b.jsonl").unlink()
    declare(web, 6)
    assert web.corpus("build", "--prune").out.endswith("The lake is now at version 2.\n")

    assert len(ids("s.unique_documents")) == 12 < len(before) == 40
    assert taken + plain(running) == plain(loader) == whole
    assert (state["lake_version"], loader.version) == (1, 1)
    assert plain(Corpus().loader("s.tokens", 8, order="stored", state=state)) == whole[2:]
    assert plain(Corpus(at=1).loader("s.tokens", 8, order="stored")) == whole
    assert [
        n for (n,) in connection.sql("select doc_id from s.unique_documents").fetchall()
    ] == before
    in_folder = "select count(*) from 'lake/s/unique_documents/**/*.parquet'"
    assert web.column(in_folder) == [12]

    counted = web.corpus("sql", "--at", "run1", "select count(*) n from s.unique_documents")
    assert ("40" in counted.out, counted.err) == (True, "")
    assert "good.example/20" in web.corpus("show", "s.documents", "--at", "1", "-n", "21").out
    assert web.corpus("report", "--at", "run1").code == 0
    assert "40 rows" in (web.folder / "s-report.html").read_text()
    arguments = "s.unique_documents", "out", "--format", "huggingface", "--at", "run1"
    assert "40 rows" in web.corpus("export", *arguments).out
    assert "version 1 of the lake, pinned as `run1`" in (web.folder / "out/README.md").read_text()


def test_a_version_is_read_by_its_own_corpus_toml_and_runs_no_python(project):
    def settings(max_ply, weight, query):
        project.write("few.sql", query)
        tables = {"few": {"sql": "few.sql"}, "own": {"from": "s.games", "python": "mine:first"}}
        mixes = {"both": {"tables": {"s.games": 1, "s.few": weight}}}
        top = {"tables": {"s": tables}, "mixes": mixes}
        project.declare("a.pgn", top, tables=["games"], positions={"max_ply": max_ply})

    def batches(corpus, **more):
        return plain(corpus.loader("both", 2, columns=["game_id"], **more))

    project.write("a.pgn", games(6))
    project.write("mine.py", "def first(rows):\n    return rows.slice(0, 1)\n")
    settings(9, 1, "from s.games where record < 4")
    project.rebuilt()
    mixed, loader = batches(Corpus()), Corpus().loader("both", 2, columns=["game_id"])
    next(iter(loader))
    settings(0, 5, "from s.games where record < 2")
    project.rebuilt()
    project.write("mine.py", "raise SystemExit")
    (project.folder / "a.pgn").write_text(games(1))

    assert batches(Corpus(at=1)) == mixed != batches(Corpus())
    assert batches(Corpus(), state=loader.state_dict()) == mixed[1:]
    counts = "select (select count(*) from s.positions), (select count(*) from s.few)"
    assert [Corpus(at=n).sql(counts).fetchall() for n in (1, 2)] == [[(18, 3)], [(6, 1)]]
    assert len(Corpus(at=1).loader("s.own", where="record = 1")) == 1
    project.write("corpus.toml", "")
    assert batches(Corpus(), state=loader.state_dict()) == mixed[1:]


def test_only_a_change_makes_a_version_and_it_costs_one_file(web):
    before = files_of(web, "**/*.*")
    web.write("corpus.toml", "# A comment.\n" + (web.folder / "corpus.toml").read_text())
    web.rebuilt(force=True)
    assert [own["number"] for own in versions(web)] == [1]
    declare(web, top={"mixes": {"m": {"tables": {"s.tokens": 1}}}})
    web.rebuilt()
    (new,) = files_of(web, "**/*.*").keys() - before.keys()
    assert (new.name, new.stat().st_size < 2000) == ("2.json", True)


def test_undoing_an_edit_takes_the_files_back(web):
    first, notes = files_of(web, "s/tokens/**/*.parquet"), Notes()
    declare(web, 6)
    built = web.rebuilt()
    replaced = sum(path.stat().st_size for path in files_of(web, "_kept/**/*.parquet"))
    assert versions(web)[0]["own_bytes"] == replaced > 0
    assert "s.documents" not in versions(web)[1]["changed"] != []
    assert json.loads(web.corpus("status", "--json").out)["old_versions"]["bytes"] == replaced
    declare(web, 4)
    assert "Old versions hold" in web.corpus("build", "--dry-run").out
    assert web.rebuilt(observer=notes) == built
    assert [note.partition(":")[0] for note in notes.messages if "taken back" in note] == built
    assert files_of(web, "s/tokens/**/*.parquet") == first
    assert ids("s.unique_documents") == ids("s.unique_documents", 1) != ids("s.unique_documents", 2)


def test_a_damaged_file_is_built_again_and_not_taken_back(web):
    before = web.rows("from s.tokens")
    declare(web, 6)
    web.rebuilt()
    for path in files_of(web, "_kept/s/tokens/**/*.parquet"):
        path.write_bytes(path.read_bytes()[::-1])
    declare(web, 4)
    web.rebuilt()
    assert web.rows("from s.tokens") == before == Corpus(at=1).sql("from s.tokens").fetchall()


@pytest.mark.slow
def test_versions_expire_after_keep_days_unless_they_are_pinned(web):
    assert web.corpus("pin", "run1").code == 0
    rows = {1: ids("s.unique_documents")}
    for number, least in [(2, 5), (3, 6), (4, 7)]:
        declare(web, least)
        web.rebuilt()
        rows[number] = ids("s.unique_documents")
        if number == 2:
            loader = Corpus().loader("s.unique_documents")
    age(web, 2, 9)
    age(web, 3, 6.9)
    assert web.corpus("gc").out.startswith("Nothing has expired.")
    age(web, 3, 7.1)
    assert "`corpus gc` would free" in web.corpus("status").out
    assert web.corpus("gc").out.startswith("Deleted 1 expired version")
    assert {own["number"]: ids("s.unique_documents", own["number"]) for own in versions(web)} == {
        number: rows[number] for number in (1, 3, 4)
    }
    with pytest.raises(ConfigError, match="Version 2 has expired"):
        Corpus(at=2)
    with pytest.raises(DataError, match="Its version, 2, has expired"):
        Corpus().loader("s.unique_documents", state=loader.state_dict())
    with pytest.raises(DataError, match="that this loader reads has expired"):
        list(loader)

    assert web.corpus("pin", "run1", "--remove").code == 0
    declare(web, 7, top={"keep_days": 0})
    web.rebuilt()
    assert [own["number"] for own in versions(web)] == [4]
    assert list(web.lake.root.glob("_kept/*")) == []


def test_a_pin_needs_fresh_sources_and_a_free_name(web):
    web.write("a.pgn", game())
    text = (web.folder / "corpus.toml").read_text()
    web.write("corpus.toml", text + '[sources.more]\nkind = "pgn"\npath = "a.pgn"\n')
    refused = web.corpus("pin", "run1")
    assert (refused.code, "more.raw a.pgn is missing" in refused.err) == (1, True)
    assert web.corpus("pin", "run1", "s").out.startswith("run1 pins version 2.")
    with pytest.raises(DataError, match=r"more.games .* Read another version"):
        Corpus(at="run1").loader("more.games")
    assert web.corpus("pin", "first", "--at", "1").code == 0
    for arguments, cause in [
        (["run1", "--at", "1"], "already pins version 2"),
        (["12"], "cannot name a pin"),
        (["../x"], "cannot name a pin"),
        (["run2", "--remove"], "Did you mean 'run1'"),
    ]:
        ran = web.corpus("pin", *arguments)
        assert (ran.code, cause in ran.err) == (2, True), ran.err
    assert [own["pins"] for own in versions(web)] == [["first"], ["run1"]]


def test_a_version_from_a_partial_build_is_refused_as_the_lake_was(web):
    declare(web, 6)
    assert web.corpus("build", "s.clean_documents").code == 0
    write_pages(web, "in/c.jsonl", [page(99)])
    web.corpus("build", "s.raw")
    web.rebuilt()
    with pytest.raises(DataError, match=r"it is behind s.clean_documents"):
        Corpus(at=2).loader("s.tokens")
    assert len(Corpus(at=2).loader("s.clean_documents")) == 1
    with pytest.raises(DataError, match="files that had not been read"):
        Corpus(at=3).loader("s.documents")


def test_a_version_that_has_lost_a_manifest_is_refused(web):
    declare(web, 6)
    web.rebuilt()
    shutil.rmtree(web.lake.root / "_kept/_manifests/s/tokens/a.jsonl.d")
    with pytest.raises(DataError, match=r"Version 1 had 2 partitions of s.tokens"):
        Corpus(at=1).loader("s.tokens")


def test_a_lake_of_an_earlier_release_becomes_version_1_unchanged(web):
    shutil.rmtree(web.lake.root / "_versions")
    for path in web.lake.root.glob("_manifests/**/*.json"):
        old = json.loads(path.read_text())
        path.write_text(
            json.dumps({k: old[k] for k in old.keys() - {"first_version", "forgotten"}})
        )
    loader = Corpus().loader("s.tokens", 8)
    whole, state = plain(loader), Corpus().loader("s.tokens", 8).state_dict()
    del state["name"], state["lake_version"]
    before = files_of(web, "**/*.*")
    declare(web, 6)
    assert [own["number"] for own in versions(web)] == [1]
    assert before.items() < files_of(web, "**/*.*").items()
    web.rebuilt()
    assert plain(Corpus(at=1).loader("s.tokens", 8)) == whole
    assert plain(Corpus().loader("s.tokens", 8, state=state)) == whole


def test_a_read_only_lake_of_an_earlier_release_stays_without_versions(web):
    def refuse(path, is_written):
        if is_written and web.lake.root in path.parents:
            raise PermissionError(13, "Permission denied", str(path))

    shutil.rmtree(web.lake.root / "_versions")
    with watching_files(refuse):
        assert versions(web) == []
        assert web.corpus("diff", "s.documents", "--preview").code == 0


def test_threads_that_share_a_file_of_a_version_each_read_their_own_bytes(web):
    manifest = web.lake.manifests("s", "documents")[0]
    name, content = "lake://part", web.lake.part_file(manifest, manifest.parts[0]).read_whole()
    files = PartFiles(
        "lake", {name: len(content)}, lambda *_: web.lake.part_file(manifest, manifest.parts[0])
    )
    file = files.open(name)
    file.seek(100)
    with ThreadPoolExecutor(1) as other:
        other.submit(file.seek, 200).result()
        assert (file.read(8), other.submit(file.read, 8).result()) == (
            content[100:108],
            content[200:208],
        )
    assert file.read(len(content)) == content[108:]
