"""Render a chat template as `transformers` does, in Jinja's sandbox and with a fixed date."""

import json
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from corpus_assets.chat.messages import ASSISTANT, USER, Call, Message, as_given
from corpus_assets.errors import ConfigError

_TODAY = datetime(2024, 7, 26)  # the date that Llama 3.1's template falls back on
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_DICT_ATTRIBUTES = frozenset(dir(dict))
TRIAL_CALL_ID = "call00001"  # Mistral's templates insist on nine characters.
_PLAIN = Message(USER, "a"), Message(ASSISTANT, "b")
_CALLING = Message(USER, "a"), Message(ASSISTANT, "", None, [Call("f", '{"a": 1}', TRIAL_CALL_ID)])
_PARAMETERS = {"type": "object", "properties": {}, "required": []}
_TOOL = {
    "type": "function",
    "function": {"name": "f", "description": "", "parameters": _PARAMETERS},
}
Span = tuple[int, int]


class TemplateFailedError(Exception):
    """A template raised an error on one conversation."""


class _Sandbox(ImmutableSandboxedEnvironment):
    """The sandbox keeps its rules, and is spared the work that is the same for every message."""

    mark, has_marks = "", False

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Give a dict, which each rendering copies far faster than a ChainMap."""
        return {**self.globals, **(d or {})}

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Skip the tests for functions and containers where the object is plainly neither."""
        if type(obj) in (str, LoopContext, Namespace):
            return not attr.startswith("_")
        return super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Look `message.role` up as the sandbox does, without its slow detour by an exception."""
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)


class _Generation(Extension):
    """Put the environment's `mark` around what stands between the tags of `generation`."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        assert isinstance(self.environment, _Sandbox)
        line, self.environment.has_marks = next(parser.stream).lineno, True
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_marked"), [], [], body).set_lineno(line)

    def _marked(self, caller: Callable[[], str]) -> str:
        assert isinstance(self.environment, _Sandbox)
        return f"{self.environment.mark}{caller()}{self.environment.mark}"


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Write plain JSON, where Jinja's own filter would escape it for HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


class ChatTemplate:
    """A chat template turns messages into the text that a model sees."""

    def __init__(self, source: str, variables: Mapping[str, str], mark: str) -> None:
        """`mark` is a word that no text has."""
        sandbox = _Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        sandbox.mark = self._mark = mark
        sandbox.filters["tojson"] = _to_json
        sandbox.globals |= {"raise_exception": _raise, "strftime_now": _TODAY.strftime}
        sandbox.globals |= {"documents": None, **variables}
        try:
            self._template = sandbox.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise ConfigError(f"is no Jinja template: line {error.lineno}: {error}") from None
        self.has_marks = sandbox.has_marks
        self._reasoning_keys = [key for key in _REASONING_KEYS if key in source]
        # The `tool_use` templates of Hermes and Command R fail on a conversation without tools.
        self.trial_tools = None if self._tried(_PLAIN, None, str) else [_TOOL]
        # DeepSeek's templates take the arguments of a call only as a string of JSON.
        as_object, as_text = (self._tried(_CALLING, self.trial_tools, p) for p in (json.loads, str))
        self._parse: Callable[[str], Any] = str if as_text and not as_object else json.loads

    def _tried(self, messages: Sequence[Message], tools: Any, parse: Callable[[str], Any]) -> str:
        with suppress(TemplateFailedError):
            return self._text([as_given(own, (), parse) for own in messages], tools, False)
        return ""

    def _text(self, messages: list[dict[str, Any]], tools: Any, prompts: bool) -> str:
        try:
            return self._template.render(
                messages=messages, tools=tools, add_generation_prompt=prompts
            )
        except Exception as error:  # A template can raise anything that Python can.
            is_own = type(error) is jinja2.TemplateError
            raise TemplateFailedError(
                str(error) if is_own else f"{type(error).__name__}: {error}"
            ) from None

    def render(
        self, messages: Sequence[Message], tools: Any = None, prompts: bool = False
    ) -> tuple[str, list[Span]]:
        """Return the text, and what `generation` marks in it. `prompts` asks for an answer."""
        given = [as_given(message, self._reasoning_keys, self._parse) for message in messages]
        text = self._text(given, tools, prompts)
        if not self.has_marks:
            return text, []
        pieces, edges = text.split(self._mark), [0]
        for piece in pieces:
            edges.append(edges[-1] + len(piece))
        return "".join(pieces), list(zip(edges[1:-1:2], edges[2::2], strict=False))
