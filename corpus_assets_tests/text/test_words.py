import random
import re
from collections import Counter

import pyarrow as pa
import pytest

from corpus_assets.text.words.splitting import count_words, index_words, word_sequences

SPACES = [chr(code) for code in range(0x110000) if chr(code).isspace()]


@pytest.mark.slow
def test_words_are_those_of_str_split():
    rng = random.Random(0)
    letters = ["a", "b", "é", "\0", "\u200b", "\u3001", "🙂", "long" * 2]
    words = ["".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(200_000)]
    documents = [
        "".join(
            rng.choice(words) + rng.choice(["", " ", " ", *rng.choice(SPACES)])
            for _ in range(rng.randrange(9))
        )
        for _ in range(70_000)
    ]
    expected = Counter(word for document in documents[1:] for word in document.split())
    assert len(expected) > 100_000  # so that the table has to grow
    counted = count_words(pa.array(documents)[1:]).to_pydict()
    assert dict(zip(counted["word"], counted["count"], strict=True)) == expected

    ids = {word: number for number, word in enumerate([*list(expected)[::2], "<unk>"])}
    lines = [line.split() for document in documents for line in re.split("[\r\n]", document)]
    kept = [[ids.get(word, ids["<unk>"]) for word in line] for line in lines if len(line) > 1]
    derived = word_sequences(pa.array(documents), index_words(pa.array(list(ids))))
    assert derived.rows["word_ids"].to_pylist() == kept
    assert derived.filtered == len(lines) - len(kept)


@pytest.fixture
def shards(project):
    project.write("t0", "b a c a\n\nb\n")
    project.write("t1", "d a b c e\n")
    project.write("v0", "z z z z z a\n")

    def declare(**words):
        path, counts = (
            {"train": "t{shard}", "validation": "v{shard}"},
            {"train": 2, "validation": 1},
        )
        project.declare(path, kind="text", shards=counts, words=words)
        return project

    return declare


def sequences(project):
    return project.column("select word_ids from s.word_sequences")


def test_the_vocabulary_counts_all_train_shards_and_no_other(shards):
    project = shards(size=4)
    assert project.corpus("build").code == 0
    assert project.rows("select word_id, word, count from s.vocabulary") == [
        *[(0, "a", 3), (1, "b", 3), (2, "<unk>", 2), (3, "c", 2)]
    ]
    assert set(project.rows("select row, col from s.vocabulary")) == {
        (0, 0),
        (0, 1),
        (1, 0),
        (1, 1),
    }
    assert sequences(project) == [[1, 0, 3, 0], [2, 0, 1, 3, 2], [2, 2, 2, 2, 2, 0]]
    assert "Nothing to do" in project.corpus("build").out


def test_holdout_rows_stay_out_of_the_vocabulary(project):
    project.write("a", "".join(f"w{number} x\n" for number in range(200)))
    project.declare("a", kind="text", holdout={"validation": 0.5}, words={})
    project.rebuilt()
    train = project.column("select text from s.documents where split = 'train'")
    assert set(project.column("select word from s.vocabulary")) == {
        *" ".join(train).split(),
        "<unk>",
    }


def test_new_locations_leave_the_sequences_and_new_words_do_not(shards):
    project = shards(size=4)
    project.rebuilt()
    seeded = project.rows("select row, col from s.vocabulary")
    assert shards(size=4, seed=1).rebuilt() == ["s.vocabulary"]
    assert project.rows("select row, col from s.vocabulary") != seeded
    for content, cells in [("3 2\n1 0\n", [3, 2, 1, 0]), ("0 2\r\n3 1", [0, 3, 1, 2])]:
        project.write("cells", content)
        assert shards(size=4, locations="cells").rebuilt() == ["s.vocabulary"]
        assert project.column("select 2 * row + col from s.vocabulary") == cells
    project.write("t1", "e e e e\n")
    assert sum("word_sequences" in name for name in project.rebuilt()) == 3


def test_a_supplied_vocabulary_keeps_its_ids(shards):
    project = shards(vocab="words", locations="cells")
    project.write("words", "\ufeffz\r\nunseen\r\na\r\n")
    project.write("cells", "2 -1\n0 1\n")
    outcomes = project.build()
    assert project.rows("select word, count, row, col from s.vocabulary") == [
        *[("z", 0, 1, 0), ("unseen", 0, 1, 1), ("a", 3, 0, 0), ("<unk>", 7, 0, 1)]
    ]
    assert sequences(project)[-1] == [0, 0, 0, 0, 0, 2]
    assert any("lacks <unk>" in note for o in outcomes for note in o.manifest.warnings)


@pytest.mark.parametrize(
    ("words", "cells", "message"),
    [
        ("a\nb\na\n", "", "words, line 3: 'a' is on line 1 too"),
        ("a\n\nb\n", "", "words, line 2: expected one word"),
        ("a 12\n", "", "words, line 1: expected one word"),
        ("a\nb\n<unk>", "0 1 2\n", "cells has 1 lines, and 3 words need 2 lines of 2 ids"),
        ("a\nb\n<unk>", "0 1\n2\n", "cells, line 2 has 1 ids"),
        ("a\nb\n<unk>", "0 1\n1 2\n", "cells, line 2: the id 1 has a cell already"),
        ("a\nb\n<unk>", "0 1\n2 3\n", "'3' is not -1 or an id below 3"),
        ("a\nb\n<unk>", "0 -1\n2 -1\n", "no cell for the id 1"),
        ("a\n", None, "cells: there is no such file"),
    ],
)
def test_bad_supplied_files(shards, words, cells, message):
    project = shards(vocab="words", locations="cells")
    project.write("words", words)
    if cells is not None:
        project.write("cells", cells)
    assert message in next(outcome.failure for outcome in project.build() if outcome.failure)
    assert project.parquet_files("vocabulary") == []


def test_the_vocabulary_names_the_partitions_that_it_lacks(shards):
    project = shards()
    (project.folder / "t1").unlink()
    ran = project.corpus("build")
    assert ran.code == 1
    assert "s.vocabulary: it needs s.documents train-00001" in ran.err
    assert len(project.status()["s.word_sequences"]["missing"]) == 3


@pytest.mark.slow
def test_one_partitions_sequences_bring_all_train_shards(shards):
    project = shards()
    assert project.corpus("build", "s.word_sequences", "--partition", "validation-00000").code == 0
    assert len(project.status()["s.documents"]["fresh"]) == 3
    assert project.status()["s.word_sequences"]["fresh"] == ["validation-00000"]
    assert project.materialize('key:"s/*"', "train-00000").code == 0
    assert len(project.status()["s.word_sequences"]["fresh"]) == 2


def test_a_part_rebuilt_as_it_was_leaves_the_later_stages_nothing_to_do(shards):
    project = shards()
    project.rebuilt()
    (part,) = project.lake.root.glob("s/documents/train-00000/*.parquet")
    part.unlink()
    built = project.corpus("build")
    assert (built.code, "1 partition done" in built.out) == (0, True)
    assert len(project.status()["s.word_sequences"]["fresh"]) == 3


def test_known_values_of_wikitext(real_data, project):
    project.declare(str(real_data / "words/wikitext-2.valid.txt"), kind="text", words={})
    project.rebuilt()
    assert project.column("select count(*) from s.documents") == [3760]
    assert project.column("select sum(len(word_ids) - 1) from s.word_sequences") == [211_425]
    assert project.rows(
        "select count(*), count(distinct (row, col)), max(row) from s.vocabulary"
    ) == [(13_776, 13_776, 117)]
