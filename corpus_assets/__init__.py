"""Turn raw chess and text dumps into checked, partitioned Parquet tables.

The names in `__all__` and `corpus_assets.definitions` are public. Other modules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from corpus_assets.errors import ConfigError, CorpusError, DataError
from corpus_assets.spec.rejects import Reject

if TYPE_CHECKING:
    from corpus_assets.chess.encodings.decoding import decode_move
    from corpus_assets.corpus import Corpus
    from corpus_assets.orchestration.component import CorpusComponent
    from corpus_assets.orchestration.project import corpus_definitions

__all__ = [
    "ConfigError",
    "Corpus",
    "CorpusComponent",
    "CorpusError",
    "DataError",
    "Reject",
    "corpus_definitions",
    "decode_move",
]
# Imported on first use, so that `corpus --help` does not wait for DuckDB, Arrow and Dagster.
_MODULES = {
    "Corpus": "corpus",
    "CorpusComponent": "orchestration.component",
    "corpus_definitions": "orchestration.project",
    "decode_move": "chess.encodings.decoding",
}


def __dir__() -> list[str]:
    """List the names that are imported on first use too, since `dg` finds components so."""
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
