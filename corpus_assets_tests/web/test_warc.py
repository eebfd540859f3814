"""Crawls as sources. warcio writes the files, and reads the real ones for comparison."""

import gzip
import io
import re
import sys

import pytest
from warcio import ArchiveIterator, StatusAndHeaders, WARCWriter

from corpus_assets_tests.web.pages import page


def html(text):
    lines = "".join(f"<p>{line}</p>" for line in text.splitlines())
    return f"<html><body><nav><a href='/'>Menu</a></nav><article>{lines}</article></body></html>"


def record(body, url="http://a/", kind="response", status="200 OK", **headers):
    writer = WARCWriter(file := io.BytesIO(), gzip=False)
    given = {"Content-Type": "text/html"} | {k.replace("_", "-"): v for k, v in headers.items()}
    http = StatusAndHeaders(status, given.items(), "HTTP/1.1") if kind == "response" else None
    content = body.encode() if isinstance(body, str) else body
    writer.write_record(
        writer.create_warc_record(url, kind, io.BytesIO(content), len(content), http_headers=http)
    )
    return file.getvalue()


def crawl(*texts):
    return b"".join(gzip.compress(record(html(t), f"http://a/{n}")) for n, t in enumerate(texts))


def built(project, content, **settings):
    project.write("a.warc", content)
    project.declare("a.warc", kind="warc", **settings)
    project.rebuilt()
    texts = project.column("select text from s.documents")
    return texts, project.rows("select record, reason from s.rejects")


def test_pages_become_rows_and_all_else_is_counted(project):
    body = html("Packed é").encode()
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed := gzip.compress(body)), packed)
    records = [
        record("", kind="metadata"),
        record(
            html("Привет, мир").encode("cp1251"), Content_Type="text/html; charset=windows-1251"
        ),
        record(b'<meta charset="shift_jis">' + html("こんにちは").encode("sjis")),
        record(chunked, Content_Encoding="gzip", Transfer_Encoding="chunked"),
        record("%PDF", Content_Type="application/pdf"),
        record(html("Not found"), status="404 Not Found"),
        record(html("")),
        record("Plain\ntext", kind="conversion"),
        record(b"caf\xe9", kind="conversion"),
        record("<div>" * 20_000 + "Deep"),
    ]
    texts, rejects = built(project, b"".join(records))
    assert texts == ["Привет, мир", "こんにちは", "Packed é", "Plain\ntext"]
    assert rejects == [(9, "bad_encoding"), (10, "bad_html")]
    reasons = ("metadata_record", "not_html", "http_status", "no_text")
    assert project.status()["s.documents"]["counters"] == {f"filtered/{r}": 1 for r in reasons}


def test_a_range_is_a_page_only_if_it_is_whole(project):
    ranges = ["bytes 0-99/100", "bytes 0-99/101", "bytes 10-99/100"]
    records = [record(html("Some"), status="206 Partial", Content_Range=own) for own in ranges]
    assert built(project, b"".join(records)) == (["Some"], [(2, "bad_warc"), (3, "bad_warc")])


def test_odd_headers_cost_no_page(project):
    labels = "windows-874 iso-8859-8-i x-sjis x-user-defined none utf8mb4 latin1 utf-7"
    text = "Plain +2AA- words"
    records = [record(html(text), Content_Type=f"text/html; charset={c}") for c in labels.split()]
    records += [record(f'<meta charset="{c}">' + html(text)) for c in labels.split()]
    records += [record(html(text), Content_Encoding=name) for name in ("none", "gzip")]
    records.append(record(html(text), Transfer_Encoding="chunked"))
    records.append(record("\ufeff" + html("é"), Content_Type="text/html; charset=iso-8859-1"))
    records.append(record(html("é").encode() + b"\xff", Content_Type="text/html; charset=utf-8"))
    records.append(record(flipped(gzip.compress(html(text).encode()), -6), Content_Encoding="gzip"))
    assert built(project, b"".join(records)) == ([text] * 19 + ["é", "é"], [(22, "bad_warc")])


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def with_length(content, length):
    return re.sub(rb"(?<=\nContent-Length: )\d+", length, content)


DAMAGE = {
    "first line": lambda r: b"XX" + r[2:],
    "short length": lambda r: with_length(r, b"20"),
    "long length": lambda r: with_length(r, b"400"),
    "huge length": lambda r: with_length(r, b"9" * 12),
    "no length": lambda r: with_length(r, b"many"),
    "cut body": lambda r: r[:-40],
    "cut header": lambda r: r[:70],
    "flipped bit": lambda r: flipped(r, -30),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_one_reject(project, damage):
    first, second, third = (record(html(text)) for text in ("One", "Two", "Three"))
    content = first + DAMAGE[damage](second) + third
    assert built(project, content) == (["One", "Three"], [(2, "bad_warc")])


@pytest.mark.parametrize("shift", ["", "a", "aa"])
def test_the_excerpt_of_a_long_reject_keeps_its_characters(project, shift):
    damaged = record(html(shift + "語" * 9000)).replace(b"Menu", b"Manu")
    assert built(project, record(html("One")) + damaged)[1] == [(2, "bad_warc")]
    (raw,) = project.column("select raw from s.rejects")
    assert (len(raw), "語" * 100 + "…" + "語" * 100 in raw, "\\x" in raw) == (2000, True, False)


@pytest.mark.parametrize("place", [0, 12, 100, -6])
@pytest.mark.parametrize("which", [1, 2])
def test_a_damaged_gzip_member_is_one_reject(project, place, which):
    texts = ["One", "Two", "Three"]
    members = [crawl(text) for text in texts]
    members[which] = flipped(members[which], place)
    del texts[which]
    assert built(project, b"".join(members)) == (texts, [(which + 1, "bad_warc")])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kept", [3, 60, -30])
def test_a_cut_off_file_fails(project, pack, kept):
    project.write("a.warc", pack(record(html("One"))) + pack(record(html("Two")))[:kept])
    project.declare("a.warc", kind="warc")
    assert re.search("a.warc: .*cut off", project.failure())


def test_records_past_the_limit_are_not_held(project):
    video, bomb = bytes(50_000), gzip.compress(html("a" * 50_000).encode())
    records = [record(video, Content_Type="video/mp4"), record(html("a" * 50_000))]
    records += [record(bomb, Content_Encoding="gzip"), record(html("Last"))]
    expected = ["Last"], [(2, "too_long"), (3, "too_long")]
    assert built(project, b"".join(records), max_record_bytes=2000) == expected


def test_each_extractor(project):
    project.write("mine.py", "def title(html):\n    return html[:6]\ndef bad(html):\n    1 / 0\n")
    content = crawl(page(0))
    assert built(project, content, extractor="trafilatura")[0] == [page(0)]
    assert built(project, content, extractor="none")[0] == [html(page(0))]
    assert built(project, content, extractor="mine.py:title")[0] == ["<html>"]
    project.declare("a.warc", kind="warc", extractor="mine.py:bad")
    assert "1 / 0" in project.failure()


def test_a_missing_extra_and_another_format_are_named(project, monkeypatch):
    project.write("a.warc", '{"text": "a"}\n')
    project.declare("a.warc", kind="warc")
    assert "no WARC file" in project.failure()
    monkeypatch.setitem(sys.modules, "fastwarc", None)
    assert 'pip install ".[warc]"' in project.corpus("build").err


def test_the_preset_takes_the_first_files_of_a_crawls_list(project):
    paths = [f"crawl-data/CC-MAIN-2024-22/segments/{n}.warc.gz" for n in range(3)]
    project.write(
        "cc/crawl-data/CC-MAIN-2024-22/warc.paths.gz", gzip.compress("\n".join(paths).encode())
    )
    for path in paths:
        project.write(f"cc/{path}", crawl(path[-9]))
    options = "--crawl", "CC-MAIN-2024-22", "--base-url", "cc"
    assert project.corpus("add", "commoncrawl", *options, "--files", "2").code == 0
    project.rebuilt()
    assert project.column("select text from commoncrawl.documents") == ["0", "1"]
    assert "wet.paths.gz" in project.corpus("add", "commoncrawl", *options, "--wet").err


def test_real_crawls_have_the_pages_that_warcio_finds(project, real_data):
    assert project.corpus("add", str(real_data / "warc"), "--name", "s").code == 0
    project.rebuilt()
    expected = []
    for path in sorted((real_data / "warc").iterdir()):
        with path.open("rb") as file:
            for number, own in enumerate(ArchiveIterator(file), 1):
                if own.rec_type in ("response", "conversion"):
                    head = own.rec_headers
                    expected.append((number, head["WARC-Target-URI"], head["WARC-Date"]))
    assert project.rows("select record, url, timestamp from s.documents") == expected
    assert len(expected) == 22 + 15 + 3
    assert project.rows("from s.rejects") == []
