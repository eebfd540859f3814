"""Each format, read back by the tool that it is for or by its published layout."""

import json
import math
import struct
from pathlib import Path

import chess.pgn
import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import zstandard
from huggingface_hub import DatasetCard

from corpus_assets import Corpus
from corpus_assets.domains import domains
from corpus_assets.exports import huggingface
from corpus_assets.sequences.exports import megatron
from corpus_assets.spec.domain import Format
from corpus_assets.training.read import scan
from corpus_assets_tests.project import ILLEGAL, game, games
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages

CASES = Path(__file__).parents[1] / "cases" / "pgn"
NOTED = game(
    'A \\"quoted\\" \\\\ é',
    "1. f3 { [%eval -0.07] [%clk 1:02:03.5] } e5 2. g4 { [%eval #-1] } Qh4# { [%clk 0:00:09] }",
    "0-1",
    WhiteElo="1500",
)
SCORED = game("E", "1. e4 { [%eval 0.2] } e5 { [%eval 0.3] }", WhiteElo="1500")
TEXTS = [page(0), "", "short é", page(1, 30), "line\u2028break\n"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scan, "_BATCH_BYTES", 3000)


def write_played(project):
    project.write("in/a.pgn", games(40, "a") + NOTED + ILLEGAL)
    project.write("in/b.pgn", games(30, "b") + game("Open", result="*"))
    project.declare("in/*", holdout={"test": 0.3}, terms="CC0", citation="A citation")


@pytest.fixture
def played(project):
    return project.share(write_played)


def exported(project, table, form, *options):
    ran = project.corpus("export", table, "out", "--format", form, *options)
    assert ran.code == 0, ran.err
    return project.folder / "out"


def loaded(project, *arguments, **options):
    return datasets.load_dataset(*arguments, cache_dir=str(project.folder / "hf"), **options)


def test_datasets_loads_a_split_named_all(project):
    project.write("a.txt", "One\nTwo\n")
    project.declare({"all": "a.txt"}, kind="text")
    project.rebuilt()
    splits = loaded(project, str(exported(project, "s.documents", "huggingface")))
    assert list(splits["all_"]["text"]) == ["One", "Two"]


def as_exported(project, table, split):
    rows = project.records(f"from {table} where split = '{split}'")
    return [r | {"state": np.frombuffer(r["state"], np.int8).reshape(8, 8).tolist()} for r in rows]


def test_datasets_loads_it_with_boards_as_arrays(played, monkeypatch):
    monkeypatch.setattr(huggingface, "_FILE_BYTES", 5000)
    folder = exported(played, "s.positions", "huggingface")
    assert len(list(folder.glob("data/train/*"))) > 1
    found = loaded(played, str(folder))
    assert list(found) == ["train", "test"]
    assert found["train"].features["state"] == datasets.Array2D((8, 8), "int8")
    for split, rows in found.items():
        assert list(rows) == as_exported(played, "s.positions", split)
    card = DatasetCard.load(folder / "README.md")
    assert card.data.license == "cc0-1.0"
    for fact in (
        "| `in/a.pgn` |",
        "A citation",
        "test = 0.3",
        "| games | 73 | 72 | 0 | 1 `illegal_move` |",
    ):
        assert fact in card.text
    assert f"| test | {len(found['test'])} |" in card.text


def test_positions_that_are_not_stored_are_replayed(played):
    stored = as_exported(played, "s.positions", "test")
    played.declare("in/*", holdout={"test": 0.3}, tables=["games"])
    assert played.corpus("build", "--prune").code == 0
    folder = exported(played, "s.positions", "jsonl", "--split", "test", "--where", "ply > 0")
    assert [path.name for path in folder.iterdir()] == ["test.jsonl"]
    lines = (folder / "test.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [row for row in stored if row["ply"]]


def test_jsonl_is_read_by_datasets(project):
    write_pages(project, "in", TEXTS)
    project.declare("in", kind="jsonl")
    project.rebuilt()
    rows = loaded(project, "json", data_dir=str(exported(project, "s.documents", "jsonl")))["train"]
    assert list(rows) == project.records("from s.documents")


def test_npy_holds_what_a_loader_gives(played):
    folder = exported(played, "s.positions", "npy")
    for split in ("train", "test"):
        (batch,) = Corpus().loader("s.positions", split=split, order="stored")
        for name, values in batch.items():
            if values.dtype != object:
                stored = np.load(folder / split / f"{name}.npy", mmap_mode="r")
                np.testing.assert_array_equal(stored, values, strict=True)


def test_npy_has_offsets_for_what_is_ragged(project):
    project.write("in", NOTED + games(40) + SCORED * 2 + '[Result "*"]\n\n*\n')
    project.declare("in", tables=["evaluated_games"])
    project.rebuilt()

    def rows(name, entries=None):
        values = np.load(folder / f"{name}.npy") if entries is None else entries
        edges = np.load(folder / f"{name}_offsets.npy")
        assert edges[0] == 0
        return np.split(values, edges[1:-1])

    folder = exported(project, "s.games", "npy") / "train"
    assert [row.tolist() for row in rows("moves")] == project.column("select moves from s.games")
    events = zip(rows("event"), np.load(folder / "event_valid.npy"), strict=True)
    texts = [bytes(text).decode() if valid else None for text, valid in events]
    assert texts == project.column("select event from s.games")
    assert np.load(folder / "clocks_ms_valid.npy")[:4].tolist() == [True, False, False, True]

    folder = exported(project, "s.evaluated_games", "npy", "--overwrite") / "train"
    moves = np.array(
        [bytes(m).decode() for m in rows("moves_entry", np.load(folder / "moves.npy"))]
    )
    expected = project.column("select moves from s.evaluated_games")
    assert [row.tolist() for row in rows("moves", moves)] == expected != []


def tokenized(project, spare):
    write_pages(project, "in/a", TEXTS)
    write_pages(project, "in/b", TEXTS[::-1])
    project.write("t.json", byte_tokenizer(spare))
    project.declare("in/*", kind="jsonl", tokens={"tokenizer": "t.json", "seq_length": 50})
    project.rebuilt()
    return [[*text.encode(), 256 + spare] for text in TEXTS + TEXTS[::-1]]


@pytest.mark.parametrize(("spare", "code", "dtype"), [(0, 8, "<u2"), (70_000, 4, "<i4")])
def test_megatron_has_one_sequence_for_each_document(project, monkeypatch, spare, code, dtype):
    monkeypatch.setattr(megatron, "_STARTS_AT_ONCE", 3)
    expected, folder = tokenized(project, spare), exported(project, "s.tokens", "megatron")
    index, data = ((folder / f"train_text_document.{end}").read_bytes() for end in ("idx", "bin"))
    assert struct.unpack_from("<9sQBQQ", index) == (b"MMIDIDX\0\0", 1, code, 10, 11)
    numbers = struct.unpack("<10i10q11q", index[34:])
    places = zip(numbers[:10], numbers[10:20], strict=True)
    assert [np.frombuffer(data, dtype, *place).tolist() for place in places] == expected
    assert (numbers[20:], len(data)) == (tuple(range(11)), sum(numbers[:10]) * int(dtype[-1]))


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:::megatron")  # that it has no GPU libraries
@pytest.mark.parametrize("spare", [0, 70_000])
def test_megatron_core_reads_the_documents(project, spare):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    expected, folder = tokenized(project, spare), exported(project, "s.tokens", "megatron")
    theirs = IndexedDataset(str(folder / "train_text_document"))
    assert [theirs[number].tolist() for number in range(len(theirs))] == expected
    assert theirs.document_indices.tolist() == list(range(11))


def pgn_round_trip(project, path, *options):
    project.declare(path, tables=["games"], max_reject_rate=1)
    project.build()
    same = "select * exclude (file, record, shard, tags), tags from s.games"
    before = project.records(f"{same} where {options[-1] if options else True}")
    written = exported(project, "s.games", "pgn", *options) / "train.pgn"
    with written.open(encoding="utf-8") as file:
        theirs = list(iter(lambda: chess.pgn.read_game(file), None))
    assert [g.errors for g in theirs] == [[]] * len(before) != []
    numbers = [
        [m.from_square + 64 * m.to_square + 4096 * (m.promotion or 0) for m in g.mainline_moves()]
        for g in theirs
    ]
    assert numbers == [row["moves"] for row in before]

    project.declare("out/train.pgn", tables=["games"], top={"lake": "again"})
    project.rebuilt()
    after = project.records(same)
    for row in (*before, *after):
        tags = json.loads(row["tags"]).items()
        row["tags"] = {k: v for k, v in tags if k not in ("Result", "FEN", "SetUp")}
    assert after == before
    return theirs


@pytest.mark.slow
def test_pgn_gives_the_same_games_again(project):
    for path in CASES.glob("*.pgn"):
        content = path.read_bytes()
        project.write(
            f"in/{path.name}", content.decode("cp1251") if "cyr" in path.name else content
        )
    project.write("in/0.pgn", NOTED)
    project.write("in/1.pgn", '[Event "a"]\n[Event "b"]\n[Game#No "c"]\n\n1. d4 1-0\n')
    first = pgn_round_trip(project, "in/*", "--where", "plies <> 3")[0]
    assert [node.clock() for node in first.mainline()] == [3723.5, None, None, 9]
    assert first.next().eval().white().score() == -7


@pytest.mark.slow
def test_real_games_come_back_from_pgn(project, real_data):
    names = ["other", "lichess_db_standard_rated_2021-10.pgn.zst"]
    assert len(pgn_round_trip(project, [str(real_data / "chess" / n) for n in names])) > 999


def test_real_shards_come_back_byte_for_byte(project, real_data):
    shards = sorted(real_data.glob("fen/2023/*/*_fen.zst"))
    project.declare(list(map(str, shards)), kind="fen")
    project.rebuilt()
    folder = exported(project, "s.evaluated_games", "fen")
    texts = [zstandard.open(path).read() for path in [folder / "train_fen.zst", *shards]]
    assert texts[0] == b"".join(texts[1:])


def test_fen_says_that_it_has_no_unknown_rating(project):
    project.write("in", SCORED)
    project.declare("in", tables=["evaluated_games"])
    project.rebuilt()
    ran = project.corpus("export", "s.evaluated_games", "out", "--format", "fen")
    assert "1 unknown ratings are written as 0" in ran.err
    board = chess.Board()
    fens = ",".join(board.push_uci(move) and board.epd() for move in ("e2e4", "e7e5"))
    text = zstandard.open(project.folder / "out/train_fen.zst", "rt").read()
    assert text == f"1500 0\n{fens};e2e4,e7e5;-20,30\n"


def test_lightrnn_files_give_the_same_table(project):
    project.write("in.txt", page(0, 60))
    project.declare("in.txt", kind="text", words={"seed": 5})
    project.rebuilt()
    before, folder = (
        project.records("from s.vocabulary"),
        exported(project, "s.vocabulary", "lightrnn"),
    )
    words = (folder / "vocab.txt").read_text().splitlines()
    cells = [line.split(" ") for line in (folder / "word-0.location").read_text().splitlines()]
    assert {len(cells), *map(len, cells)} == {math.ceil(math.sqrt(len(words)))}
    assert [words[int(cells[r["row"]][r["col"]])] for r in before] == [r["word"] for r in before]
    assert sum(row.count("-1") for row in cells) == len(cells) ** 2 - len(words)
    supplied = {"vocab": "out/vocab.txt", "locations": "out/word-0.location"}
    project.declare("in.txt", kind="text", words=supplied)
    assert "s.vocabulary" in project.rebuilt()
    assert project.records("from s.vocabulary") == before
    ran = project.corpus("export", "s.documents", "out", "--format", "npy", "--overwrite")
    assert (ran.code, "vocab.txt, and so is not overwritten" in ran.err) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["huggingface", "jsonl", "npy"])
def test_the_general_formats_take_every_text_table(project, form):
    write_pages(project, "in", [page(0), page(0), page(1), "Dropped."])
    project.write("t.json", byte_tokenizer())
    stages = {"clean": {}, "dedup": {}, "words": {}, "tokens": {"tokenizer": "t.json"}}
    project.declare("in", kind="jsonl", **stages)
    project.rebuilt()
    for table in project.listing().source.tables:
        folder = exported(project, f"s.{table}", form, "--overwrite")
        if form == "npy":
            rows = len(np.load(folder / "train/split_offsets.npy")) - 1
        elif form == "jsonl":
            rows = len([*map(json.loads, (folder / "train.jsonl").read_bytes().splitlines())])
        else:
            rows = len(pq.read_table(folder / "data/train"))
        assert [rows] == project.column(f"select count(*) from s.{table}")


def test_a_folder_is_replaced_only_when_asked_and_only_by_a_whole_export(played, monkeypatch):
    mine, command = played.write("out/mine", "x"), ["export", "s.games", "out", "--format", "pgn"]
    ran = played.corpus(*command)
    assert (ran.code, "--overwrite" in ran.err) == (2, True)

    def run_out_of_room(export):
        (export.folder / "half").touch()
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setitem(domains().formats, "pgn", Format(run_out_of_room))
        assert played.corpus(*command, "--overwrite").code == 1
    assert list(mine.parent.iterdir()) == [mine]
    assert played.corpus(*command, "--overwrite").code == 0
    assert sorted(path.name for path in mine.parent.iterdir()) == ["test.pgn", "train.pgn"]
    assert list(played.folder.glob(".out*")) == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("s.games in --format pgn --overwrite", 2, "and so is not overwritten"),
        ("s.games .. --format pgn --overwrite", 2, "and so is not overwritten"),
        ("s.games lake/s --format pgn --overwrite", 2, "inside the lake"),
        ("s.games corpus.toml --format pgn --overwrite", 2, "is a file"),
        ("s.games out --format hugginface", 2, "Did you mean 'huggingface'?"),
        ("s.game out --format pgn", 2, "Did you mean 's.games'?"),
        ("s.positions out --format pgn", 2, "is for SOURCE.games"),
        ("s.games out --format pgn --column moves", 2, "fixed columns"),
        ("s.games out --format npy --column move", 2, "Did you mean 'moves'?"),
        ("s.games out --format pgn --where elo>1", 2, "elo"),
        ("s.games out --format pgn --where plies>99", 1, "no such rows"),
    ],
)
def test_a_mistake_writes_and_deletes_nothing(played, arguments, code, message):
    def files():
        return {path for path in played.folder.rglob("*") if "_where" not in path.parts}

    before, ran = files(), played.corpus("export", *arguments.split())
    assert (ran.code, message in ran.err, files()) == (code, True, before), ran.err


def test_what_is_missing_or_stale_is_never_passed_over_in_silence(played):
    played.write("in/c.pgn", games(1, "c"))
    played.write("in/a.pgn", games(1, "a"))
    ran = played.corpus("export", "s.games", "out", "--format", "pgn")
    assert (ran.code, "lacks the partitions c.pgn" in ran.err) == (1, True)
    ran = played.corpus("export", "s.games", "out", "--format", "pgn", "--partial")
    assert ran.code == 0  # with a.pgn as it was built
    played.declare("in/*", games={"where": "plies > 9"})
    ran = played.corpus("export", "s.games", "more", "--format", "pgn", "--partial")
    assert (ran.code, "`games.where` changed" in ran.err) == (1, True)


@pytest.mark.parametrize("form", ["npy", "jsonl", "huggingface"])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("positions", {"board": "mover_planes", "move": "leela", "legal_mask": True}),
        ("positions", {"board": "fen", "move": "uci"}),
        ("games", {"move": "alphazero"}),
    ],
)
def test_an_export_has_the_loaders_encodings(project, form, table, options):
    project.write("a.pgn", game("a", "1. e4 d5 2. exd5 Qxd5") + game("b"))
    project.declare("a.pgn", tables=["games"])
    project.rebuilt()
    flags = [f"--{k.replace('_', '-')}" + f"={v}" * (v is not True) for k, v in options.items()]
    assert project.corpus("export", f"s.{table}", "out", "--format", form, *flags).code == 0
    (batch,) = Corpus().loader(f"s.{table}", order="stored", **options)
    for name in {"state", "action", "legal_mask", "moves"}.intersection(batch):
        expected = [np.asarray(row).tolist() for row in batch[name]]
        if form == "jsonl":
            found = [json.loads(line)[name] for line in (project.folder / "out/train.jsonl").open()]
        elif form == "huggingface":
            found = pq.read_table(project.folder / "out/data/train")[name].to_pylist()
        elif batch[name].dtype != object:
            array = np.load(project.folder / f"out/train/{name}.npy")
            found = array.tolist() if array.dtype == batch[name].dtype else array.dtype
        else:
            entries, ends = (np.load(f"out/train/{name}{end}.npy") for end in ("", "_offsets"))
            rows = np.split(entries, ends[1:-1])
            found = [row.tolist() if name == "moves" else row.tobytes().decode() for row in rows]
        assert found == expected


def test_an_encoding_that_does_not_fit_the_export_is_refused(project):
    project.write("a.pgn", game())
    project.declare("a.pgn")
    project.rebuilt()
    for form, flag, cause in [
        ("pgn", "--move=san", "Leave out --board, --move"),
        ("npy", "--board=planes", "are for `positions`"),
        ("npy", "--move=lela", "Did you mean 'leela'"),
    ]:
        ran = project.corpus("export", "s.games", "out", "--format", form, flag)
        assert (ran.code, cause in ran.err) == (2, True), ran.err
