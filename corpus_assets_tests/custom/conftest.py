import pytest

from corpus_assets_tests.custom.projects import CHESS, WEB, month_of_games, write_web
from corpus_assets_tests.faults.crashes import shrink


def write_chess(project):
    for month in ("2023-01", "2023-02"):
        project.write(f"{month}.pgn", month_of_games(month))
    project.write("corpus.toml", CHESS)


def write_chess_again(project):
    """`share` keeps one lake for each function, and this one's has smaller parts."""
    write_chess(project)


@pytest.fixture
def chess(project):
    """Two months of games in the source `s`, with a holdout."""
    write_chess(project)
    project.start = CHESS
    return project


@pytest.fixture
def built_chess(chess):
    return chess.share(write_chess)


@pytest.fixture
def small_parts(chess, monkeypatch):
    """The games are built, in parts of seven rows."""
    shrink(monkeypatch, rows=7)
    return chess.share(write_chess_again)


@pytest.fixture
def web(project):
    """Two train shards and one of validation in the source `web`."""
    write_web(project)
    project.start = WEB
    return project
