from urllib.parse import unquote

import pytest

from corpus_assets_tests.project import game


def keys(project, files, path, **settings):
    for name in files:
        project.write(name, game(name.replace('"', "")))
    project.declare(path, **settings)
    return {key: list(partition.files) for key, partition in project.listing().partitions.items()}


@pytest.mark.parametrize(
    ("path", "settings", "expected"),
    [
        ("d/a.pgn", {}, {"a.pgn": ["d/a.pgn"]}),
        ("d/*.pgn", {}, {"a.pgn": ["d/a.pgn"]}),
        ("d", {}, {"a.pgn": ["d/a.pgn"], "e%2FB.PGN.zst": ["d/e/B.PGN.zst"]}),
        (["d/a.pgn", "d/*.pgn"], {}, {"a.pgn": ["d/a.pgn"]}),
        (["d/a.pgn", "a.pgn"], {}, {"a.pgn": ["a.pgn"], "d%2Fa.pgn": ["d/a.pgn"]}),
        (
            "{month}",
            {"months": "2022-12..2023-01"},
            {"2022-12": ["2022-12"], "2023-01": ["2023-01"]},
        ),
        (
            "{year}/{mm}/{shard:02d}",
            {"months": "2023-01", "shards": 2},
            {"2023-01|00000": ["2023/01/00"], "2023-01|00001": ["2023/01/01"]},
        ),
        (
            {"train": "t{shard}", "validation": "v{shard}"},
            {"shards": {"train": 2, "validation": 1}},
            {"train-00000": ["t0"], "train-00001": ["t1"], "validation-00000": ["v0"]},
        ),
        (
            {"train": "t{month}", "test": "d/*.pgn"},
            {"months": "2023-01"},
            {"2023-01|train": ["t2023-01"], "2023-01|test-a.pgn": ["d/a.pgn"]},
        ),
    ],
)
def test_keys(project, path, settings, expected):
    files = ["a.pgn", "d/a.pgn", "d/e/B.PGN.zst", "d/notes.md", "d/.hidden.pgn"]
    assert keys(project, files, path, **settings) == expected


def test_open_ended_months_stop_at_the_last_file_and_keep_gaps(project):
    found = keys(project, ["2023-01.pgn", "2023-03.pgn"], "{month}.pgn", months="2023-01..")
    assert list(found) == ["2023-01", "2023-02", "2023-03"]
    assert "2023-02.pgn: there is no such file" in project.failure()


def test_a_new_file_leaves_the_shards_of_the_others_alone(project):
    names = [f"d/{number}.pgn" for number in range(40)]
    before = keys(project, names, "d/*.pgn", shards=4)
    after = keys(project, ["d/0 first.pgn"], "d/*.pgn", shards=4)
    assert list(before) == ["00000", "00001", "00002", "00003"]
    assert sorted(name for files in before.values() for name in files) == sorted(names)
    assert {key: [n for n in files if n in names] for key, files in after.items()} == before


def test_one_file_is_cut(project):
    assert keys(project, ["a.pgn"], "a.pgn", shards=2) == {"00000": ["a.pgn"], "00001": ["a.pgn"]}


@pytest.mark.slow
@pytest.mark.dagster
def test_awkward_names_build_through_dagster_and_their_keys_reverse(project):
    names = ["a|b, [c]...pgn", 'it\'s "x" 100%.pgn', "_Ünï=1 *?.pgn", "長" * 80 + " ,,,,,.pgn"]
    found = keys(
        project, [f"in [1]/2023-01/{name}" for name in names], "in [1]/{month}/*", months="2023-01"
    )
    assert sorted(unquote(key) for key in found) == sorted(f"2023-01|{name}" for name in names)
    assert project.corpus("build").code == 0
    stored = project.rows("select month || '|' || shard, [file] from s.games")
    assert dict(stored) == found
