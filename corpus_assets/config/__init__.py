"""corpus.toml: finding it, checking it, and the sources that it declares."""

from corpus_assets.config.loading import FILE_NAME, find_config, load_config, parse_config
from corpus_assets.config.model import TRAIN, Config, Source, is_url

__all__ = [
    "FILE_NAME",
    "TRAIN",
    "Config",
    "Source",
    "find_config",
    "is_url",
    "load_config",
    "parse_config",
]
