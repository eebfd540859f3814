"""Sources that are made from another table."""

import hashlib
import shutil

import pytest
import xxhash

from corpus_assets_tests.custom.projects import (
    SCORE,
    SCORED,
    UPSETS,
    declare,
    loaded,
    query,
    refusal,
)
from corpus_assets_tests.web.pages import byte_tokenizer, page, write_pages

TOKENS = 'tokens = { tokenizer = "t.json" }\n'


def branch(upstream, keys="", name="b"):
    return f'[sources.{name}]\nfrom = "{upstream}"\n{keys}\n'


@pytest.mark.slow
def test_two_thresholds_on_one_score_each_go_on_to_tokens(web):
    web.write("t.json", byte_tokenizer())
    write_pages(web, "train/d", [page(11, lines=16), "Too short. " * 20])
    good = branch(
        "web.scored", f'where = "score >= 8"\nclean = {{}}\ndedup = {{}}\n{TOKENS}', "good"
    )
    declare(
        web, SCORED + good + branch("web/scored", f'where = "score >= 14"\n{TOKENS}', "best"), SCORE
    )
    web.rebuilt(jobs=2)
    assert web.records("from best.documents") == web.records("from web.scored where score >= 14")
    assert web.rows("select score, reason from good.duplicates") == [(16, "exact")]
    assert web.column("select score from good.dropped_documents") == [20]
    for name, table in [("best", "documents"), ("good", "unique_documents")]:
        texts = web.column(f"select text from {name}.{table} where split = 'train'")
        valid = loaded(f"{name}.tokens", "input_ids_valid")
        assert sum(map(sum, valid)) == sum(len(text) + 1 for text in texts) > 0
    counts = web.lake.manifests("best", "documents")[0].counts
    assert (counts.records, counts.rows, counts.filtered) == (12, 3, 9)
    assert web.corpus("export", "good.tokens", "out", "--format", "huggingface").code == 0
    card = (web.folder / "out/README.md").read_text()
    assert all(text in card for text in ("| web.scored |", "train/a", 'where = "score >= 8"'))


@pytest.mark.slow
@pytest.mark.parametrize("partitioned", [True, False])
@pytest.mark.parametrize("tables", ["", 'tables = ["games"]'])
def test_a_branch_of_games_has_the_positions_of_those_games(chess, partitioned, tables):
    chess.start = chess.start.replace('tables = ["games"]', "")
    sql = UPSETS.replace("*", "*, black_elo - white_elo as gap")
    query(
        chess,
        sql,
        partitioned,
        more=branch("s.t", f"positions = {{ where = 'gap > 99' }}\n{tables}"),
    )
    chess.rebuilt()
    where = f"game_id in (select game_id from ({sql}) where gap > 99)"
    for column in ("state", "action", "game_id"):
        assert loaded("b.positions", column) == loaded("s.positions", column, where=where) != []
    assert sorted(loaded("b.games", "gap", split=None)) == sorted(
        chess.column("select gap from s.t")
    )


def test_a_sample_goes_by_the_id_and_the_seed(chess, built_chess):
    keys = ["sample = 0.5", "sample = 0.25", "sample = 0.5\nseed = 1"]
    declare(chess, "".join(branch("s.games", own, f"b{n}") for n, own in enumerate(keys)))
    chess.rebuilt()
    half, quarter, other = (set(chess.column(f"select game_id from b{n}.games")) for n in range(3))
    assert quarter < half != other
    assert 28 < len(half) < 52
    assert len(chess.rows("select distinct split from b1.games")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("partitioned", [True, False])
def test_chunks_get_ids_and_numbers_so_that_dedup_can_tell_them_apart(web, partitioned):
    write_pages(web, "train/d", [page(0, lines=1) + "\nOne more."])
    sql = """select unnest(split(text, chr(10))) as text, file, record, split, 1 as reason
        from web.documents"""
    query(
        web,
        sql,
        partitioned,
        "web.lines",
        branch("web.lines", "dedup = { min_agreement = 1 }\nwords = {}"),
    )
    web.rebuilt()
    rows = web.rows("select doc_id, text from b.documents")
    assert all(key % 2**64 == xxhash.xxh64_intdigest(text.encode()) for key, text in rows)
    assert set(loaded("b.documents", "file")) == {"web.lines"}
    first = web.lake.manifests("b", "documents")[0].address.partition.parts
    records = loaded("b.documents", "record", split=None, partitions=first or None)
    assert records == list(range(1, len(records) + 1))
    assert web.rows("select text, reason, reason_ from b.duplicates") == [(page(0, 1), "exact", 1)]
    assert len(web.rows("from b.unique_documents")) == len(rows) - 1


def test_rows_without_text_are_counted(web):
    sql = "select if(record = 1, null, text) as text, 'x' as doc_id, split from web.documents"
    query(web, sql, name="web.t", more=branch("web.t"))
    web.rebuilt()
    status = web.status()["b.documents"]
    assert (status["rows"], status["counters"]) == (33, {"rows_without_text": 3})
    assert set(loaded("b.documents", "doc_id_")) == {"x"}


def test_a_holdout_comes_after_the_upstreams(chess, built_chess):
    declare(chess, branch("s.games", "holdout = { test = 0.2 }"))
    chess.rebuilt()
    for key, split in chess.rows("select game_id, split from b.games"):
        share = key % 2**64 / 2**64
        assert split == ("validation" if share < 0.3 else "test" if share < 0.5 else "train")
    assert len(loaded("b.positions", "ply", split="test")) > 0


def test_holdout_by_draws_values_alike_in_every_expression(chess):
    def split_of(*players):
        draws = (
            int.from_bytes(hashlib.md5(p.encode()).digest()[8:], "little")
            for p in players
            if p != "p0"
        )
        return "validation" if min(draws, default=2**64) < 0.3 * 2**64 else "train"

    declare(chess, """holdout_by = ["nullif(white, 'p0')", "replace(black, 'p0', '?')"]""")
    chess.rebuilt()
    rows = chess.rows("select white, black, split from s.games")
    assert [split for *_, split in rows] == [split_of(white, black) for white, black, _ in rows]
    assert {split for *_, split in rows} == {"train", "validation"}


def test_a_renamed_or_pruned_file_is_not_left_in_a_branch(web):
    declare(web, branch("web.documents"))
    web.rebuilt()
    shutil.move(web.folder / "train/a", web.folder / "train/z")
    web.rebuilt()
    assert web.rows("from b.documents") == web.rows("from web.documents")
    (web.folder / "train/b").unlink()
    assert web.corpus("build", "web", "--prune").code == 0
    assert web.column("select count(*) from b.documents") == [24]


def test_a_branch_can_be_a_benchmark(web):
    more = '[sources.other]\nkind = "jsonl"\npath = "train/a"\ndedup = { against = ["b"] }\n'
    sql = "select *, 'x' as source from web.documents"
    query(web, sql, name="web.t", more=branch("web.t", 'where = "record = 2"') + more)
    web.rebuilt()
    assert web.rows("select record, duplicate_of.source from other.duplicates") == [(2, "b")]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (branch("s.gmes"), "Did you mean 'games'?"),
        (branch("b.games"), "circle"),
        (branch("s.rejects"), "only a query"),
        (branch("s.games", 'path = "x"'), "reads no files, and has no `path`"),
        (branch("s.games", 'where = "sped > 1"'), "`where` cannot be used"),
        (branch("s.games", 'where = "random() < 0.1"'), "`random` would"),
        (branch("s.games", "sample = 2"), "sample"),
        (branch("s.games", "clean = {}"), "needs a `text` column of strings"),
        (branch("s.games", "clean = {}\nopenings = {}"), "both for games and for documents"),
        (branch("s.games", "holdout = { validation = 0.1 }"), "s.games has it"),
        (branch("s.games", "holdout = { test = 0.8 }"), "leave no train rows"),
        (branch("s.games", "holdout = { test = 0.1 }\nholdout_by = 'whte'"), "`holdout_by` cannot"),
        (branch("s.t") + "[tables.s.t]\nsql = 'select * exclude tags from s.games'", "lacks tags"),
        (branch("s.t") + "[tables.s.t]\nsql = 'select * exclude split from s.games'", "no `split`"),
    ],
)
def test_a_bad_branch_is_refused(chess, sections, message):
    declare(chess, sections)
    assert "sources.b" in refusal(chess)
    assert message in refusal(chess)


def test_a_circle_through_against_is_refused(web):
    declare(web, 'dedup = { against = ["b"] }\n' + branch("web.unique_documents"))
    assert "in a circle" in refusal(web)
