"""Readers get the rows that corpus.toml describes, or an error."""

import errno
import shutil
from pathlib import Path

import pytest
import tomlkit

from corpus_assets import ConfigError, Corpus, DataError
from corpus_assets_tests.project import watching_files


def lines(name, count):
    return "".join(f"{name} {number}\n" for number in range(count))


def served(table="s.documents", column="text", **options):
    loader = Corpus().loader(table, **{"split": None, "columns": [column]} | options)
    return sorted(value for batch in loader for value in batch[column].tolist())


def count(project, table="s.documents"):
    return project.column(f"select count(*) from {table}")[0]


def declare(project, path="{month}.txt", top=None, **settings):
    project.declare(path, top, **{"kind": "text", "months": "2023-01..2023-03"} | settings)


def three_months(project):
    for month in "123":
        project.write(f"2023-0{month}.txt", lines(month, 10))
    declare(project, top={"tables": {"s": {"all": {"sql": "select text from s.documents"}}}})


def test_an_orphan_is_left_out_everywhere_until_it_is_selected_again(project):
    project.share(three_months)
    before = Path("corpus.toml").read_text()
    Path("2023-03.txt").unlink()
    project.write("corpus.toml", before.replace("2023-03", "2023-02"))
    assert (len(served()), count(project)) == (20, 20)
    with pytest.raises(DataError, match=r"s\.all: it is behind s\.documents"):
        served("s.all")
    assert project.rebuilt() == ["s.all"]
    assert len(served("s.all")) == 20
    status = project.status()["s.documents"]
    assert (status["rows"], status["orphaned"]) == (20, ["2023-03"])
    assert project.corpus("export", "s.documents", "out", "--format", "jsonl").code == 0
    assert len(Path("out/train.jsonl").read_text().splitlines()) == 20

    project.write("corpus.toml", before)
    assert (len(served()), project.rebuilt()) == (30, ["s.all"])


def test_a_file_that_moves_to_another_split_is_not_served_as_train(project):
    for name in "ab":
        project.write(f"{name}.txt", lines(name, 2))
    project.declare({"train": "*.txt"}, kind="text")
    project.rebuilt()
    project.declare({"train": "a.txt", "test": "b.txt"}, kind="text")
    assert served(split="train") == ["a 0", "a 1"]
    project.rebuilt()
    assert (served(split="train"), served(split="test")) == (["a 0", "a 1"], ["b 0", "b 1"])


def test_an_edit_that_is_not_built_is_refused_but_shown_in_sql(project):
    project.write("a.txt", "good\nbad\nugly\n")
    project.write("bad.txt", "bad\n")
    clean = {"steps": ["bad_words"], "bad_words": "bad.txt"}
    project.declare("a.txt", kind="text", clean=clean, words={})
    project.rebuilt()
    project.write("bad.txt", "bad\nugly\n")
    why = r"a\.txt: it is made from s\.dropped_documents, and there bad\.txt changed"
    with pytest.raises(DataError, match=f"{why}.\nRun `corpus build`, read a pin .* allow_stale="):
        served("s.clean_documents")
    with pytest.raises(DataError, match=why):
        Corpus().word_batches("s", seq_length=1, batch_size=1)
    assert served("s.clean_documents", allow_stale=True) == ["good", "ugly"]
    export = ["export", "s.clean_documents", "out", "--format", "jsonl"]
    assert (project.corpus(*export).code, project.corpus(*export, "--allow-stale").code) == (1, 0)
    ran = project.corpus("sql", "select text from s.clean_documents", "--format", "csv")
    assert (ran.out.split(), "bad.txt changed" in ran.err) == (["text", "good", "ugly"], True)
    assert project.corpus("sql", "from s.documents").err == ""

    Path("bad.txt").unlink()  # What a machine lacks is not compared.
    assert served("s.clean_documents") == ["good", "ugly"]
    project.write("a.txt", "changed\n")
    assert served() == ["bad", "good", "ugly"]


def test_a_partition_that_fails_a_blocking_check_is_refused(project):
    project.share(three_months)
    check = {"expect": "text <> '2 5'"}
    declare(project, top={"checks": {"s": {"documents": {"no_five": check}}}})
    with pytest.raises(DataError, match="the check `no_five` has not run"):
        served()
    project.build()
    with pytest.raises(DataError, match=r"s\.documents 2023-02: check `no_five` failed"):
        served()
    assert len(served(partitions=["2023-01"])) == 10
    declare(project, top={"checks": {"s": {"documents": {"no_five": check | {"blocking": False}}}}})
    assert len(served()) == 30

    path = project.parquet_files("documents")[0]
    path.write_bytes(path.read_bytes()[::-1])
    assert project.corpus("verify").code == 1
    with pytest.raises(DataError, match="has been altered"):
        Corpus().loader("s.documents")


@pytest.mark.parametrize(
    "keys",
    [
        {"path": "web"},
        {"path": "./web/"},
        {"path": "web/**/*.txt"},
        {"path": "web", "shards": 2},
        {"path": {"train": "web/2023-01", "test": ["web/2023-02/b.txt"]}},
        {"path": "web/{month}", "months": "2023-01.."},
        {"path": "web/2023-01/a.txt", "shards": 2},
    ],
)
def test_a_machine_without_the_inputs_gives_the_same_answers_and_prunes_nothing(project, keys):
    project.write("web/2023-01/a.txt", lines("a", 3))
    project.write("web/2023-02/b.txt", lines("b", 4))
    top = {"tables": {"s": {"t": {"sql": "select text, shard from s.documents"}}}}
    project.declare(top=top, kind="text", **keys)
    project.rebuilt()

    def answers():
        return served(), served(column="shard"), served("s.t"), project.rows("from s.documents")

    expected, files = answers(), project.parquet_files()
    shutil.rmtree("web")
    assert answers() == expected
    project.corpus("build", "--prune")
    assert (answers(), project.parquet_files()) == (expected, files)


def test_a_prune_that_fails_or_has_a_mistyped_path_deletes_nothing(project):
    for name in "ab":
        project.write(f"in/{name}.txt", lines(name, 2))
    project.declare("in", kind="text")
    project.rebuilt()
    files = project.parquet_files()
    for path in ("typo", "typo/*.txt"):
        project.declare(path, kind="text")
        assert (project.corpus("build", "--prune").code, project.parquet_files()) == (1, files)

    project.declare("in", kind="text")
    Path("in/b.txt").unlink()
    project.write("in/c.txt", b"\xff\xfe\xfd")
    ran = project.corpus("build", "--prune")
    assert (ran.code, "no partition is pruned" in ran.err, count(project)) == (1, True, 4)
    Path("in/c.txt").unlink()
    assert "Dropped the rows of in/b.txt" in project.corpus("build", "--prune").out
    assert (served(), len(project.parquet_files())) == (["a 0", "a 1"], 1)


def test_a_group_keeps_a_deleted_files_rows_until_all_else_is_built(project):
    for name in "abcdef":
        project.write(f"in/{name}.txt", lines(name, 1))
    project.write("other.txt", b"\xff\xfe\xfd")
    sources = {
        "s": {"kind": "text", "path": "in", "shards": 1},
        "t": {"kind": "text", "path": "other.txt"},
    }
    project.write("corpus.toml", tomlkit.dumps({"sources": sources}))
    project.failure()
    Path("in/a.txt").unlink()
    assert (project.corpus("build", "--prune").code, len(served())) == (1, 6)
    project.write("other.txt", "sound\n")
    assert (project.corpus("build", "--prune").code, len(served())) == (0, 5)


def test_a_new_holdout_and_a_stale_subquery_are_refused(project):
    project.share(three_months)
    top = {"tables": {"s": {"all": {"sql": "select text from s.documents limit 1"}}}}
    declare(project, top=top)
    with pytest.raises(DataError, match=r"s\.all: its query changed"):
        served(where="text in (from s.all)")
    declare(project, holdout={"test": 0.5})
    with pytest.raises(DataError, match="`holdout` changed"):
        served(split="test")


def test_a_partition_that_fails_one_of_our_checks_later_is_refused(project):
    project.write("a.jsonl", '{"text": "a"}\n' * 101 + "broken\n" * 101)
    project.declare("a.jsonl", kind="jsonl", max_reject_rate=0.9)
    project.rebuilt()
    project.declare("a.jsonl", kind="jsonl")
    assert "reject_rate" in project.attempt("documents")
    with pytest.raises(DataError, match="check `reject_rate` failed"):
        served()


def cut(project, shards):
    top = {
        "checks": {"s": {"documents": {"sound": {"expect": "text <> 'unsound'"}}}},
        "tables": {"s": {"t": {"sql": "from s.documents", "partitioned": True}}},
    }
    project.declare("a.txt", top, kind="text", shards=shards)


def in_four_shards(project):
    project.write("a.txt", lines("a", 40))
    cut(project, 4)


@pytest.mark.slow
def test_old_shards_stay_while_a_new_one_fails(project):
    project.share(in_four_shards)
    expected = served()
    project.write("a.txt", lines("b", 50) + "unsound\n")
    assert "sound" in project.failure()
    assert served() == served("s.t") == sorted(project.column("select text from s.t")) == expected
    assert project.corpus("verify").err.count("no manifest lists") == 0

    project.write("a.txt", lines("b", 50))
    project.rebuilt()
    assert (len(served()), len(served("s.t")), len(project.parquet_files())) == (50, 50, 8)
    assert not project.lake.holds_path.exists()


@pytest.mark.slow
@pytest.mark.parametrize("shards", [2, 6, 1])
def test_old_shards_stay_until_all_new_ones_are_built(project, shards):
    project.share(in_four_shards)
    expected = served()
    cut(project, shards)
    for shard in range(shards):
        assert (
            served() == served("s.t") == sorted(project.column("select text from s.t")) == expected
        )
        assert project.corpus("build", "--partition", f"{shard:05d}").code == 0
    assert served() == served("s.t") == expected
    assert len(project.parquet_files()) == 2 * shards


def test_old_groups_of_files_stay_until_all_new_ones_are_built(project):
    for name in "abcdefgh":
        project.write(f"in/{name}.txt", lines(name, 1))
    project.declare("in", kind="text", shards=3)
    project.rebuilt()
    expected = served()
    project.declare("in", kind="text", shards=2)
    for shard in ("00000", "00001"):
        assert project.corpus("build", "--partition", shard).code == 0
        assert served() == sorted(project.column("select text from s.documents")) == expected
    assert sorted(set(served(column="shard"))) == ["00000", "00001"]


def mixed(project, **columns):
    tables = {name: {"sql": f"select 'x' as text, {sql}"} for name, sql in columns.items()}
    mixes = {"m": {"tables": {f"q.{name}": 1 for name in tables}}}
    project.write("corpus.toml", tomlkit.dumps({"tables": {"q": tables}, "mixes": mixes}))
    project.rebuilt()


def test_a_mix_widens_a_column_and_keeps_a_tables_own_source(project):
    mixed(project, a="[1]::int[] as ids, 'wiki' as source", b="[5000000000] as ids")
    (batch,) = Corpus().loader("m", order="stored")
    assert [ids.tolist() for ids in batch["ids"]] == [[1], [5_000_000_000]]
    assert (batch["source"].tolist(), batch["source_"].tolist()) == (["q.a", "q.b"], ["wiki", None])
    assert project.corpus("export", "m", "out", "--format", "huggingface").code == 0


def test_a_mix_names_a_column_whose_types_disagree(project):
    mixed(project, a="1 as score", b="'high' as score")
    with pytest.raises(ConfigError, match="'score' as int32 and as string"):
        Corpus().loader("m")
    assert served("m") == ["x", "x"]


def test_a_new_condition_on_a_full_disk_is_explained(project):
    project.share(three_months)

    def fill(path, is_written):
        if path.suffix == ".new":
            raise OSError(errno.ENOSPC, "No space left on device")

    with (
        watching_files(fill),
        pytest.raises(DataError, match=r"No space left on device\. Make room"),
    ):
        served(where="record < 3")
    assert len(served(where="record < 3")) == 6
