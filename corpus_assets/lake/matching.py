"""Tell which rows and rejects some requests are about."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from corpus_assets.config.forgotten import ID, Request
from corpus_assets.domains import domains
from corpus_assets.lake.records import as_id, has_id
from corpus_assets.util.arrays import Array
from corpus_assets.util.arrow_types import is_text


class Matching:
    """A row matches by its id in any source, and by a URL or a player in the requests' sources."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self._requests = requests
        asked = (as_id(text) for own in requests for text in own.asked.get(ID, ()))
        self.ids = np.unique(
            np.array([*asked, *(n for own in requests for n in own.ids)], np.int64)
        )
        self._flagging = cache(lambda option, values: domains().matchers[option].flagging(values))
        self._values, self._mentions = cache(self._values_for), cache(self._pattern_for)
        for option, values in self._values(None).items():
            self._flagging(option, values)  # This refuses a value that can match nothing.

    def _values_for(self, source: str | None) -> dict[str, tuple[str, ...]]:
        own = [r for r in self._requests if source is None or source in (r.sources or [source])]
        found = {o: tuple(v for r in own for v in r.asked.get(o, ())) for o in domains().matchers}
        return {option: values for option, values in found.items() if values}

    def columns(self, source: str | None, among: Sequence[str]) -> list[str]:
        """List those of a table's columns that `flags` needs. It may need none."""
        wanted = [name for own in self._values(source) for name in domains().matchers[own].columns]
        wanted += domains().ids if len(self.ids) else ()
        return [name for name in among if name in wanted]

    def flags(self, rows: pa.RecordBatch, source: str | None) -> Array:
        """Flag the rows that match. Without a source, the requests of all sources count."""
        found, names = np.zeros(len(rows), np.bool_), rows.schema.names
        for name in domains().ids.keys() & names:
            found |= has_id(rows[name], self.ids)
        for option, values in self._values(source).items():
            for name in {*domains().matchers[option].columns}.intersection(names):
                kind = rows[name].type
                if is_text(kind.value_type if pa.types.is_dictionary(kind) else kind):
                    found |= self._flagging(option, values)(rows[name].cast(pa.large_string()))
        return found

    def is_mentioned(self, source: str | None, *texts: str | None) -> bool:
        """Tell whether the text of a malformed record, or what is said of it, names a value."""
        pattern = self._mentions(source)
        return pattern is not None and any(pattern.search(text) for text in texts if text)

    def reject_flags(self, rejects: pa.RecordBatch, source: str | None) -> Array:
        """Flag the rejects that name a value that was asked for."""
        texts = zip(rejects["raw"].to_pylist(), rejects["detail"].to_pylist(), strict=True)
        return np.array([self.is_mentioned(source, *own) for own in texts], np.bool_)

    def _pattern_for(self, source: str | None) -> re.Pattern[str] | None:
        matchers, asked = domains().matchers, self._values(source).items()
        patterns = [matchers[option].mention(value) for option, own in asked for value in own]
        return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None
