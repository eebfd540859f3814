"""Files in the repository that code writes are what that code writes now."""

from importlib.resources import files
from pathlib import Path

import zstandard

from corpus_assets.reference import updated_page
from corpus_assets.sample.generate import sample_files


def test_the_sample():
    bundled = files("corpus_assets.sample").joinpath("made_up").iterdir()
    assert {
        path.name: zstandard.decompress(path.read_bytes()) for path in bundled
    } == sample_files()


def test_the_table_reference():
    page = (Path(__file__).parents[1] / "docs/tables.md").read_text()
    assert page == updated_page(page), "run `make docs`"
    assert "| `state` |" in page
