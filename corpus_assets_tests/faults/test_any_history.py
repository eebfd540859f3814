"""After any edits, builds and kills, a loader gives the rows that the manual promises, or refuses.

CORPUS_HISTORIES sets how many random histories the slow suite tries.
"""

import itertools
import os
import random
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

import pytest
import tomlkit

from corpus_assets import Corpus, DataError
from corpus_assets_tests.faults.crashes import build_and_die

_QUICK, _MORE = 1, int(os.environ.get("CORPUS_HISTORIES", 7))


class History:
    """Change a project at random, and know which rows may be served.

    A line is `FILE VERSION NUMBER`, where FILE stays the same when the file is renamed.
    """

    def __init__(self, project, seed):
        self.project, self.random, self.numbers = project, random.Random(seed), itertools.count()
        self.pattern, self.groups, self.cuts, self.skipped = "*", None, 3, 0
        self.was_grouped = False
        self.names, self.lines = {}, {}  # by file, and by file and version
        self.allowed = defaultdict(set)  # by file: the versions of which one has to be served
        self.promised, self.renamed, self.latest, self.log = set(), set(), {}, []
        self.write("cut", "cut.txt")
        for _ in range(self.random.choice([2, 6])):
            self.add()
        self.declare()

    def write(self, file, name):
        version = self.latest[file] = str(next(self.numbers))
        rows = [f"{file} {version} {n}" for n in range(self.random.randint(6, 12))]
        self.names[file], self.lines[file, version] = name, rows
        self.project.write(name, "\n".join(rows) + "\n")

    def declare(self):
        groups = {"shards": self.groups} if self.groups else {}
        self.was_grouped |= bool(groups)
        sources = {
            "s": {"kind": "text", "path": f"in/{self.pattern}", **groups},
            "c": {"kind": "text", "path": "cut.txt", "shards": self.cuts},
        }
        query = "from {}.documents where text not like '% {}'"
        tables = {
            n: {"t": {"sql": query.format(n, self.skipped), "partitioned": True}} for n in "sc"
        }
        self.project.write("corpus.toml", tomlkit.dumps({"sources": sources, "tables": tables}))

    def some_file(self):
        there = [file for file, name in self.names.items() if file != "cut" and Path(name).exists()]
        return self.random.choice(there) if there else None

    def add(self):
        file = f"f{next(self.numbers)}"
        self.write(file, f"in/{self.random.choice('ab')}{file}.txt")

    def rewrite(self):
        file = self.random.choice([self.some_file() or "cut", "cut"])
        if file not in self.renamed:  # With a new name and new rows, it would be another file.
            self.write(file, self.names[file])

    def delete(self):
        if file := self.some_file():
            Path(self.names[file]).unlink()

    def rename(self):
        file = self.some_file()
        if file and self.is_selected(file) and self.allowed[file] <= {self.latest[file]}:
            name = f"{self.names[file][:4]}r{next(self.numbers)}.txt"
            Path(self.names[file]).rename(name)
            self.names[file] = name
            self.renamed.add(file)

    def edit(self):
        choices = {
            "pattern": ["*", "a*"],
            "groups": [None, 2, 3],
            "cuts": [2, 4],
            "skipped": [0, 1],
        }
        key = self.random.choice(list(choices))
        setattr(self, key, self.random.choice(choices[key]))
        self.declare()

    def is_selected(self, file):
        return file == "cut" or fnmatch(self.names[file], f"in/{self.pattern}")

    def build(self, change=None):
        read = [f for f, name in self.names.items() if self.is_selected(f) and Path(name).exists()]
        for file in read:
            self.allowed[file].add(self.latest[file])
        # A group is built without the files that are not selected, which are then like new ones.
        self.promised.intersection_update(
            f for f in self.names if self.is_selected(f) or not self.was_grouped
        )
        if change:
            has_succeeded = build_and_die(self.project, change)
        else:
            has_succeeded = not any(outcome.failure for outcome in self.project.build())
        if has_succeeded:
            self.allowed.update({file: {self.latest[file]} for file in read})
            self.promised.update(read)
            self.renamed.difference_update(read)
        return has_succeeded

    def kill(self):
        return self.build(self.random.randint(1, 70))

    def check(self, has_to_serve):
        for source, table in itertools.product("sc", ("documents", "t")):
            files = {
                f for f in self.names if (f == "cut") == (source == "c") and self.is_selected(f)
            }
            try:
                batches = Corpus().loader(f"{source}.{table}", columns=["text"], order="stored")
                rows = sorted(text for batch in batches for text in batch["text"])
            except DataError:
                assert not (has_to_serve and files & self.promised), self.log
                continue
            served = {tuple(row.split()[:2]) for row in rows}
            assert len(served) == len(dict(served)), self.log
            assert all(version in self.allowed[file] for file, version in served), self.log
            assert files & self.promised <= dict(served).keys() <= files, self.log
            every = (row for version in served for row in self.lines[version])
            ending = f" {self.skipped}" if table == "t" else "none"
            assert rows == sorted(row for row in every if not row.endswith(ending)), self.log


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.slow] * (n >= _QUICK)) for n in range(_QUICK + _MORE)],
)
def test_a_loader_gives_the_promised_rows_or_refuses(project, seed):
    history = History(project, seed)
    assert history.build()
    changes = ["add", "rewrite", "delete", "rename", "rename", "edit", "edit", "edit"]
    for _ in range(6):
        for step in [*history.random.sample(changes, 2), history.random.choice(["build", "kill"])]:
            has_built = getattr(history, step)()
            history.log.append((step, history.pattern, history.groups, history.cuts, has_built))
            history.check(has_to_serve=bool(has_built))


@pytest.mark.slow
def test_undoing_an_edit_ends_the_hold_of_a_commit_that_was_killed(project):
    history = History(project, 0)
    assert history.build()
    kills_while_holding = 0
    for change in itertools.count(1):
        history.groups = 2
        history.declare()
        assert not history.build(change)
        kills_while_holding += bool(project.lake.holds())
        history.groups = None
        history.declare()
        assert (history.build(), project.lake.holds()) == (True, [])
        history.check(has_to_serve=True)
        if kills_while_holding == 5:  # Each has retired one manifest more.
            break
