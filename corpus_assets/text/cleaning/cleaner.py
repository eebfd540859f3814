"""Apply a source's rules in their order, to find which documents go and what is left of others."""

import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.batches import UPSTREAM_ROW, BatchContext, Derived
from corpus_assets.text.cleaning.addresses import BlockedUrls, masked
from corpus_assets.text.cleaning.bad_words import BadWords
from corpus_assets.text.cleaning.c4 import C4
from corpus_assets.text.cleaning.gopher import Gopher
from corpus_assets.text.cleaning.language_model import LanguageFilter
from corpus_assets.text.cleaning.languages import stop_words
from corpus_assets.text.cleaning.mc4_nl import Mc4Nl
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.text.cleaning.verdicts import KEPT, Verdicts
from corpus_assets.text.documents import TEXT, without_removed
from corpus_assets.util.arrays import as_arrow, booleans, numbers_of
from corpus_assets.util.decoding import lines_of

_OfTexts = Callable[[pa.Array], Verdicts]
_Step = Callable[[pa.RecordBatch], Verdicts]


def _rewriters(options: CleanOptions) -> list[_OfTexts]:
    rules = {"c4": C4.of(options.c4).judge, "mc4_nl": Mc4Nl.of(options.mc4_nl).judge}
    return [rule for name, rule in rules.items() if name in options.rules]


def _on(column: int | str, rule: _OfTexts) -> _Step:
    return lambda documents: rule(documents.column(column))


def judges(options: CleanOptions, language: str | None, supplied: Mapping[str, Any]) -> list[_Step]:
    """List the rules to apply, the cheap ones first. Each sees the text as those before left it."""
    steps = []
    if options.blocked_urls:
        steps.append(_on("url", BlockedUrls(_entries(options.blocked_urls, supplied)).judge))
    if options.bad_words:
        steps.append(_on(TEXT, BadWords.of(_entries(options.bad_words, supplied)).judge))
    steps += [_on(TEXT, rule) for rule in _rewriters(options)]
    if "gopher" in options.rules:
        steps.append(
            _on(TEXT, Gopher.of(options.gopher, stop_words(language, options), language).judge)
        )
    steps += [partial(_call_filter, name, supplied[name]) for name in options.filters]
    if language and options.check_language:
        steps.append(_on(TEXT, LanguageFilter(language, options.language_sample_bytes).judge))
    return steps


def _entries(names: Sequence[str], supplied: Mapping[str, bytes]) -> list[str]:
    try:
        lines = [line.strip() for name in names for line in lines_of(name, supplied[name])]
    except DataError as error:
        raise ConfigError(str(error)) from None
    return [line for line in lines if line and not line.startswith("#")]


def _call_filter(name: str, function: Callable[..., Any], documents: pa.RecordBatch) -> Verdicts:
    try:
        answer = function(documents)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[:2][-1]
        raise DataError(
            f"the filter {name} raised {type(error).__name__} in line {place.lineno}: {error}"
        ) from None
    try:
        keeps = answer.combine_chunks() if isinstance(answer, pa.ChunkedArray) else pa.array(answer)
    except (TypeError, pa.ArrowException):
        keeps = pa.nulls(0)
    if keeps.type != pa.bool_() or len(keeps) != len(documents) or keeps.null_count:
        raise DataError(
            f"the filter {name} has to return true or false for each of its {len(documents):,} "
            f"documents. It gave a {type(answer).__name__} of {len(keeps):,} {keeps.type} values, "
            f"{keeps.null_count:,} of them null."
        )
    return Verdicts.dropping(~numbers_of(keeps), f"filter_{name.rpartition(':')[2]}")


def dropped_documents(documents: pa.RecordBatch, context: BatchContext) -> Derived:
    """Return the documents of a batch that a rule drops, each with its reason and its row."""
    reasons, rows, left = np.empty(len(documents), object), np.arange(len(documents)), documents
    for step in context.prepared:
        if not len(rows):
            break
        verdicts = step(left)
        is_kept = verdicts.codes == KEPT
        reasons[rows[~is_kept]] = np.array(verdicts.reasons, object)[verdicts.codes[~is_kept]]
        if verdicts.texts is not None:
            left = left.set_column(TEXT, left.schema.field(TEXT), verdicts.texts)
        rows, left = rows[is_kept], left if is_kept.all() else left.filter(booleans(is_kept))
    gone = np.delete(np.arange(len(documents)), rows)
    named, dropped = reasons[gone].tolist(), pa.table(documents.take(as_arrow(gone)))
    dropped = dropped.append_column("reason", pa.array(named, pa.string()))
    dropped = dropped.append_column(UPSTREAM_ROW, as_arrow(gone + context.first_row))
    return Derived(dropped, len(rows), Counter(f"dropped/{reason}" for reason in named))


def clean_documents(
    options: CleanOptions, documents: pa.RecordBatch, context: BatchContext
) -> Derived:
    """Return the documents of a batch that were not dropped, rewritten and masked."""
    kept = without_removed(documents, context)
    texts = kept.rows.column(TEXT).combine_chunks()
    for rule in _rewriters(options):
        texts = rule(texts).texts
    texts = masked(texts, options.mask)
    return kept._replace(rows=kept.rows.set_column(TEXT, kept.rows.field(TEXT), texts))
