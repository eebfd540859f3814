"""Run `corpus show`, which prints a few rows, each as a card with its board."""

from contextlib import suppress
from itertools import product

import duckdb
from rich import table as grids
from rich.text import Text

from corpus_assets.cli.terminal import say, stdout
from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.rows import as_text, readable
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.spec.columns import PARTITION_COLUMNS, PROVENANCE
from corpus_assets.spec.display import Diagram, Row
from corpus_assets.spec.tables import REJECTS
from corpus_assets.training.read.scan import table_named
from corpus_assets.util.sql import reason_of

_LONGEST_VALUE = 600
_PLACE = [column.name for column in (*PARTITION_COLUMNS, *PROVENANCE)]
_FIGURES = dict(zip("kqrbnp", "♚♛♜♝♞♟", strict=True))
_SQUARES = {False: ("#b58863", "#d9bd94"), True: ("#aaa23a", "#c4c95e")}  # by whether it is marked


def show_rows(config: Config, name: str, count: int, where: str | None) -> None:
    """Print the first rows of a table that meet a condition."""
    source, _, table = name.replace("/", ".").partition(".")
    diagram = None
    if table == REJECTS:
        rows = _first_rows(config, config.source(source).name, table, count, where)
        cards = [as_text(row, _LONGEST_VALUE) for row in rows]
    else:
        declared = table_named(config, name)
        rows = _first_rows(config, source, table, count, where)
        places = Inputs.of(config), Lake.of(config), declared
        cards, diagram = readable(*places, rows, _LONGEST_VALUE), declared.display.diagram
    for row, card in zip(rows, cards, strict=True):
        _print(card, diagram(row) if diagram else None)
    if not rows:
        say(f"{name} has no {'such ' if where else ''}rows. `corpus status` shows what is built.")


def _first_rows(
    config: Config, source: str, table: str, count: int, where: str | None
) -> list[Row]:
    query = f'FROM "{source}"."{table}" WHERE ({where or "true"}\n) LIMIT {count}'
    try:
        if len(duckdb.extract_statements(query)) > 1:
            raise ConfigError("--where has to be one condition.")
        with Catalog(config, Lake.of(config)).connect(sql=query) as connection:
            return list(connection.sql(query).to_arrow_table().to_pylist())
    except duckdb.Error as error:
        if where and str(config.lake) not in str(error):
            raise ConfigError(f"--where cannot be used: {reason_of(error)}") from None
        raise DataError(f"{error}\n`corpus verify` finds damaged files.") from None


def _print(card: dict[str, str], diagram: Diagram | None) -> None:
    place = ", ".join(f"{name} {card[name]}" for name in _PLACE if card.get(name))
    stdout.print(Text(place, "bold"))
    fields = grids.Table.grid(
        grids.Column(style="cyan"), grids.Column(overflow="fold"), padding=(0, 2)
    )
    for name, text in card.items():
        if text and name not in _PLACE:
            fields.add_row(Text(name), Text(text))
    if board := diagram and _drawn(diagram):
        beside = grids.Table.grid(grids.Column(width=26), grids.Column(), padding=(0, 2))
        beside.add_row(board, fields)
        fields = beside
    stdout.print(fields, soft_wrap=False)
    say()


def _drawn(diagram: Diagram) -> Text | None:
    """Draw a board in colour on a terminal that has enough, and otherwise in a FEN's letters."""
    import chess

    with suppress(ValueError):
        board, text = chess.BaseBoard(diagram.fen.partition(" ")[0]), Text()
        for rank, file in product(range(7, -1, -1), range(8)):
            piece = board.piece_at(square := chess.square(file, rank))
            text.append("" if file else f"{rank + 1} ")
            if stdout.color_system in ("256", "truecolor") and not stdout.no_color:
                shade = _SQUARES[chess.square_name(square) in (diagram.move or "")][
                    (rank + file) % 2
                ]
                ink = "#ffffff" if piece and piece.color else "#000000"
                text.append(
                    f" {_FIGURES[piece.symbol().lower()] if piece else ' '} ", f"{ink} on {shade}"
                )
            else:
                text.append(f" {piece or '.'} ")
            text.append("\n" * (file == 7))
        return text.append(f"   {'  '.join('abcdefgh')}\n").append(
            as_text({"": diagram.caption}, 78)[""], "dim"
        )
    return None
