"""What a batch holds, beside the same rows from DuckDB."""

import re

import numpy as np
import pyarrow as pa
import pytest

from corpus_assets import ConfigError, Corpus
from corpus_assets.training.read.batches import as_batch
from corpus_assets_tests.inputs.clean import HALVES
from corpus_assets_tests.project import game


def write_sources(project):
    project.write("a.pgn", HALVES["pgn"][0] + game(result="*", WhiteElo="1500") + game(moves=""))
    project.write("a.fen", HALVES["fen"][0])
    project.write("a.txt", "one two\n\nthree one two\n")
    project.write(
        "corpus.toml",
        """sources.s = { kind = "pgn", path = "a.pgn" }
        sources.f = { kind = "fen", path = "a.fen", tables = ["evaluations"] }
        sources.t = { kind = "text", path = "a.txt", words = {} }
        mixes.m.tables = { "s.games" = 1, "f.evaluations" = 1 }""",
    )


@pytest.fixture
def chess(project):
    return Corpus(project.share(write_sources).folder)


def with_nulls(values, valid):
    """Back to what SQL gives, checking that a null came as 0."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return values.tobytes()
    if isinstance(values, np.ndarray):
        return list(map(with_nulls, values, [True] * len(values) if valid is True else valid))
    assert valid or values.astype(np.int64) == 0
    return None if not valid else values.item() if isinstance(values, np.generic) else values


@pytest.mark.parametrize(
    "table",
    [
        "s.games",
        "s.positions",
        "f.evaluated_games",
        "f.evaluations",
        "t.documents",
        "t.vocabulary",
        "t.word_sequences",
    ],
)
def test_every_column_of_every_table(chess, project, table):
    (batch,) = chess.loader(table, order="stored")
    expected = project.records(f"from {table}")
    assert [name for name in batch if not name.endswith("_valid")] == list(expected[0])
    for name in expected[0]:
        valid = batch.get(f"{name}_valid", [True] * len(expected))
        found = list(map(with_nulls, batch[name], valid))
        is_list = isinstance(batch[name][0], np.ndarray)
        assert found == [row[name] or [] if is_list else row[name] for row in expected], name
    (empty,) = chess.loader(table, rank=98, world_size=99)
    assert {k: (v.dtype, v.shape) for k, v in empty.items()} == {
        k: (v.dtype, (0, *v.shape[1:])) for k, v in batch.items()
    }
    assert all(values.flags.writeable for values in batch.values())


def test_positions(chess):
    (batch,) = chess.loader("s.positions", columns=["state", "action", "result"], order="stored")
    assert {name: (values.dtype.name, values.shape) for name, values in batch.items()} == {
        "state": ("int8", (9, 8, 8)),
        "action": ("int16", (9,)),
        "result": ("int8", (9,)),
        "result_valid": ("bool", (9,)),
    }
    assert batch["state"][0, 0].tolist() == [4, 2, 3, 5, 6, 3, 2, 4]
    assert batch["result_valid"].tolist() == [True] * 6 + [False] * 3


def test_lists_of_one_length_are_a_matrix():
    ids = pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.uint16(), 2)).slice(1)
    batch = as_batch({"input_ids": ids}, pa.schema([("input_ids", ids.type)]))
    assert batch["input_ids"].tolist() == [[3, 4], [5, 6]]


def test_a_mix_has_the_columns_that_its_tables_share(chess):
    (batch,) = chess.loader("m")
    assert set(batch) == {
        "game_id",
        "white_elo",
        "white_elo_valid",
        "black_elo",
        "black_elo_valid",
        "split",
        "shard",
        "source",
    }
    assert sorted(next(iter(chess.loader("m", columns=["source"])))["source"]) == [*"ffffssss"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": "s.position"}, "Did you mean 's.positions'?"),
        ({"columns": ["acton"]}, "Did you mean 'action'?"),
        ({"columns": []}, "`columns` is empty"),
        ({"table": "m", "columns": ["fen"]}, "do not all have the column 'fen'"),
        ({"order": "random"}, "unknown order 'random'"),
        ({"tail": "trim"}, "unknown tail"),
        ({"stop": "last"}, "unknown stop"),
        ({"split": "test"}, "unknown split 'test'"),
        ({"partitions": ["b.pgn"]}, "Did you mean 'a.pgn'?"),
        ({"batch_size": 0}, "batch_size has to be a whole number of at least 1"),
        ({"rank": 2, "world_size": 2}, "rank has to be a whole number from 0 to 1"),
        ({"seed": 0.5}, "seed has to be"),
        ({"where": "elo > 1"}, "where='elo > 1' cannot be used"),
        ({"where": "ply >"}, "cannot be used"),
        ({"state": {"epoch": 1}}, "not what a loader's `state_dict` returns"),
    ],
)
def test_a_wrong_call(chess, arguments, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        chess.loader(**{"table": "s.positions"} | arguments)


def test_it_imports_no_dagster_torch_or_numba(chess, project):
    script = (
        "list(Corpus().loader('s.positions', where='ply > 0')); import sys; print(*sys.modules)"
    )
    assert {"dagster", "torch", "numba", "datasets", "pyarrow"} & set(
        project.python(script).out.split()
    ) == {"pyarrow"}
