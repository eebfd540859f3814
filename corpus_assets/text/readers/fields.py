"""Turn the named fields of a block of records into rows of `documents` or of `records`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.spec.batches import Parsed, RejectedRecord
from corpus_assets.spec.columns import RESERVED_NAMES, without_clashes
from corpus_assets.spec.options import too_long
from corpus_assets.text.documents import document_ids
from corpus_assets.text.options import TypedOptions
from corpus_assets.text.readers.column_types import converted
from corpus_assets.util.arrays import Array, as_arrow, booleans, is_present, string_buffers
from corpus_assets.util.arrow_types import CAST_ERRORS

_OWN_FIELDS = ("url", "timestamp")
_TAKEN_IN_DOCUMENTS = (*RESERVED_NAMES, "text", *_OWN_FIELDS)


def column_names(names: Iterable[str], gives_records: bool) -> list[str]:
    """Give the names under which a user's columns are stored."""
    return without_clashes(names, RESERVED_NAMES if gives_records else _TAKEN_IN_DOCUMENTS)


def columns_from(items: Sequence[Mapping[Any, Any]]) -> dict[str, pa.Array]:
    """Make a column for each key of some dicts, with null where a dict lacks the key."""
    columns = {}
    for name in dict.fromkeys(name for item in items for name in item):
        try:
            columns[str(name)] = pa.array([item.get(name) for item in items])
        except CAST_ERRORS as error:
            raise DataError(f"the values of {name!r} do not fit one type ({error}).") from None
    return columns


class Block:
    """A block gathers the faults of some records, and then makes rows of the sound records."""

    def __init__(self, numbers: Array, raw: Callable[[int], bytes]) -> None:
        self._numbers, self._raw = numbers, raw  # each row's record, from 1, and its bytes
        self._faults = dict[int, tuple[str, str]]()

    def reject(self, row: int, reason: str, detail: str) -> None:
        """Refuse a row, unless it has a fault already."""
        self._faults.setdefault(row, (reason, detail))

    def typed(self, options: TypedOptions, cells: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Convert the cells of the declared columns, and refuse the rows that do not fit."""
        columns = {}
        for name, kind in options.column_types.items():
            columns[name], misfits = converted(cells[name], kind)
            hint = " Write it as 2024-12-31 or 2024-12-31 23:59+01:00." * pa.types.is_temporal(kind)
            for row in misfits:
                shown = cells[name][row].as_py()[:60]
                self.reject(
                    row,
                    "bad_value",
                    f"{name} is {shown!r}, and no {options.columns[name]}.{hint}".rstrip("."),
                )
        return columns

    def text(self, fields: Mapping[str, pa.Array], limit: int) -> pa.Array:
        """Join the text's fields by line breaks, and refuse the rows that lack any of them."""
        for name, values in fields.items():
            for row in np.flatnonzero(~is_present(values)).tolist():
                self.reject(row, "missing_text", f"it has no text under {name!r}")
        first, *others = fields.values()
        texts = pc.binary_join_element_wise(first, *others, "\n") if others else first
        if len(texts) and np.diff(string_buffers(texts)[0]).max() > limit:
            raise DataError(too_long("a record", limit))
        return texts

    def documents(
        self, texts: pa.Array, own: Mapping[str, pa.Array], others: Mapping[str, pa.Array]
    ) -> pa.Table:
        """Make the rows of `documents`. `own` has any of `url`, `timestamp` and `meta`."""
        nothing = pa.nulls(len(texts), pa.string())
        columns = {name: own.get(name, nothing) for name in (*_OWN_FIELDS, "meta")}
        columns |= zip(column_names(others, False), others.values(), strict=True)
        rows = self._sound({"text": texts, **columns})
        rows = rows.cast(rows.schema.set(0, rows.field(0).with_nullable(False)))
        return rows.add_column(0, pa.field("doc_id", pa.int64(), False), document_ids(rows["text"]))

    def records(self, columns: Mapping[str, pa.Array]) -> pa.Table:
        """Make the rows of `records`."""
        return self._sound(dict(zip(column_names(columns, True), columns.values(), strict=True)))

    def parsed(self, count: int, rows: pa.Table, earlier: Iterable[RejectedRecord] = ()) -> Parsed:
        """Put the rows together with the rejects, some of which may have been found earlier."""
        rejects = (
            RejectedRecord.of(int(self._numbers[row]), *fault, self._raw(row))
            for row, fault in self._faults.items()
        )
        return Parsed(count, rows, sorted([*earlier, *rejects]))

    def _sound(self, columns: Mapping[str, pa.Array]) -> pa.Table:
        rows = pa.table({**columns, "record": as_arrow(self._numbers)})
        is_sound = np.ones(len(rows), np.bool_)
        is_sound[list(self._faults)] = False
        return rows.filter(booleans(is_sound)) if self._faults else rows
