"""Every kind of source. A new kind is one new module and one entry here."""

from corpus_assets.chess.kind import PGN

KINDS = {kind.name: kind for kind in (PGN,)}
