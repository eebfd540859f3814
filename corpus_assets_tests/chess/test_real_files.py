"""The real files in CORPUS_REAL_DATA, against python-chess and the published totals."""

import chess.pgn
import pytest
import zstandard

from corpus_assets.chess.pgn.windows_text import utf8_or_windows
from corpus_assets_tests.chess.reference import (
    all_tags,
    engine_score,
    kernel_positions,
    parse,
    reference_games,
    reference_positions,
)

LICHESS = "lichess_db_standard_rated_{month}.pgn.zst"
# python-chess joins games that have only tags, so that file has a test of its own.
TAGS_ONLY = "lichess_broadcast_uzchess.pgn"
REJECTS = {
    # Four ambiguous moves, and two games tagged 1-0 that end in 0-1.
    "8bit_immortal.pgn": [
        *("illegal_move", "result_conflict", "illegal_move"),
        *("illegal_move", "result_conflict", "illegal_move"),
    ],
    "anastasian-lewis.pgn": ["null_move"],
    "antichess-programfox.pgn": ["unsupported_variant"] * 2,
    "knightvuillaume-jannlee-zh-lichess.pgn": ["unsupported_variant"],
    "saturs-jannlee-zh-lichess.pgn": ["unsupported_variant"],
}


def content_of(path):
    with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
        return file.read()


def content_of_record(content, record):
    return utf8_or_windows(content).split("[Event ")[record]


def expected_tags(game):
    nodes = list(game.mainline())
    if all(engine_score(node) == (None, None) for node in nodes):
        return dict(game.headers)
    return {**game.headers, "BookPlies": str(sum(node.comments == ["book"] for node in nodes))}


def compare_with_python_chess(content):
    """Returns the reasons of the rejects, each for a game that python-chess cannot use either."""
    parsed, references = parse(content), list(reference_games(utf8_or_windows(content)))
    assert parsed.records == len(references)
    for row, positions in zip(parsed.rows.to_pylist(), kernel_positions(parsed.rows), strict=True):
        reference = references[row["record"] - 1]
        assert reference.errors == []
        assert positions == reference_positions(reference)
        assert dict(chess.pgn.Headers()) | all_tags(row) == expected_tags(reference)
    for reject in parsed.rejects:
        reference = references[reject.record - 1]
        is_variant = type(reference.board()) is not chess.Board
        if reject.reason == "result_conflict":
            assert (
                reference.headers["Result"] != content_of_record(content, reject.record).split()[-1]
            )
        else:
            assert reference.errors or is_variant or not all(reference.mainline_moves())
    return [reject.reason for reject in parsed.rejects]


@pytest.mark.slow
def test_every_position_of_the_small_files(real_data):
    paths = [*real_data.glob("chess/*/*.pgn"), *real_data.glob("chess/lichess_*.zst")]
    assert len(paths) >= 20
    for path in paths:
        if path.name != TAGS_ONLY:
            assert compare_with_python_chess(content_of(path)) == REJECTS.get(path.name, []), path


@pytest.mark.slow
@pytest.mark.parametrize("quarter", range(4))
def test_every_position_of_the_timing_file(real_data, quarter):
    games = content_of(real_data / "chess/timing_20k.pgn.zst").split(b"[Event ")[1:]
    assert len(games) == 20_000
    for start in range(5000 * quarter, 5000 * quarter + 5000, 500):
        chosen = b"".join(b"[Event " + game for game in games[start : start + 500])
        assert compare_with_python_chess(chosen) == []


def test_games_of_tags_alone_are_told_apart(real_data):
    content = content_of(real_data / "chess/other" / TAGS_ONLY)
    expected = [
        dict(next(reference_games(text)).headers) for text in content.decode().split("\n\n")
    ]
    rows = parse(content).rows.to_pylist()
    assert [dict(chess.pgn.Headers()) | all_tags(row) for row in rows] == expected


def test_known_values_of_the_lichess_files(real_data, project):
    months = ["2013-01", "2021-10"]
    project.declare([str(real_data / "chess" / LICHESS.format(month=month)) for month in months])
    assert project.corpus("build").code == 0
    totals = project.rows(
        "select count(*), sum(action) from s.positions group by shard order by shard"
    )
    assert totals == [(6193, 14_597_221), (66_292, 155_965_767)]
    assert project.rows(
        """select sum(coalesce(list_count(evals_cp), 0) + coalesce(list_count(evals_mate), 0)),
                  count_if(result = 1), count_if(result = 0), count_if(result = -1)
           from s.games where file like '%2021-10%'"""
    ) == [(5796, 466, 45, 488)]
    games = project.status()["s.games"]
    assert (games["rows"], games["rejects"]) == (1099, 0)
    assert games["counters"] == {"games_via_python_chess": 0}
