"""Declare the tables of `[clean]`. Their kernels load only when one is built.

The steps are judged once, for `dropped_documents`. `clean_documents` only rewrites the others.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from corpus_assets.spec.columns import Column, required
from corpus_assets.spec.display import Categories, Display
from corpus_assets.spec.methods import SideFile
from corpus_assets.spec.replay import Replay
from corpus_assets.spec.tables import Table
from corpus_assets.text.cleaning.languages import is_latin, language_code, stop_words
from corpus_assets.text.cleaning.options import FASTTEXT_SCORE, OUR_STEPS, CleanOptions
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
_dropped = deferred("text.cleaning.cleaner:dropped_documents")
_clean = deferred("text.cleaning.cleaner:clean_documents")
_rewritten = deferred("text.cleaning.cleaner:rewritten_documents")

_NEVER_DROP = ("mask", "fix_unicode", "repeated_lines")
_NEVER_CHANGE = ("blocked_urls", "bad_words", "gopher", "fineweb", "language")
_WITH_SECTIONS = {"c4", "mc4_nl", "gopher", "fineweb", "fasttext"}
_SCORE = Column(FASTTEXT_SCORE, pa.float64(), "With `fasttext`: the probability of its label.")


def clean_tables(options: CleanOptions, language: str | None, documents: Table) -> list[Table]:
    """Declare `dropped_documents` and `clean_documents`."""
    code, columns = language_code(language, options), document_columns(documents)
    judging = [*(steps := options.step_names(code is not None))]
    while judging and judging[-1] in _NEVER_DROP:
        judging.pop()
    changing = [name for name in steps if name not in (*_NEVER_CHANGE, *options.filters)]
    # Version 2 judges each document by its own script, which changes nothing for Latin ones.
    version = 1 if is_latin(code) else 2
    dropped = Table(
        name="dropped_documents",
        display=Display((Categories("reason", "What each rule dropped"),)),
        size_ratio=0.25,
        description="One row per document that a rule dropped, as it was before cleaning.",
        version=version,
        settings=_settings(options, code, judging) | _judging_settings(options, code, judging),
        method=from_documents(documents, transform=_dropped),
        side_files=_side_files(options, judging),
        prepare=partial(_prepare, options, code, judging, False),
        drop_counters="dropped/",
        columns=(
            *columns,
            required("reason", pa.string(), "The first rule that it failed.", "DICTIONARY"),
            UPSTREAM_ROW_COLUMN,
        ),
    )
    if "fasttext" in steps:
        columns = (*(column for column in columns if column.name != FASTTEXT_SCORE), _SCORE)
    users = ", ".join(name for name in changing if name not in OUR_STEPS)
    costly = ", ".join(name for name in changing if name not in OUR_STEPS or name == "fasttext")
    prepare = partial(_prepare, options, code, changing, True)
    clean = Table(
        name="clean_documents",
        display=documents.display,
        size_ratio=0.7,
        description="One row per kept document, with the `doc_id` that it had before cleaning.",
        version=version,
        settings=_settings(options, code, changing) | {"mask": options.masked_kinds},
        method=from_documents(documents, transform=_clean, removals=dropped.name),
        side_files=_side_files(options, changing),
        prepare=prepare,
        replay=None if costly else _replay(documents, partial(prepare, {})),
        must_be_stored=f"{costly} would have to run again each time that it is read",
        columns=columns,
    )
    is_typed = "fasttext" in steps  # so that its files still open once that step is taken out
    return [
        with_columns_like(documents, dropped),
        with_columns_like(documents, clean, inferred_from=users, is_custom=is_typed),
    ]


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
    settings = options.model_dump(include=_WITH_SECTIONS.intersection(steps))
    if "c4" in steps and not is_latin(code):
        settings["c4"]["has_own_marks"] = options.c4.has_own_marks
    return settings | ({"steps": [*steps]} if options.has_own_order else {})


def _judging_settings(
    options: CleanOptions, code: str | None, steps: Sequence[str]
) -> dict[str, Any]:
    words = stop_words(code, options)
    is_public_list = not (code is None or is_latin(code) or options.stop_words is not None)
    return {
        **options.model_dump(include={"bad_words", "blocked_urls", "filters"}),
        **options.model_dump(include={"min_language_score"}, exclude_defaults=True),
        **({"mask": options.masked_kinds} if "mask" in steps else {}),
        "supplied": [],  # the checksums of side files take its place, if there are any
        "stop_words": digest_of(words) if is_public_list else words,
        "language": code,
        "language_sample": options.language_sample_bytes if options.check_language else None,
    }


def _side_files(options: CleanOptions, steps: Sequence[str]) -> tuple[SideFile, ...]:
    lists = (key for key in ("bad_words", "blocked_urls") if key in steps)
    models = [options.fasttext.model] if options.fasttext and "fasttext" in steps else []
    return (
        *(SideFile(name) for key in lists for name in getattr(options, key)),
        *(
            SideFile(name, "filter" if options.steps is None else "function")
            for name in steps
            if name not in OUR_STEPS
        ),
        *(SideFile(name, "model") for name in models),
    )
