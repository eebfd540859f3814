"""CSV files as spreadsheets save them, and the typed columns of CSV and JSON Lines."""

import csv
import io
import json
import re
import time
from datetime import date, datetime

import pytest

from corpus_assets import DataError
from corpus_assets_tests.project import read_all
from corpus_assets_tests.web.pages import declare_all, page, write_pages

HEADER = ["id", "text", "url", "score"]
ROWS = [["1", 'Said "hi", twice; then\nleft.', "http://a", "0.5"], ["2", "Café\t|", "", ""]]


def saved(rows=(HEADER, *ROWS), **dialect):
    csv.writer(file := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return file.getvalue()


def cells(content, **options):
    rows, rejects = read_all("csv", content, **options)
    return [{k: v for k, v in row.items() if k != "doc_id"} for row in rows], rejects


FORMS = {
    "clean": saved(),
    "semicolons": saved(delimiter=";").replace("0.5", "0,5"),
    "tabs": saved(delimiter="\t"),
    "bom and crlf": "\ufeff" + saved().replace("\n", "\r\n"),
    "lone cr": saved().replace("\n", "\r"),
    "utf-16": saved(delimiter="\t").encode("utf-16"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "empty rows": saved([[], HEADER, [""] * 4, ROWS[0], [" "], ROWS[1], [""] * 4]),
    "title": saved([["Pages, by id", "", "", ""], [], HEADER, *ROWS], delimiter=";"),
    "bare title": "Export of 2024, all pages\n" + saved(),
    "excel's hint": "sep=|\n" + saved(delimiter="|"),
    "trailing cells": saved([[*row, ""] for row in (HEADER, *ROWS)]),
    "header again": saved([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "other case": saved([["id", " Text", "URL", "SCORE"], *ROWS]),
    "spaces": saved()
    .replace("1,", "1, ")
    .replace("a,", "a, ")
    .replace("id,text,url,", "id, text, url, "),
    "no last line end": saved()[:-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_rows_of_the_clean_one(form):
    own = {"timestamp": None, "text": ROWS[0][1], "url": "http://a", "score": 0.5}
    first = own | {"meta": '{"id":"1"}', "record": 1}
    last = own | {"text": "Café\t|", "url": None, "score": None, "meta": '{"id":"2"}', "record": 2}
    assert cells(FORMS[form], columns={"score": "double"}) == ([first, last], [])
    rows, _ = cells(FORMS[form], tables=["records"])
    assert [list(row.values())[:2] for row in rows] == [row[:2] for row in ROWS]


@pytest.mark.parametrize("title", ["", "My pages\n"])
def test_one_column_is_not_split_at_its_commas(title):
    rows, rejects = cells(title + "text\nOne, two\nThree\n")
    assert ([row["text"] for row in rows], rejects) == (["One, two", "Three"], [])


@pytest.mark.parametrize(
    ("content", "first", "warning"),
    [
        (",review\n0,good\n1,bad\n", {"column_1": "0", "review": "good"}, False),
        ("Exported,2024,\nid,name,age\n1,a,2\n", {"id": "1", "name": "a", "age": "2"}, True),
        ("Sales, Q1\nid,name\n1,a\n", {"id": "1", "name": "a"}, None),
    ],
)
def test_rows_above_the_header_never_go_unsaid(project, content, first, warning):
    project.write("a.csv", content)
    settings = {"header_row": 2} if warning is None else {}
    project.declare("a.csv", kind="csv", tables=["records"], **settings)
    assert bool(project.build()[-1].manifest.warnings) == bool(warning)
    assert (
        project.records("select * exclude (file, record, split, shard) from s.records")[0] == first
    )


@pytest.mark.parametrize(
    "content",
    [
        "1,good,0.5\n2,bad,1\n",
        "ham\tSee you\nspam\tWin now\nham\tLater\n",
        "1,2,Wall Street\n3,4,Oil\n",
        "2024-01-02;a\n2024-01-03;b\n",
        "https://a.org,first\nhttps://b.org,\n",
        "7,\n8,b\n9,\n",
        "1,NA,good\n2,3.5,bad\n",
        "1\t\\N\tgood\n2\t3.5\tbad\n",
        "0,A fine film,1\n1,Too long,0\n",
        "img/001.jpg\tA dog runs\nimg/002.jpg\tA cat sits\n",
        "3f2a9c1e-1b2c-4d5e,Hello\n9f2a9c1e-77aa-0d5e,Bye\n",
        "2024-01-02 03:04:05 UTC,a\n2024-01-03 03:04:05 UTC,b\n",
        "ann@a.org,Ann\nbo@b.org,Bo\n",
        "2019,a\n2020,b\n",
        "1,the only row\n",
    ],
)
def test_a_file_without_a_header_does_not_lose_its_first_row(content):
    with pytest.raises(DataError, match=r"may be data and not a header.*header_row = 0"):
        cells(content, tables=["records"])
    rows, rejects = cells(content, tables=["records"], header_row=0)
    firsts = [re.split("[,;\t]", line)[0] for line in content.splitlines()]
    assert ([row["column_1"] for row in rows], rejects) == (firsts, [])
    assert sum(map(len, cells(content, tables=["records"], header_row=1))) == len(firsts) - 1


@pytest.mark.parametrize(
    "content",
    [
        "0,1,2,label\n5,6,7,a\n",
        ",0\n0,0.5\n",
        "land,2022,2020\nChad,5,6\n",
        "land,1/22/20,1/23/20\nChad,5,6\n",
        "question,1,2,3\nWhy?,5,6,7\n",
        "step,25%,50%\nread,5,6\n",
        "word,count\nword,5\n",
        "word,tag\n" + "the,DET\n" * 30 + "word,NOUN\n",
        "q,a\nx,y\n\ufeffq,a\n",
    ],
)
def test_a_header_may_have_numbers_and_names_that_come_again(content):
    row = cells(content, tables=["records"])[0][0]
    assert list(row.values())[:2] == content.splitlines()[1].split(",")[:2]


def test_without_a_header_most_rows_say_how_many_columns_there_are():
    rows, rejects = cells("# made by hand\n1,a\n2,b\n", text_field="column_2", header_row=0)
    assert ([row["text"] for row in rows], rejects) == (["a", "b"], [(1, "bad_csv")])


def test_only_a_blank_file_may_lack_the_row_of_its_header():
    assert cells('\n""\n') == ([], [])
    with pytest.raises(DataError, match="row 5 cannot be read as the header"):
        cells("a,b\n1,2\n", tables=["records"], header_row=5)


def test_corpus_add_finds_that_a_file_has_no_header(project):
    project.write("a.csv", "1,good\n2,bad\n")
    assert "header_row = 0" in (added := project.corpus("add", "a.csv")).out + added.err
    assert project.corpus("build").code == 0
    assert project.rows("select column_2 from a.records") == [("good",), ("bad",)]


def test_a_point_that_may_mark_thousands_is_rejected():
    content = "text;n;x\na;1.000;1\nb;1;1.250\nc;2;2,5\n"
    rows, rejects = cells(content, columns={"n": "int", "x": "double"})
    assert ([row["x"] for row in rows], rejects) == ([2.5], [(1, "bad_value"), (2, "bad_value")])


def test_a_date_is_read_unless_its_month_is_in_doubt():
    clear = ["2024-03-02", "2024/3/2", "02.03.2024", "2 March 2024", "Mar 2 2024"]
    content = "\n".join(["day", *clear, "02/03/2024", "03.13.2024", "March 2024", "45376"])
    rows, rejects = cells(content, tables=["records"], columns={"day": "date"})
    assert [row["day"] for row in rows] == [date(2024, 3, 2)] * 5
    assert rejects == [(record, "bad_value") for record in (6, 7, 8, 9)]


def test_the_name_of_a_zone_means_the_same_on_any_machine(project, monkeypatch):
    project.write("a.csv", "text,at\na,2 March 2024 10:00 CET\nb,2 March 2024 10:00 +0200\n")
    project.declare("a.csv", kind="csv", columns={"at": "timestamp"})
    try:
        with monkeypatch.context() as patched:
            patched.setenv("TZ", "CET-1")
            time.tzset()
            project.rebuilt()
    finally:
        time.tzset()
    assert project.column('select hour("at") from s.documents') == [9, 8]


TEN = datetime(2024, 3, 2, 10)
SPELLINGS = [
    *(
        (kind, None, "NA|NULL|null|\\N|None|<NA>|NaT|#N/A|N/A")
        for kind in ("int", "double", "bool", "date")
    ),
    ("int", None, "NaN|nan"),
    ("timestamp", None, "0000-00-00 00:00:00"),
    ("string", None, "\\N"),
    ("string", "NA", "NA"),
    ("bool", True, "t|T|TRUE|True|1|1.0|yes|Y|on"),
    ("bool", False, "f|F|FALSE|0|0.0|No|n|off"),
    ("int", 1_500_000, "1.5e+06|1500000.0"),
    ("double", float("-inf"), "-Inf|-Infinity|-inf"),
    ("timestamp", TEN, "2024-03-02 10:00:00 UTC|2024-03-02 11:00:00+01|2024-03-02T10:00:00.000Z"),
    ("timestamp", TEN, "2024-03-02 11:00:00.0000000 +01:00|2024-03-02 02:00:00.000 -0800"),
    ("timestamp", TEN, "2024-03-02 11:00:00 CET|2024-03-02 11:00:00.000 Europe/Paris"),
    ("timestamp", TEN, "2024-03-02 10:00:00 +0000 UTC|Mar  2 2024 10:00AM|2024-03-02 10:00:00 GMT"),
    ("timestamp", TEN, "Sat Mar 02 2024 11:00:00 GMT+0100 (CET)|1709373600000|20240302100000"),
    ("timestamp", datetime(2023, 11, 26, 15, 6, 40), "1701011200000"),
    ("date", TEN.date(), "2024-03-02 00:00:00+01:00|2024-03-02T23:00:00-05:00|2024-03-02"),
    ("int", 100_000, "1e5|1.0e5"),
    ("timestamp", datetime(9999, 12, 31), "9999-12-31 00:00:00 UTC"),
]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_values_as_databases_r_and_pandas_write_them(kind):
    for declared, value, spellings in SPELLINGS:
        if (kind, declared) == ("jsonl", "string"):
            continue
        given = [{"text": "a", "v": spelt} for spelt in spellings.split("|")]
        content = (
            saved([given[0], *map(dict.values, given)]) if kind == "csv" else json.dumps(given)
        )
        rows, _ = read_all(kind, content, columns={"v": declared})
        assert [row["v"] for row in rows] == [value] * len(given), spellings


@pytest.mark.parametrize(
    ("declared", "spellings"),
    [
        ("int", "1.5e+00|1.23457E+05|1e+30"),
        ("bool", "2|maybe"),
        (
            "timestamp",
            "2024-03-02 10:00 IST|2024-03-02 10:00 Mars/Base|2024-13-02|1709373600|202403021000",
        ),
    ],
)
def test_a_value_in_doubt_is_rejected(declared, spellings):
    content = "v\n" + spellings.replace("|", "\n")
    assert cells(content, tables=["records"], columns={"v": declared})[0] == []


STRAY = [
    ['"We leave, he said.', "Nobody answered.", 'Then we stay."', "The end."],
    ['"We leave', "", 'He said "no" twice', "The end."],
    ["A start.", '"Never closed', "The end."],
    ['"Hi" she said', "The end."],
    ['"Hi"', 'She said "no"'],
    ['A 5" disk', '"Hi"'],
]


@pytest.mark.parametrize("texts", STRAY)
@pytest.mark.parametrize("settings", [{}, {"tables": ["records"]}])
def test_stray_quotes_name_the_key_that_reads_them(texts, settings):
    content = "id\ttext\n" + "".join(
        f"{n}\t{text}\n" if text else "\n" for n, text in enumerate(texts)
    )
    with pytest.raises(DataError, match="set quoted = false"):
        cells(content, **settings)
    assert [r["text"] for r in cells(content, quoted=False, **settings)[0]] == [
        *filter(None, texts)
    ]


def test_stray_quotes_that_would_join_two_cells_name_the_key():
    with pytest.raises(DataError, match="set quoted = false"):
        cells('text\treply\n"Who is it\tMe"\n')


def test_between_tabs_a_decimal_comma_counts_unless_it_may_mark_thousands():
    def numbers(*spelt):
        content = saved([["text", "v"], *(["a", own] for own in spelt)], delimiter="\t")
        return [row["v"] for row in cells(content, columns={"v": "double"})[0]]

    assert numbers("0,5", "1,250") == [0.5, 1.25]
    assert numbers("1,250", "2.125") == [2.125]


def test_lines_that_look_like_rows_are_never_joined_in_silence(project):
    content = 'id,text\n1,"a\n2,b"\n'
    with pytest.raises(DataError, match=r"lines 2 to 3: .* If not, set quoted = true"):
        cells(content)
    assert cells(content, quoted=True)[0][0]["text"] == "a\n2,b"
    assert cells('id,text\n1,"Ann,\nwell, bye,\nBo"\n')[0][0]["text"] == "Ann,\nwell, bye,\nBo"
    project.write("a.csv", content + '3,"c,d"\n')  # This row shows that quotes enclose cells.
    project.declare("a.csv", kind="csv")
    assert "lines 2 to 3" in project.build()[-1].manifest.warnings[0]


@pytest.mark.parametrize("text", ['Said "yes", then left', '5"', 'a",b', '"', 'x\n"y"\\', '""a'])
@pytest.mark.parametrize("settings", [{}, {"tables": ["records"]}])
def test_sparks_backslashes(text, settings):
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    content = f'id,text\n1,"{escaped}"\n2,C:\\new\\\n3,"a, b"\n'
    with pytest.raises(DataError, match="set escape = "):
        cells(content, **settings)
    assert [r["text"] for r in cells(content, escape="\\", **settings)[0]] == [
        text,
        "C:\\new\\",
        "a, b",
    ]


def test_a_backslash_before_an_ordinary_quote_is_text():
    texts = ["a, C:\\", json.dumps({"k": 'a "b", c'})]
    assert [row["text"] for row in cells(saved([["text"], *zip(texts)]))[0]] == texts


def test_bad_rows_are_rejects_and_shift_no_others():
    content = 'text,n\na,1\nb\nc,2,3\n"d"e,4\n,5\nf,x\ng,+6.0\n'
    rows, rejects = cells(content, columns={"n": "int8"})
    assert [(row["text"], row["n"], row["record"]) for row in rows] == [("a", 1, 1), ("g", 6, 7)]
    reasons = ["bad_csv"] * 3 + ["missing_text", "bad_value"]
    assert rejects == list(enumerate(reasons, 2))
    assert cells('text\tn\n"d"e\t4\n', quoted=False)[0][0]["text"] == '"d"e'


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        ('text\na\n"never\nclosed', {}, "row from line 3 is never closed"),
        ("title,body\na,b\n", {}, "unknown column 'text'"),
        ("text\na\n", {"columns": {"n": "int"}}, "for `columns`"),
        ("text\nCafé au lait\n".encode("cp1252"), {}, "line 2 has the byte 0xE9"),
        ("text\n" + "a" * 99, {"max_record_bytes": 50}, "max_record_bytes"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(project, content, settings, cause):
    project.write("a.csv", content)
    project.declare("a.csv", kind="csv", **settings)
    assert "a.csv" in (failure := project.failure())
    assert cause in failure


def test_corpus_add_finds_the_text_or_takes_records(project):
    project.write("a.csv", FORMS["title"].encode("cp1252"))
    project.write("b.tsv", "title\tContent\na\tb\n")
    project.write("c.csv", "name,elo\nAnn,2100\n")
    project.write("d.csv", "text,n\n")
    for name in ("a.csv", "b.tsv", "c.csv", "d.csv"):
        assert project.corpus("add", name).code == 0
    project.rebuilt()
    assert project.column("select text from a.documents")[0] == ROWS[0][1]
    assert project.rows("select text, meta from b.documents") == [("b", '{"title":"a"}')]
    assert project.rows("select name, elo from c.records") == [("Ann", "2100")]
    assert project.status()["d.documents"]["rows"] == 0


def test_json_columns_are_typed_and_the_rest_is_meta():
    good = {"text": "a", "n": "3", "on": True, "day": "2024-02-29", "at": "2024-01-01T01:00+01:00"}
    records = [good | {"v": [1, 2.5], "split": "x", "k": 1}, {"text": "b"}, {"text": "c", "n": 1.5}]
    types = {"n": "BIGINT", "on": "bool", "day": "date", "at": "timestamp", "v": "double[]"}
    content = "".join(json.dumps(record) + "\n" for record in records)
    (first, second), rejects = read_all("jsonl", content, columns=types | {"split": "string"})
    typed = [3, True, date(2024, 2, 29), datetime(2024, 1, 1), [1, 2.5], "x", '{"k": 1}']
    assert [first[name] for name in (*types, "split_", "meta")] == typed
    assert [second[name] for name in (*types, "meta")] == [None] * 6
    assert rejects == [(3, "bad_value")]


def test_json_text_of_several_fields_and_records():
    content = '{"q": "Why?", "a": ["x", 2], "k": 1}\n{"q": "How?"}\n[1]\n{"q": "[1]", "a": 4}\n'
    rows, rejects = read_all("jsonl", content, text_field=["q", "a"])
    assert [(r["text"], r["meta"]) for r in rows] == [("Why?\nx\n2", '{"k": 1}'), ("[1]\n4", None)]
    assert rejects == [(2, "missing_text"), (3, "bad_json")]
    rows, _ = read_all("jsonl", content, tables=["records"], columns={"a": "string"})
    assert rows[0] == {"a": '["x", 2]', "q": "Why?", "k": 1, "record": 1}
    assert (
        read_all("jsonl", '{"\\ud800": "\\ud800"}', tables=["records"])[0][0]["\ufffd"] == "\ufffd"
    )


def test_a_column_can_be_declared_and_taken_back(project):
    write_pages(project, "a", [{"text": page(0), "n": 1}])
    for columns, expected in [({}, '{"n": 1}'), ({"n": "int"}, None), ({}, '{"n": 1}')]:
        project.declare("a", kind="jsonl", columns=columns, clean={}, dedup={})
        project.rebuilt()
        (row,) = project.records("from s.unique_documents")
        assert (row["meta"], row.get("n")) == (expected, 1 if columns else None)


def test_an_export_read_back_gives_the_same_documents(project):
    first = {"text": page(0) + "\nMenu", "url": "u", "n": 2, "é": {"a": [1.50]}, "meta": "own"}
    write_pages(project, "a", [first, page(1)])
    source = {"path": "a", "columns": {"n": "int"}, "clean": {}}
    declare_all(project, s=source)
    project.rebuilt()
    assert project.corpus("export", "s.clean_documents", "out", "--format", "jsonl").code == 0
    declare_all(project, s=source, t={"path": "out/", "columns": {"n": "int"}}, u={"path": "out/"})
    project.rebuilt()
    query = "select doc_id, text, url, timestamp, meta, n from "
    assert project.rows(query + "t.documents") == project.rows(query + "s.clean_documents")
    with_column, without = project.column("select meta from u.documents")
    assert (json.loads(with_column), without) == ({"é": {"a": [1.5]}, "meta": "own", "n": 2}, None)
