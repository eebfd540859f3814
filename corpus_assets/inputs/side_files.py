"""Fingerprint and load what corpus.toml names beside its data: lists, tokenizers and code."""

import os
from collections.abc import Callable
from typing import Any

from corpus_assets.config import is_url
from corpus_assets.config.paths import files_matching, locate
from corpus_assets.errors import ConfigError, CorpusError, DataError
from corpus_assets.inputs import user_code
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.methods import SideFile
from corpus_assets.util.hashing import checksum_of, digest_of

_TOKENIZER_FILE = "tokenizer.json"
_models: dict[object, str] = {}  # their checksums, since one may have gigabytes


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


def load(inputs: Inputs, item: SideFile) -> bytes | str | Callable[..., Any] | None:
    """Return a function, a model's path or a file's bytes. Data is left for the user's own code."""
    if item.kind == "model":
        return str(inputs.path_of(item.name))
    if item.is_code:
        return user_code.load_function(inputs.folder, item.name)
    return None if item.kind == "data" else _content(inputs, item, may_download=False)


def _content(inputs: Inputs, item: SideFile, may_download: bool) -> bytes:
    name = item.name
    if item.is_code:
        name = str(user_code.source_file(inputs.folder, name))
    elif item.kind == "tokenizer" and locate(inputs.folder, name).is_dir():
        name = os.path.join(name, _TOKENIZER_FILE)
    elif item.kind == "tokenizer" and not (name.endswith(".json") or inputs.stat(name)):
        name = _from_hub(name, may_download)
    if is_url(name) and not (may_download or inputs.cache.whole(name)):
        raise ConfigError(f"{name} has not been downloaded.")
    try:
        return inputs.read(name)
    except DataError as error:
        raise ConfigError(str(error)) from None


def _from_hub(name: str, may_download: bool) -> str:
    """A cached copy is never refreshed, so a table does not go stale when its hub's file moves."""
    import huggingface_hub

    repository, _, revision = name.partition("@")
    try:
        arguments = repository, _TOKENIZER_FILE
        cached = huggingface_hub.try_to_load_from_cache(*arguments, revision=revision or None)
        if isinstance(cached, str):
            return cached
        return huggingface_hub.hf_hub_download(
            *arguments, revision=revision or None, local_files_only=not may_download
        )
    except Exception as error:  # of the network, the hub or the name
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"the tokenizer {name} is no file or folder, and Hugging Face did not give a "
            f"{_TOKENIZER_FILE} for it: {cause}"
        ) from None
