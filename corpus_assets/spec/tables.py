"""How a table and a kind of source are declared.

Assets, schema checks, views, the UI's column docs and the reference page all come from these.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from corpus_assets.spec.columns import PROVENANCE, Column, partition_columns
from corpus_assets.spec.display import Display
from corpus_assets.spec.methods import (
    FromAll,
    FromFiles,
    FromTable,
    Grouped,
    Lookup,
    Origin,
    Packed,
    Preparation,
    Replay,
)

RAW = "raw"


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    version: int  # raise it when the same input gives other rows: partitions then go stale
    columns: tuple[Column, ...]
    origin: Origin
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that shape its rows
    display: Display = field(default_factory=Display)
    size_ratio: float = 1  # its usual bytes for each of its upstream's, or of a packed input's
    is_default: bool = True  # whether it is built when `tables` is not set
    is_switched_on: bool = False  # by a section of its own, whatever `tables` says

    @property
    def upstream(self) -> str:
        return RAW if isinstance(self.origin, FromFiles) else self.origin.upstream

    @property
    def lookup(self) -> Lookup | None:
        return self.origin.lookup if isinstance(self.origin, FromTable) else None

    @property
    def condition(self) -> tuple[str, str] | None:
        """The table that its `where` is about, and the `where`."""
        if not isinstance(self.origin, FromFiles | FromTable) or self.origin.where is None:
            return None
        return self.name if self.upstream == RAW else self.upstream, self.origin.where

    @property
    def replay(self) -> Replay | None:
        return self.origin.replay if isinstance(self.origin, FromTable) else None

    @property
    def setup(self) -> Preparation | None:
        return self.origin.setup if isinstance(self.origin, FromTable | Packed) else None

    @property
    def marks(self) -> str | None:
        return self.origin.marks if isinstance(self.origin, FromTable) else None

    @property
    def other_sources(self) -> tuple[str, ...]:
        return self.origin.sources if isinstance(self.origin, FromAll) else ()

    @property
    def needs(self) -> tuple[str, ...]:
        """The tables of its own source that it reads."""
        others = filter(None, [self.lookup.table if self.lookup else None, self.marks])
        return () if self.other_sources else (self.upstream, *others)

    @property
    def is_partitioned(self) -> bool:
        return not isinstance(self.origin, FromAll | Grouped)

    def stored_columns(self, dimensions: Iterable[str]) -> tuple[Column, ...]:
        """Its own columns, then those that say where a row came from."""
        provenance = PROVENANCE if isinstance(self.origin, FromFiles) else ()
        return (
            *self.columns,
            *provenance,
            *partition_columns(dimensions if self.is_partitioned else ()),
        )
