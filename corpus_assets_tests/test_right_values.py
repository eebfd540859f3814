"""Values that were once stored wrongly under default settings."""

import asyncio
import json
import shutil
import time
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest

from corpus_assets.chess.analysis.finding import engine_checksum
from corpus_assets.chess.analysis.protocol import FilteredUci
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.side_files import end_token
from corpus_assets.spec.columns import without_clashes
from corpus_assets.text.cleaning.addresses import BlockedUrls
from corpus_assets.text.tokens.end_token import Endings
from corpus_assets_tests.project import game, games, read_all
from corpus_assets_tests.web.pages import byte_tokenizer, write_pages

GEMMA = {"<eos>": True, "<bos>": True, "</s>": False}
TWO_ENDS = {"<|endoftext|>": True, "</s>": True}
APPENDS = {"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}]}
APPENDS["single"].append({"SpecialToken": {"id": "</s>"}})


def only_game(text):
    (row,), _ = read_all("pgn", text)
    return row


def test_a_bound_is_not_a_score():
    class Recording(FilteredUci):
        def _pass_on(self, *lines):
            heard.extend(lines)

    async def listen():
        lines = ["score cp 31", "score cp 327 lowerbound nodes 9", "score mate -2 upperbound"]
        output = "".join(f"info {line}\n" for line in lines) + "bestmove e2e4\n"
        Recording().pipe_data_received(1, output.encode())

    heard = []
    asyncio.run(listen())
    assert heard == [b"info score cp 31", b"bestmove e2e4"]


@pytest.mark.parametrize(
    ("name", "counts"),
    [("bin/real", True), ("net.pb", True), ("own.nnue", True), ("run.log", False), ("out", False)],
)
def test_an_engines_version_covers_its_files(tmp_path, name, counts):
    (tmp_path / "bin").mkdir()
    command = 'exec "$(dirname "$0")/real" --weights=net.pb --logfile=run.log 2> out'
    (tmp_path / "bin/start").write_text(f"#!/bin/sh\n{command}\n")
    found = set()
    for content in "ab":
        (tmp_path / name).write_text(content)
        found.add(engine_checksum(tmp_path, "bin/start", ["own.nnue", "", "<empty>"]))
    assert len(found) == 1 + counts


@pytest.mark.parametrize(
    ("added", "processor", "named", "expected"),
    [
        (GEMMA, None, "<eos>", 0),
        (GEMMA, None, None, 0),
        (GEMMA, None, 1, 1),
        (GEMMA, None, "</s>", "not a special token"),
        (GEMMA, None, "<end>", "has no token '<end>'"),
        ({"</s>": False}, None, None, "does not say which"),
        (TWO_ENDS, None, None, "does not say which"),
        (TWO_ENDS, None, "</s>", 1),
        (TWO_ENDS, {"processors": [APPENDS]}, None, 1),
        (TWO_ENDS, {"sep": ["</s>", 1]}, None, 1),
    ],
)
def test_the_end_token_is_the_tokenizers_own(added, processor, named, expected):
    tokens = [{"content": token, "special": special} for token, special in added.items()]
    endings = Endings({"added_tokens": tokens, "post_processor": processor})
    ids = {token: number for number, token in enumerate(added)}
    if isinstance(expected, int):
        assert endings.chosen(True, named, ids) == expected
    else:
        with pytest.raises(ConfigError, match=expected):
            endings.chosen(True, named, ids)


def test_the_files_beside_a_tokenizer_name_its_end_token(tmp_path):
    for name in ("tokenizer.json", "other.json"):
        (tmp_path / name).write_text("{}")
    for name, content, expected in [
        ("tokenizer_config.json", {"eos_token": None}, None),
        ("config.json", {"eos_token_id": 0}, 0),
        ("special_tokens_map.json", {"eos_token": {"content": "<a>"}}, "<a>"),
        ("tokenizer_config.json", {"eos_token": "<b>"}, "<b>"),
    ]:
        (tmp_path / name).write_text(json.dumps(content))
        assert end_token(tmp_path, ".") == end_token(tmp_path, "tokenizer.json") == expected
    assert end_token(tmp_path, "other.json") is None


def edit_manifest(project, table, change):
    for path in project.folder.glob(f"lake/_manifests/s/{table}/*.json"):
        change(manifest := json.loads(path.read_text()))
        path.write_text(json.dumps(manifest))


def test_tokens_are_built_again_for_another_end_token(project):
    described = json.loads(byte_tokenizer())
    described["added_tokens"].append(described["added_tokens"][0] | {"id": 257, "content": "<e>"})
    project.write("t/tokenizer.json", json.dumps(described))
    write_pages(project, "a", ["a"])
    project.declare("a", kind="jsonl", tokens={"tokenizer": "t"})
    project.rebuilt()
    project.write("t/tokenizer_config.json", '{"eos_token": "<e>"}')
    assert project.rebuilt() == ["s.tokens a"]
    assert project.column("select input_ids from s.tokens") == [[ord("a"), 257]]


def test_of_early_documents_only_a_misread_export_is_read_again(project):
    # The reader no longer writes such a `meta` for a real export, whose `doc_id` is a number.
    project.write("in/export", '{"doc_id":"1","text":"a","meta":null,"file":"f","record":1}')
    project.write("in/other", '{"text":"b","score":1}')
    project.declare("in/*", kind="jsonl")
    project.rebuilt()
    edit_manifest(project, "documents", lambda manifest: manifest.pop("unstored_parts"))
    assert project.rebuilt() == ["s.documents export"]


def test_files_that_other_readers_cannot_open_are_stale(project):
    shutil.copytree(Path(__file__).with_name("frozen") / "format_1", ".", dirs_exist_ok=True)
    shutil.rmtree("in")
    status = project.status()
    assert "a newer release" in str(status["story.word_sequences"]["reasons"])
    assert status["evals.evaluations"]["stale"] == status["story.documents"]["stale"] == []


def test_openings_by_split_and_an_upgrade_that_spares_lichess(project):
    project.write("in/lichess_db_standard_rated_2013-01.pgn", games(10))
    project.write("in/own.pgn", games(10, "h"))
    project.declare("in/*", tables=["openings"], holdout={"test": 0.5}, openings={"plies": 1})
    project.rebuilt()
    expected = project.rows("select split, count(*) from s.games group by all order by 1")
    assert len(expected) == 2
    assert project.rows("select split, games from s.openings") == expected
    edit_manifest(project, "games", lambda manifest: manifest["recipe"].update(code_version=3))
    assert project.rebuilt() == ["s.games own.pgn"]


def test_a_users_step_is_used_once(project):
    step = """
import itertools, pyarrow as pa
calls = itertools.count()
def rewrite(batch):
    texts = [["fine", "rude"][next(calls) % 2] for _ in range(len(batch))]
    return batch.set_column(1, "text", pa.array(texts)).append_column("mark", batch["record"])
"""
    project.write("mine.py", step)
    project.write("words", "rude")
    project.write("sites", "b.org")
    project.write("in/a", "".join(f'{{"text": "t{n}", "url": "a.org"}}\n' for n in range(5)))
    project.write("in/b", '{"text": "all are dropped before the step", "url": "b.org"}')
    steps = ["blocked_urls", "mine.py:rewrite", "bad_words"]
    clean = {"steps": steps, "bad_words": "words", "blocked_urls": "sites"}
    project.declare("in/*", kind="jsonl", clean=clean, unstored=["clean_documents"])
    project.rebuilt()
    kept = project.rows("select text, mark from s.clean_documents")
    assert kept == [("fine", 1), ("fine", 3), ("fine", 5)]
    dropped = project.rows("select text, reason from s.dropped_documents where shard = 'a'")
    assert dropped == [("t1", "bad_word"), ("t3", "bad_word")]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"Time": "21:05:00"}, "03-14 21:05"),
        ({"Time": "21:05:00 +0900"}, "03-14 12:05"),
        ({"Time": "21:05-03:30"}, "03-15 00:35"),
        ({"Time": "9:05 p.m. EST"}, "03-15 02:05"),
        ({"Time": "21:05:00 GMT+1", "TimeZone": "JST"}, "03-14 20:05"),
        ({"Time": "21:05:00Z"}, "03-14 21:05"),
        ({"Time": "21:05 local"}, "03-14 21:05"),
        ({"Time": "21:05:00", "TimeZone": "America/New_York"}, "03-15 01:05"),
        ({"Time": "21:05:00", "Timezone": "+5.5"}, "03-14 15:35"),
        ({"Time": "21:05:00", "TimeZone": "?"}, "03-14 21:05"),
        ({"Time": "21:05:00 IST"}, None),
        ({"Time": "21:05:00", "TimeZone": "Mars/Olympus"}, None),
        ({"TimeZone": "+0900"}, "03-14 00:00"),
        ({"UTCTime": "12:05:00", "TimeZone": "+0900"}, "03-14 12:05"),
        ({"UTCDate": "2024.03.14", "UTCTime": "12:05:00", "TimeZone": "JST"}, "03-14 12:05"),
        ({"Date": "2024-03-14 21:05 JST"}, "03-14 12:05"),
        ({"Date": "2024-03-14T21:05:00+09:00", "TimeZone": "JST"}, "03-14 12:05"),
    ],
)
def test_a_time_with_a_zone_is_stored_in_utc(tags, expected):
    row = only_game(game(**{"Date": "2024.03.14"} | tags))
    assert row["played_at"] == (expected and datetime.fromisoformat(f"2024-{expected}"))
    if expected:
        plain = game(UTCDate=f"2024-{expected[:5]}", UTCTime=expected[6:])
        assert row["game_id"] == only_game(plain)["game_id"]


def test_a_rating_of_zero_is_unknown():
    (scored,), _ = read_all("fen", "0 1\n8/8/8/8/8/8/8/8 b - -;e2e4;20\n")
    for row in (scored, only_game(game(WhiteElo="0", BlackElo="1"))):
        assert (row["white_elo"], row["black_elo"]) == (None, 1)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[("Иванов, Сергей", "cp1251"), ("GM Ким", "cp1251"), ("Παπαδόπουλος", "cp1253")],
        *[("王皓", "gbk"), ("山田", "cp932"), ("Wałęsa", "cp1250")],
    ],
)
def test_tags_in_another_script_fail(name, encoding):
    with pytest.raises(DataError, match="neither UTF-8 nor Western") as raised:
        read_all("pgn", game(White=name).encode(encoding))
    assert "," not in name or f'encoding = "cp1251" it is {name!r}' in str(raised.value)


@pytest.mark.parametrize("name", ["Muñoz, José", "Guðþór", "Hääö", "1ª à ½-½ «é»", "£500 Open"])
def test_western_tags_are_read(name):
    assert only_game(game(White=name).encode("cp1252"))["white"] == name


@pytest.mark.parametrize(
    "entry", ["bücher.de", "xn--bcher-kva.de", "BÜCHER.de/é", "bücher.de/%C3%A9"]
)
def test_a_domain_is_blocked_in_either_form(entry):
    urls = ["https://www.xn--bcher-kva.de/%c3%a9", "http://a.Bücher.de/é", "bucher.de", "xn--é.de"]
    assert BlockedUrls([entry]).judge(pa.array(urls)).codes.tolist() == [0, 0, -1, -1]


def test_blocked_urls_needs_some_url(project):
    project.write("sites", "b.org")
    project.write("in/none", '{"text": "a"}\n{"text": "b", "url": ""}')
    project.write("in/some", '{"text": "a"}\n{"text": "b", "url": "b.org"}')
    project.declare("in/*", kind="jsonl", clean={"steps": "blocked_urls", "blocked_urls": "sites"})
    assert "none of the 2 documents has a `url`" in project.failure()
    assert project.rows("select shard, text from s.clean_documents") == [("some", "a")]


def test_many_columns_are_renamed_in_linear_time():
    names, began = [f"c{number}" for number in range(10_000)], time.process_time()
    renamed = without_clashes(["File", "file_", "file", *names], ["file"])
    assert renamed == ["File__", "file_", "file___", *names]
    assert time.process_time() - began < 1
