"""Partitions side by side: how many at once, with how many threads, and to the same rows."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from corpus_assets.pipeline.build import compute
from corpus_assets.pipeline.build.scheduler import threads_for
from corpus_assets_tests.project import games

# Each call notes how many files are open, and the first ones wait for each other.
READER = """
import pathlib, threading
together, open_files, most = threading.Barrier({0}, timeout=60), set(), []
def read(file):
    open_files.add(id(file))
    most.append(len(open_files))
    if len(most) <= {0}:
        together.wait()
    yield {{"text": file.read().decode()}}
    open_files.discard(id(file))
    pathlib.Path(__file__).with_name("most").write_text(str(max(most)))
"""


@pytest.mark.parametrize(
    ("jobs", "settings", "gigabytes", "expected"),
    [(3, {}, 64, 3), (1, {}, 64, 1), (4, {"max_runs": 2}, 64, 2), (4, {}, 3, 2)],
)
def test_jobs_max_runs_and_memory_bound_them(
    project, monkeypatch, jobs, settings, gigabytes, expected
):
    monkeypatch.setattr(compute, "available_memory", lambda: gigabytes << 30)
    for number in range(6):
        project.write(f"in/{number}", f"text {number}")
    project.write("mine.py", READER.format(expected))
    project.declare("in/*", kind="python", reader="mine.py:read", top={"compute": settings})
    ran = project.corpus("build", "--jobs", str(jobs))
    assert ran.code == 0, ran.err
    assert (project.folder / "most").read_text() == str(expected)
    assert project.column("select count(distinct text) from s.documents") == [6]


@pytest.mark.parametrize(
    ("sizes", "running", "jobs", "expected"),
    [
        ([5, 5], [], 2, 1),
        ([5, 5, 5, 5], [], 64, 16),
        ([5], [(5, 16)] * 3, 64, 16),
        ([1000, 1], [], 8, 7),
        ([1, 1000], [], 8, 1),
        ([1000], [(1, 1)] * 7, 8, 7),
        ([0, 0], [], 4, 2),
    ],
)
def test_threads_are_shared_by_size(sizes, running, jobs, expected):
    assert threads_for(sizes, running, jobs) == expected


def test_the_lake_is_that_of_one_job_and_copies_in_two_partitions_are_found(project):
    for number in range(6):
        project.write(f"in/{number}", games(40, str(min(number, 4))))
    project.declare("in/*", tables=["positions", "openings"])
    lakes = []
    for jobs in ("1", "6"):
        shutil.rmtree("lake", ignore_errors=True)
        ran = project.corpus("build", "--jobs", jobs)
        assert (ran.code, ran.err.count("40 occur more than once")) == (0, 1)
        lakes.append(
            [m.model_dump(exclude={"built_at", "checks"}) for m in project.lake.manifests()]
        )
    assert lakes[0] == lakes[1]


@pytest.mark.slow
def test_the_shards_of_a_changed_file_do_not_remove_each_others_new_rows(project):
    project.declare("a.jsonl", kind="jsonl", shards=8)
    for version in range(4):
        project.write("a.jsonl", "".join(f'{{"text": "{version} {n}"}}\n' for n in range(999)))
        assert project.corpus("build", "--jobs", "8").code == 0
        assert project.rows("select count(*), max(text[1]) from s.documents") == [
            (999, str(version))
        ]


def test_a_file_that_arrives_during_a_build_is_left_to_the_next(project):
    project.write("in/a", "one two")
    arrive = "import pathlib\ndef read(file):\n    pathlib.Path('in/late').write_text('three four')"
    project.write("mine.py", arrive + "\n    yield {'text': file.read().decode()}")
    project.declare("in/*", kind="python", reader="mine.py:read", words={})
    ran = project.corpus("build")
    assert ran.code == 0, ran.err
    assert project.status()["s.documents"]["missing"] == ["late"]
    assert project.column("select count(*) from s.word_sequences") == [1]


@pytest.mark.slow
@pytest.mark.dagster
def test_a_damaged_history_is_named_and_not_taken_for_ctrl_c(project):
    project.write("in/first", games(1))
    project.declare("in/*")
    assert project.corpus("build").code == 0
    with closing(sqlite3.connect(".dagster/history/runs/index.db")) as history:
        history.execute(
            "create trigger damage before insert on event_logs when new.asset_key is not null "
            "begin select raise(fail, 'database disk image is malformed'); end"
        )
    for name in "abc":
        project.write(f"in/{name}", games(1, name))
    ran = project.corpus("build", "--jobs", "2")
    assert (ran.code, "cannot be used (database disk image" in ran.err) == (1, True)
