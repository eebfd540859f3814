"""Work that holds Python's lock gives the same rows in worker processes, which end with a build."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pyarrow as pa
import pytest

from corpus_assets import Corpus, DataError
from corpus_assets.errors import ProgramError
from corpus_assets.util import processes
from corpus_assets.util.processes import offloaded, worker_processes
from corpus_assets_tests.chat.made_up import declare_chats, said, write_chats
from corpus_assets_tests.web.pages import page
from corpus_assets_tests.web.test_warc import crawl

FUNCTIONS = """
import os, time
import pyarrow as pa

def with_pid(rows):
    return rows.append_column("pid", pa.array([os.getpid()] * len(rows)))

def shout(html):
    return html.upper()

def is_long(documents):
    return [len(text) > 20 for text in documents["text"].to_pylist()]

def failing(rows):
    return 1 / 0

def waiting(rows):
    open(f"{os.getpid()}.pid", "w").close()
    time.sleep(600)
"""


def is_running(pid):
    """A process that nobody has waited for yet has ended too."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_calls_keep_their_order_and_their_errors_and_survive_a_crash():
    rows = pa.record_batch({"n": range(100_000)})
    with worker_processes(1):
        assert offloaded([os.getpid], is_forced=True) == [os.getpid()]
    with worker_processes(2):
        assert offloaded([os.getpid]) == [os.getpid()]
        (pid,) = offloaded([os.getpid], is_forced=True)
        calls = [partial(pa.RecordBatch.to_pydict, rows.slice(n, 1)) for n in range(20)]
        assert offloaded(calls, is_forced=True) == [{"n": [n]} for n in range(20)]
        assert offloaded([rows.slice(5, 8).get_total_buffer_size], is_forced=True) < [1000]
        with pytest.raises(RuntimeError, match="ValueError: invalid literal"):
            offloaded([partial(int, "x")], is_forced=True)
        with pytest.raises(DataError, match=r"has to be picklable, such as a list: .*memoryview"):
            offloaded([partial(memoryview, b"")], is_forced=True)
        with pytest.raises(ProgramError, match="ended with status 3"):
            offloaded([partial(os._exit, 3)], is_forced=True)
        pids = {pid, *offloaded([os.getpid] * 4, is_forced=True)}
    assert os.getpid() not in pids
    assert not any(map(is_running, pids))


def declare(project, function, **keys):
    project.write("a.txt", "one\ntwo\n")
    project.write("mine.py", FUNCTIONS)
    table = {"from": "s.documents", "python": f"mine.py:{function}", **keys}
    project.declare("a.txt", {"tables": {"s": {"mine": table}}}, kind="text")


@pytest.mark.slow
def test_a_users_function_runs_in_a_process_only_if_it_asks(project):
    declare(project, "with_pid")
    assert project.corpus("build", "--jobs", "2").code == 0
    assert set(project.column("select pid from s.mine")) == {os.getpid()}
    declare(project, "with_pid", processes=True)
    assert project.rebuilt() == ["s.raw a.txt"]
    assert project.corpus("build", "--jobs", "2", "--force").code == 0
    (pid,) = set(project.column("select pid from s.mine"))
    assert (pid != os.getpid(), is_running(pid)) == (True, False)
    declare(project, "failing", processes=True)
    with pytest.raises(
        DataError, match=r"s.mine a.txt: mine.py:failing raised Zero.*\n.*\n.*1 / 0"
    ):
        Corpus().build(jobs=2)


@pytest.mark.slow
def test_a_killed_build_leaves_no_process(project):
    declare(project, "waiting", processes=True)
    with subprocess.Popen([sys.executable, "-m", "corpus_assets", "build", "--jobs=2"]) as build:
        while not (noted := list(Path().glob("*.pid"))) and build.poll() is None:
            time.sleep(0.1)
        build.send_signal(signal.SIGKILL)
    for _ in range(300):
        if is_running(noted[0].stem):
            time.sleep(0.1)
    assert not is_running(noted[0].stem)


@pytest.mark.slow
def test_the_rows_are_the_same_with_and_without_processes(project, monkeypatch):
    project.write("mine.py", FUNCTIONS)
    project.write("a.warc.gz", crawl("Short", *(f"CafÃ© {page(n, 1)}" for n in range(600))))
    chats = [said(f"Question {n}?", f"Answer {n}.") for n in range(2500)]
    write_chats(project, "chats.jsonl", [*chats, {"messages": 3}])
    steps = ["fix_unicode", "mine.py:is_long", "repeated_lines"]
    web = {"kind": "warc", "path": "a.warc.gz"}
    declare_chats(
        project,
        s={"path": "chats.jsonl", "tokens": {"tokenizer": "model", "seq_length": 256}},
        web=web | {"clean": {"steps": steps, "processes": True}},
        own=web | {"extractor": "mine.py:shout", "processes": True},
    )
    monkeypatch.setattr(processes, "_SECONDS_BEFORE_PROCESSES", -1)
    digests = []
    for jobs in ("1", "2"):
        assert project.corpus("build", "--force", "--jobs", jobs).code == 0
        digests.append({m.address: (m.digest, m.counts) for m in project.lake.manifests()})
    assert digests[0] == digests[1]
    assert project.column("select count(*) from web.clean_documents where text ^@ 'Café'") == [600]
    assert project.column("select count(*) from own.documents where text ^@ '<HTML>'") == [601]
