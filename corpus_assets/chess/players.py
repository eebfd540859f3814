"""Find a player's games for `corpus forget`. Case does not count, as on the chess sites."""

import re
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError
from corpus_assets.spec.domain import Matcher
from corpus_assets.util.arrays import Array, numbers_of


def _folded(names: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(names))


def _among(names: Sequence[str]) -> Callable[[pa.Array], Array]:
    if any(name.strip() in ("", "?") for name in names):
        raise ConfigError("An empty name, or ?, is no player's.")
    wanted = _folded(pa.array(names, pa.string()))
    return lambda column: numbers_of(pc.is_in(_folded(column), wanted))


def _mention(name: str) -> str:
    """Match a name as a tag's value, also in escaped JSON, or as a cell of a table."""
    return rf"""(?:^|["'=,;|\t])\s*{re.escape(name.strip())}\s*(?:\\?["']|[,;|\t]|$)"""


PLAYER = Matcher(("white", "black"), "player", _among, _mention)
