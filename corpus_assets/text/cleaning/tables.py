"""Declare the tables of `[clean]`. Kernels load only when a table is built.

The steps are judged once, for `dropped_documents`. `clean_documents` rewrites the kept documents.
A user's step may give another result each time. So a source that has one runs all its steps once,
for `judged_documents`, and the other two tables divide those rows between them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.spec.batches import without_removed
from corpus_assets.spec.checks import Checks
from corpus_assets.spec.columns import Column, without_clashes
from corpus_assets.spec.display import Categories, Display
from corpus_assets.spec.methods import Dependency, SideFile
from corpus_assets.spec.replay import SAME_COLUMNS, Replay
from corpus_assets.spec.tables import ColumnOrigin, Storage, Table
from corpus_assets.text.cleaning.languages import is_latin, language_code, stop_words
from corpus_assets.text.cleaning.options import (
    FASTTEXT_SCORE,
    JUDGED_MEASURES,
    KEYS_BY_STEP,
    MEASURES,
    OUR_STEPS,
    WITHOUT_URL,
    CleanOptions,
)
from corpus_assets.text.documents import (
    TEXT,
    UPSTREAM_ROW_COLUMN,
    document_columns,
    from_documents,
    with_columns_like,
)
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.imports import deferred

_prepare = deferred("text.cleaning.cleaner:prepare_steps")
_judged = deferred("text.cleaning.cleaner:judged_documents")
_dropped = deferred("text.cleaning.cleaner:dropped_documents")
_clean = deferred("text.cleaning.cleaner:clean_documents")
_rewritten = deferred("text.cleaning.cleaner:rewritten_documents")

_DROPPED = "dropped_documents"
_NEVER_DROP = ("mask", "fix_unicode", "repeated_lines")
_NEVER_CHANGE = ("blocked_urls", "bad_words", "gopher", "fineweb", "language")
_REASON = Column("reason", pa.string(), "The first rule that it failed.", "DICTIONARY")
_MEASURES = (
    Column("value", pa.float64(), "What that rule measured; null if it compares no number."),
    Column("limit", pa.float64(), "The least or the most that the rule allows.", "DICTIONARY"),
)
_SCORE = Column(FASTTEXT_SCORE, pa.float64(), "With `fasttext`: the probability of its label.")


def clean_tables(
    options: CleanOptions,
    language: str | None,
    documents: Table,
    completed: Callable[[Table], Table],
) -> Iterator[Table]:
    """Declare `dropped_documents` and `clean_documents`, after `judged_documents` if need be."""
    code, documents = language_code(language, options), completed(documents)
    steps = options.step_names(code is not None)
    dropped = _dropped_table(options, code, steps, documents)
    clean = _clean_table(options, code, steps, documents)
    if not (users := ", ".join(name for name in steps if name not in OUR_STEPS)):
        yield from (dropped, clean)
        return
    # A user's columns keep their names here, since `clean_documents` is made from them.
    names = without_clashes(JUDGED_MEASURES, (column.name.lower() for column in clean.columns))
    verdict = (_REASON, *_renamed(_MEASURES, names))
    judge = partial(_judged, [column.name for column in verdict])
    judged = Table(
        name="judged_documents",
        description="One row per document: cleaned, or as it was and with a `reason` to drop it.",
        version=2,
        settings=_settings(options, code, steps),
        method=from_documents(documents, judge, prepare=partial(_prepare, options, code, steps)),
        side_files=_side_files(options, steps),
        # A batch lacks a step's columns if all its documents were dropped before that step.
        origin=ColumnOrigin(True, is_known=False, inferred_from=users, has_gaps=True),
        columns=(*clean.columns, *verdict),
    )
    reads = tuple(column.name for column in (*document_columns(documents), *verdict))
    dividing = replace(
        dropped.method, dependencies=(Dependency(judged.name),), reads=reads, prepare=None
    )
    yield from (judged, replace(dropped, method=dividing))
    # Only now does `judged_documents` have to be built.
    yield _kept(completed(judged), clean, [column.name for column in verdict])


def _renamed(columns: Sequence[Column], names: Sequence[str]) -> Iterator[Column]:
    return (replace(column, name=name) for column, name in zip(columns, names, strict=True))


def _dropped_table(
    options: CleanOptions, code: str | None, steps: Sequence[str], documents: Table
) -> Table:
    judging, reads_urls = [*steps], "blocked_urls" in steps
    while judging and judging[-1] in _NEVER_DROP:
        judging.pop()
    own = document_columns(documents)
    dropped = Table(
        name=_DROPPED,
        display=Display(
            (Categories("reason", "What each rule dropped"),),
            totals={WITHOUT_URL: "documents without a URL to block"},
        ),
        storage=Storage(size_ratio=0.25),
        description="One row per document that a rule dropped, as it was before cleaning.",
        version=5,
        settings=_settings(options, code, judging),
        method=from_documents(
            documents,
            partial(_dropped, reads_urls),
            prepare=partial(_prepare, options, code, judging),
            conclude=_require_urls,
        ),
        side_files=_side_files(options, judging),
        checks=Checks(drop_counters="dropped/"),
        columns=(
            *_renamed(own, without_clashes((column.name for column in own), MEASURES)),
            replace(_REASON, required=True),
            *_MEASURES,
            UPSTREAM_ROW_COLUMN,
        ),
    )
    return with_columns_like(documents, dropped)


def _require_urls(records: int, counters: Mapping[str, int]) -> None:
    if counters.get(WITHOUT_URL) == records:
        raise DataError(
            f"`blocked_urls` is set, but none of the {records:,} documents has a `url`. Take the "
            "key out, or clean a branch whose query puts the addresses into the column `url`."
        )


def _clean_table(
    options: CleanOptions, code: str | None, steps: Sequence[str], documents: Table
) -> Table:
    changing, columns = [n for n in steps if n not in _NEVER_CHANGE], document_columns(documents)
    if has_model := "fasttext" in steps:
        columns = (*(column for column in columns if column.name != FASTTEXT_SCORE), _SCORE)
    prepare = partial(_prepare, options, code, changing)
    clean = Table(
        name="clean_documents",
        display=documents.display,
        description="One row per kept document, with the `doc_id` that it had before cleaning.",
        version=3,
        settings=_settings(options, code, changing),
        method=from_documents(documents, _clean, _DROPPED, prepare=prepare),
        side_files=_side_files(options, changing),
        storage=Storage(
            size_ratio=0.7,
            replay=None if has_model else _replay(documents, partial(prepare, {})),
            why_stored="fasttext would have to run again each time that it is read",
        ),
        columns=columns,
    )
    # Manifests then record the types, so the files still open once `fasttext` is taken out.
    return with_columns_like(documents, clean, is_custom=has_model)


def _kept(judged: Table, clean: Table, verdict_names: Sequence[str]) -> Table:
    """Declare `clean_documents` as the rows of `judged_documents` that have no reason."""
    columns = tuple(c for c in document_columns(judged) if c.name not in verdict_names)
    method = from_documents(judged, without_removed, _DROPPED)
    kept = replace(
        clean,
        version=4,
        settings={},
        side_files=(),
        method=replace(method, reads=tuple(column.name for column in columns)),
        storage=Storage(size_ratio=0.7, replay=SAME_COLUMNS),
        columns=columns,
    )
    return with_columns_like(judged, kept)


def _replay(documents: Table, prepare: Callable[[], object]) -> Replay:
    """Rewrite the text when it is read, and take the other columns as they are."""
    leading, steps = [column.name for column in documents.columns[: TEXT + 1]], cache(prepare)

    def columns(rows: pa.RecordBatch, names: Sequence[str]) -> dict[str, pa.Array]:
        made = {name: rows[name] for name in names}
        if leading[TEXT] in names and len(rows):
            made[leading[TEXT]] = _rewritten(steps(), rows.select(leading)).column(TEXT)
        return made

    def reads(names: Sequence[str]) -> Sequence[str]:
        return list(dict.fromkeys([*leading, *names])) if leading[TEXT] in names else names

    return Replay(columns, reads)


def _settings(options: CleanOptions, code: str | None, steps: Sequence[str]) -> dict[str, Any]:
    """Gather what shapes the result of these steps, and of no other step."""
    keys = {key for step in steps for key in KEYS_BY_STEP.get(step, ())} - {"stop_words", "mask"}
    settings = {"steps": [*steps], "language": code, **options.model_dump(include=keys)}
    if "c4" in steps and not is_latin(code):
        settings["c4"]["has_own_marks"] = options.c4.has_own_marks
    if "gopher" in steps:
        settings["stop_words_hash"] = digest_of(stop_words(code, options))
    return settings | ({"mask": options.masked_kinds} if "mask" in steps else {})


def _side_files(options: CleanOptions, steps: Sequence[str]) -> tuple[SideFile, ...]:
    lists = (key for key in ("bad_words", "blocked_urls") if key in steps)
    models = [options.fasttext.model] if options.fasttext and "fasttext" in steps else []
    return (
        *(SideFile(name) for key in lists for name in getattr(options, key)),
        *(
            SideFile(name, "function", in_processes=options.processes)
            for name in steps
            if name not in OUR_STEPS
        ),
        *(SideFile(name, "model") for name in models),
    )
