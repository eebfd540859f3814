import io
import random
import re
from itertools import groupby

import pytest
import xxhash

from corpus_assets import ConfigError, DataError
from corpus_assets.text.options import TextOptions
from corpus_assets.text.readers.plain import read_text
from corpus_assets.util.streams import Stream
from corpus_assets_tests.project import read_all

PIECES = [
    "\n",
    "\n",
    "\r",
    "\r\n",
    " ",
    "\t",
    "\u3000",
    "\u2028",
    "\f",
    "\0",
    "a",
    "bc",
    "é",
    "🙂",
    "<",
    "<d>",
]
MODES = [
    {},
    {"keep_linebreaks": True},
    {"sample_by": "paragraph"},
    {"sample_by": "document"},
    {"separator": "<d>"},
    {"separator": "\n\n"},
]


def texts(content, **options):
    return [row["text"] for row in read_all("text", content, **options)[0]]


def in_plain_python(text, sample_by="line", keep_linebreaks=False, separator=None):
    file = io.StringIO(text, newline=None)
    if separator:
        *pieces, last = file.read().split(separator)
        return pieces + [last] * bool(last)
    if sample_by == "document":
        return [file.read()]
    lines = [line if keep_linebreaks else line.removesuffix("\n") for line in file]
    if sample_by == "line":
        return lines
    return [
        "\n".join(run) for has_text, run in groupby(lines, lambda s: bool(s.strip())) if has_text
    ]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_any_chunksize_gives_the_rows_of_plain_python(mode, encoding):
    rng = random.Random(f"{mode}{encoding}")
    declared = {"encoding": encoding} if encoding == "gb18030" else {}
    for _ in range(40):
        text = "".join(rng.choices(PIECES, k=rng.randrange(40)))
        text = text.lstrip("\0")  # UTF-16's mark and a zero are UTF-32's mark
        for chunksize in (1, 2, 3, rng.randint(4, 60), 1 << 20):
            found = texts(text.encode(encoding), chunksize=chunksize, **mode, **declared)
            assert found == in_plain_python(text, **mode), (text, chunksize)


def test_doc_id_is_xxh64_of_the_text_in_both_kinds():
    (row,), _ = read_all("text", "Goeiemôre\n")
    assert row["doc_id"] == int.from_bytes(xxhash.xxh64_digest("Goeiemôre".encode()), signed=True)
    assert read_all("jsonl", '{"text": "Goeiem\\u00f4re"}')[0][0]["doc_id"] == row["doc_id"]
    assert read_all("text", "\n")[0][0]["doc_id"] == 0xEF46DB3751D8E999 - 2**64


@pytest.mark.parametrize("chunksize", [1, 7, 1 << 20])
def test_a_bad_byte_names_its_line(chunksize):
    with pytest.raises(DataError, match=r"line 4 has the byte 0xE9, which is not utf-8.*encoding"):
        texts(b"a\r\nb\r\rcaf\xe9 au lait\n", chunksize=chunksize)


@pytest.mark.parametrize(
    ("errors", "text"),
    [
        ("ignore", "ab"),
        ("replace", "a\ufffdb\ufffd"),
        ("surrogateescape", "a\ufffdb\ufffd"),
        ("backslashreplace", r"a\xffb\xc3"),
    ],
)
def test_encoding_errors(errors, text):
    assert texts(b"a\xffb\xc3", encoding_errors=errors, chunksize=2) == [text]


def test_a_block_of_empty_lines_is_bounded_in_rows():
    blocks = [parse() for parse in read_text(TextOptions(), Stream([b"\n" * 600_000]))]
    assert [block.records for block in blocks] == [262_144, 262_144, 75_712]


def test_features_rename_and_type_the_column(project):
    project.write("a", "1\n -2 \nthree\n4\n")
    project.declare("a", kind="text", features={"label": "int64"})
    project.rebuilt()
    assert project.rows("select record, label from s.documents") == [(1, 1), (2, -2), (4, 4)]
    assert project.rows("select record, reason, raw from s.rejects") == [(3, "bad_value", "three")]


def test_chunksize_makes_nothing_stale_and_other_options_do(project):
    project.write("a", "a\nb\n")
    project.declare("a", kind="text")
    project.rebuilt()
    project.declare("a", kind="text", chunksize=1, language="en")
    assert project.rebuilt() == []
    project.declare("a", kind="text", sample_by="paragraph")
    assert project.rebuilt() == ["s.documents a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_by": "lines"}, "sample_by: unknown value 'lines'. Did you mean 'line'?"),
        ({"encoding": "uft8"}, "unknown encoding"),
        ({"encoding": "hex"}, "unknown encoding"),
        ({"encoding_errors": "repalce"}, "Did you mean 'replace'?"),
        ({"features": {"x": "int"}}, "unknown type 'int'"),
        ({"features": {"split": "string"}}, "another column named 'split'"),
        ({"separator": "x", "sample_by": "document"}, "takes the place of"),
        ({"text_field": "body"}, "unknown key 'text_field'"),
        ({"words": {"sise": 3}}, "sources.s.words: unknown key 'sise'. Did you mean 'size'?"),
        ({"words": {"size": 3, "vocab": "v"}}, "used as it is"),
        ({"tables": ["vocabulary"]}, "unknown table 'vocabulary'"),
    ],
)
def test_wrong_options(project, options, message):
    project.declare("a", kind="text", **options)
    with pytest.raises(ConfigError, match=re.escape(message)):
        project.listing()


@pytest.mark.parametrize("count", [300, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_folder_of_small_files_grouped_by_shards(project, count):
    for number in range(count):
        project.write(f"in/{number % 100}/{number}.txt", f"Document\n{number}")
    project.declare("in", kind="text", sample_by="document", shards=4)
    assert len(project.rebuilt()) == 8
    query = (
        "from s.documents select count(distinct file), min(parse_filename(file, true) = text[10:])"
    )
    assert project.rows(query) == [(count, True)]
    assert project.build() == []


@pytest.mark.parametrize(
    "mode", [{}, {"keep_linebreaks": True}, {"sample_by": "document"}], ids=str
)
def test_real_texts_equal_those_of_datasets(real_data, tmp_path, mode):
    import datasets

    paths = sorted((real_data / "text").iterdir())
    assert len(paths) == 3
    for path in paths:
        options = mode | ({"encoding": "latin-1"} if "johannes" in path.name else {})
        theirs = datasets.Dataset.from_text(str(path), cache_dir=str(tmp_path), **options)
        expected = theirs.to_dict()["text"]
        expected[0] = expected[0].removeprefix("\ufeff")  # `datasets` keeps the mark
        assert texts(path.read_bytes(), **options) == expected
