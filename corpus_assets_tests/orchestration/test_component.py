"""The project as a Dagster Component, loaded from a defs.yaml as `dg` loads it."""

import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import dagster as dg
import pytest
from dagster.components.core.package_entry import get_package_objects_in_module

from corpus_assets_tests.project import games

CHECKOUT = Path(__file__).parents[2]
MODEL = """
import dagster as dg

@dg.asset(deps=[["s", "games"]])
def model(): ...
"""


@pytest.fixture
def load(project, monkeypatch):
    """A way to load a `dg` project that has the manual's defs.yaml and an asset of its own."""
    manual = (CHECKOUT / "docs/dagster.md").read_text()
    (defs_yaml,) = re.findall(r"(?s)```yaml\n(#[^\n]*\ntype: .*?)```", manual)
    project.write("src/theirs/defs/corpus/defs.yaml", defs_yaml)
    project.write("src/theirs/defs/model.py", MODEL)
    for package in ("theirs", "theirs/defs"):
        project.write(f"src/{package}/__init__.py", "")
    project.write(
        "pyproject.toml",
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "theirs"',
    )
    monkeypatch.syspath_prepend(project.folder / "src")
    monkeypatch.chdir(project.folder / "src")
    yield lambda: dg.load_from_defs_folder(path_within_project=project.folder)
    for name in [name for name in sys.modules if name.partition(".")[0] == "theirs"]:
        del sys.modules[name]


@pytest.mark.slow
def test_the_manuals_defs_yaml_adds_the_tables_and_builds_them(project, load):
    project.write("data/in.pgn", games(3))
    project.write("data/corpus.toml", '[sources.s]\nkind = "pgn"\npath = "in.pgn"')
    definitions = load()
    dg.Definitions.validate_loadable(definitions)
    keys = {key.to_user_string() for key in definitions.resolve_all_asset_keys()}
    assert keys == {"s/raw", "s/games", "s/positions", "model"}
    spec = definitions.resolve_assets_def(["s", "games"]).get_asset_spec()
    links = spec.metadata["dagster/code_references"].code_references
    assert links[0].file_path == str(project.folder / "data/corpus.toml")
    assert definitions.resolve_job_def("corpus_build").execute_in_process().success
    assert len(list(project.folder.glob("data/lake/s/games/*/*.parquet"))) == 1


def test_a_missing_corpus_toml_is_named(load):
    with pytest.raises(Exception, match="Error while building definitions") as raised:
        load()
    assert re.search(r"There is no \S*data/corpus\.toml", str(raised.value.__cause__))


def test_dg_finds_the_component_in_the_module_of_the_entry_point():
    points = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["entry-points"]
    (module,) = points["dagster_dg_cli.registry_modules"].values()
    assert list(dict(get_package_objects_in_module(import_module(module)))) == ["CorpusComponent"]
