"""`value` and `limit` of `dropped_documents`, against plain Python."""

import math
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.text.cleaning.c4 import C4
from corpus_assets.text.cleaning.fineweb import Fineweb
from corpus_assets.text.cleaning.gopher import Gopher
from corpus_assets.text.cleaning.mc4_nl import Mc4Nl
from corpus_assets.text.cleaning.options import (
    C4Options,
    CleanOptions,
    FinewebOptions,
    GopherOptions,
    Mc4NlOptions,
)
from corpus_assets_tests.web.pages import page
from corpus_assets_tests.web.test_cleaning import GERMAN

GOOD = page(0)


def measured(rule, text):
    verdicts = rule.judge(pa.array([GOOD, text]))
    return verdicts.reasons[verdicts.codes[1]], *verdicts.measures[1].tolist()


def mean(items, measure):
    return sum(map(measure, items)) / len(items)


def repeats(blocks):
    return [block for place, block in enumerate(blocks) if block in blocks[:place]]


def words(text):
    return [word.strip(".,") for word in text.split()]


def lines(text):
    return text.split("\n")


def top_pair(text):
    pair, times = Counter(zip(words(text), words(text)[1:], strict=False)).most_common(1)[0]
    return times * len(" ".join(pair)) / len(text)


@pytest.mark.parametrize(
    ("limit", "text", "reference"),
    [
        ("min_words", "Only these few words.", lambda t: len(words(t))),
        ("max_words", f"{GOOD} " * 9, lambda t: len(words(t))),
        ("min_mean_word_length", "the of " + "ab " * 60, lambda t: mean(words(t), len)),
        ("max_mean_word_length", "the " + "abcdefghijkl " * 60, lambda t: mean(words(t), len)),
        ("max_hashes_per_word", GOOD + " #a" * 20, lambda t: t.count("#") / len(words(t))),
        ("max_ellipses_per_word", GOOD + " a…" * 20, lambda t: t.count("…") / len(words(t))),
        ("max_bullet_lines", "- " + GOOD.replace("\n", "\n- "), lambda t: 1),
        (
            "max_ellipsis_lines",
            GOOD.replace(".\n", "...\n", 3),
            lambda t: mean(lines(t), lambda line: line.endswith("...")),
        ),
        ("min_words_with_letter", GOOD + " 1000" * 30, lambda t: mean(words(t), str.isalpha)),
        ("min_stop_words", GOOD.replace(" of ", " the ").replace(" and ", " andy "), lambda t: 1),
        ("max_repeated_paragraphs", GOOD + "\n\nYes" * 3, lambda t: 2 / 4),
        (
            "max_repeated_paragraph_characters",
            "\n\n".join([GOOD, page(1, 1), page(2, 1), GOOD]),
            lambda t: len(GOOD) / len(t),
        ),
        (
            "max_repeated_lines",
            GOOD + "\nYes" * 6,
            lambda t: len(repeats(lines(t))) / len(lines(t)),
        ),
        (
            "max_repeated_line_characters",
            "\n".join([GOOD, *lines(GOOD)[:3]]),
            lambda t: sum(map(len, repeats(lines(t)))) / len(t),
        ),
        ("max_top_2_gram", GOOD + " buy now" * 20, top_pair),
    ],
)
def test_gopher(limit, text, reference):
    options = GopherOptions(max_words=500)
    found = measured(Gopher.of(options, ["the", "of", "and"], "nl"), text)
    assert found == (f"gopher_{limit}", pytest.approx(reference(text)), getattr(options, limit))


@pytest.mark.parametrize(
    ("limit", "text", "reference"),
    [
        (
            "min_end_mark_lines",
            "Yes.\n" + "no\n" * 9 + "no",
            lambda t: mean(lines(t), lambda line: line.endswith(".")),
        ),
        (
            "max_short_lines",
            "\n".join([GOOD, *(f"Item {n}." for n in range(17))]),
            lambda t: mean(lines(t), lambda line: len(line) <= 30),
        ),
        (
            "max_repeated_line_characters",
            f"{GOOD}\n{lines(GOOD)[0]}",
            lambda t: len(lines(t)[0]) / len(t.replace("\n", "")),
        ),
        (
            "max_line_breaks_per_word",
            "\n".join(f"{'x' * 40}{n}." for n in range(9)),
            lambda t: t.count("\n") / len(t.split()),
        ),
    ],
)
def test_fineweb(limit, text, reference):
    options = FinewebOptions()
    found = measured(Fineweb.of(options, "nl"), text)
    assert found == (f"fineweb_{limit}", pytest.approx(reference(text)), getattr(options, limit))


def test_c4_and_mc4_nl_measure_what_is_left():
    text, c4 = "Menu\nIt was late. We all left.\nIs it over?", C4.of(C4Options())
    assert measured(c4, text) == ("c4_too_few_sentences", 3, 5)
    assert all(map(math.isnan, measured(c4, "It has {code} in it.")[1:]))
    assert measured(Mc4Nl.of(Mc4NlOptions()), text) == ("mc4_nl_too_few_sentences", 3, 5)
    left = len(text.removeprefix("Menu\n"))
    assert measured(Mc4Nl.of(Mc4NlOptions(min_sentences=3)), text)[1:] == (left, 500)
    brief = Mc4NlOptions(min_sentences=3, min_characters=0, max_characters=20)
    assert measured(Mc4Nl.of(brief), text) == ("mc4_nl_too_long", left, 20)


def test_language_gives_the_score_that_was_to_be_reached():
    from corpus_assets.text.cleaning.language_model import LanguageFilter, identify

    dutch, german = (identify(pa.array([GERMAN]), 1024, code)[1][0] for code in ("nl", "de"))
    for least, limit in [(0, pytest.approx(german)), (0.65, 0.65)]:
        rule = LanguageFilter("nl", CleanOptions(min_language_score=least))
        assert measured(rule, GERMAN) == ("language", pytest.approx(dutch), limit)


@pytest.mark.parametrize("steps", [["bad_words", "c4"], ["bad_words", "mine.py:keep", "c4"]])
def test_a_users_columns_keep_their_names(project, steps):
    project.write("mine.py", "def keep(batch):\n    return [True] * len(batch)\n")
    project.write("bad.txt", "rotten\n")
    own = {"value": ["a", "b", "c"], "Limit": [1, 2, 3], "reason_value": [4, 5, 6]}
    rows = pa.table({"text": [GOOD, "It was late.", "A rotten egg."], **own})
    pq.write_table(rows, project.folder / "in.parquet")
    project.declare("in.parquet", kind="parquet", clean={"steps": steps, "bad_words": "bad.txt"})
    project.rebuilt()
    kept = project.rows('select value, "Limit", reason_value from s.clean_documents')
    assert kept == [("a", 1, 4)]
    columns = 'value_, "Limit_", reason_value, reason, value, "limit"'
    assert project.rows(f"select {columns} from s.dropped_documents") == [
        ("b", 2, 5, "c4_too_few_sentences", 1, 5),
        ("c", 3, 6, "bad_word", None, None),
    ]
