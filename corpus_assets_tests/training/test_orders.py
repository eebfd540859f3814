"""What each order and each way of ending promises."""

import os
from collections import Counter
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets import ConfigError, Corpus
from corpus_assets.training.plan.stable_random import StableRandom
from corpus_assets_tests.training.conftest import CONFIG, SIZES, all_texts, texts, texts_of

NL, EN = all_texts("nl"), all_texts("en")


def in_turn(*sequences):
    return [row for row in chain(*zip_longest(*sequences)) if row is not None]


def test_stored_is_the_order_of_sql_and_ranks_take_stretches_of_it(corpus, project):
    ranks = [
        corpus.loader("nl.documents", 16, order="stored", rank=r, world_size=3) for r in range(3)
    ]
    assert texts(chain(*ranks)) == project.column("select text from nl.documents") == NL


def test_round_robin_changes_the_month_fastest_and_goes_on_to_the_end(corpus):
    partitions = [texts_of("nl", month, shard) for shard in range(3) for month in SIZES["nl"]]
    assert texts(corpus.loader("nl.documents", 16, order="round_robin")) == in_turn(*partitions)


def test_the_shuffle_depends_on_seed_and_epoch_alone(corpus):
    loader = corpus.loader("nl.documents", 16)
    first = texts(loader)
    assert first == texts(loader) == texts(corpus.loader("nl.documents", 7, columns="text"))
    loader.set_epoch(1)
    assert texts(loader) == texts(corpus.loader("nl.documents", 16, epoch=1))
    assert (
        len(
            {
                tuple(order)
                for order in [
                    NL,
                    first,
                    texts(loader),
                    texts(corpus.loader("nl.documents", seed=1)),
                ]
            }
        )
        == 4
    )
    assert all(len(set(batch["month"])) == 2 for batch in islice(loader, 12))


def test_a_state_saved_by_an_earlier_release_means_the_same_rows(corpus):
    """If this fails, raise STATE_VERSION and keep the old plan for old states."""
    state = corpus.loader("even", 4, seed=5).state_dict() | {
        "history": [[[3, 8, 2], 5], [[2, 4, 1], 9]]
    }
    assert next(iter(corpus.loader("even", 4, seed=5, state=state)))["text"].tolist() == [
        "nl 2023-01 0 53",
        "en 2023-01 1 265",
        "nl 2023-01 0 49",
        "en 2023-01 1 264",
    ]
    assert StableRandom("seed").permutation(100_000)[:3].tolist() == [43746, 31676, 19538]


def test_equal_weights_alternate(corpus):
    assert texts(corpus.loader("even", 7, order="stored")) == in_turn(NL, EN)
    first = corpus.loader("even", 7, order="stored", stop="first")
    assert texts(first) == in_turn(NL, EN[: len(NL)])
    assert first.summary.left_out == {"en.documents": 143}
    cycle = corpus.loader("even", 7, order="stored", stop="cycle")
    assert texts(cycle) == in_turn((NL * 2)[: len(EN)], EN)
    assert cycle.summary.repeated == {"nl.documents": 143}


def test_every_rank_gets_the_weights(corpus):
    for rank in range(2):
        batches = list(corpus.loader("uneven", 16, columns=["text"], rank=rank, world_size=2))
        for batch in batches[:-1]:
            assert Counter(batch["source"]) == {"nl": 14, "en": 2}
            assert [text[:2] for text in batch["text"]] == batch["source"].tolist()


def test_tails_say_what_they_did(corpus, project):
    def sizes(tail, ranks):
        loaders = [
            corpus.loader("nl.documents", 16, rank=r, world_size=ranks, tail=tail)
            for r in range(ranks)
        ]
        return [len(list(loader)[-1]["text"]) for loader in loaders], loaders[0].summary[:3]

    assert sizes("keep", 2) == ([4, 3], (199, 0, 0))
    assert sizes("keep", 12) == ([1, 1, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0], (199, 0, 0))
    assert sizes("pad", 12) == ([16] * 12, (199, 185, 0))
    assert sizes("drop", 2) == ([16, 16], (192, 0, 7))
    script = "Corpus().loader('even', 16, tail='drop', stop='first'); "
    script += "Corpus().loader('even', 16, tail='pad')"
    err = project.python(script).err
    for words in ("leaves out 14 rows.", "leaves out 143 rows of en.documents", "adds 3 repeated"):
        assert words in err


@pytest.fixture
def groups_read(monkeypatch):
    """Has an entry for each row group that pyarrow is asked for."""
    read, groups = pq.ParquetFile.read_row_group, []
    counted = lambda *given, **named: groups.append(given) or read(*given, **named)  # noqa: E731
    monkeypatch.setattr(pq.ParquetFile, "read_row_group", counted)
    return groups


@pytest.mark.parametrize("order", ["stored", "round_robin", "shuffle"])
def test_ranks_and_resumes_read_little_more_than_they_deliver(corpus, groups_read, order):
    loader = corpus.loader("en.documents", 10, order=order, rank=2, world_size=4)
    assert len(texts(loader)) == 86
    assert len(groups_read) <= 86 / 6 + 5  # of 58
    loader = corpus.loader("en.documents", 10, order=order)
    state = [loader.state_dict() for _ in loader][29]
    groups_read.clear()
    assert len(texts(corpus.loader("en.documents", 10, order=order, state=state))) == 42
    assert len(groups_read) <= 50 / 6 + 3


def test_a_batch_holds_thousands_of_games(real_data, project):
    project.declare(os.fspath(real_data / "chess/timing_20k.pgn.zst"))
    project.rebuilt(jobs=2)
    batches = list(Corpus().loader("s.positions", 4096, columns=["game_id", "action"]))
    assert min(len(set(batch["game_id"])) for batch in batches[:-1]) >= 3300
    totals = sum(len(b["action"]) for b in batches), sum(int(b["action"].sum()) for b in batches)
    assert [totals] == project.rows("select count(*), sum(action) from s.positions")


@pytest.mark.parametrize("count", [65_536, 65_537, 300_000])
def test_a_permutation_is_complete_and_has_no_pattern(count):
    order = StableRandom(count).permutation(count).astype(np.int64)
    assert np.array_equal(np.sort(order), np.arange(count))
    for gap in (1, 2, 64, 4096):
        for bins in (order * 32 // count, order % 32):
            pairs = np.bincount(32 * bins[gap:] + bins[:-gap], minlength=1024)
            assert 800 < ((pairs - pairs.mean()) ** 2 / pairs.mean()).sum() < 1150  # chi-squared


def weighted(project, dutch, english, stop):
    tables = f'tables = {{ "nl.documents" = {dutch!r}, "en.documents" = {english!r} }}'
    project.write("corpus.toml", f"{CONFIG}[mixes.m]\n{tables}\n")
    return texts(Corpus().loader("m", order="stored", stop=stop))


@pytest.mark.parametrize("stop", ["all", "first", "cycle"])
def test_only_the_ratio_of_weights_counts(project, corpus, stop):
    for scale in (2.0**-1070, 2.0**1021):
        assert weighted(project, 3 * scale, scale, stop) == weighted(project, 3, 1, stop)


def test_weights_far_apart_work_or_are_refused(project, corpus):
    assert weighted(project, 1e-40, 1e40, "all") == all_texts("en") + all_texts("nl")
    assert weighted(project, 1e-40, 1e40, "first") == all_texts("en")
    with pytest.raises(ConfigError, match="Bring the weights closer"):
        weighted(project, 1e-40, 1e40, "cycle")
    with pytest.raises(ConfigError, match=r"mixes\.m\.tables: the weights .* too far apart"):
        weighted(project, 1e-300, 1e300, "all")
