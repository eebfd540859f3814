"""Write the column reference in docs/tables.md from the tables' declarations."""

import sys
from collections.abc import Iterable
from pathlib import Path

from corpus_assets.chess.leaks.tables import ALL_GAMES
from corpus_assets.chess.tables.positions_table import EXTRA_COLUMNS
from corpus_assets.domains import domains
from corpus_assets.spec.columns import PARTITION_COLUMNS, Column, reject_columns
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.tables import Table

_MARK = "<!-- `make docs` writes the rest of this page. -->\n"
_EVERYTHING_ON = {
    "clean": {},
    "dedup": {"against": ["a benchmark"]},
    "tokens": {"tokenizer": "any"},
    "words": {},
}
_OF_GAMES = {"positions": {"key": True, "extra": [column.name for column in EXTRA_COLUMNS]}}
_OF_GAMES_WITHOUT_LEAKS = {
    "games": {"unique": True},
    "positions": {"against": "a suite"},
    "tokens": {"vocabulary": "uci"},
}


def updated_page(page: str) -> str:
    """Return the page with all that follows its `make docs` comment written anew."""
    seen = set[tuple[str, str]]()
    sections = [_section("Every table", "These say where a row belongs.", PARTITION_COLUMNS, seen)]
    tables: dict[str, tuple[Table, dict[str, None]]] = {}  # with the names of its upstreams
    for kind in sorted(
        (k for k in domains().kinds.values() if k.has_own_reader),
        key=lambda kind: (kind.name != "pgn", kind.name == "chat", kind.name),
    ):
        for table in _tables_of(kind):
            shown, upstreams = tables.setdefault(table.name, (table, {}))
            # The tokens of conversations add a mask, and the analysis of positions their boards.
            if {c.name for c in shown.columns} < {c.name for c in table.columns}:
                tables[table.name] = table, upstreams
            upstreams[f"`{table.dependencies[0].table}`"] = None
    for name, (table, upstreams) in tables.items():
        summary = f"{table.description} It is made from {' or '.join(upstreams)}."
        columns = [] if name == ALL_GAMES else _own(table.stored_columns)
        sections.append(_section(f"`{name}`", summary, columns, seen))
    rejects = _own(reject_columns(()))
    sections.append(_section("`rejects`", "One row per record that was refused.", rejects, seen))
    return page[: page.index(_MARK)] + _MARK + "".join(sections)


def _tables_of(kind: Kind) -> list[Table]:
    """List all tables that a kind can have, each as it is without the stages that are added."""
    keys = kind.options.model_fields
    if "games" not in keys:
        stages = {k: v for k, v in _EVERYTHING_ON.items() if k in keys}
        return [*kind.tables(kind.options.model_validate(stages))]
    players = {"holdout_by": ["white", "black"], "holdout_shares": {"test": 0.1}}
    usual = kind.options.model_validate(_OF_GAMES).model_copy(update=players)
    added = kind.tables(kind.options.model_validate(_OF_GAMES_WITHOUT_LEAKS))
    tables = {table.name: table for table in kind.tables(usual)}
    return [*tables.values(), *(table for table in added if table.name not in tables)]


def _own(columns: Iterable[Column]) -> list[Column]:
    return [column for column in columns if column not in PARTITION_COLUMNS]


def _type(column: Column) -> str:
    return str(column.type).replace("element: ", "").replace(" not null", "")


def _section(
    title: str, summary: str, columns: Iterable[Column], seen: set[tuple[str, str]]
) -> str:
    """Describe the columns that are not among those `seen`, and only name the others."""
    rows, known = "", []
    for column in columns:
        if (column.name, column.description) in seen:
            known.append(f"`{column.name}`")
        else:
            rows += f"| `{column.name}` | `{_type(column)}` | {column.description} |\n"
        seen.add((column.name, column.description))
    summary += f" It has {', '.join(known)} as above." if known else ""
    table = f"\n| column | type | meaning |\n|---|---|---|\n{rows}" if rows else ""
    return f"\n## {title}\n\n{summary}\n{table}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated_page(path.read_text()))
