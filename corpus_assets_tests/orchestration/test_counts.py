"""What Dagster and the report say of the rows that a user's query or function read and gave."""

import re
from base64 import b64decode

import pytest

from corpus_assets.config import load_config
from corpus_assets.config.syntax import Syntax
from corpus_assets.inputs.files import Inputs
from corpus_assets.orchestration.metadata import materialization_metadata
from corpus_assets_tests.project import game

TABLES = """
[sources.s]
kind = "pgn"
path = "in.pgn"
tables = ["games"]
[tables.s.low]
sql = "from s.games where white_elo < 1054"
[checks.s.low.named]
expect = "event <> '<b>7'"
blocking = false
[tables.s.sums]
sql = "select white_elo % 9 as rest, count(*) as n from s.games group by 1"
[tables.s.pairs]
sql = "select a.game_id from s.games a join s.low b on a.white_elo % 54 = b.white_elo % 54"
[tables.s.firsts]
from = "s.games"
python = "mine.py:first"
"""


@pytest.mark.parametrize(
    "sql",
    [
        "from s.games where plies > 3",
        "select plies + 1, rank() over (order by plies) from S.Games order by 1 limit 5",
        "select distinct on (white) * from s.games qualify count(*) over () > 1",
        "with g as (from s.games) from (from g where plies > (select avg(plies) from t.games))",
        "from s.games anti join t.games using (game_id)",
    ],
)
def test_a_query_that_only_keeps_rows_names_their_table(sql):
    assert Syntax(sql).filtered_table == "s.games"


@pytest.mark.parametrize(
    "sql",
    [
        "select count(*) from s.games",
        "select white from s.games group by all",
        "select 1 from s.games group by ()",
        "select distinct white from s.games",
        "from (select unnest(moves) from s.games) limit 1",
        "from s.games join t.games using (game_id)",
        "from s.games union all from s.games",
        "from 'a.csv' where id in (select game_id from s.games)",
        "with a as (from a) from a",
        "select 1",
    ],
)
def test_a_query_that_merges_or_makes_rows_filters_no_table(sql):
    assert Syntax(sql).filtered_table is None


def test_a_filter_shows_its_share_and_other_tables_only_what_they_read_and_gave(project):
    project.write("in.pgn", "".join(game(f"<b>{n}", WhiteElo=1000 + n) for n in range(120)))
    project.write("corpus.toml", TABLES)
    project.write("mine.py", "def first(batch):\n    return batch.slice(0, 7)")
    project.rebuilt()
    config = load_config()

    def shown(name, **changes):
        (manifest,) = project.lake.manifests("s", name)
        manifest, table = manifest.model_copy(update=changes), config.assets[f"s.{name}"]
        metadata = materialization_metadata(Inputs.of(config), project.lake, table, manifest)
        picture = b64decode(re.findall(r"base64,(.*?)\)", metadata["picture"].value)[-1]).decode()
        names = "records_read", "filtered", "rows_read"
        return [metadata.get(name) for name in names], re.findall(r"([\d.]+)%\)", picture)

    assert shown("low") == ([120, 66, None], ["45.0", "55.0"])
    assert shown("sums") == shown("firsts") == ([None, None, 120], [])
    assert shown("pairs") == ([None, None, 174], [])
    assert shown("low", rows_read=None) == ([None] * 3, [])  # An earlier release wrote this.

    assert project.corpus("report", "s").code == 0
    (page,) = (path.read_text() for path in project.folder.rglob("*.html"))
    for text in ["120 records, 54 rows", "54 (45.0%)", "120 rows read, 9 rows given"]:
        assert text in page
    assert "120 rows read, 7 rows given" in page
    (note,) = re.findall(r"(?s)<li>.*?</li>", page)
    assert ("<td>&lt;b&gt;7</td>" in note, "event = " in note) == (True, False)
    assert not re.search(
        r">(54|9|7) \(100.0%", page.partition('id="path"')[2].partition("</section>")[0]
    )
