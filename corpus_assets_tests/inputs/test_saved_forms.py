"""However a file was saved, packed or named, it gives the rows of the clean one."""

import bz2
import gzip
import lzma
import os
from datetime import datetime

import pytest
import zstandard

from corpus_assets_tests.chess.reference import only_game
from corpus_assets_tests.inputs.clean import HALVES, SUFFIX, TABLE
from corpus_assets_tests.project import game, read_all


def each(save):
    """Both halves saved by themselves, then joined as `cat` would."""
    return lambda halves: b"".join(map(save, halves))


FORMS = {
    "marks": each(lambda text: text.encode("utf-8-sig")),
    "utf-16": each(lambda text: text.encode("utf-16")),
    "utf-16-be": each(lambda text: f"\ufeff{text}".encode("utf-16-be")),
    "utf-16 without a mark": each(lambda text: text.encode("utf-16-le")),
    "utf-16-be without a mark": each(lambda text: text.encode("utf-16-be")),
    "utf-32": each(lambda text: text.encode("utf-32")),
    "crlf": each(lambda text: text.replace("\n", "\r\n").encode()),
    "cr": each(lambda text: text.replace("\n", "\r").encode()),
    "notepad": each(lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-16"))),
    "no last break": lambda halves: "".join(halves).rstrip().encode(),
    **{
        module.__name__: each(lambda text, module=module: module.compress(text.encode()))
        for module in (gzip, bz2, lzma, zstandard)
    },
    "packed twice": each(lambda text: gzip.compress(zstandard.compress(text.encode()))),
}
NAMES = [
    *(
        "UPPER",
        "two  spaces ",
        'it\'s "quoted"',
        "[a-z]{1}(2)",
        "100%25 %s",
        "caf\u00e9 cafe\u0301",
    ),
    *(
        "a|b,c...d",
        "star*?",
        "back\\slash\\x80",
        "-dash",
        "line\nbreak\x1b[31m",
        "'); drop view x; --",
    ),
    os.fsdecode(b"latin \xe9"),
    "long" * 60,
]


@pytest.mark.parametrize("kind", HALVES)
def test_forms_and_names(project, kind):
    files = {"clean": "".join(HALVES[kind]).encode()}
    files |= {name: save(HALVES[kind]) for name, save in FORMS.items()}
    names = [f"{name}.{SUFFIX[kind]}" for name in files] + [
        f"{n}.{SUFFIX[kind].upper()}" for n in NAMES
    ]
    for name, content in zip(names, [*files.values(), *[files["clean"]] * len(NAMES)], strict=True):
        project.write(f"in [1]/{name}", content)
    project.declare("in [1]", kind=kind, shards=1)
    project.rebuilt()
    by_file = {}
    for file, *row in project.rows(f"select file, * exclude (file) from s.{TABLE[kind]}"):
        by_file.setdefault(file.removeprefix("in [1]/"), []).append(row)
    clean = by_file[names[0]]
    assert len(clean) >= 4
    assert by_file == {os.fsencode(name).decode(errors="backslashreplace"): clean for name in names}
    assert project.rebuilt() == []


@pytest.mark.dagster
@pytest.mark.slow
def test_each_name_as_a_partition_in_dagster(project):
    for name in NAMES:
        project.write(f"in/{name}.txt", name.encode(errors="replace").replace(b"\n", b" "))
    project.declare("in", kind="text")
    ran = project.corpus("build")
    assert (ran.code, "\x1b" in ran.err) == (0, False)
    assert project.rows("select count(*), count(distinct shard) from s.documents") == [
        (len(NAMES),) * 2
    ]
    assert project.corpus("verify")[::2] == (0, "")


def test_a_name_that_is_not_utf8_can_be_added(project):
    project.write(NAMES[-2] + ".pgn", game())
    assert project.corpus("add", NAMES[-2] + ".pgn", "--name", "s").code == 0
    project.rebuilt()
    assert project.column("select file from s.games") == ["latin \\xe9.pgn"]


@pytest.mark.parametrize(
    "date",
    [
        *("2024-03-14", "2024/3/14", " 2024.03.14 ", "20240314", "14.03.2024", "3/14/2024"),
        *("14 March 2024", "March 14th, 2024", "Thu 14 Mar 2024", "2024-03-14T00:00:00Z"),
    ],
)
@pytest.mark.parametrize("time", ["21:05:00", "21:05", "21.05", "9:05 PM", "21h05", "21:05:00 UTC"])
def test_dates_and_times(date, time):
    row = only_game(game(Date=date, Time=time))
    assert row == only_game(game(Date="2024.03.14", Time="21:05:00")) | {"tags": row["tags"]}
    assert row["played_at"] == datetime(2024, 3, 14, 21, 5)


@pytest.mark.parametrize(
    "date", ["2024", "March 2024", "2024.03.??", "14.03.24", "31.31.2024", "9" * 99]
)
def test_what_is_no_whole_date_is_null(date):
    assert only_game(game(Date=date))["played_at"] is None


def test_an_ambiguous_date_names_its_place_and_the_setting(project):
    project.write("a.pgn", game(Date="25.12.2020") + game(Date="01.02.2020") * 2)
    project.declare("a.pgn")
    err = project.corpus("build").err
    assert "a.pgn, record 2: the date '01.02.2020' has two readings" in err
    assert err.count("date_order") == 1
    months = "select month(played_at) from s.games"
    assert project.column(months) == [12, None, None]
    for order, month in [("dmy", 2), ("mdy", 1)]:
        project.declare("a.pgn", date_order=order)
        assert project.build()[0].manifest.warnings == []
        assert project.column(months) == [12, month, month]


def test_a_clock_with_a_decimal_comma():
    assert only_game(game(moves="1. e4 {[%clk 0:00:09,75]}"))["clocks_ms"] == [9750]


@pytest.mark.parametrize("opening", ["{ never closed", "(1... c5"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_games_without_tags_outlive_an_unclosed_bracket(opening, line_break):
    text = f"1. e4 {opening} 1-0\n\n" + "1. d4 {as in\n\n1. c4 e6} d5 0-1\n\n" * 3
    rows, rejects = read_all("pgn", text.replace("\n", line_break))
    assert ([row["plies"] for row in rows], rejects) == ([2] * 3, [(1, "truncated")])


@pytest.mark.parametrize("line_break", ["\r\n", "\r", "\n\ufeff"])
def test_corpus_toml(project, line_break):
    project.write("a", game())
    project.write("corpus.toml", line_break.join(["\ufeff[sources.s]", "kind='pgn'", "path = 'a'"]))
    assert project.rebuilt()[-1] == "s.positions a"
