"""`corpus status`, and the notes that `corpus build` shares with it."""

import json
from collections.abc import Sequence
from typing import Any

from rich.filesize import decimal

from corpus_assets.cli.terminal import counted, say, stderr, warn
from corpus_assets.config import Config
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import other_counts
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import SourceStatus, status_of
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import listed, printable

_MOST_ERRORS_SHOWN = 10


def show_status(config: Config, as_json: bool) -> None:
    statuses = status_of(config, Inputs.of(config), Lake.of(config), config.sources).sources
    tables = {
        f"{status.source.name}.{asset}": _table_status(status, asset)
        for status in statuses
        for asset in status.source.assets
    }
    if as_json:
        print(json.dumps({"tables": tables}, indent=2))
    else:
        _print_overview(tables)
    for status in statuses:
        report_unmatched(status)
        report_leftovers(status)


def _table_status(status: SourceStatus, asset: str) -> dict[str, Any]:
    manifests = [manifest for manifest in status.manifests if manifest.table == asset]
    return {
        **{state.value: list(status.in_state(asset, state)) for state in Freshness},
        "waiting": list(
            status.listing.waiting if status.source.assets[asset].partitioned_by else ()
        ),
        "orphaned": [address.partition.key for address in status.orphans if address.table == asset],
        "deleted_inputs": list(status.gone_files) if asset == RAW else [],
        "rows": sum(manifest.counts.rows for manifest in manifests),
        "bytes": sum(manifest.bytes for manifest in manifests),
        "rejects": sum(manifest.counts.rejects for manifest in manifests),
        "counters": other_counts(manifests),
        "errors": {key: c.failure for key, c in status.in_state(asset, Freshness.FAILED).items()},
    }


def _print_overview(tables: dict[str, dict[str, Any]]) -> None:
    states = [*Freshness, *(["waiting"] if any(t["waiting"] for t in tables.values()) else [])]
    print_table(
        ["table", *states, "rows", "size", "rejects"],
        [
            [
                name,
                *(len(t[state]) for state in states),
                t["rows"],
                decimal(t["bytes"]),
                t["rejects"],
            ]
            for name, t in tables.items()
        ],
    )
    errors = [
        f"{name} {key}: {why}" for name, t in tables.items() for key, why in t["errors"].items()
    ]
    for error in errors[:_MOST_ERRORS_SHOWN]:
        say(f"failed: {error}")
    if len(errors) > _MOST_ERRORS_SHOWN:
        say(f"`corpus status --json` lists the other {len(errors) - _MOST_ERRORS_SHOWN:,}.")
    if any(
        t[Freshness.STALE] or t[Freshness.MISSING] or t[Freshness.FAILED] for t in tables.values()
    ):
        say("Run `corpus build` to bring it up to date.")


def print_table(header: Sequence[str], rows: Sequence[Sequence[int | str]]) -> None:
    """Plain columns that no terminal width cuts short: names left, numbers right."""
    lines = [header, *([f"{c:,}" if isinstance(c, int) else c for c in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        say("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]))


def report_unmatched(status: SourceStatus) -> bool:
    """A path that matches nothing is an error, unless files that were built have been deleted."""
    source, unmatched = status.source, status.listing.unmatched
    is_error = bool(unmatched) and not status.gone_files
    if unlisted := status.listing.unlisted:
        warn(f"{source.name}: the files of {listed(unlisted)} are not known yet. A build asks.")
    if unmatched:
        message = (
            f"{source.name}: no file matches {listed(unmatched)}. Paths start at corpus.toml's "
            f"folder, and a folder gives its {', '.join(source.kind.suffixes)} files."
        )
        warn(message, label="error" if is_error else "warning")
    return is_error or bool(unlisted)


def report_leftovers(status: SourceStatus) -> None:
    name = status.source.name
    if waiting := status.listing.waiting:
        first = next(iter(waiting.values())).files[0]
        stderr.print(
            printable(f"{name}: waiting for {listed(waiting)}: {first} is not published yet.")
        )
    if status.gone_files:
        warn(
            f"{name}: the rows of these deleted files are kept: {listed(status.gone_files)}. "
            "`corpus build --prune` drops those that corpus.toml does not name."
        )
    if orphans := status.orphans:
        warn(
            f"{name}: the lake holds {counted(len(orphans), 'partition')} that corpus.toml no "
            f"longer lists: {listed(map(str, orphans))}. Queries still see them. "
            "`corpus build --prune` deletes them."
        )
