"""Write a dataset card: where the rows come from, on what terms, how they were made, how many."""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version

from corpus_assets.config import Config, Source, settings_as_toml, without_queries
from corpus_assets.exports.job import Export
from corpus_assets.lake.manifest import Manifest, rejects_by_reason
from corpus_assets.spec.columns import is_board
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.training.plan.selection import SOURCE_COLUMN
from corpus_assets.training.read.chess_encodings import MASK_KEY, Encodings
from corpus_assets.util.messages import printable

_LICENSES = {"cc0": "cc0-1.0", "cc0-1.0": "cc0-1.0", "odc-by": "odc-by", "mit": "mit"}
_MOST_FILES = 100


def dataset_card(export: Export) -> str:
    """Write the card of an export as Markdown."""
    tables, scans = export.tables, list(export.splits.values())
    read = [manifest for scan in scans for manifest in scan.manifests]
    keys = {(m.partitioned_by or m.source, m.address.partition.key) for m in read}
    made_from, roots = _made_from(export.config, tables), {root for root, _ in keys}
    sources = [export.config.source(name) for name in dict.fromkeys(t.source for t in made_from)]
    lineage = {
        other.id if export.is_mix or other.source != tables[0].source else other.name: [
            manifest
            for manifest in scans[0].lake.manifests(other.source, other.name)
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
    described |= _encoded(export.choice.encodings, described)
    columns = [
        (
            _span(f.name),
            "8 x 8 int8, as [rank][file]" if is_board(f) else _span(str(f.type)),
            described[f.name],
        )
        for f in scans[0].schema
    ]
    sizes = [
        (_span(without_queries(name)), f"{file.bytes:,}", file.checksum)
        for name, file in files.items()
    ]
    parts = [
        f"---\n{_front_matter(export, sources)}\n---",
        f"# {export.name}",
        f"{description} Exported by corpus-assets {version('corpus-assets')}.",
        "## Sources and terms",
        *(credits for source in sources if (credits := _credits(source, len(sources) > 1))),
        _table(["file", "bytes", "XXH3-128"], sizes[:_MOST_FILES]),
        *([f"And {len(sizes) - _MOST_FILES:,} more files."] if sizes[_MOST_FILES:] else []),
        "## Counts",
        _table(["split", "rows"], ((name, f"{len(s):,}") for name, s in export.splits.items())),
        *(["Only rows that meet:", _code("sql", where)] if (where := export.choice.where) else []),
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


def _encoded(encodings: Encodings, described: Mapping[str, str]) -> dict[str, str]:
    """Describe the columns that are not as they are stored."""
    found, move = {}, encodings.move or "stored"
    if encodings.board not in (None, "stored"):
        found["state"] = f"The board, in the encoding `{encodings.board}`."
    if encodings.move and "action" in described and move != "stored":
        found["action"] = f"The move played, in the encoding `{move}`."
    if encodings.move and "moves" in described:
        found["moves"] = f"The moves, in the encoding `{move}`."
    numbering = "searchless" if move == "uci" else move
    if encodings.legal_mask:
        found[MASK_KEY] = f"True at each legal move's number in the encoding `{numbering}`."
    return found


def _credits(source: Source, is_named: bool) -> str:
    settings, owner = source.settings, f" of {source.name}" * is_named
    terms = settings.terms or "not stated. Find them out before you share this." * source.has_files
    given = {"Homepage": settings.homepage, "Citation": settings.citation, "Terms": terms}
    return "\n".join(f"- {label}{owner}: {text}" for label, text in given.items() if text)


def _front_matter(export: Export, sources: Sequence[Source]) -> str:
    from huggingface_hub import DatasetCardData

    terms = {(s.settings.terms or "").lower() for s in sources if s.has_files or s.settings.terms}
    licenses = {_LICENSES.get(text, "other") if text else "unknown" for text in terms} or {
        "unknown"
    }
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


def _made_from(config: Config, tables: Sequence[Table]) -> list[Table]:
    """List the assets that their rows come from, from `raw` to themselves."""
    needed = {t.id if t.is_asset else f"{t.source}.{t.stored_name}" for t in tables}
    for other in reversed(config.assets.values()):
        if other.id in needed:
            needed.update(dependency.id for dependency in other.row_dependencies)
    return [other for other in config.assets.values() if other.id in needed]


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
