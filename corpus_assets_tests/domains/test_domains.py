"""A domain needs one line in the list of domains, and no other change to the core."""

import ast
from pathlib import Path

import pytest

import corpus_assets
from corpus_assets import ConfigError, Corpus
from corpus_assets import domains as registry

CORE = "spec config inputs lake pipeline training exports inspection orchestration console cli"
BRANCH = """
[sources.north]
from = "sky.readings"
where = "fahrenheit(degrees) < 50"
frost_below = 5
"""


@pytest.fixture
def _weather():
    registry.MODULES.append("corpus_assets_tests.domains.weather")
    registry.domains.cache_clear()
    yield
    registry.MODULES.pop()
    registry.domains.cache_clear()


@pytest.mark.usefixtures("_weather")
def test_a_domain_from_outside_gets_all_that_the_core_offers(project):
    project.write("in/today.wx", "#weather\nOslo -3\nRome 21\nBern mild\nRiga 4\n")
    assert 'kind = "weather"' in project.corpus("add", "in", "--name", "sky").out
    assert "in/today.wx" in project.corpus("add", "station", "--base-url", "in").out
    project.write("corpus.toml", Path("corpus.toml").read_text() + BRANCH)
    project.rebuilt()

    assert project.rows("select record, reason from sky.rejects") == [(3, "no_number")]
    assert project.rows("select town, fahrenheit(degrees) from sky.frosts") == [("Oslo", 26.6)]
    assert project.column("select town from north.frosts") == ["Oslo", "Riga"]
    (batch,) = Corpus().loader("station.readings", order="stored", kelvin=True)
    assert batch["degrees"].tolist() == [270, 294, 277]
    assert project.corpus("export", "north.readings", "out", "--format", "towns").code == 0
    assert Path("out/towns.txt").read_text() == "Oslo Riga"
    with pytest.raises(ConfigError, match="No table takes all of board, kelvin"):
        Corpus().loader("sky.readings", kelvin=True, board="planes")
    with pytest.raises(ConfigError, match="Did you mean 'kelvin'"):
        Corpus().loader("sky.readings", kelvn=True)


def test_the_core_spells_no_name_of_a_domains_kind_or_table():
    joined = registry.domains()
    stages = {"clean": {}, "dedup": {}, "tokens": {"tokenizer": "t"}, "words": {}}
    of_games = {"games": {"unique": True}, "positions": {"against": "other"}}
    names = {"pgn", "fen", "puzzles", "warc"}
    for kind in (kind for kind in joined.kinds.values() if kind.has_own_reader):
        keys = kind.options.model_fields
        own = of_games if "games" in keys else {k: v for k, v in stages.items() if k in keys}
        options = kind.options(**own)
        names.update(table.name for table in kind.tables(options))
    assert names > {"games", "positions", "documents", "tokens"}
    root = Path(corpus_assets.__file__).parent
    found = {
        (str(path.relative_to(root)), node.value)
        for package in CORE.split()
        for path in (root / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
    }
    # A mix's budget has the key `tokens`, and tokens without a tokenizer have a `vocabulary`.
    assert found == {
        ("training/plan/mix_status.py", "tokens"),
        ("console/status.py", "tokens"),
        ("training/read/request.py", "vocabulary"),
    }
