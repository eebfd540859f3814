"""However a crawler stored a page, it gives the same text, or a reject and never noise."""

import base64
import gzip
import hashlib
import io
import zlib

import brotli
import pytest
import zstandard

from corpus_assets.inputs.unpacking import members
from corpus_assets.util.workers import Workers
from corpus_assets_tests.project import read_all, read_stream

TEXT = "The ferry leaves at noon, and the café opens at one."
HTML = f"<!DOCTYPE html><html><body><p>{TEXT}</p></body></html>".encode()


def response(body=HTML, *headers, content_type="text/html"):
    head = ["HTTP/1.1 200 OK", f"Content-Type: {content_type}", *headers, "", ""]
    return "\r\n".join(head).encode() + body


def record(block, *headers, kind="response", content_type="application/http; msgtype=response"):
    own = [f"WARC-Type: {kind}", f"Content-Type: {content_type}", f"Content-Length: {len(block)}"]
    head = "\r\n".join(["WARC/1.1", *own, "WARC-Target-URI: http://a/", *headers, "", ""])
    return head.encode() + block + b"\r\n\r\n"


def read(content, **options):
    rows, rejects = read_all("warc", content, **options)
    return [row["text"] for row in rows] + [reason for _, reason in rejects]


def chunked(body, end=b"\r\n"):
    pieces = [body[:20], body[20:], b""]
    return b"".join(b"%X;x=1" % len(piece) + end + piece + end for piece in pieces)


GZIP = gzip.compress(HTML)
BODIES = {
    "x-gzip": (GZIP, "Content-Encoding: x-gzip"),
    "capitals": (GZIP, "CONTENT-ENCODING : GZIP"),
    "undeclared gzip": (GZIP,),
    "gzip twice": (gzip.compress(GZIP), "Content-Encoding: gzip"),
    "gzip and then junk": (GZIP + b"\r\n<!-- 3 ms -->", "Content-Encoding: gzip"),
    "gzip called br": (GZIP, "Content-Encoding: br"),
    "zlib": (zlib.compress(HTML), "Content-Encoding: deflate"),
    "bare deflate": (zlib.compress(HTML, wbits=-15), "Content-Encoding: deflate"),
    "br": (brotli.compress(HTML), "Content-Encoding: br"),
    "zstd": (zstandard.compress(HTML), "Content-Encoding: zstd"),
    "two codings": (brotli.compress(GZIP), "Content-Encoding: identity, gzip,br"),
    "two headers": (
        gzip.compress(brotli.compress(HTML)),
        "Content-Encoding: br",
        "Content-Encoding: gzip",
    ),
    "unpacked already": (HTML, "Content-Encoding: br", "Transfer-Encoding: chunked"),
    "a charset as coding": (HTML, "Content-Encoding: UTF-8"),
    "transfer gzip": (chunked(GZIP), "Transfer-Encoding: gzip, Chunked"),
    "chunks with line feeds": (chunked(HTML, b"\n"), "Transfer-Encoding: chunked"),
    "undeclared chunks": (chunked(HTML).replace(b"0;x=1", b"0"),),
    "undeclared chunks of gzip": (chunked(GZIP).replace(b"0;x=1", b"0"), "Content-Encoding: gzip"),
    "chunks cut short": (chunked(HTML)[:-20], "Transfer-Encoding: chunked"),
}


@pytest.mark.parametrize("form", BODIES)
def test_codings(form):
    assert read(record(response(*BODIES[form]))) == [TEXT]


RECORDS = {
    "lower case": record(response())
    .replace(b"WARC-Type: r", b"warc-type:R")
    .replace(b"t-L", b"t-l"),
    "space before colons": record(response())
    .replace(b"Length:", b"Length :")
    .replace(b"C-Type", b"C-Type "),
    "folded": record(response(), kind="\r\n response"),
    "other type of block": record(response(), content_type="Application/HTTP"),
    "line feeds in http": record(response().replace(b"\r", b"")),
    "http 2": record(response().replace(b"HTTP/1.1 200 OK", b"HTTP/2 200")),
    "early hints": record(
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early\r\nLink: <a>\r\n\r\n" + response()
    ),
    "resource": record(HTML, kind="resource", content_type="TEXT/HTML;charset=utf-8"),
    "packed resource": record(GZIP, kind="resource", content_type="text/html"),
    "no type": record(response(content_type="")),
}


@pytest.mark.parametrize("form", RECORDS)
def test_records(form):
    (row,), _ = read_all("warc", RECORDS[form])
    assert (row["text"], row["url"]) == (TEXT, "http://a/")


@pytest.mark.parametrize(
    "name", ["sha1", "SHA-1", "sha-256", "SHA512", "md5", "sha3-256", "sha224"]
)
def test_digests(name):
    algorithm = name.lower().replace("3-", "3_").replace("-", "")
    for block, expected in [(response(), TEXT), (b"other", "bad_warc")]:
        digest = hashlib.new(algorithm, block).digest()
        encoders = base64.b16encode, base64.b32encode, base64.b64encode, base64.urlsafe_b64encode
        spelt = [encode(digest).decode() for encode in encoders]
        for value in [*spelt, spelt[0].lower(), spelt[1].lower().rstrip("=")]:
            assert read(record(response(), f"warc-block-digest: {name}:{value}")) == [expected]
    assert read(record(response(), "WARC-Block-Digest: blake3:abcd")) == [TEXT]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "“Quoted” for 5 €"),
        ("euc-kr", "cp949", "똠방각하 소설"),
        ("gb2312", "gb18030", "朱镕基 𠮷"),
        ("Shift_JIS", "cp932", "①髙島"),
        ("latin1", "utf-16", "A mark beats the header é"),
    ],
)
def test_charsets_mean_what_they_do_in_a_browser(label, codec, text):
    in_header = response(
        f"<p>{text}</p>".encode(codec), content_type=f'text/html; charset="{label}"'
    )
    in_page = response(f"<meta charset={label}><p>{text}</p>".encode(codec))
    assert read(record(in_header) + record(in_page)) == [text, text]


@pytest.mark.parametrize("extractor", ["resiliparse", "none"])
@pytest.mark.parametrize(
    ("body", "charset"),
    [
        (b"<script>" + b"x = 1;" * 999 + "</script><p>Привет, мир</p>".encode("cp1251"), "utf-8"),
        ("<p>今日は新しい図書館が開きました</p>".encode("cp932"), "utf-8"),
        (HTML, "utf-16"),
        (HTML, "iso-2022-kr"),
        (brotli.compress(HTML), "latin1"),
    ],
    ids=range(5),
)
def test_a_page_that_is_mostly_undecodable_is_a_reject(body, charset, extractor):
    content = record(response(body, content_type=f"text/html; charset={charset}"))
    assert read(content, extractor=extractor) == ["bad_encoding"]


def test_a_few_bad_bytes_cost_only_their_letters():
    body = HTML.decode().encode("cp1252")
    content = record(response(body, content_type="text/html; charset=utf-8"))
    assert read(content) == [TEXT.replace("é", "\ufffd")]
    assert read(content, encoding="cp1252") == [TEXT]


def test_what_is_not_a_whole_page_gives_no_row():
    first = record(response(HTML[:60]), "WARC-Segment-Number: 1")
    rest = record(HTML[60:], "WARC-Segment-Number: 2", kind="continuation")
    broken = response(chunked(HTML).replace(b"14;", b"10;"), "Transfer-Encoding: chunked")
    log = record(b"Saving to index.html", kind="resource", content_type="text/plain")
    assert read(first + rest + record(broken) + log) == ["bad_warc"] * 2


def test_alt_text_is_left_out():
    assert read(record(response(HTML.replace(b"</p>", b'<img alt="A boat"></p>')))) == [TEXT]


@pytest.mark.parametrize("jobs", [1, 8])
@pytest.mark.parametrize("pack", [bytes, zstandard.compress])
def test_a_zstandard_dictionary(pack, jobs):
    records = [record(response(HTML.replace(b"noon", b"%d" % n))) for n in range(50)]
    dictionary = zstandard.train_dictionary(1024, records)
    stored, compressor = pack(dictionary.as_bytes()), zstandard.ZstdCompressor(dict_data=dictionary)
    content = b"\x5d\x2a\x4d\x18" + len(stored).to_bytes(4, "little") + stored
    (member,) = members(
        io.BytesIO(content + b"".join(map(compressor.compress, records))), Workers(jobs)
    )
    rows, _ = read_stream("warc", member.content)
    assert [row["text"] for row in rows] == [TEXT.replace("noon", str(n)) for n in range(50)]
