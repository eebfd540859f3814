"""Rewrite texts without dropping any: mend their Unicode, or remove their repeated lines."""

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.text.cleaning.verdicts import Verdicts

_MAY_NEED_MENDING = r"[^\t\n\x20-\x7e]|&#?\w+;"


def fix_unicode(texts: pa.Array) -> Verdicts:
    """Undo mojibake, entities and ligatures, drop control characters, and normalise to NFC."""
    import ftfy

    # Curly quotes and full-width marks are how people write, so they stay.
    config = ftfy.TextFixerConfig(uncurl_quotes=False, fix_character_width=False, explain=False)
    is_chosen = pc.match_substring_regex(texts, _MAY_NEED_MENDING)
    fixed = [ftfy.fix_text(text, config) for text in texts.filter(is_chosen).to_pylist()]
    return Verdicts.keeping(pc.replace_with_mask(texts, is_chosen, pa.array(fixed, pa.string())))


def without_repeated_lines(texts: pa.Array) -> Verdicts:
    """Remove each line that came before in its text, white space around it aside."""
    return Verdicts.keeping(pa.array(map(_first_copies, texts.to_pylist()), pa.string()))


def _first_copies(text: str) -> str:
    seen, kept = set[str](), []
    for line in text.split("\n"):
        if not (words := line.strip()) or words not in seen:
            seen.add(words)
            kept.append(line)
    return "\n".join(kept)
