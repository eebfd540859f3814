"""Write one self-contained HTML page about a source, from its manifests and a few of its rows."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import unquote

import jinja2
from rich.filesize import decimal

from corpus_assets.config import Source, settings_as_toml, without_queries
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection import drawing
from corpus_assets.inspection.differences.tables import Difference, difference, differing
from corpus_assets.inspection.pictures import (
    Picture,
    board_of,
    charts_of,
    fates_of,
    has_fates,
    rows_in_and_out,
)
from corpus_assets.inspection.players import SplitPlayers, players_by_split
from corpus_assets.inspection.rows import preview_of
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, added_up, other_counts
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.checks.outliers import outlier_problems
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import SourceStatus
from corpus_assets.spec.display import Categories
from corpus_assets.spec.tables import Table
from corpus_assets.util.messages import listed_keys, printable

_MOST_NOTES = 50


class _Section(NamedTuple):
    table: Table
    manifests: Sequence[Manifest]
    pictures: list[Picture]
    boards: list[Picture]
    preview: list[dict[str, str]]


def report(inputs: Inputs, lake: Lake, status: SourceStatus, since: Served | None = None) -> str:
    """Return a source's report as HTML, with what has changed since an earlier version if given."""
    source = status.source
    ordered = sorted(status.listed_manifests, key=lambda manifest: manifest.address.partition.key)
    built = {name: [m for m in ordered if m.table == name] for name in source.assets}
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: without_queries(printable(value)) if type(value) is str else value,
    )
    environment.filters |= {"grouped": "{:,}".format, "size": decimal}
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    notes, players = _notes(status, built), dict[str, list[SplitPlayers]]()
    for table in (table for table in source.tables.values() if table.display.players):
        try:
            if splits := players_by_split(lake, table, built[table.name]):
                players[table.name] = splits
        except DataError as error:
            notes.insert(0, str(error))
    return environment.from_string(template).render(
        source=source,
        now=datetime.now(UTC),
        partitions={
            manifest.address.partition for manifest in ordered if manifest.address.partition.parts
        },
        files={file.name: file.bytes for manifest in ordered for file in manifest.inputs},
        upstream=[other.name for other in source.config.sources_read_by([source.name])[1:]],
        notes=[_with_failing_rows(note, ordered) for note in notes[:_MOST_NOTES]],
        more_notes=len(notes[_MOST_NOTES:]),
        path=[_step(table, built) for table in _path(source) if built[table.name]],
        players=players,
        version=lake.at and lake.at.number,
        since=since and since.lake.at and since.lake.at.number,
        differences=_differences(since, Served(source.config, lake), source) if since else [],
        sections=[_section(inputs, lake, t, built[name]) for name, t in source.tables.items()],
        other_counts=other_counts,
        settings=settings_as_toml(source),
    )


def _differences(old: Served, new: Served, source: Source) -> list[Difference]:
    declared = [*source.tables.values(), *old.config.tables.values()]
    names = dict.fromkeys(table.id for table in declared if table.source == source.name)
    return [difference(old, new, name, True) for name in names if differing(old, new, name)]


def _with_failing_rows(note: str, manifests: list[Manifest]) -> tuple[str, list[dict[str, str]]]:
    """Split a note into its heading and the failing rows that it lists, to show as a table."""
    for record in (record for manifest in manifests for record in manifest.checks.values()):
        if record.failing_rows and note.endswith(str(record.problem)):
            return note.rsplit("\n", len(record.failing_rows))[0], record.failing_rows
    return note, []


def _path(source: Source) -> list[Table]:
    """List the tables from records to rows, without those that only serve to make others."""
    edges = [other for table in source.tables.values() for other in table.dependencies]
    leading = {d.table for d in edges if d.partitions == "same" and not d.lists_removals}
    helping = {d.table for d in edges} - leading
    tables = (
        t for t in source.tables.values() if t.dependencies and not t.method.combines_partitions
    )
    return [t for t in tables if t.name not in helping or t.reads_files or t.dependencies[0].alias]


def _step(table: Table, built: dict[str, list[Manifest]]) -> Picture:
    manifests, reasons = built[table.name], None
    for removals in (other for other in table.dependencies if other.lists_removals):
        tallies = added_up(manifest.tallies for manifest in built[removals.table])
        reasons = Categories("reason", "").bars(tallies.get("reason", {}))
    records, rows = (
        sum(getattr(m.counts, name) for m in manifests) for name in ("records", "rows")
    )
    read = table.display.records_read.format_map(other_counts(manifests) | Counter(records=records))
    svg = drawing.rows(f"{read}, {rows:,} rows", fates_of(manifests, reasons))
    if not has_fates(table, manifests):
        svg = rows_in_and_out(manifests).svg
    upstream = ", ".join(other.alias or other.table for other in table.row_dependencies)
    return Picture(f"{upstream} → {table.name}", svg)


def _section(inputs: Inputs, lake: Lake, table: Table, manifests: list[Manifest]) -> _Section:
    pictures = charts_of(table, manifests)
    for title, count in [("Rows by partition", "rows"), ("Rejects by partition", "rejects")]:
        bars = [(unquote(m.address.partition.key), getattr(m.counts, count)) for m in manifests]
        if len(bars) > 1 and any(height for _, height in bars):
            pictures.append(Picture(title, drawing.named_bars(title, bars)))
    first = next((manifest for manifest in manifests if manifest.counts.rows), None)
    preview, diagram = preview_of(inputs, lake, table, first) if first else ([], None)
    return _Section(table, manifests, pictures, board_of(diagram), preview)


def _notes(status: SourceStatus, built: dict[str, list[Manifest]]) -> list[str]:
    """List what makes the figures incomplete, or needs attention."""
    listing, notes = status.listing, list[str]()
    for asset in listing.source.assets:
        for state in (Freshness.MISSING, Freshness.STALE):
            if keys := status.in_state(asset, state):
                notes.append(
                    f"{asset} is {state}{f' in {listed_keys(keys)}' if any(keys) else ''}."
                )
    notes += (f"{at} failed: {c.failure}" for at, c in status.partitions.items() if c.failure)
    notes += (f"{at}: {text}" for at, own in status.partitions.items() for text in own.warnings)
    if listing.waiting:
        notes.append(f"Not published yet: {listed_keys(listing.waiting)}.")
    if status.orphans:
        notes.append(
            f"Left out, and no longer in corpus.toml: {listed_keys(map(str, status.orphans))}."
        )
    first = built[listing.source.first_table.name] if listing.source.has_files else []
    published = {manifest.address: manifest for manifest in first}
    for manifest in first:
        notes += (
            f"{manifest.address}: {odd}"
            for odd in outlier_problems(listing, manifest, published.get)
        )
    return notes + [f"{m.address}: {text}" for m in status.listed_manifests for text in m.warnings]
