"""Check the search for turns on a stand-in: a conversation with each text replaced by a word.

Real texts can repeat each other, but each of these words shows whose message it is.
"""

import re
from collections.abc import Sequence

from corpus_assets.chat.messages import ASSISTANT, TOOL, Message
from corpus_assets.chat.template import TRIAL_CALL_ID, ChatTemplate, TemplateFailedError
from corpus_assets.chat.turns import TurnNotFoundError, Turns, trial_call

# For each message: its role, whether it has words and reasoning, its calls up to 2, and its weight.
Outline = tuple[tuple[str, bool, bool, int, int | None], ...]
_WORD = re.compile(r"xq(\d+)[a-z]")


def outline_of(messages: Sequence[Message]) -> Outline:
    """Give all that a stand-in keeps of a conversation."""
    return tuple(
        (role, bool(content.strip()), bool(reasoning), min(len(calls or ()), 2), weight)
        for role, content, reasoning, calls, _, _, weight in messages
    )


def check_stand_in(template: ChatTemplate, turns: Turns, outline: Outline) -> None:
    """Raise a TurnNotFoundError unless the turns hold the assistant's words, and no others."""
    messages = [
        Message(
            role,
            f"xq{place}w" * has_words,
            f"xq{place}r" if reasons else None,
            [trial_call(f"xq{place}c")] * calls or None,
            tool_call_id=TRIAL_CALL_ID if role == TOOL else None,
            weight=weight,
        )
        for place, (role, has_words, reasons, calls, weight) in enumerate(outline)
    ]
    try:
        text = template.render(messages, template.trial_tools)[0]
    except TemplateFailedError:  # It needs something of the real conversation, such as its tools.
        return
    found = (_WORD.finditer(text, turn.start, turn.end) for turn in turns.find(text, messages))
    in_turns = {word[0] for words in found for word in words}
    for word in _WORD.finditer(text):
        if (word[0] in in_turns) != (messages[place := int(word[1])].role == ASSISTANT):
            raise TurnNotFoundError(f"the bounds of message {place + 1}")
