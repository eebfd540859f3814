"""Export a table as SPLIT.jsonl, with one object for each row."""

import duckdb
import pyarrow as pa

from corpus_assets.exports.grids import with_nested_grids
from corpus_assets.exports.job import Export
from corpus_assets.util.arrays import string_buffers
from corpus_assets.util.arrow_types import for_duckdb


def write_jsonl(export: Export) -> None:
    with duckdb.connect() as database:
        for split in export.splits:
            with (export.folder / f"{split}.jsonl").open("wb") as file:
                for batch in map(with_nested_grids, export.batches(split)):
                    rows = database.from_arrow(for_duckdb(pa.table(batch))).set_alias("_row")
                    lines = rows.project("to_json(_row)::VARCHAR || chr(10)").to_arrow_table()
                    for offsets, data in map(string_buffers, lines.column(0).chunks):
                        file.write(data[offsets[0] : offsets[-1]].data)
