"""A dataset card: where the rows come from, on what terms, how they were made, and how many."""

import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version

from corpus_assets.config import settings_as_toml, without_queries
from corpus_assets.exports.boards import is_board
from corpus_assets.exports.job import Export
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, rejects_by_reason
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import printable

_LICENSES = {"cc0": "cc0-1.0", "cc0-1.0": "cc0-1.0", "odc-by": "odc-by", "mit": "mit"}
_MOST_FILES = 100


def dataset_card(export: Export) -> str:
    """Write the card of an export as Markdown."""
    table, source = export.table, export.config.source(export.table.source)
    settings = source.settings
    scans = list(export.splits.values())
    keys = {manifest.address.partition.key for scan in scans for manifest in scan.manifests}
    lineage = _lineage(export, scans[0].lake, keys)
    credits = {"Homepage": settings.homepage, "Citation": settings.citation}
    credits["Terms"] = settings.terms or "not stated. Find them out before you share this."
    files = {file.name: file for manifest in lineage.pop(RAW) for file in manifest.inputs}
    described = {column.name: column.description for column in table.stored_columns}
    columns = [
        (f.name, "8 x 8 int8, as [rank][file]" if is_board(f) else f"`{f.type}`", described[f.name])
        for f in scans[0].schema
    ]
    sizes = [
        (without_queries(name), f"{file.bytes:,}", file.checksum) for name, file in files.items()
    ]
    parts = [
        f"---\n{_front_matter(export)}\n---",
        f"# {table.id}",
        f"{table.description} Exported by corpus-assets {version('corpus-assets')}.",
        "## Sources and terms",
        "\n".join(f"- {label}: {text}" for label, text in credits.items() if text),
        _table(["file", "bytes", "XXH3-128"], sizes[:_MOST_FILES]),
        *([f"And {len(sizes) - _MOST_FILES:,} more files."] if sizes[_MOST_FILES:] else []),
        "## Counts",
        _table(["split", "rows"], ((name, f"{len(s):,}") for name, s in export.splits.items())),
        *(["Only rows that meet:", _code("sql", where)] if (where := export.choice.where) else []),
        "The tables that lead to it, over all splits of the exported partitions:",
        _table(
            ["table", "records read", "rows", "filtered", "rejected"],
            ((name, *_counts(manifests)) for name, manifests in reversed(lineage.items())),
        ),
        "## Columns",
        _table(["column", "type", "meaning"], columns),
        "## Settings",
        _code("toml", settings_as_toml(source)),
    ]
    return "\n\n".join(parts) + "\n"


def _front_matter(export: Export) -> str:
    from huggingface_hub import DatasetCardData

    settings = export.config.source(export.table.source).settings
    files = [{"split": split, "path": f"data/{split}/*.parquet"} for split in export.splits]
    language = getattr(settings, "language", None) or ""
    data = DatasetCardData(
        pretty_name=export.table.id,
        language=[language] if re.fullmatch("[a-z]{2,3}", language) else None,
        license=_LICENSES.get(settings.terms.lower(), "other") if settings.terms else "unknown",
        configs=[{"config_name": "default", "data_files": files}],
    )
    return data.to_yaml()


def _lineage(export: Export, lake: Lake, keys: set[str]) -> dict[str, list[Manifest]]:
    """The table and its upstream, down to `raw`."""
    source, names = export.config.source(export.table.source), [export.table.stored_name]
    while names[-1] != RAW:
        first = source.tables[names[-1]].dependencies[0]
        names.append(first.table if first.source == source.name else RAW)
    return {
        name: [
            manifest
            for manifest in lake.manifests(source.name, name)
            if not keys.isdisjoint(["", manifest.address.partition.key])
        ]
        for name in names
    }


def _counts(manifests: Sequence[Manifest]) -> list[str]:
    names = ("records", "rows", "filtered")
    totals = (sum(getattr(manifest.counts, name) for manifest in manifests) for name in names)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejects_by_reason(manifests))
    return [*(f"{total:,}" for total in totals), reasons or "0"]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        safe = (printable(cell).replace("|", "\\|").replace("\n", " ") for cell in cells)
        return f"| {' | '.join(safe)} |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def _code(language: str, text: str) -> str:
    return f"```{language}\n{text.strip()}\n```"
