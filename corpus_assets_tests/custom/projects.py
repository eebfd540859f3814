"""Made-up sources, and ways to add users' sections to them."""

import random
from textwrap import dedent

import pytest

from corpus_assets import ConfigError, Corpus
from corpus_assets_tests.project import ILLEGAL, game
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages

CHESS = """
[sources.s]
kind = "pgn"
path = "{month}.pgn"
months = "2023-01.."
tables = ["games"]
holdout = { validation = 0.3 }
"""
WEB = """
[sources.web]
kind = "jsonl"
path = { train = "train/*", validation = "validation/*" }
"""
UPSETS = "select * from s.games where result = 1 and white_elo < black_elo"
SCORE = """
import pyarrow.compute as pc

def score(batch):
    return batch.append_column("score", pc.count_substring(batch["text"], "."))
"""
SCORED = """
[tables.web.scored]
from = "web.documents"
python = "mine.py:score"
"""
# One of every sort of table, on the sources `s` and `web`.
EVERY_SORT = f"""
[tables.s.upsets]
sql = "{UPSETS}"
partitioned = true
[checks.s.upsets.rated]
expect = "white_elo > 0"
[tables.stats.players]
sql = "select white, count(*) as games, avg(white_elo) as elo from s.games group by white"
[sources.surprises]
from = "s.upsets"
{SCORED}
[checks.web.scored.some]
python = "mine.py:check"
[sources.good]
from = "web.scored"
where = "score >= 8"
dedup = {{}}
tokens = {{ tokenizer = "t.json" }}
[sources.notes]
kind = "python"
path = "train/*"
reader = "mine.py:read"
tables = ["records"]
"""
EVERY_SORTS_TABLES = [
    *("s.upsets", "stats.players", "surprises.positions"),
    *("web.scored", "good.tokens", "notes.records"),
]
EVERY_FUNCTION = f"""{SCORE}
def check(rows):
    return None if rows.fetchall() else "it is empty"

def read(file):
    yield from ({{"size": len(line)}} for line in file)
"""


def month_of_games(month, count=40):
    rng = random.Random(month)
    played = (
        game(
            f"{month} {number}",
            rng.choice(["1. e4 e5 2. Nf3", "1. d4 d5", "1. c4 e5 2. g3 Nf6"]),
            rng.choice(["1-0", "0-1"]),
            White=f"p{rng.randrange(9)}",
            Black=f"p{rng.randrange(9)}",
            WhiteElo=rng.randrange(1000, 2000),
            BlackElo=rng.randrange(1000, 2000),
            Date=f"{month.replace('-', '.')}.{1 + number % 28:02}",
        )
        for number in range(count)
    )
    return "".join(played) + ILLEGAL


def declare(project, sections, code=None):
    project.write("corpus.toml", getattr(project, "start", "") + dedent(sections))
    if code is not None:
        project.write("mine.py", dedent(code))


def declare_every_sort(project, top=""):
    """Write the inputs and sections of one of every sort of table."""
    for month in ("2023-01", "2023-02"):
        project.write(f"{month}.pgn", month_of_games(month))
    write_web(project)
    project.write("t.json", byte_tokenizer())
    project.start = top + CHESS + WEB
    declare(project, EVERY_SORT, EVERY_FUNCTION)


def every_sorts_rows(project):
    rows = {name: project.rows(f"from {name}") for name in EVERY_SORTS_TABLES}
    assert all(rows.values())
    return rows, loaded("surprises.positions", "action"), loaded("stats.players", "elo", split=None)


def write_web(project):
    for number, name in enumerate(["train/a", "train/b", "validation/c"]):
        write_pages(project, name, [page(20 * number + n, lines=5 + n) for n in range(12)])


def query(project, sql, partitioned=False, name="s.t", more=""):
    keys = f"sql = '''{sql} '''\npartitioned = {str(partitioned).lower()}"
    declare(project, f"[tables.{name}]\n{keys}\n{dedent(more)}")


def refusal(project):
    with pytest.raises(ConfigError) as refused:
        Corpus()
    return str(refused.value)


def failures(project, **options):
    return [outcome.failure for outcome in project.build(**options) if outcome.failure]


def loaded(table, column, **options):
    batches = Corpus().loader(table, order="stored", **options)
    return [value for batch in batches for value in batch[column].tolist()]


def tables_built(project):
    return {name.split()[0] for name in project.rebuilt()}
