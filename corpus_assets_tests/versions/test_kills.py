"""A kill at any point of a commit, a pin, a gc or a forget loses nothing that a version needs."""

import os
import random
import shutil
import signal

import pytest

from corpus_assets import Corpus, DataError
from corpus_assets_tests.faults.crashes import build_until
from corpus_assets_tests.rounds import rounds
from corpus_assets_tests.versions.test_forget import holding
from corpus_assets_tests.web.pages import page, write_pages

TABLES = ("documents", "dropped_documents", "clean_documents")
# By command: the threshold and `keep_days` that it runs with. Version 2 has 5, and version 3 has 6.
COMMANDS = {
    "build": (7, 7),
    "build --jobs 1": (5, 0),  # This takes version 2's files back, and deletes all else.
    "pin second": (6, 7),
    "gc": (6, 0),
    "forget --domain bad.example --yes": (6, 7),
}


def declare(project, least, keep_days=7):
    clean = {"steps": ["c4"], "c4": {"min_sentences": least}}
    project.declare("a.jsonl", {"keep_days": keep_days}, kind="jsonl", clean=clean)


def three_versions(project):
    sites = ["bad.example", "good.example", "good.example"]
    pages = [{"text": page(n, 4 + n % 4), "url": f"https://{sites[n % 3]}/{n}"} for n in range(12)]
    write_pages(project, "a.jsonl", pages)
    for least in (4, 5, 6):
        declare(project, least)
        project.rebuilt()
    project.lake.versions.save_pins({"first": 1})


def rows_at(version):
    with Corpus(at=version).connect() as connection:
        return [connection.sql(f"from s.{table}").fetchall() for table in TABLES]


def outcome(project):
    files = sorted(project.lake.root.rglob("*.parquet"))
    return files, rows_at("first"), rows_at(None), project.lake.versions.pins()


@pytest.mark.parametrize("command", COMMANDS)
@rounds(1, int(os.environ.get("CORPUS_KILL_ROUNDS", "6")))
def test_a_command_killed_at_any_change_to_a_file(project, command, count):
    def restore():
        shutil.rmtree(project.folder)
        declare(project.share(three_versions), *COMMANDS[command])
        os.chdir(project.folder)

    restore()
    before = {number: rows_at(number) for number in (1, 2, 3)}
    changes, status = build_until(None, command=command.split())
    expected = outcome(project)
    assert status == 0
    for moment in random.Random(count).sample(range(1, changes), min(count, changes - 1)):
        restore()
        assert build_until(moment, command=command.split())[1] in (-signal.SIGKILL, 0)
        if "forget" not in command:
            for number in before.keys() & project.lake.versions.numbers():
                assert rows_at(number) == before[number], moment
        elif (project.folder / "forgotten.jsonl").exists() and holding(
            project.lake.root, "bad.example"
        ):
            with pytest.raises(DataError, match="may still hold"):
                Corpus(at="first").loader("s.documents")
        ran = project.corpus(*command.split())
        assert (ran.code, ran.err if ran.code else "") == (0, ""), moment
        assert outcome(project) == expected, moment
        assert "forget" not in command or holding(project.lake.root, "bad.example") == []
