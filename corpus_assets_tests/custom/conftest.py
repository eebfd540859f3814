import pytest

from corpus_assets_tests.custom.projects import CHESS, WEB, month_of_games
from corpus_assets_tests.web.pages import page, write_pages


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
    for number, name in enumerate(["train/a", "train/b", "validation/c"]):
        write_pages(project, name, [page(20 * number + n, lines=5 + n) for n in range(12)])
    project.start = WEB
    return project
