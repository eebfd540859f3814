"""Give one interface to tokenizers 1 and 0.23 (for transformers), which give the same ids."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from corpus_assets.util.arrays import Array


class Tokenizer:
    """Encode on the calling thread alone. No special token is added, nor by default recognised."""

    def __init__(self, described: Mapping[str, Any], finds_special: bool = False) -> None:
        import tokenizers

        library: Any = tokenizers
        self._spells_special = not finds_special
        bare = {**described, "post_processor": None, "padding": None, "truncation": None}
        self._tokenizer = library.Tokenizer.from_str(json.dumps(bare))
        self._is_compiled = hasattr(self._tokenizer, "compile")
        if self._is_compiled:
            library.set_max_threads(1)
            self._tokenizer = self._tokenizer.compile()
        else:
            os.environ["TOKENIZERS_PARALLELISM"] = "false"
            self._tokenizer.encode_special_tokens = self._spells_special

    def vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    def encode(self, texts: Sequence[str]) -> list[Array]:
        if self._is_compiled:
            encodings = self._tokenizer.encode_batch(
                texts, add_special_tokens=False, encode_special_tokens=self._spells_special
            )
            return [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.uint32) for encoding in encodings]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False))
