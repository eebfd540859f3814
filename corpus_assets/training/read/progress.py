"""Track which epoch a loader is in, and how many batches it has given."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from corpus_assets.training.plan.epochs import epoch_rows
from corpus_assets.training.plan.selection import whole_number
from corpus_assets.training.plan.state import LoaderState
from corpus_assets.training.read.batches import Batch
from corpus_assets.training.read.feed import Feed
from corpus_assets.training.read.reader import Reader
from corpus_assets.training.read.request import LoaderRequest


class EpochProgress:
    """A loader and its PyTorch dataset share their progress, and either may change it."""

    def __init__(self, request: LoaderRequest, feed: Feed) -> None:
        self._request, self.feed = request, feed
        self.taken, self._is_resuming = 0, bool(feed.start.history)
        self.on_move: Callable[[], None] | None = None

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, unless a loaded state is about to be resumed in it."""
        epoch = whole_number("epoch", epoch)
        if epoch != self.feed.start.epoch or not self._is_resuming:
            self.start_at(self.feed.start.model_copy(update={"epoch": epoch, "history": ()}))

    def load(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved state, with the partitions that it pinned."""
        self._move_to(*self._request.reopen(state))

    def start_at(self, start: LoaderState) -> None:
        """Go on from a state, opening the tables again only if it pins other partitions."""
        if start.packed_pins == self.feed.start.packed_pins:
            self._move_to(self.feed.reader, start)
        else:
            self.load(start.model_dump())

    def forget_resume(self) -> None:
        """Make the next iteration a whole epoch."""
        if self.feed.start.history:
            start = self.feed.start.model_copy(update={"history": ()})
            self.feed, self._is_resuming = replace(self.feed, start=start), False

    def iterate(self, lanes: int, lane: int, skipped: int) -> Iterator[Batch]:
        """Return one worker's batches, and count them as they are taken."""
        if not self._is_resuming:
            self.forget_resume()
        self.feed = feed = replace(self.feed)  # a new object marks this iteration
        self.taken, self._is_resuming = skipped, False

        def counted() -> Iterator[Batch]:
            for batch in feed.batches(lanes, lane, skipped):
                self.taken += self.feed is feed  # unless a later iteration has taken over
                yield batch

        return counted()

    def _move_to(self, reader: Reader, start: LoaderState) -> None:
        rows = epoch_rows(reader.tables, start)
        self.feed = replace(self.feed, reader=reader, rows=rows, start=start)
        self.taken, self._is_resuming = 0, bool(start.history)
        if self.on_move:
            self.on_move()
