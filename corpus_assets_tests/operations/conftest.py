import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from uuid import uuid4

import pytest
from huggingface_hub import constants

from corpus_assets.inputs.remote import hosts
from corpus_assets.util import s3
from corpus_assets_tests.operations.server import Site
from corpus_assets_tests.operations.services import Hub, Store
from corpus_assets_tests.orchestration.test_web_server import eventually

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "only-on-loopback"}


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(hosts, "_FIRST_PAUSE_SECONDS", 0.01)
    with closing(Site()) as running:
        yield running


@pytest.fixture
def other_site():
    with closing(Site()) as running:
        yield running


@pytest.fixture
def hub(project, site, other_site, monkeypatch):
    """`site` as the Hugging Face Hub, with `other_site` as its CDN."""
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(project.folder / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    site.rule = service = Hub(other_site)
    return service


@pytest.fixture
def store(site, monkeypatch, tmp_path):
    """`site` as S3."""
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], tmp_path / "aws")
    for name, value in {**CREDENTIALS, **files, "AWS_ENDPOINT_URL": site.url}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("AWS_CA_BUNDLE", "AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name, raising=False)
    site.rule = Store(site)
    return site


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory):
    weed = shutil.which("weed") or shutil.which("weed", path=Path(sys.prefix, "seaweedfs", "bin"))
    if not weed:
        pytest.skip("no S3 server: SeaweedFS's `weed` is not installed; see `make seaweedfs`")
    folder = tmp_path_factory.mktemp("seaweedfs")
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    settings = CREDENTIALS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"}

    def is_up():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
            return True

    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | CREDENTIALS, stdout=log, stderr=log
        )
    try:
        eventually(is_up)
        with pytest.MonkeyPatch.context() as patched:
            for name, value in settings.items():
                patched.setenv(name, value)
            s3.client().create_bucket(Bucket="tests")
        yield settings
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def bucket(seaweedfs, monkeypatch):
    """A new folder on S3."""
    for name, value in seaweedfs.items():
        monkeypatch.setenv(name, value)
    return s3.S3Path("tests", uuid4().hex)
