import json

import pytest

from corpus_assets import Corpus
from corpus_assets.training.plan import epochs
from corpus_assets_tests.faults.crashes import shrink

# Rows by month and shard. Some partitions are empty, and most have several parts.
SIZES = {"nl": {"2023-01": [130, 0, 7], "2023-02": [1, 61, 0]}, "en": {"2023-01": [40, 300, 2]}}
CONFIG = """
[sources.nl]
kind = "jsonl"
path = "nl/{month}_{shard}"
months = "2023-01..2023-02"
shards = 3

[sources.en]
kind = "jsonl"
path = "en/{month}_{shard}"
months = "2023-01"
shards = 3

[mixes.even]
tables = { "nl.documents" = 1, "en.documents" = 1 }

[mixes.uneven]
tables = { "nl.documents" = 0.7, "en.documents" = 0.1 }
stop = "first"
"""


def texts_of(source, month, shard):
    return [f"{source} {month} {shard} {n}" for n in range(SIZES[source][month][shard])]


def all_texts(source):
    return [t for month in SIZES[source] for n in range(3) for t in texts_of(source, month, n)]


def write_shard(project, source, month, shard, texts):
    project.write(
        f"{source}/{month}_{shard}", "".join(json.dumps({"text": t}) + "\n" for t in texts)
    )


def texts(batches):
    return [text for batch in batches for text in batch["text"]]


def write_shards(project):
    for source, months in SIZES.items():
        for month in months:
            for shard in range(3):
                write_shard(project, source, month, shard, texts_of(source, month, shard))
    project.write("corpus.toml", CONFIG)


@pytest.fixture
def corpus(project, monkeypatch):
    """Parts of 48 rows in row groups of 6, and windows of 50 rows."""
    shrink(monkeypatch, rows=48)
    monkeypatch.setattr(epochs, "_MOST_WINDOW_ROWS", 50)
    return Corpus(project.share(write_shards).folder)
