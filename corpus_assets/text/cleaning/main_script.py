"""Find the script that most of a document is written in, for the rules to judge it by."""

import numpy as np

from corpus_assets.kernels.characters import LETTER, Texts, script_of
from corpus_assets.kernels.jit import outlined
from corpus_assets.kernels.lexing import at
from corpus_assets.kernels.scripts import LATIN, SCRIPTS

LETTERS_PER_WORD = np.array([script.letters_per_word for script in SCRIPTS])
WEIGHT = np.array([script.weight for script in SCRIPTS])
IS_ALPHABET = np.array([script.is_alphabet for script in SCRIPTS])
HAS_END_MARKS = np.array([script.has_end_marks for script in SCRIPTS])


@outlined
def main_script(texts: Texts, row: int, length: int, is_latin: bool) -> int:
    """Return LATIN if half of the letters are Latin, or else the script that leads among the rest.

    The text has to be decoded already. With `is_latin`, the source's language has settled it.
    """
    size = at(texts.offsets, row + 1) - at(texts.offsets, row)
    if is_latin or 8 * (size - length) <= length:  # too few wide characters to outweigh the rest
        return LATIN
    leader = lead = balance = 0
    for position in range(length):
        character = at(texts.room, position)
        if character & LETTER and script_of(character) == LATIN:
            balance -= 1
        elif character & LETTER:
            script = script_of(character)
            balance += WEIGHT[script]
            leader = leader if lead else script
            lead += 1 if script == leader else -1
    return leader if balance > 0 else LATIN
