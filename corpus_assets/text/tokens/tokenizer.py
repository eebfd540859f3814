"""Load a tokenizer.json, with what the files beside it say."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.methods import TokenizerFiles
from corpus_assets.text.tokens.end_token import CONFIG, Endings, settings_in
from corpus_assets.text.tokens.special_tokens import hide_special_tokens, special_tokens
from corpus_assets.util.any_tokenizers import Tokenizer
from corpus_assets.util.arrays import Array
from corpus_assets.util.decoding import decode_file

Choice = bool | int | str  # the value of `bos` or `eos`


class TokenizerFile:
    """Hold a tokenizer's vocabulary and special tokens, and make tokenizers of it."""

    def __init__(
        self,
        name: str,
        files: TokenizerFiles,
        finds_special: bool,
        adjust: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    ) -> None:
        """`adjust` may change the parsed tokenizer.json."""
        self._name, self._files, self.beside, self._adjust = name, files, files.beside, adjust
        self.prefix = uuid4().hex  # Hidden special tokens have it before their names.
        try:
            described = self._described()
            self._endings, self.special = Endings(described), special_tokens(described)
            model = described["model"]
            unknown = model.get("unk_token"), model.get("unk_id")
            if not finds_special:
                hide_special_tokens(described, self.prefix)
            self.tokenizer = Tokenizer(described, finds_special)
        except Exception as error:  # tokenizers raises a bare Exception.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ConfigError(f"{name} is no usable tokenizer.json: {cause}") from None
        vocabulary = self.tokenizer.vocabulary().items()
        self._ids = {token.removeprefix(self.prefix): id_ for token, id_ in vocabulary}
        largest = max(self._ids.values(), default=0)
        self.dtype = np.dtype(np.min_scalar_type(largest) if largest < 1 << 16 else np.int32)
        # These special tokens come only where they are spelt, unlike the one for unknown text.
        pairs = ((token, self._ids[token]) for token in self.special)
        self.anchors = dict(pair for pair in pairs if {*pair}.isdisjoint(unknown))

    def _described(self) -> dict[str, Any]:
        return self._adjust(json.loads(decode_file(self._files.content)))

    def with_hidden_special_tokens(self) -> Tokenizer:
        """Make a tokenizer that finds a special token only where `prefix` stands before it."""
        described = self._described()
        hide_special_tokens(described, self.prefix)
        return Tokenizer(described, finds_special=True)

    def start(self, bos: Choice | None) -> int | None:
        """Return the id that `bos` stands for. None stands for what the tokenizer itself adds."""
        choose = partial(self._endings.start, bos, settings_in(self.beside, CONFIG), self._ids)
        return None if bos is False else self._named(choose)

    def end(self, eos: Choice) -> int | None:
        """Return the id that `eos` stands for."""
        choose = partial(self._endings.chosen, eos, self._files.end_token, self._ids)
        return None if eos is False else self._named(choose)

    def _named(self, choose: Callable[[], int | None]) -> int | None:
        try:
            return choose()
        except ConfigError as error:
            raise ConfigError(f"{self._name} {error}") from None

    def text_of(self, token: int | None) -> str:
        """Spell a token as the vocabulary does."""
        return next((text for text, id_ in self._ids.items() if id_ == token), "")

    def encoded(self, tokenizer: Tokenizer, texts: Sequence[str]) -> list[Array]:
        """Encode texts with one of its tokenizers, or raise a DataError."""
        try:
            return tokenizer.encode(texts)
        except Exception as error:
            raise DataError(f"{self._name} cannot encode a document: {error}") from None
