"""The peers of the web benchmark. datatrove and dolma each run in an environment of their own.

The arguments are STAGE INPUT OUTPUT_FOLDER [TOKENIZER].
Each prints the CPU-seconds of its stage alone, after a document to warm up. Imports and reading
the input are left out, since it is timed on so little.
"""

import gzip
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

_HASHES, _SHINGLE = 112, 5  # our defaults, and datatrove's


def _documents(path: Path, stage: str) -> list[Any]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        texts = [json.loads(line)["text"] for line in file]
    if stage in ("rensa", "dupekit"):
        return texts
    if stage == "rensa on shingles":
        return list(map(_shingles, texts))
    if stage == "dolma":
        from dolma.core.data_types import Document

        return [Document("bench", str(number), text, "1") for number, text in enumerate(texts)]
    from datatrove.data import Document

    return [Document(text, str(number)) for number, text in enumerate(texts)]


def _dolma(out: Path) -> Callable[[list[Any]], object]:
    """Its taggers score every document by the C4 and Gopher rules. A later step would filter."""
    # Importing dolma downloads this model, which these taggers do not use, unless it is found.
    (out / "nltk/tokenizers/punkt/PY3").mkdir(parents=True, exist_ok=True)
    os.environ["NLTK_DATA"] = str(out / "nltk")
    from dolma.taggers.c4 import FasterC4Tagger
    from dolma.taggers.gopher import GopherTagger

    taggers = FasterC4Tagger(), GopherTagger()
    return lambda documents: [len(tagger.predict(d).spans) for d in documents for tagger in taggers]


def _rules(out: Path) -> Callable[[list[Any]], None]:
    from datatrove.pipeline import filters

    gopher = filters.GopherQualityFilter(), filters.GopherRepetitionFilter()
    return _judging(out, filters.C4QualityFilter(), *gopher)


def _fineweb(out: Path) -> Callable[[list[Any]], None]:
    from datatrove.pipeline import filters

    gopher = filters.GopherRepetitionFilter(), filters.GopherQualityFilter()
    c4 = filters.C4QualityFilter(filter_no_terminal_punct=False)
    return _judging(out, *gopher, c4, filters.FineWebQualityFilter())


def _judging(out: Path, *steps: Any) -> Callable[[list[Any]], None]:
    """Writes each document's reason, or null if it is kept."""

    def reason(document: Any) -> str | None:
        verdicts = (step.filter(document) for step in steps)
        return next((verdict[1] for verdict in verdicts if verdict is not True), None)

    def judge(documents: list[Any]) -> None:
        (out / "reasons.json").write_text(json.dumps([reason(d) for d in documents]))

    return judge


def _signatures(out: Path) -> Callable[[list[Any]], None]:
    from datatrove.pipeline.dedup import MinhashDedupSignature

    return lambda documents: MinhashDedupSignature(str(out / str(len(documents)))).run(documents)


def _shingles(text: str) -> list[str]:
    words = text.lower().split()
    return list(map(" ".join, zip(*(words[n:] for n in range(_SHINGLE)), strict=False)))


def _rensa_on_shingles(out: Path) -> Callable[[list[Any]], object]:
    """Sign every shingle in one call. Its `rho` methods would only sample them."""
    from rensa import RMinHash

    return lambda shingles: RMinHash.digest_matrix_from_token_sets(shingles, _HASHES, 0)


def _rensa(out: Path) -> Callable[[list[Any]], object]:
    """It takes no text, so Python makes the shingles."""
    sign = _rensa_on_shingles(out)
    return lambda texts: [sign([_shingles(text)]) for text in texts]


def _dupekit(out: Path) -> Callable[[list[Any]], object]:
    """Its shingles are of characters, so it hashes about six times as many as the others."""
    import pyarrow as pa
    from dupekit import Transformation, transform

    steps = [
        Transformation.CleanText("text", "clean"),
        Transformation.MinHash("clean", "signature", _HASHES, _SHINGLE, 0),
    ]
    return lambda texts: transform(pa.record_batch({"text": texts}), steps)


def _tokens(out: Path, tokenizer: str) -> Callable[[list[Any]], None]:
    from datatrove.pipeline.tokens import DocumentTokenizer

    step = DocumentTokenizer(
        str(out),
        tokenizer_name_or_path=tokenizer,
        eos_token="<|endoftext|>",
        shuffle_documents=False,
    )
    return lambda documents: step.run(iter(documents))


PEERS: dict[str, Callable[..., Callable[[list[Any]], object]]] = {
    "dolma": _dolma,
    "rules": _rules,
    "fineweb": _fineweb,
    "signatures": _signatures,
    "rensa": _rensa,
    "rensa on shingles": _rensa_on_shingles,
    "dupekit": _dupekit,
    "tokens": _tokens,
}

if __name__ == "__main__":
    peer, path, folder, *others = sys.argv[1:]
    os.environ["RAYON_NUM_THREADS"] = "1"
    work = PEERS[peer](Path(folder), *others)
    work(_documents(Path(path), peer)[:1])
    documents, started = _documents(Path(path), peer), time.process_time()
    work(documents)
    print(time.process_time() - started)
