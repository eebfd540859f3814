"""The manual's commands and examples, run on a project that has the sources which they name."""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit

from corpus_assets.config import parse_config
from corpus_assets_tests.project import games
from corpus_assets_tests.web.pages import byte_tokenizer, page

CHECKOUT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]}
SAMPLE = CHECKOUT / "corpus_assets/sample/made_up"
MORE_SOURCES = """
[sources.lichess]
kind = "pgn"
path = "made_up/games_2023-01.pgn.zst"
tables = ["games"]
[sources.evals]
kind = "fen"
path = "made_up/evals_*"
[sources.en]
kind = "jsonl"
path = "c4/"
[sources.nl]
kind = "jsonl"
path = "c4/"
dedup = {}
clean = {}
tokens = { tokenizer = "t.json", seq_length = 64 }
[mixes.en_nl]
tables = { "nl.documents" = 1, "en.documents" = 1 }
"""
# What the examples leave to the reader.
GIVEN = """
import dagster as dg
import numpy as np
from corpus_assets import Corpus
rank, world_size, epoch, tokenize = 0, 1, 0, dict
batch = next(iter(Corpus().loader("nl.tokens", 2)))
my_defs = dg.Definitions()
"""
FIRST_ROWS = """
for value in list(globals().values()):
    if type(value).__name__ in ("Loader", "IterableDataset", "WordBatches"):
        assert next(iter(value))
"""
# By how they start: commands that another test runs, since they install or never end.
ELSEWHERE = {
    "make ": ".ci/run",
    ". .venv/": ".ci/run",
    "pip install": ".ci/install",
    "corpus ui": "test_browser.py",
    "python -m venv trainer": "test_real_pages.py",
    "trainer/": "test_real_pages.py",
}


def blocks(name, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[name].read_text(), re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(SAMPLE, folder / "made_up")
    (folder / "c4").mkdir()
    pages = "".join(json.dumps({"text": page(number % 20)}) + "\n" for number in range(25))
    (folder / "c4/pages.json.gz").write_bytes(gzip.compress(pages.encode()))
    (folder / "games").mkdir()
    (folder / "games/mine.pgn").write_text(games(3))
    (folder / "t.json").write_text(byte_tokenizer())
    sample = (CHECKOUT / "corpus.toml").read_text().replace("corpus_assets/sample/", "")
    (folder / "corpus.toml").write_text(sample + MORE_SOURCES)
    run(folder, "corpus build")
    return folder


def run(folder, command, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HOME": str(folder), **variables}
    ran = subprocess.run(
        ["bash", "-ec", command], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
    return ran.stdout


def run_python(folder, code):
    run(folder, f"python -c {shlex.quote(GIVEN + code + FIRST_ROWS)}")


@pytest.mark.slow
def test_the_commands_and_examples_run(built):
    for name in sorted(set(PAGES) - {"new-kind.md"}):
        script = ""
        for language, code in blocks(name, "sh", "sql", "python"):
            if language == "sql":
                assert (
                    len(run(built, f"corpus sql --format csv {shlex.quote(code)}").split("\n")) > 2
                )
            elif language == "sh":
                lines = code.splitlines()
                run(built, "\n".join(x for x in lines if not x.startswith(tuple(ELSEWHERE))))
            elif "DataLoader" not in code:
                script += code
        if script:
            run_python(built, script)


@pytest.mark.torch
def test_the_example_with_a_dataloader_runs(built):
    (code,) = (code for _, code in blocks("training.md", "python") if "DataLoader" in code)
    run_python(built, f"from torch.utils.data import DataLoader\n{code}assert state\n")


@pytest.mark.slow
def test_a_kind_added_as_the_manual_says_builds(tmp_path):
    package = tmp_path / "corpus_assets"
    shutil.copytree(CHECKOUT / "corpus_assets", package, ignore=shutil.ignore_patterns("*.nb?"))
    (package / "text/labelled.py").write_text(blocks("new-kind.md", "python")[0][1])
    listed = (package / "config/kinds.py").read_text().replace("TEXT)", "LABELLED, TEXT)")
    imported = "from corpus_assets.text.labelled import LABELLED\n"
    (package / "config/kinds.py").write_text(listed.replace("\n# In", f"{imported}\n# In"))
    lines = "".join(f"l{number % 2}\ttext {number}\n" for number in range(150_000))
    (tmp_path / "in.tsv").write_text(f"{lines}no tab")
    corpus = "python -m corpus_assets"
    run(tmp_path, f"{corpus} add in.tsv --name s; echo 'shards = 2' >> corpus.toml; {corpus} build")
    query = "select count(distinct text), (select raw from s.rejects) from s.examples"
    assert run(tmp_path, f"{corpus} sql '{query}' --format csv").endswith("\n150000,no tab\n")


@pytest.mark.parametrize("name", sorted(PAGES))
def test_the_settings_are_valid_and_the_links_lead_somewhere(name, tmp_path):
    for _, code in blocks(name, "toml"):
        given = tomllib.loads(code)
        sources = tomllib.loads(MORE_SOURCES)["sources"] | given.pop("sources", {})
        parse_config(tomlkit.dumps({**given, "sources": sources}), tmp_path / "corpus.toml")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        path = PAGES[name].parent / (target or name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
