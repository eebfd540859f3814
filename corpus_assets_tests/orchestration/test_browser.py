"""The real UI, in headless Chromium. CORPUS_SCREENSHOTS names a folder for pictures of it."""

import os
import re
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from corpus_assets_tests.custom.projects import declare_every_sort
from corpus_assets_tests.orchestration.test_web_server import eventually, serving
from corpus_assets_tests.project import ILLEGAL, game, games
from corpus_assets_tests.web.pages import page as web_page
from corpus_assets_tests.web.pages import write_pages

pytestmark = pytest.mark.slow
PATIENCE_MS = 120_000
LATEST_RUN = "{ runsOrError(limit: 1) { ... on Runs { results { id } } } }"
ONLY_LOOPBACK = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]


@contextmanager
def browsing():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK)
        tab = browser.new_page(viewport={"width": 1500, "height": 1000})
        tab.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        try:
            yield tab
        except Exception:
            snap(tab, f"{os.environ['PYTEST_CURRENT_TEST'].rpartition(':')[2]} failed")
            raise
        browser.close()


def snap(page, name):
    if folder := os.environ.get("CORPUS_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def test_a_partition_is_materialized_from_the_graph_and_its_checks_pass(project):
    for month in ("2023-01", "2023-02"):
        played = (game(f"![x](y) {month} {n}", WhiteElo=1500 + 50 * n) for n in range(9))
        project.write(f"{month}.pgn", "".join(played))
    project.declare("{month}.pgn", months="2023-01..2023-02")
    assert project.corpus("build", "--partition", "2023-01").code == 0
    with browsing() as page, serving(["corpus_assets", "ui"]) as ask:
        graph = f"{ask.url}/locations/corpus_assets.definitions/asset-groups/s"
        page.goto(graph)
        expect(page.get_by_text("50% filled")).to_have_count(3)
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="Missing", exact=True).click()
        expect(page.get_by_role("dialog")).to_contain_text("1 partition")
        snap(page, "launch")
        page.get_by_role("button", name=re.compile("^Launch")).click()
        runs = "{ runsOrError { ... on Runs { results { status } } } }"
        eventually(lambda: ask(runs)["runsOrError"]["results"] == [{"status": "SUCCESS"}] * 2, 240)

        page.goto(graph)
        expect(page.get_by_text("100% filled")).to_have_count(3)
        expect(page.get_by_text("8 / 8 Passed")).to_be_visible()
        expect(page.get_by_text("4 / 4 Passed")).to_be_visible()
        snap(page, "graph")

        page.goto(f"{ask.url}/assets/s/games?view=partitions&partition=2023-02")
        expect(page.get_by_text("![x](y) 2023-02 0").first).to_be_visible()
        expect(page.get_by_text("records_per_second")).to_be_visible()
        page.get_by_text("[Show Markdown]").click()
        pictures = page.get_by_role("dialog").get_by_alt_text("picture")
        expect(pictures).to_have_count(4)
        eventually(lambda: pictures.evaluate_all("all => all.every(one => one.naturalWidth > 99)"))
        snap(page, "pictures")

        page.goto(f"{ask.url}/assets/s/games")
        expect(page.get_by_text("White's rating.")).to_be_visible()
        expect(page.get_by_role("link", name="s / positions")).to_be_visible()
        page.get_by_text("Plots", exact=True).click()
        expect(page.locator("canvas").first).to_be_visible()
        snap(page, "plots")
    assert project.column("select count(*) from s.positions") == [54]


def test_users_tables_show_their_lineage_columns_and_checks(project):
    declare_every_sort(project)
    assert project.corpus("build").code == 0
    with browsing() as page, serving(["corpus_assets", "ui"]) as ask:
        page.goto(f"{ask.url}/assets/s/upsets")
        for neighbour in ("s / games", "surprises / games"):
            expect(page.get_by_role("link", name=neighbour).first).to_be_visible()
        expect(page.get_by_text("White's rating.")).to_be_visible()
        snap(page, "upsets")
        page.goto(f"{ask.url}/assets/s/upsets?view=checks")
        expect(page.get_by_text("rated", exact=True).first).to_be_visible()
        page.goto(f"{ask.url}/assets/web/scored")
        expect(page.get_by_role("cell", name="score", exact=True).first).to_be_visible()
        page.goto(f"{ask.url}/assets/s/games?view=lineage&lineageScope=downstream&lineageDepth=3")
        for name in ("players", "upsets", "positions"):
            expect(page.get_by_text(name, exact=True).first).to_be_visible()
        snap(page, "lineage")


def open_check(page, ask, table):
    page.goto(f"{ask.url}/assets/s/{table}?view=checks&checkDetail=up_to_date")


def shows(page, load, text, seconds=60):
    """Load the page again until it has the text, as a user would."""

    def has_it():
        load()
        with suppress(AssertionError):
            expect(page.get_by_text(text).first).to_be_visible(timeout=6000)
            return True

    eventually(has_it, seconds)


def finished(ask):
    runs = ask("{ runsOrError { ... on Runs { results { status } } } }")["runsOrError"]["results"]
    statuses = [run["status"] for run in runs]
    return statuses if set(statuses) <= {"SUCCESS", "FAILURE"} else []


def launch(page, ask, click):
    """Returns the status of the run that the click starts."""
    before = len(eventually(lambda: finished(ask)))
    click()
    eventually(lambda: len(finished(ask)) > before, 240)
    return finished(ask)[-before - 1]


def materialize(page, ask, table, key, lacks_upstream=False):
    def click():
        page.goto(f"{ask.url}/assets/s/{table}?view=partitions&partition={key}")
        page.get_by_role("button", name="Materialize").first.click()
        if lacks_upstream:
            page.get_by_role("button", name="Confirm").click()
        page.get_by_role("button", name=re.compile("^Launch")).click()

    return launch(page, ask, click)


def test_the_ui_shows_what_is_stale_failed_or_gone_and_mends_it(project):
    project.write("in/2020/spring.pgn", games(2))
    project.write("in/b.pgn", games(3, "b"))
    project.write("in/bad.pgn", ILLEGAL)
    project.declare("in/")
    assert project.corpus("build").code == 1
    with (
        project.write("ui.log", "").open("w") as log,
        browsing() as page,
        serving(["corpus_assets", "ui"], stdout=log, stderr=log) as ask,
    ):
        page.goto(f"{ask.url}/assets/s/games?view=partitions&partition=2020%252Fspring.pgn")
        expect(page.get_by_text("Failed (1)")).to_be_visible()
        expect(page.get_by_role("cell", name="2020/spring.pgn", exact=True).first).to_be_visible()
        snap(page, "failed")
        project.write("in/bad.pgn", games(1, "mended"))
        assert materialize(page, ask, "games", "bad.pgn") == "SUCCESS"

        project.write("in/b.pgn", games(4, "b"))
        shows(page, lambda: open_check(page, ask, "games"), "in/b.pgn changed")
        snap(page, "changed file")
        assert materialize(page, ask, "positions", "b.pgn") == "SUCCESS"
        assert project.column("select count(*) from s.positions where shard = 'b.pgn'") == [12]

        project.declare("in/", positions={"skip_plies": 1})
        stale = f"{ask.url}/assets/s/positions?view=partitions&partition=b.pgn"
        shows(page, lambda: page.goto(stale), "`skip_plies` changed")
        shows(page, lambda: page.goto(stale), "Unsynced")
        snap(page, "changed setting")

        shutil.rmtree("lake/s/games")
        shows(page, lambda: page.goto(f"{ask.url}/assets/s/games?view=partitions"), "Failed (3)")
        shows(page, lambda: open_check(page, ask, "games"), "3 gone")
        snap(page, "gone")

        # The latest run is the one that reported them as gone.
        def reexecute():
            (latest,) = ask(LATEST_RUN)["runsOrError"]["results"]
            page.goto(f"{ask.url}/runs/{latest['id']}")
            page.get_by_role("button", name="Re-execute all").first.click()

        assert launch(page, ask, reexecute) == "SUCCESS"
        assert len(project.status()["s.games"]["fresh"]) == 3
    assert "DEBUG" not in (project.folder / "ui.log").read_text()


def test_one_launch_builds_a_whole_source_and_a_run_of_corpus_build_is_reexecuted(project):
    for shard in range(2):
        write_pages(project, f"in/{shard}", [web_page(shard), web_page(9)])
    project.declare("in/*", kind="jsonl", dedup={}, words={})
    assert project.corpus("build", "s.documents").code == 0
    with browsing() as page, serving(["corpus_assets", "ui"]) as ask:
        (first,) = ask(LATEST_RUN)["runsOrError"]["results"]
        assert materialize(page, ask, "unique_documents", "0", lacks_upstream=True) == "FAILURE"
        (refused,) = ask(LATEST_RUN)["runsOrError"]["results"]
        page.goto(f"{ask.url}/runs/{refused['id']}")
        expect(page.get_by_text("Launch the job corpus_build").first).to_be_visible()
        snap(page, "refused")

        def build_all():
            page.goto(f"{ask.url}/locations/corpus_assets.definitions/jobs/corpus_build/playground")
            expect(page.get_by_text("connections_per_host").first).to_be_attached()
            snap(page, "launchpad")
            page.get_by_role("button", name="Launch Run").click()

        assert launch(page, ask, build_all) == "SUCCESS"
        assert "Nothing to do" in project.corpus("build").out
        page.goto(f"{ask.url}/assets/s/unique_documents?view=partitions")
        expect(page.get_by_text("Materialized (2)")).to_be_visible()
        snap(page, "all built")

        def reexecute():
            page.goto(f"{ask.url}/runs/{first['id']}")
            page.get_by_role("button", name="Re-execute all").first.click()

        write_pages(project, "in/2", [web_page(2)])
        assert launch(page, ask, reexecute) == "SUCCESS"
        assert project.status()["s.documents"]["fresh"] == ["0", "1", "2"]
