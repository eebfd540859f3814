"""Which partitions and rows a loader reads, while the lake changes around it."""

import json
import os
import shutil
from functools import partial
from itertools import islice

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets.lake.catalog import Catalog
from corpus_assets.training.plan.state import pack_pins
from corpus_assets_tests.project import game
from corpus_assets_tests.training.conftest import CONFIG, all_texts, texts, texts_of, write_shard


def add_march(project):
    for shard in range(3):
        write_shard(project, "nl", "2023-03", shard, ["march"])
    project.write("corpus.toml", CONFIG.replace("..2023-02", "..2023-03"))


def test_partitions_select_months_shards_or_keys(corpus):
    def chosen(*partitions):
        return texts(corpus.loader("nl.documents", order="stored", partitions=partitions))

    assert chosen("2023-02") == texts_of("nl", "2023-02", 0) + texts_of("nl", "2023-02", 1)
    assert (
        chosen("00002")
        == chosen(np.int64(2))
        == chosen("2023-01|00002")
        == texts_of("nl", "2023-01", 2)
    )
    assert chosen("2023-01..2023-02") == all_texts("nl")
    assert chosen() == chosen("2023-01|00001") == []


def test_missing_partitions_are_an_error_unless_partial(corpus, project):
    add_march(project)
    with pytest.raises(DataError, match=r"lacks the partitions 2023-03\|00000, .* partial=True"):
        Corpus().loader("nl.documents")
    assert len(Corpus().loader("nl.documents", 1, partial=True)) == 199
    assert len(Corpus().loader("nl.documents", 1, partitions=["2023-01"])) == 137
    shutil.rmtree(project.lake.root)
    assert list(Corpus().loader("even", partial=True)) == []


def test_splits_and_a_machine_without_the_inputs(project):
    project.write("in/a", "".join(f"{n}\n" for n in range(100)))
    project.write("test", "t\n")
    project.declare({"train": "in/*", "test": "test"}, kind="text", holdout={"dev": 0.3})
    project.corpus("build", "--partition", "train-a")
    shutil.rmtree("in")
    for split in ("train", "dev"):
        expected = project.column(f"select text from s.documents where split = '{split}'")
        assert texts(Corpus().loader("s.documents", split=split, order="stored")) == expected
    with pytest.raises(DataError, match="lacks the partitions test-test"):
        Corpus().loader("s.documents", split=None)


def test_a_new_month_affects_neither_a_loader_nor_its_resume(corpus, project):
    loader = corpus.loader("nl.documents", 10)
    expected, batches = texts(loader), iter(loader)
    first, state = texts(islice(batches, 5)), loader.state_dict()
    add_march(project)
    assert first + texts(Corpus().loader("nl.documents", 10, state=state)) == expected
    project.rebuilt()
    resumed = Corpus().loader("nl.documents", 10)
    resumed.load_state_dict(state)
    resumed.set_epoch(0)
    assert len(resumed) == 15
    assert first + texts(batches) == first + texts(resumed) == expected == texts(resumed)


def test_a_loader_outlasts_rebuilds_until_the_kept_files_are_gone(corpus, project, monkeypatch):
    loader = corpus.loader("nl.documents", 10)
    expected, state = texts(loader), corpus.loader("nl.documents").state_dict()
    before = set(project.lake.root.glob("nl/**/*.parquet"))
    # Another pyarrow would write the same rows as other bytes.
    monkeypatch.setattr(pq, "ParquetWriter", partial(pq.ParquetWriter, version="1.0"))
    project.rebuilt(force=True)
    assert before.isdisjoint(project.lake.root.glob("nl/**/*.parquet"))
    assert texts(loader) == texts(corpus.loader("nl.documents", state=state)) == expected

    write_shard(project, "nl", "2023-02", 1, ["other"] * 61)
    project.rebuilt()
    assert texts(loader) == texts(corpus.loader("nl.documents", state=state)) == expected
    shutil.rmtree(project.lake.root / "_kept")
    with pytest.raises(DataError, match="that this loader reads has expired"):
        list(loader)
    with pytest.raises(DataError, match=r"cannot be resumed: Version 1 .* has expired"):
        corpus.loader("nl.documents", state=state)


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 99)])
def test_a_damaged_file_is_named(corpus, project, damage):
    damage(path := min(project.lake.root.glob("nl/documents/2023-01/00000/*")))
    with pytest.raises(DataError, match=f"{path.name} cannot be read.*corpus verify"):
        list(corpus.loader("nl.documents"))


@pytest.mark.parametrize(
    "other", [{"seed": 1}, {"order": "stored"}, {"where": "true"}, {"split": None}]
)
def test_a_state_of_other_settings_is_refused(corpus, other):
    with pytest.raises(ConfigError, match=f"saved with {next(iter(other))}="):
        corpus.loader("even", **other).load_state_dict(corpus.loader("even").state_dict())


def test_a_state_is_small(corpus):
    assert len(json.dumps(corpus.loader("even").state_dict())) < 600
    many = {"t": {f"train-{shard:05d}": os.urandom(4).hex() for shard in range(2048)}}
    assert len(pack_pins(many)) < 25_000


def test_a_condition_is_counted_once_for_all_ranks(corpus, monkeypatch):
    options = {"where": "hash(doc_id) % 2 = 0 -- a comment", "order": "stored"}
    chosen = texts(corpus.loader("nl.documents", **options))
    monkeypatch.delattr(Catalog, "connect")
    ranks = [corpus.loader("nl.documents", rank=r, world_size=2, **options) for r in range(2)]
    assert 50 < len(chosen) < 150
    assert texts(ranks[0]) + texts(ranks[1]) == chosen


def test_a_condition_can_use_macros_nulls_and_other_tables(project):
    project.write("a", game("A", WhiteElo="2500") + game("B", "1. d4") + game("C", "1. c4 e5"))
    project.declare("a")
    project.rebuilt()

    def count(where):
        return len(Corpus().loader("s.positions", 1, where=where))

    assert (count("mover_elo > 0"), count("not mover_elo > 0"), count("positions.ply = 1")) == (
        2,
        0,
        2,
    )
    assert count("game_id in (select game_id from s.games where uci(moves[1]) <> 'e2e4')") == 3


@pytest.mark.parametrize(
    "keep",
    ["read_csv('keep.csv')", "'keep.csv'", "read_csv('ke' || '*.csv') join range(1) on true"],
)
def test_a_where_that_reads_a_file_follows_that_file(project, corpus, keep):
    where = f"text in (select wanted from {keep})"
    for wanted in ("nl 2023-01 0 1", "nl 2023-01 0 2"):
        project.write("keep.csv", f'wanted,n\n"{wanted}",1\n')
        assert texts(corpus.loader("nl.documents", where=where)) == [wanted]
    (project.folder / "keep.csv").unlink()
    with pytest.raises(DataError, match=r"where=.*cannot be used.*\.csv"):
        corpus.loader("nl.documents", where=where)
