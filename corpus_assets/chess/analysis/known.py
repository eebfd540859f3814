"""Find the labels that an engine has given already, so that no position is searched twice."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.chess.analysis.questions import key_columns, question_keys
from corpus_assets.chess.analysis.table import LABEL_COLUMNS
from corpus_assets.chess.analysis.uci import Verdict
from corpus_assets.lake.lake import DamagedPartError
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.row_log import RowLog
from corpus_assets.spec.columns import schema_of
from corpus_assets.util.arrays import Array, as_arrow, booleans

KEY = "key"
SCHEMA = schema_of(LABEL_COLUMNS).append(pa.field(KEY, pa.uint64(), nullable=False))
_OF_A_SEARCH = ("engine", "engine_version", "nodes", "options")
_ROWS_AT_ONCE = 65_536


def earlier_manifests(job: Job) -> list[Manifest]:
    """List the published and kept partitions that have labels of this engine and its settings."""
    address, names = job.table.address(job.partition.id), [c.name for c in job.table.columns]
    own = job.lake.manifest(address)
    if own and own.recipe == job.recipe:  # The build is forced, or mends damage.
        return []
    if "state" in names:  # A position may be in any partition, and a game is in one.
        kept = job.lake.read_kept(job.lake.kept(*address[:2]))
        found = [*job.lake.manifests(*address[:2]), *kept.values()]
    else:
        found = [*filter(None, [own]), *job.lake.replaced(address).values()]
        if not job.source.has_files:  # A query may have given a game's id to other moves.
            found = [old for old in found if old.recipe.upstream == job.recipe.upstream]
    return [
        manifest
        for manifest in found
        if manifest.recipe.code_version == job.table.version
        and key_columns(manifest.columns) == key_columns(names)
        and all(manifest.recipe.settings.get(k) == job.recipe.settings.get(k) for k in _OF_A_SEARCH)
    ]


def known_labels(job: Job, earlier: list[Manifest], wanted: Array) -> pa.Table:
    """Gather a label for each of the sorted keys that has one in the lake or in this build."""
    found, is_missing = [SCHEMA.empty_table()], np.ones(len(wanted), np.bool_)
    for rows in _labelled(job, earlier) if len(wanted) else ():
        keys = question_keys(rows)
        places = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
        is_new = (wanted[places] == keys) & is_missing[places]
        is_missing[places[is_new]] = False
        labels = rows.append_column(KEY, as_arrow(keys)).select(SCHEMA.names)
        found.append(labels.filter(booleans(is_new)).cast(SCHEMA))
        if not is_missing.any():
            break
    return pa.concat_tables(found)


def logged_labels(log: RowLog) -> pa.Table:
    """Read a log of verdicts, each of which is followed by its key."""
    rows, found = iter(log), [SCHEMA.empty_table()]
    while group := list(islice(rows, _ROWS_AT_ONCE)):
        columns = zip([*Verdict._fields, KEY], zip(*group, strict=True), strict=True)
        found.append(pa.table(dict(columns), schema=SCHEMA))
    return pa.concat_tables(found)


def _labelled(job: Job, earlier: list[Manifest]) -> Iterator[pa.Table]:
    reads = [*key_columns([c.name for c in job.table.columns]), *(c.name for c in LABEL_COLUMNS)]
    for manifest in earlier:
        for part in manifest.parts:
            job.advance(0)
            with suppress(DamagedPartError):  # Its positions are searched again.
                yield from map(pa.table, job.lake.batches(manifest, part, reads))
    for file in (file for step in job.journal.steps for file in step.written):
        with pq.ParquetFile(job.staged.rows / file.part.name) as staged:
            yield from map(pa.table, staged.iter_batches(columns=reads, use_threads=False))
