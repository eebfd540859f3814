import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("corpus_assets_tests.project")

# Before Numba and Dagster are imported, and inherited by every process that a test starts.
os.environ.update(
    NUMBA_BOUNDSCHECK="1", DAGSTER_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true"
)
os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
for name in ("CORPUS_CONFIG", "DAGSTER_HOME", "FORCE_COLOR"):
    os.environ.pop(name, None)
_REAL_DATA = os.environ.get("CORPUS_REAL_DATA") and Path(os.environ["CORPUS_REAL_DATA"]).absolute()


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
def project(tmp_path, monkeypatch, capfd):
    from corpus_assets_tests.project import Project

    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capfd)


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
