"""Build, query and load a corpus from Python."""

import os
from collections.abc import Mapping, Sequence
from threading import Event
from typing import TYPE_CHECKING, Any

import duckdb

from corpus_assets.chess.encodings.batches import Board, Move
from corpus_assets.config import Config, load_config
from corpus_assets.config.settings import Stop
from corpus_assets.errors import ConfigError, DataError, explain_os_error, needing_extra
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.recording import config_at
from corpus_assets.pipeline.plan.status import status_of
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.text.words.batches import WordBatches, cells_for
from corpus_assets.training.loader import Loader
from corpus_assets.training.plan.selection import Asked, OrderName, Tail, one_of, whole_number
from corpus_assets.training.plan.sharding import Sharding
from corpus_assets.training.read.encoding import encoding_for
from corpus_assets.training.read.request import LoaderRequest

if TYPE_CHECKING:
    import datasets

_MOST_PROBLEMS = 10


class Corpus:
    """A corpus holds the tables that a corpus.toml declares.

    Without a path, CORPUS_CONFIG is used, and then corpus.toml in the current folder. With `at`,
    which is a pin's name or a version's number, the tables are read as they were in that version.
    """

    def __init__(
        self, config: str | os.PathLike[str] | None = None, at: str | int | None = None
    ) -> None:
        self._config = config_at(load_config(config), at)

    def __repr__(self) -> str:
        at = f", at={self._config.stored.number}" if self._config.stored else ""
        return f"Corpus({str(self._config.path)!r}{at})"

    def build(
        self,
        *targets: str,
        partitions: Sequence[str] | None = None,
        jobs: int | None = None,
        force: bool = False,
    ) -> None:
        """Build what is missing or stale as `corpus build` does, or raise a DataError.

        `targets` are sources or `SOURCE.TABLE`, and none means all. corpus.toml is read again.
        """
        from corpus_assets.console.build import BuildRequest, build  # a loader needs none of this

        if not all(isinstance(target, str) for target in targets):
            raise ConfigError(
                f"Each target has to be a string, as in build('a', 'b'): {targets!r}."
            )
        keys = [partitions] if isinstance(partitions, str) else list(partitions or ())
        if partitions is not None and not keys:
            raise ConfigError("`partitions` is empty. Leave it out to build all of them.")
        jobs = None if jobs is None else whole_number("jobs", jobs, least=1)
        config = self._reloaded()
        try:
            problems = build(config, BuildRequest(targets, keys, jobs, force), Event())
        except OSError as error:
            raise DataError(explain_os_error(error, config.lake)) from error
        if problems:
            more = len(problems) - _MOST_PROBLEMS
            raise DataError(
                "\n".join(problems[:_MOST_PROBLEMS]) + f"\nAnd {more:,} more." * (more > 0)
            )

    def status(self) -> dict[str, Any]:
        """Return what `corpus status --json` prints. corpus.toml is read again."""
        from corpus_assets.console.status import whole_status  # a loader needs none of this

        config = self._reloaded()
        found = status_of(config, Inputs.of(config), lake := Lake.of(config), config.sources)
        return whole_status(config, lake, found)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Open a DuckDB connection over the lake or the version. What it creates is not kept."""
        return Catalog(self._config, Lake.of(self._config)).connect()

    def _reloaded(self) -> Config:
        if self._config.stored:
            raise ConfigError("A version can only be read. For this, make a Corpus without `at`.")
        self._config = load_config(self._config.path)
        return self._config

    def sql(self, query: str, params: object = None) -> duckdb.DuckDBPyRelation:
        """Query the lake or the version. `params` fill the query's `?` or `$name` places.

        The result is a DuckDB relation: call `fetchall`, `to_arrow_table`, `df` or `pl` on it.
        """
        connection = Catalog(self._config, Lake.of(self._config)).connect(sql=query)
        return connection.sql(query, params=params)

    def loader(
        self,
        table: str,
        batch_size: int = 4096,
        *,
        split: str | None = TRAIN,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        partitions: Sequence[str] | None = None,
        partial: bool = False,
        allow_stale: bool = False,
        order: OrderName = "shuffle",
        seed: int = 0,
        epoch: int = 0,
        rank: int = 0,
        world_size: int = 1,
        tail: Tail = "keep",
        stop: Stop | None = None,
        state: Mapping[str, Any] | None = None,
        board: Board | None = None,
        move: Move | None = None,
        legal_mask: bool = False,
        history: int = 0,
        pad_to: int | None = None,
        **other_encodings: Any,
    ) -> Loader:
        """Load `SOURCE.TABLE` or a mix as batches, with every row once. See docs/training.md."""
        world_size = whole_number("world_size", world_size, least=1)
        sharding = Sharding(world_size, whole_number("batch_size", batch_size, least=1), lanes=1)
        rank, tail = whole_number("rank", rank, below=world_size), one_of("tail", tail, Tail)
        asked = Asked(table, split, where, order, seed, stop)
        chess = {"board": board, "move": move, "legal_mask": legal_mask, "pad_to": pad_to}
        encoding = encoding_for(chess | {"history": history or None} | other_encodings)
        request = LoaderRequest(self._config, asked, columns, encoding)
        opened = (
            request.open(partitions, partial, allow_stale, epoch)
            if state is None
            else request.reopen(state)
        )
        return Loader(request, *opened, sharding, rank, tail)

    def dataset(
        self,
        table: str,
        *,
        split: str | None = TRAIN,
        order: OrderName = "stored",
        rename: Mapping[str, str] | None = None,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        partitions: Sequence[str] | None = None,
        partial: bool = False,
        allow_stale: bool = False,
        seed: int = 0,
        stop: Stop | None = None,
    ) -> "datasets.IterableDataset":
        """Give the rows that `loader` would, one by one. It needs the `datasets` extra."""
        with needing_extra("datasets"):
            from corpus_assets.training.adapters.hugging_face import iterable_dataset
        loader = self.loader(
            table,
            split=split,
            columns=columns,
            where=where,
            partitions=partitions,
            partial=partial,
            allow_stale=allow_stale,
            order=order,
            seed=seed,
            stop=stop,
        )
        return iterable_dataset(loader._feed, rename or {})

    def word_batches(
        self,
        source: str,
        *,
        seq_length: int,
        batch_size: int,
        split: str | None = TRAIN,
        rank: int = 0,
        world_size: int = 1,
        one_hot: bool = False,
        sweeps: int | None = None,
        allow_stale: bool = False,
    ) -> WordBatches:
        """Load LightRNN's six streams. `batch_size` counts the sequences of all ranks."""
        if "word_sequences" not in self._config.source(source).tables:
            raise ConfigError(
                f"{source} has no word tables. Add [sources.{source}.words] for them."
            )
        world_size = whole_number("world_size", world_size, least=1)
        shape = whole_number("seq_length", seq_length, 1), whole_number("batch_size", batch_size, 1)
        rank = whole_number("rank", rank, below=world_size)
        sweeps = None if sweeps is None else whole_number("sweeps", sweeps)
        lines = self.loader(
            f"{source}.word_sequences",
            split=split,
            columns=["word_ids"],
            order="stored",
            allow_stale=allow_stale,
        )
        words = self.loader(
            f"{source}.vocabulary", columns=["row", "col"], order="stored", allow_stale=allow_stale
        )
        cells = cells_for(lines._feed, words._feed)
        return WordBatches(lines._feed, cells, *shape, rank, world_size, one_hot, sweeps)
