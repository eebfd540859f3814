"""Draw the pictures of some partitions of one asset."""

from collections.abc import Sequence
from typing import NamedTuple

from corpus_assets.inspection import drawing
from corpus_assets.lake.manifest import Manifest, added_up, rejects_by_reason
from corpus_assets.spec.display import Bars, Categories, Diagram
from corpus_assets.spec.methods import FromFunction, FromQuery
from corpus_assets.spec.tables import RAW, Table


class Picture(NamedTuple):
    """A picture is an SVG image with a title."""

    title: str
    svg: str


def charts_of(table: Table, manifests: Sequence[Manifest]) -> list[Picture]:
    """Draw a table's charts from the tallies in these manifests."""
    tallies = added_up(manifest.tallies for manifest in manifests)
    return [
        Picture(chart.title, draw(chart.title, chart.bars(tallies[chart.name])))
        for chart in table.display.charts
        if tallies.get(chart.name)
        for draw in [drawing.rows if isinstance(chart, Categories) else drawing.columns]
    ]


def board_of(diagram: Diagram | None) -> list[Picture]:
    """Draw a diagram as a list of one picture, or of none if it cannot be drawn."""
    return [Picture(diagram.caption, svg)] if diagram and (svg := diagram.svg()) else []


def has_fates(table: Table, manifests: Sequence[Manifest]) -> bool:
    """Tell whether each record was kept, rejected or filtered. A join or a sum keeps no record."""
    if isinstance(table.method, FromQuery):
        is_counted = all(manifest.rows_read is not None for manifest in manifests)
        return is_counted and table.method.filtered_table is not None
    return not isinstance(table.method, FromFunction)


def rows_in_and_out(manifests: Sequence[Manifest]) -> Picture:
    """Draw how many rows a query or function read, if that was recorded, and how many it gave."""
    bars = [("rows given", sum(manifest.counts.rows for manifest in manifests))]
    if all(manifest.rows_read is not None for manifest in manifests):
        bars.insert(0, ("rows read", sum(manifest.rows_read or 0 for manifest in manifests)))
    title = ", ".join(f"{count:,} {label}" for label, count in bars)
    return Picture(title, drawing.rows(title, bars, shows_shares=False))


def fates_of(manifests: Sequence[Manifest], filtered_for: Bars | None = None) -> Bars:
    """Return bars for how many of the records read were kept, rejected and filtered.

    `filtered_for` tells the filtered ones apart, if it adds up to them.
    """
    filtered = sum(manifest.counts.filtered for manifest in manifests)
    if not filtered_for or sum(count for _, count in filtered_for) != filtered:
        filtered_for = [("filtered", filtered)] if filtered else []
    return [
        ("kept", sum(manifest.counts.rows for manifest in manifests)),
        *((f"rejected: {reason}", count) for reason, count in rejects_by_reason(manifests)),
        *filtered_for,
    ]


def pictures_of(table: Table, manifest: Manifest, diagram: Diagram | None) -> list[Picture]:
    """Draw at least one picture of a partition."""
    if table.name == RAW:
        sizes = sorted(((file.name, file.bytes) for file in manifest.inputs), key=lambda b: -b[1])
        return [Picture("Files", drawing.rows("Bytes by file", sizes or [("no file", 0)]))]
    pictures = [*charts_of(table, [manifest]), *board_of(diagram)]
    if not has_fates(table, [manifest]):
        pictures.append(rows_in_and_out([manifest]))
    elif manifest.counts.rejects or manifest.rows_read or not pictures:
        title = "What became of the records"
        pictures.append(Picture(title, drawing.rows(title, fates_of([manifest]))))
    return pictures
