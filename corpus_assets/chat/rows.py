"""Make rows of `conversations`, of the records of a file or of the rows of a branch's upstream."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.chat.layouts import UnusableError, as_json, take_conversation
from corpus_assets.chat.messages import SCHEMA
from corpus_assets.spec.batches import Derived
from corpus_assets.util.arrays import as_arrow, numbers_of
from corpus_assets.util.decoding import as_utf8

Refusals = dict[int, tuple[str, str]]  # a reason and a detail, by the record's place


def rows_of(records: Iterable[Any], load: Callable[[Any], Any]) -> tuple[pa.Table, Refusals]:
    """Convert records, each of which `load` makes a dict of. `record` counts them from 1."""
    rows, places, refusals = [], [], Refusals()
    for place, record in enumerate(records):
        try:
            try:
                rows.append(_row(load(record)))
            except UnicodeEncodeError:  # JSON can spell half of a character, and Arrow cannot.
                rows.append(_row(json.loads(as_utf8(as_json(load(record))))))
            places.append(place)
        except UnusableError as error:
            refusals[place] = error.args[0], as_utf8(error.args[1]).decode()
        except (RecursionError, UnicodeEncodeError):
            refusals[place] = "bad_json", "it is nested too deep, or JSON inside it is broken"
    columns = zip(*rows, strict=True) if rows else [[]] * len(SCHEMA)
    arrays = [pa.array(own, field.type) for own, field in zip(columns, SCHEMA, strict=True)]
    numbers = as_arrow(np.array(places, np.int64) + 1)
    return pa.table(arrays, schema=SCHEMA).append_column("record", numbers), refusals


def _row(record: Any) -> tuple[Any, ...]:
    if not isinstance(record, dict):
        raise UnusableError("bad_json", "it is no object")
    conversation = take_conversation(record)
    return conversation.doc_id, *conversation, as_json(record).encode() if record else None


def without_nulls(value: Any) -> Any:
    """Drop the keys that Arrow has filled with null, as a struct has the keys of all its rows."""
    if isinstance(value, dict):
        return {key: without_nulls(own) for key, own in value.items() if own is not None}
    return [without_nulls(own) for own in value] if isinstance(value, list) else value


def completed(rows: pa.Table) -> Derived:
    """Give the rows of a branch our columns and their ids, and drop those that cannot be used."""
    given = rows.select([name for name in SCHEMA.names[1:-1] if name in rows.column_names])
    made, refusals = rows_of(given.to_pylist(maps_as_pydicts="lossy"), without_nulls)
    kept = rows.take(numbers_of(made["record"].combine_chunks()) - 1)
    if "doc_id" in kept.column_names and not kept["doc_id"].null_count:
        made = made.drop("doc_id")
    for name in made.drop(["meta", "record"]).column_names:
        kept = kept.drop([name] * (name in kept.column_names)).append_column(name, made[name])
    reasons = Counter(f"unusable/{reason}" for reason, _ in refusals.values())
    return Derived(kept, len(refusals), reasons)
