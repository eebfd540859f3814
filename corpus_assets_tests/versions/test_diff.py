"""`corpus diff` counts what plain Python counts, and a preview what the build then gives."""

import json
from collections import Counter

import pytest

from corpus_assets import Corpus
from corpus_assets.inspection.differences import row_matching
from corpus_assets_tests.project import game
from corpus_assets_tests.versions.projects import declare, fill_web, ids
from corpus_assets_tests.web.pages import page, write_pages


@pytest.fixture
def web(project):
    return project.share(fill_web)


def diff(project, *arguments):
    ran = project.corpus("diff", *arguments, "--json")
    assert ran.code == 0, ran.err
    return json.loads(ran.out)


def counts(found):
    return found["added"], found["removed"], found["changed"]


@pytest.mark.slow
@pytest.mark.parametrize("unstored", [[], ["clean_documents", "unique_documents"]])
def test_a_threshold_is_previewed_built_and_compared(web, unstored, monkeypatch):
    monkeypatch.setattr(row_matching, "_ROWS_PER_BUCKET", 30)
    declare(web, 4, unstored=unstored)
    web.rebuilt()
    web.corpus("pin", "before")
    declare(web, 6, unstored=unstored)
    before = sorted(web.lake.root.rglob("*"))
    preview = diff(web, "s.unique_documents", "--preview")
    assert (preview["table"], counts(preview)) == ("s.clean_documents", (0, 8, 0))
    assert preview["left_out"]["partitions"] == ["b.jsonl"]
    assert "s.duplicate_groups" in preview["left_out"]["tables"]
    whole = diff(
        web, "s.clean_documents", "--preview", "--partition", "a.jsonl", "--partition", "b.jsonl"
    )
    assert sorted(web.lake.root.rglob("*")) == before
    web.rebuilt()

    found = diff(web, "s.unique_documents")
    lost = set(ids("s.unique_documents", "before")) - set(ids("s.unique_documents"))
    assert counts(found) == counts(whole) == (0, len(lost), 0) == (0, 16, 0)
    assert found["removed_by_reason"] == whole["removed_by_reason"] == {"c4_too_few_sentences": 16}
    assert found["causes"] == whole["causes"] == ["`c4.min_sentences` changed from 4 to 6"]
    tokens = "select sum(len(input_ids)) from s.tokens"
    sums = [Corpus(at=at).sql(tokens).fetchall()[0][0] for at in ("before", None)]
    assert [found["totals"]["s.tokens"][side]["tokens"] for side in ("from", "to")] == sums
    back = diff(web, "s.unique_documents", "--from", str(found["to"]), "--to", "before")
    assert (counts(back), back["added_by_reason"]) == ((16, 0, 0), {"c4_too_few_sentences": 16})
    shown = web.corpus("diff", "s.unique_documents").out
    assert "0 added, 16 removed, 0 changed." in shown
    assert "url: https://good.example/" in shown


@pytest.mark.slow
def test_edited_inputs_are_compared_by_place_and_equal_partitions_are_not_read(web):
    records = [json.loads(line) for line in (web.folder / "in/a.jsonl").read_text().splitlines()]
    records[2]["text"] += "\nThe <b>end</b> is new here."
    write_pages(web, "in/a.jsonl", records[:-1])
    write_pages(web, "in/c.jsonl", [page(0, 4), page(77)])
    assert counts(diff(web, "s.documents", "--preview", "--partition", "c.jsonl")) == (2, 0, 0)
    web.rebuilt()
    assert web.corpus("report", "--from", "1").code == 0
    report = (web.folder / "s-report.html").read_text()
    assert "2 added, 1 removed, 1 changed." in report
    assert "The &lt;b&gt;end" in report
    for path in web.lake.root.glob("s/documents/b.jsonl/*"):
        path.unlink()
    found = diff(web, "s.documents")
    assert counts(found) == (2, 1, 1)
    assert (found["added_by_reason"], found["removed_by_reason"]) == (
        {"in/c.jsonl": 2},
        {"in/a.jsonl": 1},
    )
    assert found["causes"] == ["in/a.jsonl changed", "in/c.jsonl came in"]
    old, new = (
        Counter(
            map(str, Corpus(at=n).sql("select * exclude (upstream_rows) from s.tokens").fetchall())
        )
        for n in (1, 2)
    )
    assert counts(diff(web, "s.tokens")) == ((new - old).total(), (old - new).total(), 0)


@pytest.mark.slow
def test_rows_are_matched_by_id_or_else_by_content(project):
    def build(max_ply, column, least):
        tables = {
            "lengths": {"sql": f"select plies from s.games where record >= {least}"},
            "rated": {"sql": f"select game_id, {column} from s.games"},
        }
        project.declare("a.pgn", {"tables": {"s": tables}}, positions={"max_ply": max_ply})

    project.write("a.pgn", game("a") + game("b") + game("c", "1. d4"))
    build(0, "plies::tinyint as n, []::int[] as more", 1)
    project.rebuilt()
    build(1, "plies::bigint as n, if(event = 'b', null, [])::int[] as more", 2)
    assert counts(diff(project, "s.lengths", "--preview")) == (0, 1, 0)
    project.rebuilt()
    positions = diff(project, "s.positions")
    assert (counts(positions), positions["added_by_reason"]) == ((2, 0, 0), {"a.pgn": 2})
    assert positions["matched_by"] == ["game_id", "ply"]
    assert counts(diff(project, "s.lengths")) == (0, 1, 0)
    rated = diff(project, "s.rated")
    assert (counts(rated), rated["causes"]) == ((0, 0, 1), ["its query changed"])
    assert (
        counts(diff(project, "s.games"))
        == counts(diff(project, "s.games", "--preview"))
        == (0, 0, 0)
    )
    assert "ply: 1" in project.corpus("diff", "s.positions").out
    assert diff(project, "s.games", "--preview")["totals"]["s.games"]["to"] == {"rows": 3}
    assert project.corpus("diff", "s.game").code == 2
    for wrong in (["--from", "9"], ["--from", ""], ["--preview", "--to", "1"]):
        assert project.corpus("diff", "s.games", *wrong).code == 2


def test_a_preview_refuses_files_that_change_their_partition(project):
    for name in "abcd":
        write_pages(project, f"in/{name}.jsonl", [page(ord(name))])
    project.declare("in", kind="jsonl", shards=1)
    project.rebuilt()
    write_pages(project, "in/a.jsonl", [page(1)])
    assert counts(diff(project, "s.documents", "--preview")) == (0, 0, 1)
    for settings in ({"shards": 3}, {}):
        project.declare("in", kind="jsonl", **settings)
        assert "in another partition now" in project.corpus("diff", "s.documents", "--preview").err


def test_a_preview_does_not_take_a_renamed_files_rows_for_new_ones(project):
    write_pages(project, "in/a.jsonl", [page(1)])
    project.declare("in", kind="jsonl")
    project.rebuilt()
    (project.folder / "in/a.jsonl").rename(project.folder / "in/z.jsonl")
    assert "in another partition now" in project.corpus("diff", "s.documents", "--preview").err


def test_a_cut_file_is_compared_by_id_since_its_cuts_move(project):
    pages = [page(number) for number in range(12)]
    write_pages(project, "a.jsonl", pages)
    project.declare("a.jsonl", kind="jsonl", shards=3)
    project.rebuilt()
    project.declare("a.jsonl", kind="jsonl", shards=2)
    assert "a.jsonl is cut anew" in project.corpus("diff", "s.documents", "--preview").err
    project.rebuilt()
    found = diff(project, "s.documents")
    assert counts(found) == (0, 0, 0)
    assert found["causes"] == ["its file is cut into another number of shards"]
    write_pages(project, "a.jsonl", [page(50, 30), *pages])
    project.rebuilt()
    assert counts(diff(project, "s.documents")) == (1, 0, 0)
