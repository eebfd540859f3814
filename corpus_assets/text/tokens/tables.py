"""Declare `tokens` for documents, with a Hugging Face tokenizer as its encoder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corpus_assets.sequences.encoder import Encoded, Packing
from corpus_assets.sequences.table import build_packed, sequences_table
from corpus_assets.spec.methods import Dependency, FromJob, Program, SideFile, TokenizerFiles
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.text.documents import text_column_of
from corpus_assets.text.options import TokensOptions
from corpus_assets.text.tokens.end_token import CONFIG, named_tokens
from corpus_assets.text.tokens.tokenizer import TokenizerFile
from corpus_assets.util.arrays import Array

if TYPE_CHECKING:
    from corpus_assets.pipeline.build.job import Job

_TEXTS_AT_ONCE = 1024
_OF_THE_START = ("bos", "named_tokens", "supplied")  # the settings that decide the start token


@dataclass(frozen=True)
class TextEncoder:
    """A text encoder turns texts into tokens, each text with its start token and its end token."""

    file: TokenizerFile
    start: int | None
    end: int | None

    @classmethod
    def of(cls, options: TokensOptions, supplied: Mapping[str, TokenizerFiles]) -> "TextEncoder":
        file = TokenizerFile(options.tokenizer, supplied[options.tokenizer], finds_special=False)
        return cls(file, file.start(options.bos), file.end(options.eos))

    @property
    def dtype(self) -> np.dtype:
        return self.file.dtype

    @property
    def choices(self) -> dict[str, str | int | None]:
        chosen = dict[str, str | int | None]()
        for key, token in [("bos", self.start), ("eos", self.end)]:
            chosen[key] = self.file.text_of(token) or None
            chosen |= {} if token is None else {f"{key}_id": token}
        return chosen

    def encode(self, records: pa.RecordBatch) -> Encoded:
        """Encode the texts in the first column."""
        ids, lengths, texts = [np.empty(0, self.dtype)], list[int](), records.column(0)
        start, end = (np.array([] if t is None else [t], np.int64) for t in (self.start, self.end))
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts.slice(first, _TEXTS_AT_ONCE).to_pylist()
            encodings = self.file.encoded(self.file.tokenizer, some)
            pieces: list[Array] = [np.append(end, start)] * (2 * len(encodings) + 1)
            pieces[0], pieces[1::2], pieces[-1] = start, encodings, end
            ids.append(np.concatenate(pieces, dtype=self.dtype, casting="unsafe"))
            lengths += map(len, encodings)
        return Encoded(np.concatenate(ids), np.array(lengths, np.int64) + len(start) + len(end))

    def decode(self, ids: list[int]) -> str:
        return self.file.tokenizer.decode(ids).replace(self.file.prefix, "")


def _build(options: TokensOptions, packing: Packing, job: "Job") -> object:
    encoder: TextEncoder = job.prepared
    if options.bos is None and encoder.start is not None and _has_gone_without_start(job):
        encoder = replace(encoder, start=None)
    return build_packed(packing, encoder, job)


def _has_gone_without_start(job: "Job") -> bool:
    """Tell whether the table was first built by a release that had no `bos`.

    It then stays without a start token, and so keeps its rows and its saved states.
    """
    own = job.lake.manifest(job.table.address(job.partition.id))
    built = [own] if own else job.lake.manifests(job.table.source, job.table.name)
    ours = job.recipe.settings
    return any(
        manifest.choices.get("bos") is None
        and all(manifest.recipe.settings.get(key, ours[key]) == ours[key] for key in _OF_THE_START)
        for manifest in built
    )


def tokens_table(options: TokensOptions, documents: Table) -> Table:
    """Declare `tokens`, which packs the text of the given table."""
    packing = Packing(options.seq_length, options.pack, "documents")
    asks = options.bos is None or options.bos is True, options.eos is True
    named = partial(named_tokens, options.tokenizer, *asks)
    method = FromJob(
        (Dependency(documents.name),),
        partial(_build, options, packing),
        reads=(text_column_of(documents),),
        prepare=partial(TextEncoder.of, options),
        program=Program("start and end tokens", "named_tokens", named) if any(asks) else None,
    )
    return sequences_table(
        packing,
        method,
        options.model_dump(exclude={"tokenizer"}),
        description="One row per sequence of tokens, into which the documents are packed.",
        version=4,
        storage=Storage(size_ratio=0.8),
        side_files=(SideFile(options.tokenizer, "tokenizer", (CONFIG,)),),
    )
