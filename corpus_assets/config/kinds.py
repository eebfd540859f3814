"""List every kind of source. A new kind is one new module and one entry here."""

from corpus_assets.chess.tables.fen_kind import FEN
from corpus_assets.chess.tables.pgn_kind import PGN
from corpus_assets.chess.tables.puzzles_kind import PUZZLES
from corpus_assets.text.kinds import CSV, JSONL, PARQUET, PYTHON, TEXT, WARC

# In the order in which they try to recognise a file: plain text fits nearly anything. Content
# goes before names, so a .csv file is `puzzles` only if it starts as those do.
KINDS = {kind.name: kind for kind in (PARQUET, WARC, JSONL, FEN, PGN, CSV, PUZZLES, TEXT, PYTHON)}
MACROS = tuple(macro for kind in KINDS.values() for macro in kind.macros)
FUNCTIONS = tuple(function for kind in KINDS.values() for function in kind.functions)
