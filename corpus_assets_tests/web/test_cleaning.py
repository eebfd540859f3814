"""`[clean]` in a build."""

import pytest

from corpus_assets.config import load_config
from corpus_assets.errors import ConfigError
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.web.pages import page, write_pages

DUTCH = (
    "De gemeente heeft besloten om het oude station volgend jaar te verbouwen. Veel bewoners zijn "
    "blij met dat plan, omdat de hal al jaren leeg staat. Er komt een bibliotheek en een café met "
    "een terras. De werkzaamheden beginnen in het voorjaar en duren ongeveer achttien maanden. "
    "Reizigers kunnen in die tijd gewoon met de trein blijven gaan."
)
GERMAN = (
    "Die Gemeinde hat beschlossen, den alten Bahnhof im nächsten Jahr umzubauen. Viele Bewohner "
    "freuen sich über den Plan, weil die Halle seit Jahren leer steht. Es kommen eine Bücherei und "
    "ein Café mit einer Terrasse. Die Arbeiten beginnen im Frühjahr und dauern etwa achtzehn "
    "Monate. Reisende können in dieser Zeit weiter mit dem Zug fahren."
)
FILTERS = """
import pyarrow.compute as pc
def is_long(documents):
    return pc.greater(pc.utf8_length(documents["text"]), {})
def crashes(documents):
    return 1 / 0
def miscounts(documents):
    return [True]
"""


def declare(project, texts, language=None, **clean):
    write_pages(project, "in.jsonl", texts)
    project.declare(
        "in.jsonl", kind="jsonl", clean=clean, **{"language": language} if language else {}
    )


def reasons(project):
    return project.rows("select record, reason from s.dropped_documents order by record")


def test_every_document_is_kept_or_dropped_with_its_reason(project, monkeypatch):
    shrink(monkeypatch, rows=7)
    texts = [f"Menu\n{page(n)}" if n % 3 else f"Too short {n}." for n in range(60)]
    write_pages(project, "in.jsonl", [{"text": t, "url": f"u{n}"} for n, t in enumerate(texts)])
    project.declare("in.jsonl", kind="jsonl", clean={}, holdout={"test": 0.3})
    project.rebuilt(jobs=2)
    assert reasons(project) == [(n + 1, "c4_too_few_sentences") for n in range(0, 60, 3)]
    assert project.column("select text from s.clean_documents order by record") == [
        page(n) for n in range(60) if n % 3
    ]
    others = "select * exclude (text) from s.documents"
    both = "{0} s.clean_documents union all {0} s.dropped_documents".format(
        "select doc_id, url, timestamp, meta, file, record, split, shard from"
    )
    assert sorted(project.rows(both)) == sorted(project.rows(others))
    counters = project.status()["s.dropped_documents"]["counters"]
    assert counters == {"dropped/c4_too_few_sentences": 20}


def test_lists_are_applied_and_fingerprinted(project):
    project.write("bad.txt", "\ufeff# mine\r\n\r\nRotten egg\r\n")
    project.write("urls.txt", "spam.example\n")
    texts = [page(0), page(1) + "\nrotten EGG", {"text": page(2), "url": "http://spam.example/"}]
    declare(project, texts, bad_words="bad.txt", blocked_urls=["urls.txt"])
    project.rebuilt()
    assert reasons(project) == [(2, "bad_word"), (3, "blocked_url")]
    project.write("bad.txt", "rotten egg\nunseen\n")
    assert project.rebuilt() == ["s.dropped_documents in.jsonl"]
    project.write("bad.txt", "unseen\n")
    assert project.rebuilt() == ["s.dropped_documents in.jsonl", "s.clean_documents in.jsonl"]
    assert reasons(project) == [(3, "blocked_url")]


def test_masking_does_not_judge_again(project):
    declare(project, ["Write to a@b.example now."], steps=[])
    project.rebuilt()
    declare(project, ["Write to a@b.example now."], steps=["mask"], mask=["email"])
    assert "s.dropped_documents in.jsonl" not in project.rebuilt()
    assert project.column("select text from s.clean_documents") == ["Write to <email> now."]


@pytest.mark.parametrize(
    ("language", "clean", "expected"),
    [
        (None, {}, []),
        ("nl-BE", {}, [(2, "gopher_min_stop_words")]),
        ("nl", {"steps": ["c4", "language"]}, [(2, "language")]),
        ("de", {"steps": ["language"]}, [(1, "language")]),
        ("de", {"steps": []}, []),
        (
            None,
            {"steps": ["mc4_nl", "language"], "mc4_nl": {"min_characters": 0}},
            [(2, "language")],
        ),
        (
            "fy",
            {"stop_words": ["die", "Und"], "steps": ["c4", "gopher"]},
            [(1, "gopher_min_stop_words")],
        ),
    ],
)
def test_stop_words_and_the_model_follow_the_language(project, language, clean, expected):
    declare(project, [DUTCH, GERMAN], language, **clean)
    project.rebuilt()
    assert reasons(project) == expected


def test_a_users_filter_sees_cleaned_text_and_is_fingerprinted(project):
    project.write("mine.py", FILTERS.format(600))
    declare(
        project, [page(0) + "\nmenu" * 100, page(1, 20)], steps=["c4", "gopher", "mine:is_long"]
    )
    project.rebuilt()
    assert reasons(project) == [(1, "filter_is_long")]
    project.write("mine.py", FILTERS.format(100))
    project.rebuilt()
    assert reasons(project) == []


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("crashes", "line 6, in crashes"),
        (
            "miscounts",
            "true or false for each of its 2 documents, or the batch. It gave a list of 1 bool",
        ),
    ],
)
def test_a_broken_filter_fails_its_partition_by_name(project, function, message):
    project.write("mine.py", FILTERS.format(0))
    declare(project, [page(0), page(1)], steps=[f"mine.py:{function}"])
    assert message in project.failure()


@pytest.mark.parametrize(
    ("language", "clean", "message"),
    [
        ("bo", {}, "none for 'bo'"),
        (None, {"steps": ["gofer"]}, "Did you mean 'gopher'"),
        (None, {"gopher": {"min_word": 3}}, "Did you mean 'min_words'"),
        (None, {"gopher": {"min_words": 9, "max_words": 8}}, "min_words is above max_words"),
        (None, {"mc4_nl": {"min_sentences": 1}}, "List `mc4_nl` among the `steps`"),
        (None, {"steps": ["mine.py:"]}, "names no function"),
    ],
)
def test_bad_settings_are_refused(project, language, clean, message):
    declare(project, [], language, **clean)
    with pytest.raises(ConfigError, match=message):
        load_config()


@pytest.mark.parametrize(
    ("language", "clean", "message"),
    [
        (None, {"bad_words": "none.txt"}, "none.txt: there is no such file"),
        (None, {"bad_words": "latin.txt"}, "latin.txt, line 1"),
        (None, {"steps": "mine:is_lung"}, "Did you mean 'is_long'"),
        (None, {"steps": "nowhere:f"}, "there is no module nowhere"),
        ("dutch", {"steps": ["c4", "language"]}, "unknown language 'dutch'"),
    ],
)
def test_what_cannot_be_loaded_stops_the_build_before_any_work(project, language, clean, message):
    project.write("mine.py", FILTERS.format(0))
    project.write("latin.txt", b"caf\xe9\n")
    declare(project, [page(0)], language, **clean)
    ran = project.corpus("build")
    assert (ran.code, project.parquet_files()) == (2, [])
    assert message in " ".join(ran.err.split())


def test_marks_of_older_documents_are_not_applied(project):
    declare(project, ["Short.", page(0)])
    project.rebuilt()
    declare(project, [page(0), "Short."])
    assert project.corpus("build", "s.documents").code == 0
    assert "s.dropped_documents in.jsonl is older than" in project.attempt("clean_documents")
