"""Each cleaning rule on texts made for it, and against plain Python on random ones."""

import random
import re
from collections import Counter

import pyarrow as pa
import pytest

from corpus_assets.errors import ConfigError
from corpus_assets.text.cleaning.addresses import BlockedUrls, masked
from corpus_assets.text.cleaning.bad_words import BadWords
from corpus_assets.text.cleaning.c4 import C4
from corpus_assets.text.cleaning.gopher import Gopher
from corpus_assets.text.cleaning.mc4_nl import Mc4Nl
from corpus_assets.text.cleaning.options import C4Options, GopherOptions, Mc4NlOptions
from corpus_assets_tests.web.pages import page

GOOD = page(0)


def judged(rule, *texts):
    verdicts = rule.judge(pa.array(["sliced off", *texts])[1:])
    reasons = [None if code < 0 else verdicts.reasons[code] for code in verdicts.codes]
    if verdicts.texts is None:
        return reasons
    verdicts.texts.validate(full=True)
    return [why or text for why, text in zip(reasons, verdicts.texts.to_pylist(), strict=True)]


def gopher(*texts, language="en", stop_words=("the", "of", "and"), **limits):
    return judged(Gopher.of(GopherOptions(**limits), stop_words, language), *texts)


def c4_in_python(text):
    kept = []
    for line in text.splitlines():
        words = line.split()
        line = re.sub(r"\[\d*]|\[edit]|\[citation needed]", "", line).strip()
        if len(words) < 3 or max(map(len, words)) > 12:
            continue
        if not line.endswith(tuple(".?!\"'")) or line.endswith("..."):
            continue
        if "lorem ipsum" in line.lower():
            return "c4_lorem_ipsum"
        if "javascript" in line.lower() or "use cookies" in line.lower():
            continue
        if "{" in line:
            return "c4_curly_bracket"
        kept.append(line)
    return "\n".join(kept)


def test_c4_equals_plain_python_on_random_texts():
    pieces = [
        *["word ", "Één ", "漢字 ", "😀", "\u00a0", "\u3000", ".\n", "!\r\n", '"\u2028', "\x00"]
        * 6,
        *("...", "[12]", "[]", "[edit]", "[citation needed]", "[citation", "[", "{", "\n", "\t"),
        *("LOREM ipsum", "JavaScript", "use Cookies", "?\x85"),
    ]
    rng = random.Random(0)
    texts = ["".join(rng.choices(pieces, k=rng.randrange(40))) for _ in range(5000)]
    expected = list(map(c4_in_python, texts))
    assert len(Counter(expected)) > 1000
    assert {"c4_lorem_ipsum", "c4_curly_bracket"} < set(expected)
    assert (
        judged(C4.of(C4Options(min_sentences=0, max_word_length=12), is_latin=True), *texts)
        == expected
    )


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("It rained. We left! Did you? Yes we did.", 4),
        ('He said "Go." She went (quickly.) It was over.', 3),
        ("Dr. J. Smith paid 3.50 at example.com, e.g. in the U.S. today.", 1),
        ("Wait... it is not over.It goes on.", 2),
        ("It is Bob's. Ask him.", 2),
    ],
)
def test_c4_counts_sentences(line, sentences):
    assert judged(C4.of(C4Options(min_sentences=sentences)), line) == [line]
    assert judged(C4.of(C4Options(min_sentences=sentences + 1)), line) == ["c4_too_few_sentences"]


def test_each_c4_rule_can_be_turned_off():
    text = "Lorem ipsum {x} javascript [1]\nShort."
    options = C4Options(
        end_marks="",
        min_line_words=1,
        line_phrases=[],
        min_sentences=2,
        **dict.fromkeys(["strip_citations", "drop_lorem_ipsum", "drop_curly_bracket"], False),
    )
    assert judged(C4.of(options), text) == [text]


def test_mc4_nl_drops_sentences_and_keeps_the_rest_of_their_lines():
    text = (
        "Dit is één zin. Te kort. Dhr. Jansen zei: “Het is goed.” En dit heeft geen eind\n"
        f"Een woord {'x' * 251} hier. Wij gebruiken COOKIES op de site. Hier staat {{code}} in.\n"
        "Lorem ipsum dolor sit.  Komt u ook? Ja.\r\n"
    )
    rule = Mc4Nl.of(Mc4NlOptions(min_sentences=3, min_characters=0))
    assert judged(rule, text) == ["Dit is één zin. Dhr. Jansen zei: “Het is goed.”\nKomt u ook?"]


def test_mc4_nl_limits_count_characters_of_what_is_left():
    def text(characters, sentences=5):
        filler = "é" * (characters - 10 * sentences + 1)
        return "Ik ben u" + filler + ". " + "Ik ben u. " * (sentences - 1)

    rule = Mc4Nl.of(Mc4NlOptions(max_word_length=60_000))
    verdicts = judged(rule, text(499), text(500), text(50_000), text(50_001), text(600, 4), "")
    assert [len(v) if " " in v else v for v in verdicts] == [
        *("mc4_nl_too_short", 500, 50_000, "mc4_nl_too_long"),
        *["mc4_nl_too_few_sentences"] * 2,
    ]


@pytest.mark.parametrize("language", ["en", "nl"])
@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (GOOD, None),
        (GOOD.replace("a", "ä").replace("o", "\u03bf").replace("\u03bff", "OF"), None),
        (GOOD.replace("\n", "\n\n \n\r\n"), None),
        ("", "min_words"),
        (" ".join(GOOD.split()[:49]), "min_words"),
        (" ".join(GOOD.split()[:50]), None),
        ("the of " + "ab " * 60, "min_mean_word_length"),
        ("the of " + "abcdefghijkl " * 60, "max_mean_word_length"),
        (GOOD.replace(" with ", " with #").replace(" to ", " to #"), "max_hashes_per_word"),
        (GOOD.replace(" with", "… with").replace(" to", "... to"), "max_ellipses_per_word"),
        ("• " + GOOD.replace("\n", "\n\n - "), "max_bullet_lines"),
        (GOOD.replace(".\n", "... \n", 3), "max_ellipsis_lines"),
        (GOOD + "".join(f" {n}" for n in range(1000, 1030)), "min_words_with_letter"),
        (GOOD.replace(" of ", " the ").replace(" and ", " andy "), "min_stop_words"),
        (GOOD + "\n\nYes" * 3, "max_repeated_paragraphs"),
        ("\n\n".join([GOOD, page(1, 1), page(2, 1), GOOD]), "max_repeated_paragraph_characters"),
        (GOOD + "\nYes" * 6, "max_repeated_lines"),
        (GOOD + "\n" + "\n".join(GOOD.split("\n")[:3]), "max_repeated_line_characters"),
        (GOOD + " buy now" * 20, "max_top_2_gram"),
        (GOOD + " " + page(0, 3).replace("\n", " "), "max_repeated_5_grams"),
    ],
)
def test_each_gopher_limit(text, limit, language):
    assert gopher(text, language=language) == [limit and f"gopher_{limit}"]


def test_gopher_limits_are_settings():
    assert gopher(GOOD, max_words=87) == ["gopher_max_words"]
    assert gopher(GOOD, max_words=88) == [None]
    assert gopher("Few words.", min_words=0, min_stop_words=0, min_words_with_letter=0.5) == [None]


@pytest.mark.parametrize("size", range(2, 11))
def test_gopher_n_gram_shares_equal_plain_python(size):
    rng = random.Random(size)
    words = [rng.choice(["één", "two"]) for _ in range(400)]
    grams, text = [tuple(words[i : i + size]) for i in range(401 - size)], " ".join(words)
    if size <= 4:
        name, characters = f"max_top_{size}_gram", max(Counter(grams).values()) * (4 * size - 1)
    else:
        name, characters, seen, place = f"max_repeated_{size}_grams", 0, set(), 0
        while place < len(grams):
            step = size if grams[place] in seen else 1
            characters += 3 * size * (step > 1)
            seen.add(grams[place])
            place += step
    lax = {n: 1 for n in GopherOptions.model_fields if "gram" in n} | {"min_stop_words": 0}
    assert gopher(text, **lax | {name: characters / len(text)}) == [None]
    assert gopher(text, **lax | {name: (characters - 1) / len(text)}) == [f"gopher_{name}"]


def test_bad_words_match_whole_words_and_phrases_in_any_case():
    rule = BadWords.of(["bad", "Very ÉVIL thing", "s&m", "🖕", "坏蛋"])
    found = ["BAD", "so (bad).", "very very\n évil  THING!", "S&M", "x🖕", "他是坏蛋啊"]
    passed = ["", "badge", "sinbad", "bad1", "ébad", "very évil", "very évil things", "s m", "坏"]
    assert judged(rule, *found, *passed) == ["bad_word"] * len(found) + [None] * len(passed)


def test_blocked_urls_take_the_usual_forms_of_a_list_and_refuse_others():
    entries = ["0.0.0.0 a.org", "127.0.0.1\tb.org # ads", "||c.org^", "||d.org^$all", "e.org # x"]
    rule = BlockedUrls(["[Adblock Plus 2.0]", "! A title", "::1 localhost", *entries, "1.2.3.4"])
    hosts = [*(f"{letter}.org" for letter in "abcde"), "1.2.3.4", "f.org", "0.0.0.0"]
    assert judged(rule, *(f"http://{h}/" for h in hosts)) == ["blocked_url"] * 6 + [None] * 2
    for entry in ("a.org,spam", "a.org b.org", '"a.org"'):
        with pytest.raises(ConfigError, match="is no domain or URL"):
            BlockedUrls([entry])


def test_blocked_urls_match_domains_and_paths():
    rule = BlockedUrls(["Spam.example", "https://www.host.example/ads/", "*.wild.example"])
    blocked = [
        *("http://spam.example", "https://me@A.SPAM.example:8080/x?y", "spam.example/z"),
        *("http://host.example/ads/1", "http://a.wild.example/"),
    ]
    passed = [
        None,
        "",
        "http://nospam.example/",
        "http://ok.example/spam.example",
        "//host.example",
    ]
    assert judged(rule, *blocked, *passed) == ["blocked_url"] * 5 + [None] * 5


def test_masking_takes_addresses_and_leaves_what_looks_like_them():
    alike = "At 12:30:45 @jo ran v1.2.3.4, 1.2.3.4.5, 999.1.1.1 and std::add, 3@4."
    texts = pa.array(["Ask (é.b+c@mail.example.org).", "At 10.0.0.1:80, or 2001:db8::1.", alike])
    assert masked(texts, ["email", "ip"]).to_pylist() == [
        *("Ask (<email>).", "At <ip>:80, or <ip>.", alike)
    ]
    assert masked(texts, ["ip"])[0] == texts[0]
