"""The real `corpus ui`, in headless Chromium. CORPUS_SCREENSHOTS names a folder for pictures.

All tests share one project, one server and one browser. Each works on a source of its own.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from corpus_assets_tests.custom.projects import SCORE
from corpus_assets_tests.orchestration.test_web_server import LAUNCH, eventually, serving
from corpus_assets_tests.project import ILLEGAL, Project, game, games
from corpus_assets_tests.web.pages import page as web_page
from corpus_assets_tests.web.pages import write_pages

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ui")]
PATIENCE_MS = 120_000
ONLY_LOOPBACK = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
LOCATION = "corpus_assets.definitions"
CONFIG = """
[sources]
months = { kind = "pgn", path = "{month}.pgn", months = "2023-01..2023-02" }
mended = { kind = "pgn", path = "mended/" }
shared = { kind = "pgn", path = "shared/*" }
live = { kind = "pgn", path = "live/*" }
pages = { kind = "jsonl", path = "pages/*", dedup = {}, words = {} }
own = { kind = "pgn", path = "own/*", tables = ["games"] }
surprises = { from = "own.upsets" }
[tables]
own.upsets = { sql = "from own.games where white_elo < 1054", partitioned = true }
own.players = { sql = "select white, count(*) as games from own.games group by white" }
own.names = { sql = "select white as text from own.games" }
own.scored = { from = "own.names", python = "mine.py:score" }
[checks]
own.upsets.rated = { expect = "white_elo > 1001 and white is not null", blocking = false }
"""
RUNS = "{ runsOrError { ... on Runs { results { id status jobName parentRunId tags { key } } } } }"


class Ui:
    def __init__(self, page, ask):
        self.page, self.ask = page, ask

    def open(self, path):
        self.page.goto(self.ask.url + path)

    def sees(self, text, **options):
        expect(self.page.get_by_text(text, **options).first).to_be_visible()

    def click(self, name, **options):
        self.page.get_by_role("button", name=name, **options).first.click()

    def snap(self, name):
        if folder := os.environ.get("CORPUS_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))

    def shows(self, path, text):
        """Load the page again until it has the text, as a user would."""

        def has_it():
            self.open(path)
            with suppress(AssertionError):
                expect(self.page.get_by_text(text).first).to_be_visible(timeout=12_000)
                return True

        eventually(has_it)

    def runs(self, reports=False):
        """List the runs that executed something, or else those that only report failures."""
        return [
            run
            for run in self.ask(RUNS)["runsOrError"]["results"]
            if ({"key": "corpus/reports"} in run["tags"] and not run["parentRunId"]) == reports
            and run["jobName"] != "corpus_found_in_lake"
        ]

    def launch(self, start):
        """Return the status of the run that a call starts, once that run has ended."""
        before = len(self.runs())
        start()
        eventually(lambda: len(self.runs()) > before)
        eventually(lambda: self.runs()[0]["status"] in ("SUCCESS", "FAILURE"), 240)
        return self.runs()[0]["status"]

    def materialize(self, asset, key, lacks_upstream=False):
        self.open(f"/assets/{asset}?view=partitions&partition={key}")
        self.click("Materialize")
        if lacks_upstream:
            self.click("Confirm")
        return self.launch(lambda: self.click(re.compile("^Launch")))

    def reexecute(self, run):
        self.open(f"/runs/{run['id']}")
        return self.launch(lambda: self.click("Re-execute all"))

    def assets(self, source, fields):
        nodes = self.ask(f"{{ assetNodes {{ groupName {fields} }} }}")["assetNodes"]
        return [node for node in nodes if node["groupName"] == source]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ui"), None)
    for month in ("2023-01", "2023-02"):
        played = (game(f"![x](y) {month} {n}", WhiteElo=1500 + 50 * n) for n in range(9))
        project.write(f"{month}.pgn", "".join(played))
    project.write("mended/2020/spring.pgn", games(2))
    project.write("mended/b.pgn", games(3, "b"))
    project.write("mended/bad.pgn", ILLEGAL)
    for name in ("shared/a", "shared/b", "shared/c", "live/a", "live/b"):
        project.write(name, games(3, name))
    for shard in "01":
        write_pages(project, f"pages/{shard}", [web_page(int(shard)), web_page(9)])
        played = (game(f"{shard} {n}", WhiteElo=1000 + n, White="![x](y)") for n in range(120))
        project.write(f"own/{shard}", "".join(played))
    project.write("mine.py", SCORE)
    project.write("corpus.toml", CONFIG)
    return project.folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK)
        context = launched.new_context(viewport={"width": 1500, "height": 1000})
        context.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield context
        launched.close()


@pytest.fixture(scope="module")
def ask(folder, browser):
    with (
        (folder / "ui.log").open("w") as log,
        serving(["corpus_assets", "ui"], cwd=folder, stdout=log, stderr=log) as ask,
    ):
        yield ask


@pytest.fixture
def ui(browser, ask, request):
    with browser.new_page() as page:
        yield (shown := Ui(page, ask))
        shown.snap(request.node.name)


@pytest.fixture
def project(folder, monkeypatch, capfd):
    monkeypatch.chdir(folder)
    return Project(folder, capfd)


def test_a_partition_is_materialized_from_the_graph_and_its_checks_pass(project, ui):
    assert project.corpus("build", "months", "--partition", "2023-01").code == 0
    page, graph = ui.page, f"/locations/{LOCATION}/asset-groups/months"
    ui.open(graph)
    expect(page.get_by_text("50% filled")).to_have_count(3)
    ui.click("Materialize all")
    ui.click("Missing", exact=True)
    expect(page.get_by_role("dialog")).to_contain_text("1 partition")
    assert ui.launch(lambda: ui.click(re.compile("^Launch"))) == "SUCCESS"

    ui.open(graph)
    expect(page.get_by_text("100% filled")).to_have_count(3)
    ui.sees("8 / 8 Passed")
    ui.sees("4 / 4 Passed")
    ui.snap("graph")

    ui.open("/assets/months/games?view=partitions&partition=2023-02")
    ui.sees("![x](y) 2023-02 0")
    ui.sees("records_per_second")
    page.get_by_text("[Show Markdown]").click()
    pictures = page.get_by_role("dialog").get_by_alt_text("picture")
    expect(pictures).to_have_count(4)
    eventually(lambda: pictures.evaluate_all("all => all.every(one => one.naturalWidth > 99)"))
    ui.snap("pictures")

    ui.open("/assets/months/games")
    ui.sees("White's rating.")
    ui.sees("Row count")
    ui.sees("18", exact=True)
    expect(page.get_by_role("link", name="months / positions")).to_be_visible()
    link = page.get_by_role("link", name="Open corpus.toml")
    expect(link).to_have_attribute("href", re.compile(r"corpus\.toml:3$"))
    page.get_by_text("Plots", exact=True).click()
    expect(page.locator("canvas").first).to_be_visible()
    assert project.column("select count(*) from months.positions") == [54]


def test_users_tables_show_their_lineage_columns_and_checks(project, ui):
    assert project.corpus("build", "own", "surprises").code == 0
    ui.open("/assets/own/upsets")
    for neighbour in ("own / games", "surprises / games"):
        expect(ui.page.get_by_role("link", name=neighbour).first).to_be_visible()
    ui.sees("White's rating.")
    expect(ui.page.get_by_role("row", name="records_read")).to_contain_text("120")
    ui.page.get_by_text("[Show Markdown]").click()
    ui.snap("filter")
    ui.open("/assets/own/scored")
    expect(ui.page.get_by_role("cell", name="score", exact=True).first).to_be_visible()
    link = ui.page.get_by_role("link", name="Open mine.py:score")
    expect(link).to_have_attribute("href", re.compile(r"mine\.py:4$"))
    ui.open("/assets/own/games?view=lineage&lineageScope=downstream&lineageDepth=3")
    for name in ("players", "upsets", "positions"):
        ui.sees(name, exact=True)


def test_executing_all_checks_gives_each_partition_its_result_and_failing_rows(project, ui):
    assert project.corpus("build", "own").code == 0
    checks = "/assets/own/upsets?view=checks&checkDetail=rated"
    ui.open(checks)
    assert ui.launch(lambda: ui.click("Execute all")) == "SUCCESS"
    ui.open(checks)
    ui.sees("2 of its 54 rows do not meet")
    expect(ui.page.get_by_role("cell", name="![x](y)", exact=True)).to_have_count(2)
    ui.snap("failing rows")
    ui.page.get_by_role("tab", name="Partitions").last.click()
    ui.sees("Failed (2)")
    ui.sees("Missing (0)")


def test_the_ui_shows_what_is_stale_failed_or_gone_and_mends_it(project, ui):
    assert project.corpus("build", "mended").code == 1
    partitions = "/assets/mended/games?view=partitions"
    up_to_date = "/assets/mended/games?view=checks&checkDetail=up_to_date"
    ui.open(f"{partitions}&partition=2020%252Fspring.pgn")
    ui.sees("Failed (1)")
    expect(ui.page.get_by_role("cell", name="2020/spring.pgn", exact=True).first).to_be_visible()
    ui.page.get_by_text("bad.pgn").first.click()
    ui.click("View logs")
    ui.sees("2. Ke3 is illegal")
    ui.snap("never built")
    project.write("mended/bad.pgn", games(1, "mended"))
    assert ui.materialize("mended/games", "bad.pgn") == "SUCCESS"

    project.write("mended/b.pgn", games(4, "b"))
    ui.shows(up_to_date, "mended/b.pgn changed")
    assert ui.materialize("mended/positions", "b.pgn") == "SUCCESS"
    assert project.column("select count(*) from mended.positions where shard = 'b.pgn'") == [12]

    project.write("corpus.toml", CONFIG.replace('"mended/"', '"mended/", positions.skip_plies = 1'))
    shutil.rmtree("lake/mended/games/2020%2Fspring.pgn")
    stale = "/assets/mended/positions?view=partitions&partition=b.pgn"
    ui.shows(stale, "`skip_plies` changed")
    ui.shows(stale, "Unsynced")
    ui.snap("changed setting")

    ui.shows(partitions, "Failed (1)")
    ui.shows(up_to_date, "1 gone")
    assert ui.reexecute(ui.runs(reports=True)[0]) == "SUCCESS"
    assert len(project.status()["mended.games"]["fresh"]) == 3
    assert "DEBUG" not in (project.folder / "ui.log").read_text()


def test_one_launch_builds_a_whole_source_and_a_run_of_corpus_build_is_reexecuted(project, ui):
    assert project.corpus("build", "pages.documents").code == 0
    first = ui.runs()[0]
    assert ui.materialize("pages/unique_documents", "0", lacks_upstream=True) == "FAILURE"
    ui.open(f"/runs/{ui.runs()[0]['id']}")
    ui.sees("Launch the job corpus_build")

    launchpad = f"/locations/{LOCATION}/jobs/corpus_build/playground"
    ui.open(launchpad)
    expect(ui.page.get_by_text("connections_per_host").first).to_be_attached()
    ui.open(f"{launchpad}/setup?config={quote('ops: {corpus_due: {config: {sources: [pages]}}}')}")
    assert ui.launch(lambda: ui.click("Launch Run")) == "SUCCESS"
    assert "Nothing to do" in project.corpus("build", "pages").out
    ui.open("/assets/pages/unique_documents?view=partitions")
    ui.sees("Materialized (2)")

    shutil.rmtree("lake/_manifests/pages/documents")
    assert ui.reexecute(first) == "SUCCESS"
    assert project.status()["pages.documents"]["fresh"] == ["0", "1"]


def test_the_ui_dagster_asset_and_corpus_build_see_each_others_work(project, ask):
    ui = Ui(None, ask)

    def done():
        nodes = ui.assets("shared", "partitionStats { numMaterialized }")
        return [node["partitionStats"]["numMaterialized"] for node in nodes]

    assert project.corpus("build", "shared", "--partition", "a").code == 0
    assert done() == [1, 1, 1]
    # This has no DAGSTER_HOME, so that only the lake can tell the UI.
    assert project.materialize('key:"shared/*"', "b").code == 0
    eventually(lambda: done() == [2, 2, 2])

    before = project.lake.manifests("shared")
    selector = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__"}
    for partition in "ac":
        params = {
            "selector": selector | {"jobName": "build_shared"},
            "executionMetadata": {"tags": [{"key": "dagster/partition", "value": partition}]},
        }
        assert ui.launch(lambda params=params: ask(LAUNCH, params=params)) == "SUCCESS"
    assert done() == [3, 3, 3]
    after = project.lake.manifests("shared")
    assert [manifest for manifest in after if manifest.shard != "c"] == before
    assert "Nothing to do" in project.corpus("build", "shared").out
    assert project.materialize('key:"shared/*"', "c").code == 0
    assert project.lake.manifests("shared") == after


# The thread that logs the run's events is held up, while its other threads go on publishing.
SLOW_TO_REPORT = """
import pathlib, sys, threading, time
from corpus_assets.cli.main import main

def hold(event, arguments):
    is_event = event == "sqlite3.connect" and threading.current_thread() is threading.main_thread()
    if is_event and pathlib.Path("lake/_manifests/live/raw").exists():
        while not pathlib.Path("go").exists():
            time.sleep(0.1)

sys.addaudithook(hold)
sys.argv = ["corpus", "build", "live", "--jobs", "2"]
main()
"""
TICKS = """{ sensorOrError(sensorSelector: {
  repositoryLocationName: "corpus_assets.definitions", repositoryName: "__repository__",
  sensorName: "corpus_lake_sensor"
}) { ... on Sensor { sensorState { ticks(statuses: [SKIPPED], limit: 1) { timestamp } } } } }"""
REPORTED = """assetMaterializations { runId } assetChecksOrError { ... on AssetChecks {
  checks { executionForLatestMaterialization { status } }
} }"""


def test_a_sensor_tick_during_a_live_run_reports_nothing_twice(project, ask):
    def after_a_tick():
        now = time.time()
        ticks = lambda: ask(TICKS)["sensorOrError"]["sensorState"]["ticks"]  # noqa: E731
        eventually(lambda: any(tick["timestamp"] > now for tick in ticks()))
        return Ui(None, ask).assets("live", REPORTED)

    with subprocess.Popen([sys.executable, "-c", SLOW_TO_REPORT]) as build:
        try:
            eventually(lambda: len(project.lake.manifests("live")) == 6, 240)
            assert [node["assetMaterializations"] for node in after_a_tick()] == [[]] * 3
        finally:
            project.write("go", "")
    assert build.returncode == 0
    for node in after_a_tick():
        assert [bool(event["runId"]) for event in node["assetMaterializations"]] == [True] * 2
        for check in node["assetChecksOrError"]["checks"]:
            assert check["executionForLatestMaterialization"] == {"status": "SUCCEEDED"}


def test_a_corrected_corpus_toml_is_loaded_by_itself_after_a_failed_reload(project, ui):
    good = (project.folder / "corpus.toml").read_text()
    ui.open("/deployment/locations")
    ui.sees("Loaded", exact=True)
    project.write("corpus.toml", good + "[oops")
    ui.click("Reload all")
    ui.sees("Failed", exact=True)
    ui.snap("failed reload")
    project.write("corpus.toml", good)
    eventually(lambda: ui.assets("own", "id"))
    ui.shows("/deployment/locations", "Loaded")
