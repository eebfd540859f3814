"""Rewrite texts without dropping any: mend their Unicode, or remove their repeated lines."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.util.processes import offloaded

_MAY_NEED_MENDING = r"[^\t\n\x20-\x7e]|&#?\w+;"
_TEXTS_PER_CALL = 256


def fix_unicode(texts: pa.Array) -> Verdicts:
    """Undo mojibake, entities and ligatures, drop control characters, and normalise to NFC."""
    is_chosen = pc.match_substring_regex(texts, _MAY_NEED_MENDING)
    fixed = _rewritten(_mended, texts.filter(is_chosen))
    return Verdicts.keeping(pc.replace_with_mask(texts, is_chosen, fixed))


def without_repeated_lines(texts: pa.Array) -> Verdicts:
    """Remove each line that came before in its text, white space around it aside."""
    return Verdicts.keeping(_rewritten(_first_copies, texts))


def _rewritten(change: Callable[[str], str], texts: pa.Array) -> pa.Array:
    rows = pa.record_batch({"text": texts})
    slices = (rows.slice(first, _TEXTS_PER_CALL) for first in range(0, len(rows), _TEXTS_PER_CALL))
    changed = offloaded(partial(_each, change, some) for some in slices)
    return pa.chunked_array(changed, pa.string()).combine_chunks()


def _each(change: Callable[[str], str], rows: pa.RecordBatch) -> pa.Array:
    return pa.array(map(change, rows["text"].to_pylist()), pa.string())


def _mended(text: str) -> str:
    import ftfy

    # Curly quotes and full-width marks are how people write, so they stay.
    config = ftfy.TextFixerConfig(uncurl_quotes=False, fix_character_width=False, explain=False)
    return ftfy.fix_text(text, config)


def _first_copies(text: str) -> str:
    seen, kept = set[str](), []
    for line in text.split("\n"):
        if not (words := line.strip()) or words not in seen:
            seen.add(words)
            kept.append(line)
    return "\n".join(kept)
