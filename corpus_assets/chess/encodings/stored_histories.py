"""Give stored positions their histories, from the games that they were made from."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.chess.tables.board_columns import HISTORY
from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.util.arrays import Array, as_arrow, numbers_of

_PARTS_KEPT = 32


class StoredHistories:
    """Find each position's game in the part of the upstream that has the same number."""

    name: str = HISTORY.name
    reads: tuple[str, ...] = ("game_id", "ply")

    def __init__(self, table: TableSnapshot) -> None:
        self._table, replay = table, table.declared.storage.replay
        assert replay
        self._replay, self._upstream = replay, table.declared.dependencies[0].table
        self._reads = list({"game_id", *replay.reads([HISTORY.name]), *replay.choosing_reads})
        self._index = lru_cache(_PARTS_KEPT)(self._read_index)

    def of(self, partition: int, part: Part, columns: Mapping[str, pa.Array]) -> pa.Array:
        """Return the history of each position of one row group."""
        ids, plies = (numbers_of(columns[name]) for name in self.reads)
        is_first = np.append(True, ids[1:] != ids[:-1])[: len(ids)]
        try:
            games = self._games(partition, part, ids[is_first])
        except (OSError, pa.ArrowException) as error:
            raise DataError(
                f"`history` needs {self._upstream}, which cannot be read: {error}. Run `corpus "
                "verify`, then `corpus build`, and make the loader again."
            ) from None
        made = self._replay.columns(games, ["ply", HISTORY.name])
        owners = np.repeat(np.arange(len(games)), self._replay.lengths(games))
        keys, wanted = (owners << 32) + numbers_of(made["ply"]), (np.cumsum(is_first) - 1 << 32)
        return made[HISTORY.name].take(as_arrow(np.searchsorted(keys, wanted + plies)))

    def _games(self, partition: int, part: Part, ids: Array) -> pa.RecordBatch:
        manifest, theirs, footer, known, rows = self._index(partition, part.split, part.number)
        rows = rows[np.searchsorted(known, ids)]  # equal ids have equal moves
        ends = np.cumsum(theirs.row_groups)
        groups = np.searchsorted(ends, rows, "right")
        needed, places = np.unique(groups, return_inverse=True)
        sizes = np.array(theirs.row_groups)[needed]
        with self._table.lake.part_file(manifest, theirs).open() as file:
            parquet = pq.ParquetFile(file, metadata=footer)
            read = parquet.read_row_groups(needed.tolist(), self._reads, use_threads=False)
        chosen = read.take(as_arrow(rows - ends[groups] + np.cumsum(sizes)[places]))
        return chosen.combine_chunks().to_batches()[0]

    def _read_index(
        self, partition: int, split: str, number: int
    ) -> tuple[Manifest, Part, pq.FileMetaData, Array, Array]:
        """Read the ids of a part's games in order, each with its row."""
        lake, positions = self._table.lake, self._table.manifests[partition]
        address = positions.address._replace(table=self._upstream)
        if not (manifest := lake.with_digest(address, positions.recipe.upstream[self._upstream])):
            raise DataError(
                f"`history` needs the {self._upstream} that {positions.address} was made from, "
                "and those are gone. Run `corpus build`, and make the loader again."
            )
        (part,) = (own for own in manifest.parts if (own.split, own.number) == (split, number))
        with lake.part_file(manifest, part).open() as file:
            parquet = pq.ParquetFile(file)
            ids = numbers_of(parquet.read(["game_id"], use_threads=False)[0].combine_chunks())
        return manifest, part, parquet.metadata, *np.unique(ids, return_index=True)
