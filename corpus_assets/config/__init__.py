"""Find and check corpus.toml, and give the sources and tables that it declares."""

from corpus_assets.config.loading import (
    FILE_NAME,
    find_config,
    load_config,
    parse_config,
    settings_as_toml,
)
from corpus_assets.config.model import Config, Source
from corpus_assets.config.operations import Fetch, is_url, origin_of, without_queries

__all__ = [
    "FILE_NAME",
    "Config",
    "Fetch",
    "Source",
    "find_config",
    "is_url",
    "load_config",
    "origin_of",
    "parse_config",
    "settings_as_toml",
    "without_queries",
]
