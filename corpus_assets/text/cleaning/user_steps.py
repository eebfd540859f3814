"""Call a user's cleaning step, and check what it gives back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.spec.columns import RESERVED_NAMES, without_clashes
from corpus_assets.text.cleaning.options import JUDGED_MEASURES
from corpus_assets.text.cleaning.verdicts import KEPT, Verdicts
from corpus_assets.text.documents import TEXT
from corpus_assets.util.arrays import numbers_of
from corpus_assets.util.arrow_types import conformed, storable
from corpus_assets.util.tracebacks import running

_KEY_COLUMNS = ("doc_id", "file", "record")


class UserStep:
    """A user's step either chooses documents or changes their columns."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name, self._function, self._title = name, function, f"the step {name}"
        self._columns = dict[tuple[str, ...], set[str]]()  # what it gave for each set of columns

    def judge(self, documents: pa.RecordBatch) -> Verdicts:
        """Call the function on a batch."""
        with running(self._title, self._function):
            answer = self._function(documents)
        if isinstance(answer, pa.RecordBatch | pa.Table):
            return self._changes(documents, pa.table(answer))
        return self._choices(documents, answer)

    def _choices(self, documents: pa.RecordBatch, answer: Any) -> Verdicts:
        try:
            is_chunked = isinstance(answer, pa.ChunkedArray)
            keeps = answer.combine_chunks() if is_chunked else pa.array(answer)
        except (TypeError, pa.ArrowException):
            keeps = pa.nulls(0)
        if keeps.type != pa.bool_() or len(keeps) != len(documents) or keeps.null_count:
            raise DataError(
                f"{self._title} has to return true or false for each of its {len(documents):,} "
                f"documents, or the batch. It gave a "
                f"{type(answer).__name__} of {len(keeps):,} {keeps.type} values, "
                f"{keeps.null_count:,} of them null."
            )
        return Verdicts.dropping(~numbers_of(keeps), f"filter_{self._name.rpartition(':')[2]}")

    def _changes(self, documents: pa.RecordBatch, answer: pa.Table) -> Verdicts:
        given = documents.schema
        if len(answer) != len(documents):
            raise DataError(
                f"{self._title} got {len(documents):,} documents and gave {len(answer):,}. To "
                "drop some, return true or false for each."
            )
        try:
            added = answer.select(
                [i for i, f in enumerate(answer.schema) if f.name not in given.names]
            )
            taken = [*RESERVED_NAMES, *JUDGED_MEASURES, *map(str.lower, given.names)]
            added = added.rename_columns(without_clashes(added.column_names, taken))
            added = conformed(added, storable(added.schema))
            kept = [f for f in storable(given) if f.name in answer.column_names]
            storable(answer.schema)  # which refuses a name that is there twice
            changed = conformed(answer, pa.schema(kept))
        except DataError as error:
            raise DataError(f"what {self._title} gave cannot be stored: {error}") from None
        columns = {
            n: rows[n].combine_chunks() for rows in (changed, added) for n in rows.column_names
        }
        earlier = self._columns.setdefault(tuple(given.names), set(added.column_names))
        if unshared := earlier.symmetric_difference(added.column_names):
            raise DataError(
                f"the columns from {self._name} change between batches: {min(unshared)!r} is "
                "there only at times."
            )
        for name in (name for name in _KEY_COLUMNS if name in columns):
            if not columns.pop(name).equals(documents[name].cast(changed[name].type)):
                raise DataError(f"{self._title} changed `{name}`, or the order of the documents.")
        texts = columns.pop(given.names[TEXT], None)
        if texts is not None and texts.null_count:
            raise DataError(f"{self._title} gave a null for a document's text.")
        return Verdicts(np.full(len(documents), KEPT), (), texts, columns)
