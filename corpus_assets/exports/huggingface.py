"""Export Parquet by split with a dataset card, as `datasets.load_dataset` and the Hub take it."""

import json
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.domains import domains
from corpus_assets.exports.card import dataset_card
from corpus_assets.exports.grids import NESTED, with_nested_grids
from corpus_assets.exports.job import Export
from corpus_assets.spec.columns import without_clashes
from corpus_assets.util.arrow_types import for_datasets

_FILE_BYTES = 400 << 20


def _field(field: pa.Field) -> pa.Field:
    if (grid := domains().grid_of(field)) is None:
        return pa.field(field.name, for_datasets(field.type), field.nullable)
    # This is how `datasets` itself marks an Array2D. Other readers see nested lists.
    marks = {
        "ARROW:extension:name": "datasets.features.features.Array2DExtensionType",
        "ARROW:extension:metadata": json.dumps([grid.shape, "int8"]),
    }
    return pa.field(field.name, NESTED, metadata=marks)


def write_huggingface(export: Export) -> None:
    if "all" in export.splits:
        (name,) = {*without_clashes(export.splits, ["all"])} - {*export.splits}
        export.notes.append(
            f"`datasets` keeps the name `all` for itself, so that split is `{name}`."
        )
        splits = {name if own == "all" else own: scan for own, scan in export.splits.items()}
        export = replace(export, splits=splits)
    for split, scan in export.splits.items():
        schema = pa.schema(map(_field, scan.schema))
        folder = export.folder / "data" / split
        folder.mkdir(parents=True)
        batches = map(with_nested_grids, export.batches(split))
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
