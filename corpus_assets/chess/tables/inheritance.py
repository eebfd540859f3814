"""Let a branch of games keep the position filters of the source that its games come from."""

from typing import Any

from corpus_assets.chess.options import PositionChoice, PositionsOptions
from corpus_assets.spec.methods import Lineage

_FILTERS = {*PositionChoice.model_fields}


def inherited(lineage: Lineage) -> PositionsOptions:
    """Take the nearest filters if a branch sets none, and likewise the nearest `against`."""
    given: list[tuple[str, Any]] = [
        (name, getattr(own, "positions", None)) for name, own in lineage
    ]
    (source, own), *_ = every = [pair for pair in given if isinstance(pair[1], PositionsOptions)]
    filtering = next((each for _, each in every if each.model_fields_set & _FILTERS), own)
    owner, guarding = next((p for p in every if "against" in p[1].model_fields_set), every[0])
    # A source that names itself guards its held-out splits, to which a branch may add its own.
    against = [*guarding.against, *[source] * (owner != source and owner in guarding.against)]
    chosen: PositionsOptions = own.model_copy(update=filtering.model_dump(include=_FILTERS))
    return chosen.model_copy(update={"against": against})
