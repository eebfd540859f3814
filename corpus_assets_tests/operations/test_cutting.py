"""One file as several shards: the same records, wherever the cuts fall."""

import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import pytest
import zstandard

from corpus_assets.domains import domains
from corpus_assets.inputs.cutting import Cut, text_of
from corpus_assets.util.workers import Workers
from corpus_assets_tests.faults.test_resume import RECORDS
from corpus_assets_tests.operations.server import pzstd
from corpus_assets_tests.project import ILLEGAL, game, games, read_stream
from corpus_assets_tests.rounds import rounds

CASES = Path(__file__).parents[1] / "cases"
PGN_CASES = [path for path in sorted(CASES.glob("pgn/*.pgn")) if "cyrillic" not in path.name]
QUOTING = game("Quoting", "1. e4 { as in\n" + game("Quoted") + "} e5")
PIECES = {
    "pgn": [
        *(path.read_bytes() + b"\n" for path in PGN_CASES),
        *(text.encode() for text in (QUOTING, games(3), games(2).replace("\n", "\r\n"))),
        *(b"1. d4 d5 1-0\n\n", b"Notes between games\n", "\ufeff".encode() + game().encode()),
    ],
    "fen": [*(RECORDS["fen"](n).encode() for n in (1, 97, 2)), b"1500 1500\n", b"x\n", b"\r\n"],
    "jsonl": [
        b'{"text": "a\\nb"}\n',
        b'{"text": 1}\r\n',
        b"\n",
        b"[{}]\n",
        b'{"text":\n',
        b"<html>\n",
    ],
    "text": [
        b"word ",
        b"\n",
        b"\n\n",
        b"\r\n",
        b"\r",
        b" \n",
        "\ufeff".encode(),
        b"a\0" * 4,
        "é".encode(),
    ],
}


def records(kind, streams, **options):
    found = []
    for stream in streams:
        rows, rejects = read_stream(kind, stream, **options)
        ordered = sorted(
            [*((row.pop("record"), row) for row in rows), *rejects], key=lambda r: r[0]
        )
        found += [record for _, record in ordered]
    return found


@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, {}) for kind in PIECES), ("text", {"sample_by": "paragraph"})],
)
@pytest.mark.parametrize("frame_bytes", [None, 61, 1000])
@rounds(2, 6)
def test_the_shards_hold_the_records_of_the_whole(tmp_path, kind, options, frame_bytes, count):
    boundaries = (
        domains().kinds[kind].tables(domains().kinds[kind].options(**options))[0].method.boundaries
    )
    for seed in range(count):
        rng = random.Random(seed)
        text = PIECES[kind][0] + b"".join(rng.choices(PIECES[kind], k=80))
        text += game()[:-9].encode() if kind == "pgn" else b""
        (path := tmp_path / "in").write_bytes(pzstd(text, frame_bytes) if frame_bytes else text)
        with path.open("rb") as file:
            whole, *cuts = (
                records(
                    kind,
                    (
                        text_of(file, Cut(k, n), boundaries, Workers(1), lambda _: None)
                        for k in range(n)
                    ),
                    **options,
                )
                for n in (1, 2, 7, 53)
            )
        assert len(whole) > 5
        assert cuts == [whole] * 3


def test_a_real_month_cut_equals_it_uncut(project, real_data):
    path, found = str(real_data / "chess/timing_20k.pgn.zst"), []
    for shards in (1, 3):
        project.declare(path, tables=["games"], shards=shards)
        project.rebuilt(jobs=2)
        found.append(
            project.rows("select hash(g) from (select * exclude (shard, record) from s.games) g")
        )
    assert found[0] == found[1]
    assert len(project.rows("select shard from s.games group by all having count(*) > 2000")) > 1


def test_a_shard_unpacks_only_its_frames_and_the_start_of_the_next(project):
    packed = bytearray(
        pzstd(
            "".join(game(random.Random(n).randbytes(99).hex()) for n in range(9000)).encode(),
            100_000,
        )
    )
    packed[len(packed) * 5 // 6] ^= 0xFF
    project.write("in.pgn.zst", bytes(packed[:-5]))
    project.declare("in.pgn.zst", tables=["games"], shards=3)
    failed = [str(outcome.address) for outcome in project.build() if outcome.failure]
    assert failed == ["s.games 00002"]


@pytest.mark.slow
def test_another_number_of_shards_never_shows_a_game_twice(project):
    project.write("in.pgn", games(200))
    for shards in (2, 5, 3):
        project.declare("in.pgn", shards=shards)
        assert project.corpus("build", "--partition", "00001").code == 0
        shown = project.rows("select count(distinct shard) from s.positions")
        assert shown == [({2: 1, 5: 2, 3: 5}[shards],)]  # the shards of the last whole build
        project.rebuilt()
        assert project.rows("select count(*), count(distinct event) from s.games") == [(200, 200)]
    assert project.status()["s.raw"]["bytes"] in range(len(games(200)) - 2, len(games(200)) + 1)


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.pgn", text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        (gzip.compress(games(9).encode()), {}, "compressed as one stream"),
        (zstandard.compress(games(9).encode()), {}, "compressed as one stream"),
        (pzstd(zipped(games(9)), 99), {}, "an archive"),
        (games(9).encode("utf-16"), {}, "UTF-16"),
        (json.dumps([{"text": "a"}]), {"kind": "jsonl"}, "one JSON array"),
        ("a", {"kind": "text", "sample_by": "document"}, "only lines and paragraphs"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_cut_says_so(project, content, settings, cause):
    project.write("in", content)
    project.declare("in", shards=2, **settings)
    failures = [outcome.failure for outcome in project.build()]
    assert len(failures) == 2
    assert all(f.startswith("in: it cannot be cut") and cause in f for f in failures)


def test_a_file_that_grew_never_shows_a_game_twice(project):
    project.write("in.pgn", games(400))
    project.declare("in.pgn", shards=2)
    project.rebuilt()
    project.write("in.pgn", games(400) + ILLEGAL * 300)
    assert "reject_rate" in project.failure()
    ((rows, distinct),) = project.rows("select count(*), count(distinct event) from s.games")
    assert 200 < rows == distinct
