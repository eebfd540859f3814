"""Export Parquet by split with a dataset card, as `datasets.load_dataset` and the Hub take it."""

from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.exports.boards import GRID, with_grids
from corpus_assets.exports.card import dataset_card
from corpus_assets.exports.job import Export, Format
from corpus_assets.spec.columns import is_board
from corpus_assets.util.arrow_types import for_datasets

_FILE_BYTES = 400 << 20
# How `datasets` itself marks an Array2D. Other readers see nested lists.
_ARRAY_2D = {
    "ARROW:extension:name": "datasets.features.features.Array2DExtensionType",
    "ARROW:extension:metadata": '[[8, 8], "int8"]',
}


def _write(export: Export) -> None:
    for split, scan in export.splits.items():
        schema = pa.schema(
            pa.field(f.name, GRID, metadata=_ARRAY_2D)
            if is_board(f)
            else pa.field(f.name, for_datasets(f.type), f.nullable)
            for f in scan.schema
        )
        folder = export.folder / "data" / split
        folder.mkdir(parents=True)
        batches = map(with_grids, export.batches(split))
        for number, first in enumerate(batches):
            with (
                pa.OSFile(str(folder / f"{split}-{number:05d}.parquet"), "wb") as file,
                pq.ParquetWriter(file, schema, compression="zstd") as writer,
            ):
                for batch in chain([first], batches):
                    writer.write_batch(pa.record_batch(batch.columns, schema=schema))
                    if file.tell() >= _FILE_BYTES:
                        break
    (export.folder / "README.md").write_text(dataset_card(export), encoding="utf-8")


HUGGINGFACE = Format(_write)
