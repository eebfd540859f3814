import pytest

from corpus_assets_tests.custom.projects import CHESS, WEB, month_of_games, write_web


@pytest.fixture
def chess(project):
    """Two months of games in the source `s`, with a holdout."""
    for month in ("2023-01", "2023-02"):
        project.write(f"{month}.pgn", month_of_games(month))
    project.start = CHESS
    return project


@pytest.fixture
def web(project):
    """Two train shards and one of validation in the source `web`."""
    write_web(project)
    project.start = WEB
    return project
