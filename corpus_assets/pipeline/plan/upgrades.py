"""Find out which partitions an upgrade affects, so that no others are built again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Recipe
from corpus_assets.spec.tables import RAW, Table

Found = TypeVar("Found")
_UNPORTABLE = "BYTE_STREAM_SPLIT"  # DuckDB 1 and Spark cannot read integers in this encoding.
_seen: dict[object, Any] = {}  # what was found in each file, by its checksum


def effective_recipe(inputs: Inputs, lake: Lake, table: Table, manifest: Manifest) -> Recipe:
    """Return a partition's recipe with the version that it counts as today."""
    built, recipe = _Built(inputs, lake, table, manifest), manifest.recipe
    if built.is_early and built.peek(_has_unportable_encoding):
        return recipe.model_copy(update={"code_version": 0})
    if table.version_of is None or (version := table.version_of(built)) == built.version:
        return recipe
    return recipe.model_copy(update={"code_version": version})


@dataclass(frozen=True)
class _Built:
    inputs: Inputs
    lake: Lake
    table: Table
    manifest: Manifest

    @property
    def version(self) -> int:
        return self.manifest.recipe.code_version

    @property
    def is_early(self) -> bool:
        return "unstored_parts" not in self.manifest.model_fields_set

    @property
    def schema(self) -> pa.Schema:
        return self.manifest.stored_schema or pa.schema([])

    def input_names(self) -> list[str]:
        raw = self.lake.manifest(self.manifest.address._replace(table=RAW))
        return [file.name for file in raw.inputs] if raw else []

    def first_value(self, column: str) -> Any:
        return self.peek(_first_value, column)

    def peek(self, look: Callable[..., Found], *arguments: str) -> Found | None:
        """Read the partition's first file. Missing or damaged files are left to the checks."""
        if not (parts := self.manifest.parts):
            return None
        if (key := (parts[0].checksum, look, arguments)) not in _seen:
            try:
                with self.lake.part_file(self.manifest, parts[0]).open() as file:
                    _seen[key] = look(pq.ParquetFile(file), *arguments)
            except (OSError, pa.ArrowException):
                return None
        return cast(Found, _seen[key])


def _has_unportable_encoding(parquet: pq.ParquetFile) -> bool:
    footer = parquet.metadata
    columns = range(footer.num_columns if footer.num_row_groups else 0)
    return any(_UNPORTABLE in footer.row_group(0).column(place).encodings for place in columns)


def _first_value(parquet: pq.ParquetFile, column: str) -> Any:
    rows = next(parquet.iter_batches(1, columns=[column]), None)
    return rows[column][0].as_py() if rows else None
