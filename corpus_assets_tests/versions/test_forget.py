"""After `corpus forget` no byte of a record is left, and all else is as a new build gives it."""

import json
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets import Corpus, DataError
from corpus_assets_tests.chat.made_up import CHATML, declare_chats, said, write_chats
from corpus_assets_tests.project import game
from corpus_assets_tests.versions.projects import declare, fill_web, ids, plain
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages

BAD = [page(number, 1) for number in (3, 13, 23, 33)]  # the first line of each page of the site
OWN_TABLES = """
[tables.s.long]
sql = "select * from s.unique_documents where length(text) > 250"
partitioned = true
[tables.s.joined]
sql = "select split, min(doc_id) doc_id, list(text order by text) a from s.documents group by 1"
[tables.s.mine]
from = "s.documents"
python = "mine:texts"
[tables.s.refused]
sql = "select raw from s.rejects"
[sources.branch]
from = "s.mine"
[checks.s.documents.good]
expect = "url not like '%.bad.%'"
blocking = false
"""


def settings(project, least, **more):
    declare(project, least, words={}, **more)
    project.write("corpus.toml", (project.folder / "corpus.toml").read_text() + OWN_TABLES)


def fill_everything(project):
    fill_web(project)
    write_pages(project, "in/c.jsonl", [{"text": page(70), "url": "https://notbad.example/"}])
    with (project.folder / "in/c.jsonl").open("a") as file:
        file.write('{"url": "http:\\/\\/bad.example\\/x", "text": "Secret words\n')
        file.write('{"text": "' + "Secret words " * 300 + ', "url": "http://bad.example/y"}\n')
        file.write('{"url": "notbad.example\n')
    project.write("mine.py", "def texts(rows):\n    return rows.select(['text', 'split'])\n")
    settings(project, 4, unstored=["unique_documents"])


def holding(folder, *texts):
    """Name the files that have any of the texts, once Parquet is unpacked and tokens are spelt."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if path.suffix == ".parquet":
            rows = pq.read_table(path).to_pydict()
            spelt = bytes(n for row in rows.get("input_ids", ()) for n in row if n < 256)
            content = str(rows).encode() + spelt
        found += [str(path.relative_to(folder))] * any(t.encode() in content for t in texts)
    return found


def every_table(at=None):
    corpus = Corpus(at=at)
    return {
        name: corpus.sql(f"from {name}").fetchall()
        for name in [*corpus._config.tables, "s.rejects"]
    }


@pytest.mark.slow
def test_a_domain_goes_from_every_table_and_version_and_stays_out(project):
    web = project.share(fill_everything)
    web.corpus("pin", "old")
    state = Corpus().loader("s.tokens").state_dict()
    settings(web, 6)
    web.rebuilt()
    web.corpus("export", "s.long", "out", "--format", "jsonl")
    traces = [*BAD, "/bad.example", ".bad.example", "mirror.example", "Secret words"]
    untouched = {path: path.stat().st_ino for path in web.lake.root.glob("s/documents/c.jsonl/*")}
    assert len(holding(web.lake.root, *traces)) > 20

    asked = web.corpus("forget", "--domain", "BAD.example")
    assert (asked.code, "needs --yes" in asked.err) == (2, True)
    assert "with their copies: 5." in asked.out
    assert "https://www.bad.example/3" in asked.out
    assert web.corpus("forget", "--domain", "bad.example", "--dry-run").code == 0
    assert not (web.folder / "forgotten.jsonl").exists()
    ran = web.corpus("forget", "--domain", "bad.example", "--yes")
    assert (ran.code, ran.err) == (0, "")
    assert ["s.documents", "6", "6"] in [line.split() for line in ran.out.splitlines()]
    assert "input: in/a.jsonl" in ran.out
    assert f"export: {web.folder / 'out'}" in ran.out

    assert holding(web.lake.root, *traces) == []
    assert web.corpus("forget", "--verify").code == web.corpus("verify").code == 0
    assert {path: path.stat().st_ino for path in untouched} == untouched
    assert web.column("select count(*) from s.rejects") == [1]
    assert web.rebuilt() == []
    with pytest.raises(DataError, match="`corpus forget` has removed some of its rows"):
        Corpus().loader("s.tokens", state=state)
    assert len(plain(Corpus(at="old").loader("s.unique_documents", 1))) == 37
    assert len(Corpus(at="old").loader("s.tokens", 4).trace(0)) >= 4

    now, pinned = every_table(), every_table("old")
    shutil.rmtree(web.lake.root)
    web.rebuilt()
    assert every_table() == now
    assert sum(manifest.counts.filtered for manifest in web.lake.manifests("s", "documents")) == 8
    settings(web, 4, unstored=["unique_documents"])
    web.rebuilt()
    assert every_table() == pinned
    write_pages(
        web, "in/d.jsonl", [{"text": page(80), "url": "https://new.bad.example/"}, page(3, 7)]
    )
    web.rebuilt()
    assert holding(web.lake.root, *traces, page(80, 1)) == []


@pytest.mark.slow
def test_a_pin_that_cannot_be_made_again_loses_more_and_says_so(project):
    web = project.share(fill_everything)
    web.corpus("pin", "old")
    before = Corpus().sql("select input_ids from s.tokens").fetchall()
    web.write("mine.py", "def texts(rows):\n    return rows.select(['split', 'text'])\n")
    (web.folder / "t.json").unlink()
    shutil.rmtree(web.folder / "in")
    shown = web.corpus("forget", "--url", "bad.example/23", "--dry-run")
    assert "in pin old, s.mine may be emptied" in shown.err
    ran = web.corpus("forget", "--url", "bad.example/23", "--yes")
    assert "partitions of branch.documents, s.mine were emptied" in ran.err
    assert holding(web.lake.root, page(23, 1), "bad.example/23") == []
    with pytest.raises(DataError, match="emptied it"):
        Corpus(at="old").loader("s.mine")
    with pytest.raises(DataError, match="were forgotten"):
        Corpus().loader("s.tokens")
    left = Corpus(at="old").sql("select input_ids from s.tokens").fetchall()
    assert len(before) - 5 <= len(left) < len(before)
    assert all(row in before for row in left)
    loader, texts = (
        Corpus(at="old").loader("s.tokens", 64),
        dict(Corpus(at="old").sql("select doc_id, text from s.documents").fetchall()),
    )
    for row, tokens in enumerate(loader.batch_at(0)["input_ids"]):
        first = next(r["id"] for r in loader.trace(0).to_pylist() if r["row"] == row)
        assert "".join(map(chr, tokens)).split(chr(256))[0] in texts[first]


OWN_IDS = """
[tables.s.lines]
from = "s.documents"
python = "mine:lines"
[tables.s.following]
sql = "select doc_id, lead(text) over (order by file, record) as text from s.documents"
[sources.branch]
from = "s.lines"
"""
LINES = """
import pyarrow as pa
def lines(rows):
    texts = [line for text in rows["text"].to_pylist() for line in text.splitlines()]
    return pa.table({"doc_id": range(len(texts)), "text": texts})
"""


@pytest.mark.parametrize("since", ["kept", "edited", "undeclared"])
def test_an_id_in_a_users_table_need_not_name_the_record_that_its_row_holds(project, since):
    pages = [{"text": page(n, 2), "url": f"https://site{n}.example/"} for n in range(3)]
    write_pages(project, "a.jsonl", pages)
    project.write("mine.py", LINES)
    project.declare("a.jsonl", {"keep_days": 0}, kind="jsonl")
    without = (project.folder / "corpus.toml").read_text()
    project.write("corpus.toml", without + OWN_IDS)
    project.rebuilt()
    if since == "undeclared":
        project.write("corpus.toml", without)
        project.rebuilt()
    else:
        project.corpus("pin", "old")
    if since == "edited":
        project.write("mine.py", LINES.replace("texts", "found"))
    assert len(holding(project.lake.root, page(1, 1))) == 4
    ran = project.corpus("forget", "--domain", "site1.example", "--yes")
    assert (ran.code, holding(project.lake.root, page(1, 1))) == (0, [])
    assert len(ids("s.documents")) == 2
    assert ("s.lines, branch.documents could not be" in ran.err) == (since == "edited")
    if since == "kept":
        assert len(ids("s.lines", "old")) == len(ids("branch.documents", "old")) == 4


def test_packed_tokens_are_filtered_where_their_tokenizer_is_gone(project):
    write_pages(project, "a.jsonl", [{"text": page(n), "url": f"a.org/{n}"} for n in range(9)])
    project.write("t.json", byte_tokenizer())
    tokens = {"tokenizer": "t.json", "seq_length": 512, "pack": "best_fit"}
    project.declare("a.jsonl", kind="jsonl", tokens=tokens, holdout={"test": "record > 6"})
    project.rebuilt()
    project.write("t.json", byte_tokenizer(spare=1))
    project.rebuilt()
    opened = Corpus().loader("s.tokens")
    assert project.corpus("forget", "--url", "a.org/0", "--yes").code == 0
    assert holding(project.lake.root, page(0, 1)) == []
    with pytest.raises(DataError, match="`corpus forget` has removed rows"):
        list(opened)


def test_the_receipt_names_the_files_of_an_old_lake_that_has_moved(project, monkeypatch):
    project.write("one/in/a.pgn", game("a", White="Ann") + game("b"))
    project.write("one/corpus.toml", '[sources.s]\nkind = "pgn"\npath = "in"\n')
    monkeypatch.chdir("one")
    project.corpus("build")
    project.corpus("export", "s.games", "out", "--format", "pgn")
    monkeypatch.chdir(moved := (project.folder / "one").rename(project.folder / "two"))
    (path,) = moved.glob("lake/_manifests/s/games/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"files": []}))
    receipt = project.corpus("forget", "--player", "ann", "--yes").out
    assert f"input: in/a.pgn\n  export: {moved / 'out'}\n" in receipt


@pytest.mark.slow
def test_a_half_replaced_cut_file_keeps_its_old_shards(project):
    project.write("a.pgn", pgn := "".join(game(f"g{n}", White=f"P{n}") for n in range(6)))
    check = {"checks": {"s": {"games": {"good": {"expect": "event <> 'bad'"}}}}}
    project.declare("a.pgn", check, shards=2)
    project.rebuilt()
    project.write("a.pgn", pgn + game("bad"))
    assert "`good` failed" in project.failure()
    ran = project.corpus("forget", "--player", "P1", "--yes")
    assert (ran.code, holding(project.lake.root, "'P1'")) == (0, [])
    left = ["P0", "P2", "P3", "P4", "P5"]
    assert project.column("select white from s.games order by 1") == left
    assert len(list(Corpus().loader("s.positions", 1))) == 15
    assert project.lake.versions.numbers() == [1]
    project.write("a.pgn", pgn + game("good", White="P6"))
    project.rebuilt()
    assert project.column("select white from s.games order by 1") == [*left, "P6"]
    assert Corpus(at=1).sql("select count(*) from s.positions").fetchall() == [(15,)]


def test_a_version_that_has_lost_manifests_does_not_stop_it(project):
    write_pages(project, "a.jsonl", [{"text": page(n), "url": f"a.org/{n}"} for n in range(3)])
    project.declare("a.jsonl", kind="jsonl", clean={"steps": ["c4"]})
    project.rebuilt()
    shutil.rmtree(project.lake.root / "_manifests/s/dropped_documents")
    project.rebuilt()
    assert project.corpus("forget", "--url", "a.org/0", "--yes").code == 0
    assert (holding(project.lake.root, page(0, 1)), len(ids("s.clean_documents"))) == ([], 2)


def test_a_failure_that_quotes_the_rows_of_a_parquet_input_goes(project):
    pq.write_table(pa.table({"text": ["Secret."], "url": ["a.org/0"]}), "a.parquet")
    project.declare("a.parquet", kind="parquet")
    project.rebuilt()
    check = {"checks": {"s": {"documents": {"good": {"expect": "text || file = ''"}}}}}
    project.declare("a.parquet", check, kind="parquet", holdout={"test": 0.1})
    assert "Secret." in project.failure()
    assert project.corpus("forget", "--url", "a.org/0", "--yes").code == 0
    assert holding(project.lake.root, "Secret.") == []


@pytest.mark.slow
def test_a_conversation_without_tokens_is_traced_and_its_reject_is_forgotten(project):
    picky = "{% if 'Secret' in messages[0].content %}{{ raise_exception(messages) }}{% endif %}"
    write_chats(project, "a.jsonl", [said("Q", "A"), said("Q", "x" * 300), said("Secret?", "A")])
    tokens = {"tokenizer": "model", "seq_length": 256, "chat_template": "t.jinja"}
    declare_chats(project, s={"path": "a.jsonl", "tokens": tokens})
    for edit in ("", "{# edited #}"):
        project.write("t.jinja", picky + CHATML + edit)
        project.rebuilt()
    each = project.column("select doc_id from s.conversations")
    ways = [json.loads(project.corpus("trace", f"--id={n}", "--json").out) for n in each]
    reasons = [way["records"][0]["tables"][-1].get("reason") for way in ways]
    assert reasons == [None, "too_long", "template_error"]
    assert project.corpus("forget", f"--id={each[2]}", "--yes").code == 0
    assert holding(project.lake.root, "Secret") == []


def test_a_player_goes_with_positions_and_openings(project):
    games = [
        game(f"g{n}", "1. a4 h5" if n == 1 else "1. e4", White=f"P{n}x", Black="Q")
        for n in range(3)
    ]
    project.write("in/a.pgn", "".join(games) + game("bad", "1. Ke3", Black="P1x"))
    project.write("in/b.pgn", game("other", White="P1xy"))
    project.declare("in", tables=["games", "positions", "openings"])
    project.rebuilt()
    project.corpus("pin", "old")
    project.declare("in/b.pgn", tables=["games", "positions", "openings"])
    project.rebuilt()
    ran = project.corpus("forget", "--domain", "a.org", "--yes")
    assert (ran.code, "have no URL" in ran.err, "url_field" in ran.err) == (2, True, False)
    assert project.corpus("forget", "--player", "p1X", "--yes").code == 0
    assert holding(project.lake.root, "'P1x'", '"P1x"', "a2a4") == []
    counts = "select (select count(*) from s.games), (select count(*) from s.positions)"
    assert Corpus(at="old").sql(counts).fetchall() == [(3, 5)]
    project.declare("in", tables=["games", "positions", "openings"])
    project.rebuilt()
    assert project.rows(counts) == [(3, 5)]
    (id_,) = project.column("select game_id from s.games where event = 'other'")
    assert "\n  in/b.pgn, record 1\n" in project.corpus("forget", "--id", str(id_), "--yes").out
    assert project.rows(counts) == [(2, 2)]


@pytest.mark.slow
def test_a_request_from_another_machine_is_carried_out_and_cannot_get_lost(project):
    web = project.share(fill_web)
    web.write("forgotten.jsonl", '\ufeff{"domain": "bad.example"}\r\n\r\n')
    assert web.corpus("forget", "--verify").code == 1
    with pytest.raises(DataError, match="may still hold records"):
        Corpus().loader("s.tokens")
    assert "Removed the records" in web.corpus("build").out
    assert (len(ids("s.documents")), web.corpus("forget", "--verify").code) == (36, 0)
    assert len(json.loads((web.folder / "forgotten.jsonl").read_text())["ids"]) == 5

    (web.folder / "forgotten.jsonl").rename(web.folder / "aside")
    assert "would come back" in web.corpus("build", "--force", "--partition", "a.jsonl").err
    web.write("forgotten.jsonl", '{"domains": ["bad.example"]}')
    assert "line 1: unknown key 'domains'" in web.corpus("build").err


def test_it_asks_first_and_names_a_source_without_urls(project, monkeypatch):
    web = project.share(fill_web)
    write_pages(web, "plain.jsonl", [page(90)])
    text = (web.folder / "corpus.toml").read_text()
    web.write("corpus.toml", text + '[sources.plain]\nkind = "jsonl"\npath = "plain.jsonl"\n')
    web.rebuilt()
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True, raising=False)
    monkeypatch.setattr("builtins.input", lambda question: "n")
    ran = web.corpus("forget", "--domain", "bad.example")
    assert (ran.code, "the rows of plain have no URL" in ran.err) == (1, True)
    assert len(ids("s.documents")) == 42
    assert web.corpus("forget", "--domain", "bad.example", "plain").code == 2
    for wrong in ("example", "bad.example,good.example"):
        assert web.corpus("forget", "--domain", wrong, "--yes").code == 2
    monkeypatch.setattr("builtins.input", lambda question: "y")
    assert web.corpus("forget", "--domain", "bad.example", "s").code == 0
    assert len(ids("s.documents")) == 36


@pytest.mark.slow
@pytest.mark.dagster
def test_dagsters_history_forgets_too(project):
    fill_everything(project)
    write_pages(project, "in/e.jsonl", [{"text": "Unusual.", "url": "https://bad.example/e"}])
    assert project.corpus("build", "s.documents").code == 0
    shutil.rmtree(project.folder / ".dagster")  # The next build then reports events without a run.
    blocking = "[checks.s.long.none]\nexpect = \"url not like '%.bad.%'\"\n"
    declared = (project.folder / "corpus.toml").read_text() + blocking
    project.write("fails.py", "def quote(rows):\n    raise ValueError(rows['url'].to_pylist())\n")
    never_built = '[tables.tried.once]\nfrom = "s.documents"\npython = "fails:quote"\n'
    project.write("corpus.toml", declared + never_built)
    assert project.corpus("build").code == 1
    project.write("corpus.toml", declared)
    traces = ["Unusual.", "/bad.example", ".bad.example", page(3, 1).split()[1] + "\\u00a0of"]
    assert holding(project.folder / ".dagster", *traces)
    assert project.corpus("forget", "--domain", "bad.example", "--yes").code == 0
    assert (
        holding(project.folder / ".dagster", *traces) == holding(project.lake.root, *traces) == []
    )
    assert holding(project.folder / ".dagster", "good.example/1")
    assert project.corpus("build").code == project.corpus("forget", "--verify").code == 0
