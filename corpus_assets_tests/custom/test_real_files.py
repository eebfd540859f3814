"""Users' tables on real games and pages, against python-chess and plain Python."""

import gzip
import json
from collections import defaultdict

import chess.pgn
import pytest
import zstandard

from corpus_assets_tests.custom.projects import SCORE, SCORED, declare, loaded, query
from corpus_assets_tests.web.pages import byte_tokenizer

pytestmark = pytest.mark.slow
PLAYERS = """
select player, count(*) as games, avg(elo) as mean_elo
from (select white as player, white_elo as elo from s.games
    union all select black, black_elo from s.games)
group by player"""


def test_players_upsets_and_their_positions(project, real_data):
    ratings, upsets = defaultdict(list), []
    for month, name in [("2021-09", "2013-01"), ("2021-10", "2021-10")]:
        path = real_data / f"chess/lichess_db_standard_rated_{name}.pgn.zst"
        with zstandard.open(project.write(f"{month}.zst", path.read_bytes()), "rt") as file:
            for game in iter(lambda: chess.pgn.read_game(file), None):
                tags = game.headers
                white, black = (tags[f"{side}Elo"] for side in ("White", "Black"))
                ratings[tags["White"]].append(white)
                ratings[tags["Black"]].append(black)
                if (
                    tags["Result"] == "1-0"
                    and "?" not in (white, black)
                    and int(white) + 100 < int(black)
                ):
                    upsets.append(game)
    project.start = '[sources.s]\nkind = "pgn"\npath = "{month}.zst"\nmonths = "2021-09..2021-10"\n'
    more = f"[tables.stats.players]\nsql = '''{PLAYERS}'''\n[sources.b]\nfrom = 's.t'"
    query(project, "from s.games where result = 1 and white_elo + 100 < black_elo", True, more=more)
    assert project.corpus("build").code == 0
    for player, games, mean in project.rows("from stats.players"):
        known = [int(elo) for elo in ratings[player] if elo != "?"]
        assert (games, mean) == (len(ratings[player]), sum(known) / len(known) if known else None)
    assert sorted(loaded("stats.players", "player")) == sorted(ratings)
    moves = [move.uci() for game in upsets for move in game.mainline_moves()]
    assert loaded("b.positions", "action", move="uci") == moves != []
    assert project.corpus("export", "s.t", "out", "--format", "pgn").code == 0
    with (project.folder / "out/train.pgn").open() as file:
        sites = [tags["Site"] for tags in iter(lambda: chess.pgn.read_headers(file), None)]
    assert sites == [game.headers["Site"] for game in upsets]


def test_a_score_on_c4_and_two_thresholds_to_tokens(project, real_data):
    files = sorted(real_data.glob("web/en/c4-train*"))
    texts = [
        json.loads(line)["text"]
        for path in files
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    project.write("t.json", byte_tokenizer())
    project.start = f'[sources.web]\nkind = "jsonl"\npath = "{real_data}/web/en/c4-train*"\n'
    branch = "[sources.over_{0}]\nfrom = 'web.scored'\nwhere = 'score > {0}'\n"
    branch += "tokens.tokenizer = 't.json'\n"
    declare(project, SCORED + branch.format(5) + branch.format(30), SCORE)
    assert project.corpus("build").code == 0
    for least in (5, 30):
        ids = project.column(f"select unnest(input_ids) from over_{least}.tokens")
        assert (
            ids
            == [b for text in texts if text.count(".") > least for b in (*text.encode(), 256)]
            != []
        )
