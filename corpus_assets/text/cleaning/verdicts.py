"""Define what a set of rules returns for a batch of texts, and the helpers that rules share."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.characters import Texts
from corpus_assets.kernels.jit import inlined
from corpus_assets.spec.options import Section
from corpus_assets.util.arrays import Array, Record, allocate, strings

KEPT = -1
MEASURE = np.dtype([("value", np.float64), ("limit", np.float64)])  # NaN if there is no number


def no_measures(count: int) -> Array:
    """Allocate a measure for each of so many texts, for a rule to fill in where it drops one."""
    return np.full(2 * count, np.nan).view(MEASURE)


@inlined
def failed(code: int, measure: Record, value: float, limit: float) -> int:
    """Note what a rule measured in a text and what it allows, and return the rule's code."""
    measure.value, measure.limit = value, limit
    return int(code)


class Verdicts(NamedTuple):
    """Verdicts say which texts are kept, why the others are dropped, and any rewritten text."""

    codes: Array  # for each text KEPT, or the place of its reason
    reasons: Sequence[str]
    texts: pa.Array | None = None  # all texts, dropped or not, if the rules rewrite them
    columns: Mapping[str, pa.Array] = {}  # other columns to add or to replace
    measures: Array | None = None  # a MEASURE for each text, if a rule has a limit

    @classmethod
    def keeping(cls, texts: pa.Array | None, count: int = 0) -> "Verdicts":
        """Make verdicts that drop nothing, with new `texts` or for `count` unchanged texts."""
        return cls(np.full(count if texts is None else len(texts), KEPT), (), texts)

    @classmethod
    def dropping(cls, is_dropped: Array, reason: str) -> "Verdicts":
        """Make verdicts that drop the flagged texts, all for one reason."""
        return cls(np.where(is_dropped, 0, KEPT), [reason])

    def measured(self, values: Array, limits: Array | float) -> "Verdicts":
        """Add what the rule measured in each text, and what it allows."""
        measures = no_measures(len(values))
        measures["value"], measures["limit"] = values, limits
        return self._replace(measures=measures)


class Rewriting(NamedTuple):
    """Hold the inputs and outputs of a kernel that makes texts shorter."""

    texts: Texts
    codes: Array
    measures: Array
    out: Array
    out_offsets: Array


def rewritten(
    texts: pa.Array, reasons: Sequence[str], rewrite: Callable[[Rewriting], None]
) -> Verdicts:
    """Run a kernel that shortens texts, and return its verdicts with the new texts."""
    given = Texts.of(texts)
    codes, out_offsets = np.empty(len(texts), np.int8), np.zeros(len(texts) + 1, np.int32)
    out = allocate(int(given.offsets[-1] - given.offsets[0]), np.uint8)
    measures = no_measures(len(texts))
    rewrite(Rewriting(given, codes, measures, out, out_offsets))
    return Verdicts(codes, reasons, strings(out_offsets, out), measures=measures)


def limits_of(options: Section) -> Record:
    """Pack a section's numbers and switches into one record for a kernel."""
    numbers = {name: value for name, value in options if isinstance(value, int | float)}
    return np.array(tuple(numbers.values()), [(name, np.float64) for name in numbers])[()]
