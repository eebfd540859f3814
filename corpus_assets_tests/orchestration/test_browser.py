"""The real UI, in headless Chromium. CORPUS_SCREENSHOTS names a folder for pictures of it."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from corpus_assets_tests.custom.projects import declare_every_sort
from corpus_assets_tests.orchestration.test_web_server import eventually, serving
from corpus_assets_tests.project import game

pytestmark = pytest.mark.slow
PATIENCE_MS = 120_000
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
        yield tab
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
        expect(page.get_by_text("7 / 7 Passed")).to_be_visible()
        expect(page.get_by_text("3 / 3 Passed")).to_be_visible()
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
