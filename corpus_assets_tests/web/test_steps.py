"""Cleaning steps in any order, users' steps, and the FineWeb recipe."""

import re

import pytest

from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
from corpus_assets_tests.web.pages import page, write_pages
from corpus_assets_tests.web.test_rules import judged

MINE = """
import pyarrow as pa, pyarrow.compute as pc
def strip(batch):
    return batch.set_column(1, "text", pc.replace_substring(batch["text"], "{menu}", ""))
def score(batch):
    batch = batch.append_column("size", pc.utf8_length(batch["text"]))
    return batch.append_column("Split", batch["text"])
def is_long(batch):
    return pc.greater(batch["size"], 100)
def fewer(batch):
    return batch[:1]
def reorder(batch):
    return batch.take([1, 0])
def nulls(batch):
    return pa.table({"text": pa.nulls(len(batch), pa.string())})
def fail(batch):
    return 1 / 0
"""


def cleaned(project, texts, source=None, **clean):
    project.write("mine.py", MINE)
    write_pages(project, "a", texts)
    project.declare("a", kind="jsonl", clean=clean, **(source or {}))
    project.rebuilt()
    dropped = project.column("select reason from s.dropped_documents")
    return project.column("select text from s.clean_documents"), dropped


def test_the_order_of_the_steps_decides(project):
    text = page(0).replace("The", "{menu}The", 1)
    assert cleaned(project, [text], steps=["mine.py:strip", "c4"]) == ([page(0)], [])
    assert cleaned(project, [text], steps=["c4", "mine.py:strip"]) == ([], ["c4_curly_bracket"])


def test_a_score_is_seen_by_later_steps_and_follows_through_dedup(project):
    steps, texts = ["mine.py:score", "mine.py:is_long"], [page(0), "Short.", page(0), page(1)]
    assert cleaned(project, texts, {"dedup": {}}, steps=steps)[1] == ["filter_is_long"]
    query = 'select size, "Split_" = text, record from s.'
    assert project.rows(query + "duplicates") == [(len(page(0)), True, 3)]
    assert [row[2] for row in project.rows(query + "unique_documents")] == [1, 4]
    project.write("mine.py", MINE.replace("1 / 0", "2 / 0"))
    assert project.rebuilt() == []
    project.write("mine.py", MINE.replace('"Split"', '"other"'))
    project.rebuilt()
    assert len(project.column("select other from s.unique_documents")) == 2


@pytest.mark.parametrize(
    ("step", "cause"),
    [("fewer", "gave 1"), ("reorder", "order of"), ("nulls", "a null"), ("fail", "return 1 / 0")],
)
def test_a_step_that_goes_wrong_fails_the_partition(project, step, cause):
    project.write("mine.py", MINE)
    write_pages(project, "a", ["a", "b"])
    project.declare("a", kind="jsonl", clean={"steps": [f"mine.py:{step}"]})
    assert cause in project.failure()


def test_the_steps_that_only_rewrite(project):
    texts = ["cafÃ© &amp; e\u0301\x00 “x”\uff0cﬁ", "a\n\nb\n a\n\nb\nc", "To a@b.org at 10.0.0.1"]
    kept = ["café & é “x”\uff0cfi", "a\n\nb\n\nc", "To <email> at <ip>"]
    assert cleaned(project, texts, steps=["fix_unicode", "repeated_lines", "mask"]) == (kept, [])


def test_finewebs_own_rules():
    from corpus_assets.text.cleaning.fineweb import Fineweb
    from corpus_assets.text.cleaning.options import FinewebOptions

    good, long = page(0), [f"{'x' * 40}{number}." for number in range(9)]
    cases = {
        good: None,
        "": "min_end_mark_lines",
        good.replace(".", ""): "min_end_mark_lines",
        "\n".join([good, *(f"Item {n}." for n in range(17))]): "max_short_lines",
        good + "\n" + good.splitlines()[0]: "max_repeated_line_characters",
        "\n".join(long): "max_line_breaks_per_word",
    }
    found = judged(Fineweb.of(FinewebOptions(), "en"), *cases)
    assert found == [reason and f"fineweb_{reason}" for reason in cases.values()]


def test_the_recipe_is_its_list_of_steps(project):
    story = (
        "The river runs through the town, and people have walked along it for years.\n"
        "On market days the farmers bring apples, cheese and bread to sell beside the old bridge\n"
        "Children like to watch the boats that pass under it with their heavy loads of timber.\n"
        "In winter the water freezes, and then everyone comes out with a pair of skates.\n"
        "Write to mayor@example.org if you would like to know more about the history of this place."
    )
    texts = [
        story,
        "Dies ist ein deutscher Satz über das Wetter in der Stadt. " * 9,
        "Too few words here.",
    ]
    found = cleaned(project, texts, recipe="fineweb")
    assert found[0] == [story.replace("mayor@example.org", "<email>")]
    assert found[1][0] == "language"
    steps = {"steps": ["language", "gopher", "c4", "fineweb", "mask"], "c4": {"end_marks": ""}}
    assert cleaned(project, texts, {"language": "en"}, min_language_score=0.65, **steps) == found
    assert cleaned(project, texts, recipe="fineweb", gopher={"min_words": 500})[0] == []


def test_fasttext_scores_as_the_library_does(project):
    import fasttext

    project.write("train", "__label__hq good fine\n__label__lq spam junk\n" * 500)
    model = fasttext.train_supervised("train", dim=8, thread=1, verbose=0, lr=1.0)
    model.save_model("q.bin")
    settings = {"model": "q.bin", "label": "__label__hq", "min_score": 0.6}
    found = cleaned(
        project, ["good\nfine", "spam"], {"dedup": {}}, steps=["fasttext"], fasttext=settings
    )
    assert found == (["good\nfine"], ["fasttext"])
    expected = pytest.approx(model.predict("good fine")[1][0], abs=1e-4)
    assert project.column("select fasttext_score from s.unique_documents") == [expected]
    spam = pytest.approx(1 - model.predict("spam")[1][0], abs=1e-4)
    assert project.rows('select value, "limit" from s.dropped_documents') == [(spam, 0.6)]
    for wrong, cause in [({"label": "hq"}, "unknown label"), ({"model": "a"}, "no fastText")]:
        project.declare(
            "a", kind="jsonl", clean={"steps": ["fasttext"], "fasttext": settings | wrong}
        )
        assert cause in project.corpus("build").err
    project.declare("a", kind="jsonl", clean={"steps": ["fasttext"], "fasttext": settings})
    project.write("q.bin", (project.folder / "q.bin").read_bytes() + b"\0")
    assert project.status()["s.clean_documents"]["reasons"]["a"][0] == "q.bin changed"


@pytest.mark.parametrize(
    ("clean", "cause"),
    [
        ({"steps": ["c4"], "rules": ["c4"]}, "unknown key 'rules'"),
        ({"steps": ["c4"], "recipe": "fineweb"}, "`steps` cannot stand beside `recipe`"),
        ({"steps": [], "filters": ["a.py:b"]}, "unknown key 'filters'"),
        ({"steps": ["gofer"]}, "unknown step 'gofer'"),
        ({"steps": ["c4"], "mask": ["ip"]}, "`mask` is set, and would do nothing"),
        ({"fasttext": {"model": "a", "label": "b"}}, "List `fasttext` among the `steps`"),
        ({"steps": ["bad_words"]}, "needs the key `bad_words`"),
        ({"steps": ["language"]}, 'as language = "en"'),
    ],
)
def test_settings_that_disagree_are_refused(project, clean, cause):
    project.declare("a", kind="jsonl", clean=clean)
    with pytest.raises(ConfigError, match=re.escape(cause)):
        load_config(project.folder)


@pytest.mark.parametrize(("bad", "is_told"), [(9, False), (10, True)])
def test_a_stage_that_drops_nearly_all_warns(project, bad, is_told):
    write_pages(project, "a", [page(0), *["Short."] * bad])
    write_pages(project, "b", [page(0)] * (bad + 1))
    project.declare("[ab]", kind="jsonl", clean={}, dedup={})
    ran = project.corpus("build")
    assert ran.code == 0
    assert ("commonest reason is c4_too_few_sentences" in ran.err) == is_told
    assert "commonest reason is exact" in ran.err
    assert bool(project.status()["s.dropped_documents"]["warnings"]) == is_told
