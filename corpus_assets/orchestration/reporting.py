"""Tell Dagster about a partition: its asset's key, its check results and its progress."""

import time
from threading import Lock

import dagster as dg

from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.checks.context import CheckResult
from corpus_assets.spec.partitions import Address
from corpus_assets.util.messages import printable

_SECONDS_BETWEEN_LOGS = 30


def asset_key(source: str, table: str) -> dg.AssetKey:
    """Return the key of a table's asset, which is SOURCE/TABLE."""
    return dg.AssetKey([source, table])


def check_result(key: dg.AssetKey, result: CheckResult) -> dg.AssetCheckResult:
    """Convert a check's result to Dagster's: an error if the check blocks, or else a warning."""
    severity = dg.AssetCheckSeverity.ERROR if result.check.blocking else dg.AssetCheckSeverity.WARN
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=result.check.name,
        passed=result.problem is None,
        severity=severity,
        # As text and not as the description, which the UI would render as Markdown.
        metadata={"problem": dg.MetadataValue.text(printable(result.problem))}
        if result.problem
        else {},
    )


class LogObserver:
    """Report progress in the run's log, where there is no terminal to draw on."""

    def __init__(self, log: dg.DagsterLogManager) -> None:
        self._log, self._lock = log, Lock()
        self._total = self._done = 0
        self._logged_at = 0.0

    def start(self, address: Address, total_bytes: int) -> None:
        self._total, self._done, self._logged_at = total_bytes, 0, time.monotonic()
        self._log.info(f"Building {address} from {total_bytes:,} bytes.")

    def advance(self, done_bytes: int) -> None:
        with self._lock:
            self._done += done_bytes
            if time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LOGS:
                self._logged_at = time.monotonic()
                self._log.info(f"{self._done:,} of {self._total:,} bytes done.")

    def note(self, message: str) -> None:
        self._log.info(message)

    def finish(self, outcome: Outcome) -> None:
        if outcome.is_waiting:
            self._log.info(f"{outcome.address} is not published yet, so it is waiting.")
        elif outcome.manifest and outcome.seconds is None:
            self._log.info(f"{outcome.address} is up to date, so it was only checked.")
