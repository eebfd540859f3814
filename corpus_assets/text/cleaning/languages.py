"""Give the rules what they need of a source's language: its code and its stop words."""

import re
import unicodedata
from functools import cache
from importlib.resources import files

from corpus_assets.text.cleaning.options import CleanOptions

# The English words are Gopher's. The other languages' are as common, and hardly occur in English.
_LATIN_STOP_WORDS = {
    "en": "the be to of and that have with",
    "nl": "de het een van en dat zijn met te op",
    "de": "der die das und zu von mit ist den sein",
    "fr": "le la les de et que des est une avec",
    "es": "el la de que y en los del las con",
    "it": "il di che e la per un del non con",
    "pt": "de que e o da em um para com uma",
}
_OTHER_CODES = {"iw": "he", "fil": "tl", "nb": "no"}


def language_code(language: str | None, options: CleanOptions) -> str | None:
    """Return a language's bare code, as `nl` for `nl-BE`. A recipe or a step may imply a code."""
    if language is None:
        return "nl" if "mc4_nl" in options.step_names(False) else options.recipe and "en"
    return re.split("[-_]", language)[0].lower()


def usual_code(code: str) -> str:
    """Return the code that word lists and the language model use, where mC4 has another."""
    return _OTHER_CODES.get(code, code)


def is_latin(code: str | None) -> bool:
    """Tell whether every document is judged as Latin script, whatever it holds."""
    return code in _LATIN_STOP_WORDS


def is_english(code: str | None) -> bool:
    """Tell whether text in Latin script is split into words as English is."""
    return code in (None, "en")


def stop_words(code: str | None, options: CleanOptions) -> list[str]:
    """Return the stop words for Gopher's rules. Without a language, join the built-in lists."""
    if "gopher" not in options.step_names(False) or not options.gopher.min_stop_words:
        return []
    if options.stop_words is not None:
        words = options.stop_words
    elif code is None or is_latin(code):
        words = (_LATIN_STOP_WORDS[code] if code else " ".join(_LATIN_STOP_WORDS.values())).split()
    elif not (words := _public_lists().get(usual_code(code), [])):
        raise ValueError(
            f"the gopher rules have stop words for the languages of mC4, and none for {code!r}. "
            'List its commonest words in the `clean` section, as stop_words = ["...", "..."].'
        )
    for word in words:
        if len(word.split()) != 1:
            raise ValueError(f"in clean.stop_words, {word!r} is not one word.")
    distinct = sorted({word.strip().lower() for word in words})
    if len(distinct) < options.gopher.min_stop_words:
        raise ValueError("clean.stop_words has fewer words than gopher.min_stop_words asks for.")
    return distinct


@cache
def other_scripts_stop_words() -> tuple[str, ...]:
    """Return the stop words of all languages that are not written in Latin script."""
    words = {word.lower() for own in _public_lists().values() for word in own}
    return tuple(sorted(w for w in words if not unicodedata.name(w[0], "").startswith(_LATIN)))


_LATIN = ("LATIN", "FULLWIDTH", "MODIFIER")


@cache
def _public_lists() -> dict[str, list[str]]:
    import stopwordsiso

    lines = files(__package__).joinpath("stop_words.txt").read_text("utf-8").splitlines()
    lists = {code: words for code, *words in map(str.split, lines) if code != "#"}
    lists |= {code: [*stopwordsiso.stopwords(code)] for code in stopwordsiso.langs()}
    return {
        code: [word for word in words if word[:1].isalpha() and len(word.split()) == 1]
        for code, words in lists.items()
    }
