"""Tables that are kept off the disk give the rows that they would hold."""

import json

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
import tomlkit

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets_tests.project import game, games
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages
from corpus_assets_tests.web.test_parquet import parquet

BOTH = ["clean_documents", "unique_documents"]
MINE = """
import pyarrow as pa
def lengths(batch):
    return pa.table({"n": [len(str(value)) for value in batch.column(1).to_pylist()]})
def keeps(batch):
    return [True] * len(batch)
"""


def pages(first):
    texts = [
        f"Menu\n{page(n % 23)}\nWrite to me{n % 23}@example.org now." for n in range(first, 60)
    ]
    return [text[:70] if n % 7 == 0 else text for n, text in enumerate(texts)]


def declare_text(project, unstored, kind="jsonl", **more):
    stages = {"clean": {"steps": ["c4", "mask"], "mask": ["email"]}, "dedup": {}, "words": {}}
    stages["tokens"] = {"tokenizer": "t.json", "seq_length": 64}
    source = {"kind": kind, "path": "in/", "holdout": {"test": 0.3}, "unstored": unstored}
    config = {
        "sources": {
            "s": source | stages | more,
            "b": {"from": "s.unique_documents", "where": "length(text) % 2 = 0"},
        },
        "tables": {
            "s": {
                "long": {"sql": "from s.clean_documents where record > 9", "partitioned": True},
                "tally": {"sql": "select sum(length(text))::int n from s.unique_documents"},
                "sizes": {"from": "s.unique_documents", "python": "mine.py:lengths"},
            }
        },
        "checks": {"s": {"clean_documents": {"masked": {"expect": "text not like '%@%'"}}}},
    }
    project.write("corpus.toml", tomlkit.dumps(config))


def write_text(project, kind="jsonl"):
    project.write("t.json", byte_tokenizer())
    project.write("mine.py", MINE)
    for name, first in [("a", 0), ("b", 30), ("c", 59)]:
        if kind == "jsonl":
            write_pages(project, f"in/{name}.jsonl", pages(first))
        else:
            more = {"score": [first / 2] * (60 - first)} if first else {}
            project.write(f"in/{name}.parquet", parquet({"text": pages(first), **more}))


def everything(project):
    names = [*BOTH, "duplicates", "tokens", "vocabulary", "long", "tally", "sizes"]
    corpus, tables = Corpus(project.folder), [*(f"s.{name}" for name in names), "b.documents"]
    with corpus.connect() as connection:
        found = {id_: connection.sql(f"from {id_}").to_arrow_table().to_pylist() for id_ in tables}
    for name in BOTH:
        for where in (None, "text like '%zu%' and record % 3 > 0"):
            loader = corpus.loader(f"s.{name}", 1000, order="stored", where=where)
            found[name, where] = [{k: v.tolist() for k, v in batch.items()} for batch in loader]
    assert all(found.values())
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unstored", "kind"),
    [(BOTH, "jsonl"), (BOTH[:1], "jsonl"), (BOTH[1:], "jsonl"), (BOTH, "parquet")],
)
def test_unstored_text_gives_everyone_the_same_rows(project, unstored, kind):
    write_text(project, kind)
    declare_text(project, [], kind)
    project.rebuilt()
    expected, counts = everything(project), project.status()
    declare_text(project, unstored, kind)
    assert {name.split()[0] for name in project.rebuilt()} == {f"s.{name}" for name in unstored}
    assert everything(project) == expected
    project.rebuilt(force=True, jobs=2)
    assert everything(project) == expected
    status = project.status()
    for name in unstored:
        assert not project.parquet_files(name)
        assert status[f"s.{name}"] == counts[f"s.{name}"] | {"bytes": 0}
    assert (project.rebuilt(), project.corpus("verify").code) == ([], 0)

    declare_text(project, [], kind)
    with pytest.raises(duckdb.Error, match="was built with `unstored`"):
        project.rows(f"select count(*) from s.{unstored[0]}")
    with pytest.raises(DataError, match="was built with `unstored`"):
        Corpus().loader(f"s.{unstored[0]}")
    assert {name.split()[0] for name in project.rebuilt()} == {f"s.{name}" for name in unstored}
    assert everything(project) == expected


@pytest.mark.slow
def test_an_unstored_table_keeps_its_asset_its_checks_and_its_commands(project):
    write_text(project)
    declare_text(project, BOTH)
    assert project.corpus("build").code == 0
    checks = project.lake.manifests("s", "clean_documents")[0].checks
    assert list(checks) == ["schema", "counts", "checksums", "masked"]
    assert "The " in project.corpus("show", "s.unique_documents").out
    assert project.corpus("report", "s").code == 0
    assert project.corpus("export", "s.unique_documents", "out", "--format", "jsonl").code == 0
    exported = [json.loads(line) for line in (project.folder / "out/test.jsonl").open()]
    assert exported == project.records("from s.unique_documents where split = 'test'")
    with duckdb.connect(project.lake.root / "catalog.duckdb", read_only=True) as other:
        names = {name for (name,) in other.sql("select view_name from duckdb_views").fetchall()}
    assert names & {"documents", *BOTH} == {"documents"}

    declare_text(project, BOTH, clean={"steps": ["c4"]})
    assert "do not meet `text not like" in project.build()[0].failure


@pytest.mark.slow
def test_rows_are_never_made_from_other_settings_or_files_than_were_built(project):
    write_text(project)
    declare_text(project, BOTH)
    project.rebuilt()
    declare_text(project, BOTH, clean={"steps": ["gopher"]})
    ran = project.corpus("sql", "select count(*) from s.unique_documents")
    assert ran.code == 1
    assert ran.err.splitlines()[-1].startswith("error: s.clean_documents ")
    assert ran.err.endswith("cannot be made again. Run `corpus build`.\n")
    declare_text(project, BOTH)
    write_pages(project, "in/a.jsonl", pages(5))
    assert project.attempt("raw") is project.attempt("documents") is None
    with pytest.raises(DataError, match="is out of date"):
        Corpus().loader("s.unique_documents", allow_stale=True)
    project.rebuilt()
    assert len(Corpus().loader("s.unique_documents")) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"unstored": ["documents"]}, "documents has to be stored. Only clean_documents"),
        ({"unstored": ["clean_document"]}, "Did you mean 'clean_documents'"),
        (
            {"clean": {"steps": ["fasttext"], "fasttext": {"model": "m", "label": "a"}}},
            "fasttext would have to run again",
        ),
    ],
)
def test_what_cannot_be_made_again_is_refused(project, settings, cause):
    project.declare("in/", **{"kind": "jsonl", "unstored": BOTH} | settings)
    with pytest.raises(ConfigError, match=cause):
        Corpus()


def test_a_name_whose_stage_is_off_is_ignored_and_corpus_add_writes_the_key(project):
    write_text(project)
    assert "unstored" not in project.corpus("add", "in/", "--name", "plain").out
    assert "unstored" in project.corpus("add", "in/", "--name", "s", "--tokenizer", "t.json").out
    project.rebuilt()
    assert project.column("select count(*) from s.documents") == [91]


def by_month(project, top=None, **settings):
    for month, count in [("01", 2), ("02", 3), ("03", 4)]:
        project.write(f"2023-{month}.pgn", games(count, month) + game(month, "1. d4", "0-1"))
    project.declare("{month}.pgn", top, months="2023-01..2023-03", **settings)


def destroy(project, name, spared="no month"):
    """Overwrite one column of `games`, so that reading it fails."""
    for path in (path for path in project.parquet_files("games") if spared not in str(path)):
        group, content = pq.read_metadata(path).row_group(0), bytearray(path.read_bytes())
        columns = map(group.column, range(group.num_columns))
        column = next(column for column in columns if column.path_in_schema.startswith(name))
        start, size = column.dictionary_page_offset, column.total_compressed_size
        content[start : start + size] = bytes(size)
        path.write_bytes(content)


@pytest.mark.parametrize(
    "where", ["month = '2023-02'", "month in ('2023-02', '2024')", "month like '%2' and ply >= 0"]
)
def test_a_filter_on_the_month_reads_no_other_partition(project, where):
    by_month(project, tables=["games"])
    project.rebuilt()
    destroy(project, "moves", spared="2023-02")
    with Corpus().connect() as connection:
        query = f"select count(state) from s.positions where {where}"
        assert connection.sql(query).fetchall() == [(10,)]
    ran = project.corpus("sql", "select count(state) from s.positions")
    assert (ran.code, "corpus verify" in ran.err) == (1, True)


def test_a_query_or_a_condition_that_needs_no_board_reads_no_moves(project):
    by_month(project, tables=["games"])
    project.rebuilt()
    destroy(project, "moves")
    assert project.rows("select sum(result), max(ply) from s.positions") == [(6, 2)]
    loader = Corpus().loader("s.positions", where="result = 1", columns=["white_to_move"])
    assert np.concatenate([batch["white_to_move"] for batch in loader]).tolist() == [True] * 18
    with pytest.raises(duckdb.Error):
        project.rows("select max(action) from s.positions")


@pytest.mark.slow
def test_users_tables_and_checks_read_positions_that_are_not_stored(project):
    project.write("mine.py", MINE)
    mine = {
        "late": {"sql": "from s.positions where ply > 0", "partitioned": True},
        "moves": {"sql": "select action, count(*) n from s.positions group by 1"},
        "sizes": {"from": "s.positions", "python": "mine.py:lengths"},
    }
    top = {"tables": {"s": mine}, "checks": {"s": {"positions": {"short": {"expect": "ply < 3"}}}}}
    by_month(project, top)
    project.rebuilt()
    expected = [project.records(f"from s.{name}") for name in mine]
    by_month(project, top, tables=["games"])
    project.rebuilt(force=True)
    assert [project.records(f"from s.{name}") for name in mine] == expected
    assert not project.parquet_files("positions")
    by_month(project, top, tables=["games"], positions={"max_ply": 1})
    project.rebuilt()
    assert project.column("select count(*) from s.late") == [9]


@pytest.mark.parametrize("settings", [{"tables": ["games"]}, {"unstored": ["positions"]}])
def test_an_edit_to_unstored_positions_is_reported_like_any_other(project, settings):
    by_month(project, **settings)
    assert project.rows("select count(*) from s.positions") == [(0,)]
    project.rebuilt()
    assert (project.status()["s.positions"]["rows"], project.parquet_files("positions")) == (30, [])

    project.declare("{month}.pgn", months="2023-01..2023-03", positions={"max_ply": 0}, **settings)
    reasons = project.status()["s.positions"]["reasons"]
    assert reasons["2023-01"] == ["`max_ply` changed from unset to 0"]
    with pytest.raises(DataError, match="Run `corpus build`"):
        Corpus().loader("s.positions")
    assert project.rebuilt() == [f"s.positions 2023-0{month}" for month in (1, 2, 3)]
    assert project.rows("select count(*) from s.positions") == [(12,)]


def test_unstored_rows_that_fail_a_blocking_check_cannot_be_read(project):
    top = {"checks": {"s": {"positions": {"short": {"expect": "ply < 1"}}}}}
    project.write("a.pgn", games(2))
    project.declare("a.pgn", top, tables=["games"])
    assert "do not meet `ply < 1`" in project.failure()
    with pytest.raises(DataError, match="Run `corpus build`"):
        Corpus().loader("s.positions")
