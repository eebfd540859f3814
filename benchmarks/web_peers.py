"""The stages of datatrove and dolma, each in an environment of its own.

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


def _documents(path: Path, stage: str) -> list[Any]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        texts = [json.loads(line)["text"] for line in file]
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
    "tokens": _tokens,
}

if __name__ == "__main__":
    peer, path, folder, *others = sys.argv[1:]
    work = PEERS[peer](Path(folder), *others)
    work(_documents(Path(path), peer)[:1])
    documents, started = _documents(Path(path), peer), time.process_time()
    work(documents)
    print(time.process_time() - started)
