"""Give the rules what they need of a source's language: its code and its stop words."""

import re

from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.util.messages import listed

# The English ones are Gopher's. The others are as common, and hardly occur in English.
_STOP_WORDS = {
    "en": "the be to of and that have with",
    "nl": "de het een van en dat zijn met te op",
    "de": "der die das und zu von mit ist den sein",
    "fr": "le la les de et que des est une avec",
    "es": "el la de que y en los del las con",
    "it": "il di che e la per un del non con",
    "pt": "de que e o da em um para com uma",
}


def language_code(language: str | None, options: CleanOptions) -> str | None:
    """Return a language's bare code, as `nl` for `nl-BE`. The mc4_nl rules default it to `nl`."""
    if language is None:
        return "nl" if "mc4_nl" in options.rules else None
    return re.split("[-_]", language)[0].lower()


def stop_words(code: str | None, options: CleanOptions) -> list[str]:
    """Return the stop words for Gopher's rules. Without a language, all built-in lists count."""
    if "gopher" not in options.rules or not options.gopher.min_stop_words:
        return []
    if options.stop_words is not None:
        words = options.stop_words
    elif code is None or code in _STOP_WORDS:
        words = (_STOP_WORDS[code] if code else " ".join(_STOP_WORDS.values())).split()
    else:
        raise ValueError(
            f"the gopher rules have stop words for {listed(_STOP_WORDS)}, and none for {code!r}. "
            'List its commonest words in the `clean` section, as stop_words = ["...", "..."].'
        )
    for word in words:
        if len(word.split()) != 1:
            raise ValueError(f"in clean.stop_words, {word!r} is not one word.")
    distinct = sorted({word.strip().lower() for word in words})
    if len(distinct) < options.gopher.min_stop_words:
        raise ValueError("clean.stop_words has fewer words than gopher.min_stop_words asks for.")
    return distinct
