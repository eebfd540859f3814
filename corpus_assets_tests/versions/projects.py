"""A small web project with every text stage, and the edits that the tests make to it."""

import json

import numpy as np
import tomlkit

from corpus_assets import Corpus
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages


def site(number):
    return "https://www.bad.example" if number % 10 == 3 else "https://good.example"


def fill_web(project):
    """Two files of 20 pages with 4 to 8 lines. The second ends with a copy and a near copy."""
    for file, name in enumerate("ab"):
        numbers = range(20 * file, 20 * file + 20)
        pages = [{"text": page(n, 4 + n % 5), "url": f"{site(n)}/{n}"} for n in numbers]
        if file:
            pages += [{"text": page(3, 7), "url": "https://mirror.example/3"}]
            pages += [{"text": page(13, 7) + " End.", "url": "https://mirror.example/13"}]
        write_pages(project, f"in/{name}.jsonl", pages)
    project.write("t.json", byte_tokenizer())
    declare(project)


def declare(project, least=4, top=None, **more):
    """`least` is the threshold that the tests change: the sentences that a page needs."""
    source = {
        "kind": "jsonl",
        "path": "in",
        "clean": {"steps": ["c4"], "c4": {"min_sentences": least}},
        "dedup": {},
        "tokens": {"tokenizer": "t.json", "seq_length": 128},
    }
    project.write("corpus.toml", tomlkit.dumps({**(top or {}), "sources": {"s": source | more}}))


def plain(batches):
    return [{key: [np.asarray(v).tolist() for v in own] for key, own in b.items()} for b in batches]


def versions(project):
    return json.loads(project.corpus("versions", "--json").out)


def ids(table, at=None):
    return [row[0] for row in Corpus(at=at).sql(f"select doc_id from {table}").fetchall()]
