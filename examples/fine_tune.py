"""Fine-tune a model of `transformers` on packed conversations, straight from the loader.

python examples/fine_tune.py sft.tokens --model HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse
from collections.abc import Iterator
from itertools import count, islice

import torch
from transformers import AutoModelForCausalLM

from corpus_assets import Corpus

STEPS_PER_REPORT = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a table of tokens with a mask, or a mix")
    parser.add_argument("--model", required=True, help="the model whose tokenizer made the table")
    parser.add_argument("--config", help="a corpus.toml, or its folder")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--save", help="a folder for the trained model")
    arguments = parser.parse_args()
    loader = Corpus(arguments.config).loader(arguments.table, arguments.batch_size)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=arguments.learning_rate)

    if not len(loader):
        parser.error(f"{arguments.table} has no rows to train on")

    def batches() -> Iterator[dict[str, torch.Tensor]]:
        for epoch in count():
            loader.set_epoch(epoch)
            for arrays in loader:
                keys = "input_ids", "position_ids", "labels"
                yield {key: torch.as_tensor(arrays[key], device=device).long() for key in keys}

    losses = []
    for step, batch in enumerate(islice(batches(), arguments.steps), 1):
        # With neither a cache nor an attention mask, the model keeps attention within each
        # conversation, which it tells by `position_ids`. It also shifts the labels.
        loss = model(**batch, use_cache=False).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if len(losses) == STEPS_PER_REPORT or step == arguments.steps:
            print(f"step {step}: loss {sum(losses) / len(losses):.3f}", flush=True)
            losses.clear()
    if arguments.save:
        model.save_pretrained(arguments.save)


if __name__ == "__main__":
    main()
