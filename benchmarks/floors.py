"""What no tuning of our own code can save: unpacking the input, and the Parquet write."""

import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.config import load_config
from corpus_assets.inputs.unpacking import members
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.parts import writer_options
from corpus_assets.util.workers import Workers


def unpacking_seconds(path: Path) -> float:
    """CPU time to unpack a file into a buffer, and do nothing with it."""
    buffer, started = memoryview(bytearray(8 << 20)), time.process_time()
    with path.open("rb") as file:
        for member in members(file, Workers(1)):
            while member.content.readinto(buffer):
                pass
    return time.process_time() - started


def writing_seconds(folder: Path) -> float:
    """CPU time for pyarrow alone to encode the lake's rows again, judged by every fourth part."""
    config, seconds = load_config(folder), 0.0
    lake = Lake.of(config)
    for manifest in (
        manifest for manifest in lake.manifests() if manifest.counts.rows and manifest.parts
    ):
        columns = config.tables[f"{manifest.source}.{manifest.table}"].columns
        sample, spent = manifest.parts[::4], 0.0
        for part in sample:
            groups = list(lake.batches(manifest, part, [column.name for column in columns]))
            started = time.process_time()
            with pq.ParquetWriter(
                pa.MockOutputStream(), groups[0].schema, **writer_options(columns)
            ) as writer:
                for group in groups:
                    writer.write_batch(group)
            spent += time.process_time() - started
        seconds += spent * manifest.counts.rows / sum(part.rows for part in sample)
    return seconds
