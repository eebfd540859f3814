"""The manual's commands and examples, run on a project that has the sources which they name."""

import gzip
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit
import yaml

from corpus_assets.config import parse_config
from corpus_assets_tests.chat import beside_transformers
from corpus_assets_tests.chat.made_up import CONFIG, chat_tokenizer, said
from corpus_assets_tests.project import games
from corpus_assets_tests.web.pages import byte_tokenizer, page
from corpus_assets_tests.web.test_parquet import parquet
from corpus_assets_tests.web.test_warc import crawl

CHECKOUT = Path(__file__).parents[1]
PAGES = {path.name: path for path in CHECKOUT.glob("docs/*.md")}
PAGES["../README.md"] = CHECKOUT / "README.md"
TUTORIALS = ("tutorial-chess.md", "tutorial-text.md", "tutorial-versions.md", "tutorial-chat.md")
# Each of these is one project, whose sections build on each other.
RECIPES = ("chess-recipes.md", "text-recipes.md")  # chess/test_recipes.py runs the first
SAMPLE = CHECKOUT / "corpus_assets/sample/made_up"
SAMPLE_SOURCES = (CHECKOUT / "corpus.toml").read_text().replace("corpus_assets/sample/", "")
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


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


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
    (folder / "chats").mkdir()
    (folder / "chats/a.json").write_text(json.dumps([said("Hello?", "Hello.")]))
    (folder / "model").mkdir()
    (folder / "model/tokenizer.json").write_text(chat_tokenizer())
    (folder / "model/tokenizer_config.json").write_text(json.dumps(CONFIG))
    ((_, of_readme),) = blocks("../README.md", "toml")
    (folder / "corpus.toml").write_text(SAMPLE_SOURCES + MORE_SOURCES + of_readme)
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


def run_python(folder, code, given=GIVEN):
    return run(folder, f"python -c {shlex.quote(given + code + FIRST_ROWS)}")


def type_in(project, line, monkeypatch):
    """Run one line of a tutorial, in this process if it can be, and return what it printed."""
    program, *arguments = shlex.split(line)
    if program == "cd":
        monkeypatch.chdir(*arguments)
        return ""
    if program != "corpus":
        return run(Path.cwd(), line)
    ran = project.corpus(*arguments)
    assert ran.code == 0, f"{line}\n{ran.out}{ran.err}"
    return ran.out + ran.err


@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=pytest.mark.slow) for name in TUTORIALS[:-1]),
        pytest.param(TUTORIALS[-1], marks=pytest.mark.torch),
    ],
)
def test_a_tutorial_prints_what_it_says(name, project, monkeypatch, capfd):
    """Settings go at the end of corpus.toml. A `text` block shows what the last block printed."""
    variables, printed = {}, ""
    for language, code in blocks(name, "sh", "toml", "python", "text"):
        if language == "sh":
            lines = (line for line in code.splitlines() if not line.startswith(tuple(ELSEWHERE)))
            printed = "".join(type_in(project, line, monkeypatch) for line in lines)
        elif language == "toml":
            with open("corpus.toml", "a") as settings:
                settings.write(code)
        elif language == "python" and "from transformers" in code:
            printed = beside_transformers.run("-c", code)
        elif language == "python":
            exec(code, variables)
            printed = capfd.readouterr().out
        else:
            # `corpus show` has more to say to the right of a board.
            shown = "".join(rf"{re.escape(line)}( .*)?\n" for line in code.splitlines())
            assert re.search(f"^{shown}", printed, re.M), f"{code}is not in:\n{printed}"


@pytest.mark.xdist_group("manual")
@pytest.mark.slow
def test_the_commands_and_examples_run(built):
    for name in sorted({*PAGES} - {*TUTORIALS, *RECIPES}):
        run_page(built, name)


def run_page(folder, name, given=GIVEN):
    script, printed = "", ""
    for language, code in blocks(name, "sh", "sql", "python"):
        if language == "sql":
            assert len(run(folder, f"corpus sql --format csv {shlex.quote(code)}").split("\n")) > 2
        elif language == "sh":
            lines = (line for line in code.splitlines() if not line.startswith(tuple(ELSEWHERE)))
            printed += run(folder, "\n".join(lines))
        elif "DataLoader" not in code:
            script += code
    return printed + (run_python(folder, script, given) if script else "")


@pytest.mark.slow
def test_the_recipes_for_text_run(tmp_path):
    nouns = "people water house morning garden river school market window letter friend story"
    links = "by the,near a,with their,of that,and one,to our,from this,in every,under some,at his"

    def story(seed):
        rng = random.Random(seed)

        def line():
            pairs = zip(rng.sample(links.split(","), 5), rng.sample(nouns.split(), 5), strict=True)
            return " ".join(word for pair in pairs for word in pair).capitalize() + "."

        return "\n".join(line() for _ in range(12))

    for name in ("crawl", "wiki", "gsm8k"):
        (tmp_path / name).mkdir()
    pages = [*map(story, range(40)), story(99).replace(".", "")]
    (tmp_path / "crawl/0.warc.gz").write_bytes(crawl(*pages))
    (tmp_path / "wiki/0.parquet").write_bytes(parquet({"text": [*map(story, range(35, 45))]}))
    (tmp_path / "gsm8k/test.jsonl").write_text(json.dumps({"question": pages[0], "answer": 4}))
    (tmp_path / "tokenizer.json").write_text(byte_tokenizer())
    settings = (code for _, code in blocks("text-recipes.md", "toml"))
    (tmp_path / "corpus.toml").write_text("\n".join(settings))
    printed = run_page(tmp_path, "text-recipes.md", given="")
    assert re.search(
        r"^7 \S+train_crawl_text_document 3 \S+train_wiki_text_document$", printed, re.M
    )
    assert printed.endswith("c4_run 8192\ngopher_run 8192\n")
    query = "select distinct duplicate_of.source from crawl.duplicates order by 1"
    assert run(tmp_path, f"corpus sql --format csv '{query}'").split() == [
        "source",
        "gsm8k",
        "wiki",
    ]


@pytest.mark.torch
def test_the_example_with_a_dataloader_runs(built):
    (code,) = (code for _, code in blocks("training.md", "python") if "DataLoader" in code)
    run_python(built, f"{code}assert state\n")


@pytest.mark.xdist_group("manual")
@pytest.mark.slow
def test_the_manuals_own_tables_and_reader_build(built, tmp_path):
    for name in ("made_up", "c4"):
        shutil.copytree(built / name, tmp_path / name)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.xml.gz").write_bytes(gzip.compress(b'<a><note by="B">C</note><note/></a>'))
    for language, file, start in [("toml", "corpus.toml", MORE_SOURCES), ("python", "mine.py", "")]:
        found = (
            code for page in ("own-tables.md", "readers.md") for _, code in blocks(page, language)
        )
        (tmp_path / file).write_text("\n".join([start, *found]))
    run(tmp_path, "corpus build lichess surprises stats good notes")
    tables = json.loads(run(tmp_path, "corpus status --json"))["tables"]
    for name in ("surprises.positions", "stats.players", "good.unique_documents"):
        assert tables[name]["rows"] > 0
    assert (tables["notes.documents"]["rows"], tables["notes.documents"]["rejects"]) == (1, 1)


@pytest.mark.parametrize("name", sorted(PAGES))
def test_the_settings_are_valid_and_the_links_lead_somewhere(name, tmp_path):
    codes = [code for _, code in blocks(name, "toml")]
    if name in TUTORIALS:
        codes = []  # they are pieces of a file that `corpus add` starts
    elif name in (*RECIPES, "own-tables.md"):
        codes = ["\n".join(codes)]
    for code in codes:
        given = tomllib.loads(code)
        sources = tomllib.loads(SAMPLE_SOURCES + MORE_SOURCES)["sources"] | given.pop("sources", {})
        parse_config(tomlkit.dumps({**given, "sources": sources}), tmp_path / "corpus.toml")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists()
        assert not anchor or anchor in anchors_of(path)


def test_the_index_lists_every_page():
    linked = re.findall(r"\]\(([^)#]+)", PAGES["README.md"].read_text())
    assert {*linked, "README.md"} == {*PAGES}


@pytest.mark.parametrize("name", ["how-it-works.md", "development.md"])
def test_the_modules_that_a_page_names_exist(name):
    paths = re.findall(r"`(\w[\w/]*(?:\.py|/))`", PAGES[name].read_text())
    assert paths
    assert [path for path in paths if not (CHECKOUT / "corpus_assets" / path).exists()] == []


@pytest.mark.slow
def test_the_manuals_ci_job_passes_and_then_fails_on_a_bad_file(tmp_path):
    (job,) = (yaml.safe_load(code) for _, code in blocks("dagster.md", "yaml") if "jobs:" in code)
    steps = (step.get("run", "") for step in job["jobs"]["data"]["steps"])
    one, whole = (command for command in steps if command.startswith("dagster"))
    (tmp_path / "games").mkdir()
    for name in ("spring", "autumn"):
        (tmp_path / f"games/{name}.pgn").write_text(games(3, name))
    source = '[sources.club]\nkind = "pgn"\npath = "games/"\nopenings = {}\n'
    (tmp_path / "corpus.toml").write_text(source)
    run(tmp_path, f"{one}\n{whole}", **job["env"])
    assert "Nothing to do" in run(tmp_path, "corpus build")
    check = '[checks.club.games.rated]\nexpect = "white_elo is not null"'
    (tmp_path / "corpus.toml").write_text(source + check)
    for command in (one, whole):
        assert run(tmp_path, f"{command} || echo $?", **job["env"]).endswith("1\n")


def test_the_changelogs_links_lead_somewhere():
    text = (CHECKOUT / "CHANGELOG.md").read_text()
    for name, anchor in re.findall(r"\]\(docs/([^)#]*)#?([^)]*)\)", text):
        assert not anchor or anchor in anchors_of(PAGES[name])
