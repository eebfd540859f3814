"""Users' text stays text in what other tools open, and a killed export leaves nothing for good."""

import csv
import io
from pathlib import Path

import pytest
from filelock import FileLock
from markdown_it import MarkdownIt

from corpus_assets_tests.project import game

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =A1", "\t=A1"]
CONVERTED = ["007", "1-0", "1/2", "2023-01", "1e5", "MARCH1", "TRUE"]
HARMLESS = ["Ann", 'a,=b"\n=c', "é", "B90", "3 knights"]


def printed(project, query, form):
    project.declare("a.pgn")
    ran = project.corpus("sql", query, "--format", form)
    assert ran.code == 0
    return list(csv.reader(io.StringIO(ran.out))), ran.err


def test_csv_is_exact_and_warns_of_formulas(project):
    for text in FORMULAS + CONVERTED + HARMLESS:
        rows, said = printed(project, f"select -1 as n, $${text}$$ as t, null::varchar as u", "csv")
        assert rows == [["n", "t", "u"], ["-1", text, ""]]
        assert ("--format excel" in said) == (text in FORMULAS)
    assert "formula" in printed(project, 'select 1 as "=A1"', "csv")[1]


def test_in_excel_text_stays_text(project):
    texts = ", ".join(f"$${text}$$" for text in FORMULAS + CONVERTED + HARMLESS)
    query = (
        f'select unnest([{texts}]) as "=t", -1.5 as n, -5::bigint as n, 1234567890123456789 as id'
    )
    (header, *rows), said = printed(project, query, "excel")
    assert (header[0], said) == ("\ufeff'=t", "")
    assert [row[0] for row in rows] == [f"'{text}" for text in FORMULAS + CONVERTED] + HARMLESS
    assert rows[0][1:] == ["-1.5", "-5", "'1234567890123456789"]


@pytest.mark.parametrize("name", ["![x](y) *a* <b>_c_", "`a`|``[b](c)"])
def test_a_card_shows_file_names_as_they_are(project, name):
    project.write(f"in/{name}.pgn", game())
    project.declare("in")
    project.rebuilt()
    assert project.corpus("export", "s.games", "out", "--format", "huggingface").code == 0
    tokens = MarkdownIt().enable("table").parse(Path("out/README.md").read_text())
    cells = [[(c.type, c.content) for c in token.children or ()] for token in tokens]
    assert [("code_inline", f"in/{name}.pgn")] in cells


@pytest.mark.slow
def test_the_next_export_clears_what_killed_ones_left(project):
    project.write("a.pgn", game())
    project.declare("a.pgn")
    project.rebuilt()
    kill = "import os; from pathlib import Path; from corpus_assets.exports.folders import becoming"
    for target in ("out", "other"):
        project.python(f"{kill}; b = becoming(Path('{target}'), False); b.__enter__(); os._exit(1)")
    for name in ("old/mine", "new/half", "corpus-export.lock"):
        project.write(f".kept-swapping/{name}", "killed between the two renames")
    project.write(".out-personal/notes", "not ours")
    assert len(list(Path().glob(".*-*"))) == 4
    with FileLock(project.write(".busy-underway/corpus-export.lock", "")):
        assert project.corpus("export", "s.games", "out", "--format", "pgn").code == 0
    assert sorted(map(str, Path().glob(".*-*"))) == [".busy-underway", ".out-personal"]
    assert Path("kept/mine").exists()
