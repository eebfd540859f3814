"""datatrove's stages, for an environment of their own: PEER INPUT OUTPUT_FOLDER [TOKENIZER].

Each prints the CPU-seconds of its stage alone, after a document to warm up. Imports and reading
the input are left out, since it is timed on so little.
"""

import gzip
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _documents(path: Path) -> list[Any]:
    from datatrove.data import Document

    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [Document(json.loads(line)["text"], str(n)) for n, line in enumerate(file)]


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


PEERS: dict[str, Callable[..., Callable[[list[Any]], None]]] = {
    "rules": _rules,
    "fineweb": _fineweb,
    "signatures": _signatures,
    "tokens": _tokens,
}

if __name__ == "__main__":
    peer, path, folder, *others = sys.argv[1:]
    work = PEERS[peer](Path(folder), *others)
    work(_documents(Path(path))[:1])
    documents, started = _documents(Path(path)), time.process_time()
    work(documents)
    print(time.process_time() - started)
