"""Mark an engine game in `games` with the tag BookPlies, which says where its scores start.

As a tag it goes through exports and branches, and leaves the rows of all other games as they are.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chess.pgn.engine_comments import NO_ENGINE
from corpus_assets.util.arrays import Array, with_null_markers

_KEY = '"BookPlies":'


def with_book_plies(tags: pa.Array, rows: Array, book_plies: Array) -> pa.Array:
    """Add the tag to the JSON of those `rows` that are engine games, unless they came with it."""
    texts = tags.to_pylist()
    for row, count in zip(rows.tolist(), book_plies.tolist(), strict=True):
        if count != NO_ENGINE and _KEY not in texts[row]:
            comma = "" if texts[row] == "{}" else ","
            texts[row] = f'{texts[row][:-1]}{comma}{_KEY}"{count}"}}'
    return pa.array(texts, pa.string())


def book_plies_in(tags: pa.Array) -> Array:
    """Return the number in each game's tag, or NO_ENGINE."""
    found = pc.extract_regex(tags, rf'[{{,]\s*{_KEY}\s*"(?P<count>[0-9]{{1,9}})"')
    counts = with_null_markers(pc.struct_field(found, "count").cast(pa.int32()))
    return np.asarray(np.maximum(counts, NO_ENGINE))
