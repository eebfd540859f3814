"""Define what became of one partition of one asset, and who hears of it."""

from dataclasses import dataclass, field

from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.checks.context import CheckResult
from corpus_assets.spec.partitions import Address


@dataclass(frozen=True)
class Outcome:
    """An outcome says whether a partition was built, was still current, failed or is waiting."""

    address: Address
    manifest: Manifest | None = None  # None if it failed, or is waiting
    failure: str | None = None
    results: list[CheckResult] = field(default_factory=list)
    seconds: float | None = None  # None if what was published is still current
    read_bytes: int = 0
    is_recorded: bool = False  # whether the failure is a check's, which the manifest holds

    @property
    def is_waiting(self) -> bool:
        """Tell whether the partition is of a month that is not published yet."""
        return self.manifest is None and self.failure is None


class Observer:
    """An observer hears of the start, the progress and the outcome of each partition.

    Any thread may call it, and several partitions may be at work. This base class ignores it all.
    """

    def start(self, address: Address, total_bytes: int) -> None: ...
    def advance(self, address: Address, done_bytes: int) -> None: ...
    def note(self, message: str) -> None: ...
    def finish(self, outcome: Outcome) -> None: ...
    def end_task(self, input_bytes: int) -> None:
        """Hear that one of the planned tasks is over, or was not needed after all."""


class Notes(Observer):
    """Observe a build by keeping its messages and ignoring the rest."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def note(self, message: str) -> None:
        self.messages.append(message)
