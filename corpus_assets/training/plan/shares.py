"""Work out how many rows of each table an epoch of a mix takes."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from pydantic import BaseModel, ConfigDict

from corpus_assets.errors import ConfigError


class Budget(BaseModel):
    """A budget fixes an epoch's number of sequences, and how often a table may repeat in it."""

    model_config = ConfigDict(frozen=True)

    sequences: int
    seq_length: int
    max_epochs: float


def rows_by_stop(lengths: Sequence[int], weights: Sequence[float], stop: str) -> list[int]:
    """Return the rows to take from each table of a mix without a budget."""
    if stop == "all":
        return list(lengths)
    ends = [length / weight for length, weight in zip(lengths, weights, strict=True)]
    end = min(ends) if stop == "first" else max(ends)
    return [round(end * w) if length else 0 for length, w in zip(lengths, weights, strict=True)]


def near_one(weights: Sequence[float]) -> list[float]:
    """Scale weights by a power of two, which does not round them, so that the order stays."""
    exponent = math.frexp(max(weights))[1]
    return [math.ldexp(weight, -exponent) for weight in weights]


def _shares(weights: Sequence[float]) -> list[Fraction]:
    exact = [Fraction(str(weight)) for weight in weights]  # so 0.7 is seven tenths
    return [weight / sum(exact) for weight in exact]


def rows_by_budget(budget: Budget, weights: Sequence[float]) -> list[int]:
    """Divide the sequences by weight. The largest remainders get those that are left over."""
    quotas = [budget.sequences * share for share in _shares(weights)]
    rows = [math.floor(quota) for quota in quotas]
    by_remainder = sorted(range(len(rows)), key=lambda place: rows[place] - quotas[place])
    for place in by_remainder[: budget.sequences - sum(rows)]:
        rows[place] += 1
    return rows


def largest_budget(budget: Budget, weights: Sequence[float], lengths: Sequence[int]) -> int:
    """Return the most tokens for which no table's share is beyond `max_epochs`."""
    most = (math.floor(Fraction(str(budget.max_epochs)) * length) for length in lengths)
    fitting = min(rows / share for rows, share in zip(most, _shares(weights), strict=True))
    return math.floor(fitting) * budget.seq_length


def refuse_overdrawn(budget: Budget, weights: Mapping[str, float], lengths: Sequence[int]) -> None:
    """Raise a ConfigError if a table would repeat more often than the budget allows."""
    given, tokens = list(weights.values()), budget.sequences * budget.seq_length
    if tokens <= (largest := largest_budget(budget, given, lengths)):
        return
    quotas = (budget.sequences * share for share in _shares(given))
    repeats = [float(q / n) if n else math.inf for q, n in zip(quotas, lengths, strict=True)]
    name, times = max(zip(weights, repeats, strict=True), key=lambda table: table[1])
    need = (
        f"{times:,.2f} epochs of {name}"
        if times < math.inf
        else f"{name}, which has no full sequence"
    )
    raise ConfigError(
        f"A budget of {tokens:,} tokens needs {need}, and max_epochs is {budget.max_epochs:g}. "
        f"The largest that fits is {largest:,} tokens."
    )


def early_ends(lengths: Mapping[str, int], weights: Sequence[float]) -> dict[str, int]:
    """Find the tables that run out while others go on, and after about how many rows."""
    pairs = list(zip(lengths.values(), weights, strict=True))
    ends = {}
    for name, (own, weight) in zip(lengths, pairs, strict=True):
        if any((length - 1) / other > (own + 1) / weight for length, other in pairs):
            ends[name] = round(sum(min(length, own / weight * other) for length, other in pairs))
    return ends
