"""Choose the tokens that start and end each document, from what the tokenizer's own files say."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpus_assets.errors import ConfigError, ProgramError
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.imports import deferred
from corpus_assets.util.messages import listed

_end_token = deferred("inputs.side_files:end_token")
files_beside = deferred("inputs.side_files:files_beside")
CONFIG = "tokenizer_config.json"
_USUAL_NAMES = (
    *("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"),
    *("<|eos|>", "<EOS>", "[EOS]", "[SEP]"),
)


class Endings:
    """Hold what a parsed tokenizer.json says about the tokens to put around a document."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        added = described.get("added_tokens") or []
        self._added = [token["content"] for token in added]
        self._special = [token["content"] for token in added if token["special"]]
        self._prepended, self._appended = _around(described.get("post_processor") or {})

    def chosen(self, eos: bool | int | str, named: int | str | None, ids: Mapping[str, int]) -> int:
        """Return the id that `eos` stands for. `named` is the token that the other files name."""
        wanted = eos if eos is not True else named if named is not None else self._evident()
        found = self._id_of(wanted, ids, "eos")
        if eos is True and found not in map(ids.get, self._special):
            raise self._error(f"names the end token {wanted!r}, which is not a special token")
        return found

    def start(
        self, bos: bool | int | str | None, config: Mapping[str, Any], ids: Mapping[str, int]
    ) -> int | None:
        """Return the id that `bos` stands for, given the content of tokenizer_config.json.

        Many tokenizers name a start token and do not add it. That counts only if `bos` is true.
        """
        if bos is None and (adds := config.get("add_bos_token")) is not True:
            if adds is False or not self._prepended:
                return None
        elif bos is not None and bos is not True:
            return self._id_of(bos, ids, "bos")
        if not (own := next(iter(self._prepended), token_text(config.get("bos_token")))):
            raise self._error("does not say which token starts a document", "bos")
        return self._id_of(own, ids, "bos")

    def _id_of(self, wanted: int | str, ids: Mapping[str, int], key: str) -> int:
        found = ids.get(wanted) if isinstance(wanted, str) else wanted
        if found is None or found not in ids.values():
            spelt = repr(wanted) if isinstance(wanted, str) else f"with the id {wanted}"
            raise self._error(f"has no token {spelt}", key)
        return found

    def _evident(self) -> str:
        found = self._appended or [token for token in self._special if token in _USUAL_NAMES]
        if len(found) != 1:
            raise self._error("does not say which token ends a document")
        return found[0]

    def _error(self, problem: str, key: str = "eos") -> ConfigError:
        return ConfigError(
            f"{problem}. Set `{key}` to one of its tokens, or to false. Its added tokens are: "
            f"{listed(self._added) or 'none'}."
        )


def _around(processor: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """List the special tokens that a post-processor puts before a text, and those after it."""
    if "sep" in processor:  # BERT's and RoBERTa's processors have this key.
        return processor.get("cls", [])[:1], processor["sep"][:1]
    inner = [_around(own) for own in processor.get("processors", ())]
    before, after = ([token for own in inner for token in own[side]] for side in (0, 1))
    for piece in processor.get("single", ()):
        if "SpecialToken" in piece:
            after.append(piece["SpecialToken"]["id"])
        else:
            before, after = [*before, *after], []
    return before, after


def settings_in(files: Mapping[str, bytes | None], name: str) -> dict[str, Any]:
    """Parse one of the JSON files beside a tokenizer.json. A file that it lacks is empty."""
    try:
        return dict(json.loads(decode_file(files.get(name) or b"{}")))
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{name} of the tokenizer is unusable: {error}") from None


def token_text(given: object) -> str | None:
    """Read a token of those files, which spell it as a string or as an object."""
    token = given.get("content") if isinstance(given, dict) else given
    return token if isinstance(token, str) else None


def named_tokens(tokenizer: str, asks_start: bool, asks_end: bool, folder: Path) -> str:
    """Say for a recipe what the files beside a tokenizer.json say of its start and end tokens."""
    try:
        config = settings_in(
            files_beside(folder, tokenizer, [CONFIG]) if asks_start else {}, CONFIG
        )
        end = _end_token(folder, tokenizer) if asks_end else None
    except ConfigError as error:
        cure = " That file names the end token, unless you set `eos`." * asks_end
        raise ProgramError(f"{error}{cure}") from None
    return json.dumps([config.get("add_bos_token"), token_text(config.get("bos_token")), end])
