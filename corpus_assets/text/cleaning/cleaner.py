"""Apply a source's steps in their order, to find which documents go and what is left of others."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext, Derived, without_removed
from corpus_assets.spec.columns import without_clashes
from corpus_assets.text.cleaning.addresses import BlockedUrls, masked
from corpus_assets.text.cleaning.bad_words import BadWords
from corpus_assets.text.cleaning.c4 import C4
from corpus_assets.text.cleaning.fasttext_model import FasttextFilter
from corpus_assets.text.cleaning.fineweb import Fineweb
from corpus_assets.text.cleaning.gopher import Gopher
from corpus_assets.text.cleaning.language_model import LanguageFilter
from corpus_assets.text.cleaning.languages import is_latin, other_scripts_stop_words, stop_words
from corpus_assets.text.cleaning.mc4_nl import Mc4Nl
from corpus_assets.text.cleaning.options import MEASURES, WITHOUT_URL, CleanOptions
from corpus_assets.text.cleaning.repairs import fix_unicode, without_repeated_lines
from corpus_assets.text.cleaning.user_steps import UserStep
from corpus_assets.text.cleaning.verdicts import KEPT, Verdicts, no_measures
from corpus_assets.text.documents import TEXT
from corpus_assets.util.arrays import as_arrow, booleans, numbers_of
from corpus_assets.util.decoding import lines_of

_Step = Callable[[pa.RecordBatch], Verdicts]


def prepare_steps(
    options: CleanOptions,
    language: str | None,
    names: Sequence[str],
    loaded: Mapping[str, Any],
) -> list[_Step]:
    """Make the named steps from their side files. Each sees the text as those before left it."""

    def gopher() -> Gopher:
        is_by_script = language is None and options.stop_words is None
        words = [*stop_words(language, options), *other_scripts_stop_words() * is_by_script]
        return Gopher.of(options.gopher, words, language, is_by_script)

    def fasttext() -> FasttextFilter:
        assert options.fasttext
        return FasttextFilter(options.fasttext, loaded[options.fasttext.model])

    ours: dict[str, Callable[[], Callable[[pa.Array], Verdicts]]] = {
        "blocked_urls": lambda: BlockedUrls(_entries(options.blocked_urls, loaded)).judge,
        "bad_words": lambda: BadWords.of(_entries(options.bad_words, loaded)).judge,
        "c4": lambda: C4.of(options.c4, is_latin(language)).judge,
        "mc4_nl": lambda: Mc4Nl.of(options.mc4_nl, is_latin(language)).judge,
        "gopher": lambda: gopher().judge,
        "fineweb": lambda: Fineweb.of(options.fineweb, language).judge,
        "language": lambda: LanguageFilter(str(language), options).judge,
        "fasttext": lambda: fasttext().judge,
        "fix_unicode": lambda: fix_unicode,
        "repeated_lines": lambda: without_repeated_lines,
        "mask": lambda: lambda texts: Verdicts.keeping(masked(texts, options.masked_kinds)),
    }

    def step(name: str) -> _Step:
        if name not in ours:
            return UserStep(name, loaded[name]).judge
        judge, column = ours[name](), "url" if name == "blocked_urls" else TEXT
        return lambda documents: judge(documents.column(column))

    return [step(name) for name in names]


def _entries(names: Sequence[str], loaded: Mapping[str, bytes]) -> list[str]:
    try:
        lines = [line.strip() for name in names for line in lines_of(name, loaded[name])]
    except DataError as error:
        raise ConfigError(str(error)) from None
    return [line for line in lines if line and not line.startswith("#")]


def _changed(documents: pa.RecordBatch, verdicts: Verdicts) -> pa.RecordBatch:
    if verdicts.texts is not None:
        documents = documents.set_column(TEXT, documents.schema.field(TEXT), verdicts.texts)
    for name, values in verdicts.columns.items():
        if (place := documents.schema.get_field_index(name)) < 0:
            documents = documents.append_column(name, values)
        else:
            field = documents.schema.field(place).with_type(values.type)
            documents = documents.set_column(place, field, values)
    return documents


def _judged(
    documents: pa.RecordBatch, steps: Sequence[_Step]
) -> tuple[pa.RecordBatch, list[pa.Array]]:
    """Return the kept documents as the steps leave them, and each reason, value and limit."""
    reasons, rows, left = np.empty(len(documents), object), np.arange(len(documents)), documents
    measures = no_measures(len(documents))
    for step in steps:
        if not len(rows):
            break
        verdicts = step(left)
        is_kept, left = verdicts.codes == KEPT, _changed(left, verdicts)
        gone = np.flatnonzero(~is_kept)
        reasons[rows[gone]] = np.array(verdicts.reasons, object)[verdicts.codes[gone]]
        if verdicts.measures is not None:
            measures[rows[gone]] = verdicts.measures[gone]
        rows, left = rows[is_kept], left.filter(booleans(is_kept)) if len(gone) else left
    numbers = (pa.array(measures[name], mask=np.isnan(measures[name])) for name in MEASURES)
    return left, [pa.array(reasons, pa.string()), *numbers]


def judged_documents(
    verdict_names: Sequence[str], documents: pa.RecordBatch, context: BatchContext
) -> Derived:
    """Return each document with its verdict: cleaned if it is kept, and as it was if it is not."""
    kept, verdicts = _judged(documents, context.prepared)
    is_dropped = numbers_of(verdicts[0].is_valid())
    both = [pa.table(documents.filter(booleans(is_dropped))), pa.table(kept)]
    places = np.argsort(np.argsort(~is_dropped, kind="stable"))
    rows = pa.concat_tables(both, promote_options="permissive").take(as_arrow(places))
    for name, values in zip(verdict_names, verdicts, strict=True):
        rows = rows.append_column(name, values)
    return Derived(rows)


def dropped_documents(
    reads_urls: bool, documents: pa.RecordBatch, context: BatchContext
) -> Derived:
    """Return the documents of a batch that a step drops, each with its verdict and its row."""
    names = ("reason", *MEASURES)
    if context.prepared is None:  # The batch is from `judged_documents`, and ends in the verdicts.
        own = documents.num_columns - len(names)
        verdicts, documents = documents.columns[own:], documents.select(range(own))
    else:
        verdicts = _judged(documents, context.prepared)[1]
    gone = np.flatnonzero(numbers_of(verdicts[0].is_valid()))
    named, dropped = verdicts[0].drop_null(), pa.table(documents.take(as_arrow(gone)))
    dropped = dropped.rename_columns(without_clashes(dropped.column_names, MEASURES))
    for name, values in zip(names, verdicts, strict=True):
        dropped = dropped.append_column(name, values.take(as_arrow(gone)))
    dropped = dropped.append_column(UPSTREAM_ROW, as_arrow(gone + context.first_row))
    counters = Counter(f"dropped/{reason}" for reason in named.to_pylist())
    if reads_urls:
        with_url = pc.not_equal(pc.utf8_trim_whitespace(documents["url"]), "").true_count
        counters += Counter({WITHOUT_URL: len(documents) - with_url})
    return Derived(dropped, len(documents) - len(gone), counters)


def clean_documents(documents: pa.RecordBatch, context: BatchContext) -> Derived:
    """Return the documents of a batch that were not dropped, as the steps change them."""
    kept = without_removed(documents, context)
    if not len(kept.rows):
        return kept
    (left,) = kept.rows.to_batches()
    return kept._replace(rows=pa.table(rewritten_documents(context.prepared, left)))


def rewritten_documents(steps: Sequence[_Step], documents: pa.RecordBatch) -> pa.RecordBatch:
    """Return documents that no step drops, as the steps change them."""
    for step in steps:
        documents = _changed(documents, step(documents))
    return documents
