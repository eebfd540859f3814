"""`[dedup]`: planted copies, survivors, benchmarks, and what a new shard rebuilds."""

import random
import re

import numpy as np
import pytest

from corpus_assets import Corpus
from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
from corpus_assets.text.dedup import grouping as duplicate_groups
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.web.pages import declare_all, page, write_pages

PAIRS = """select file, record, duplicate_of.file, duplicate_of.record, reason
from s.duplicates order by all"""


def jaccard(one, other):
    def shingles(text):
        words = re.findall(r"[^\W_]+", text.lower())
        return set(zip(*(words[start:] for start in range(5)), strict=False))

    return len(shingles(one) & shingles(other)) / len(shingles(one) | shingles(other))


def random_words(rng, count):
    return [f"w{rng.randrange(10**6)}" for _ in range(count)]


def changed(rng, words, count):
    places = set(rng.sample(range(len(words)), count))
    return [f"x{rng.randrange(10**6)}" if n in places else w for n, w in enumerate(words)]


def declare(project, dedup=None, **shards):
    for name, texts in shards.items():
        write_pages(project, f"in/{name}", texts)
    project.declare("in/*", kind="jsonl", dedup=dedup or {})


def signatures(project):
    rows = project.column("select signature from s.signatures order by file, record")
    return np.array([np.frombuffer(row, np.uint16) for row in rows])


@pytest.mark.slow
def test_planted_copies_are_found_across_shards_and_distant_pairs_stay(project, monkeypatch):
    shrink(monkeypatch, rows=150)
    monkeypatch.setattr(duplicate_groups, "_PAIRS_AT_ONCE", 37)
    rng = random.Random(0)
    originals = [random_words(rng, 200) for _ in range(500)]
    a, b, c = ([" ".join(changed(rng, words, n)) for words in originals] for n in (0, 2, 28))
    assert 0.9 <= min(map(jaccard, a, b)) < 0.905
    assert 0.29 < max(map(jaccard, a, c)) < 0.45
    declare(project, a=a, b=b, c=c)
    project.rebuilt(jobs=2)
    found = project.rows(PAIRS)
    assert len(found) >= 495
    assert set(found) <= {("in/b", n, "in/a", n, "near") for n in range(1, 501)}
    assert project.column("select count(*) from s.unique_documents") == [1500 - len(found)]

    of_a, of_b, of_c = np.split(signatures(project), 3)
    for texts, values in [(b, of_b), (c, of_c)]:
        true = np.array(list(map(jaccard, a, texts)))
        errors = ((of_a == values).mean(axis=1) - true) / np.sqrt(true * (1 - true) / 112)
        assert abs(errors.mean()) < 0.2
        assert 0.85 < errors.std() < 1.15  # as for 112 independent hashes


def test_likeness_does_not_run_on_in_chains(project):
    rng = random.Random(1)
    chain = [random_words(rng, 300)]
    while len(chain) < 60:
        chain.append(changed(rng, chain[-1], 2))
    declare(project, a=map(" ".join, chain))
    project.rebuilt()
    values, kept = signatures(project), project.column("select record from s.unique_documents")
    assert 3 < len(kept) < 30
    for _, record, _, survivor, _ in project.rows(PAIRS):
        assert survivor in kept
        assert (values[record - 1] == values[survivor - 1]).mean() >= 0.6


def test_words_are_lower_cased_runs_of_letters_and_digits(project):
    texts = ["Één ΟΔΟΣ, 42!", "één_οδος 42", "een οδος 42", "ééν οδος", "***", "---", "***", "", ""]
    declare(project, a=texts)
    project.rebuilt()
    assert [row[1::2] + row[-1:] for row in project.rows(PAIRS)] == [
        *((2, 1, "near"), (7, 5, "exact"), (9, 8, "exact"))
    ]


@pytest.mark.slow
def test_different_short_texts_never_collide(project):
    declare(project, a=[f"line {number}" for number in range(150_000)])
    project.rebuilt()
    assert project.rows(PAIRS) == []


def test_train_loses_what_another_split_has(project):
    write_pages(project, "t", [page(0, 30), page(1), page(2)])
    write_pages(project, "v", [page(1), page(0, 30) + " More."])
    project.declare({"train": "t", "validation": "v"}, kind="jsonl", dedup={})
    project.rebuilt()
    assert project.rows(PAIRS) == [("t", 1, "v", 2, "near"), ("t", 2, "v", 1, "exact")]
    (batch,) = Corpus().loader("s.duplicates", order="stored")
    assert batch["duplicate_of"][1] == {
        "source": "s",
        "split": "validation",
        "month": None,
        "shard": "validation-v",
        "file": "v",
        "record": 1,
    }


def test_a_new_shard_rebuilds_only_what_it_changes(project):
    declare(project, b=[page(0), page(0)], c=[page(1), page(2)])
    project.rebuilt()
    write_pages(project, "in/a", [page(2)])
    assert [name for name in project.rebuilt() if not name.endswith(" a")] == [
        *("s.duplicate_groups", "s.duplicates c", "s.unique_documents c")
    ]
    assert project.rebuilt() == []


def test_groups_that_are_older_than_the_signatures_are_not_applied(project):
    declare(project, a=[page(0), page(0), page(1)])
    project.rebuilt()
    declare(project, a=[page(0), page(1), page(1)])
    assert project.corpus("build", "s.signatures").code == 0
    assert "s.duplicate_groups is older than s.documents a" in project.attempt("duplicates")


def test_sources_without_documents_give_empty_tables(project):
    project.write("empty", "")
    source = {"path": "empty", "clean": {}, "dedup": {"against": ["bench"]}}
    declare_all(project, s=source, bench={"path": "empty"})
    project.rebuilt()
    assert project.rows("from s.unique_documents") == project.rows("from s.duplicates") == []


def test_train_documents_that_share_13_words_with_a_benchmark_are_removed(project):
    asked = random_words(random.Random(0), 30)
    twelve, thirteen = " ".join(asked[3:15]), ", ".join(asked[3:16]).upper()
    write_pages(project, "t", [f"{page(0, 50)} {thirteen}", f"{page(1)} {twelve}", page(0, 50)])
    write_pages(project, "v", [f"{page(2)} {thirteen}"])
    project.write("b", f"too short\n{' '.join(asked)}\n")
    source = {"path": {"train": "t", "validation": "v"}, "dedup": {"against": ["bench"]}}
    bench = {"kind": "text", "path": {"test": "b"}, "features": {"question": "string"}}
    declare_all(project, s=source, bench=bench)
    ran = project.corpus("build", "s")
    assert ran.code == 0, ran.err
    assert "1 of the 2 documents in `against` have under 13 words" in " ".join(ran.err.split())
    assert project.rows(PAIRS) == [("t", 1, "b", 2, "contaminated")]
    assert project.column("select duplicate_of.source from s.duplicates") == ["bench"]

    project.write("b", "nothing that is shared")
    assert project.status()["s.unique_documents"]["fresh"] == []
    project.rebuilt()
    assert project.rows(PAIRS) == [("t", 3, "t", 1, "near")]


@pytest.mark.parametrize(
    ("against", "message"),
    [("s", "names itself"), ("bunch", "Did you mean 'bench'"), ("bench", "has no documents")],
)
def test_against_needs_another_source_of_text(project, against, message):
    source = {"path": "t", "dedup": {"against": [against]}}
    declare_all(project, s=source, bench={"kind": "pgn", "path": "b"})
    with pytest.raises(ConfigError, match=message):
        load_config()
