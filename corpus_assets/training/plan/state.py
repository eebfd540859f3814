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
    name: str | None = None  # of the table or mix
    lake_version: PositiveInt | None = None  # If a build was running, this version was to come.

    @property
    def pins(self) -> Pins:
        """Unpack what each table's partitions are pinned to."""
        pins: Pins = json.loads(zlib.decompress(base64.b64decode(self.packed_pins)))
        return pins


def pack_pins(pins: Pins) -> str:
    """Compress pins into the short string that a state holds."""
    return base64.b64encode(zlib.compress(json.dumps(pins).encode())).decode()


def read_state(saved: Mapping[str, Any]) -> LoaderState:
    """Parse a saved state, or raise a ConfigError."""
    try:
        if saved["version"] > STATE_VERSION:
            raise ConfigError("The state was saved by a newer release. Upgrade corpus-assets.")
        state = LoaderState.model_validate(saved)
        # JSON that was saved with sorted keys has lost the order of a mix's tables.
        tables = {name: state.selection.tables[name] for name in state.pins}
    except (KeyError, TypeError, ValueError, zlib.error):
        raise ConfigError("This is not what a loader's `state_dict` returns.") from None
    return state.model_copy(
        update={"selection": state.selection.model_copy(update={"tables": tables})}
    )


def refuse_other_selection(state: LoaderState, selection: Selection) -> None:
    """Raise a ConfigError unless a state was saved with this selection."""
    for (argument, then), (_, now) in zip(state.selection, selection, strict=True):
        if then != now:
            raise ConfigError(f"The state was saved with {argument}={then!r}, and not {now!r}.")
    if (names := list(state.pins)) != list(selection.tables):
        raise ConfigError(f"The state was saved with the mix's tables in the order {names}.")
