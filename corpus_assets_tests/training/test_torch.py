"""Under PyTorch's own loaders and processes, and the examples."""

import json
import os
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from corpus_assets import ConfigError
from corpus_assets_tests.chess.test_puzzles import puzzle, saved
from corpus_assets_tests.training.conftest import all_texts, texts

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:This DataLoader will create")]
EVERY = sorted(all_texts("nl") + all_texts("en"))
EXAMPLES = Path(__file__).parents[2] / "examples"


def data_loader(dataset, workers, **options):
    from torch.utils.data import DataLoader

    return DataLoader(dataset, batch_size=None, num_workers=workers, **options)


@pytest.mark.parametrize(("workers", "start"), [(0, None), (3, "fork"), (2, "spawn")])
def test_workers_and_ranks_share_the_rows(corpus, workers, start):
    seen = []
    for rank in range(2):
        dataset = corpus.loader("even", 16, rank=rank, world_size=2, where="true").to_torch()
        batches = list(data_loader(dataset, workers, multiprocessing_context=start))
        assert [batch["record"].numel() for batch in batches] == [16] * 16 + [15 - rank]
        assert len(dataset) == len(batches)
        seen += texts(batches)
    assert sorted(seen) == EVERY


def test_persistent_workers_hear_of_the_epoch(corpus):
    dataset, epochs = corpus.loader("even", 16).to_torch(), []
    batches = data_loader(dataset, 2, persistent_workers=True)
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        epochs.append(texts(batches))
    assert epochs[0] == epochs[2] != epochs[1]


@pytest.mark.parametrize("workers", [0, 3])
def test_a_stateful_data_loader_resumes_twice(corpus, workers):
    from torchdata.stateful_dataloader import StatefulDataLoader

    def stateful(state=None, size=16):
        dataset = corpus.loader("even", size).to_torch()
        dataset.set_epoch(2)
        batches = StatefulDataLoader(dataset, batch_size=None, num_workers=workers)
        if state:
            batches.load_state_dict(state)
        return batches

    expected, found, state = texts(stateful()), [], None
    for steps in (4, 7, None):
        batches = stateful(state)
        found += texts(islice(batches, steps))
        state = batches.state_dict() if steps else state
    assert found == expected == texts(batches)
    with pytest.raises(ConfigError, match="Save its own state"):
        batches.dataset.loader_state(1, workers)
    with pytest.raises(ConfigError, match="resumes only with the ranks"):
        list(stateful(state, size=5))


def test_a_plain_data_loader_resumes_in_the_same_order(corpus):
    dataset = corpus.loader("even", 16).to_torch()
    expected = texts(data_loader(dataset, 3))
    resumed = corpus.loader("even", 16, state=dataset.loader_state(7, num_workers=3))
    assert texts(data_loader(resumed.to_torch(), 3)) == expected[7 * 16 :]


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_a_loaded_state_reaches_the_workers_and_holds_for_one_pass(corpus, workers, persistent):
    saved = corpus.loader("even", 16, epoch=3)
    first, loader = texts(islice(saved, 5)), corpus.loader("even", 16)
    dataset = loader.to_torch()
    batches = data_loader(dataset, workers, persistent_workers=persistent)
    dataset.set_epoch(1)
    assert sorted(texts(batches)) == EVERY
    loader.load_state_dict(saved.state_dict())
    assert sorted(first + texts(batches)) == EVERY
    assert sorted(texts(batches)) == sorted(texts(batches)) == EVERY
    assert dataset.loader_state(2, workers)["history"] == [[[1, 16, workers or 1], 2]]
    if workers:
        with pytest.raises(ConfigError, match="workers took the batches"):
            loader.state_dict()


def test_two_processes_train_and_three_finish_the_epoch(corpus):
    seen, env = [], os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, Path(__file__).with_name("distributed_job.py")]
    for ranks, steps in [(2, 11), (3, 999)]:
        jobs = [
            subprocess.Popen(
                [*command, *map(str, [rank, ranks, steps])], stdout=subprocess.PIPE, env=env
            )
            for rank in range(ranks)
        ]
        try:
            for job in jobs:
                seen += json.loads(job.communicate(timeout=300)[0].splitlines()[-1])
        finally:
            for job in jobs:
                job.kill()
    assert sorted(seen) == EVERY


@pytest.mark.parametrize("example", ["policy_value.py", "light_rnn.py"])
def test_the_loss_of_an_example_falls(project, example):
    assert project.corpus("demo", ".").code == 0
    out = subprocess.check_output([sys.executable, EXAMPLES / example, "--steps", "100"], text=True)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", out)]
    assert len(losses) == 5
    assert losses[-1] < 0.9 * losses[0]


def test_the_policy_example_reports_puzzles_by_rating(project):
    forced = "7k/8/8/8/8/8/r7/7K b - - 0 1", "h8g8 h1g1"  # White has one legal move
    # Of two puzzles that differ only in their second answer, at most one can be solved.
    twins = ((forced[0], f"{forced[1]} g8h8 {last}") for last in ("g1h1", "g1f1"))
    rows = [puzzle("a", *forced, "799"), *(puzzle(t[1][-4:], *t, "1200") for t in twins)]
    project.write("p.csv", saved(rows))
    assert project.corpus("demo", ".").code == project.corpus("add", "p.csv").code == 0
    assert project.corpus("build", "p").code == 0
    command = [sys.executable, EXAMPLES / "policy_value.py", "--steps", "1", "--puzzles", "p"]
    assert subprocess.check_output(command, text=True).splitlines() == [
        "puzzles rated 400 to 799: 1 of 1 solved (100.0%)",
        "puzzles rated 1200 to 1599: 1 of 2 solved (50.0%)",
    ]
