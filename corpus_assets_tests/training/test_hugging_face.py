import datasets
import numpy as np
import pytest
from datasets.distributed import split_dataset_by_node

from corpus_assets import ConfigError, Corpus
from corpus_assets_tests.inputs.clean import HALVES
from corpus_assets_tests.project import game
from corpus_assets_tests.training.conftest import texts


@pytest.mark.parametrize("order", ["stored", "round_robin", "shuffle"])
@pytest.mark.slow
def test_it_gives_the_loaders_rows_and_keeps_map_and_shuffle(corpus, order):
    expected = texts(corpus.loader("even", order=order))
    rows = corpus.dataset("even", order=order, rename={"text": "body"})
    assert isinstance(rows, datasets.IterableDataset)
    assert [row["body"] for row in rows] == expected
    mapped = rows.map(lambda row: {"n": row["body"]}, remove_columns=rows.column_names)
    shuffled = [row["n"] for row in mapped.shuffle(seed=1, buffer_size=20)]
    assert shuffled != expected
    nodes = [row["body"] for rank in range(3) for row in split_dataset_by_node(rows, rank, 3)]
    assert sorted(shuffled) == sorted(nodes) == sorted(expected)


@pytest.mark.slow
def test_rows_as_the_old_scripts_give_them(project):
    project.write("a.pgn", game(result="*"))
    project.write("a.fen", HALVES["fen"][0])
    project.write(
        "corpus.toml",
        'sources.s = {kind="pgn", path="a.pgn"}\nsources.f = {kind="fen", path="a.fen"}',
    )
    project.rebuilt()
    positions = Corpus().dataset("s.positions", columns=["state", "action", "result"])
    first = next(iter(positions))
    assert (first["state"][1], first["action"], first["result"]) == ([1] * 8, 904, None)
    assert np.shape(next(iter(positions.with_format("numpy")))["state"]) == (8, 8)
    assert list(Corpus().dataset("s.games")) == project.records("from s.games")
    row = next(iter(Corpus().dataset("f.evaluated_games", rename={"white_elo": "WhiteElo"})))
    assert (row["WhiteElo"], row["scores"]) == (1501, ["1", "S"])
    with pytest.raises(ConfigError, match="Did you mean 'white_elo'"):
        Corpus().dataset("f.evaluated_games", rename={"whiteelo": "x"})
