"""Give histories to the positions of a user's table, by finding their games upstream.

The games that a partition needs are gathered once, into a temporary file that is mapped.
"""

import mmap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from tempfile import TemporaryFile
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from corpus_assets.chess.puzzles.as_games import puzzles_as_games
from corpus_assets.chess.tables.board_columns import BOARD, HISTORY
from corpus_assets.chess.tables.pgn_kind import GAMES
from corpus_assets.chess.tables.positions import positions_of
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.spec.columns import schema_of
from corpus_assets.spec.methods import FromFunction, FromQuery
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.util.arrays import Array, as_arrow, booleans, numbers_of, offsets_of

_OF_A_GAME = ["game_id", "start_fen", "chess960", "plies", "moves"]
_READS = {"games": _OF_A_GAME, "all_games": _OF_A_GAME, "puzzles": ["game_id", "fen", "solution"]}
_GAME_SCHEMA = schema_of(column for column in GAMES.columns if column.name in _OF_A_GAME)
_GAMES_PER_BATCH = 2048


class _Games(NamedTuple):
    """Hold the games of one partition's positions."""

    batches: list[pa.RecordBatch]
    ids: Array  # sorted
    places: Array  # of each id's game, counted through all batches


class _Shared(NamedTuple):
    """Hold what all threads that read one table share."""

    upstream: list[Manifest]  # the partitions of games or puzzles, those of the nearest table first
    by_partition: dict[int, _Games]
    lock: Lock


_SHARED = WeakKeyDictionary[TableSnapshot, _Shared]()


@dataclass
class FoundHistories:
    """Look up each position's game by `game_id`, and replay it up to `ply`."""

    table: TableSnapshot
    shared: _Shared
    name: str = HISTORY.name
    reads: tuple[str, ...] = ("game_id", "ply", "state")

    @classmethod
    def of_table(cls, table: TableSnapshot) -> "FoundHistories":
        if table not in _SHARED:
            upstream = [
                manifest
                for other, manifest in table.upstream(_READS)
                if not isinstance(other.method, FromQuery | FromFunction)
            ]
            if not upstream:
                raise ConfigError(f"`history` needs games, and {table.name} is made from none.")
            _SHARED.setdefault(table, _Shared(upstream, {}, Lock()))
        return cls(table, _SHARED[table])

    def of(self, partition: int, part: Part, columns: Mapping[str, pa.Array]) -> pa.Array:
        """Return the history of each position of one row group."""
        ids, plies = (self._numbers(columns[name], name) for name in ("game_id", "ply"))
        with self.shared.lock:
            if partition not in self.shared.by_partition:
                self.shared.by_partition[partition] = self._gathered(
                    self.table.manifests[partition]
                )
        games, states = self.shared.by_partition[partition], columns["state"].cast(BOARD)
        self._require(_is_among(ids, games.ids), ids, plies, "no table upstream has that game")
        places = games.places[np.searchsorted(games.ids, ids)]
        order, starts = np.argsort(places), offsets_of(np.array([*map(len, games.batches)]))
        edges, found = np.searchsorted(places[order], starts), [pa.array([], HISTORY.type)]
        for number in np.flatnonzero(np.diff(edges)).tolist():
            rows = order[edges[number] : edges[number + 1]]
            needed, owners = np.unique(places[rows] - starts[number], return_inverse=True)
            own = games.batches[number].take(as_arrow(needed))
            lengths, where = numbers_of(own["plies"]), (ids[rows], plies[rows])
            is_inside = (plies[rows] >= 0) & (plies[rows] < lengths[owners])
            self._require(is_inside, *where, "that game has no such ply")
            made = positions_of(own, ["state", HISTORY.name])
            chosen = offsets_of(lengths)[owners] + plies[rows]
            is_same = numbers_of(made["state"])[chosen] == numbers_of(states)[rows]
            self._require(is_same, *where, "that game has another `state` there")
            found.append(made[HISTORY.name].take(as_arrow(chosen)).cast(HISTORY.type))
        return pa.concat_arrays(found).take(as_arrow(np.argsort(order)))

    def _numbers(self, values: pa.Array, name: str) -> Array:
        if values.null_count or not pa.types.is_integer(values.type):
            raise DataError(
                f"`history` needs a whole number in each `{name}` of {self.table.name}."
            )
        return numbers_of(values).astype(np.int64)

    def _require(self, is_sound: Array, ids: Array, plies: Array, problem: str) -> None:
        if not is_sound.all():
            row = is_sound.argmin()
            raise DataError(
                f"`history` cannot be given: {self.table.name} has game_id {ids[row]} and ply "
                f"{plies[row]}, and {problem}."
            )

    def _gathered(self, own: Manifest) -> _Games:
        """Copy the games that a partition's positions name."""
        read = (b for p in self.table.parts_in(own) for b in self._batches(own, p, ["game_id"]))
        wanted = np.unique(
            np.concatenate([np.unique(self._numbers(b[0], "game_id")) for b in read])
        )
        with TemporaryFile() as file:
            found = _joined(self._found(own, wanted))
            if (first := next(found, None)) is None:
                return _Games([], wanted[:0], wanted[:0])
            with pa.ipc.new_stream(file, first.schema) as writer:
                for batch in chain([first], found):
                    writer.write_batch(batch)
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        batches = list(pa.ipc.open_stream(pa.py_buffer(mapped)))
        ids = np.concatenate([numbers_of(batch["game_id"]) for batch in batches])
        return _Games(batches, *np.unique(ids, return_index=True))

    def _found(self, own: Manifest, wanted: Array) -> Iterator[pa.RecordBatch]:
        """Yield the wanted games. Those of the same partition are tried first."""
        is_missing, key = np.ones(len(wanted), np.bool_), own.address.partition
        for manifest in sorted(self.shared.upstream, key=lambda m: m.address.partition != key):
            for part in manifest.parts:
                if not is_missing.any():
                    return
                for rows in self._batches(manifest, part, _READS[manifest.table]):
                    ids = numbers_of(rows["game_id"])
                    places = np.searchsorted(wanted, ids).clip(max=len(wanted) - 1)
                    if (is_new := (wanted[places] == ids) & is_missing[places]).any():
                        is_missing[places[is_new]], rows = False, rows.filter(booleans(is_new))
                        games = puzzles_as_games(rows) if manifest.table == "puzzles" else rows
                        yield games.select(_OF_A_GAME).cast(_GAME_SCHEMA)

    def _batches(
        self, manifest: Manifest, part: Part, names: list[str]
    ) -> Iterator[pa.RecordBatch]:
        try:
            yield from self.table.lake.batches(manifest, part, names, is_verified=False)
        except (OSError, pa.ArrowException) as error:
            raise DataError(
                f"`history` needs {manifest.address}, which cannot be read: {error}. Run `corpus "
                "verify`, then `corpus build`, and make the loader again."
            ) from None


def _is_among(ids: Array, known: Array) -> Array:
    return np.asarray(np.searchsorted(known, ids) < np.searchsorted(known, ids, "right"))


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held, count = list[pa.RecordBatch](), 0
    for batch in batches:
        held.append(batch)
        if (count := count + len(batch)) >= _GAMES_PER_BATCH:
            yield pa.concat_batches(held)
            held, count = [], 0
    if held:
        yield pa.concat_batches(held)
