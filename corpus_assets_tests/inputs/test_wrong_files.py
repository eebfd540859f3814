"""Files that are not what they should be, or far larger or deeper."""

import gzip
import itertools

import pytest

from corpus_assets.domains import domains
from corpus_assets.errors import DataError
from corpus_assets.util.streams import Stream
from corpus_assets_tests.inputs.clean import HALVES, TABLE
from corpus_assets_tests.project import game, read_all

PAGE = b"\n<!DOCTYPE html>\n<html><title>502 Bad Gateway</title></html>\n"
STAND_INS = {
    PAGE: "an HTML page",
    gzip.compress(PAGE): "an HTML page",
    b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n": "a Git LFS pointer",
    b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>': "a server's error",
    b"404: Not Found": "a server's error",
    b"7z\xbc\xaf\x27\x1c\0\4": "a 7z archive",
}


@pytest.mark.parametrize("kind", HALVES)
def test_each_has_its_own_error(project, kind):
    project.declare("data", kind=kind)
    assert project.failure().startswith("data: there is no such file")
    for content, message in STAND_INS.items():
        project.write("data", content)
        assert project.failure().startswith(f"data: this is {message}")
    for other in sorted(HALVES.keys() - {kind, "text"}) if kind != "text" else ():
        project.write("data", HALVES[other][0])
        assert f'looks like kind = "{other}"' in project.failure()
    assert project.parquet_files() == []
    project.write("data", "")
    assert project.build()[1].manifest.warnings == ["data is empty."]


def test_a_broken_link_is_not_passed_over(project):
    project.write("in/a.pgn", game())
    (project.folder / "in/b.pgn").symlink_to("nowhere")
    project.declare("in/*.pgn")
    assert project.failure().startswith("in/b.pgn: there is no such file")


@pytest.mark.parametrize(("name", "options"), [("a.HTML", {}), ("a.txt", {"allow_html": True})])
def test_pages_can_be_the_text(project, name, options):
    project.write(name, PAGE)
    project.declare(name, kind="text", sample_by="document", **options)
    project.rebuilt()
    assert project.column("select text from s.documents") == [PAGE.decode()]


STARTS = {"pgn": '[Event "x"]\n\n1. e4 {', "fen": "1 1\n", "jsonl": '{"text": "', "text": ""}
ENDS = {"pgn": "} *", "fen": ";a1a2;0", "jsonl": '"}', "text": ""}


@pytest.mark.parametrize("kind", HALVES)
def test_a_record_without_an_end_is_refused_after_little_more_than_the_limit(kind):
    options, taken = domains().kinds[kind].options(), itertools.count()
    endless = (b"x" * (1 << 20) for _ in taken)
    read = domains().kinds[kind].tables(options)[0].method.read
    with pytest.raises(
        DataError, match=f"longer than max_record_bytes = {options.max_record_bytes:,}"
    ):
        list(read(Stream(itertools.chain([STARTS[kind].encode()], endless)), None))
    assert next(taken) <= (options.max_record_bytes >> 20) + 12


@pytest.mark.parametrize("kind", HALVES)
@pytest.mark.parametrize("size", [1000, 20 << 20])
def test_the_limit_is_exact_and_adjustable(project, kind, size):
    record = STARTS[kind].ljust(size - len(ENDS[kind]), "x") + ENDS[kind]
    project.write("a", f"{HALVES[kind][0]}{record}\n{HALVES[kind][1]}")
    project.declare("a", kind=kind, max_record_bytes=size - 1)
    place = {"pgn": f"the game at byte {len(HALVES[kind][0].encode())}", "text": "record 4"}
    assert project.failure().startswith(f"a: {place.get(kind, 'record 3')}")
    project.declare("a", kind=kind, max_record_bytes=size)
    project.rebuilt()
    assert project.column(f"select count(*) from s.{TABLE[kind]}") == [7 if kind == "text" else 5]


def test_json_nesting(project):
    lines = (
        f'{{"text": "{n}", "a": {"[" * (n - 1)}{"]" * (n - 1)}}}\n' for n in (1000, 1001, 10**6)
    )
    project.write("a", "".join(lines))
    project.declare("a", kind="jsonl")
    project.rebuilt()
    assert project.column("select text from s.documents") == ["1000"]
    assert (
        project.column("select detail from s.rejects")
        == ["it is nested deeper than max_nesting = 1,000"] * 2
    )
    project.declare("a", kind="jsonl", max_nesting=10**6)
    project.rebuilt()
    assert project.column("select count(*) from s.documents") == [3]


def test_variations_nest_without_limit():
    rows, rejects = read_all("pgn", game(moves="1. e4 " + "(1. d4 " * 10**6 + ")" * 10**6 + " e5"))
    assert ([row["plies"] for row in rows], rejects) == ([2], [])


def test_a_config_that_nests_too_deep(project):
    project.write("corpus.toml", "lake = " + "[" * 10_000)
    ran = project.corpus("status")
    assert (ran.code, "corpus.toml nests its brackets too deep" in ran.err) == (2, True)


def test_tags_and_moves_reach_no_terminal_as_codes(project):
    code = "\x1b]0;title\x07\x9b2J[bold]"
    project.write("a.pgn", game(code) + game(moves="1. e\x9b4") + f'[Event "{code}')
    project.declare("a.pgn")
    query = "select event from s.games union all select raw || detail from s.rejects"
    for arguments in (
        ["build"],
        ["status"],
        ["sql", query],
        ["sql", "select event::int from s.games"],
    ):
        ran = project.corpus(*arguments)
        assert not {"\x1b", "\x07", "\x9b"} & set(ran.out + ran.err), arguments
    assert code in project.corpus("sql", query, "--format", "csv").out
