"""Write the column reference in docs/tables.md from the tables' declarations."""

import sys
from collections.abc import Iterable
from pathlib import Path

from corpus_assets.chess.tables.positions_table import EXTRA_COLUMNS
from corpus_assets.config.kinds import KINDS
from corpus_assets.spec.columns import PARTITION_COLUMNS, Column, reject_columns
from corpus_assets.spec.tables import Table

_MARK = "<!-- `make docs` writes the rest of this page. -->\n"
_EVERYTHING_ON = {
    "clean": {},
    "dedup": {"against": ["a benchmark"]},
    "tokens": {"tokenizer": "any"},
    "words": {},
    "positions": {"key": True, "extra": [column.name for column in EXTRA_COLUMNS]},
}


def updated_page(page: str) -> str:
    """Return the page with all that follows its `make docs` comment written anew."""
    sections = [_section("Every table", "These say where a row belongs.", PARTITION_COLUMNS)]
    tables: dict[str, tuple[Table, dict[str, list[str]]]] = {}  # with the kinds by upstream
    for kind in sorted(
        (k for k in KINDS.values() if k.has_own_reader),
        key=lambda kind: (kind.name != "pgn", kind.name),
    ):
        stages = {k: v for k, v in _EVERYTHING_ON.items() if k in kind.options.model_fields}
        for table in kind.tables(kind.options.model_validate(stages)):
            _, kinds_by_upstream = tables.setdefault(table.name, (table, {}))
            kinds_by_upstream.setdefault(table.dependencies[0].table, []).append(f"`{kind.name}`")
    for name, (table, kinds_by_upstream) in tables.items():
        ways = (
            f"`{upstream}` in a {' or '.join(kinds)} source"
            for upstream, kinds in kinds_by_upstream.items()
        )
        summary = f"{table.description} From {', or from '.join(ways)}."
        sections.append(_section(f"`{name}`", summary, _own(table.stored_columns)))
    rejects = _own(reject_columns(()))
    sections.append(_section("`rejects`", "One row per record that was refused.", rejects))
    return page[: page.index(_MARK)] + _MARK + "".join(sections)


def _own(columns: Iterable[Column]) -> list[Column]:
    return [column for column in columns if column not in PARTITION_COLUMNS]


def _type(column: Column) -> str:
    return str(column.type).replace("element: ", "").replace(" not null", "")


def _section(title: str, summary: str, columns: Iterable[Column]) -> str:
    rows = "".join(f"| `{c.name}` | `{_type(c)}` | {c.description} |\n" for c in columns)
    return f"\n## {title}\n\n{summary}\n\n| column | type | meaning |\n|---|---|---|\n{rows}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated_page(path.read_text()))
