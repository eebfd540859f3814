import pytest

from corpus_assets import ConfigError, Corpus
from corpus_assets.config import load_config

SOURCE = '[sources.s]\nkind = "pgn"\n'
PLAIN = SOURCE + 'path = "a.pgn"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lakes = "x"', "unknown key 'lakes'. Did you mean 'lake'?"),
        (PLAIN + 'month = "2023-01"', "sources.s: unknown key 'month'. Did you mean 'months'?"),
        (
            PLAIN.replace('"pgn"', '"PGN"'),
            "sources.s: unknown kind 'PGN'. Did you mean 'pgn'?",
        ),
        (PLAIN + 'tables = ["position"]', "Did you mean 'positions'?"),
        (PLAIN + 'tables = "games"', "sources.s.tables: expected a valid list"),
        (SOURCE, "sources.s.path is missing"),
        (SOURCE + "path = 3", "sources.s.path: expected a path"),
        ('lake = "gs://bucket/lake"', "only a lake on s3://"),
        (SOURCE + 'path = "{mnth}.pgn"', "Did you mean 'month'?"),
        (SOURCE + 'path = "{month.pgn"', "a brace without its partner"),
        (SOURCE + 'path = "{month}.pgn"', "needs `months`"),
        (SOURCE + 'path = "{shard}.pgn"', "needs `shards`"),
        (SOURCE + 'path = "{mm}.pgn"\nmonths = "2022-12..2023-01"', "more than one month"),
        (PLAIN + 'months = "2023-01.."', "more than one month"),
        (PLAIN + 'months = "2023-13"', "not a month or a range"),
        (PLAIN + 'months = "2023-02..2023-01"', "ends before it starts"),
        (PLAIN + "shards = 0", "sources.s.shards: expected a whole number"),
        (SOURCE + 'path = { train = "a" }\nshards = { trian = 2 }', "Did you mean 'train'?"),
        (PLAIN + "holdout = { validation = 1.5 }", "holdout.validation: expected less than 1"),
        (PLAIN + "holdout = { a = 0.5, b = 0.5 }", "add up to less than 1"),
        (PLAIN + "holdout = { train = 0.5 }", "exists already"),
        (PLAIN.replace("sources.s", 'sources."my games"'), "cannot name a source"),
        (PLAIN.replace("sources.s", "sources.main"), "DuckDB uses it"),
        ("[sources.s", "is not valid TOML"),
    ],
)
def test_mistakes_name_the_file_and_the_cure(project, text, message):
    project.write("corpus.toml", text)
    with pytest.raises(ConfigError) as refused:
        load_config()
    assert message in str(refused.value)
    assert str(project.folder / "corpus.toml") in str(refused.value)


def test_the_argument_goes_before_the_environment_and_that_before_the_folder(project, monkeypatch):
    with pytest.raises(ConfigError, match="corpus add"):
        Corpus()
    for name in ("corpus.toml", "env/corpus.toml", "given/other.toml"):
        project.write(name, "")
    assert load_config().lake == project.folder / "lake"
    monkeypatch.setenv("CORPUS_CONFIG", "env/corpus.toml")
    assert load_config().lake == project.folder / "env/lake"
    assert load_config("given/other.toml").lake == project.folder / "given/lake"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings(project, encoding):
    project.write("corpus.toml", f'lake = "é"\n{PLAIN}'.replace("\n", "\r\n").encode(encoding))
    assert load_config().lake.name == "é"


@pytest.mark.parametrize(
    ("tables", "assets"),
    [(["games"], ["raw", "games", "positions"]), (["positions"], ["raw", "games", "positions"])],
)
def test_tables_bring_their_upstream(project, tables, assets):
    project.declare("a.pgn", tables=tables)
    assert list(load_config().source("s").assets) == assets
