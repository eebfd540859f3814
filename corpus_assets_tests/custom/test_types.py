"""Every Arrow type that Parquet holds, from a function to the lake, the loader and the exports."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets import Corpus
from corpus_assets.lake.row_digest import RowDigest
from corpus_assets_tests.custom.projects import declare

POINT = pa.struct([("x", pa.float32()), ("tags", pa.list_(pa.string()))])
# Each has two values, and gets a null between them.
COLUMNS = {
    "binary": (pa.binary(), b"\xff\0", b""),
    "large_binary": (pa.large_binary(), b"a", b"bc"),
    "hash": (pa.binary(64), b"a" * 64, b"b" * 64),
    "large_string": (pa.large_string(), "é", ""),
    "view": (pa.string_view(), "a", "more than twelve bytes"),
    "coded": (pa.dictionary(pa.int8(), pa.string()), "a", "b"),
    "half": (pa.float16(), 1.5, -2.0),
    "unsigned": (pa.uint64(), 2**64 - 1, 0),
    "flag": (pa.bool_(), True, False),
    "date32": (pa.date32(), date(1969, 7, 21), date(2024, 2, 29)),
    "date64": (pa.date64(), date(1969, 7, 21), date(2024, 2, 29)),
    "time32": (pa.time32("s"), time(1, 2, 3), time(0)),
    "time64": (pa.time64("us"), time(1, 2, 3, 4), time(0)),
    "seconds": (pa.timestamp("s"), datetime(2020, 1, 2, 3), datetime(1960, 1, 1)),
    "duration": (pa.duration("s"), timedelta(hours=30), timedelta(seconds=-1)),
    "decimal": (pa.decimal128(9, 2), Decimal("1.25"), Decimal("-3.50")),
    "small_decimal": (pa.decimal32(5, 1), Decimal("1.5"), Decimal("2.0")),
    "whole_decimal": (pa.decimal256(50, 0), Decimal(7), Decimal(-8)),
    "map": (pa.map_(pa.string(), pa.int32()), [("a", 1), ("b", None)], []),
    "embedding": (pa.list_(pa.float32(), 2), [1.0, 2.0], [3.0, None]),
    "matrix": (pa.list_(pa.list_(pa.int8(), 2), 1), [[1, 2]], [[3, 4]]),
    "pair": (pa.list_(pa.string(), 2), ["a", "b"], ["c", None]),
    "large_list": (pa.large_list(pa.int16()), [1, None], []),
    "deep": (pa.list_(pa.list_(pa.string())), [["a", "bc"], []], [["d"]]),
    "point": (POINT, {"x": 1.0, "tags": ["a"]}, {"x": None, "tags": None}),
    "points": (pa.list_(POINT), [{"x": 1.0, "tags": []}], []),
    "nothing": (pa.null(), None, None),
    "../odd name": (pa.int8(), 1, 2),
}
VALUES = {name: [first, None, last] for name, (_, first, last) in COLUMNS.items()}
TYPED = pa.table({name: pa.array(VALUES[name], COLUMNS[name][0]) for name in COLUMNS})
CODE = """
import pyarrow as pa
def typed(batch):
    rows = pa.ipc.open_file(__file__.replace("mine.py", "typed.arrow")).read_all()
    return rows.append_column("text", pa.array(["one", "two", "three"]))
"""
SECTIONS = """
[sources.s]
kind = "text"
path = "in.txt"
[tables.s.typed]
from = "s.documents"
python = "mine.py:typed"
[tables.s.copy]
sql = "from s.typed"
[sources.branch]
from = "s.typed"
where = "half > 0 or text > ''"
dedup = { shingle_words = 1 }
"""


def write_typed(project):
    with pa.ipc.new_file(project.folder / "typed.arrow", TYPED.schema) as file:
        file.write_table(TYPED)
    project.write("in.txt", "line\n")
    declare(project, SECTIONS, CODE)


@pytest.fixture
def typed(project):
    return project.share(write_typed)


def test_they_are_stored_and_pass_through_queries_and_stages(typed):
    for table in ("s/typed", "s/copy", "branch/unique_documents"):
        (file,) = (typed.lake.root / table).rglob("*.parquet")
        assert pq.read_table(file).select(list(COLUMNS)).to_pydict() == VALUES
    assert typed.rows("select duration, map['a'] from s.typed limit 1") == [
        (timedelta(hours=30), 1)
    ]
    for command in (
        ["verify"],
        ["show", "s.typed"],
        ["report", "s", "branch"],
        ["build", "--force"],
    ):
        assert typed.corpus(*command).code == 0


@pytest.mark.slow
def test_the_loader_and_datasets_give_them(typed):
    (batch,) = Corpus().loader("s.typed", order="stored")
    for name in (
        "binary",
        "large_binary",
        "large_string",
        "view",
        "coded",
        "map",
        "point",
        "nothing",
    ):
        assert batch[name].tolist() == VALUES[name]
    for name in (
        "half",
        "unsigned",
        "flag",
        "date32",
        "date64",
        "seconds",
        "duration",
        "decimal",
        "whole_decimal",
    ):
        assert batch[name][::2].tolist() == VALUES[name][::2]
        assert batch[f"{name}_valid"].tolist() == [True, False, True]
    assert batch["time32"][0] == np.timedelta64(3723, "s")
    assert (batch["hash"].shape, batch["whole_decimal"].dtype) == ((3, 64), np.int64)
    assert batch["embedding"].tolist() == [[1, 2], [0, 0], [3, 0]]
    assert batch["embedding_valid"].tolist() == [[True, True], [False, False], [True, False]]
    assert batch["matrix"].tolist() == [[[1, 2]], [[0, 0]], [[3, 4]]]
    assert batch["pair"].tolist() == [["a", "b"], [None, None], ["c", None]]
    assert [row.tolist() for row in batch["large_list"]] == [[1, 0], [], []]
    assert next(iter(Corpus().loader("s.typed", where="decimal < 0")))["text"].tolist() == ["three"]
    rows = list(Corpus().dataset("s.typed"))
    assert [row["decimal"] for row in rows] == VALUES["decimal"]
    assert rows[0]["map"] == [{"key": "a", "value": 1}, {"key": "b", "value": None}]


def test_they_are_exported(typed):
    import datasets

    for name in ("huggingface", "jsonl", "npy"):
        assert typed.corpus("export", "s.typed", name, "--format", name).code == 0
    rows = datasets.load_dataset("huggingface", cache_dir="cache")["train"].to_dict()
    assert {name: rows[name] for name in COLUMNS if name != "map"} == {
        n: v for n, v in VALUES.items() if n != "map"
    }
    first = json.loads((typed.folder / "jsonl/train.jsonl").read_text().splitlines()[0])
    expected = {"date32": "1969-07-21", "decimal": 1.25, "map": {"a": 1, "b": None}, "half": 1.5}
    assert first.items() >= (expected | {"embedding": [1, 2], "binary": r"\xFF\x00"}).items()
    files = {path.stem: np.load(path).tolist() for path in typed.folder.glob("npy/train/*")}
    assert (files["binary"], files["binary_offsets"]) == ([255, 0], [0, 2, 2, 2])
    assert (files["map.value"], files["map_offsets"], bytes(files["map.key"])) == (
        [1, 0],
        [0, 2, 2, 2],
        b"ab",
    )
    deep = [files[f"deep{'_entry' * depth}_offsets"] for depth in range(3)]
    assert deep == [[0, 2, 2, 3], [0, 2, 2, 3], [0, 1, 3, 4]]
    assert files["embedding"] == [[1, 2], [0, 0], [3, 0]]
    assert files["date32"][2] == date(2024, 2, 29)
    assert files["..%2Fodd%20name"] == [1, 0, 2]


@pytest.mark.parametrize("name", sorted(set(COLUMNS) - {"view", "nothing"}))
def test_the_row_digest_follows_the_values_and_not_the_batches(name):
    def digest(*tables):
        found = RowDigest()
        for table in tables:
            found.update(table)
        return found.hexdigest()

    rows = TYPED.select([name])
    assert digest(rows) == digest(rows[:1], rows[1:]) != digest(rows[2:], rows[1:2], rows[:1])
