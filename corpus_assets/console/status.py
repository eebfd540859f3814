"""Run `corpus status`, and print the notes that `corpus build` shares with it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from rich.filesize import decimal

from corpus_assets.config import Config
from corpus_assets.console.terminal import counted, say, stderr, warn
from corpus_assets.console.versions import kept_sizes, report_kept
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.plan.readability import Readability
from corpus_assets.pipeline.plan.staleness import Freshness, PartitionStatus
from corpus_assets.pipeline.plan.status import (
    LakeStatus,
    SourceStatus,
    status_as_json,
    status_of,
    undeclared_sources,
)
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.mix_status import mix_statuses
from corpus_assets.util.messages import listed, listed_keys, printable

_MOST_ERRORS_SHOWN, _MOST_REASONS_SHOWN, _MOST_KEYS_OF_ALL = 10, 30, 4


def show_status(config: Config, as_json: bool) -> None:
    """Print the state of every table, why any is stale, and what else needs a look."""
    lake = Lake.of(config)
    found = status_of(config, Inputs.of(config), lake, config.sources)
    if as_json:
        print(json.dumps(whole_status(config, lake, found), indent=2))
    else:
        _print_overview(found)
        _print_mixes(config)
        report_kept(config, lake)
    for status in [*found.sources, *undeclared_sources(lake, found.graph)]:
        report_unmatched(status)
        report_coverage(status.listing)
        report_leftovers(status)
        report_outdated(status)


def whole_status(config: Config, lake: Lake, found: LakeStatus) -> dict[str, Any]:
    """Gather what `corpus status --json` prints."""
    more = {"version": lake.versions.latest() or None, "old_versions": kept_sizes(config, lake)}
    return status_as_json(found.sources) | {"mixes": mix_statuses(config)} | more


def print_reasons(partitions: Mapping[Address, PartitionStatus]) -> None:
    """Say why these partitions are stale, with one line for each table and reason."""
    keys, sizes = defaultdict(list), Counter(address.table_id for address in partitions)
    for address, status in partitions.items():
        if status.state == Freshness.STALE:
            keys[address.table_id, "; ".join(status.reasons)].append(address.partition.key)
    lines = []
    for (table, why), own in keys.items():
        is_all = len(own) == sizes[table] > _MOST_KEYS_OF_ALL
        which = f"in {len(own):,} partitions" if is_all else listed_keys(own)
        lines.append(f"stale: {f'{table} {which}'.rstrip()}: {why}.")
    _print_some(lines, _MOST_REASONS_SHOWN)


def _print_some(lines: Sequence[str], most: int) -> None:
    for line in lines[:most]:
        say(line)
    if lines[most:]:
        say(f"`corpus status --json` lists the other {len(lines) - most:,}.")


def _print_overview(found: LakeStatus) -> None:
    tables = status_as_json(found.sources)["tables"]
    rare = [key for key in ("outdated", "waiting") if any(t[key] for t in tables.values())]
    states = [*Freshness, *rare]
    rows = []
    for name, t in tables.items():
        size = size_cell(found.graph.config.assets[name], t["bytes"])
        rows.append([name, *(len(t[state]) for state in states), t["rows"], size, t["rejects"]])
    print_table(["table", *states, "rows", "size", "rejects"], rows)
    statuses = found.partitions.items()
    failures = [f"failed: {at}: {own.failure}" for at, own in statuses if own.failure]
    warnings = [f"warning: {at}: {text}" for at, own in statuses for text in own.warnings]
    _print_some(failures, _MOST_ERRORS_SHOWN)
    _print_some(warnings, _MOST_ERRORS_SHOWN)
    print_reasons(found.partitions)
    if any(
        t[Freshness.STALE] or t[Freshness.MISSING] or t[Freshness.FAILED] for t in tables.values()
    ):
        say("Run `corpus build` to bring it up to date.")


def _print_mixes(config: Config) -> None:
    for name, mix in (statuses := mix_statuses(config)).items():
        stop = config.settings.mixes[name].stop
        end = f"{mix['tokens']:,} tokens" if mix["tokens"] else f'stop = "{stop}"'
        cells = [("weight", "g"), ("share", ".1%"), ("rows", ","), ("epochs", ",.2f")]
        rows = [
            [table, *("-" if own[key] is None else format(own[key], form) for key, form in cells)]
            for table, own in mix["tables"].items()
        ]
        say()
        print_table([f"mix {name} ({end})", *(key for key, _ in cells)], rows)
    report_budgets(statuses)


def report_budgets(statuses: Mapping[str, Any]) -> None:
    """Warn of each mix whose budget is more than its tables can give."""
    for name, mix in statuses.items():
        if mix["error"]:
            warn(f"mixes.{name} is refused by loaders and exports. {mix['error']}")


def size_cell(table: Table, size: int) -> str:
    """Write a table's size, or say that it takes no room."""
    return decimal(size) if table.is_stored or size else "not stored"


def print_table(header: Sequence[str], rows: Sequence[Sequence[int | str]]) -> None:
    """Print plain columns that no terminal width cuts short, with names left and numbers right."""
    lines = [header, *([f"{c:,}" if isinstance(c, int) else c for c in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        say("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]))


def report_unmatched(status: SourceStatus) -> None:
    """Report the paths of a source that gave no files."""
    for message in status.unlisted:
        warn(message)
    for message in status.unmatched:
        warn(message, label="error" if message in status.problems else "warning")


def report_coverage(listing: Listing) -> None:
    """Warn of the files that a source's folders leave unread."""
    source = listing.source
    if unread := listing.passed_over:
        warn(
            f"{source.name}: {counted(len(unread), 'file')} passed over: {listed(unread)}. A "
            f"folder gives its {', '.join(source.kind.suffixes)} files, except names that start "
            "with _. To read others, name them "
            f'in `path` with a glob, such as "**/*{PurePosixPath(unread[0]).suffix}".'
        )


def report_outdated(status: SourceStatus) -> None:
    """Report the partitions that a newer reader would make differently, had it their files."""
    if keys := [at.partition.key for at, own in status.partitions.items() if own.is_outdated]:
        name = status.source.name
        stderr.print(
            printable(
                f"{name}: outdated, but still in use: {listed_keys(keys)}. An earlier release "
                f"read them, and their files are not at hand. `corpus build {name} --force` reads "
                "them again, and downloads what it needs."
            )
        )


def report_leftovers(status: SourceStatus) -> None:
    """Report a source's waiting months, deleted inputs and orphans."""
    name = status.source.name
    waiting = {key: own.files[0] for key, own in status.listing.waiting.items()}
    if waiting := waiting | status.listing.awaited:
        first = next(iter(waiting.values()))
        stderr.print(
            printable(f"{name}: waiting for {listed_keys(waiting)}: {first} is not published yet.")
        )
    if status.gone_files:
        cure = " `corpus build --prune` drops those that corpus.toml does not name."
        warn(
            f"{name}: the rows of these deleted files are kept: {listed_keys(status.gone_files)}."
            + cure * status.can_be_pruned
        )
    if orphans := status.orphans:
        warn(
            f"{name}: the lake holds {counted(len(orphans), 'partition')} that corpus.toml no "
            f"longer lists: {listed_keys(map(str, orphans))}. Nothing reads them."
            + " `corpus build --prune` takes them out."
            * status.can_be_pruned
        )


def report_stale(config: Config, sql: str) -> None:
    """Warn of the tables that some SQL names, and whose rows are not those of corpus.toml."""
    served, words = Served(config, Lake.of(config)), set(re.findall(r"\w+", sql.lower()))
    readability = Readability(served)
    read = {key for key, table in config.tables.items() if words >= {table.source, table.name}}
    for table in reversed(config.tables.values()):
        if table.id in read and not table.is_stored:  # Its rows are made from its upstream's files.
            read.update(dependency.id for dependency in table.dependencies)
    for table in config.tables.values():
        if table.id in read and table.is_stored:
            for problem in readability.problems(table, served.manifests(table.id)):
                warn(f"{problem} Its rows are shown as they were built.")
