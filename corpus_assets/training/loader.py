"""Define the loader, which knows which epoch it is in and how far it has come."""

import logging
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corpus_assets.errors import ConfigError, needing_extra
from corpus_assets.lake.records import as_id
from corpus_assets.training.plan.epochs import epoch_rows
from corpus_assets.training.plan.selection import Tail, whole_number
from corpus_assets.training.plan.sharding import Sharding
from corpus_assets.training.plan.state import LoaderState
from corpus_assets.training.read import tracing
from corpus_assets.training.read.batches import Batch
from corpus_assets.training.read.feed import PADDING_KEY, Feed, Summary
from corpus_assets.training.read.progress import EpochProgress
from corpus_assets.training.read.reader import Reader
from corpus_assets.training.read.request import LoaderRequest

if TYPE_CHECKING:
    from corpus_assets.training.adapters.torch_dataset import TorchDataset

_LOG = logging.getLogger(__name__)


class Loader:
    """A loader yields batches of one table or mix, as dicts of NumPy arrays.

    `Corpus.loader` makes one. Each iteration is a whole epoch, but for the first after
    `load_state_dict`.
    """

    def __init__(
        self,
        request: LoaderRequest,
        reader: Reader,
        start: LoaderState,
        sharding: Sharding,
        rank: int,
        tail: Tail,
    ) -> None:
        rows = epoch_rows(reader.tables, start)
        feed = Feed(reader, rows, start, sharding, rank, tail)
        self._progress = EpochProgress(request, feed)
        self._torch: TorchDataset | None = None
        if rank == 0:
            _announce(self._feed)

    def __repr__(self) -> str:
        names = ", ".join(self._feed.start.selection.tables)
        return f"<Loader of {names}: epoch {self.epoch}, {len(self):,} batches>"

    def __len__(self) -> int:
        """Count one rank's batches, or after a resume those left. Every rank has as many."""
        return len(self._feed)

    def __iter__(self) -> Iterator[Batch]:
        return self._progress.iterate(lanes=1, lane=0, skipped=0)

    @property
    def _feed(self) -> Feed:
        return self._progress.feed

    @property
    def epoch(self) -> int:
        return self._feed.start.epoch

    @property
    def version(self) -> int | None:
        """Give the number of the lake's version that it reads. An old state may not know it."""
        return self._feed.start.lake_version

    @property
    def summary(self) -> Summary:
        """Count the rows delivered, padded, dropped, left out and repeated, over all ranks."""
        return self._feed.summary

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch to iterate. Naming that of a loaded state does not undo the resume."""
        self._progress.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the state as JSON values.

        Save it when all ranks have taken the same number of batches.
        """
        if self._torch is not None and self._torch._has_workers():
            raise ConfigError(
                "A DataLoader's workers took the batches, so the loader has not counted them. "
                "Save `dataset.loader_state(batches, num_workers)`."
            )
        return self._feed.state_after(self._progress.taken, lanes=1).model_dump(mode="json")

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on in the state's epoch and partitions, with any number of ranks or batch size."""
        self._progress.load(state)

    def batch_at(self, step: int, num_workers: int | None = None) -> Batch:
        """Return this rank's batch at a step of the epoch, from 0, without reading those before.

        A DataLoader's workers give another order, so pass their number if the run had any.
        """
        return self._feed.batch_at(step, _lanes(num_workers))

    def trace(self, step: int, num_workers: int | None = None) -> pa.Table:
        """List the records in a step's batch, as `row`, `source`, `file`, `record` and `id`."""
        return tracing.trace(self._feed, step, _lanes(num_workers))

    def steps_of(self, id: int, num_workers: int | None = None) -> list[int]:
        """List the steps at which this rank gets any of the record that has this id."""
        return tracing.steps_of(self._feed, as_id(id), _lanes(num_workers))

    def to_torch(self) -> "TorchDataset":
        """Return an IterableDataset, for `DataLoader(dataset, batch_size=None)`."""
        with needing_extra("torch"):
            from corpus_assets.training.adapters.torch_dataset import TorchDataset
        if self._torch is None:
            self._torch = TorchDataset(self._progress)
        return self._torch


def _lanes(num_workers: int | None) -> int | None:
    return None if num_workers is None else max(whole_number("num_workers", num_workers), 1)


def _announce(feed: Feed) -> None:
    summary = feed.summary
    for table in feed.reader.tables:
        if len(table) == 0:
            _LOG.warning(f"{table.name} has no rows in the chosen split, partitions and `where`.")
    if summary.padded:
        _LOG.warning(
            f'tail="pad" adds {summary.padded:,} repeated rows, marked in `{PADDING_KEY}`.'
        )
    if summary.dropped:
        _LOG.warning(f'tail="drop" leaves out {summary.dropped:,} rows.')
    for name, count in summary.ends_early.items():
        _LOG.warning(
            f'stop="all" leaves the weights once {name} ends, after about {count:,} of '
            f"{len(feed.rows):,} rows. A budget of `tokens`, or another `stop`, keeps them."
        )
    for name, count in () if feed.start.selection.budget else summary.left_out.items():
        _LOG.warning(f'stop="first" leaves out {count:,} rows of {name}.')
