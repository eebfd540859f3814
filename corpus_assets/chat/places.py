"""Find the token at a place in a text, since tokenizers 1 gives no offsets."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from corpus_assets.chat.template import Span
from corpus_assets.util.any_tokenizers import Tokenizer
from corpus_assets.util.arrays import Array

_LONGEST_CACHED = 200


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Make a pattern for the longest of these texts that stands at a place."""
    ordered = sorted(texts, key=lambda text: (-len(text), text))
    return re.compile("|".join(map(re.escape, ordered)) or "(?!)")


class TokenPlaces:
    """Special tokens are found both in a text and among its ids. The rest is encoded from those."""

    def __init__(self, tokenizer: Tokenizer, special: Mapping[str, int]) -> None:
        self.tokenizer, self._pattern = tokenizer, any_of(special)
        self._is_special = np.zeros(max(special.values(), default=0) + 2, np.bool_)
        self._is_special[list(special.values())] = True
        self._cached_ids = lru_cache(1 << 12)(self._ids)

    def spans(self, text: str, ids: Array, spans: Sequence[Span]) -> list[Span]:
        """Return the spans of the tokens that have a character in these spans of the text."""
        found = [match.span() for match in self._pattern.finditer(text)]
        tokens = self._is_special.take(ids, mode="clip").nonzero()[0].tolist()
        if len(found) != len(tokens):  # The tokenizer does not find a token wherever it is spelt.
            found = []
        ends = [end for _, end in found]

        def before(place: int, counts_partial: bool) -> int:
            if not (count := bisect_right(ends, place)):
                return self._before(text[:place], ids, counts_partial)
            (start, end), token = found[count - 1], tokens[count - 1]
            if end == place:
                return int(token + 1)
            return int(token + self._before(text[start:place], ids[token:], counts_partial))

        return [(before(start, False), before(end, True)) for start, end in spans]

    def _ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode([text])[0].tolist())

    def _before(self, start: str, ids: Array, counts_partial: bool) -> int:
        """Count the tokens that the start of a text takes among the ids of the whole text."""
        alone = (self._cached_ids if len(start) <= _LONGEST_CACHED else self._ids)(start)
        if (given := ids[: len(alone)].tolist()) == alone:
            return len(alone)
        # The start's last word is cut into other tokens when more follows it.
        pairs = enumerate(zip(given, alone, strict=False))
        whole = next((n for n, (one, other) in pairs if one != other), len(given))
        first = max(whole - 1, 0)
        wanted, reached = self.tokenizer.decode(alone[first:]), ""
        for count in range(whole, len(ids) + 1):
            spelt = self.tokenizer.decode(ids[first:count].tolist())
            if wanted.startswith(spelt):
                whole, reached = count, spelt
            elif not wanted.startswith(spelt.rstrip("\ufffd")) or reached == wanted:
                break
        return min(whole + (counts_partial and reached != wanted), len(ids))
