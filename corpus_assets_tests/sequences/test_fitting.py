"""How full `best_fit` makes sequences."""

import numpy as np
import pytest

from corpus_assets.sequences.fitting import best_fit


@pytest.mark.parametrize(
    ("median", "spread", "length"),
    [(12, 0.7, 2048), (180, 0.5, 2048), (200, 0.1, 2048), (300, 1.1, 1024), (700, 0.5, 4096)],
)
def test_ordinary_lengths_fill_98_percent(median, spread, length):
    drawn = np.random.default_rng(0).lognormal(np.log(median), spread, 4000 + 200_000 // median)
    sizes = drawn.astype(np.int64) % length + 1
    filled = np.bincount(best_fit(sizes, length), sizes)
    assert 0 < filled.min() <= filled.max() <= length
    assert filled.mean() >= 0.98 * length


def test_a_few_lengths_that_repeat_fill_98_percent():
    drawn = np.random.default_rng(8).lognormal(np.log(550), 0.6, 60)
    sizes = np.tile(drawn.astype(np.int64) % 2048 + 1, 50)
    assert np.bincount(best_fit(sizes, 2048), sizes).mean() >= 0.98 * 2048


@pytest.mark.parametrize("length", [1, 2, 7, 8, 9, 64, 300])
def test_no_sequence_overflows(length):
    rng = np.random.default_rng(length)
    for most in (1, length // 8 + 1, length):
        sizes = rng.integers(1, most + 1, 500)
        filled = np.bincount(best_fit(sizes, length), sizes)
        assert 0 < filled.min() <= filled.max() <= length
    assert len(best_fit(sizes[:0], length)) == 0
