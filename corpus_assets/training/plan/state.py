"""Define what `state_dict` holds: only what every rank knows, so any rank's state serves all."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from corpus_assets.errors import ConfigError
from corpus_assets.training.plan.selection import Selection
from corpus_assets.training.plan.sharding import Sharding

STATE_VERSION = 1
Pins = dict[str, dict[str, str]]  # by table and partition
History = tuple[tuple[Sharding, PositiveInt], ...]  # an epoch's shardings, with batches taken


class LoaderState(BaseModel):
    """A state holds all that is needed to plan an epoch again, and how far it has come."""

    model_config = ConfigDict(frozen=True)

    version: int = STATE_VERSION
    selection: Selection
    epoch: NonNegativeInt
    window_rows: list[PositiveInt]
    packed_pins: str
    history: History

    @property
    def pins(self) -> Pins:
        """Unpack what each table's partitions are pinned to."""
        pins: Pins = json.loads(zlib.decompress(base64.b64decode(self.packed_pins)))
        return pins


def pack_pins(pins: Pins) -> str:
    """Compress pins into the short string that a state holds."""
    return base64.b64encode(zlib.compress(json.dumps(pins).encode())).decode()


def read_state(saved: Mapping[str, Any], selection: Selection) -> LoaderState:
    """Parse a saved state, and raise a ConfigError unless it was saved with this selection."""
    try:
        if saved["version"] > STATE_VERSION:
            raise ConfigError("The state was saved by a newer release. Upgrade corpus-assets.")
        state = LoaderState.model_validate(saved)
        names = list(state.pins)
    except (KeyError, TypeError, ValueError, zlib.error):
        raise ConfigError("This is not what a loader's `state_dict` returns.") from None
    for (argument, then), (_, now) in zip(state.selection, selection, strict=True):
        if then != now:
            raise ConfigError(f"The state was saved with {argument}={then!r}, and not {now!r}.")
    if names != list(selection.tables):
        raise ConfigError(f"The state was saved with the mix's tables in the order {names}.")
    return state
