"""Choose the keys that `corpus add` writes for a source of documents."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, BinaryIO

from pydantic_core import from_json

from corpus_assets.delimited.layout import csv_columns, place_among
from corpus_assets.errors import DataError
from corpus_assets.spec.kinds import Sections, Suggestion, suggest_encoding
from corpus_assets.text.options import RECORDS
from corpus_assets.text.stages import REPLAYABLE
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.imports import deferred
from corpus_assets.util.messages import listed

_USUAL_TEXT_FIELDS = ("text", "content", "raw_content", "body", "document", "article")
_MOST_RECORDS = 1000
# Half of a surrogate pair would stop the parser, and makes no difference to a record's layout.
_SURROGATE = re.compile(r"(?<=\\u)[dD](?=[89a-fA-F])")
_UNSEEN = "Its columns could not be seen. If none is named `text`, set `text_field` or `tables`."


def suggest_for_csv(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest the encoding of a CSV file, and its column of text."""
    yield from suggest_encoding(start, file)
    yield from _text_field(dict.fromkeys(csv_columns(start), True))


def suggest_for_parquet(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest a Parquet file's column of text."""
    columns = deferred("text.readers.parquet:parquet_columns")(start, file)
    yield from _text_field(columns) if columns else [Suggestion("text_field", None, _UNSEEN)]


def suggest_for_json(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest the encoding of a JSON file, the key that lists its records, and their text."""
    text = decode_file(start, errors="replace")
    if 2 * text.count("\ufffd") > len(text) - len(text.encode("ascii", "ignore")):
        yield from suggest_encoding(start, file)  # A few bad bytes in UTF-8 are only rejects.
    text = re.sub(r"\A(\s*[#/`].*)*\s*", "", text)  # Comments may come first.
    first = next(_values(text), None)
    lines = (line for line in text.split("\n", _MOST_RECORDS)[:_MOST_RECORDS] if line[:1] == "{")
    records: list[Any] = first if isinstance(first, list) else [first, *_values(*lines)]
    if isinstance(first, dict) and _is_one_value(text):
        records = [first]
        if not any(isinstance(first.get(name), str) for name in _USUAL_TEXT_FIELDS):
            lists = [k for k, v in first.items() if v and isinstance(v, list) and _is_object(v[0])]
            if len(lists) == 1:
                yield Suggestion("field", lists[0], f"Its records seem to be under `{lists[0]}`.")
                records = first[lists[0]]
            elif lists or (first and all(isinstance(v, dict | list) for v in first.values())):
                raise DataError(
                    f"it is one object, with the keys {listed(first)}. Set `field` to the key that "
                    "lists its records, or save them as JSON Lines."
                )
    fields = dict[str, bool]()
    for record in filter(_is_object, records[:_MOST_RECORDS]):
        fields |= {k: fields.get(k) or isinstance(v, str) for k, v in record.items()}
    yield from _text_field(fields, is_exact=True)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _is_one_value(text: str) -> bool:
    with suppress(ValueError, RecursionError):  # The first value may go on beyond this text.
        return not text[json.JSONDecoder().raw_decode(text)[1] :].strip()
    return True


def _values(*texts: str) -> Iterator[Any]:
    """Parse the first value of each text that starts as JSON does, however early the text ends."""
    for text in texts:
        with suppress(ValueError):
            yield from_json(_SURROGATE.sub("0", text), allow_partial="trailing-strings")


def _text_field(holds_text: Mapping[str, bool], is_exact: bool = False) -> Iterator[Suggestion]:
    """Suggest the field that holds the text, or the table `records` if no field seems to."""
    names = [name for name, is_text in holds_text.items() if is_text]
    for usual in _USUAL_TEXT_FIELDS:
        if (place := place_among(names, usual)) is not None:
            if (field := names[place] if is_exact else usual) != "text":
                yield Suggestion("text_field", field)
            return
    if holds_text:
        doubt = (
            f"No field seems to hold the text, among {listed(holds_text)}. For documents, put "
            "`text_field` in place of `tables`."
        )
        yield Suggestion("tables", [RECORDS], doubt)


def add_tokens(sections: Sections, source: str, tokenizer: str) -> None:
    """Give a source `tokens`, and make mixes count those, since documents vary in length."""
    # Only the tokens are trained on, so the stages before them need not be stored.
    sections["sources"][source] |= {"unstored": [*REPLAYABLE], "tokens": {"tokenizer": tokenizer}}
    for mix in sections.get("mixes", {}).values():
        renamed = {f"{source}.documents": f"{source}.tokens"}
        mix["tables"] = {renamed.get(name, name): weight for name, weight in mix["tables"].items()}
