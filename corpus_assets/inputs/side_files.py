"""The small things that corpus.toml names beside its data: lists, tokenizers and functions."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from corpus_assets.config import is_url
from corpus_assets.config.paths import locate
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.spec.methods import SideFile
from corpus_assets.util.hashing import checksum_of
from corpus_assets.util.messages import unknown

_TOKENIZER_FILE = "tokenizer.json"


def checksum(inputs: Inputs, item: SideFile) -> str | None:
    """None if it is not there. Nothing is downloaded for this, and no user's file is run."""
    known = {} if inputs.remembered is None else inputs.remembered
    if item not in known:
        try:
            known[item] = checksum_of([_content(inputs, item, may_download=False)])
        except ConfigError:
            known[item] = None
    return known[item]


def fetch(inputs: Inputs, item: SideFile) -> None:
    _content(inputs, item, may_download=True)


def load(inputs: Inputs, item: SideFile) -> bytes | Callable[..., Any]:
    if item.kind == "function":
        return _function(inputs, item.name)
    return _content(inputs, item, may_download=False)


def _content(inputs: Inputs, item: SideFile, may_download: bool) -> bytes:
    name = item.name
    if item.kind == "function":
        name = _source_file(inputs, name.rpartition(":")[0])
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


def _local_file(inputs: Inputs, module: str) -> Path | None:
    is_file = module.endswith(".py")
    path = locate(inputs.folder, module if is_file else module.replace(".", "/") + ".py")
    return path if is_file or path.is_file() else None


def _source_file(inputs: Inputs, module: str) -> str:
    if path := _local_file(inputs, module):
        return str(path)
    try:
        found = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        found = None
    if not (found and found.origin):
        raise ConfigError(f"there is no module {module}, beside corpus.toml or installed.")
    return found.origin


def _function(inputs: Inputs, name: str) -> Callable[..., Any]:
    module_name, _, function_name = name.rpartition(":")
    try:
        path = _local_file(inputs, module_name)
        module = _run(path) if path else importlib.import_module(module_name)
    except Exception as error:
        raise ConfigError(f"{module_name} raised {type(error).__name__}: {error}") from None
    functions: dict[str, Callable[..., Any]] = {
        key: value for key, value in vars(module).items() if callable(value)
    }
    if function_name not in functions:
        raise ConfigError(f"{module_name}: {unknown('function', function_name, functions)}")
    return functions[function_name]


def _run(path: Path) -> ModuleType:
    """From its text and not from cached bytecode, so that it is what was fingerprinted."""
    module = ModuleType(f"corpus_filter_{checksum_of([os.fsencode(path)])}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
