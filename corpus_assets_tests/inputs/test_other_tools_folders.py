"""The folders that Spark, Hive, Delta and Iceberg write give no row twice."""

import shutil

import pytest

from corpus_assets.errors import ConfigError
from corpus_assets.inputs.table_formats import refuse_remote_tables

READ = ["in/_year=2020/b.json", "in/a.json"]
LEFTOVERS = ["_temporary/0/a.json", "_SUCCESS", "_committed_12", "_tmp.x/a.json", "c._COPYING_"]


@pytest.mark.parametrize(
    ("path", "read", "passed_over"),
    [
        ("in", READ, ("in/_mine.json",)),
        ("in/**/*.json", ["in/_mine.json", *READ], ()),
        ("in/_temp*/*/*.json", ["in/_temporary/0/a.json"], ()),
        ("in/_temporary", ["in/_temporary/0/a.json"], ()),
    ],
)
def test_leftovers_are_skipped_and_a_users_file_is_named(project, path, read, passed_over):
    for name in [*READ, "in/_mine.json", *(f"in/{name}" for name in LEFTOVERS)]:
        project.write(name, "")
    project.declare(path, kind="jsonl")
    listing = project.listing()
    assert sorted(name for own in listing.partitions.values() for name in own.files) == read
    assert listing.passed_over == passed_over


def test_the_description_of_a_data_set_is_not_read_as_its_records(project):
    for name in ("in/a.json", "in/dataset_info.json", "in/en/dataset_infos.json"):
        project.write(name, "")
    project.declare("in", kind="jsonl")
    listing = project.listing()
    assert listing.names == {"in/a.json"}
    assert listing.passed_over == ("in/dataset_info.json", "in/en/dataset_infos.json")


@pytest.mark.parametrize("path", ["in", "in/t/data", "in/**/*.parquet"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/00000.json", "a Delta"), ("metadata/00001-ab-12.metadata.json", "an Iceberg")],
)
def test_a_table_with_a_log_is_refused(project, path, log, kind):
    project.write("in/t/data/a.parquet", "")
    project.write("in/t/metadata/notes.json", "")
    project.declare(path, kind="parquet")
    assert project.listing().partitions
    project.write(f"in/t/{log}", "")
    with pytest.raises(ConfigError, match=f"in/t is {kind} table"):
        project.listing()
    paths = [f"t/{log}", "t/data/a.parquet", "u/a.parquet"]
    refuse_remote_tables("s3://b/", paths, paths[2:])
    with pytest.raises(ConfigError, match=f"s3://b/t/ is {kind} table"):
        refuse_remote_tables("s3://b/", paths, paths[1:])


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_a_table_with_a_log_is_refused_in_an_archive_too(project, form):
    project.write("in/t/a.json", '{"text": "replaced"}')
    project.write("in/t/_delta_log/00000.json", "{}")
    project.declare(shutil.make_archive("t", form, "in"), kind="jsonl")
    assert "t/ is a Delta table" in project.failure()
