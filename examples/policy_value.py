"""A small network that predicts the move and the result from a position.

corpus demo && python examples/policy_value.py --config corpus-demo

With --puzzles SOURCE, it ends by saying how many of that source's puzzles it solves, by rating.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

from corpus_assets import Corpus

ACTIONS, PIECE_KINDS, WIDTH = 4672, 13, 128
STEPS_PER_REPORT, RATINGS_PER_BAND = 20, 400


class PolicyValue(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.pieces = nn.EmbeddingBag(64 * PIECE_KINDS, WIDTH, mode="sum")
        nn.init.normal_(self.pieces.weight, std=0.05)
        self.body = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.policy, self.value = nn.Linear(WIDTH, ACTIONS), nn.Linear(WIDTH, 1)

    def forward(self, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        piece_on_square = state.flatten(1).long() + 6 + PIECE_KINDS * torch.arange(64)
        hidden = self.body(self.pieces(piece_on_square))
        return self.policy(hidden), self.value(hidden).squeeze(1).tanh()


def failed_puzzles(model: PolicyValue, positions: Iterable[Mapping[str, Any]]) -> set[int]:
    """Return the ids of the puzzles in which the model's best legal move is ever the wrong one."""
    failed: set[int] = set()
    with torch.no_grad():
        for batch in positions:
            policy, _ = model(torch.tensor(batch["state"]))
            chosen = policy.masked_fill(~torch.tensor(batch["legal_mask"]), -torch.inf).argmax(1)
            failed.update(batch["game_id"][chosen.numpy() != batch["action"]].tolist())
    return failed


def report_puzzles(model: PolicyValue, corpus: Corpus, source: str) -> None:
    """Print the share of puzzles solved in each band of ratings."""
    columns = ["game_id", "state", "action"]
    positions = corpus.loader(
        f"{source}.positions", split=None, columns=columns, order="stored", legal_mask=True
    )
    failed, tried, solved = failed_puzzles(model, positions), Counter[int](), Counter[int]()
    for batch in corpus.loader(
        f"{source}.puzzles", split=None, columns=["game_id", "rating"], where="rating is not null"
    ):
        for game_id, rating in zip(
            batch["game_id"].tolist(), batch["rating"].tolist(), strict=True
        ):
            band = rating - rating % RATINGS_PER_BAND
            tried[band] += 1
            solved[band] += game_id not in failed
    for band, count in sorted(tried.items()):
        print(
            f"puzzles rated {band} to {band + RATINGS_PER_BAND - 1}: "
            f"{solved[band]:,} of {count:,} solved ({solved[band] / count:.1%})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", help="a corpus.toml, or its folder")
    parser.add_argument("--source", default="sample")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--puzzles", metavar="SOURCE", help="a built source of puzzles to test on")
    arguments = parser.parse_args()
    corpus = Corpus(arguments.config)
    if arguments.puzzles:  # a wrong name should fail before the training
        corpus.loader(f"{arguments.puzzles}.puzzles", split=None)
    loader = corpus.loader(
        f"{arguments.source}.positions", batch_size=512, columns=["state", "action", "result"]
    )
    dataset = loader.to_torch()
    torch.manual_seed(0)
    model = PolicyValue()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    losses: list[float] = []
    while len(losses) < arguments.steps:
        for batch in islice(DataLoader(dataset, batch_size=None), arguments.steps - len(losses)):
            policy, value = model(batch["state"])
            # An unfinished game has no result, which arrives as 0 beside a false mask.
            value_error = (value - batch["result"]).square() * batch["result_valid"]
            loss = functional.cross_entropy(policy, batch["action"].long()) + value_error.mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            if len(losses) % STEPS_PER_REPORT == 0:
                mean = sum(losses[-STEPS_PER_REPORT:]) / STEPS_PER_REPORT
                print(f"step {len(losses)}, epoch {loader.epoch}: loss {mean:.3f}")
        dataset.set_epoch(loader.epoch + 1)
    if arguments.puzzles:
        report_puzzles(model, corpus, arguments.puzzles)


if __name__ == "__main__":
    main()
