"""Run `corpus show`, which prints a few rows, each as a card with its diagram."""

import duckdb
from rich import table as grids
from rich.text import Text

from corpus_assets.config import Config
from corpus_assets.config.conditions import Condition, Reach
from corpus_assets.console.status import report_stale
from corpus_assets.console.terminal import say, stdout
from corpus_assets.errors import ConfigError, DataError, explained
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.rows import as_text, readable
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.spec.columns import PARTITION_COLUMNS, PROVENANCE
from corpus_assets.spec.display import Diagram, Row
from corpus_assets.spec.methods import BuildMethod
from corpus_assets.spec.tables import REJECTS, Table
from corpus_assets.training.read.scan import table_named
from corpus_assets.util.sql import IN_UTC, identifier, own_error, raised_inside, reason_of

_LONGEST_VALUE = 600
_PLACE = [column.name for column in (*PARTITION_COLUMNS, *PROVENANCE)]


def show_rows(config: Config, name: str, count: int, where: str | None) -> None:
    """Print the first rows of a table that meet a condition."""
    source, _, table = name.replace("/", ".").partition(".")
    diagram = None
    if table == REJECTS:
        rejects = Table(REJECTS, "", 1, (), BuildMethod(()), source=config.source(source).name)
        rows = _first_rows(config, rejects, count, where)
        cards = [as_text(row, _LONGEST_VALUE) for row in rows]
    else:
        declared = table_named(config, name)
        report_stale(config, declared.id)
        rows = _first_rows(config, declared, count, where)
        places = Inputs.of(config), Lake.of(config), declared
        longest = declared.display.longest_value or _LONGEST_VALUE
        cards, diagram = readable(*places, rows, longest), declared.display.diagram
    for row, card in zip(rows, cards, strict=True):
        _print(card, diagram(row) if diagram else None)
    if not rows:
        say(f"{name} has no {'such ' if where else ''}rows. `corpus status` shows what is built.")


def _first_rows(config: Config, table: Table, count: int, where: str | None) -> list[Row]:
    query = f"FROM {identifier(table.source)}.{identifier(table.name)}"
    try:
        with explained("--where cannot be used"):
            condition = Condition(where or "true", table, Reach.LAKE)
            with Catalog(config, Lake.of(config)).connect(sql=f"{query} {where}") as connection:
                connection.execute(IN_UTC)
                rows = condition.meeting(connection, query).limit(count)
                return list(rows.to_arrow_table().to_pylist())
    except duckdb.Error as error:
        if isinstance(ours := own_error(error, config.lake), DataError):
            raise ours from None
        if where and str(config.lake) not in str(error):
            raise ConfigError(f"--where cannot be used: {reason_of(error)}") from None
        problem = raised_inside(error) or error
        raise DataError(f"{problem}\n`corpus verify` finds damaged files.") from None


def _print(card: dict[str, str], diagram: Diagram | None) -> None:
    place = ", ".join(f"{name} {card[name]}" for name in _PLACE if card.get(name))
    stdout.print(Text(place, "bold"))
    fields = grids.Table.grid(
        grids.Column(style="cyan"), grids.Column(overflow="fold"), padding=(0, 2)
    )
    for name, text in card.items():
        if text and name not in _PLACE:
            fields.add_row(Text(name), Text(text))
    in_colour = stdout.color_system in ("256", "truecolor") and not stdout.no_color
    if diagram and (board := diagram.text(in_colour)):
        board.append(as_text({"": diagram.caption}, 78)[""], "dim")
        beside = grids.Table.grid(grids.Column(width=26), grids.Column(), padding=(0, 2))
        beside.add_row(board, fields)
        fields = beside
    stdout.print(fields, soft_wrap=False)
    say()
