"""`encoding` and `encoding_errors` mean the same on every kind."""

import pytest

from corpus_assets import DataError
from corpus_assets.util import decoding
from corpus_assets_tests.inputs.clean import HALVES
from corpus_assets_tests.project import game, read_all

NAME = "Иванов"
FILES = {
    "pgn": (game() + game(White=NAME), "white"),
    "jsonl": (f'{{"text": "a"}}\n{{"text": "{NAME}"}}\n', "text"),
    "text": (f"a\n{NAME}\n", "text"),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "utf-16", "gb18030", "utf-8-sig"])
def test_a_declared_encoding_gives_the_rows_of_utf8(kind, encoding):
    content, column = FILES[kind]
    rows, rejects = read_all(kind, content.encode(encoding), encoding=encoding)
    assert (rows, rejects) == read_all(kind, content)
    assert rows[1][column] == NAME


def test_evaluated_games_take_an_encoding():
    content = "".join(HALVES["fen"])
    assert read_all("fen", content.encode("cp037"), encoding="cp037") == read_all("fen", content)


@pytest.mark.parametrize("kind", FILES)
def test_bad_bytes_follow_encoding_errors(kind):
    content, column = FILES[kind]
    line = content[: content.index(NAME)].count("\n") + 1
    with pytest.raises(DataError, match=f"line {line} has the byte 0xC8, which is not utf-8"):
        read_all(kind, content.encode("cp1251"), encoding="utf-8")
    rows, _ = read_all(kind, content.encode("cp1251"), encoding_errors="replace")
    assert rows[1][column] == NAME.encode("cp1251").decode(errors="replace")


@pytest.mark.parametrize("size", range(1, 12))
def test_chunks_may_end_anywhere(monkeypatch, size):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", size)
    content = "a\r\né🙂\r\r\nb\n"
    for encoding in ("utf-8", "utf-16"):
        rows, _ = read_all("text", content.encode(encoding))
        assert [row["text"] for row in rows] == ["a", "é🙂", "", "b"]
    with pytest.raises(DataError, match="line 5 has the byte 0xFF"):
        read_all("text", content.encode() + b"\xff")


def test_a_tag_read_as_windows_1252_is_warned_of_until_encoding_is_set(project):
    commented = game(moves="1. e4 {très bien}").encode("cp1252")
    project.write("a.pgn", commented + game(White="Dvořák").encode("cp1250") * 2)
    project.declare("a.pgn", tables=["games"])
    (warning,) = project.build()[-2].manifest.warnings
    assert warning.startswith("a.pgn, record 2: a tag is not UTF-8")
    assert "'Dvoøák'. Set `encoding`" in warning
    project.declare("a.pgn", tables=["games"], encoding="cp1250")
    assert project.build()[-2].manifest.warnings == []
    assert project.column("select white from s.games") == [None, "Dvořák", "Dvořák"]


def test_a_users_reader_gets_utf8_if_an_encoding_is_set(project):
    project.write("mine.py", "def read(file):\n    yield {'text': file.read().decode()}\n")
    project.write("a", NAME.encode("cp1251"))
    project.declare("a", kind="python", reader="mine.py:read", encoding="cp1251")
    project.rebuilt()
    assert project.column("select text from s.documents") == [NAME]
