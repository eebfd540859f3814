"""Declare `tokens` from `games`. Kernels load only when the table is built or shown."""

from functools import partial
from typing import Literal

from corpus_assets.chess.options import MoveTokensOptions
from corpus_assets.sequences.encoder import Packing
from corpus_assets.sequences.table import build_packed, sequences_table
from corpus_assets.spec.methods import COMBINED_CHECKS, Dependency, FromJob
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.util.imports import deferred

_encoder = deferred("chess.tokens.vocabularies:GameEncoder")


def tokens_table(options: MoveTokensOptions) -> Table:
    """Declare `tokens`. Unless games are joined, each starts in the row that holds it."""
    too_long: Literal["split", "cut", "drop"]
    too_long = "split" if options.pack == "join" else options.too_long
    packing = Packing(options.seq_length, options.pack, "games", too_long)
    method = FromJob(
        (Dependency("games"),),
        lambda job: build_packed(packing, job.prepared, job),
        reads=("start_fen", "chess960", "moves"),
        prepare=lambda loaded: _encoder(options.vocabulary),
        checks=COMBINED_CHECKS,
    )
    return sequences_table(
        packing,
        method,
        options.model_dump(),
        description="One row per sequence of the tokens of games.",
        version=1,
        built="always",
        storage=Storage(size_ratio=0.5),
        companions=partial(deferred("chess.tokens.vocabularies:companions"), options.vocabulary),
    )
