"""Train a byte-level BPE tokenizer. It needs tokenizers below 1, and not corpus_assets."""

import argparse
import json
from pathlib import Path

import tokenizers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("texts", type=Path, help="what `corpus sql --format json` wrote")
parser.add_argument("out", help="the tokenizer.json to write")
parser.add_argument("--size", type=int, default=32_000, help="of the vocabulary")
arguments = parser.parse_args()

tokenizer = tokenizers.ByteLevelBPETokenizer()  # type: ignore[attr-defined]
texts = (row["text"] for row in json.loads(arguments.texts.read_bytes()))
tokenizer.train_from_iterator(texts, vocab_size=arguments.size, special_tokens=["<|endoftext|>"])
tokenizer.save(arguments.out)
