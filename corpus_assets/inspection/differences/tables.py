"""Say how a table differs between two states of the lake: by how many rows, which, and why."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.differences.row_matching import (
    ADDED,
    KINDS,
    PLACING,
    REMOVED,
    Comparison,
    Side,
    compare_rows,
)
from corpus_assets.inspection.rows import as_text, readable
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, other_counts
from corpus_assets.lake.recording import config_at
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.plan.reasons import changes_between
from corpus_assets.spec.batches import REASON
from corpus_assets.spec.display import Display
from corpus_assets.spec.partitions import PartitionId
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import listed
from corpus_assets.util.sql import reason_of

_LONGEST_VALUE = 200


class Totals(NamedTuple):
    """Hold a table's rows, and what else it counts, such as its tokens, as they were and are."""

    table: str
    before: dict[str, int]
    after: dict[str, int]

    def in_words(self) -> str:
        """Write each count as it was and as it is."""
        counts = (
            (self.before.get(name, 0), self.after.get(name, 0), name)
            for name in self.before | self.after
        )
        return ", ".join(f"{old:,} → {new:,} {name} ({new - old:+,})" for old, new, name in counts)


@dataclass(frozen=True)
class Difference:
    """A difference holds what became of one table's rows."""

    table: str
    rows: Comparison
    causes: list[str]
    totals: list[Totals]  # of the table, and of those that are made from it and have changed
    examples: dict[str, list[dict[str, str]]]  # by kind, with every value as text
    partitions: list[str]  # the keys of those that differ

    def as_json(self) -> dict[str, Any]:
        """Give what `corpus diff --json` prints."""
        return {
            "table": self.table,
            **{kind: self.rows.counts[kind] for kind in KINDS},
            "causes": self.causes,
            **{f"{kind}_by_reason": self.by_reason(kind) for kind in (ADDED, REMOVED)},
            "matched_by": self.rows.key,
            "partitions": self.partitions,
            "totals": {own.table: {"from": own.before, "to": own.after} for own in self.totals},
        }

    def by_reason(self, kind: str) -> dict[str, int]:
        """Count the added or the removed rows by their reason or their file, commonest first."""
        counts = self.rows.labels.get(kind, Counter()).items()
        return dict(sorted(counts, key=lambda pair: (-pair[1], pair[0])))


def served_at(config: Config, version: str | int | None) -> Served:
    """Open a version of the lake, or for None the present lake."""
    own = config_at(config, version)
    return Served(own, Lake.of(own))


def version_before(config: Config, new: Served, table_id: str) -> Served:
    """Find the last earlier version in which a table had other rows, or else return `new`."""
    last = new.lake.at.number if new.lake.at else None
    for number in reversed([n for n in new.lake.versions.numbers() if last is None or n < last]):
        if differing(old := served_at(config, number), new, table_id):
            return old
    return new


def differing(old: Served, new: Served, table_id: str) -> list[PartitionId]:
    """List the partitions of a table whose digests differ, or that only one side has."""
    before, after = ({k: m.digest for k, m in _of(s, table_id).items()} for s in (old, new))
    return [key for key in before | after if before.get(key) != after.get(key)]


def difference(
    old: Served,
    new: Served,
    table_id: str,
    with_examples: bool,
    only: Collection[PartitionId] | None = None,
) -> Difference:
    """Compare a table, or `only` some of its partitions. Those with equal digests are not read."""
    keys = [key for key in differing(old, new, table_id) if only is None or key in only]
    sides = [_side(served, table_id, keys) for served in (old, new)]
    # In a cut file, `record` counts from the start of a shard, and any edit moves the cuts.
    ignored = PLACING | {"record"} if _is_cut(old, table_id) or _is_cut(new, table_id) else PLACING
    with TemporaryDirectory() as scratch:
        try:
            rows = compare_rows(sides[0], sides[1], Path(scratch), with_examples, ignored)
        except duckdb.Error as error:
            raise DataError(f"{table_id} cannot be compared: {reason_of(error)}") from None
    for kind, side in [(REMOVED, old), (ADDED, new)]:
        rows.labels[kind] = _by_file(rows.labels.get(kind, Counter()), side, table_id)
    config = (new if table_id in new.config.tables else old).config
    table = config.tables[table_id]
    later = (t for t in config.tables.values() if table in config.with_upstream([t], True))
    totals = [Totals(t.id, _totals(old, t, only), _totals(new, t, only)) for t in later]
    return Difference(
        table_id,
        rows,
        list(dict.fromkeys(_causes(old, new, config, table, only))) if keys else [],
        [own for own in totals if own.table == table_id or own.before != own.after],
        _in_words(rows, old, new, table_id),
        sorted(key.key for key in keys),
    )


def _of(served: Served, table_id: str) -> dict[PartitionId, Manifest]:
    return served.manifests(table_id) if table_id in served.config.assets else {}


def _is_cut(served: Served, table_id: str) -> bool:
    own = [table for table in served.config.tables.values() if table.id == table_id]
    firsts = (t for t in served.config.with_upstream(own, only_rows=True) if t.reads_files)
    return any(m.cut_into for table in firsts for m in served.manifests(table.id).values())


def _side(served: Served, table_id: str, keys: Collection[PartitionId]) -> Side:
    if (table := served.config.tables.get(table_id)) is None:
        return Side(served, [])
    upstream, removals = served.config.with_upstream([table], only_rows=True), []
    for other in (d for own in upstream for d in own.dependencies if d.lists_removals):
        is_alike = served.config.tables[other.id].partitioned_by == table.partitioned_by
        found = served.manifests(other.id).items()
        own = [m for key, m in found if (key in keys or not is_alike) and REASON in m.columns]
        # An unpartitioned table of removals only lists rows for the table that has their reasons.
        removals += [own] if own and own[0].address.partition.parts else []
    manifests = [manifest for key, manifest in _of(served, table_id).items() if key in keys]
    return Side(served, manifests, removals if keys else ())


def _by_file(labels: Counter[str], served: Served, table_id: str) -> Counter[str]:
    """Name the input file of each partition that stands for its rows, if it has just one."""
    table, named = served.config.tables.get(table_id), Counter[str]()
    read = served.selected(table.partitioned_by) if table and table.partitioned_by else {}
    files = {key.key: own.files[0] for key, own in read.items() if len(own.files) == 1}
    for label, count in labels.items():
        named[files.get(label, label) or "other"] += count
    return named


def _totals(served: Served, table: Table, only: Collection[PartitionId] | None) -> dict[str, int]:
    manifests = [m for key, m in _of(served, table.id).items() if only is None or key in only]
    counted = other_counts(manifests).items()
    shown = {name: n for name, n in counted if f"{{{name}:" in table.display.records_read}
    return {"rows": sum(manifest.counts.rows for manifest in manifests), **shown}


def _causes(
    old: Served, new: Served, config: Config, table: Table, only: Collection[PartitionId] | None
) -> Iterator[str]:
    """Yield what changed in the table's inputs and settings, and in those of its upstream."""
    for other in config.with_upstream([table]):
        before, after = _of(old, other.id), _of(new, other.id)
        keys = [key for key in before | after if only is None or key in only or not key.parts]
        if other.reads_files:
            read = [
                {key: served.lake.files_read(manifest) for key, manifest in manifests.items()}
                for served, manifests in [(old, before), (new, after)]
            ]
            for verb, (had, has) in [("came in", read), ("left", read[::-1])]:
                files = [name for key in keys if key not in had for name in has[key]]
                known = {name for names in had.values() for name in names}
                if files := [name for name in files if name not in known]:
                    yield f"{listed(dict.fromkeys(files))} {verb}"
        elif other.dependencies and after and not before:
            yield f"{other.id} is new"
        for key in (key for key in keys if key in before and key in after):
            yield from changes_between(other, before[key], after[key])
    if table.id not in new.config.tables:
        yield f"{table.id} is no longer declared"


def _in_words(
    rows: Comparison, old: Served, new: Served, table_id: str
) -> dict[str, list[dict[str, str]]]:
    def text(served: Served, row: dict[str, Any]) -> dict[str, str]:
        table = served.config.tables[table_id]
        if not {column.name for column in table.columns} <= row.keys():  # It was built otherwise.
            table = replace(table, display=Display())
        (card,) = readable(Inputs.of(served.config), served.lake, table, [row], _LONGEST_VALUE)
        return {name: value for name, value in card.items() if name not in PLACING}

    def shown(was: dict[str, Any] | None, now: dict[str, Any] | None) -> dict[str, str]:
        if not (was and now):
            return text(old, was) if was else text(new, now) if now else {}
        before, after = text(old, was), text(new, now)
        changed = [n for n in was | now if was.get(n) != now.get(n) and n not in PLACING]
        for name in (
            n for n in changed if isinstance(was.get(n), str) and isinstance(now.get(n), str)
        ):
            before[name], after[name] = _around_the_change(was[name], now[name])
        return {name: after[name] for name in rows.key if name in after} | {
            name: f"{before.get(name) or 'null'} → {after.get(name) or 'null'}" for name in changed
        }

    return {kind: [shown(*pair) for pair in pairs] for kind, pairs in rows.examples.items()}


def _around_the_change(before: str, after: str) -> tuple[str, ...]:
    """Show two texts from a little before their first difference."""
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, before, after)))
    start = max(same - 30, 0)
    texts = {"before": before[start:], "after": after[start:]}
    return tuple("…" * bool(start) + own for own in as_text(texts, _LONGEST_VALUE // 2).values())
