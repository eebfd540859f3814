"""Pin what a loader reads: as the lake is now, or as a saved state says."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.lake.manifest import Manifest
from corpus_assets.spec.columns import HISTORY
from corpus_assets.training.plan.epochs import window_rows
from corpus_assets.training.plan.partitions import choose_partitions, pinned_partitions
from corpus_assets.training.plan.selection import (
    SOURCE_COLUMN,
    Selection,
    chosen_schema,
    readable_table,
    whole_number,
)
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.plan.state import LoaderState, pack_pins, read_state
from corpus_assets.training.read.chess_encodings import Encodings
from corpus_assets.training.read.reader import Reader
from corpus_assets.util.messages import listed


@dataclass(frozen=True)
class LoaderRequest:
    """A request holds what a loader was asked for, and opens the tables for it."""

    config: Config
    selection: Selection
    is_mix: bool
    columns: Sequence[str] | None
    encodings: Encodings

    def open(
        self, partitions: Sequence[str] | None, partial: bool, epoch: int
    ) -> tuple[Reader, LoaderState]:
        """Pin the partitions as they are now, and return their reader and the epoch's start."""
        epoch = whole_number("epoch", epoch)
        self._schemas()  # a wrong call goes before what the lake lacks
        reader = self._reader(choose_partitions(self.config, self.selection, partitions, partial))
        return reader, LoaderState(
            selection=self.selection,
            epoch=epoch,
            window_rows=window_rows(reader.tables),
            packed_pins=pack_pins({table.name: table.pins for table in reader.tables}),
            history=(),
        )

    def reopen(self, saved: Mapping[str, Any]) -> tuple[Reader, LoaderState]:
        """Open what a saved state pinned, or raise a DataError if its rows have changed."""
        state = read_state(saved, self.selection)
        pins = state.pins
        reader = self._reader(pinned_partitions(self.config, pins))
        for table in reader.tables:
            if changed := [k for k, mark in pins[table.name].items() if table.pins[k] != mark]:
                raise DataError(
                    f"The state cannot be resumed: the rows of {table.name} have changed in "
                    f"{listed(changed) or 'its one partition'}. Start the epoch again."
                )
        return reader, state

    def _schemas(self) -> tuple[pa.Schema, pa.Schema]:
        """Return the schemas of the columns to deliver, and of those that only encodings need."""
        tables = [readable_table(self.config, name) for name in self.selection.tables]
        wanted, every = (chosen_schema(tables, own, self.is_mix) for own in (self.columns, None))
        needed = self.encodings.columns_needed(wanted.names, every.names)
        helping = [every.field(name) for name in needed if name not in wanted.names]
        for table in (t for t in tables if self.encodings.history and not t.needs_no_build):
            raise ConfigError(
                f"`history` is for a source's own `positions`, and {table.id} does not lead back "
                "to its games. Choose rows with `where`, or make a branch of the games."
            )
        return wanted, pa.schema(helping + [HISTORY] * bool(self.encodings.history))

    def _reader(self, chosen: Mapping[str, Sequence[Manifest]]) -> Reader:
        wanted, helping = self._schemas()
        tables = [TableSnapshot(self.config, *pair, self.selection) for pair in chosen.items()]
        for table in tables:
            _check_one_lookup(table)
        _check_one_tokenizer(tables)
        for table in tables if self.is_mix and self.columns is None else ():
            if any(column.name == SOURCE_COLUMN for column in table.declared.stored_columns):
                logging.getLogger(__name__).warning(
                    f"The column `source` of {table.name} is left out, since a mix has its own."
                )
        return Reader(tables, pa.schema([*wanted, *helping]), self.is_mix, frozenset(helping.names))


def _check_one_tokenizer(tables: Sequence[TableSnapshot]) -> None:
    first_with: dict[str, Manifest] = {}
    for table in tables:
        for manifest in table.manifests if table.declared.tokenizer else ():
            first_with.setdefault(str(manifest.recipe.settings["supplied"]), manifest)
            if manifest.recipe.settings["seq_length"] != table.declared.settings["seq_length"]:
                raise DataError(f"{manifest.address} has another seq_length. Run `corpus build`.")
    if len(first_with) > 1:
        one, other, *_ = first_with.values()
        raise (DataError if one.source == other.source else ConfigError)(
            f"{one.address} and {other.address} were made by different tokenizers, whose ids mean "
            "other things. Name one tokenizer in corpus.toml, and run `corpus build`."
        )


def _check_one_lookup(table: TableSnapshot) -> None:
    """Refuse ids from two versions of a vocabulary, which look alike and mean other words."""
    for lookup in (other for other in table.declared.dependencies if other.columns):
        latest = max(table.manifests, key=lambda manifest: manifest.built_at, default=None)
        if latest and (
            older := [
                str(manifest.address)
                for manifest in table.manifests
                if manifest.recipe.upstream[lookup.table] != latest.recipe.upstream[lookup.table]
            ]
        ):
            raise DataError(
                f"{listed(older)} has the ids of an older {lookup.table}. Run `corpus build`, with "
                "--prune if corpus.toml no longer lists it."
            )
