"""No file is read twice, or passed over without a word."""

import gzip
import lzma
import shutil
from pathlib import Path

import pytest

TEXTS = {f"in/{name}.txt": f"{name}1\n{name}2\n" for name in "abcd"}
ALL = sorted("".join(TEXTS.values()).split())


def texts(project):
    assert project.corpus("build").code == 0
    return project.column("select text from s.documents order by 1")


@pytest.mark.parametrize("validation", ["in/*_val.txt", "./in/a_val.txt", "link.txt"])
def test_a_file_in_two_splits_is_refused(project, validation):
    project.write("in/a_val.txt", "x")
    Path("link.txt").symlink_to("in/a_val.txt")
    project.declare({"train": "in/*.txt", "validation": validation}, kind="text")
    ran = project.corpus("build")
    assert (ran.code, project.parquet_files()) == (2, [])
    assert ".txt is in both `train` and `validation`" in ran.err
    assert "a folder of its own" in ran.err


@pytest.mark.parametrize("settings", [{}, {"shards": 2}], ids=str)
def test_a_link_to_a_listed_file_adds_no_rows(project, settings):
    project.write("disk/v1/a.txt", "x")
    Path("in").symlink_to("disk")
    Path("in/latest").symlink_to("v1")
    Path("in/current.txt").symlink_to("v1/a.txt")
    project.declare("in", kind="text", **settings)
    project.rebuilt()
    assert project.rows("select text, file from s.documents") == [("x", "in/v1/a.txt")]


def pack(old, new, content=None):
    content = content or TEXTS["in/a.txt"].encode()
    Path(new).write_bytes({".gz": gzip, ".xz": lzma}[Path(new).suffix].compress(content))
    Path(old).unlink()


@pytest.mark.parametrize("settings", [{}, {"shards": 1}, {"shards": 3}], ids=str)
def test_a_packed_copy_takes_the_place_of_a_deleted_file(project, settings):
    for name, text in TEXTS.items():
        project.write(name, text)
    project.declare("in", kind="text", **settings)
    project.rebuilt()
    pack("in/a.txt", "in/a.txt.gz")
    assert texts(project) == ALL
    pack("in/a.txt.gz", "in/a.txt.xz")
    assert texts(project) == ALL
    Path("in/a.txt.xz").unlink()
    project.write("in/a.txt", TEXTS["in/a.txt"])
    assert texts(project) == ALL
    Path(shutil.make_archive("all", "zip", "in")).rename("in/all.zip")
    for name in TEXTS:
        Path(name).unlink()
    assert texts(project) == ALL
    assert "deleted" not in project.corpus("status").err


def test_a_packed_namesake_with_other_content_replaces_nothing(project):
    project.write("in/a.txt", "old")
    project.declare("in", kind="text")
    project.rebuilt()
    pack("in/a.txt", "in/a.txt.gz", b"new")
    assert texts(project) == ["new", "old"]


@pytest.mark.parametrize("path", [".", "**/*.json", "*", "../{folder}"])
def test_folders_and_globs_pass_over_the_lake_and_the_cache(project, path):
    project.write("in/a.json", '{"text": "a"}')
    project.write("held/downloads/b.json", '{"text": "b"}')
    project.declare(path.format(folder=project.folder.name), {"cache": "held"}, kind="jsonl")
    Path("corpus.toml").rename(".toml")  # which `*` would name
    for _ in range(2):
        ran = project.corpus("--config", ".toml", "build")
        assert (ran.code, "passed over" in ran.err) == (0, False)
    assert "Nothing to do: 1 partition" in ran.out


def test_add_and_build_name_the_files_that_a_folder_leaves_unread(project):
    for name in ("README.md", "a.py", "lib/b.py", ".git/c"):
        project.write(f"code/{name}", "text")
    for command in (["add", "code/"], ["build"], ["status"]):
        ran = project.corpus(*command)
        assert ran.code == 0
        assert "code: 2 files passed over: code/a.py, code/lib/b.py." in ran.err
    project.declare(["code", "code/**/*.py"], kind="text")
    assert "passed over" not in project.corpus("build").err
