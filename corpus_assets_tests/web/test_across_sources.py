"""Dedup after other sources, and benchmarks with several fields."""

import gzip
import json

import pytest

from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
from corpus_assets_tests.web.pages import declare_all, page, write_pages

LOST = "select split, record, reason, duplicate_of.source, duplicate_of.record from web.duplicates"


def test_train_loses_what_an_earlier_source_kept(project):
    near = page(1, 40).replace("went", "ran", 1)
    write_pages(project, "wiki", [page(0), page(0), page(1, 40), page(2), page(5)])
    write_pages(project, "train", [page(0), near, page(3), page(3), page(5)])
    write_pages(project, "held", [page(2)])
    write_pages(project, "test", [page(5)])
    web = {"path": {"train": "train", "validation": "held"}, "dedup": {"after": ["wiki"]}}
    wiki = {"path": "wiki", "dedup": {"against": ["test"]}}
    declare_all(project, web=web, wiki=wiki, test={"path": "test"})
    assert project.corpus("build", "web").code == 0
    lost = [("train", 1, "exact", "wiki", 1), ("train", 2, "near", "wiki", 3)]
    assert project.rows(LOST) == [*lost, ("train", 4, "exact", "web", 3)]
    project.rebuilt()
    assert project.column("select record from wiki.unique_documents") == [1, 3, 4]

    write_pages(project, "wiki", [page(3)])
    assert project.status()["web.unique_documents"]["fresh"] == []
    project.rebuilt()
    assert project.rows(LOST) == [("train", record, "exact", "wiki", 1) for record in (3, 4)]


@pytest.mark.parametrize(
    ("name", "theirs", "cause"),
    [
        ("wiki", None, "wiki has no `dedup`"),
        ("wiki", {"bands": 9}, "another `bands`"),
        ("wiki", {"after": ["web"]}, "in a circle"),
        ("wik", {}, "unknown source 'wik'"),
        ("web", {}, "in `after`, it names itself"),
    ],
)
def test_an_after_that_cannot_work_is_refused(project, name, theirs, cause):
    wiki = {"path": "b"} | ({} if theirs is None else {"dedup": theirs})
    declare_all(project, web={"path": "a", "dedup": {"after": [name]}}, wiki=wiki)
    with pytest.raises(ConfigError, match=cause):
        load_config(project.folder)


def test_gsm8k_questions_planted_in_c4_are_all_found(project, real_data):
    benchmark = real_data / "benchmarks/gsm8k-test-200.jsonl"
    questions = [json.loads(line)["question"] for line in benchmark.read_text().splitlines()]
    files = sorted((real_data / "web/en").glob("c4-train*"))
    texts = [
        json.loads(line)["text"]
        for file in files
        for line in gzip.decompress(file.read_bytes()).splitlines()
    ]
    for place, question in enumerate(questions):
        texts[place] = texts[place].replace(" ", f" {question} ", 1)
    write_pages(project, "a", texts)
    gsm8k = {"path": str(benchmark), "text_field": ["question", "answer"]}
    declare_all(project, web={"path": "a", "dedup": {"against": ["gsm8k"]}}, gsm8k=gsm8k)
    project.rebuilt()
    found = project.column("select record from web.duplicates where reason = 'contaminated'")
    assert found == list(range(1, 201))
