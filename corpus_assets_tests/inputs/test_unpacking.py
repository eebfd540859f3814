import bz2
import gzip
import io
import lzma
import struct
import tarfile
import zipfile

import pytest
import zstandard

from corpus_assets import DataError
from corpus_assets.inputs.unpacking import members, unpacked
from corpus_assets.util.streams import Stream
from corpus_assets.util.workers import Workers
from corpus_assets_tests.project import games

TEXT = games(40).encode()


def pzstd(content):
    frame = zstandard.ZstdCompressor(write_content_size=False, write_checksum=True).compress(
        content
    )
    return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


CODECS = [zstandard.compress, pzstd, gzip.compress, bz2.compress, lzma.compress]


def unpack(packed, jobs=1):
    with Workers(jobs) as workers:
        return b"".join(b"".join(m.content) for m in members(io.BytesIO(packed), workers))


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize("pack", CODECS)
def test_joined_members_unpack_whole(pack, jobs):
    pieces = [TEXT[:100], b"", b"x" * 3_000_000, TEXT[100:]]
    assert unpack(b"".join(map(pack, pieces)), jobs) == b"".join(pieces)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 100])
def test_zstd_blocks_unpack_wherever_the_chunks_end(size):
    packer, pieces = zstandard.ZstdCompressor().compressobj(), [TEXT, b"x" * 999, b"ab", TEXT[:99]]
    blocks = [packer.compress(p) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for p in pieces]
    packed = b"".join([*blocks, packer.flush(), pzstd(TEXT)])
    chunks = Stream(packed[start : start + size] for start in range(0, len(packed), size))
    assert b"".join(unpacked(chunks, Workers(1))) == b"".join([*pieces, TEXT])


def test_a_pzstd_frame_larger_than_its_buffer_and_a_plain_frame_after_it():
    large = TEXT * 14_000
    assert len(large) > 32 << 20
    assert unpack(pzstd(large) + zstandard.compress(TEXT), jobs=4) == large + TEXT


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize("pack", CODECS)
def test_a_cut_at_any_byte_of_a_later_member_is_noticed(pack, jobs):
    member = pack(TEXT)
    for length in range(1, len(member)):
        with pytest.raises(DataError, match=r"cut off|damaged"):
            unpack(member + member[:length], jobs)


@pytest.mark.parametrize("pack", CODECS[1:])
def test_damage_in_a_later_member_is_noticed(pack):
    damaged = bytearray(pack(TEXT))
    damaged[40] ^= 0xFF
    with pytest.raises(DataError, match=r"cut off|damaged"):
        unpack(pack(TEXT) + damaged)


@pytest.mark.parametrize(("pack", "length"), [(zipped, -30), (tarred, 1000), (tarred, 1024)])
def test_a_cut_archive_is_noticed(pack, length):
    with pytest.raises(DataError, match="cut off"):
        unpack(pack({"a.pgn": b"x" * 512, "b.pgn": TEXT})[:length])


@pytest.mark.parametrize("pack", [*CODECS, lambda text: text.decode().encode("utf-16")])
def test_the_content_tells_the_format_whatever_the_name(project, pack):
    project.write("a.pgn", pack(TEXT))
    project.declare("a.pgn")
    project.rebuilt()
    assert project.column("select event from s.games") == [f"g{number}" for number in range(40)]


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: gzip.compress(tarred(files))])
def test_each_member_of_an_archive_is_a_file(project, pack):
    files = {"a.pgn": games(2).encode(), "README": b"Hi", "d/b.PGN.gz": gzip.compress(TEXT)}
    project.write("x", pack(files | {"__MACOSX/._a.pgn": b"\0\5"}))
    project.declare("x")
    outcomes = project.build()
    spans = project.rows("select file, min(record), max(record) from s.games group by 1 order by 1")
    assert spans == [("x/a.pgn", 1, 2), ("x/d/b.PGN.gz", 1, 40)]
    assert outcomes[1].manifest.warnings == ["x: passed over as not .pgn: README."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<!DOCTYPE html>\n<title>404</title>", "an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a Git LFS pointer"),
        (b"Call me Ishmael.", "holds no pgn records. It starts with 'Call me Ishmael.'"),
        (zipped({"games.cbv": b"1"}), "holds no .pgn file, only: games.cbv"),
        (pzstd(TEXT)[:-9], "the file is cut off"),
    ],
)
def test_a_bad_file_fails_by_name_and_publishes_nothing(project, content, message):
    project.write("bad.pgn.zst", content)
    project.declare("bad.pgn.zst")
    failure = project.failure()
    assert failure.startswith("bad.pgn.zst: ")
    assert message in failure
    assert list(project.lake.root.glob("**/*.parquet")) == []
