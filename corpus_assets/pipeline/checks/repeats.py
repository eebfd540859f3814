"""Find ids that occur more than once, in a partition or between it and the others of its table."""

import glob
from collections.abc import Iterable

import duckdb

from corpus_assets.spec.checks import Unique

# One grouping with a few fixed bytes for each id, since DuckDB can spill that.
_QUERY = """
SELECT count(*), count(*) FILTER (leaks), coalesce(min(id) FILTER (leaks), min(id)) FROM (
    SELECT id, min(split) <> max(split) AS leaks FROM (
        SELECT {id} AS id, hash(split) AS split, true AS is_own FROM read_parquet($own, {options})
        {others}
    ) GROUP BY id HAVING count(*) > 1 AND bool_or(is_own)
)"""
# Copies have the same time, so the row groups of other months are passed over unread.
_OTHERS = """UNION ALL SELECT {id}, hash(split), false FROM read_parquet($others, {options})
WHERE {time} BETWEEN $first AND $last {undated}"""
_SPAN = """
SELECT min({time}), max({time}), bool_or({time} IS NULL) FROM read_parquet($own, {options})"""
_OPTIONS = "hive_partitioning = false"


def repeats_in(
    unique: Unique, own: Iterable[str], others: Iterable[str], database: duckdb.DuckDBPyConnection
) -> str | None:
    """Say how many ids in a partition's own files occur again, or return None if none does."""
    names = {"id": unique.id_column, "time": unique.time_column, "options": _OPTIONS}
    parameters: dict[str, object] = {"own": list(map(glob.escape, own))}
    elsewhere = ""
    if files := list(map(glob.escape, others)):
        ((first, last, has_undated),) = database.execute(
            _SPAN.format(**names), parameters
        ).fetchall()
        parameters |= {"others": files, "first": first, "last": last}
        undated = f"OR {unique.time_column} IS NULL" if has_undated else ""
        elsewhere = _OTHERS.format(**names, undated=undated)
    query = _QUERY.format(**names, others=elsewhere)
    ((repeated, leaking, example),) = database.execute(query, parameters).fetchall()
    if not repeated:
        return None
    return (
        f"of its {unique.noun}, {repeated:,} occur more than once in the source, and {leaking:,} "
        f"of those in two splits. One has {unique.id_column} = {example}."
    )
