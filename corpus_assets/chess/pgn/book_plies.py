"""Mark an engine game in `games` with the tag BookPlies, which says where its scores start.

A tag survives exports and branches, and unlike a column it leaves other games' rows unchanged.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.engine_comments import NO_ENGINE
from corpus_assets.util.arrays import Array, with_null_markers

_KEY = '"BookPlies":'


def with_book_plies(tags: pa.Array, rows: Array, book_plies: Array) -> pa.Array:
    """Add BookPlies to the JSON tags of each engine game in `rows` that does not have it yet."""
    texts = tags.to_pylist()
    for row, count in zip(rows.tolist(), book_plies.tolist(), strict=True):
        if count != NO_ENGINE and _KEY not in texts[row]:
            comma = "" if texts[row] == "{}" else ","
            texts[row] = f'{texts[row][:-1]}{comma}{_KEY}"{count}"}}'
    return pa.array(texts, pa.string())


def book_plies_in(tags: pa.Array) -> Array:
    """Return each game's BookPlies, or NO_ENGINE for a game without that tag."""
    found = pc.extract_regex(tags, rf'[{{,]\s*{_KEY}\s*"(?P<count>[0-9]{{1,9}})"')
    counts = with_null_markers(pc.struct_field(found, "count").cast(pa.int32()))
    return np.asarray(np.maximum(counts, NO_ENGINE))
