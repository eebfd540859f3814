"""Charts, `corpus show`, `corpus report`, and the warning about a partition's neighbours."""

import re
from collections import Counter
from xml.etree import ElementTree

import chess
import pytest

from corpus_assets.inspection import drawing
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.project import ILLEGAL, game, games
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages

HOSTILE = "<script>alert(1)</script>\x1b[31m[b]"


def reported(project, *arguments):
    ran = project.corpus("report", *arguments)
    assert ran.code == 0, ran.err
    return (project.folder / "s-report.html").read_text()


def charts(html):
    """By title, the labels and counts of upright bars, or else all that is written."""
    found = {}
    for svg in re.findall(r'<svg [^>]*role="img".*?</svg>', html):
        root = ElementTree.fromstring(svg)
        title, *texts = (node.text for node in root.findall("{*}text"))
        hints = [node.text.partition(": ") for node in root.findall("{*}rect/{*}title")]
        is_upright = all(count.replace(",", "").isdigit() for _, _, count in hints)
        bars = {label: int(n.replace(",", "")) for label, _, n in hints} if is_upright else {}
        found.setdefault(title, {k: n for k, n in bars.items() if n} or texts)
    return found


def test_the_charts_of_real_games_equal_sql(project, real_data, monkeypatch):
    shrink(monkeypatch, rows=300)
    project.declare(str(real_data / "chess/lichess_db_*"), holdout={"test": 0.3})
    project.rebuilt(jobs=2)
    found = charts(reported(project))
    ratings = project.column("select unnest([white_elo, black_elo]) from s.games")
    assert found["Ratings"] == Counter(str(elo // 100 * 100) for elo in ratings if elo)
    plies = project.column("select plies from s.games")
    assert found["Game lengths, in plies"] == Counter(
        str(n // 10 * 10) if n < 250 else "250+" for n in plies
    )
    (won,) = project.column("select count(*) from s.games where result = 1")
    assert found["Results"][:2] == ["White won", f"{won} ({won / 1099:.1%})"]


def test_a_report_follows_the_records_to_the_rows(project):
    write_pages(
        project, "in/a", [page(0), page(0), "Short.", {"text": page(1), "url": "http://h/?secret"}]
    )
    write_pages(project, f"in/{HOSTILE.replace('/', '')}", [page(2), {"no": 1}, page(3) + " {x."])
    project.declare("in/*", kind="jsonl", clean={}, dedup={}, terms=HOSTILE)
    project.rebuilt()
    write_pages(project, "in/new", [page(9)])
    html = reported(project, "s")
    found = charts(html)
    assert found["7 records, 6 rows"] == [
        "kept",
        "6 (85.7%)",
        "rejected: missing_text",
        "1 (14.3%)",
    ]
    reasons = project.column("select reason from s.dropped_documents order by 1")
    assert found["6 records, 4 rows"][::2] == ["kept", *reasons]
    assert found["What each rule dropped"][::2] == reasons
    assert found["4 records, 3 rows"] == ["kept", "3 (75.0%)", "exact", "1 (25.0%)"]
    sizes = project.column("select strlen(text) from s.documents")
    expected = Counter(f"{1 << size.bit_length() - 1:,}" for size in sizes)
    assert found["Document lengths, in bytes"] == expected
    assert "documents is missing in new." in html
    assert reported(project).count("<svg") == html.count("<svg")
    assert project.corpus("report", "-o", "corpus.toml").code == 2
    assert not re.search(r'<script|secret|\x1b|(src|href)="(?!#|data:)', html)


def test_a_report_needs_a_build(project):
    project.declare("in")
    ran = project.corpus("report")
    assert (ran.code, "corpus build" in ran.err) == (1, True)


@pytest.mark.parametrize("tables", [["games"], ["positions"]])
def test_show_draws_the_board_of_python_chess(project, tables):
    moves = "1. e4 a6 2. e5 d5 3. exd6 Ra7 4. dxc7 b6 5. cxb8=N"
    project.write("in", game(HOSTILE, moves, White="Ann") + ILLEGAL)
    project.declare("in", tables=tables)
    project.rebuilt()
    board = chess.Board()
    for ply, san in enumerate(re.findall(r"[a-zA-Z]\S+", moves)):
        if ply >= 4:
            out = project.corpus("show", "s.positions", "--where", f"ply = {ply}").out
            drawn = [line[2:26].split() for line in out.splitlines()[1:9]]
            assert drawn == [rank.split() for rank in str(board).splitlines()]
            assert f"({san})" in out
            assert board.fen().replace(" ", "") in "".join(
                line[28:].replace(" ", "") for line in out.splitlines()
            )
        board.push_san(san)
    out = project.corpus("show", "s/games").out
    assert ("3. exd6 Ra7" in out, "Ann against ?" in out, "\x1b" in out) == (True, True, False)
    assert "ply 2: 2. Ke3 is illegal" in project.corpus("show", "s.rejects").out
    assert "no such rows" in project.corpus("show", "s.positions", "--where", "false").out
    ran = project.corpus("show", "s.positions", "--where", "elo > 1")
    assert (ran.code, "elo" in ran.err) == (2, True)


def test_show_spells_out_tokens_and_words(project):
    project.write("in.txt", "the cat sat\nthe end\n")
    project.write("t.json", byte_tokenizer())
    project.declare("in.txt", kind="text", tokens={"tokenizer": "t.json"}, words={"size": 2})
    project.rebuilt()
    assert "the cat sat<|endoftext|>the end" in project.corpus("show", "s.tokens").out
    out = project.corpus("show", "s.word_sequences", "-n", "1").out
    assert re.findall(r"words +(.*\S)", out) == ["the <unk> <unk>"]


@pytest.mark.parametrize(
    ("others", "last", "warning"),
    [
        ([200, 230, 180], games(150), None),
        ([200, 230, 180], games(20), "it has 20 records, and its neighbours about 200 each"),
        ([200, 230, 180], games(900), "it has 900 records"),
        ([200, 230, 180], games(180) + ILLEGAL * 20, "20 of its records (10.00%) were rejected"),
        ([200, 230, 180], games(200) + ILLEGAL * 2, None),
        ([20, 200, 2000], games(5), None),
        ([200, 200], games(5), None),
    ],
    ids=range(7),
)
def test_a_partition_far_from_its_neighbours_gets_a_warning(project, others, last, warning):
    for number, count in enumerate(others):
        project.write(f"in/{number}", games(count, f"{number}-"))
    project.write("in/last", last)
    project.write("few", games(1, "other split"))
    project.declare({"train": "in/*", "val": "few"}, tables=["games"])
    outcomes = project.build()
    problems = {
        outcome.address.partition.key: verdict.problem
        for outcome in outcomes
        for verdict in outcome.results
        if verdict.check.name == "like_neighbours" and verdict.problem
    }
    assert all(outcome.manifest for outcome in outcomes)
    assert list(problems) == (["train-last"] if warning else [])
    if warning:
        assert warning in problems["train-last"]
        assert warning in reported(project)


@pytest.mark.parametrize(
    ("pattern", "count", "expected"),
    [
        ("2020/spring games {}.pgn", 3, [f"2020/spring games {n}.pgn" for n in range(3)]),
        ("c4-train.{:05d}-of-01024.json.gz", 2, ["00000", "00001"]),
        ("c4-train.{:05d}-of-01024.json.gz", 1024, [f"{n:05d}" for n in range(0, 1024, 115)]),
    ],
)
def test_a_chart_by_partition_tells_its_bars_apart(pattern, count, expected):
    svg = drawing.named_bars("", [(pattern.format(number), 5) for number in range(count)])
    texts = [element.text for element in ElementTree.fromstring(svg).findall("{*}text")]
    assert [text for text in texts if text in expected] == expected
