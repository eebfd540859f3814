"""Writes that really fail: on a tiny file system, and past a size limit."""

import random
import resource
import subprocess
import sys

import pytest

from corpus_assets_tests.faults.crashes import fork


def noise(megabytes):
    rng = random.Random(megabytes)
    return "".join(rng.randbytes(50).hex() + "\n" for _ in range(megabytes * 20_000))


@pytest.fixture
def small_disk(project):
    """Runs a script in a folder on a file system of 12 MB, mounted for that process alone."""
    (project.folder / "disk").mkdir()

    def run(script):
        start = f'corpus() {{ "{sys.executable}" -m corpus_assets "$@"; }}\n'
        start += "mount -t tmpfs -o size=12m none disk && cd disk || exit 1\n"
        command = ["sh", "-c", 'unshare --map-root-user --mount sh -c "$0"', start + script]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    if (tried := run("true")).returncode:
        pytest.skip(f"no file system can be mounted here: {tried.stdout}")
    return run


@pytest.mark.slow
@pytest.mark.parametrize("filled_by", ["the build", "others"])
def test_a_full_disk(project, small_disk, filled_by):
    project.write("in.txt", "old\n")
    project.write("next.txt", noise(20) if filled_by == "the build" else "new\nrows\n")
    project.write("last.txt", "a\nb\nc\n")
    project.declare(str(project.folder / "in.txt"), kind="text")
    count = "corpus sql 'select count(*) as rows from s.documents' --format json"
    out = small_disk(f"""
        cp ../corpus.toml . && corpus build
        cp ../next.txt ../in.txt
        {"cat /dev/zero > filler 2> /dev/null" if filled_by == "others" else ""}
        corpus build; echo "exit $?"
        {count}; corpus verify
        rm -f filler; cp ../last.txt ../in.txt
        corpus build; echo "exit $?"
        {count}; echo "left: $(ls lake/_staging)."
    """).stdout
    expected = [
        "The disk is full",
        "exit 1",
        '{"rows":1}',
        "intact",
        "exit 0",
        '{"rows":3}',
        "left: .",
    ]
    places = [out.find(text) for text in expected]
    assert -1 not in places, out
    assert places == sorted(places), out
    assert "Traceback" not in out


@pytest.mark.dagster
@pytest.mark.slow
def test_a_write_past_a_size_limit(project):
    project.write("in.txt", "old\n")
    project.declare("in.txt", kind="text")
    project.rebuilt()
    project.write("in.txt", noise(6))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_001, 3_000_001))

    build = fork(project, "build", prepare=limit)
    _, err = build.communicate()
    assert (build.returncode, "File too large" in err, "Traceback" in err) == (1, True, False), err
    assert project.column("select text from s.documents") == ["old"]
    assert list(project.lake.root.glob("_staging/*")) == []
