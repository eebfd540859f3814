"""Fingerprint and load what corpus.toml names beside its data: lists, tokenizers and code."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

from corpus_assets.config import is_url
from corpus_assets.config.paths import files_matching, locate
from corpus_assets.errors import ConfigError, CorpusError, DataError
from corpus_assets.inputs import user_code
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.user_processes import FunctionInProcesses
from corpus_assets.spec.methods import SideFile, TokenizerFiles
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.disk import write_durably
from corpus_assets.util.hashing import checksum_of, digest_of

_TOKENIZER_FILE = "tokenizer.json"
# The files beside a tokenizer.json that may name its end token, with their keys. The first counts.
_END_TOKEN_KEYS = {
    "tokenizer_config.json": "eos_token",
    "special_tokens_map.json": "eos_token",
    "config.json": "eos_token_id",
}
_models: dict[object, str] = {}  # Their checksums are kept, since a model may have gigabytes.


def checksum(inputs: Inputs, item: SideFile) -> str | None:
    """Hash a side file, or return None if it is not there. Nothing is downloaded or run."""
    known = {} if inputs.remembered is None else inputs.remembered
    if item not in known:
        try:
            known[item] = _checksum(inputs, item)
        except CorpusError:
            known[item] = None
    return known[item]


def _checksum(inputs: Inputs, item: SideFile) -> str:
    if item.kind == "function":
        return user_code.fingerprint(inputs.folder, item.name)
    if item.kind == "model":
        return _model_checksum(inputs, item.name, may_download=False)
    if item.kind == "data":  # which may be large, and many files
        files = files_matching(inputs.folder, item.name)
        found = (inputs.fingerprint(file, lambda _: None).checksum for file in files)
        return digest_of([*zip(map(os.path.basename, files), found, strict=True)])
    return checksum_of([_content(inputs, item, may_download=False)])


def _model_checksum(inputs: Inputs, name: str, may_download: bool) -> str:
    if is_url(name) and not (may_download or inputs.cache.whole(name)):
        raise ConfigError(f"{name} has not been downloaded.")
    key = inputs.path_of(name), inputs.stat(name)
    try:
        if key not in _models or is_url(name):  # whose checksum the cache knows
            _models[key] = inputs.fingerprint(name, lambda _: None).checksum
    except DataError as error:
        raise ConfigError(str(error)) from None
    return _models[key]


def fetch(inputs: Inputs, item: SideFile) -> None:
    """Download a side file if need be, or raise a ConfigError if it cannot be had."""
    if item.kind == "data":
        files_matching(inputs.folder, item.name)
    elif item.kind == "model":
        _model_checksum(inputs, item.name, may_download=True)
    else:
        _content(inputs, item, may_download=True)
    if item.kind == "tokenizer":
        with suppress(ConfigError):  # A table that sets its own end token can do without.
            end_token(inputs.folder, item.name, may_download=True)
        files_beside(inputs.folder, item.name, item.beside, may_download=True)


def load(
    inputs: Inputs, item: SideFile
) -> bytes | str | Callable[..., Any] | TokenizerFiles | None:
    """Return a function, a model's path or a file's bytes. Data is left for the user's own code."""
    if item.kind == "model":
        return str(inputs.path_of(item.name))
    if item.kind == "function":
        load_it = FunctionInProcesses if item.in_processes else user_code.load_function
        return load_it(inputs.folder, item.name)
    if item.kind == "tokenizer":
        content = _content(inputs, item, may_download=False)
        beside = files_beside(inputs.folder, item.name, item.beside)
        with suppress(ConfigError):
            return TokenizerFiles(content, end_token(inputs.folder, item.name), beside)
        return TokenizerFiles(content, None, beside)
    return None if item.kind == "data" else _content(inputs, item, may_download=False)


def end_token(folder: Path, tokenizer: str, may_download: bool = False) -> str | int | None:
    """Return the end token that a tokenizer's own files name, as text or as an id, if they do.

    Raise a ConfigError if those files are not at hand.
    """
    if is_url(tokenizer):
        return None
    for name, key in _END_TOKEN_KEYS.items():
        if not (path := _beside(folder, tokenizer, name, may_download)):
            continue
        try:
            token = json.loads(decode_file(path.read_bytes())).get(key)
        except (OSError, ValueError, AttributeError) as error:
            raise ConfigError(f"{name} of the tokenizer {tokenizer} is unusable: {error}") from None
        token = token.get("content") if isinstance(token, dict) else token
        if isinstance(token, str | int):
            return token
    return None


def files_beside(
    folder: Path, tokenizer: str, names: Sequence[str], may_download: bool = False
) -> dict[str, bytes | None]:
    """Read other files of a tokenizer, with None for one that it does not have.

    A file that is not at hand is left out. If tokenizer.json is not, raise a ConfigError.
    """
    if is_url(tokenizer):
        return dict.fromkeys(names)
    _beside(folder, tokenizer, _TOKENIZER_FILE, may_download=False)
    found = {}
    for name in names:
        with suppress(ConfigError, OSError):
            path = _beside(folder, tokenizer, name, may_download)
            found[name] = path.read_bytes() if path else None
    return found


def _beside(folder: Path, tokenizer: str, name: str, may_download: bool) -> Path | None:
    """Find another file of a tokenizer, or return None if the tokenizer has no such file."""
    if _is_on_hub(folder, tokenizer):
        # The cache's folder is named after the commit, so both files are of one revision.
        snapshot = Path(_from_hub(tokenizer, may_download)).parent
        found = _from_hub(f"{tokenizer.partition('@')[0]}@{snapshot.name}", may_download, name)
        if may_download and not found:  # huggingface_hub notes this itself, but not for a mirror.
            with suppress(OSError):
                write_durably(snapshot.parents[1] / ".no_exist" / snapshot.name / name, b"")
        return Path(found) if found else None
    path = locate(folder, tokenizer)
    path = path / _TOKENIZER_FILE if path.is_dir() else path
    if not path.exists():
        raise ConfigError(f"the tokenizer {tokenizer} is missing.")
    other = path.parent / name
    return other if path.name == _TOKENIZER_FILE and other.is_file() else None


def _is_on_hub(folder: Path, tokenizer: str) -> bool:
    return not (tokenizer.endswith(".json") or os.path.exists(locate(folder, tokenizer)))


def _content(inputs: Inputs, item: SideFile, may_download: bool) -> bytes:
    name = item.name
    if item.kind == "function":
        name = str(user_code.source_file(inputs.folder, name))
    elif item.kind == "tokenizer" and locate(inputs.folder, name).is_dir():
        name = os.path.join(name, _TOKENIZER_FILE)
    elif item.kind == "tokenizer" and _is_on_hub(inputs.folder, name):
        name = _from_hub(name, may_download)
    if is_url(name) and not (may_download or inputs.cache.whole(name)):
        raise ConfigError(f"{name} has not been downloaded.")
    try:
        return inputs.read(name)
    except DataError as error:
        raise ConfigError(str(error)) from None


def _from_hub(name: str, may_download: bool, file: str = _TOKENIZER_FILE) -> str:
    """Return the path of a tokenizer's file, or "" for an optional file that it does not have.

    A cached copy is never refreshed, so a table does not go stale when its hub's file moves.
    """
    import huggingface_hub

    repository, _, revision = name.partition("@")
    is_optional = file != _TOKENIZER_FILE
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, file, revision=revision or None)
        if isinstance(cached, str):
            return cached
        if cached and is_optional:  # The cache remembers that there is no such file.
            return ""
        return huggingface_hub.hf_hub_download(
            repository, file, revision=revision or None, local_files_only=not may_download
        )
    except Exception as error:  # of the network, the hub or the name
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if is_optional and response and response.status_code == HTTPStatus.NOT_FOUND:
            return ""
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"the tokenizer {name} is no file or folder, and Hugging Face did not give a "
            f"{file} for it: {cause}"
        ) from None
