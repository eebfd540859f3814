"""Declare a table of sequences: its columns, its charts and its checks."""

from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from corpus_assets.sequences.display import display_of
from corpus_assets.sequences.encoder import Packing
from corpus_assets.spec.batches import INPUT_IDS, UPSTREAM_ROWS
from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import Column, list_of, required
from corpus_assets.spec.methods import BuildMethod
from corpus_assets.spec.tables import Table
from corpus_assets.util.imports import deferred

build_packed: Callable[..., Any] = deferred("sequences.packing:build_packed")
_recount = deferred("sequences.recount:miscounted_tokens")


def sequences_table(
    packing: Packing, method: BuildMethod, settings: Mapping[str, Any], **fields: Any
) -> Table:
    """Declare `tokens`, whose method calls `build_packed`, with any other fields of a table."""
    return Table(
        name="tokens",
        display=display_of(packing),
        settings={**settings, "seq_length": packing.length, "pack": packing.pack},
        method=method,
        checks=Checks(recount=lambda subject: _recount(packing, subject)),
        columns=sequence_columns(packing.length, packing.has_mask),
        **fields,
    )


def sequence_columns(length: int | None, has_mask: bool) -> tuple[Column, ...]:
    """Return the columns of a table whose sequences have up to `length` tokens."""
    mask = required(
        "loss_mask", list_of(pa.bool_()), "For conversations: which tokens have loss.", width=length
    )
    return (
        required(
            INPUT_IDS,
            list_of(pa.int32()),
            "Up to `seq_length` tokens, stored as uint8 or uint16 if the vocabulary fits.",
            "DICTIONARY",  # Against plain ids, this is 8% smaller and quicker to write and read.
            narrower=(list_of(pa.uint8()), list_of(pa.uint16())),
            width=length,
        ),
        required("document_starts", list_of(pa.int32()), "Where documents start in it, from 0."),
        required(
            "is_short",
            pa.bool_(),
            'With `pack = "join"`, whether it is the rest that ends a partition\'s split.',
        ),
        *([mask] if has_mask else []),
        required(
            UPSTREAM_ROWS,
            list_of(pa.int32()),
            "For each document with a token in it, that document's row in the same partition "
            "of the table before, from 0. Loaders and exports give it only if asked.",
            "DELTA_BINARY_PACKED",
            is_on_request=True,
        ),
    )
