"""Run a loader under PyTorch's DataLoader and torchdata's StatefulDataLoader."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from corpus_assets.errors import ConfigError
from corpus_assets.training.plan.selection import whole_number
from corpus_assets.training.plan.state import LoaderState
from corpus_assets.training.read.progress import EpochProgress
from corpus_assets.util.arrays import Array

_STATE_BYTES = 2 << 20  # enough for 100,000 partitions
_MOST_WORKERS = 256
_VERSION, _LENGTH, _IS_RESTORED = range(3)


class _Shared:
    """Hold the memory that the main process shares with its workers, which each copy the loader."""

    def __init__(self) -> None:
        self._state = torch.zeros(_STATE_BYTES, dtype=torch.uint8).share_memory_()
        self.numbers = torch.zeros(3, dtype=torch.int64).share_memory_()
        # Iterations begun since the start was set, by the number of workers and the worker.
        self.passes = torch.zeros(_MOST_WORKERS, _MOST_WORKERS, dtype=torch.bool).share_memory_()
        self.is_later_pass = torch.tensor(False).share_memory_()

    def set_start(self, start: LoaderState) -> int:
        text = np.frombuffer(start.model_dump_json().encode(), np.uint8)
        self._state.numpy()[: len(text)] = text
        self.numbers[_LENGTH], self.numbers[_IS_RESTORED] = len(text), 0
        self.passes.zero_()
        self.is_later_pass.zero_()
        self.numbers[_VERSION] += 1
        return int(self.numbers[_VERSION])

    def start(self) -> LoaderState:
        return LoaderState.model_validate_json(
            self._state[: self.numbers[_LENGTH]].numpy().tobytes()
        )

    def begin_pass(self, workers: int, lane: int) -> None:
        with_others = self.passes[:workers].any() or self.passes[workers + 1 :].any()
        if with_others or self.passes[workers, lane]:
            self.is_later_pass.fill_(True)
        self.passes[workers, lane] = True


class TorchDataset(IterableDataset[dict[str, Any]]):  # type: ignore[misc, unused-ignore]
    """A torch dataset yields whole batches, so give the DataLoader `batch_size=None`.

    Each worker reads its own rows.
    """

    def __init__(self, progress: EpochProgress) -> None:
        self._progress, self._shared = progress, _Shared()
        self._version = self._shared.set_start(progress.feed.start)
        progress.on_move = self._tell_workers
        self._skipped: int | None = None

    def __len__(self) -> int:
        self._catch_up()
        return len(self._progress.feed)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        workers, lane = _workers_and_lane()
        skipped, self._skipped = self._skipped, None
        self._shared.begin_pass(workers, lane)
        if skipped is None:
            self._catch_up()
        batches = self._progress.iterate(max(workers, 1), lane, skipped or 0)
        return ({name: _for_torch(values) for name, values in batch.items()} for batch in batches)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of the next iteration, also in persistent workers."""
        self._progress.set_epoch(epoch)

    def loader_state(self, batches: int, num_workers: int) -> dict[str, Any]:
        """Return the loader's state once a DataLoader's iteration has given so many batches.

        Unlike a StatefulDataLoader's, it resumes on any number of ranks and workers.
        """
        if self._shared.numbers[_IS_RESTORED]:
            raise ConfigError("A StatefulDataLoader has resumed this epoch. Save its own state.")
        batches = whole_number("batches", batches, below=len(self) + 1)
        lanes = max(whole_number("num_workers", num_workers), 1)
        return self._progress.feed.state_after(batches, lanes).model_dump(mode="json")

    def state_dict(self) -> dict[str, Any]:
        """Return one worker's state. This is for a StatefulDataLoader to call."""
        start = self._progress.feed.start.model_dump(mode="json")
        return {"start": start, "place": self._place(), "taken": self._progress.taken}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume one worker from its `state_dict`, with the same ranks, workers and batch size."""
        if state["place"] != self._place():
            raise ConfigError(
                "A StatefulDataLoader resumes only with the ranks, workers and batch size that it "
                "had. To change those, use a DataLoader and save `dataset.loader_state(...)`."
            )
        self._progress.load(state["start"])
        self._skipped, self._shared.numbers[_IS_RESTORED] = state["taken"], 1

    def _tell_workers(self) -> None:
        """Share the loader's start with the workers. The loader calls this when it changes."""
        if get_worker_info() is None:
            self._version = self._shared.set_start(self._progress.feed.start)

    def _has_workers(self) -> bool:
        return bool(self._shared.passes[1:].any())

    def _catch_up(self) -> None:
        if self._version != self._shared.numbers[_VERSION]:  # a persistent worker
            self._version = int(self._shared.numbers[_VERSION])
            self._progress.start_at(self._shared.start())
        if self._shared.is_later_pass:
            self._progress.forget_resume()

    def _place(self) -> list[int]:
        sharding = self._progress.feed.sharding
        return [sharding.world_size, sharding.batch_size, *_workers_and_lane()]


def _workers_and_lane() -> tuple[int, int]:
    worker = get_worker_info()
    return (worker.num_workers, worker.id) if worker else (0, 0)


def _for_torch(values: Array) -> Any:
    """Make a tensor, except of ragged rows: each of those would cost a shared-memory file."""
    if values.dtype == object:
        return values
    is_time = values.dtype.kind in "mM"
    return torch.from_numpy(values.view(np.int64) if is_time else values)
