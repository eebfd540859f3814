"""Search the lake's files for forgotten records, without a look at any manifest."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import Config
from corpus_assets.config.forgotten import read_requests
from corpus_assets.lake import paths
from corpus_assets.lake.kept import KEPT
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.matching import Matching
from corpus_assets.util.workers import Workers, available_cores


def leftovers(config: Config) -> tuple[int, list[str]]:
    """Count the Parquet files of the lake, and describe each that holds a forgotten record."""
    lake, matching = Lake.of(config), Matching(read_requests(config))
    in_lake = (n for n in paths.names_below(lake.root) if not n.startswith(f"{config.cache}/"))
    every = {*in_lake, *paths.names_below(lake.local / "_staging")}
    names = sorted(name for name in every if name.endswith(".parquet"))
    with Workers(available_cores()) as workers:
        found = workers.map(partial(_problem, lake, matching), names, per_job=4)
        return len(names), [problem for problem in found if problem]


def _problem(lake: Lake, matching: Matching, name: str) -> str | None:
    folders = name.removeprefix(f"{lake.root}/").removeprefix(f"{KEPT}/").split("/")
    is_reject = "_rejects" in folders[:1] or folders[-2:-1] == ["rejects"]
    source = next((own for own in folders[:2] if not own.startswith("_")), "").partition("-")[0]
    try:
        count = sum(_counts(matching, name, source or None, is_reject))
    except FileNotFoundError:
        return None
    except (OSError, KeyError, pa.ArrowException) as error:
        return f"{name} cannot be searched: {error}"
    return f"{name} holds {count:,} forgotten row{'s' * (count > 1)}." if count else None


def _counts(matching: Matching, name: str, source: str | None, is_reject: bool) -> Iterator[int]:
    with paths.path_named(name).open("rb") as file:
        parquet = pq.ParquetFile(file)
        columns = (
            ["raw", "detail"] if is_reject else matching.columns(source, parquet.schema_arrow.names)
        )
        flags = matching.reject_flags if is_reject else matching.flags
        for batch in parquet.iter_batches(columns=columns) if columns else ():
            yield int(flags(batch, source).sum())
