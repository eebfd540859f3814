"""Present a table or mix as a `datasets.IterableDataset` of rows."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import datasets
import pyarrow as pa

from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.training.read.batches import grids
from corpus_assets.training.read.feed import Feed
from corpus_assets.util.arrow_types import for_datasets
from corpus_assets.util.messages import unknown

_MOST_SHARDS = 1024
_BLOCK_ROWS = 1024


def iterable_dataset(feed: Feed, rename: Mapping[str, str]) -> datasets.IterableDataset:
    """Wrap a feed's rows in a sharded dataset with features, renaming columns as asked."""
    schema = feed.reader.delivered_schema
    if others := set(rename).difference(schema.names):
        raise ConfigError(f"In `rename`, {unknown('column', min(others), schema.names)}")
    names = [rename.get(name, name) for name in schema.names]
    if len(set(names)) < len(names):
        raise ConfigError(f"`rename` would give two columns one name: {names}.")
    features = dict(zip(names, map(_feature, schema), strict=True))
    # `datasets` takes a list among the arguments for shards, to shuffle and to give to workers.
    arguments = {"stretches": _stretches(feed), "feed": feed, "names": tuple(names)}
    return datasets.IterableDataset.from_generator(
        _rows, features=datasets.Features(features), gen_kwargs=arguments
    )


def _feature(field: pa.Field) -> Any:
    if grid := domains().grid_of(field):
        return datasets.Array2D(grid.shape, "int8")
    schema = pa.schema([field.with_type(for_datasets(field.type))])
    return datasets.Features.from_arrow_schema(schema)[field.name]


def _stretches(feed: Feed) -> list[tuple[int, int]]:
    """Cut the epoch's one order into shards, so that in turn they give what a loader does."""
    rows = len(feed.rows)
    if feed.start.selection.order == "stored":
        count = sum(len(table.rows_by_group) for table in feed.reader.tables)
    else:
        count = -(-rows // sum(feed.start.window_rows))
    count = max(min(count, _MOST_SHARDS, rows), 1)
    return list(pairwise(rows * edge // count for edge in range(count + 1)))


def _rows(
    stretches: list[tuple[int, int]], feed: Feed, names: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    size = min(_BLOCK_ROWS, *feed.start.window_rows)
    schema = feed.reader.delivered_schema
    for start, stop in stretches:
        for block in feed.reader.blocks(feed.rows, start, stop, size):
            columns = [
                grids(v, grid).tolist()
                if (grid := domains().grid_of(f))
                else v.cast(for_datasets(f.type)).to_pylist()
                for f, v in zip(schema, block.values(), strict=True)
            ]
            for row in zip(*columns, strict=True):
                yield dict(zip(names, row, strict=True))
