"""Find the assistant's turns in a rendered conversation.

A template is first tried on made-up conversations, which shows the text that opens a turn and the
text that ends one. A real conversation is rendered once, and searched for those. Each turn that is
found is compared with its messages, so a template that does something else gives an error.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from corpus_assets.chat.messages import ASSISTANT, SYSTEM, TOOL, USER, Call, Message
from corpus_assets.chat.template import TRIAL_CALL_ID, ChatTemplate, TemplateFailedError
from corpus_assets.errors import ConfigError

# Texts are compared by atoms, so that no comparison ends inside a tag such as <|eot_id|>.
_TAG = r"<[^<>\s]+>|\[[^\[\]\s]+\]"
_ATOM = re.compile(rf"{_TAG}|\w+|.", re.DOTALL)
_LEADING_TAG = re.compile(rf"\s*(?:{_TAG})")
_LAST_WORD = re.compile(r"[^\s>]*\Z")
_MOST_COMPARED = 16

# Each made-up message has a word that shows where it is.
_ANY, _BEFORE, _OWN, _AFTER = "xqany", "xqbefore", "xqown", "xqafter"
_THOUGHT, _FUNCTION = "xqthought", "xqfunction"
_ASKS, _ANSWERS = Message(USER, _ANY), Message(ASSISTANT, _ANY)
_PLAIN = Message(ASSISTANT, _OWN)
_THINKS = _PLAIN._replace(reasoning=_THOUGHT)
_ENDS_A_THOUGHT = Message(ASSISTANT, f"{_THOUGHT}</think>{_OWN}")  # as DeepSeek-R1's answers do


def trial_call(word: str, function: str = _FUNCTION) -> Call:
    """Make up a call whose one argument is a word."""
    return Call(function, f'{{"key": "{word}"}}', TRIAL_CALL_ID)


def _calling(function: str, word: str) -> Message:
    return Message(ASSISTANT, "", tool_calls=[trial_call(word, function)])


def _saying(role: str, word: str) -> Message:
    return Message(role, word, tool_call_id=TRIAL_CALL_ID if role == TOOL else None)


_CALLS = _calling(_FUNCTION, _OWN)
# What leads up to a turn, and what follows it, by the role of the message beside it.
_LEADS: dict[str | None, list[Message]] = {
    USER: [_saying(USER, _BEFORE)],
    TOOL: [_ASKS, _calling(_ANY, _ANY), _saying(TOOL, _BEFORE)],
    ASSISTANT: [_ASKS, _saying(ASSISTANT, _BEFORE)],
    SYSTEM: [_saying(SYSTEM, _BEFORE)],
    None: [],
}
_SEQUELS: dict[str | None, list[Message]] = {
    None: [],
    USER: [_saying(USER, _AFTER), _ANSWERS],
    TOOL: [_saying(TOOL, _AFTER), _ANSWERS],
    ASSISTANT: [_saying(ASSISTANT, _AFTER)],
    SYSTEM: [_saying(SYSTEM, _AFTER), _ASKS, _ANSWERS],
}


class TurnNotFoundError(Exception):
    """A rendered conversation does not have one of its turns where the template puts turns."""


class Turn(NamedTuple):
    """A turn has the places in a text of what the assistant says, and of what ends that."""

    start: int
    said_end: int
    end: int


class _Opener(NamedTuple):
    text: str  # It stands before every turn. If it is empty, only the turn's own words show it.
    prompts: list[list[str]]  # the atoms that may follow it, which the model is given too
    repeats: bool = False  # whether it also stands between two messages of the role before it
    precedes: bool = False  # whether it also stands before the first of those messages


class _Closer(NamedTuple):
    text: str  # It follows what the assistant says.
    ending: int  # so many of its characters end the turn


def _shared(first: str, *others: str) -> str:
    """Return the atoms that all these texts start with."""
    columns = zip(*(_ATOM.findall(text) for text in (first, *others)), strict=False)
    return "".join(atoms[0] for atoms in takewhile(lambda own: len({*own}) == 1, columns))


class Turns:
    """Hold how one template opens and ends the assistant's turns."""

    def __init__(self, template: ChatTemplate) -> None:
        """Try the template out, which may fail. A ConfigError says that it shows no turns."""
        self._template = template
        text = template.render([*_LEADS[USER], _PLAIN], template.trial_tools)[0]
        if not re.search(f"{_BEFORE}.*{_OWN}", text, re.DOTALL):
            raise ConfigError("does not write a question and then its answer.")
        self._header, self._unasked = self._header_of_a_turn(), ""
        self._unasked = self._unasked_prompt()
        self._openers = {role: own for role in _LEADS if (own := self._opener(role))}
        self._closers = {
            (calls, role): closer
            for calls in (False, True)
            for role in _SEQUELS
            if (closer := self._closer(calls, role))
        }
        if USER not in self._openers or (False, None) not in self._closers:
            raise ConfigError("puts nothing but white space between a question and its answer.")
        # Some templates make one turn of the assistant's messages that follow each other.
        self._merges = not (self._tail(_PLAIN, ASSISTANT) or "").strip()
        self.writes_calls = _FUNCTION in (self._text([_ASKS, _CALLS]) or _FUNCTION)
        self.writes_reasoning = _THOUGHT in (self._text([_ASKS, _THINKS]) or _THOUGHT)

    @property
    def landmarks(self) -> set[str]:
        """Give the texts that are searched for, and that a message must therefore not spell."""
        openers = {opener.text.strip() for opener in self._openers.values()}
        return {*openers, *(closer.text.strip() for closer in self._closers.values())} - {""}

    @property
    def ending(self) -> str:
        """Give the text that ends an ordinary turn."""
        closer = self._closers[False, None]
        return closer.text[: closer.ending]

    def find(self, text: str, messages: Sequence[Message]) -> Iterator[Turn]:
        """Yield a turn for each answer. If answers are merged, the last has all their text."""
        text, position, first = text.removesuffix(self._unasked), 0, None
        for place, message in enumerate(messages):
            if message.role != ASSISTANT:
                continue
            after = messages[place + 1].role if place + 1 < len(messages) else None
            first = place if first is None else first
            if after == ASSISTANT and self._merges and message.weight == messages[place + 1].weight:
                yield Turn(position, position, position)
                continue
            start, first = self._start(text, position, messages, first), None
            closer = self._closers.get((bool(message.tool_calls), after))
            if start < 0 or closer is None:
                raise TurnNotFoundError(f"the start of message {place + 1}")
            position = (text.find if after else text.rfind)(closer.text, start)
            if position < 0 or not self._says(text[start:position], message):
                raise TurnNotFoundError(f"the end of message {place + 1}")
            yield Turn(start, position, position + closer.ending)

    def _start(self, text: str, position: int, messages: Sequence[Message], place: int) -> int:
        """Find where the model would begin to write a message, or return -1."""
        role = messages[place - 1].role if place else None
        if (opener := self._openers.get(role)) is None:
            return -1
        if not opener.text:
            own, system = messages[place], messages[place - 1].content.strip() if role else ""
            is_plain = own.content.strip() and not (own.tool_calls or own.reasoning)
            after = text.find(system, position) + len(system) if system in text else position
            return text.find(own.content.strip(), after) if is_plain else -1
        found, first = text.find(opener.text, position), place - 1
        if opener.precedes and found >= 0:
            found = text.find(opener.text, found + 1)
        while opener.repeats and first and messages[first - 1].role == role and found >= 0:
            found, first = text.find(opener.text, found + 1), first - 1
        position = _past_earlier_questions(text, position, messages, place - 1)
        while found >= 0 and role == USER:
            if _ends_with(text[position:found], messages[place - 1].content):
                break
            found = text.find(opener.text, found + 1)
        if found < 0:
            return -1
        start = found = found + len(opener.text)
        for atoms in opener.prompts:
            end = found
            for atom in atoms:
                if not text.startswith(atom, end):
                    break
                end += len(atom)
            start = max(start, end)
        return start

    def _says(self, said: str, message: Message) -> bool:
        if message.tool_calls:
            return not self.writes_calls or message.tool_calls[0].name in said
        return _ends_with(said, message.content)

    def _text(self, messages: Sequence[Message], prompts: bool = False) -> str | None:
        with suppress(TemplateFailedError):
            return self._template.render(messages, self._template.trial_tools, prompts)[0]
        return None

    def _between(self, messages: Sequence[Message], start: str, *ends: str) -> str | None:
        """Render messages, and return what lies between `start` and the first of `ends`."""
        if (text := self._text(messages, prompts=not ends)) is None or start not in text:
            return None
        text = text.rpartition(start)[2] if start else text
        return re.split("|".join(ends), text)[0] if ends else text

    def _header_of_a_turn(self) -> str:
        """Return what the template adds to ask for an answer."""
        asked, prompted = (self._text([_ASKS], prompts) or "" for prompts in (False, True))
        return prompted[len(_shared(asked, prompted)) :]

    def _unasked_prompt(self) -> str:
        """Return the prompt that some templates, such as Command A's, put after any last turn."""
        prompt = self._between(_LEADS[USER], _BEFORE, _AFTER) or ""
        if end_of_question := _LEADING_TAG.match(prompt):
            prompt = prompt[end_of_question.end() :]
        last, usual = (self._tail(_PLAIN, role) or "" for role in (None, USER))
        return prompt if prompt.strip() and last.endswith(prompt) and prompt not in usual else ""

    def _opener(self, role: str | None) -> _Opener | None:
        before, word = _LEADS[role], _BEFORE if role else ""
        turns = [_PLAIN, *_SEQUELS[USER]], [_PLAIN], [_THINKS], [_ENDS_A_THOUGHT], [_CALLS]
        found = (self._between([*before, *own], word, _OWN, _THOUGHT, _FUNCTION) for own in turns)
        leads = [lead for lead in found if lead is not None]
        if not leads:  # The template leaves such a message out, or refuses it.
            return self._by_header()
        prompt = self._between(before, word) or ""
        if not self._header and prompt.rstrip() != leads[0].rstrip():
            prompt = leads[0]  # The template cannot be asked for the start of an answer.
        text = _shared(prompt, *leads)
        # An earlier turn may open otherwise than the prompt does, as with a thought that is closed.
        is_other = not (leads[0] == text or leads[0].startswith(prompt))
        prompts = [prompt, leads[0]] if is_other else [prompt]
        following = [_ATOM.findall(own[len(text) :]) for own in prompts]
        text = re.split(f"{TRIAL_CALL_ID}|{_ANY}", text)[-1]  # A call's id may follow its result.
        # What stands before the first message, or after a system prompt, varies with the tools.
        if role in (SYSTEM, None):
            header = self._by_header()
            return header if header and header.text in leads[0] else _Opener("", [])
        if not text.strip():
            return self._by_header()
        twice = [*before[:-1], _saying(str(role), _AFTER), *before[-1:], _PLAIN]
        repeats = role in (USER, TOOL) and text in (self._between(twice, _AFTER, _BEFORE) or "")
        # DeepSeek Coder's template writes the result of a tool as if the assistant had said it.
        precedes = role == TOOL and repeats and text in (self._tail(_PLAIN, TOOL) or "")
        return _Opener(text, following, repeats, precedes)

    def _by_header(self) -> _Opener | None:
        lead = self._between([*_LEADS[USER], _PLAIN, *_SEQUELS[USER]], _BEFORE, _OWN) or ""
        atoms = _ATOM.findall(self._header)
        count = next(n for n in reversed(range(len(atoms) + 1)) if "".join(atoms[:n]) in lead)
        text = "".join(atoms[:count])
        return _Opener(text, [atoms[count:]]) if text.strip() else None

    def _tail(self, message: Message, role: str | None) -> str | None:
        """Return what follows a message's last word, up to the first word of the next message."""
        tail = self._between([_ASKS, message, *_SEQUELS[role]], _OWN, _AFTER, _ANY)
        return tail.removesuffix(self._unasked) if tail and role is None else tail

    def _closer(self, calls: bool, role: str | None) -> _Closer | None:
        # A template may take a tool's answer only after a call.
        plain = self._plain_closer(role) or self._plain_closer(USER)
        if not calls or (tail := self._tail(_CALLS, role)) is None:
            return plain
        if plain and plain.text in tail:
            return plain
        last = self._tail(_CALLS, None) or ""
        tags = list(re.finditer(_TAG, last))
        if not (tags and tail.startswith(last[: tags[-1].end()])):
            # Nothing ends the call, and the plain closer would be that of the next message.
            opening = re.search(_TAG if role else "", tail)
            return _Closer(opening[0], 0) if opening else None
        following = _LEADING_TAG.match(tail, tags[-1].end())
        text = tags[-1][0] + (following[0] if following else "")
        # Where no token of its own ends a turn, the token that opens the next turn does.
        return _Closer(text, len(tags[-1][0] if self._tail(_PLAIN, None) else text))

    def _plain_closer(self, role: str | None) -> _Closer | None:
        tail, last, usual = (self._tail(_PLAIN, own) for own in (role, None, USER))
        if tail is None or last is None:
            return None
        shared = _shared(tail, last, last if usual is None else usual)
        ending = shared.rstrip()
        if not ending and (tag := _LEADING_TAG.match(tail)):
            ending = tag[0]
        if ending:
            return _Closer(ending, len(ending))
        return _Closer(tail, len(shared)) if tail.strip() or role is None else None


def _past_earlier_questions(text: str, start: int, messages: Sequence[Message], last: int) -> int:
    """Skip what the user said between an answer and the last question, which may end alike."""
    first = last
    while first > 0 and messages[first - 1].role != ASSISTANT:
        first -= 1
    for own in messages[first:last]:
        if own.role == USER and (found := text.find(own.content.strip(), start)) >= 0:
            start = found + len(own.content.strip())
    return start


def _ends_with(text: str, content: str) -> bool:
    """Tell whether a text ends as a message does. A template may take tags out of a message."""
    word = _LAST_WORD.findall(content.rstrip()[-_MOST_COMPARED:])[0]
    return text.rstrip().endswith(word)
