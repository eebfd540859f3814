"""Link each asset to its line of corpus.toml, and to its user's query file and functions."""

import ast
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import dagster as dg

from corpus_assets.config import Config
from corpus_assets.config.loading import read_config_text
from corpus_assets.config.paths import locate
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.user_code import source_file
from corpus_assets.spec.tables import Table

_Key = tuple[str, ...]


def code_references(config: Config, table: Table) -> dg.CodeReferencesMetadataValue:
    """List the places that declare a table, with its user's code before corpus.toml."""
    places = list[tuple[Path, int | None, str]]()
    for name in (file.name for file in table.side_files if file.kind == "function"):
        with suppress(ConfigError, OSError, SyntaxError, ValueError):  # The build will explain.
            path = source_file(config.folder, name)
            places.append((path, _line_of_function(path, name.rpartition(":")[2]), name))
    own = config.settings.tables.get(table.source, {}).get(table.name)
    if own and own.query_file:
        places.append((locate(config.folder, own.query_file), 1, own.query_file))
    lines, source = lines_of_keys(read_config_text(config.path)), ("sources", table.source)
    line = lines.get(("tables" if own else "sources", table.source, table.name), lines.get(source))
    places.append((config.path, line, config.path.name))
    return dg.CodeReferencesMetadataValue(
        code_references=[
            dg.LocalFileCodeReference(file_path=str(path), line_number=number, label=label)
            for path, number, label in places
        ]
    )


def _line_of_function(path: Path, name: str) -> int | None:
    functions = (n for n in ast.parse(path.read_bytes()).body if isinstance(n, ast.FunctionDef))
    return {function.name: function.lineno for function in functions}.get(name)


@lru_cache(maxsize=1)
def lines_of_keys(text: str) -> dict[_Key, int]:
    """Find the line on which each key of a TOML text first appears. tomllib does not say."""
    lines, found, start = re.split(r"(?:\r\n?|\n)\ufeff?", text), dict[_Key, int](), 0
    section: _Key = ()
    for end in range(1, len(lines) + 1):
        try:
            keys = list(_keys(tomllib.loads("\n".join(lines[start:end]))))
        except tomllib.TOMLDecodeError:  # The value goes on in the next line.
            continue
        is_header = lines[start].lstrip().startswith("[")
        for key in keys:
            found.setdefault(key if is_header else section + key, start + 1)
        section, start = keys[-1] if is_header else section, end
    return found


def _keys(value: Any, above: _Key = ()) -> Iterator[_Key]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield (*above, name)
        yield from _keys(inner, (*above, name))
