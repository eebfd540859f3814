"""The peers of the text benchmark. Each runs as its own process: PEER INPUT OUTPUT_FOLDER."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # each peer imports only what it uses, since its whole process is timed
    import pyarrow as pa


def _datasets(loader: str, path: Path, out: Path) -> None:
    import datasets

    rows = datasets.load_dataset(loader, data_files=str(path), split="train", cache_dir=str(out))
    rows.to_parquet(str(out / "rows.parquet"))


def _duckdb(path: Path, out: Path) -> None:
    import duckdb

    options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
    rows = f"FROM read_json('{path}', format = 'newline_delimited')"
    duckdb.connect(config={"threads": 1}).sql(f"COPY ({rows}) TO '{out}/rows.parquet' ({options})")


def _polars(path: Path, out: Path) -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars

    rows = polars.scan_ndjson(path)
    rows.sink_parquet(out / "rows.parquet", compression="zstd", compression_level=1)


def _datatrove(path: Path, out: Path) -> None:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import ParquetWriter

    steps = [
        JsonlReader(str(path.parent), glob_pattern=path.name),
        ParquetWriter(str(out / "rows")),
    ]
    LocalPipelineExecutor(steps, tasks=1, workers=1, logging_dir=str(out / "logs")).run()


def _write(
    rows: Iterator[tuple[Any, ...]],
    schema: "pa.Schema",
    size: int,
    out: Path,
    dictionary: list[str],
) -> None:
    """With the codec, level and encodings of our own tables."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    options = {"compression": "zstd", "compression_level": 1, "write_statistics": False}
    with pq.ParquetWriter(
        out / "rows.parquet", schema, use_dictionary=dictionary, **options
    ) as writer:
        while batch := list(islice(rows, size)):
            writer.write_table(pa.table(list(zip(*batch, strict=True)), schema=schema))


def _fen_loop(path: Path, out: Path) -> None:
    import pyarrow as pa
    import zstandard

    def games() -> Iterator[tuple[Any, ...]]:
        with zstandard.open(path, "rt") as file:
            while ratings := file.readline():
                lists = (part.split(",") for part in file.readline().rstrip().split(";"))
                yield *map(int, ratings.split()), *lists

    lists = [(name, pa.list_(pa.string())) for name in ("fens", "moves", "scores")]
    schema = pa.schema([("white_elo", pa.int16()), ("black_elo", pa.int16()), *lists])
    _write(games(), schema, 2048, out, ["moves.list.element", "scores.list.element"])


def _word_loop(path: Path, out: Path) -> None:
    import pyarrow as pa

    counts = Counter[str]()
    with path.open(encoding="utf-8") as file:
        for line in file:
            counts.update(line.split())
    ids = {word: number for number, (word, _) in enumerate(counts.most_common())}
    with path.open(encoding="utf-8") as file:
        lines = (words for line in file if len(words := line.split()) > 1)
        rows = (([ids.get(word, 0) for word in words],) for words in lines)
        _write(rows, pa.schema([("word_ids", pa.list_(pa.int32()))]), 16_384, out, [])


PEERS: dict[str, Callable[[Path, Path], None]] = {
    "datasets json": lambda path, out: _datasets("json", path, out),
    "datasets text": lambda path, out: _datasets("text", path, out),
    "datatrove": _datatrove,
    "DuckDB": _duckdb,
    "Polars": _polars,
    "readline-and-split loop": _fen_loop,
    "split-and-dict loop": _word_loop,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
