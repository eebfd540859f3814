"""Rows come once, whatever is done to the file that holds them."""

import gzip
import json
import lzma
import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from corpus_assets import Corpus
from corpus_assets.errors import ConfigError
from corpus_assets.inputs import files
from corpus_assets.lake.row_samples import overlaps, samples_of
from corpus_assets_tests.operations.server import Site


def lines(start, end):
    return "".join(json.dumps({"text": f"row {n}"}) + "\n" for n in range(start, end)).encode()


A, B = lines(0, 40), lines(100, 110)


def counts(project, table="documents"):
    project.rebuilt()
    return dict(project.rows(f"select file, count(*) from s.{table} group by all"))


def read_and_skipped(project):
    partitions = project.listing().partitions.values()
    return [f for p in partitions for f in p.files], [c.name for p in partitions for c in p.copies]


def test_a_listing_skips_copies_and_keeps_unrelated_namesakes(project):
    project.write("in/a.jsonl", A)
    project.write("in/a.jsonl.xz", lzma.compress(B))
    project.write("in/backup/a.jsonl.gz", gzip.compress(A))
    project.write("in/c.jsonl", B)
    with zipfile.ZipFile("in/all.zip", "w") as archive:
        archive.writestr("some/c.jsonl", B)
    project.declare("in", kind="jsonl")
    assert read_and_skipped(project) == (
        ["in/a.jsonl", "in/a.jsonl.xz", "in/all.zip"],
        ["in/backup/a.jsonl.gz", "in/c.jsonl"],
    )
    project.declare({"train": "in/a.jsonl", "test": "in/backup"}, kind="jsonl")
    with pytest.raises(ConfigError, match=r"a\.jsonl\.gz in `test` is a copy of in/a\.jsonl in"):
        project.listing()


def test_a_lake_that_holds_a_file_and_its_copy_loses_one(project, monkeypatch):
    project.write("in/a.jsonl", A)
    project.write("in/a.jsonl.gz", gzip.compress(A))
    project.declare("in", kind="jsonl")
    with monkeypatch.context() as patched:
        patched.setattr(files, "without_twins", lambda listing, _: listing)
        assert len(counts(project)) == 2
    assert counts(project) == {"in/a.jsonl": 40}
    Path("in/a.jsonl").unlink()
    assert counts(project) == {"in/a.jsonl.gz": 40}
    project.write("in/a.jsonl", A)
    assert counts(project) == {"in/a.jsonl": 40}


def test_a_machine_without_the_files_does_not_miss_the_copy(project):
    paths = [project.write("a.jsonl", A), project.write("a.jsonl.gz", gzip.compress(A))]
    project.declare([path.name for path in paths], kind="jsonl")
    project.rebuilt()
    for path in paths:
        path.unlink()
    assert len(Corpus(project.folder).loader("s.documents", batch_size=1)) == 40


def test_files_that_only_start_alike_stop_the_build(project):
    project.write("in/a.jsonl", lines(0, 5001))
    project.write("in/a.jsonl.gz", gzip.compress(lines(0, 5000)))
    project.declare("in", kind="jsonl")
    assert "in/a.jsonl.gz looks like a copy of in/a.jsonl, but" in project.failure()


def test_a_copy_on_a_server_is_read_once(project):
    with closing(Site()) as site:
        site.files = {"/a.jsonl": A, "/a.jsonl.gz": gzip.compress(A)}
        project.declare([site.url + path for path in site.files], kind="jsonl")
        assert counts(project) == {f"{site.url}/a.jsonl": 40}


@pytest.mark.parametrize("settings", [{}, {"shards": 4}], ids=str)
def test_only_content_shows_that_a_file_replaces_a_deleted_one(project, settings):
    old = project.write("in/a.jsonl.gz", gzip.compress(A))
    project.declare("in", kind="jsonl", **settings)
    project.rebuilt()
    old.unlink()
    project.write("in/a.jsonl", B)
    assert counts(project) == {"in/a.jsonl.gz": 40, "in/a.jsonl": 10}
    project.write("in/moved/a.jsonl", A)
    assert counts(project) == {"in/moved/a.jsonl": 40, "in/a.jsonl": 10}


@pytest.mark.parametrize(
    ("new", "content", "settings"),
    [
        ("train/a_v2.jsonl", lines(0, 41), {}),
        ("train/a_v2.jsonl", lines(1, 41), {"tables": ["records"]}),
        ("train/a_v2.jsonl", lines(0, 41), {"shards": 1}),
        ("test/a.jsonl", lines(0, 41), {"shards": 1}),
        ("test/piece.jsonl", lines(0, 10), {}),
    ],
    ids=["edited", "records", "own group", "other split", "piece"],
)
def test_a_file_that_repeats_a_deleted_one_stops_the_build(project, new, content, settings):
    old = project.write("train/a.jsonl", A)
    project.write("train/b.jsonl", B)
    project.declare({"train": "train/", "test": "test/"}, kind="jsonl", **settings)
    project.rebuilt()
    old.unlink()
    project.write(new, content)
    failure = project.failure()
    assert all(word in failure for word in (new, "train/a.jsonl", "corpus build --prune"))
    table = settings.get("tables", ["documents"])[0]
    assert project.column(f"select count(*) from s.{table}") == [50]


@pytest.mark.parametrize("more", [{"new": 1}, {"n": 0.5}, {"meta": {"b": 1}}], ids=str)
def test_records_repeat_each_other_whatever_columns_the_others_add(project, more):
    records = [{"n": n, "text": "same", "meta": {"a": n}} for n in range(40)]
    old = project.write("in/a.jsonl", "\n".join(map(json.dumps, records)))
    project.declare("in", kind="jsonl", tables=["records"])
    project.rebuilt()
    old.unlink()
    others = [record | {"n": record["n"] + 1} for record in records]
    project.write("in/b.jsonl", "\n".join(map(json.dumps, others)))
    assert counts(project, "records") == {"in/a.jsonl": 40, "in/b.jsonl": 40}
    project.write("in/a_v2.jsonl", "\n".join(map(json.dumps, [*records, more])))
    assert "in/a_v2.jsonl repeats rows that are kept from the deleted" in project.failure()


def test_an_archive_in_several_packings_is_read_once(project):
    for name, content in [("all/a.jsonl", A), ("all/b.jsonl", B)]:
        project.write(name, content)
    for form in ("zip", "tar", "gztar"):
        shutil.make_archive("in/data", form, "all")
    shutil.copy("in/data.tar.gz", "in/data.tgz")
    project.declare("in", kind="jsonl")
    assert counts(project) == {"in/data.tar/a.jsonl": 40, "in/data.tar/b.jsonl": 10}


def test_pruning_is_the_way_on(project):
    old = project.write("in/a.jsonl", A)
    project.declare("in", kind="jsonl")
    project.rebuilt()
    old.unlink()
    project.write("in/a_v2.jsonl", lines(0, 41))
    project.failure()
    assert project.corpus("build", "--prune").code == 0
    assert counts(project) == {"in/a_v2.jsonl": 41}


def test_files_that_always_overlapped_can_still_be_rebuilt(project):
    old = project.write("in/a.jsonl", A)
    project.write("in/b.jsonl", A + B)
    project.declare("in", kind="jsonl")
    project.rebuilt()
    old.unlink()
    project.write("in/b.jsonl", A + lines(100, 111))
    assert counts(project) == {"in/a.jsonl": 40, "in/b.jsonl": 51}


def test_samples_stay_small_and_find_each_files_rows():
    hashes = np.random.default_rng(0).integers(0, 2**64, (200, 2000), np.uint64)
    samples = samples_of((f"old{n}", own) for n, own in enumerate(hashes))
    assert sum(len(sample.hashes) for sample in samples) <= 1 << 16
    (found,) = overlaps(samples, [("new", hashes[7, :1500])])
    assert (found.sample.file, list(found.files)) == ("old7", ["new"])
    assert found.hits / len(found.sample.hashes) == pytest.approx(0.75, abs=0.1)
