"""List the writing systems that the rules for text tell apart, and how each differs from Latin."""

from typing import NamedTuple


class Script(NamedTuple):
    """A script has ranges of code points, and habits that the rules have to allow for."""

    name: str
    ranges: tuple[tuple[int, int], ...]
    letters_per_word: int = 1  # over 1 only for a script without spaces between words
    weight: int = 1  # how many Latin letters a letter of this script stands for
    is_alphabet: bool = False  # whether its words are about as long as Latin words
    has_end_marks: bool = True


# A later range overrides an earlier range, and a letter outside all ranges counts as Latin.
SCRIPTS = (
    Script("Latin", (), is_alphabet=True),
    Script("other", ((0x370, 0x1D00), (0x2D30, 0x2D80), (0xA000, 0xA640))),
    Script("Greek", ((0x370, 0x400), (0x1F00, 0x2000)), is_alphabet=True),
    Script("Cyrillic", ((0x400, 0x530),), is_alphabet=True),
    Script("Armenian", ((0x530, 0x590),), is_alphabet=True),
    Script("Hebrew", ((0x590, 0x600),), is_alphabet=True),
    Script(
        "Arabic", ((0x600, 0x700), (0x750, 0x780), (0xFB50, 0xFE00), (0xFE70, 0xFF00)), 1, 1, True
    ),
    Script("Devanagari", ((0x900, 0x980),)),
    Script("Bengali", ((0x980, 0xA00),)),
    Script("Gurmukhi", ((0xA00, 0xA80),)),
    Script("Gujarati", ((0xA80, 0xB00),)),
    Script("Tamil", ((0xB80, 0xC00),)),
    Script("Telugu", ((0xC00, 0xC80),)),
    Script("Kannada", ((0xC80, 0xD00),)),
    Script("Malayalam", ((0xD00, 0xD80),)),
    Script("Sinhala", ((0xD80, 0xE00),)),
    Script("Thai", ((0xE00, 0xE80),), letters_per_word=4, has_end_marks=False),
    Script("Lao", ((0xE80, 0xF00),), letters_per_word=4, has_end_marks=False),
    Script("Myanmar", ((0x1000, 0x10A0),), letters_per_word=4),
    Script("Georgian", ((0x10A0, 0x1100),), is_alphabet=True),
    Script("Ethiopic", ((0x1200, 0x13A0),), weight=2),
    Script("Khmer", ((0x1780, 0x1800),), letters_per_word=4),
    Script("Hangul", ((0x1100, 0x1200), (0x3130, 0x3190), (0xAC00, 0xD7B0)), weight=2),
    Script(
        "Han and kana",
        ((0x3005, 0x3100), (0x3400, 0xA000), (0xFF66, 0xFFA0), (0x20000, 0x32400)),
        letters_per_word=2,
        weight=3,
    ),
)
LATIN, HAN = 0, len(SCRIPTS) - 1
