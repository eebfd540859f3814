"""Cleaning, dedup and decontamination in scripts other than Latin."""

import gzip
import json
import random
from collections import defaultdict

import pytest

from corpus_assets.text.cleaning.languages import stop_words
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets_tests.web.pages import declare_all, write_pages
from corpus_assets_tests.web.test_steps import cleaned

MC4 = """af am ar az be bg bn ca ceb co cs cy da de el en eo es et eu fa fi fil fr fy ga gd gl gu ha
haw hi hmn ht hu hy id ig is it iw ja jv ka kk km kn ko ku ky la lb lo lt lv mg mi mk ml mn mr ms mt
my ne nl no ny pa pl ps pt ro ru sd si sk sl sm sn so sq sr st su sv sw ta te tg th tr uk ur uz vi
xh yi yo zh zu"""
# The first letter and how many follow it, a word's length, the gap, two stop words and an end mark.
SCRIPTS = {
    "zh": (0x5200, 200, 2, "", "的 我们", "。"),
    "ja": (0x30A2, 70, 3, "", "これ です", "。」"),
    "th": (0xE01, 40, 4, "", "และ ของ", ""),
    "km": (0x1780, 30, 4, "", "និង របស់", "។"),
    "ko": (0xAC00, 500, 2, " ", "그리고 그러나", "."),
    "hi": (0x915, 20, 4, " ", "और है", "।"),
    "ar": (0x627, 19, 5, " ", "في من", "؟\u200f"),
    "ru": (0x430, 32, 6, " ", "и не", "!»"),
    "or": (0xB15, 19, 4, " ", "", "।"),  # of which no stop words are known
}


def made_up(code, seed=0, has_stop_words=True):
    first, count, size, gap, common, mark = SCRIPTS[code]
    rng = random.Random(seed)

    def line():
        words = ["".join(chr(first + rng.randrange(count)) for _ in range(size)) for _ in range(14)]
        for word in common.split() if has_stop_words else ():
            words.insert(rng.randrange(14), word)
        return gap.join(words) + mark

    return "\n".join(line() for _ in range(6))


def test_every_language_of_mc4_has_stop_words():
    assert [code for code in MC4.split() if len(stop_words(code, CleanOptions())) < 5] == []


def test_each_script_is_judged_by_its_own_words_and_marks(project):
    good = [made_up(code) for code in SCRIPTS]
    bad = [made_up("ru", 0, False), made_up("zh").replace("。", ""), "的我们是人。" * 5]
    bad.append("\n".join(made_up("zh").split("\n")[0][:-1] + f"{n}。" for n in range(6)))
    reasons = ["gopher_min_stop_words", "c4_too_few_sentences", "gopher_min_words"]
    kept, dropped = cleaned(project, good + bad)
    assert (kept, dropped[:3]) == (good, reasons)
    assert "gram" in dropped[3]
    assert cleaned(project, good, steps=["fineweb"])[0] == [
        t for t in good if t[-1] not in "」\u200f»"
    ]


def test_what_the_user_sets_is_used_as_given(project):
    texts = [made_up("zh")]
    assert cleaned(project, texts, c4={"end_marks": ".?!\"'"})[1] == ["c4_too_few_sentences"]
    assert cleaned(project, texts, stop_words=["the", "and"])[1] == ["gopher_min_stop_words"]
    assert cleaned(project, texts, stop_words=["我们", "的"])[0] == texts


def test_copies_and_benchmarks_are_found_without_spaces(project):
    text, other = made_up("zh"), made_up("zh", 1)
    question = made_up("zh", 2).split("\n")[0]
    write_pages(
        project, "a", [text, text[:90] + "人" + text[91:], other[:9] + question + other, other]
    )
    write_pages(project, "b", [question[:-1]])
    declare_all(project, s={"path": "a", "dedup": {"against": ["b"]}}, b={"path": "b"})
    project.rebuilt()
    assert project.rows("select record, reason from s.duplicates") == [
        (2, "near"),
        (3, "contaminated"),
    ]


def real_pages(real_data, code):
    by_title = defaultdict(list)
    packed = (real_data / f"languages/{code}-wikipedia.jsonl.gz").read_bytes()
    for line in gzip.decompress(packed).splitlines():
        by_title[json.loads(line)["title"]].append(json.loads(line)["text"])
    return ["\n".join(paragraphs) for paragraphs in by_title.values()]


@pytest.mark.parametrize("code", ["zh", "ar"])
@pytest.mark.parametrize("is_named", [False, True])
def test_real_pages_pass_the_default_cleaning(project, real_data, code, is_named):
    texts = real_pages(real_data, code)
    kept, dropped = cleaned(project, texts, {"language": code} if is_named else {})
    print(code, len(kept), "of", len(texts), dropped)
    assert len(kept) >= 0.9 * len(texts), dropped


@pytest.mark.parametrize("code", ["zh", "ar"])
def test_lightly_edited_real_pages_are_found(project, real_data, code):
    texts, rng, copies = real_pages(real_data, code), random.Random(0), []
    for text in texts * 5:
        letters = list(text)
        for place in rng.sample(range(len(text)), 4):
            letters[place] = rng.choice(text)
        copies.append("".join(letters))
    write_pages(project, "a", texts + copies)
    declare_all(project, s={"path": "a", "dedup": {}})
    project.rebuilt()
    found = project.column("select record from s.duplicates")
    assert min(found) > len(texts)
    assert len(found) >= 0.99 * len(copies)
