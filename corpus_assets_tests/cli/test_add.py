"""Presets, and telling kinds and encodings."""

import gzip
import os
import tomllib

import pytest

from corpus_assets.config import load_config
from corpus_assets.inputs.files import Inputs
from corpus_assets_tests.chess.test_evaluated_games import GAME
from corpus_assets_tests.project import game

HUB = "https://huggingface.co/datasets"
DUTCH = f"{HUB}/yhavinga/mc4_nl_cleaned/resolve/main/mc4_nl_cleaned"
ENGLISH = f"{HUB}/allenai/c4/resolve/1ddc917116b730e1859edef32896ec5c16be51d0/en"
SIZES = {
    "micro": (2, 1),
    "tiny": (100, 1),
    "small": (250, 1),
    "medium": (500, 2),
    "large": (750, 3),
    "full": (1024, 4),
}


def added(project, *arguments):
    ran = project.corpus("add", *arguments)
    assert ran.code == 0, ran.err
    return tomllib.loads((project.folder / "corpus.toml").read_text())


def files_of(project, name):
    source = load_config().source(name)
    assert None not in (source.settings.homepage, source.settings.terms, source.settings.citation)
    return [
        file for p in Inputs.of(load_config()).list(source).partitions.values() for file in p.files
    ]


def test_lichess_presets(project):
    added(project, "lichess", "--months", "2013-12..2014-01")
    added(project, "lichess-evals", "--months", "2023-07")
    assert files_of(project, "lichess") == [
        f"https://database.lichess.org/standard/lichess_db_standard_rated_{month}.pgn.zst"
        for month in ("2013-12", "2014-01")
    ]
    assert files_of(project, "evals") == [
        f"{HUB}/mauricett/lichess_sf/resolve/main/fen/2023/07/{shard}_fen.zst" for shard in range(4)
    ]


@pytest.mark.parametrize("suffix", ["", "_en_nl"])
@pytest.mark.parametrize("size", SIZES)
def test_mc4_sizes(project, size, suffix):
    config = added(project, "mc4-nl", "--size", size + suffix)
    train, validation = map(range, SIZES[size])
    assert files_of(project, "nl") == [
        *(f"{DUTCH}/train/c4-nl-cleaned.tfrecord-{n:05d}-of-01024.json.gz" for n in train),
        *(
            f"{DUTCH}/validation/c4-nl-validation-cleaned.tfrecord-{n:05d}-of-00004.json.gz"
            for n in validation
        ),
    ]
    assert list(config["sources"]) == (["nl", "en"] if suffix else ["nl"])
    if suffix:
        assert files_of(project, "en") == [
            *(f"{ENGLISH}/c4-train.{n:05d}-of-01024.json.gz" for n in train),
            *(f"{ENGLISH}/c4-validation.{n:05d}-of-00008.json.gz" for n in validation),
        ]
        tables = {"nl.documents": 1, "en.documents": 1}
        assert config["mixes"] == {"en_nl": {"stop": "first", "tables": tables}}


def test_base_url_takes_a_mirror(project):
    mirror = "http://127.0.0.1/m/"
    added(project, "lichess", "--months", "2023-01", "--base-url", mirror, "--name", "far")
    assert files_of(project, "far") == [f"{mirror}lichess_db_standard_rated_2023-01.pgn.zst"]


def test_base_url_takes_a_folder(project):
    (project.folder / "mirror").mkdir()
    added(project, "mc4-nl", "--size", "micro_en_nl", "--base-url", "mirror")
    for name in files_of(project, "nl") + files_of(project, "en"):
        project.write(name, gzip.compress(b'{"text": "hoi"}\n'))
    project.build()
    for source in ("nl", "en"):
        assert project.column(f"select split from {source}.documents") == [
            "train",
            "train",
            "validation",
        ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lichess"], "corpus add lichess --months 2023-01..2023-12"),
        (["mc4-nl", "--size", "tinny"], "Did you mean 'tiny'?"),
        (["lichess", "--months", "2023"], "not a month"),
        (["liches", "--months", "2023-01"], "Did you mean 'lichess'?"),
        (["mc4-nl", "--size", "tiny", "--base-url", "nowhere"], "neither a URL nor a folder"),
        (["a", "b"], "Add them as two sources"),
        (["c"], "no kind that can be read"),
    ],
)
def test_wrong_calls_write_nothing(project, arguments, message):
    for name, content in [("a", game()), ("b", "Prose."), ("c", b"\x89PNG\0\0")]:
        project.write(name, content)
    ran = project.corpus("add", *arguments)
    assert ran.code == 2
    assert message in ran.err
    assert not (project.folder / "corpus.toml").exists()


def test_a_mix_of_an_unknown_table_is_refused(project):
    added(project, "mc4-nl", "--size", "micro_en_nl")
    project.write(
        "corpus.toml",
        (project.folder / "corpus.toml").read_text().replace("en.documents", "en.docs"),
    )
    assert (
        "mixes.en_nl: unknown table 'en.docs'. Did you mean 'en.documents'?"
        in project.corpus("status").err
    )


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (game().encode(), {"kind": "pgn", "games": {"unique": True}}),
        (GAME.encode(), {"kind": "fen"}),
        (b'{"text": "[Event \\"x\\"]"}\n', {"kind": "jsonl"}),
        (b'// exported\n{"text": "a"}\n', {"kind": "jsonl"}),
        (b'[\n  {"text": "a"}\n]', {"kind": "jsonl"}),
        ("[Chapter 1] Café".encode(), {"kind": "text"}),
        ("Café".encode("utf-16"), {"kind": "text"}),
        (
            ("Le garçon était déjà à côté de la fenêtre, où il rêvait.\n" * 9).encode("latin-1"),
            {"kind": "text", "encoding": "cp1252"},
        ),
        (
            ("Счастливые семьи похожи друг на друга.\n" * 9).encode("cp1251"),
            {"kind": "text", "encoding": "cp1251"},
        ),
    ],
)
def test_kinds_and_encodings_are_told_from_content(project, content, settings):
    project.write("data", gzip.compress(content))
    assert added(project, "data")["sources"] == {"data": settings | {"path": "data"}}
    assert len(project.rebuilt()) >= 2


def test_the_real_dutch_novel(real_data, project):
    (path,) = real_data.glob("text/de-kleine-*")
    project.declare(str(path), kind="text")
    line = next(n for n, text in enumerate(path.read_bytes().splitlines(), 1) if not text.isascii())
    failure = project.failure()
    assert f"{path}: line {line} has" in failure
    assert 'encoding = "cp1252"' in failure
    assert added(project, str(path), "--name", "novel")["sources"]["novel"]["encoding"] == "cp1252"


def test_many_small_files_are_grouped(project):
    for number in range(101):
        project.write(f"in/{number}.txt", f"Line {number}\n")
    assert "groups the 101 small files" in (ran := project.corpus("add", "in", "--name", "s")).out
    assert ("shards = 8" in ran.out, "That makes 8 partitions" in ran.out) == (True, True)
    project.rebuilt()
    assert project.column("select count(distinct text) from s.documents") == [101]
    assert "shards" not in project.corpus("add", "in/1*.txt", "--name", "few").out


@pytest.mark.slow
def test_the_positions_of_a_large_input_are_not_stored(project):
    project.write("a.pgn", game() * 200_000)
    assert "unstored" not in project.corpus("add", "a.pgn").out
    os.truncate("a.pgn", 100_000_000)
    assert "positions is not stored" in project.corpus("add", "a.pgn", "--name", "large").out
    tables = load_config().tables
    assert (tables["a.positions"].is_stored, tables["large.positions"].is_stored) == (True, False)
