"""Packing whole documents, start tokens, users' tables of tokens, and token files."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets.sequences.exports import token_files
from corpus_assets.text.tokens.end_token import Endings
from corpus_assets_tests.test_right_values import edit_manifest
from corpus_assets_tests.web.pages import byte_tokenizer, declare_all, write_pages

END, START = 256, 257
TEXTS = ["abc", "defghijklmnopqrstuv", "", "wx", "yz0123", "4"]
TOKENS = {"tokenizer": "t.json", "seq_length": 8}
ADDS = {"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}]}
TABLES = """
[tables.s.every]
sql = "select * from s.tokens"
[tables.s.odd]
sql = "select * from s.tokens where input_ids[1] <> 104"
[tables.s.shifted]
sql = "select * replace (list_transform(input_ids, lambda t: t + 1) as input_ids) from s.tokens"
[tables.s.longer]
sql = "select * replace (input_ids || [1] as input_ids) from s.tokens"
[tables.s.bare]
sql = "select input_ids, split from s.tokens"
[tables.s.mapped]
from = "s.tokens"
python = "mine.py:same"
"""


def fill(project):
    write_pages(project, "in", TEXTS)
    project.write("t.json", byte_tokenizer())
    project.write("wide.json", byte_tokenizer(spare=70_000))
    project.write("mine.py", "def same(rows):\n    return rows\n")
    weights = {"s.every": 1, "s.shifted": 1, "s.mapped": 1}
    declare_all(
        project,
        {"run": {"tables": weights, "tokens": 48}},
        s={"path": {"train": "in", "validation": "t.jsonl"}, "tokens": TOKENS},
        fit={"path": "in", "tokens": TOKENS | {"pack": "best_fit"}},
        wide={"path": "in", "tokens": TOKENS | {"tokenizer": "wide.json"}},
    )
    write_pages(project, "t.jsonl", ["v"])
    project.write("corpus.toml", Path(project.folder, "corpus.toml").read_text() + TABLES)


@pytest.fixture
def built(project):
    return project.share(fill)


def exported(project, table, form):
    ran = project.corpus("export", table, table + form, "--format", form)
    assert ran.code == 0, ran.err
    return {path.name: path.read_bytes() for path in Path(table + form).iterdir()}


def test_best_fit_cuts_only_what_does_not_fit(built):
    rows = built.rows("select input_ids, document_starts, upstream_rows, is_short from fit.tokens")
    assert rows == [
        ([*b"abc", END, *b"tuv", END], [0, 4], [0, 1], False),
        ([*b"defghijk"], [0], [1], False),
        ([*b"lmnopqrs"], [0], [1], False),
        ([END, *b"yz0123", END], [0, 1], [2, 4], False),
        ([*b"wx", END, *b"4", END], [0, 3], [3, 5], False),
    ]
    (batch,) = Corpus().loader("fit.tokens", order="stored")
    assert batch["position_ids"][[0, 4]].tolist() == [[0, 1, 2, 3] * 2, [0, 1, 2, 0, 1, 0, 0, 0]]


def test_a_users_table_takes_a_budget(built):
    (batch,) = Corpus().loader("run")
    assert batch["input_ids"].shape == batch["position_ids"].shape == (6, 8)
    assert batch["input_ids_valid"].all()
    mix = json.loads(built.corpus("status", "--json").out)["mixes"]["run"]
    assert [table["epochs"] for table in mix["tables"].values()] == [0.5] * 3
    with pytest.raises(DataError, match="more than the 8 entries"):
        list(Corpus().loader("s.longer"))
    config = Path("corpus.toml").read_text()
    built.write("corpus.toml", config.replace('"s.shifted" =', '"s.bare" ='))
    with pytest.raises(ConfigError, match=r"s\.bare lacks the column is_short"):
        Corpus().loader("run")
    built.write("corpus.toml", config.replace('"s.shifted" =', '"wide.tokens" ='))
    with pytest.raises(ConfigError, match="different tokenizers"):
        Corpus().loader("run")


def test_a_users_table_is_exported_like_ours(built):
    ours = exported(built, "s.tokens", "megatron")
    assert exported(built, "s.every", "megatron") == ours
    index = exported(built, "s.odd", "megatron")["train_text_document.idx"]
    assert struct.unpack_from("<6i", index, 34) == (4, 12, 1, 3, 7, 2)
    assert len(exported(built, "run", "megatron")) == 14
    assert "lacks document_starts" in built.corpus("export", "s.bare", "b", "--format", "llmc").err


def test_nanogpt_gets_bare_tokens(built):
    files = exported(built, "s.tokens", "nanogpt")
    assert {name: np.frombuffer(own, "<u2").tolist() for name, own in files.items()} == {
        "train.bin": [token for text in TEXTS for token in (*text.encode(), END)],
        "val.bin": [*b"v", END],
    }
    assert "16 bits" in built.corpus("export", "wide.tokens", "w", "--format", "nanogpt").err


@pytest.mark.parametrize(
    ("source", "start", "dtype", "end"),
    [("s", [20240520, 1], "<u2", END), ("wide", [20240801, 7], "<u4", END + 70_000)],
)
def test_llmc_gets_shards_with_the_end_token_first(built, monkeypatch, source, start, dtype, end):
    monkeypatch.setattr(token_files, "_SHARD_TOKENS", 10)
    monkeypatch.setattr("corpus_assets.training.read.scan._BATCH_BYTES", 1)
    files, found = exported(built, f"{source}.tokens", "llmc"), []
    for number, count in enumerate([10, 10, 10, 7]):
        shard = files.pop(f"{source}_train_{number:06d}.bin")
        assert np.frombuffer(shard[:1024], "<i4").tolist() == [*start, count, *[0] * 253]
        found += np.frombuffer(shard[1024:], dtype).tolist()
    assert found == [token for text in TEXTS for token in (end, *text.encode())]
    assert list(files) == ["s_val_000000.bin"] * (source == "s")


@pytest.mark.parametrize(
    ("bos", "processor", "config", "expected"),
    [
        (None, None, {"bos_token": "<s>"}, None),
        (None, None, {"bos_token": {"content": "<s>"}, "add_bos_token": True}, 0),
        (None, {"processors": [ADDS]}, {}, 0),
        (None, {"cls": ["<s>", 0], "sep": ["</s>", 1]}, {}, 0),
        (None, ADDS, {"add_bos_token": False}, None),
        (True, None, {"bos_token": "<s>"}, 0),
        (True, None, {}, "does not say which token starts"),
        ("</s>", ADDS, {}, 1),
        (1, None, {}, 1),
        ("<x>", None, {}, "Set `bos`"),
    ],
)
def test_the_start_token_is_what_the_tokenizer_adds(bos, processor, config, expected):
    endings, ids = Endings({"post_processor": processor}), {"<s>": 0, "</s>": 1}
    if isinstance(expected, str):
        with pytest.raises(ConfigError, match=expected):
            endings.start(bos, config, ids)
    else:
        assert endings.start(bos, config, ids) == expected


def test_a_table_of_an_earlier_release_stays_without_a_start_token(project):
    def as_version_2(manifest):
        manifest["recipe"]["code_version"] = 2
        del manifest["choices"], manifest["recipe"]["settings"]["bos"]
        del manifest["recipe"]["settings"]["named_tokens"]

    def built_with(**keys):
        project.declare("in/*", kind="jsonl", tokens={"tokenizer": "t", **keys})
        return project.corpus("build").out, project.column("select input_ids from s.tokens")

    described = json.loads(byte_tokenizer())
    described["added_tokens"].append(described["added_tokens"][0] | {"id": START, "content": "<s>"})
    project.write("t/tokenizer.json", json.dumps(described | {"post_processor": ADDS}))
    write_pages(project, "in/a", ["a", "b"])
    printed, rows = built_with()
    assert 's.tokens has bos "<s>", bos_id 257, eos "<|endoftext|>", eos_id 256.' in printed
    assert rows == [[START, 97, END, START, 98, END]]
    edit_manifest(project, "tokens", as_version_2)
    write_pages(project, "in/c", ["c"])
    printed, rows = built_with()
    assert ("eos_id 256, no bos." in printed, rows) == (True, [[97, END, 98, END], [99, END]])
    assert built_with(bos=True)[1][1] == [START, 99, END]
