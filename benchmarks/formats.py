"""Parquet and WARC to `documents` beside bare loops over their libraries, and their memory."""

import argparse
import gzip
import io
import math
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fastwarc.warc import ArchiveIterator

from benchmarks.harness import at_least, at_most, build, join_copies, measured, report
from benchmarks.web import english_pages, made_up_pages

_SOURCE = '[sources.bench]\nkind = "{}"\npath = "in"\n'
_ROWS_PER_GROUP, _DISTINCT_GROUPS = 1000, 50  # as in FineWeb, and more than zstd looks back
_PYARROW = """
import sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1], pre_buffer=False)
codec = {"compression": "zstd", "compression_level": 1}
with pq.ParquetWriter(sys.argv[2], file.schema_arrow, **codec) as out:
    for batch in file.iter_batches(4096, use_threads=False):
        out.write_batch(batch)
"""
_RESILIPARSE = """
import sys
from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding
for record in ArchiveIterator(open(sys.argv[1], "rb"), WarcRecordType.response, auto_decode="all"):
    body = record.reader.read()
    charset = record.http_charset or detect_encoding(body, from_html_meta=True)
    extract_plain_text(bytes_to_str(body, charset), main_content=True)
"""
_TARGETS = {
    "parquet: against pyarrow": at_least(0.9),
    "warc: percent of the loop's rate": at_least(90),
    **{f"{kind}: peak MB with two jobs": at_most(1000) for kind in ("parquet", "warc")},
}


def _write_parquet(data: Path, path: Path, size: float) -> None:
    """Write made-up pages with FineWeb's columns, in Snappy as it is published."""
    pages, random, groups = made_up_pages(english_pages(data)[1]), np.random.default_rng(0), []
    for _ in range(_DISTINCT_GROUPS):
        texts = list(islice(pages, _ROWS_PER_GROUP))
        ids = [random.bytes(16).hex() for _ in texts]
        columns = {
            "text": texts,
            "id": [f"<urn:uuid:{own}>" for own in ids],
            "dump": ["CC-MAIN-2024-10"] * len(ids),
            "url": [f"https://example.org/{own}" for own in ids],
            "date": [f"2024-02-21T10:{n % 60:02d}:{n % 59:02d}Z" for n in range(len(ids))],
            "file_path": [f"s3://commoncrawl/crawl-data/{own[:2]}.warc.gz" for own in ids],
            "language": ["en"] * len(ids),
            "language_score": random.random(len(ids)),
            "token_count": [len(text) // 4 for text in texts],
        }
        groups.append(pa.table(columns))
    with pa.OSFile(str(path), "wb") as file, pq.ParquetWriter(file, groups[0].schema) as writer:
        while file.tell() < size:
            for group in groups:
                writer.write_table(group)


def write_warc(data: Path, path: Path, size: float) -> None:
    """Join copies of the real crawls, with a gzip member for each record."""
    unit = path.with_name("unit")
    with unit.open("wb") as file:
        for crawl in sorted(data.glob("warc/*.warc.gz")):
            for record in ArchiveIterator(io.BytesIO(crawl.read_bytes()), parse_http=False):
                record.write(plain := io.BytesIO())
                file.write(gzip.compress(plain.getvalue()))
    join_copies(unit, math.ceil(size / unit.stat().st_size), path)


def _round(folder: Path, kind: str) -> dict[str, float]:
    script = _PYARROW if kind == "parquet" else _RESILIPARSE
    theirs = measured([sys.executable, "-c", script, str(folder / "in"), str(folder / "out")])[0]
    ours = build(folder, _SOURCE.format(kind), "--jobs", "1").cpu_seconds
    figures = {f"{kind}: corpus build, CPU seconds": ours, f"{kind}: the peer's": theirs}
    if kind == "parquet":
        return figures | {"parquet: against pyarrow": theirs / ours}
    return figures | {"warc: percent of the loop's rate": 100 * theirs / ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--parquet", type=float, default=2, help="GB of the file; 0 skips it")
    parser.add_argument("--warc", type=float, default=1, help="the same")
    parser.add_argument("--rounds", type=int, default=1)
    given = parser.parse_args()
    for kind, write in [("parquet", _write_parquet), ("warc", write_warc)]:
        if not (gigabytes := getattr(given, kind)):
            continue
        with TemporaryDirectory() as name:
            write(given.data, (folder := Path(name)) / "in", gigabytes * 1e9)
            report([_round(folder, kind) for _ in range(given.rounds)], _TARGETS)
            built = build(folder, _SOURCE.format(kind), "--jobs", "2")
            figures = {f"{kind}: peak MB with two jobs": built.peak_bytes / 1e6}
            report(
                [figures | {f"{kind}: wall seconds with two jobs": built.wall_seconds}], _TARGETS
            )


if __name__ == "__main__":
    main()
