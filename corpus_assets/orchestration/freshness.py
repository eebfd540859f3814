"""Show in Dagster which partitions are fresh, stale, failed or gone, as the check `up_to_date`.

Dagster's own staleness cannot do this. It sees no input file, stops at 100 upstream partitions, and
says nothing of a partitioned asset as a whole.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import dagster as dg

from corpus_assets.orchestration import undocumented
from corpus_assets.orchestration.events import Reporter
from corpus_assets.orchestration.keys import asset_key, escaped_name
from corpus_assets.orchestration.metadata import Metadata, text_table
from corpus_assets.pipeline.plan.staleness import Freshness, PartitionStatus
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.messages import printable

UP_TO_DATE = "up_to_date"
UP_TO_DATE_DESCRIPTION = "No partition is stale, failed or gone, as `corpus status` judges them."
GONE = "gone"  # A partition is gone if it was built, and the lake no longer has it.
_STATES = (Freshness.FAILED, GONE, Freshness.STALE, Freshness.MISSING, Freshness.FRESH)
_MOST_LISTED = 200


class Verdict(NamedTuple):
    """A verdict is a partition's state, with the reason for it."""

    state: str
    why: str = ""

    @property
    def is_error(self) -> bool:
        return self.state in (Freshness.FAILED, GONE)


@dataclass(frozen=True)
class AssetFreshness:
    """Hold the verdict on each partition of one asset."""

    table: Table
    verdicts: dict[Address, Verdict]

    @classmethod
    def of(
        cls, instance: dg.DagsterInstance, table: Table, statuses: Mapping[Address, PartitionStatus]
    ) -> "AssetFreshness":
        """Judge an asset's partitions by their status, and by which ones Dagster has seen built."""
        own = {at: status for at, status in statuses.items() if at.table_id == table.id}
        seen, key = set[str](), asset_key(table)
        if any(status.state == Freshness.MISSING for status in own.values()):
            if table.partitioned_by:
                seen = undocumented.built_keys(instance, key)
            elif instance.get_latest_materialization_event(key):
                seen = {""}
        return cls(table, {at: _verdict(s, at.partition.key in seen) for at, s in own.items()})

    @property
    def passed(self) -> bool:
        return all(v.state in (Freshness.FRESH, Freshness.MISSING) for v in self.verdicts.values())

    @property
    def is_untouched(self) -> bool:
        """Tell whether no partition has been built, or tried."""
        return all(verdict.state == Freshness.MISSING for verdict in self.verdicts.values())

    @property
    def severity(self) -> dg.AssetCheckSeverity:
        is_error = any(verdict.is_error for verdict in self.verdicts.values())
        return dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN

    @property
    def summary(self) -> str:
        counts = Counter(verdict.state for verdict in self.verdicts.values())
        return ", ".join(f"{counts[state]:,} {state}" for state in _STATES if counts[state])

    @property
    def fingerprint(self) -> str:
        return digest_of(list(self.verdicts.items()))[:16]

    def metadata(self) -> Metadata:
        """Count the partitions by state, and list them with the worst first."""
        ranked = sorted(self.verdicts.items(), key=lambda pair: _STATES.index(pair[1].state))
        rows = [
            {"partition": at.partition.key, "file": escaped_name(at.partition), **own._asdict()}
            for at, own in ranked[:_MOST_LISTED]
        ]
        names = ["partition", "file", "state", "why"]
        names = [name for name in names if name == "state" or any(row[name] for row in rows)]
        table = text_table([{name: str(row[name] or "") for name in names} for row in rows])
        return {"partitions": table, "fingerprint": self.fingerprint}

    def evaluation(self, reporter: Reporter) -> dg.AssetCheckEvaluation:
        """Give the result of `up_to_date`, as being about the asset's latest materialization."""
        key = asset_key(self.table)
        target = undocumented.check_target(reporter.latest(key))
        return dg.AssetCheckEvaluation(
            key, UP_TO_DATE, self.passed, self.metadata(), target, self.severity, self.summary
        )


def _verdict(status: PartitionStatus, was_built: bool) -> Verdict:
    if status.state != Freshness.MISSING:
        # A check shows its failing rows as a table. Here the UI would run them together.
        why = re.sub(r"(?s)`:\n  .*", "`.", status.failure or "; ".join(status.reasons))
        return Verdict(status.state.value, printable(why))
    if status.manifest or was_built:
        return Verdict(GONE, "its files are no longer in the lake")
    return Verdict(status.state.value)
