"""Describe the sample project that `corpus demo` writes, builds and queries."""

from importlib.resources import files
from pathlib import Path

from corpus_assets.config.loading import FILE_NAME

SOURCE = "sample"
OTHER_SOURCES = ["sample_evals", "sample_text", "sample_web"]
_CONFIG = """\
# A sample project. Its games, ratings, evals and texts are all made up.

[sources.sample]
kind = "pgn"
path = "made_up/games_{month}.pgn.zst"
months = "2023-01..2023-03"
holdout = { validation = 0.1 }

[sources.sample_evals]
kind = "fen"
path = "made_up/evals_{month}_{shard}_fen.zst"
months = "2023-01"
shards = 2
tables = ["evaluated_games", "evaluations"]

[sources.sample_text]
kind = "text"
path = "made_up/story.txt.zst"
[sources.sample_text.words]
size = 25

[sources.sample_web]
kind = "jsonl"
[sources.sample_web.path]
train = "made_up/pages_train.jsonl.zst"
validation = "made_up/pages_validation.jsonl.zst"
"""
QUERY = """\
select uci(moves[1]) as first_move, count(*) as games, round(avg(plies)) as plies
from sample.games group by all order by games desc, first_move limit 4"""
NEXT = [
    ("status", "what is built"),
    ('sql "select reason, detail from sample.rejects"', "what was refused, and why"),
    ('show sample.positions --where "ply = 20"', "rows to train on"),
    ("show sample_web.documents", "text works too"),
    ("report sample", "charts, as one HTML page"),
    ("ui", "the same runs in Dagster"),
    ("add ~/games/*.pgn --name mine", "your own games; then build"),
]


def write_project(folder: Path) -> None:
    """Write corpus.toml and the made-up files into a folder."""
    data = folder / "made_up"
    data.mkdir(parents=True, exist_ok=True)
    for sample in files("corpus_assets.sample").joinpath("made_up").iterdir():
        (data / sample.name).write_bytes(sample.read_bytes())
    (folder / FILE_NAME).write_text(_CONFIG)
