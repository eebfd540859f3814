"""LightRNN's minibatches, beside plain loops over the text."""

import random
from itertools import islice, pairwise

import numpy as np
import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets.text.words import batches as word_batches

STREAMS = ["input1", "input2", "label1", "label2", "word1", "word2"]


@pytest.fixture
def pairs(project, monkeypatch):
    """Each as its six values."""
    monkeypatch.setattr(word_batches, "_BLOCK_LINES", 7)
    rng = random.Random(0)
    lines = [[f"w{rng.randrange(30)}" for _ in range(rng.randrange(9))] for _ in range(60)]
    for name, some in [("a", lines[:45]), ("b", lines[45:])]:
        project.write(f"in/{name}", "".join(" ".join(line) + "\n" for line in some))
    project.declare("in/*", kind="text", words={"size": 20})
    project.rebuilt()
    known = {
        word: rest
        for word, *rest in project.rows("select word, word_id, row, col from s.vocabulary")
    }
    return [
        [row, col, col, next_row, word, following]
        for line in lines
        for (word, row, col), (following, next_row, _) in pairwise(
            known.get(w, known["<unk>"]) for w in line
        )
    ]


@pytest.mark.parametrize(
    ("length", "size", "ranks"), [(5, 4, 1), (5, 4, 3), (7, 2, 4), (1, 1, 1), (999, 3, 2)]
)
def test_ranks_take_consecutive_shares_of_all_pairs(pairs, length, size, ranks):
    sources = [
        Corpus().word_batches(
            "s", seq_length=length, batch_size=size, rank=rank, world_size=ranks, sweeps=1
        )
        for rank in range(ranks)
    ]
    found, ends = [], []
    for shares in zip(*sources, strict=True):
        whole = {
            name: np.concatenate([share[name] for share in shares]) for name in [*STREAMS, "mask"]
        }
        (is_end,) = {share["sweep_end"] for share in shares}
        assert whole["mask"].any(axis=1).all()
        assert is_end or (whole["mask"].all() and whole["mask"].shape == (size, length))
        assert np.ptp([len(share["mask"]) for share in shares]) <= 1
        found += np.stack([whole[name][whole["mask"]] for name in STREAMS], axis=1).tolist()
        ends.append(is_end)
    assert found == pairs
    assert ends == [False] * (-(-len(pairs) // (length * size)) - 1) + [True]


def test_one_hot_and_the_next_sweep(pairs):
    options = {"seq_length": 11, "batch_size": 100}
    plain, again = islice(Corpus().word_batches("s", **options), 2)
    (hot,) = Corpus().word_batches("s", one_hot=True, sweeps=1, **options)
    assert not plain["mask"].all()
    for name in STREAMS:
        assert np.array_equal(plain[name], again[name])
        expected = (
            plain[name][..., None]
            if "word" in name
            else np.eye(5)[plain[name]] * plain["mask"][..., None]
        )
        assert np.array_equal(hot[name], expected)


def test_ids_of_another_vocabulary_are_refused(pairs, project):
    project.declare("in/*", kind="text", words={"size": 9})
    assert project.corpus("build", "s.vocabulary").code == 0
    with pytest.raises(DataError, match="ids of an older vocabulary"):
        Corpus().word_batches("s", seq_length=1, batch_size=1, allow_stale=True)
    project.declare("in/*", kind="text")
    with pytest.raises(ConfigError, match=r"Add \[sources.s.words\]"):
        Corpus().word_batches("s", seq_length=1, batch_size=1)


def test_wikitext(real_data, project):
    project.declare(str(real_data / "words/wikitext-2.valid.txt"), kind="text", words={})
    project.rebuilt()
    batches = Corpus().word_batches("s", seq_length=32, batch_size=20, sweeps=1)
    assert (sum(batch["mask"].sum() for batch in batches), batches.side) == (211_425, 118)
