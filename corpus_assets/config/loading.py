"""Read corpus.toml, and turn what is wrong with it into sentences."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from corpus_assets.config.local_paths import without_local_paths
from corpus_assets.config.model import Config, Source
from corpus_assets.config.operations import is_url, without_queries
from corpus_assets.config.settings import FileSettings
from corpus_assets.config.url_names import name_urls, renamed
from corpus_assets.errors import ConfigError
from corpus_assets.spec.options import Section, explain
from corpus_assets.spec.tables import Table
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.messages import unknown

FILE_NAME = "corpus.toml"


def find_config(given: str | os.PathLike[str] | None = None) -> Path:
    """Locate corpus.toml, which need not exist: as given, by CORPUS_CONFIG, or in this folder."""
    path = Path(given or os.environ.get("CORPUS_CONFIG") or FILE_NAME).expanduser().absolute()
    return path / FILE_NAME if path.is_dir() else path


def load_config(given: str | os.PathLike[str] | None = None) -> Config:
    """Find, read and check corpus.toml, or raise a ConfigError."""
    path = find_config(given)
    if not path.exists():
        raise ConfigError(
            f"There is no {path}. Start one with `corpus add PATH` or `corpus demo`, or point to "
            "yours with --config or CORPUS_CONFIG."
        )
    return parse_config(read_config_text(path), path)


def read_config_text(path: Path) -> str:
    """Return the text of corpus.toml, or raise a ConfigError if it cannot be read."""
    try:
        return decode_file(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise ConfigError(f"{path}, {error} Save it as UTF-8.") from None


def parse_config(text: str, path: Path) -> Config:
    """Check the text of a corpus.toml that lies at this path, and return its config."""
    try:
        values = tomllib.loads(_as_typed(text))
    except tomllib.TOMLDecodeError as error:
        hint = " In a Windows path, write / for \\." if "\\" in text else ""
        raise ConfigError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise ConfigError(f"{path} nests its brackets too deep to be read.") from None
    config = _checked(values, path)
    side_files = [file.name for table in config.assets.values() for file in table.side_files]
    names = name_urls(config.settings.sources.values(), side_files)
    if not names.urls:
        return config
    return replace(_checked(renamed(values, names.by_spelling), path), urls=names.urls)


def _checked(values: Any, path: Path) -> Config:
    try:
        settings = FileSettings.model_validate(values, context=path.parent)
    except ValidationError as error:
        problems = "\n".join(f"{path}: {explain(e)}" for e in error.errors())
        raise ConfigError(without_queries(problems)) from None
    lake = settings.lake if is_url(settings.lake) else _folder(path, settings.lake)
    cache = lake / "_cache" if isinstance(lake, Path) else path.parent / ".corpus_cache"
    cache = _folder(path, settings.cache) if settings.cache else cache
    config = Config(path, lake, cache, settings, values=values)
    try:
        _check_mixes(config)
    except ConfigError as error:
        raise ConfigError(without_queries(f"{path}: {error}")) from None
    return config


def _check_mixes(config: Config) -> None:
    tables = config.tables
    for name, mix in config.settings.mixes.items():
        if others := set(mix.tables).difference(tables):
            raise ConfigError(f"mixes.{name}: {unknown('table', min(others), tables)}")
        lengths = {tables[key].seq_length: key for key in mix.tables}
        if len(lengths.keys() - {None}) > 1:
            raise ConfigError(f"mixes.{name}: its tables differ in `seq_length`.")
        for table in (tables[key] for key in mix.tables if mix.tokens):
            if problem := _unfit_for_a_budget(table):
                raise ConfigError(f"mixes.{name}: `tokens` needs tables of tokens, and {problem}.")
        if mix.tokens and mix.tokens < (length := max(filter(None, lengths))):
            raise ConfigError(f"mixes.{name}: `tokens` is less than one sequence of {length:,}.")


def _unfit_for_a_budget(table: Table) -> str | None:
    if table.seq_length is None:
        return f"{table.id} is none"
    if table.has_columns and all(column.name != "is_short" for column in table.columns):
        return f"{table.id} lacks the column is_short"
    if any(own.settings["pack"] == "none" for own in table.token_tables):
        return f'with pack = "none", the rows of {table.id} are padding for the most part'
    return None


def settings_as_toml(source: Source) -> str:
    """Write a source's sections for others to read, without URLs' queries and outside paths."""
    import tomlkit

    given = source.config.settings

    def keys_of(section: Section) -> dict[str, Any]:
        return section.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)

    settings = keys_of(source.settings)
    for key in {"path", "shards"}.intersection(settings):
        settings[key] = settings[key].get("", settings[key])
    sections = {
        "sources": settings,
        "tables": {
            name: keys_of(own) | ({"sql": own.query} if own.sql else {})
            for name, own in given.tables.get(source.name, {}).items()
        },
        "checks": {
            table: {name: keys_of(own) for name, own in checks.items()}
            for table, checks in given.checks.get(source.name, {}).items()
        },
    }
    shown = {
        g: without_local_paths(own, source.config.folder) for g, own in sections.items() if own
    }
    return without_queries(tomlkit.dumps({g: {source.name: own} for g, own in shown.items()}))


def _folder(config: Path, name: str) -> Path:
    return config.parent / os.path.expanduser(name)


def _as_typed(text: str) -> str:
    """Mend lone CRs and drop the byte order marks of joined files, both of which TOML refuses."""
    return re.sub(r"(?:\r\n?|\n)\ufeff?", "\n", text)
