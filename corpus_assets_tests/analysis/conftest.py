import json
import sys
from pathlib import Path

import pytest

from corpus_assets_tests.orchestration.test_web_server import eventually
from corpus_assets_tests.project import game

MOVES = "1. a3 a6 2. b3 b6 3. c3"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Fake:
    """The fake engine, behind a wrapper script that also starts a child which would never end."""

    def __init__(self, project):
        self.project, self._log = project, project.folder / "fake.log"
        script = Path(__file__).with_name("fake_engine.py")
        wrapper = f"""#!/bin/sh
sleep 600 &
echo "$! child" >> fake.log
echo "$$ wrapper" >> fake.log
"{sys.executable}" -IS "{script}"
"""
        project.write("bin/fake", wrapper).chmod(0o755)
        project.write("in/a.pgn", "".join(game(f"a{n}", MOVES) for n in range(6)))
        self.tell()
        self.declare()

    def tell(self, **behaviour):
        self.project.write("fake.json", json.dumps(behaviour))
        self._log.write_text("")

    def declare(self, source=None, top=None, **keys):
        analysis = {"engine": "bin/fake", "nodes": 50, **keys}
        self.project.declare("in/*", top, tables=["games"], analysis=analysis, **(source or {}))

    def _lines(self):
        return [line.partition(" ")[::2] for line in self._log.read_text().splitlines()]

    def heard(self, start=""):
        return [text for _, text in self._lines() if text.startswith(start)]

    def pids(self, start=""):
        return {int(pid) for pid, text in self._lines() if text.startswith(start)}

    @property
    def starts(self):
        return len(self.heard("wrapper"))

    def assert_all_ended(self):
        assert self.pids("child")
        eventually(lambda: not any(map(is_running, self.pids())))


@pytest.fixture
def fake(project):
    return Fake(project)
