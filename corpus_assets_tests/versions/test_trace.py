"""`batch_at`, `trace` and `steps_of` agree with plain iteration, and `corpus trace` with SQL."""

import json
from itertools import islice

import pytest

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets_tests.project import game
from corpus_assets_tests.versions.projects import declare, fill_web, plain

END = 256
OPENINGS = ["1. e4 e5 2. Nf3", "1. d4", "1. c4 c5 2. g3 g6 3. Bg2"]


def fill_mixed(project):
    fill_web(project)
    text = (project.folder / "corpus.toml").read_text()
    for name in "ab":
        own = (game(f"{name}{n}", OPENINGS[n % 3], White=f"w{n % 4}") for n in range(9))
        project.write(f"games/{name}.pgn", "".join(own))
    project.write(
        "corpus.toml",
        text.replace(
            'path = "in"', 'path = "in"\nholdout = { test = 0.2 }\nunstored = ["unique_documents"]'
        )
        + """
        [sources.g]
        kind = "pgn"
        path = "games"
        [sources.h]
        kind = "pgn"
        path = "games/b.pgn"
        tables = ["games"]
        [tables.s.full]
        sql = "select * from s.tokens where not is_short"
        [tables.s.texts]
        sql = "select text from s.documents"
        [mixes.chess]
        tables = { "g.positions" = 1, "h.positions" = 2 }
        stop = "cycle"
        [mixes.text]
        tables = { "s.tokens" = 2, "s.full" = 1 }
        """,
    )


@pytest.fixture
def mixed(project):
    return project.share(fill_mixed)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("g.positions", {"order": "stored", "world_size": 4, "rank": 3, "tail": "pad"}),
        ("h.positions", {"order": "round_robin", "where": "white_to_move", "tail": "drop"}),
        ("chess", {"seed": 3, "epoch": 1, "world_size": 2, "rank": 1}),
        ("g.games", {"world_size": 17, "rank": 16, "tail": "pad", "batch_size": 1}),
    ],
)
def test_steps_of_chess(mixed, name, options):
    loader = Corpus().loader(name, **{"batch_size": 4, "columns": ["game_id"]} | options)
    batches = plain(loader)
    places = {s: mixed.rows(f"select game_id, file, record from {s}.games") for s in "gh"}
    assert [*plain(map(loader.batch_at, range(len(loader))))] == batches != []
    for step, batch in enumerate(batches):
        traced = loader.trace(step).to_pylist()
        assert [(r["row"], r["id"]) for r in traced] == list(enumerate(batch["game_id"]))
        assert [r["source"] for r in traced] == batch.get("source", [name[0]] * len(traced))
        assert all((r["id"], r["file"], r["record"]) in places[r["source"]] for r in traced)
    for id_ in {batch["game_id"][0] for batch in batches[-4:]} | {5}:
        assert loader.steps_of(id_) == [n for n, b in enumerate(batches) if id_ in b["game_id"]]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("s.tokens", {"split": "test"}),
        ("text", {"world_size": 5, "rank": 2, "where": "shard < 'b'"}),
    ],
)
def test_a_sequence_holds_the_documents_that_it_spells(mixed, name, options):
    query = "select file, record, doc_id, text from s.unique_documents"
    texts = {tuple(row[:3]): row[3] for row in mixed.rows(query)}
    loader, steps = Corpus().loader(name, 8, **options), {}
    declare(mixed, 7)
    mixed.rebuilt()
    for step, batch in enumerate(loader):
        traced = loader.trace(step).to_pylist()
        for row, (ids, valid) in enumerate(
            zip(batch["input_ids"], batch["input_ids_valid"], strict=True)
        ):
            pieces = "".join(map(chr, ids[valid])).removesuffix(chr(END)).split(chr(END))
            own = [texts[r["file"], r["record"], r["id"]] for r in traced if r["row"] == row]
            assert all(piece in text for piece, text in zip(pieces, own, strict=True))
        for record in traced:
            steps.setdefault(record["id"], set()).add(step)
    assert len(steps) > 3
    for id_ in list(steps)[:4]:
        assert loader.steps_of(id_) == sorted(steps[id_])


def test_steps_count_from_the_start_of_the_epoch_through_resumes_and_workers(mixed):
    first = Corpus().loader("g.positions", 4, columns=["game_id", "ply"], world_size=2)
    batches = plain(islice(first, 3))
    second = Corpus().loader("g.positions", 3, columns=["game_id", "ply"], state=first.state_dict())
    lanes = [plain(second._feed.batches(2, lane, 0)) for lane in range(2)]
    by_workers = batches + [lanes[n % 2][n // 2] for n in range(len(second))]
    batches += plain(second)
    assert plain(map(second.batch_at, range(len(batches)))) == batches != by_workers
    assert plain(second.batch_at(n, num_workers=2) for n in range(len(batches))) == by_workers
    id_ = batches[0]["game_id"][0]
    assert second.steps_of(id_, 2) == [n for n, b in enumerate(by_workers) if id_ in b["game_id"]]
    with pytest.raises(ConfigError, match=f"from 0 to {len(batches) - 1}"):
        second.batch_at(len(batches))


def test_an_epoch_without_batches_has_no_step(mixed):
    with pytest.raises(ConfigError, match="no batches"):
        Corpus().loader("s.documents", batch_size=1 << 20, tail="drop").batch_at(0)


def test_a_table_that_does_not_know_its_records_says_so(mixed):
    with pytest.raises(ConfigError, match="does not say which records"):
        Corpus().loader("s.texts", split=None).trace(0)
    for path in mixed.lake.root.glob("_manifests/s/tokens/*.json"):
        old = json.loads(path.read_text())
        old["columns"].remove("upstream_rows")
        path.write_text(json.dumps(old))
    with pytest.raises(DataError, match=r"does not know its records. Run `corpus build`"):
        Corpus().loader("s.tokens").trace(0)


def test_the_way_of_a_record(mixed):
    def way(*arguments):
        (record,) = json.loads(mixed.corpus("trace", *arguments, "--json").out)["records"]
        return record["id"], {own["table"]: own for own in record["tables"]}

    id_, tables = way("--url", "http://mirror.example/13/")
    assert [*tables] == ["s.documents", "s.clean_documents", "s.duplicates"]
    assert (tables["s.documents"]["file"], tables["s.documents"]["record"]) == ("in/b.jsonl", 22)
    assert tables["s.duplicates"]["reason"] == "near"
    assert tables["s.duplicates"]["duplicate_of"]["record"] == 14
    assert way("--id", str(id_ % 2**64)) == (id_, tables)

    _, tables = way("--url", "https://good.example/0")
    assert tables.keys() >= {"s.unique_documents", "s.tokens", "s.full"}
    ((id_, plies),) = mixed.rows("select game_id, plies from g.games where event = 'b2'")
    counts = {name: own["rows"] for name, own in way("--id", str(id_))[1].items()}
    assert counts == {"g.games": 1, "g.positions": plies, "h.games": 1, "h.positions": plies}

    declare(mixed, 5)
    mixed.rebuilt()
    shown = mixed.corpus("trace", "--url", "https://good.example/0").out
    assert "s.dropped_documents" in shown
    assert "too_few_sentences" in shown
    assert "s.tokens" in mixed.corpus("trace", "--url", "good.example/0", "--at", "1").out
    assert mixed.corpus("trace", "--id", "1").code == 1
    assert mixed.corpus("trace", "--id", "x").code == mixed.corpus("trace").code == 2
