"""Declare `tokens`, with a Hugging Face tokenizer as its encoder."""

import json
from collections.abc import Mapping
from functools import partial
from uuid import uuid4

import numpy as np
import pyarrow as pa

from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.columns import list_of, required
from corpus_assets.spec.display import Display, Doubling, Row
from corpus_assets.spec.methods import Dependency, Packed, SideFile
from corpus_assets.spec.tables import Table
from corpus_assets.text.documents import text_column_of
from corpus_assets.text.options import TokensOptions
from corpus_assets.text.tokens.special_tokens import hide_special_tokens
from corpus_assets.util.any_tokenizers import Tokenizer
from corpus_assets.util.arrays import Array
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.messages import listed

_USUAL_ENDINGS = (
    *("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"),
    *("<|eos|>", "<EOS>", "[EOS]", "[SEP]"),
)
_TEXTS_AT_ONCE = 1024


class _Encoder:
    def __init__(self, options: TokensOptions, supplied: Mapping[str, bytes]) -> None:
        self._name, self._prefix = options.tokenizer, uuid4().hex
        try:
            described = json.loads(decode_file(supplied[self._name]))
            added = [token["content"] for token in described.get("added_tokens") or []]
            hide_special_tokens(described, self._prefix)
            self._tokenizer = Tokenizer(described)
        except Exception as error:  # the library raises the base class too
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ConfigError(f"{self._name} is no usable tokenizer.json: {cause}") from None
        vocabulary = self._tokenizer.vocabulary().items()
        ids = {token.removeprefix(self._prefix): id_ for token, id_ in vocabulary}
        largest = max(ids.values(), default=0)
        self.dtype = np.dtype(np.min_scalar_type(largest) if largest < 1 << 16 else np.int32)
        self._ending = np.array(self._ending_of(options.eos, ids, added), np.int64)

    def _ending_of(
        self, eos: bool | int | str, ids: Mapping[str, int], added: list[str]
    ) -> list[int]:
        if eos is False:
            return []
        if eos is True:
            usual = [token for token in _USUAL_ENDINGS if token in ids]
            usual.sort(key=lambda token: token not in added)
            found, problem = [ids[token] for token in usual[:1]], "none of the usual end tokens"
        elif isinstance(eos, str):
            found, problem = [ids[eos]] if eos in ids else [], f"no token {eos!r}"
        else:
            found, problem = [eos] if eos in ids.values() else [], f"no token with the id {eos}"
        if not found:
            raise ConfigError(
                f"{self._name} has {problem}. Set `eos` to one of its tokens, or to false. Its "
                f"added tokens are: {listed(added) or 'none'}."
            )
        return found

    def encode(self, texts: pa.Array) -> tuple[Array, Array]:
        ids, lengths = [np.empty(0, self.dtype)], list[int]()
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts.slice(start, _TEXTS_AT_ONCE).to_pylist()
            try:
                encodings = self._tokenizer.encode(some)
            except Exception as error:
                raise DataError(f"{self._name} cannot encode a document: {error}") from None
            pieces: list[Array] = [self._ending] * (2 * len(encodings))
            pieces[::2] = encodings
            ids.append(np.concatenate(pieces, dtype=self.dtype, casting="unsafe"))
            lengths += map(len, encodings)
        return np.concatenate(ids), np.array(lengths, np.int64) + len(self._ending)

    def decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids).replace(self._prefix, "")


def _decoded(sequence: Row, encoder: _Encoder | None) -> Row:
    return {"decoded": encoder.decode(sequence["input_ids"])} if encoder else {}


def tokens_table(options: TokensOptions, documents: Table) -> Table:
    """Declare `tokens`, which packs the text of the given table."""
    return Table(
        name="tokens",
        display=Display(
            (Doubling("starts", "Documents that start in a sequence", "document_starts"),), _decoded
        ),
        size_ratio=0.8,
        description="One row per sequence of tokens, with the documents packed end to end.",
        version=1,
        settings=options.model_dump(exclude={"tokenizer"}),
        method=Packed(
            (Dependency(documents.name),), options.seq_length, reads=(text_column_of(documents),)
        ),
        side_files=(SideFile(options.tokenizer, "tokenizer"),),
        prepare=partial(_Encoder, options),
        columns=(
            required(
                "input_ids",
                list_of(pa.int32()),
                "`seq_length` tokens, stored as uint8 or uint16 if the vocabulary fits.",
                narrower=(list_of(pa.uint8()), list_of(pa.uint16())),
                width=options.seq_length,
            ),
            required(
                "document_starts", list_of(pa.int32()), "Where documents start in it, from 0."
            ),
            required(
                "is_short", pa.bool_(), "Whether it is the rest that ends a partition's split."
            ),
        ),
    )
