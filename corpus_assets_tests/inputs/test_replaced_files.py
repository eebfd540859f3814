"""A file that is replaced by one of the same size and time is read again, and a copy is not."""

import os

from corpus_assets.config import load_config
from corpus_assets.inputs.files import Inputs
from corpus_assets_tests.project import watching_files


def replace(path, content):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # The clock of files is coarse.
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_other_content_of_the_same_size_and_time_is_read(project):
    path = project.write("a.txt", "old")
    project.declare("a.txt", kind="text")
    project.rebuilt()
    replace(path, b"old")
    assert project.rebuilt() == []
    replace(path, b"new")
    project.rebuilt()
    assert project.column("select text from s.documents") == ["new"]


def test_a_copied_file_is_hashed_once(project):
    path, opened = project.write("a.txt", b"x" * 100_000), []
    project.declare("a.txt", kind="text")
    config = load_config(project.folder)
    known = Inputs.of(config).fingerprint("a.txt", lambda _: None)
    replace(path, path.read_bytes())
    with watching_files(lambda file, _: opened.append(file)):
        for fingerprint in (known, known.model_copy(update={"changed_ns": None})):
            assert not Inputs.of(config).has_changed(fingerprint)
    assert opened.count(path) == 1
