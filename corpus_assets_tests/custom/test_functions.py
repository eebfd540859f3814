"""Tables from a user's Python function."""

import json

import pytest

from corpus_assets import Corpus, DataError
from corpus_assets.pipeline.build import from_function, row_streams
from corpus_assets_tests.custom.projects import (
    SCORE,
    SCORED,
    declare,
    failures,
    loaded,
    tables_built,
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(from_function, "_BATCH_ROWS", 5)


def function(body):
    return f"import pyarrow as pa\n\ndef score(batch):\n    {body}\n"


def test_a_score_is_added_to_each_row(web):
    declare(web, SCORED, SCORE)
    web.rebuilt(jobs=2)
    expected = [
        row | {"score": row["text"].count(".")} for row in web.records("from web.documents")
    ]
    assert web.records("from web.scored") == expected
    assert loaded("web.scored", "score", split="validation") == list(range(5, 17))


def test_it_can_give_any_rows_and_gets_the_same_batches_on_any_number_of_jobs(web):
    web.start += "holdout = { test = 0.4 }\n"
    seen = "{'rows': [len(batch)] * 2, 'splits': [len(set(batch['split'].to_pylist()))] * 2}"
    declare(web, SCORED, function(f"return pa.table({seen})"))
    web.rebuilt(jobs=1)
    first = web.rows("from web.scored")
    web.rebuilt(jobs=3, force=True)
    assert web.rows("from web.scored") == first
    assert web.column("select distinct splits from web.scored") == [1]
    totals = "select split, shard, ({})::int from web.{} group by all order by all"
    assert web.rows(totals.format("sum(rows) / 2", "scored")) == web.rows(
        totals.format("count(*)", "documents")
    )


def test_an_exception_shows_the_users_lines_and_leaves_the_published_table(web):
    declare(web, SCORED, SCORE)
    web.rebuilt()
    before = web.rows("from web.scored")
    declare(
        web,
        SCORED,
        "import json\ndef parse(t):\n    return json.loads(t)\ndef score(b):\n    parse('x')",
    )
    ran = web.corpus("build")
    assert ran.code == 1
    assert "mine.py:score raised JSONDecodeError" in ran.err
    lines = [line for line in ran.err.splitlines() if "File " in line]
    assert {line.rpartition("/")[2] for line in lines} == {
        'mine.py", line 5, in score',
        'mine.py", line 3, in parse',
    }
    assert "return json.loads(t)" in ran.err
    assert web.rows("from web.scored") == before


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return pa.table({f'n{len(batch)}': [1]})", "change between batches: 'n2' is there only"),
        ("return pa.table({'n': [1 if len(batch) == 5 else 1.5]})", "'n' is int64 and then double"),
        (
            "return pa.table({batch['shard'][0].as_py(): [1]})",
            "The earlier batch is in web.scored train-a",
        ),
        ("return None", "has to return an Arrow batch or table, and gave NoneType"),
        ("return pa.table({'split': ['other']})", "changed `split`"),
        ("return pa.table({'a': [1], 'A': [2]})", "two columns named"),
        ("raise SystemExit(0)", "raised SystemExit"),
    ],
)
@pytest.mark.parametrize("part_rows", [1, 1000])
def test_what_it_must_not_do_fails_the_partition(web, monkeypatch, body, message, part_rows):
    monkeypatch.setattr(row_streams, "_PART_ROWS", part_rows)
    declare(web, SCORED, function(body))
    assert message in failures(web, jobs=2)[0]
    assert "train-b" not in web.status()["web.scored"]["fresh"]


@pytest.mark.parametrize("part_rows", [1, 1000])
def test_a_column_may_be_all_null_in_some_batches_and_partitions(web, monkeypatch, part_rows):
    monkeypatch.setattr(row_streams, "_PART_ROWS", part_rows)
    value = "['x'] if len(batch) == 2 and batch['shard'][0].as_py() == 'train-b' else None"
    more = "[tables.web.t]\nsql = 'select note[1] as note, split from web.scored'\n"
    declare(web, SCORED + more, function(f"return pa.table({{'note': [{value}]}})"))
    web.rebuilt()
    assert web.column("select note from web.scored") == [*[None] * 5, ["x"], *[None] * 3]
    assert loaded("web.t", "note") == [*[None] * 5, "x"]
    assert [list(notes) for notes in loaded("web.scored", "note")] == [*[[]] * 5, ["x"]]


def test_an_empty_partition_does_not_stop_what_follows(web):
    web.write("train/a", "")
    more = """
        [tables.web.top]
        sql = "select score from web.scored where score > 9"
        partitioned = true
        [checks.web.scored.positive]
        expect = "score > 0"
        [sources.good]
        from = "web.scored"
        where = "score > 9"
        clean = {}
        """
    declare(web, SCORED + more, SCORE.replace("    return", "    batch['text'][0]\n    return"))
    assert web.corpus("build", "--partition", "train-a").code == 0
    web.rebuilt()
    assert web.column(
        "select count(*) from web.top union all select count(*) from good.documents"
    ) == [14, 14]
    assert loaded("good.documents", "score", where="score > 15") == [16]
    assert web.rebuilt() == []


def test_only_code_that_it_can_reach_makes_it_stale(web):
    code = "from helpers import FACTOR\nimport pyarrow as pa\ndef twice(n):\n    return {} * n\n"
    code += "def score(batch):\n    return pa.table({{'n': [twice(FACTOR)]}})\n"
    code += "def other():\n    return {}\n"
    web.write("helpers.py", "FACTOR = 1")
    declare(web, SCORED, code.format(2, 0))
    web.rebuilt()
    declare(web, SCORED, "# A comment.\n" + code.format(2, 99))
    assert web.rebuilt() == []
    declare(web, SCORED, code.format(3, 99))
    assert web.status()["web.scored"]["reasons"]["train-a"] == [
        "the function mine.py:score changed"
    ]
    assert (tables_built(web), set(loaded("web.scored", "n"))) == ({"web.scored"}, {3})
    web.write("helpers.py", "FACTOR = 2")
    assert (tables_built(web), set(loaded("web.scored", "n"))) == ({"web.scored"}, {6})


def test_a_function_of_a_package_with_a_file_of_its_own(web):
    web.write("scoring/__init__.py", "")
    web.write(
        "scoring/paths.py", "import pathlib\nFILE = pathlib.Path(__file__).parents[1] / 'w.json'"
    )
    body = "return pa.table({'n': [json.loads(FILE.read_text())]})"
    web.write("scoring/main.py", f"import json\nfrom .paths import FILE\n{function(body)}")
    declare(web, SCORED.replace("mine.py", "scoring.main") + 'files = "w.json"')
    for weight in (1, 22):
        web.write("w.json", json.dumps(weight))
        web.rebuilt()
        assert set(loaded("web.scored", "n")) == {weight}


@pytest.mark.parametrize("is_listed", [True, False])
def test_what_its_file_loads_on_import_is_loaded_again_in_the_same_process(web, is_listed):
    code = "N = int(open('n.txt').read())\n" + function("return pa.table({'n': [N]})")
    declare(web, SCORED + 'files = "n.txt"' * is_listed, code)
    for weight in (1, 22):
        web.write("n.txt", str(weight))
        Corpus().build(force=not is_listed)
        assert set(loaded("web.scored", "n")) == {weight}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def scor(batch): pass", "Did you mean 'scor'?"),
        ("def score(", "SyntaxError"),
        (None, "no such file"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_refused_before_any_work(web, code, message):
    declare(web, SCORED, code)
    ran = web.corpus("build")
    assert (ran.code, "tables.web.scored: " in ran.err, message in ran.err) == (2, True, True)
    assert web.lake.manifests() == []


def test_a_column_that_it_lacks_is_refused_as_soon_as_its_columns_are_known(web):
    declare(web, SCORED + "[tables.web.t]\nsql = 'select scor from web.scored'", SCORE)
    with pytest.raises(DataError, match="has not been built"):
        Corpus().loader("web.t")
    assert 'tables.web.t: Binder Error: Referenced column "scor"' in web.failure()
    ran = web.corpus("build")
    assert (ran.code, "tables.web.t: Binder Error" in ran.err) == (2, True)
    declare(
        web,
        SCORED + "[tables.web.t]\nsql = 'select scor from web.scored'",
        SCORE.replace('"score"', '"scor"'),
    )
    assert web.corpus("build").code == 0


@pytest.mark.parametrize("folder", ["~/lists", "lists[1]"])
def test_files_may_name_any_folder(web, monkeypatch, folder):
    monkeypatch.setenv("HOME", str(web.folder))
    listed = web.write(f"{folder.removeprefix('~/')}/n.txt", "1")
    declare(web, SCORED + f'files = "{folder}"', SCORE)
    web.rebuilt()
    listed.write_text("22")
    assert web.rebuilt()
