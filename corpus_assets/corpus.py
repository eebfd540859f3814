"""The Python interface to a built corpus."""

import os

import duckdb

from corpus_assets.config import load_config
from corpus_assets.storage.catalog import Catalog
from corpus_assets.storage.lake import Lake


class Corpus:
    """The tables that a corpus.toml declares.

    Without a path, CORPUS_CONFIG is used, and then corpus.toml in the current folder.
    """

    def __init__(self, config: str | os.PathLike[str] | None = None) -> None:
        self._config = load_config(config)

    def __repr__(self) -> str:
        return f"Corpus({str(self._config.path)!r})"

    def sql(self, query: str, params: object = None) -> duckdb.DuckDBPyRelation:
        """Query the lake as it is now. `params` fill the query's `?` or `$name` places.

        The result is a DuckDB relation: call `fetchall`, `to_arrow_table`, `df` or `pl` on it.
        """
        connection = Catalog(self._config, Lake(self._config.lake)).connect()
        return connection.sql(query, params=params)
