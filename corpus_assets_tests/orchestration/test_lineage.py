"""Column lineage, as a query's syntax tree gives it. DuckDB names the columns of each result."""

import duckdb
import pytest

from corpus_assets import corpus_definitions
from corpus_assets.config.custom.lineage import trace_columns
from corpus_assets.config.syntax import Syntax

TABLES = {"s.g": ["id", "elo", "plies", "moves"], "t.p": ["id", "Rank"]}
CASES = {
    "select elo as plies, plies as elo from s.g": "plies=g.elo elo=g.plies",
    "select ELO + plies as x, 1 as id from s.g where id > 0": "x=g.elo,g.plies",
    "select count(*) as plies, max(elo) from s.g": "max(elo)=g.elo",
    "from t.p": "id=p.id Rank=p.Rank",
    "select * exclude (moves) replace (elo as id) rename (plies as n) from s.g": (
        "id=g.elo elo=g.elo n=g.plies"
    ),
    "select b.*, s.g.elo from s.g join t.p b on g.id = b.id": "id=p.id Rank=p.Rank elo=g.elo",
    "select * exclude (a.id) from t.p a, (select elo as id from s.g)": "Rank=p.Rank id=g.elo",
    "select id, p.id as o from s.g left join t.p using (id)": "id=g.id o=p.id",
    "select id from s.g right join t.p using (id)": "id=p.id",
    "select * exclude (plies, moves) from s.g natural full join t.p": (
        "id=g.id,p.id elo=g.elo Rank=p.Rank"
    ),
    "from t.p semi join s.g using (id)": "id=p.id Rank=p.Rank",
    "with a(x) as (select elo from s.g), b as (select x as plies from a) from b": "plies=g.elo",
    "with p as (select elo as rank from s.g) select rank from p": "rank=g.elo",
    "select elo from (select id, plies from s.g) q(plies, elo)": "elo=g.plies",
    "select elo as a, a * 2 as b, id as plies, plies as c from s.g": (
        "a=g.elo b=g.elo plies=g.id c=g.plies"
    ),
    "select elo from s.g union all select rank from t.p": "elo=g.elo,p.Rank",
    "select elo, id from s.g union by name from t.p": "elo=g.elo id=g.id,p.id Rank=p.Rank",
    "select elo from s.g except select rank from t.p": "elo=g.elo",
    "select (select max(rank + elo) from t.p where p.id = g.id) as x from s.g": "x=g.elo,p.Rank",
    "select list_transform(moves, lambda elo: elo + id) as x from s.g": "x=g.id,g.moves",
    "select sum(elo) over (order by id) as x, plies.abs() as y from s.g": "x=g.elo,g.id y=g.plies",
    "select m as id from s.g, unnest(moves) u(m)": "id=g.moves",
    "select o.elo as x from (select {'elo': id} as o from s.g)": "x=g.id",
    # The tree does not give the columns of a file, of COLUMNS, or of a PIVOT.
    "select elo, f.*, g.id from s.g, file f": "elo=g.elo id=g.id",
    "select f.plies, (select elo from file) as x from s.g, (select elo as plies from file) f": "",
    "select id, columns('elo|plies') + 1, moves from s.g": "id=g.id moves=g.moves",
    "pivot t.p on id in (1) using max(rank)": "",
    "select unnest({'id': elo, 'elo': id}) from s.g": "",
    "with recursive r(id) as (select elo from s.g union select id from r) from r": "",
}


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection.execute(
            "create schema s; create table s.g (id int, elo int, plies int, moves int[]);"
            "create schema t; create table t.p (id int, Rank int); create table file (elo2 int);"
        )


@pytest.mark.parametrize("sql", CASES)
def test_a_column_is_traced_to_what_it_is_computed_from(database, sql):
    found = trace_columns(Syntax(sql).query, TABLES, database.sql(sql).columns)
    words = (
        f"{name}={','.join(sorted(f'{table[2:]}.{column}' for table, column in origins))}"
        for name, origins in found.items()
    )
    assert " ".join(words) == CASES[sql]


def test_assets_have_the_lineage_of_queries_and_branches_but_none_from_rejects(project):
    project.write(
        "corpus.toml",
        """
        sources.s = { kind = "pgn", path = "*.pgn" }
        sources.notes = { from = "s.t" }
        tables.s.t.sql = "select black_elo as plies, white as text, split, 1 as ply from s.games"
        tables.s.bad.sql = "select record from s.rejects"
        """,
    )
    specs = {".".join(s.key.path): s for s in corpus_definitions().resolve_all_asset_specs()}

    def lineage(name):
        deps = specs[name].metadata["dagster/column_lineage"].deps_by_column
        return {own: [(*d.asset_key.path, d.column_name) for d in deps[own]] for own in deps}

    assert lineage("s.t") == {
        "plies": [("s", "games", "black_elo")],
        "text": [("s", "games", "white")],
        "split": [("s", "games", "split")],
    }
    assert lineage("s.bad") == {}
    assert lineage("notes.documents") == {n: [("s", "t", n)] for n in ("text", "plies", "ply")}
