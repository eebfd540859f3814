"""Made-up pages, projects of them, and tokenizers that need no download."""

import itertools
import json
import random

import tomlkit

_NOUNS = [
    "".join(syllables)
    for syllables in itertools.product(
        ["ka", "mo", "ri", "tu", "ven", "sol", "dra", "pi", "lem", "zu"], repeat=3
    )
]


def sentence(rng):
    return "The {} of {} went with {} and {} to {}.".format(*rng.sample(_NOUNS, 5))


def page(seed, lines=8):
    rng = random.Random(seed)
    return "\n".join(sentence(rng) for _ in range(lines))


def write_pages(project, name, texts):
    records = (text if isinstance(text, dict) else {"text": text} for text in texts)
    project.write(name, "".join(json.dumps(record) + "\n" for record in records))


def declare_all(project, mixes=None, **sources):
    sources = {name: {"kind": "jsonl", **settings} for name, settings in sources.items()}
    project.write("corpus.toml", tomlkit.dumps({"sources": sources, "mixes": mixes or {}}))


def byte_tokenizer(spare=0, end="<|endoftext|>"):
    """A token's id is its byte, and the end token comes after `spare` unused ones."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    vocab = {chr(byte): byte for byte in visible} | {chr(256 + n): b for n, b in enumerate(hidden)}
    vocab |= {f"<{number}>": 256 + number for number in range(spare)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": len(vocab), "content": end, "special": True, **flags}] if end else []
    level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    model = {"type": "BPE", "vocab": vocab, "merges": []}
    described = {"added_tokens": added, "pre_tokenizer": level, "decoder": level, "model": model}
    return json.dumps({"version": "1.0", **described})
