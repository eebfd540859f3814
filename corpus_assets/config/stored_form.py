"""Write corpus.toml as a version of the lake stores it, and read that back."""

import tomllib
from copy import deepcopy
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from corpus_assets.config.model import Config, StoredAs
from corpus_assets.config.settings import FileSettings
from corpus_assets.errors import DataError

# These keys say how this machine works, and shape no table.
_OF_A_MACHINE = ("lake", "cache", "fetch", "compute", "keep_days")


def stored_text(config: Config) -> str:
    """Write all keys that describe tables, with each .sql file's query in place of its name."""
    import tomlkit

    values: dict[str, Any] = deepcopy(dict(config.values))
    for source, tables in config.settings.tables.items():
        for name, own in tables.items():
            if own.query_file:
                values["tables"][source][name]["sql"] = own.query
    return tomlkit.dumps({key: own for key, own in values.items() if key not in _OF_A_MACHINE})


def stored_config(present: Config, text: str, stored: StoredAs) -> Config:
    """Read a version's corpus.toml. The lake and the cache stay those of the present one."""
    try:
        values = tomllib.loads(text)
        settings = FileSettings.model_validate(values, context=present.folder)
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise DataError(f"corpus.toml of version {stored.number} is unusable: {error}") from None
    own = {key: getattr(present.settings, key) for key in _OF_A_MACHINE}
    return replace(present, settings=settings.model_copy(update=own), values=values, stored=stored)
