import random
import struct
from datetime import datetime, timedelta

import pytest
import xxhash

from corpus_assets_tests.chess.reference import all_tags, only_game, parse
from corpus_assets_tests.project import game


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (rb'[White "a \"b\" c\\"]', 'a "b" c\\'),
        (b'[White "Lopez "Battle Royale""]', 'Lopez "Battle Royale"'),
        (b'[White "C:\\games\\"]', "C:\\games\\"),
        (b'[ white  "[x] {y}" ]', "[x] {y}"),
        (b"[White Bare Name]", "Bare Name"),
        (b'[White "Unclosed]', "Unclosed"),
        (b'[White "\tTab\x01"]', "\tTab\x01"),
        (b'[White ""]', ""),
        ('[White "Дубов 丁 🙂"]'.encode(), "Дубов 丁 🙂"),
        (b'[White "Mu\xf1oz \x80 \x81"]', "Muñoz € \x81"),
        (b'[White "\xed\xa0\x80"]', "í\xa0€"),  # a surrogate is not UTF-8
    ],
)
def test_values(written, value):
    other = written.replace(b"hite", b"ho")
    row = only_game(b'[Event "E"]\n%b\n%b\n\n1. e4 *' % (written, other))
    assert row["white"] == value
    assert list(all_tags(row).values()) == ["E", value, value]


@pytest.mark.parametrize("name", ["White Team", "White  Team 2", "White's", "Équipe", "Site/Board"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_name_with_spaces_is_a_tag_of_its_own(name, is_first):
    lines = [f'[{name} "North"]\n', '[White "A"]\n'][:: 1 if is_first else -1]
    row = only_game("".join(lines) + "\n1. e4 *")
    assert all_tags(row) == {"White": "A", name: "North"}


@pytest.mark.parametrize("hidden", "\u200b\u00a0\ufeff")
def test_invisible_characters_around_tags_change_nothing(hidden):
    clean = game(White="A", WhiteElo="2000")
    for old, new in [("\n[", "\n|["), ("]\n", "]|\n"), ('"]', '"|]'), (' "', '|"'), ("[", "[|")]:
        assert only_game(clean.replace(old, new.replace("|", hidden))) == only_game(clean)
    assert only_game(game(WhiteElo=f"2000{hidden}"))["white_elo"] == 2000


def test_no_tag_is_lost():
    tags = {"WhiteElo": "about 2000", "Date": "1924.??.??", "ECO": "?", "TimeControl": "slow"}
    row = only_game(game(**tags).replace("\n\n", '\n[Site "2nd"][Site "3rd"]\n\n', 1))
    assert [row[name] for name in ("white_elo", "played_at", "eco", "speed")] == [None] * 4
    expected = {"Event": "Test", "Site": "Test", "Result": "1-0", "Site#2": "2nd", "Site#3": "3rd"}
    assert all_tags(row) == expected | tags


@pytest.mark.parametrize(
    ("time_control", "speed"),
    [
        *[("29+0", "ultrabullet"), ("0+1", "bullet"), ("179", "bullet"), ("140+1", "blitz")],
        *[("479+0", "blitz"), ("480+0", "rapid"), ("900+15", "classical"), ("-", "correspondence")],
        *[("4.653+0.047", "ultrabullet"), ("40/7200:3600", "classical"), ("?", None)],
        *[("1/259200", "correspondence"), ("90 minutes", None), ("0/60", None)],
    ],
)
def test_speed(time_control, speed):
    assert only_game(game(TimeControl=time_control))["speed"] == speed


def test_played_at_agrees_with_datetime():
    rng = random.Random(0)
    moments = [
        datetime(1475, 1, 1) + timedelta(seconds=rng.randrange(2 * 10**10)) for _ in range(3000)
    ]
    pgn = "".join(
        game(UTCDate=f"{m:%Y.%m.%d}", UTCTime=f"{m:%X}", Date="2001.01.01") for m in moments
    )
    assert parse(pgn).rows["played_at"].to_pylist() == moments


@pytest.mark.parametrize(
    ("tags", "moment"),
    [
        ({"Date": "2024-2-29", "Time": "7:05"}, datetime(2024, 2, 29, 7, 5)),
        ({"Date": "2024/03/01", "UTCDate": "????.??.??"}, datetime(2024, 3, 1)),
        ({"Date": "2023.02.29"}, None),
        ({"Date": "01/02/2024"}, None),
    ],
)
def test_other_dates(tags, moment):
    assert only_game(game(**tags))["played_at"] == moment


def _documented_id(site, white, black, milliseconds, moves):
    home = [4, 2, 3, 5, 6, 3, 2, 4]
    board = [*home, *[1] * 8, *[0] * 32, *[-1] * 8, *(-piece for piece in home)]
    names = [name.encode() for name in (site, white, black)]
    message = b"".join(struct.pack("<I", len(name)) + name for name in names)
    message += struct.pack("<q64bBQb", milliseconds, *board, 1, 0x8100000000000081, -1)
    message += struct.pack(f"<{len(moves)}H", *moves)
    return int.from_bytes(xxhash.xxh64_digest(message), signed=True)


def test_game_id_is_xxh64_of_the_documented_bytes():
    for length in range(70):
        row = only_game(game("s" * length, White="Ä", Black="B", Date="1970.01.02"))
        assert row["game_id"] == _documented_id("s" * length, "Ä", "B", 86_400_000, row["moves"])


def test_game_ids_are_frozen():
    pgn = game() + game(moves="1. a4", FEN="4k3/8/8/8/8/8/P7/4K2R w K - 0 1", Date="2020.01.01")
    assert parse(pgn).rows["game_id"].to_pylist() == [876934841153779819, -5981591201900103645]


def test_copies_share_an_id_however_they_are_annotated():
    fen = "4k3/8/8/8/8/8/P7/4K2R w K - 0 1"
    copy = game(moves="1. a2-a4! {why}", result="*", FEN=fen.replace(" K ", " H "), Round="3")
    first, second, other = parse(
        game(moves="1. a4", FEN=fen) + copy + game(moves="1. a3", FEN=fen)
    ).rows["game_id"]
    assert first == second != other
