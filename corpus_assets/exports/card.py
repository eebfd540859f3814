"""Write a dataset card: where the rows come from, on what terms, how they were made, how many."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version

from corpus_assets.config import Source, settings_as_toml
from corpus_assets.config.local_paths import in_sql, shown_path
from corpus_assets.domains import domains
from corpus_assets.exports.job import Export
from corpus_assets.lake.manifest import Manifest, rejects_by_reason
from corpus_assets.lake.served import Served
from corpus_assets.spec.tables import RAW
from corpus_assets.training.plan.columns import SOURCE_COLUMN
from corpus_assets.util.messages import listed, printable

_LICENSES = {"cc0": "cc0-1.0", "cc0-1.0": "cc0-1.0", "odc-by": "odc-by", "mit": "mit"}
_MOST_FILES = 100


def dataset_card(export: Export) -> str:
    """Write the card of an export as Markdown."""
    tables, scans = export.tables, list(export.splits.values())
    folder, where = export.config.folder, export.choice.where
    read = [manifest for scan in scans for manifest in scan.manifests]
    keys = {(m.partitioned_by or m.source, m.address.partition.key) for m in read}
    made_from = export.config.with_upstream(tables, only_rows=True)
    roots = {root for root, _ in keys}
    sources = [export.config.source(name) for name in dict.fromkeys(t.source for t in made_from)]
    lake, number = scans[0].lake, max(scan.lake_version or 1 for scan in scans)
    pins = [name for name, pinned in lake.versions.pins().items() if pinned == number]
    # A build may have changed the tables while they were exported.
    served = Served(export.config, replace(lake, at=lake.versions.get(number)))
    lineage = {
        other.id if export.is_mix or other.source != tables[0].source else other.name: [
            manifest
            for manifest in served.manifests(other.id).values()
            if other.partitioned_by not in roots.intersection(t.partitioned_by for t in tables)
            or (other.partitioned_by, manifest.address.partition.key) in keys
        ]
        for other in made_from
    }
    files = {f.name: f for manifests in lineage.values() for m in manifests for f in m.inputs}
    lineage = {name: own for name, own in lineage.items() if name.rpartition(".")[2] != RAW}
    described = {column.name: column.description for column in tables[0].stored_columns}
    description = tables[0].description
    if export.is_mix:
        weights = export.config.settings.mixes[export.name].tables.items()
        description = f"A mix of {', '.join(f'{name} (weight {w:g})' for name, w in weights)}."
        described[SOURCE_COLUMN] = "Which of the mix's tables the row is from."
    described |= export.choice.encoding.descriptions()
    columns = [
        (
            _span(f.name),
            grid.description if (grid := domains().grid_of(f)) else _span(str(f.type)),
            described.get(f.name, "A table's own column `source`."),
        )
        for f in scans[0].schema
    ]
    sizes = [
        (_span(shown_path(name, folder)), f"{file.bytes:,}", file.checksum)
        for name, file in files.items()
    ]
    parts = [
        f"---\n{_front_matter(export, sources)}\n---",
        f"# {export.name}",
        f"{description} Exported by corpus-assets {version('corpus-assets')}, from version "
        f"{number} of the lake{f', pinned as {listed(map(_span, pins))}' if pins else ''}.",
        "## Sources and terms",
        *(credits for source in sources if (credits := _credits(source, len(sources) > 1))),
        _table(["file", "bytes", "XXH3-128"], sizes[:_MOST_FILES]),
        *([f"And {len(sizes) - _MOST_FILES:,} more files."] if sizes[_MOST_FILES:] else []),
        "## Counts",
        _table(["split", "rows"], ((name, f"{len(s):,}") for name, s in export.splits.items())),
        *(["Only rows that meet:", _code("sql", in_sql(where, folder))] if where else []),
        "The tables that lead to it, over all splits of the exported partitions:",
        _table(
            ["table", "records read", "rows", "filtered", "rejected"],
            ((name, *_counts(manifests)) for name, manifests in lineage.items()),
        ),
        "## Columns",
        _table(["column", "type", "meaning"], columns),
        "## Settings",
        _code("toml", "\n".join(map(settings_as_toml, sources))),
    ]
    return "\n\n".join(parts) + "\n"


def _credits(source: Source, is_named: bool) -> str:
    settings, owner = source.settings, f" of {source.name}" * is_named
    terms = settings.terms or "not stated. Find them out before you share this." * source.has_files
    given = {"Homepage": settings.homepage, "Citation": settings.citation, "Terms": terms}
    return "\n".join(f"- {label}{owner}: {text}" for label, text in given.items() if text)


def _front_matter(export: Export, sources: Sequence[Source]) -> str:
    from huggingface_hub import DatasetCardData

    terms = {(s.settings.terms or "").lower() for s in sources if s.has_files or s.settings.terms}
    licenses = {_LICENSES.get(text, "other") if text else "unknown" for text in terms or [""]}
    files = [{"split": split, "path": f"data/{split}/*.parquet"} for split in export.splits]
    given = (getattr(source.settings, "language", None) or "" for source in sources)
    languages = sorted({code for code in given if re.fullmatch("[a-z]{2,3}", code)})
    data = DatasetCardData(
        pretty_name=export.name,
        language=languages or None,
        license=licenses.pop() if len(licenses) == 1 else "other",
        configs=[{"config_name": "default", "data_files": files}],
    )
    return data.to_yaml()


def _counts(manifests: Sequence[Manifest]) -> list[str]:
    names = ("records", "rows", "filtered")
    totals = (sum(getattr(manifest.counts, name) for manifest in manifests) for name in names)
    reasons = ", ".join(
        f"{count:,} {_span(reason)}" for reason, count in rejects_by_reason(manifests)
    )
    return [*(f"{total:,}" for total in totals), reasons or "0"]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        safe = (printable(cell).replace("|", "\\|").replace("\n", " ") for cell in cells)
        return f"| {' | '.join(safe)} |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    """Write a name as inline code, inside which neither Markdown nor HTML counts."""
    fence, gap = _fence(text, 1), " " * ("`" in text or text != text.strip())
    return f"{fence}{gap}{text}{gap}{fence}"


def _code(language: str, text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text.strip()}\n{fence}"
