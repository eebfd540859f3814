"""Define what a format is given, and what it declares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.spec.tables import Table
from corpus_assets.training.read.scan import ScanOptions, TableScan


@dataclass(frozen=True)
class Export:
    """An export holds the rows to write, by split, and the folder to write them to."""

    config: Config
    tables: Sequence[Table]  # several for a mix
    choice: ScanOptions
    splits: Mapping[str, TableScan]  # those that have rows
    folder: Path
    target: Path  # what the folder will be renamed to
    advance: Callable[[int], None]  # told of each number of rows
    notes: list[str] = field(default_factory=list)  # on what the format could not hold

    @property
    def is_mix(self) -> bool:
        return self.choice.table in self.config.settings.mixes

    @property
    def name(self) -> str:
        return self.choice.table if self.is_mix else self.tables[0].id

    def batches(self, split: str) -> Iterator[pa.RecordBatch]:
        """Yield a split's rows, and report the progress after each batch."""
        for batch in self.splits[split].batches():
            yield batch
            self.advance(len(batch))


@dataclass(frozen=True)
class Format:
    """A format has a function that writes it, and says which tables and columns it takes."""

    write: Callable[[Export], None]
    table: str | None = None  # the only one that it can hold, with fixed columns
    like: Table | None = None  # or else any table with the columns of this one
    reads: Sequence[str] | None = None
    takes_where: bool = True
    mixes_by_itself: bool = False  # so that a mix's tables come whole, each as SPLIT_SOURCE
