"""What became of one partition of one asset, and who hears of it."""

from dataclasses import dataclass, field
from typing import Protocol

from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.checks.context import CheckResult
from corpus_assets.spec.partitions import Address


@dataclass(frozen=True)
class Outcome:
    address: Address
    manifest: Manifest | None = None  # None if it failed, or is waiting
    failure: str | None = None
    results: list[CheckResult] = field(default_factory=list)
    seconds: float | None = None  # None if what was published is still current
    read_bytes: int = 0
    is_recorded: bool = False  # whether the failure is a check's, which the manifest holds

    @property
    def is_waiting(self) -> bool:
        """For a month that is not published yet."""
        return self.manifest is None and self.failure is None


class Observer(Protocol):
    def start(self, address: Address, total_bytes: int) -> None: ...
    def advance(self, done_bytes: int) -> None:
        """Called from any thread."""

    def note(self, message: str) -> None: ...
    def finish(self, outcome: Outcome) -> None: ...


class Notes:
    """An observer that keeps the messages and ignores the rest."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def start(self, address: Address, total_bytes: int) -> None:
        pass

    def advance(self, done_bytes: int) -> None:
        pass

    def note(self, message: str) -> None:
        self.messages.append(message)

    def finish(self, outcome: Outcome) -> None:
        pass
