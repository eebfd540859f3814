"""Mixes with a budget of tokens, and exports of mixes."""

import json
import logging
import re
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets import Corpus
from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
from corpus_assets_tests.web.pages import byte_tokenizer, declare_all, write_pages

TOKENS = {"tokenizer": "t.json", "seq_length": 8}
WEIGHTS = {"a.tokens": 7, "b.tokens": 3}


def declare(project, **mix):
    sources = {name: {"path": name, "tokens": TOKENS} for name in "ab"}
    sources["a"]["path"] = {"train": "a", "validation": "b"}
    declare_all(project, {"run": {"tables": WEIGHTS, **mix}}, **sources)


@pytest.fixture
def mixed(project):
    """`a` has 100 full sequences and `b` 10, all different, and each has a short one."""
    project.write("t.json", byte_tokenizer())
    for name, count in [("a", 100), ("b", 10)]:
        write_pages(project, name, [*(f"{name}{number:06d}" for number in range(count)), "z"])
    declare(project, tokens="0.8k")
    project.rebuilt()
    return project


def rows_of(loader):
    pairs = (zip(b["source"], b["input_ids"].tolist(), strict=True) for b in loader)
    return [(source, tuple(ids)) for batch in pairs for source, ids in batch]


def test_an_epoch_is_the_budget_at_exactly_the_weights(mixed):
    rows = rows_of(Corpus().loader("run", 10))
    assert all(
        Counter(s for s, _ in rows[n : n + 10]) == {"a": 7, "b": 3} for n in range(0, 100, 10)
    )
    assert len(rows) == 100
    assert Counter((source, count) for (source, _), count in Counter(rows).items()) == {
        ("a", 1): 70,
        ("b", 3): 10,
    }
    assert all(ids[-1] == 256 and 0 not in ids for _, ids in rows)
    ranks = [rows_of(Corpus().loader("run", 10, rank=r, world_size=2)) for r in range(2)]
    assert Counter(ranks[0] + ranks[1]) == Counter(rows)
    loader = Corpus().loader("run", 10)
    next(iter(loader))
    assert rows_of(Corpus().loader("run", 10, state=loader.state_dict())) == rows[10:]


def test_status_shows_shares_and_repeats(mixed):
    mix = json.loads(mixed.corpus("status", "--json").out)["mixes"]["run"]
    assert mix["tables"]["b.tokens"] == {"weight": 3, "share": 0.3, "rows": 30, "epochs": 3}
    assert re.search(r"a.tokens +7 +70.0% +70 +0.70", mixed.corpus("status").out)


def test_a_budget_beyond_max_epochs_is_refused_with_the_largest_that_fits(mixed):
    declare(mixed, tokens=2000)
    with pytest.raises(ConfigError, match=r"7\.50 epochs of b.tokens.* fits is 1,064 tokens"):
        Corpus().loader("run")
    assert "1,064" in mixed.corpus("status").err
    assert "1,064" in mixed.corpus("export", "run", "out", "--format", "megatron").err
    declare(mixed, tokens=1064)
    assert len(rows_of(Corpus().loader("run"))) == 133
    declare(mixed, tokens=2000, max_epochs=7.5)
    assert len(rows_of(Corpus().loader("run"))) == 250


@pytest.mark.parametrize(
    ("mix", "cause"),
    [
        ({"tokens": 80, "stop": "all"}, "`stop` cannot be set"),
        ({"tokens": "ten"}, "a number of tokens"),
        ({"tokens": True}, "a number of tokens"),
        ({"tokens": 7}, "less than one sequence"),
        ({"max_epochs": 2}, "needs `tokens`"),
        ({"tokens": 80, "tables": {"a.documents": 1}}, "a.documents is none"),
    ],
)
def test_a_budget_that_makes_no_sense_is_refused(project, mix, cause):
    declare(project, **mix)
    with pytest.raises(ConfigError, match=cause):
        load_config(project.folder)


@pytest.mark.parametrize("given", ["1.5B", "1500 m", 1.5e9, 1_500_000_000, "1_500_000K"])
def test_spellings_of_a_budget(project, given):
    declare(project, tokens=given)
    assert load_config(project.folder).settings.mixes["run"].tokens == 1_500_000_000


def test_without_a_budget_the_loader_says_when_it_leaves_the_weights(mixed, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("corpus_assets"), "propagate", True)
    declare(mixed)
    loader = Corpus().loader("run")
    assert loader.summary.ends_early == {"b.tokens": 37}
    assert [source for source, _ in rows_of(loader)][37:] == ["a"] * 75
    assert "leaves the weights once b.tokens ends" in caplog.text
    assert Corpus().loader("run", stop="first").summary.ends_early == {}


def test_megatron_gets_each_table_once_and_the_weights(mixed):
    assert mixed.corpus("export", "run", "out", "--format", "megatron").code == 0
    weight, first, other, second = (mixed.folder / "out/blend.txt").read_text().split()
    assert (weight, other) == ("7", "3")
    assert [len(np.fromfile(f"{prefix}.bin", "<u2")) for prefix in (first, second)] == [802, 82]
    assert "validation_a" in (mixed.folder / "out/blend_validation.txt").read_text()


def test_other_formats_get_the_loaders_rows(mixed):
    ran = mixed.corpus("export", "run", "out", "--format", "huggingface")
    assert (ran.code, "validation, which is left out" in ran.err) == (0, True)
    rows = pq.read_table("out/data/train").to_pylist()
    assert [(r["source"], tuple(r["input_ids"])) for r in rows] == rows_of(Corpus().loader("run"))
    assert "a.tokens (weight 7)" in (mixed.folder / "out/README.md").read_text()
    for name in ("npy", "jsonl"):
        assert mixed.corpus("export", "run", name, "--format", name).code == 0
    assert np.load("npy/train/input_ids.npy").shape == (100, 8)
