"""Find places in PGN at which a game surely starts, without reading from the beginning."""

import re

from corpus_assets.spec.boundaries import Boundaries

# A line of moves that ends in a result, and after it a tag.
_RESULT_THEN_TAG = re.compile(
    rb'[\r\n](?![\s\[;%])[^\r\n;\[]*(?:\[%[^\r\n;\[]*)*(?:1-0|0-1|1/2|\*)\s*[\r\n](?=\[\w+ ")'
)
_BRACE = re.compile(rb"[{}]")


def _is_outside_comments(following: bytes) -> bool:
    brace = _BRACE.search(following)
    return brace is None or brace[0] == b"{"


BETWEEN_GAMES = Boundaries(_RESULT_THEN_TAG, _is_outside_comments)
