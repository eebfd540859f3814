"""Read a few rows of a table, with every value as text."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import CorpusError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.plan.preparation import checksums, prepared
from corpus_assets.spec.display import Diagram, Row
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import printable, shortened

_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 5, 80
_ROW_TO_DRAW = 24  # The first rows of a table can be dull, as the start of a game is.


class Preview(NamedTuple):
    """A preview holds a partition's first rows as text, and perhaps a diagram."""

    rows: list[dict[str, str]]
    diagram: Diagram | None


def preview_of(inputs: Inputs, lake: Lake, table: Table, manifest: Manifest) -> Preview:
    """Read a partition's first rows. If the files cannot be read, the checks will say so."""
    if table.name == RAW:
        files = [file.model_dump(include={"name", "bytes", "checksum"}) for file in manifest.inputs]
        return Preview([as_text(file, _PREVIEW_CHARACTERS) for file in files[:_PREVIEW_ROWS]], None)
    names = {column.name for column in table.columns if table.has_columns}
    is_as_declared = names <= set(manifest.columns)
    part = next((part for part in manifest.parts if part.rows), None)  # none if it is not stored
    if part is None or not is_as_declared:
        return Preview([], None)
    wanted = _ROW_TO_DRAW if table.display.diagram else _PREVIEW_ROWS
    try:
        with lake.part_file(manifest, part).open() as file:
            parquet = pq.ParquetFile(file, buffer_size=1 << 18, pre_buffer=False)
            batches = parquet.iter_batches(wanted, [0], use_threads=False)
            rows = next(batches).to_pylist()
        shown = readable(inputs, lake, table, rows[:_PREVIEW_ROWS], _PREVIEW_CHARACTERS)
        return Preview(shown, table.display.diagram(rows[-1]) if table.display.diagram else None)
    except (OSError, ValueError, OverflowError, pa.ArrowException):
        return Preview([], None)


def readable(
    inputs: Inputs, lake: Lake, table: Table, rows: Sequence[Row], length: int
) -> list[dict[str, str]]:
    """Put rows in words as the table's display says, with each value cut to `length`."""
    aid = _decoder(inputs, lake, table) if rows else None
    return [as_text(row | table.display.readable(row, aid), length) for row in rows]


def _decoder(inputs: Inputs, lake: Lake, table: Table) -> object:
    """Return a tokenizer or a vocabulary, if it is at hand. Nothing is downloaded for this."""
    with suppress(CorpusError):
        for origin in table.token_tables[:1]:
            found = checksums(inputs, origin)
            then = [lake.at.side_files.get(f.key) for f in origin.side_files] if lake.at else found
            return prepared(inputs, origin) if all(found) and then == found else None
        for lookup in (other for other in table.dependencies if other.columns):
            if whole := lake.manifest(Address(lookup.source, lookup.table, WHOLE.id)):
                batches = (lake.batches(whole, part, lookup.columns[:1]) for part in whole.parts)
                columns = [batch.column(0) for batch in chain(*batches)]
                return pa.chunked_array(columns) if columns else None
    return None


def as_text(row: Row, length: int) -> dict[str, str]:
    """Write each value of a row as printable text of at most `length` characters."""
    return {name: shortened(printable(_text(value, length)), length) for name, value in row.items()}


def _text(value: object, length: int) -> str:
    """Write a value as text, using no more of it than `length` characters can show."""
    if isinstance(value, list):
        separator = ", " if value and " " in str(value[0]) else " "
        return separator.join(_text(entry, length) or "-" for entry in value[:length])
    if isinstance(value, dict):
        return ", ".join(f"{name} {entry}" for name, entry in value.items() if entry is not None)
    if isinstance(value, bytes):
        return value[:length].hex()
    return "" if value is None else str(value)[: 2 * length + 1].replace("\r\n", "\n")
