import gc
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from corpus_assets.cli.process import tune_process

pytest.register_assert_rewrite("corpus_assets_tests.project")

# Before Numba and Dagster are imported, and inherited by every process that a test starts.
os.environ.update(
    NUMBA_BOUNDSCHECK="1", DAGSTER_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true"
)
os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ["TZ"] = "Asia/Tokyo"  # Any result that depends on the machine's time zone then shows.
time.tzset()
for name in ("CORPUS_CONFIG", "DAGSTER_HOME", "FORCE_COLOR"):
    os.environ.pop(name, None)
_REAL_DATA = os.environ.get("CORPUS_REAL_DATA") and Path(os.environ["CORPUS_REAL_DATA"]).absolute()
tune_process()  # The first test that runs `corpus` would do this anyway.

_IN_MEMORY, _ROOM_BYTES = Path("/dev/shm"), 4 << 30


def pytest_configure():
    """Keep the tests' folders in memory if there is room, since a build syncs each file."""
    if (
        os.access(_IN_MEMORY, os.W_OK)
        and shutil.disk_usage(_IN_MEMORY).free > _ROOM_BYTES
        and not os.statvfs(_IN_MEMORY).f_flag & os.ST_NOEXEC
    ):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_IN_MEMORY))


def pytest_collection_finish():
    gc.freeze()  # The garbage collector then passes over all that the imports have made.


def _only_loopback(event, arguments):
    """Not as an OSError, which the product would take for a server that is down."""
    if event == "socket.getaddrinfo" and arguments[0] not in (
        None,
        "127.0.0.1",
        "localhost",
        "::1",
    ):
        pytest.fail(f"a test tried to reach {arguments[0]}")


sys.addaudithook(_only_loopback)


@pytest.fixture
def project(request, tmp_path, monkeypatch, capfd):
    """An empty project. Its `corpus build` launches a Dagster run only in tests about Dagster."""
    from corpus_assets_tests.project import Project, launch_without_dagster

    if not (request.node.get_closest_marker("dagster") or "orchestration" in request.path.parts):
        monkeypatch.setattr(
            "corpus_assets.orchestration.launch.launch_build", launch_without_dagster
        )
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capfd)


@pytest.fixture(scope="session")
def in_tokyo():
    """For a test that would prove nothing in UTC. DuckDB reads the zone once in a process."""
    import duckdb

    with duckdb.connect() as connection:
        assert connection.sql("select current_setting('TimeZone')").fetchall() == [("Asia/Tokyo",)]


@pytest.fixture(scope="session")
def real_data():
    if not _REAL_DATA:
        pytest.skip("CORPUS_REAL_DATA names no folder of real files")
    assert _REAL_DATA.is_dir(), f"CORPUS_REAL_DATA is {_REAL_DATA}, which is no folder"
    return _REAL_DATA


@pytest.fixture
def block_bytes(monkeypatch):
    """A way to make the readers' blocks small, so that records straddle them."""
    from corpus_assets.kernels.records import cut_records

    return lambda size: monkeypatch.setattr(cut_records, "__defaults__", (size,))


@pytest.fixture(scope="session")
def stockfish():
    from corpus_assets.chess.analysis.finding import find_engine
    from corpus_assets.errors import ProgramError

    try:
        return find_engine(Path("/"), "stockfish")
    except ProgramError:
        pytest.skip("stockfish is not installed")
