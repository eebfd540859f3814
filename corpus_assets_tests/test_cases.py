"""Each awkward file in cases/ gives the result in its expected.json."""

import json
import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
# These give the second of their two right results.
AMBIGUOUS = ("unmatched_quotes.tsv", "backslash_before_quotes.csv", "header_charset_is_wrong.warc")


def cases_of(folder):
    expected = json.loads((CASES / folder / "expected.json").read_text())
    return [pytest.param(CASES / folder / name, case, id=name) for name, case in expected.items()]


@pytest.mark.parametrize(("path", "case"), cases_of("pgn"))
def test_pgn(project, path, case):
    project.declare(str(path), **case.get("source", {}))
    if "fails" in case:
        assert case["fails"] in project.failure()
        assert project.parquet_files() == []
        return
    project.rebuilt()
    readable = "coalesce(array_to_string([uci(move) for move in moves], ' '), '') as moves"
    rows = project.records(f"select * replace ({readable}) from s.games")
    assert len(rows) == len(case["games"])
    for row, expected in zip(rows, case["games"], strict=True):
        assert {name: row[name] for name in expected} == expected
    assert project.column("select reason from s.rejects") == case["rejects"]


@pytest.mark.parametrize(("path", "case"), cases_of("folders"))
def test_folders(project, path, case):
    shutil.copytree(path, "in")
    project.declare(**case["source"])
    project.rebuilt()
    assert project.records(case["query"]) == case["want"]


@pytest.mark.parametrize(("path", "case"), [*cases_of("text"), *cases_of("csv"), *cases_of("warc")])
def test_text(project, path, case):
    project.declare(str(path), **case["source"])
    case = case["or"] if path.name in AMBIGUOUS else case
    if "fails" in case:
        ran = project.corpus("build")
        assert ran.code != 0
        assert case["fails"] in ran.err
        assert project.parquet_files() == []
        return
    project.rebuilt()
    texts = project.column("select text from s.documents")
    assert texts == case["texts"] if "texts" in case else len(texts) == case["rows"]
    assert project.column("select reason from s.rejects") == case["rejects"]
