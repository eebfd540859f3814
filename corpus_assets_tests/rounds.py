"""Split the many rounds of a seeded test between `make test` and `make test-slow`."""

import pytest


def rounds(quick, full):
    """Give the test an argument `count`: `quick` in the ordinary run, `full` in the slow one."""
    return pytest.mark.parametrize("count", [quick, pytest.param(full, marks=pytest.mark.slow)])
