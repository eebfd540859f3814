"""Render a conversation, and say which spans of its text have loss."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from corpus_assets.chat.layouts import as_json
from corpus_assets.chat.messages import ASSISTANT, Message
from corpus_assets.chat.places import any_of
from corpus_assets.chat.stand_ins import check_stand_in, outline_of
from corpus_assets.chat.template import ChatTemplate, Span, TemplateFailedError
from corpus_assets.chat.turns import Turn, TurnNotFoundError, Turns
from corpus_assets.errors import ConfigError

_NO_CALLS = "the template leaves out the tool calls, so the model learns an empty answer."
_NO_REASONING = "the template leaves out the reasoning."
_NO_END = "the template puts no token after the last answer, so the model does not learn to stop."
_MOST_OUTLINES = 256


class Rendered(NamedTuple):
    """Hold a conversation's text, and the spans of it that have loss."""

    text: str
    spans: list[Span]
    is_broken: bool  # whether the breaker stands inside tokens or landmarks that messages spell


class Renderer:
    """A renderer applies one template.

    Where a message spells a special token, or the text that opens or ends a turn, a word that no
    text has is put inside that. Whatever is still found in the result is the template's own.
    """

    def __init__(
        self, template: ChatTemplate, train_on: str, special: Collection[str], breaker: str
    ) -> None:
        self._template, self._train_on, self._breaker = template, train_on, breaker
        self.turns: Turns | None = None
        needs_turns = not (template.has_marks or train_on == "all")
        try:
            self.turns = Turns(template)
        except TemplateFailedError as error:
            if needs_turns:
                cure = " Set `bos`." * ("'bos_token' is undefined" in str(error))
                problem = f"fails on a question with its answer: {str(error).rstrip('.')}."
                raise ConfigError(problem + cure) from None
        except ConfigError as error:
            if needs_turns:
                raise ConfigError(
                    f"{error} So the assistant's words cannot be found. Put {{% generation %}} and "
                    '{% endgeneration %} around them, or set train_on = "all".'
                ) from None
        self._check = lru_cache(_MOST_OUTLINES)(check_stand_in)
        self._spelt = any_of({*special, *(self.turns.landmarks if self.turns else ())})
        self._first_character = re.compile(f"(?={self._spelt.pattern}).", re.DOTALL)

    def render(self, messages: Sequence[Message], tools: str | None) -> Rendered:
        """Render a conversation. This may raise a TemplateFailedError or a TurnNotFoundError."""
        is_broken = any(map(self._spelt.search, _texts(messages, tools)))
        if is_broken:
            messages = [self._broken_message(message) for message in messages]
        given = json.loads(tools) if tools else None
        text, marks = self._template.render(messages, self._broken(given) if is_broken else given)
        if self._train_on == "all":
            return Rendered(text, [(0, len(text))], is_broken)
        answers = [message for message in messages if message.role == ASSISTANT]
        turns = zip(self._spans_by_turn(text, messages, marks, len(answers)), answers, strict=True)
        chosen = [spans for spans, answer in turns if answer.weight != 0]
        chosen = chosen[-1:] if self._train_on == "last" else chosen
        return Rendered(text, [span for spans in chosen for span in spans], is_broken)

    def doubts(self, messages: Sequence[Message]) -> Iterator[str]:
        """Say what the template drops of a conversation, which `transformers` does in silence."""
        if self.turns and not self.turns.writes_calls and any(m.tool_calls for m in messages):
            yield _NO_CALLS
        if self.turns and not self.turns.writes_reasoning and any(m.reasoning for m in messages):
            yield _NO_REASONING
        if self.turns and not self.turns.ending and messages[-1].role == ASSISTANT:
            yield _NO_END

    def _spans_by_turn(
        self, text: str, messages: Sequence[Message], marks: list[Span], count: int
    ) -> list[list[Span]]:
        if self.turns and not self._template.has_marks:
            return [[(turn.start, turn.end)] for turn in self._found(self.turns, text, messages)]
        with suppress(TurnNotFoundError):
            if self.turns:
                return [_marked_in(turn, marks) for turn in self._found(self.turns, text, messages)]
        if len(marks) != count:
            raise TurnNotFoundError(f"one `generation` block for each of its {count} answers")
        return [[_trimmed(text, mark)] for mark in marks]

    def _found(self, turns: Turns, text: str, messages: Sequence[Message]) -> list[Turn]:
        found = list(turns.find(text, messages))
        self._check(self._template, turns, outline_of(messages))
        return found

    def _broken_message(self, message: Message) -> Message:
        calls = [
            call._replace(arguments=self._in_json(call.arguments))
            for call in message.tool_calls or ()
        ]
        calls = [
            own._replace(name=self._broken(own.name), id=self._broken(own.id)) for own in calls
        ]
        texts = {name: self._broken(getattr(message, name)) for name in _TEXT_FIELDS}
        return message._replace(tool_calls=calls or None, **texts)

    def _in_json(self, text: str) -> str:
        return as_json(self._broken(json.loads(text)))

    def _broken(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._first_character.sub(rf"\g<0>{self._breaker}", value)
        if isinstance(value, dict):
            return {self._broken(key): self._broken(own) for key, own in value.items()}
        return [self._broken(own) for own in value] if isinstance(value, list) else value


_TEXT_FIELDS = ("content", "reasoning", "name", "tool_call_id")


def _texts(messages: Sequence[Message], tools: str | None) -> list[str]:
    texts: list[str | None] = [tools]
    for _, content, reasoning, calls, name, call_id, _ in messages:
        texts += content, reasoning, name, call_id
        for call in calls or ():
            texts += call
    return list(filter(None, texts))


def _marked_in(turn: Turn, marks: list[Span]) -> list[Span]:
    """Keep what the template marks of a turn's words. Marks often miss the token that ends it."""
    touching = [(start, end) for start, end in marks if start < turn.end and end >= turn.start]
    said = [(max(start, turn.start), min(end, turn.said_end)) for start, end in touching]
    return [*said, (turn.said_end, turn.end)] if touching else []


def _trimmed(text: str, span: Span) -> Span:
    marked = text[slice(*span)]
    return span[1] - len(marked.lstrip()), span[0] + len(marked.rstrip())


def rewritten(rendered: Rendered, change: Callable[[str], str]) -> Rendered:
    """Change a text stretch by stretch, so that its spans stay around the same words."""
    edges = sorted({0, len(rendered.text), *(edge for span in rendered.spans for edge in span)})
    text, moved = "", {0: 0}
    for start, end in pairwise(edges):
        text += change(rendered.text[start:end])
        moved[end] = len(text)
    return Rendered(text, [(moved[start], moved[end]) for start, end in rendered.spans], False)
