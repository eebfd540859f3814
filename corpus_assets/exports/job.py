"""Define what a format is given."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from corpus_assets.config import Config
from corpus_assets.spec.tables import Table
from corpus_assets.training.read.encoding import Encoding
from corpus_assets.training.read.scan import ScanOptions, TableScan


@dataclass(frozen=True)
class _Described(Encoding):
    columns: Mapping[str, str]

    def descriptions(self) -> dict[str, str]:
        return dict(self.columns)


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
    left_out: Counter[str] = field(default_factory=Counter)  # the rows of each split not written

    @property
    def is_mix(self) -> bool:
        return self.choice.table in self.config.settings.mixes

    @property
    def name(self) -> str:
        return self.choice.table if self.is_mix else self.tables[0].id

    def converted(
        self, convert: Callable[[pa.RecordBatch], pa.RecordBatch], descriptions: Mapping[str, str]
    ) -> "Export":
        """Return the export with other columns, for the writer of another format."""
        splits = {split: scan.converted(convert) for split, scan in self.splits.items()}
        choice = replace(self.choice, encoding=_Described(descriptions))
        return replace(self, splits=splits, choice=choice)

    def batches(self, split: str) -> Iterator[pa.RecordBatch]:
        """Yield a split's rows, and report the progress after each batch."""
        for batch in self.splits[split].batches():
            yield batch
            self.advance(len(batch))


def label_of(table: Table, tables: Sequence[Table]) -> str:
    """Name one of a mix's tables in a file's name: by its source, unless another has that too."""
    is_alone = sum(other.source == table.source for other in tables) == 1
    return table.source if is_alone else f"{table.source}_{table.name}"
