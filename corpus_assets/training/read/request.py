"""Pin what a loader reads: as the lake is now, or as a saved state says."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, CorpusError, DataError
from corpus_assets.lake.forgetting import refuse_pending
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import SIDE_FILES, Manifest
from corpus_assets.lake.recording import config_at
from corpus_assets.lake.served import Served
from corpus_assets.training.plan.columns import chosen_schema, shared_fields
from corpus_assets.training.plan.epochs import window_rows
from corpus_assets.training.plan.partitions import choose_partitions, pinned_partitions
from corpus_assets.training.plan.selection import Asked, Selection, readable_table, whole_number
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.training.plan.state import (
    LoaderState,
    pack_pins,
    read_state,
    refuse_other_selection,
)
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.training.read.reader import Reader
from corpus_assets.util.messages import listed


@dataclass(frozen=True)
class LoaderRequest:
    """A request holds what a loader was asked for, and opens the tables for it."""

    config: Config
    asked: Asked
    columns: Sequence[str] | None
    encoding: Encoding

    @property
    def is_mix(self) -> bool:
        return "." not in self.asked.name.replace("/", ".")

    def open(
        self, partitions: Sequence[str] | None, partial: bool, allow_stale: bool, epoch: int
    ) -> tuple[Reader, LoaderState]:
        """Pin the partitions as they are now, and return their reader and the epoch's start."""
        selection, epoch = self.asked.select(self.config), whole_number("epoch", epoch)
        served = Served(self.config, Lake.of(self.config))
        refuse_pending(self.config, served.lake)
        number = served.lake.at.number if served.lake.at else served.lake.versions.latest()
        schemas = self._schemas(served, selection)  # A wrong call is reported before a lack.
        chosen = choose_partitions(served, selection, partitions, partial, allow_stale)
        reader = self._reader(served, selection, chosen, *schemas)
        read = (m.first_version for name in chosen for m in served.manifests(name).values())
        return reader, LoaderState(
            selection=selection,
            epoch=epoch,
            window_rows=window_rows(reader.tables),
            packed_pins=pack_pins({table.name: table.pins for table in reader.tables}),
            history=(),
            name=self.asked.name,
            lake_version=max(number, 1, *read),
        )

    def reopen(self, saved: Mapping[str, Any]) -> tuple[Reader, LoaderState]:
        """Open the rows of a saved state in any version that has them, or raise a DataError."""
        state, asked = read_state(saved), self.asked
        is_named = state.name == asked.name  # If so, corpus.toml may since have changed the mix.
        refuse_other_selection(
            state, asked.select_like(state.selection) if is_named else asked.select(self.config)
        )
        refuse_pending(self.config, Lake.of(self.config))
        errors, tried = list[CorpusError](), list[object]()
        for config in self._versions_to_try(state):
            if not config.tables.keys() >= state.pins.keys():
                continue
            try:
                served = Served(config, Lake.of(config))
                chosen = pinned_partitions(served.lake, config.tables, state.pins)
                # Versions that share the tables' files and settings have the same rows.
                if (found := (chosen, config.values)) not in tried:
                    tried.append(found)
                    return self._reopened(served, state, chosen), state
            except CorpusError as error:
                errors.append(error)
        if errors and isinstance(errors[0], ConfigError):
            raise errors[0]
        raise DataError(_why_not_resumed(Lake.of(self.config), state, errors))

    def _versions_to_try(self, state: LoaderState) -> Iterator[Config]:
        numbers = Lake.of(self.config).versions.numbers()
        if state.lake_version in numbers:
            yield config_at(self.config, state.lake_version)
        yield self.config
        # The state may be from an earlier release, or from the middle of a build.
        yield from (config_at(self.config, n) for n in numbers if n != state.lake_version)

    def _reopened(
        self, served: Served, state: LoaderState, chosen: Mapping[str, Sequence[Manifest]]
    ) -> Reader:
        selection, pins = state.selection, state.pins
        reader = self._reader(served, selection, chosen, *self._schemas(served, selection))
        for table in reader.tables:
            if changed := [k for k, mark in pins[table.name].items() if table.pins[k] != mark]:
                where = listed(changed) or "its one partition"
                raise DataError(f"the rows of {table.name} have changed in {where}.")
        return reader

    def _schemas(self, served: Served, selection: Selection) -> tuple[pa.Schema, pa.Schema]:
        """Return the schemas of the columns to deliver, and of those that only encodings need."""
        tables = [readable_table(served, name) for name in selection.tables]
        wanted = chosen_schema(tables, self.columns, self.is_mix)
        needed = self.encoding.helping_fields(tables, wanted.names, shared_fields(tables))
        return wanted, pa.schema([field for field in needed if field.name not in wanted.names])

    def _reader(
        self,
        served: Served,
        selection: Selection,
        chosen: Mapping[str, Sequence[Manifest]],
        wanted: pa.Schema,
        helping: pa.Schema,
    ) -> Reader:
        tables = [TableSnapshot(served, *pair, selection) for pair in chosen.items()]
        for table in tables:
            _check_one_lookup(table)
        _check_one_tokenizer(served, tables)
        schema = pa.schema([*wanted, *helping])
        return Reader(tables, schema, self.is_mix, frozenset(helping.names), self.encoding)


def _why_not_resumed(lake: Lake, state: LoaderState, errors: Sequence[CorpusError]) -> str:
    number, why = state.lake_version or 1, f"{errors[0] if errors else 'its tables are gone.'}"
    sources = {name.partition(".")[0] for name in state.pins}
    kept = (own for source in sources for own in lake.kept(source) if own.is_in(number))
    if any(manifest.forgotten for manifest in lake.read_kept(kept).values()):
        why = f"`corpus forget` has removed some of its rows, so {why}"
    elif number < lake.versions.latest() and lake.versions.get(number) is None:
        why += f" Its version, {number}, has expired. `corpus pin` keeps a version for good."
    return f"The state cannot be resumed: {why} Start the epoch again."


def _check_one_tokenizer(served: Served, tables: Sequence[TableSnapshot]) -> None:
    first_with: dict[str, Manifest] = {}
    for table in tables:
        for origin in table.declared.token_tables:
            is_own = origin.id == table.name
            for manifest in table.manifests if is_own else served.manifests(origin.id).values():
                settings: Mapping[str, Any] = manifest.recipe.settings
                # The tokenizer is the first side file, and a chat template may follow it.
                meaning = settings.get(SIDE_FILES, [])[:1] or settings.get("vocabulary")
                first_with.setdefault(str(meaning), manifest)
                if settings["seq_length"] != origin.seq_length:
                    raise DataError(
                        f"{manifest.address} has another seq_length. Run `corpus build`."
                    )
    if len(first_with) > 1:
        one, other, *_ = first_with.values()
        raise (DataError if one.source == other.source else ConfigError)(
            f"{one.address} and {other.address} were made by different tokenizers, whose ids mean "
            "other things. Name one tokenizer in corpus.toml, and run `corpus build`."
        )


def _check_one_lookup(table: TableSnapshot) -> None:
    """Refuse ids from two versions of a vocabulary, which look alike and mean other words."""
    if not table.manifests:
        return
    latest = max(table.manifests, key=lambda manifest: manifest.built_at)
    for lookup in (other for other in table.declared.dependencies if other.columns):
        digest = latest.recipe.upstream[lookup.table]
        older = [
            str(m.address) for m in table.manifests if m.recipe.upstream[lookup.table] != digest
        ]
        if older:
            raise DataError(
                f"{listed(older)} has the ids of an older {lookup.table}. Run `corpus build`."
            )
