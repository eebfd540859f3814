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


# Of three groups, af3 and ar13 fall into the first, af1, af11 and bf7 into the second, and af9,
# bf11 and br18 into the third.
THREE = ["af1", "af11", "af3", "af9", "bf11", "bf7"]


@pytest.fixture
def three(project):
    for name in THREE:
        project.write(f"in/{name}.txt", name)
    project.declare("in/*", kind="text", shards=3)
    project.rebuilt()
    return project


def build_only(project, *keys):
    return project.corpus("build", *(f"--partition={key}" for key in keys)).code


def test_a_renamed_file_does_not_come_twice_beside_a_deleted_one(three):
    os.unlink("in/bf11.txt")
    os.rename("in/af9.txt", "in/ar13.txt")
    assert "in the old partition 00002 too, beside those of in/bf11.txt" in three.failure()
    assert served() == THREE
    assert three.corpus("build", "--prune").code == 0
    assert served() == [name for name in THREE if name != "bf11"]


def test_a_failed_regrouping_does_not_hide_which_rows_a_group_has(three):
    os.unlink("in/bf11.txt")
    for settings in ({"shards": 4}, {"shards": 5}, {}):
        three.declare("in/*", kind="text", **settings)
        assert (three.corpus("build").code, served()) == (1, THREE)


def test_a_file_may_move_on_while_its_group_is_held(three):
    os.rename("in/af11.txt", "in/ar13.txt")
    assert (build_only(three, "00000"), served()) == (0, THREE)
    os.rename("in/bf7.txt", "in/br18.txt")
    assert (build_only(three, "00001"), served()) == (0, THREE)
    three.rebuilt()
    assert (served(), three.lake.holds()) == (THREE, [])


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_hold_does_not_wait_for_a_file_that_was_given_up(three, is_deleted):
    three.declare("in/*", kind="text")
    assert build_only(three, *(f"{name}.txt" for name in THREE[:-1])) == 0
    if is_deleted:
        os.unlink("in/bf7.txt")
        assert (three.corpus("build").code, served()) == (1, THREE)
        assert three.corpus("build", "--prune").code == 0
    else:
        three.declare(["in/a*", "in/bf1*"], kind="text")
        three.rebuilt()
    assert (served(), three.lake.holds()) == (THREE[:-1], [])


def test_a_build_fails_if_a_group_has_only_deleted_and_unselected_files(three):
    os.unlink("in/af9.txt")
    three.declare(["in/a*", "in/bf7*"], kind="text")
    assert "in/af9.txt was deleted" in three.failure()
    assert three.corpus("build", "--prune").code == 0
    assert served() == ["af1", "af11", "af3", "bf7"]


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
