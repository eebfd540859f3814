"""Conversations through the whole pipeline: dedup, packing, branches, mixes and exports."""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets.config import load_config
from corpus_assets_tests.chat.made_up import (
    CHATML,
    TOOLS,
    calling,
    declare_chats,
    encoder_of,
    result,
    runs_with_loss,
    said,
    write_chats,
)
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.faults.test_resume import crash_after
from corpus_assets_tests.pipeline.test_checks import failed_checks
from corpus_assets_tests.web.pages import page, sentence, write_pages

TOKENS = {"tokenizer": "model", "seq_length": 256}
MORE = """
[tables.s.short]
sql = "select * from s.conversations where len(messages) = 2 and len(messages[2].content) < 99"
[tables.s.some]
sql = "select * from s.tokens where len(document_starts) > 1"
[tables.s.made]
sql = "select [{role: 'user', content: 'Q'}, {role: 'gpt', content: 'A'}] as messages from s.short"
[tables.s.shifted]
sql = "select * replace (input_ids[2:] as input_ids, [0] as document_starts) from s.tokens"
[mixes.both]
tables = { "s.tokens" = 1, "web.tokens" = 1 }
[mixes.budget]
tables = { "s.some" = 1 }
tokens = 1024
"""
PICKY = "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
CHATS = [said(f"Question {n}?", f"Answer {n}{'!' * n}") for n in range(40)]
ODD = [said("Q", "x" * 300), said("Q", "A", system="S"), said("y" * 300, "A")]
PAIRS = [said("Q", calling(1), result("1")) | {"chosen": "A", "rejected": "B", "tools": TOOLS}]


def fill(project):
    write_chats(project, "in.jsonl", [*CHATS, *ODD])
    write_chats(project, "pairs.jsonl", PAIRS)
    write_pages(project, "web.jsonl", [page(0)])
    project.write("picky.jinja", PICKY + CHATML)
    tokens = TOKENS | {"chat_template": "picky.jinja"}
    declare_chats(
        project,
        MORE,
        s={"path": "in.jsonl", "tokens": tokens, "holdout": {"validation": 0.2}},
        cut={"from": "s.conversations", "tokens": TOKENS | {"too_long": "cut", "pack": "none"}},
        last={"from": "s.short", "where": "record < 3", "tokens": TOKENS},
        pairs={"path": "pairs.jsonl"},
        web={"kind": "jsonl", "path": "web.jsonl", "tokens": TOKENS},
    )


@pytest.fixture
def built(project):
    return project.share(fill)


def counts(project, source):
    (manifest,) = project.lake.manifests(source, "tokens")
    return manifest.counts.other


def test_batches_hold_each_conversation_whole_with_its_labels(built):
    decode, seen = encoder_of(CHATML).decode, []
    columns = ["input_ids", "document_starts", "loss_mask", "upstream_rows"]
    (batch,) = Corpus().loader("s.tokens", 99, split=None, columns=columns)
    messages = built.column("select messages from s.conversations")
    for row, ids in enumerate(batch["input_ids"]):
        labels, segments = batch["labels"][row], batch["segment_ids"][row]
        assert (labels[segments == 0] == -100).all()
        for number, upstream in enumerate(batch["upstream_rows"][row], 1):
            own = segments == number
            question, answer = (message["content"] for message in messages[upstream])
            assert decode(ids[own].tolist()) == (
                f"<|start|>user\n{question}<|end|>\n<|start|>assistant\n{answer}<|end|>\n"
            )
            assert runs_with_loss(decode, labels[own], labels[own] != -100) == [f"{answer}<|end|>"]
            assert batch["position_ids"][row][own].tolist() == list(range(own.sum()))
            seen.append(question)
    assert sorted(seen) == sorted(chat["messages"][0]["content"] for chat in CHATS)


def test_what_is_left_out_is_counted_or_rejected(built):
    assert built.rows("select record, reason, detail from s.rejects") == [
        (42, "template_error", "No system")
    ]
    assert (
        counts(built, "s").items() >= {"too_long_dropped": 2, "too_long_tokens_lost": 644}.items()
    )
    assert built.rows("select record, reason from cut.rejects") == [(43, "nothing_to_learn")]
    assert counts(built, "cut").items() >= {"too_long_cut": 1, "too_long_tokens_lost": 388}.items()
    assert built.rows("select count(*), max(len(input_ids)) from cut.tokens") == [(42, 256)]
    assert counts(built, "last")["conversations"] == 2


def test_show_and_the_report_explain_the_tokens(built):
    for table in ("s.tokens", "s.some"):
        assert "⟦Answer" in built.corpus("show", table, "-n", "1").out
    assert "assistant: Answer 0" in built.corpus("show", "s.conversations", "-n", "40").out
    assert built.corpus("report", "s").code == 0
    (report,) = (path.read_text() for path in Path().glob("*.html"))
    for title in ("Lengths of conv", "Tokens with loss", "How full the", "cost, in tokens"):
        assert title in report


def test_the_check_fails_a_conversation_without_loss(built):
    path = built.parquet_files("tokens")[0]
    schema, rows = pq.read_schema(path), pq.ParquetFile(path).read().to_pylist()
    end = rows[0]["document_starts"][1]
    rows[0]["loss_mask"][:end] = [False] * end
    pq.write_table(pa.Table.from_pylist(rows, schema), path)
    assert failed_checks(built, "tokens") == {"checksums", "counts"}


def test_in_a_mix_all_tokens_of_documents_have_loss(built):
    (batch,) = Corpus().loader("both", 99)
    is_web = batch["source"] == "web"
    expected = np.where(batch["input_ids_valid"], batch["input_ids"], -100)
    assert (batch["labels"] == expected).all(axis=1).tolist() == is_web.tolist()
    assert 0 < is_web.sum() < len(is_web)
    assert "labels" not in next(iter(Corpus().loader("web.tokens")))
    assert [batch["labels"].shape for batch in Corpus().loader("budget", 9)] == [(4, 256)]


def test_trl_gets_the_loaders_labels(built):
    assert built.corpus("export", "both", "out", "--format", "trl").code == 0
    (batch,) = Corpus().loader("both", 99, order="stored")
    pairs = zip(batch["input_ids"], batch["labels"], batch["segment_ids"], strict=True)
    assert pq.read_table("out/data/train").to_pylist() == [
        {
            "input_ids": ids[segments > 0].tolist(),
            "labels": labels[segments > 0].tolist(),
            "seq_lengths": np.bincount(segments)[1:].tolist(),
        }
        for ids, labels, segments in pairs
    ]
    assert (
        "no place for `loss_mask`"
        in built.corpus("export", "s.tokens", "a", "--format", "llmc").err
    )
    assert "lacks messages" in built.corpus("export", "web.documents", "b", "--format", "trl").err


def test_trl_takes_the_messages_of_a_users_table(built):
    assert built.corpus("export", "s.made", "out", "--format", "trl").code == 0
    assert pq.read_table("out/data").to_pylist()[0] == said("Q", "A")


def test_a_mask_that_does_not_fit_its_tokens_is_refused(built):
    with pytest.raises(DataError, match="differs in length"):
        next(iter(Corpus().loader("s.shifted", 1)))


def test_an_edit_to_the_template_or_the_tokenizers_settings_is_noticed(built):
    built.write("picky.jinja", CHATML)
    config = json.loads(Path("model/tokenizer_config.json").read_text())
    built.write("model/tokenizer_config.json", json.dumps(config | {"chat_template": f"A{CHATML}"}))
    stale = {name for name, table in built.status().items() if table["stale"]}
    assert stale == {"s.tokens", "s.some", "s.shifted", "cut.tokens", "last.tokens"}


@pytest.mark.parametrize(
    ("branch", "message"),
    [
        ('from = "s.conversations"\ntokens = {tokenizer = "t", pack = "join"}', "tokens.pack: unk"),
        ('from = "web.documents"\ntokens = {tokenizer = "t", train_on = "all"}', "key 'train_on'"),
        ('from = "s.conversations"\nclean = {}', "lacks text"),
        ('from = "web.documents"\n[mixes.m]\ntables = {"cut.tokens" = 1}\ntokens = 999', "padding"),
    ],
)
def test_keys_that_do_not_fit_the_shape_are_refused(project, branch, message):
    fill(project)
    config = (
        Path("corpus.toml").read_text().partition(MORE)[0].replace("s.short", "s.conversations")
    )
    project.write("corpus.toml", f"{config}\n[sources.b]\n{branch}\n")
    with pytest.raises(ConfigError, match=message):
        load_config(project.folder)


def test_a_key_of_tokens_says_that_a_function_makes_conversations(project):
    made = '[tables.web.made]\nfrom = "web.documents"\npython = "mine.py:ask"\n'
    branch = {"from": "web.made", "tokens": TOKENS | {"train_on": "last"}}
    declare_chats(project, made, web={"kind": "jsonl", "path": "web.jsonl"}, b=branch)
    assert "b.conversations" in load_config(project.folder).tables


def test_dedup_compares_only_what_is_said(project):
    rng, system = random.Random(0), page(1, 60)
    chats = [said(sentence(rng), sentence(rng), system=system) for _ in range(100)]
    copy = {"messages": chats[0]["messages"][1:]}
    leaks = [said(f"Solve: {page(n, 2)}", "Done.") for n in (2, 3)]
    prompted = said("Hello", "Hi", system=page(2, 2))
    write_chats(project, "in.jsonl", [*chats, copy, *leaks, prompted])
    write_pages(project, "exam.jsonl", [page(2, 2)])
    write_chats(project, "quiz.jsonl", [said(page(3, 2), "Yes.", system=system)])
    dedup = {"against": ["exam", "quiz"]}
    declare_chats(
        project,
        s={
            "path": "in.jsonl",
            "dedup": dedup,
            "unstored": "unique_conversations",
            "tokens": TOKENS,
        },
        exam={"kind": "jsonl", "path": "exam.jsonl"},
        quiz={"path": "quiz.jsonl"},
    )
    assert "longer than seq_length = 256" in project.corpus("build").err
    assert project.rows("select record, reason, duplicate_of.source from s.duplicates") == [
        (101, "exact", "s"),
        (102, "contaminated", "exam"),
        (103, "contaminated", "quiz"),
    ]
    assert project.column("select upstream_rows from s.tokens") == [[100]]


def test_add_writes_a_source_that_builds_and_says_what_it_chose(project):
    declare_chats(project)
    pq.write_table(pa.Table.from_pylist(CHATS), "in.parquet")
    assert 'kind = "chat"' in project.corpus("add", "in.parquet", "--tokenizer", "model").out
    assert 'end_of_turn "<|end|>"' in project.corpus("build").out


@pytest.mark.slow
def test_a_conversation_is_traced_compared_and_forgotten_in_a_pin_too(built):
    def learnt_in(at):
        (batch,) = Corpus(at=at).loader("s.tokens", 99, split=None)
        labels = batch["labels"].ravel()
        return sorted(runs_with_loss(encoder_of(CHATML).decode, labels, labels != -100))

    assert built.corpus("pin", "old").code == 0
    loader, before = Corpus().loader("s.tokens", 1), learnt_in(None)
    first = loader.trace(0).to_pylist()[0]
    answer = CHATS[first["record"] - 1]["messages"][1]["content"] + "<|end|>"
    assert answer in encoder_of(CHATML).decode(loader.batch_at(0)["input_ids"][0].tolist())

    write_chats(built, "in.jsonl", [*CHATS, *ODD, said("New?", "New.")])
    assert built.corpus("build").code == 0
    found = json.loads(built.corpus("diff", "s.conversations", "--json").out)
    assert (found["added"], found["removed"], found["changed"]) == (1, 0, 0)

    assert built.corpus("forget", f"--id={first['id']}", "--yes").code == 0
    before.remove(answer)
    assert (learnt_in("old"), learnt_in(None)) == (before, [*before, "New.<|end|>"])
    assert built.corpus("forget", "--verify").code == 0


@pytest.mark.slow
def test_rows_are_the_same_with_more_jobs_and_after_a_crash(project, monkeypatch):
    shrink(monkeypatch, rows=9)
    fill(project)
    tokens = TOKENS | {"chat_template": "picky.jinja"}
    write_chats(project, "in.jsonl", [*ODD, *CHATS, *ODD])
    declare_chats(project, s={"path": "in.jsonl", "tokens": tokens})
    assert project.corpus("build", "s.conversations").code == 0
    crash_after(project, steps=3)
    assert "resuming after" in project.corpus("build", "--jobs", "1").err
    (resumed,) = project.lake.manifests("s", "tokens")
    project.rebuilt(jobs=3, force=True)
    (whole,) = project.lake.manifests("s", "tokens")
    assert (whole.digest, whole.counts) == (resumed.digest, resumed.counts)
    assert project.column("select record from s.rejects") == [2, 45]

    write_chats(project, "in.jsonl", ODD[1:2])
    assert "all its conversations are rejected" in project.failure()

    write_chats(project, "in.jsonl", ODD[2:])
    declare_chats(project, s={"path": "in.jsonl", "tokens": tokens | {"too_long": "cut"}})
    assert project.corpus("build").code == 0
    assert project.column("select reason from s.rejects") == ["nothing_to_learn"]
