"""A file that moves to another group is served once, through any kill and even if it is deleted."""

import itertools
import json
import os
import shutil

import pytest

from corpus_assets import Corpus
from corpus_assets_tests.faults.crashes import build_and_die

OTHERS = ["a", *(f"x{n}" for n in range(6))]
EVERY = sorted([*OTHERS, "moved"])


def served():
    return sorted(text for batch in Corpus().loader("s.documents") for text in batch["text"])


def build_groups(project, name, shards):
    for other in OTHERS:
        project.write(f"in/{other}.txt", other)
    project.write(name, "moved")
    project.declare("in/*", kind="text", shards=shards)
    project.rebuilt()


def drop_lists_of_files(project):
    """Make the manifests like those of earlier releases."""
    for path in project.lake.root.glob("_manifests/**/*.json"):
        path.write_text(
            json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "files"})
        )


@pytest.mark.parametrize("way_on", ["putting back", "pruning"])
def test_a_file_that_is_deleted_after_raw_let_it_go_keeps_its_rows(project, way_on):
    build_groups(project, "in/u.txt", 2)
    os.rename("in/u.txt", "in/b.txt")
    assert project.corpus("build", "s.raw", "--partition", "00000").code == 0
    os.unlink("in/b.txt")
    assert "in/u.txt was deleted, so the new partitions would lose" in project.failure()
    assert served() == EVERY
    if way_on == "pruning":
        assert (project.corpus("build", "--prune").code, served()) == (0, OTHERS)
    else:
        project.write("in/b.txt", "moved")
        assert (project.corpus("build").code, served()) == (0, EVERY)


def test_a_file_that_is_renamed_after_raw_saw_its_edit_is_not_missed(project):
    build_groups(project, "in/u.txt", 2)
    project.write("in/u.txt", "edited")
    assert project.corpus("build", "s.raw").code == 0
    os.rename("in/u.txt", "in/b.txt")
    project.rebuilt()
    assert served() == sorted([*OTHERS, "edited"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "shards", "is_older"),
    [
        (("in/b.txt", "in/u.txt"), (2, 2), True),
        (("in/u.txt", "in/u.txt"), (2, 3), True),
        (("in/b.txt", "in/b.txt"), (3, 2), False),
    ],
    ids=["renamed", "more groups", "fewer groups"],
)
def test_no_kill_and_deletion_loses_a_file_that_moves(project, names, shards, is_older):
    for change in itertools.count(2, 2):
        shutil.rmtree(project.lake.root, ignore_errors=True)
        build_groups(project, names[0], shards[0])
        if is_older:
            drop_lists_of_files(project)
        os.rename(*names)
        project.declare("in/*", kind="text", shards=shards[1])
        has_ended = build_and_die(project, change)
        os.unlink(names[1])
        assert served() == EVERY, change
        failures = [outcome.failure for outcome in project.build() if outcome.failure]
        assert served() == EVERY, change
        assert all("corpus build --prune" in failure for failure in failures), change
        if has_ended:
            break


@pytest.mark.slow
def test_a_groups_only_file_is_served_after_any_kill_while_it_moves_to_another(project):
    names = "in/u.txt", "in/b.txt"  # They fall into the two groups, and in/a.txt into the second.
    project.write("in/a.txt", "a")
    project.write(names[0], "moved")
    project.declare("in/*", kind="text", shards=2)
    for change in itertools.count(1):
        project.rebuilt()
        assert project.column("select count(distinct shard) from s.documents") == [2]
        os.rename(*names)
        has_ended = build_and_die(project, change)
        assert served() == ["a", "moved"], change
        project.rebuilt()
        assert project.column("select count(distinct shard) from s.documents") == [1]
        os.rename(*reversed(names))
        if has_ended:
            break
