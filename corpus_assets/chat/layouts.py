"""Make a conversation of a record, in any of the layouts that data sets have."""

import json
import re
from math import inf
from typing import Any

from corpus_assets.chat.messages import ASSISTANT, SYSTEM, TOOL, USER, Call, Conversation, Message
from corpus_assets.util.messages import listed, shortened

Record = dict[str, Any]
# NaN is read as null, since Python writes it for a value that is missing in pandas.
DECODER = json.JSONDecoder(strict=False, parse_constant={"Infinity": inf, "-Infinity": -inf}.get)
_CALLING = "function_call"  # ShareGPT's role for a message that is a call
_ROLES = {
    **dict.fromkeys([SYSTEM, "developer"], SYSTEM),
    **dict.fromkeys([USER, "human"], USER),
    **dict.fromkeys([ASSISTANT, "gpt", "chatgpt", "model", _CALLING], ASSISTANT),
    **dict.fromkeys([TOOL, "observation", "function", "function_response", "ipython"], TOOL),
}
_MEDIA = ("image", "images", "audio", "audios", "video", "videos")
_ARGUMENTS = ("arguments", "parameters", "args", "input")
_TEXT_PARTS = ("text", "input_text", "output_text")
_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")  # in the transcripts of Anthropic's hh-rlhf


class UnusableError(Exception):
    """A record is no conversation to train on. The arguments are a reason and a detail."""


def take_conversation(record: Record) -> Conversation:
    """Take a conversation's keys out of a record, and leave the others in it."""
    if key := next((key for key in _MEDIA if record.get(key)), None):
        raise UnusableError("not_text", f"it has {key!r}, and only text is read")
    keys, rejected = list(record), None
    is_pair = any(_may_be_answer(record.get(key)) for key in ("chosen", "rejected"))
    messages, answer = _take_messages(record, is_pair)
    if is_pair:
        chosen, other = _take(record, "chosen"), _take(record, "rejected")
        if chosen is None:  # As in our own table, the messages end in the chosen answer.
            end = _end_of_prompt(messages)
            messages, answer = messages[:end], messages[end:] + answer
        messages, rejected = _pair(messages, answer if chosen is None else chosen, other)
    elif not messages and not record.keys() < set(keys):
        raise UnusableError(
            "unknown_layout",
            "it has none of the keys messages, conversations, instruction, prompt and chosen, "
            f"only {shortened(listed(keys), 200) or 'none'}",
        )
    else:
        messages += answer
    system = _take(record, "system", "system_prompt")
    if system and not (messages and messages[0].role == SYSTEM):
        messages.insert(0, Message(SYSTEM, _text(system)))
    elif system and system != messages[0].content:
        record["system"] = system
    if not any(map(_is_answer, messages)):
        raise UnusableError("no_answer", "the assistant says nothing in it")
    return Conversation(messages, _tools(_take(record, "tools", "functions")), rejected)


def _take(record: Record, *keys: str) -> Any:
    """Take the value of the first of these keys that has one."""
    for key in keys:
        if (value := record.pop(key, None)) is not None:
            return value
    return None


def _may_be_answer(value: object) -> bool:
    return bool(value) and isinstance(value, str | list | dict)


def _is_answer(message: Message) -> bool:
    says = message.content.strip() or message.tool_calls or message.reasoning
    return message.role == ASSISTANT and bool(says) and message.weight != 0


def _take_messages(record: Record, is_pair: bool) -> tuple[list[Message], list[Message]]:
    """Return a record's messages, and apart from them an answer that has a key of its own."""
    if (given := _take(record, "messages", "conversations", "conversation")) is not None:
        return _messages(_parsed(given, "bad_message", "its messages"), None), []
    if (instruction := _take(record, "instruction")) is not None:
        texts = instruction, _take(record, "input", "context")
        asked = [Message(USER, "\n\n".join(filter(None, map(_text, texts))))]
    elif (prompt := _take(record, "prompt", *["question", "input"] * is_pair)) is not None:
        asked = _messages(prompt, USER)
    else:
        return [], []
    answer = _take(record, "output", "completion", "response")
    return _history(_take(record, "history") or []) + asked, _messages(answer or _text(answer))


def _history(turns: Any) -> list[Message]:
    if not (isinstance(turns, list) and all(isinstance(t, list) and len(t) == 2 for t in turns)):
        raise UnusableError("bad_message", "its history is no list of [question, answer]")
    return [
        Message(role, _text(text))
        for turn in turns
        for role, text in zip((USER, ASSISTANT), turn, strict=True)
    ]


def _pair(prompt: list[Message], *answers: Any) -> tuple[list[Message], list[Message]]:
    """Return the conversation with the chosen answer, and the rejected answer alone."""
    whole, asked = list[list[Message]](), []
    for key, given in zip(("chosen", "rejected"), answers, strict=True):
        own = (
            _transcript(given) if not prompt and isinstance(given, str) else _messages(given or [])
        )
        if not whole and own and prompt[-len(own) :] == own:  # The prompt has the answer already.
            prompt = prompt[: -len(own)]
        if own and own[0].role == USER:
            own = [message for message in prompt[:1] if message.role == SYSTEM] + own
        elif not own or own[0].role != SYSTEM:
            own = prompt + own
        end = _end_of_prompt(own)
        if not any(map(_is_answer, own[end:])):
            raise UnusableError("no_answer", f"its {key} answer is missing or empty")
        whole.append(own)
        asked.append(own[:end])
    if not asked[0] or asked[0] != asked[1]:
        raise UnusableError("bad_pair", "its chosen and rejected answers follow no shared prompt")
    return whole[0], whole[1][len(asked[1]) :]


def _end_of_prompt(messages: list[Message]) -> int:
    return max((place for place, own in enumerate(messages, 1) if own.role == USER), default=0)


def _transcript(text: str) -> list[Message]:
    before, *said = _SPEAKER.split(f"\n\n{text.lstrip()}")
    if before:
        return [Message(ASSISTANT, text)]
    return [
        Message(_ROLES[who.lower()], own) for who, own in zip(said[::2], said[1::2], strict=True)
    ]


def _messages(given: Any, role: str | None = ASSISTANT) -> list[Message]:
    """Read a list of messages or, given a role, also one message or just its text."""
    if isinstance(given, list):
        return [_message(own, number) for number, own in enumerate(given, 1)]
    if role is None:
        raise UnusableError("bad_message", "its messages are no list")
    return [_message(given, 1) if isinstance(given, dict) else Message(role, _text(given))]


def _message(given: Any, number: int) -> Message:
    if isinstance(given, Message):
        return given
    # `datasets` stores messages with unlike keys as strings of JSON.
    if not isinstance(given := _parsed(given, "bad_message", "its messages"), dict):
        raise UnusableError("bad_message", f"message {number} is no object")
    spelt, content = given.get("role") or given.get("from"), given.get("content")
    content = given.get("value") if content is None else content
    if (role := _ROLES.get(folded := str(spelt).strip().lower())) is None:
        detail = f"message {number} has the role {shortened(repr(spelt), 40)}"
        raise UnusableError("unknown_role", detail)
    if len(given) == 2 and isinstance(content, str) and folded != _CALLING:
        return Message(role, content)
    calls = given.get("tool_calls") or given.get(_CALLING)
    if folded == _CALLING:
        calls, content = content, ""
    reasoning = given.get("reasoning_content") or given.get("reasoning") or given.get("thinking")
    if any(given.get(key) for key in _MEDIA):
        raise UnusableError("not_text", f"message {number} has more than text")
    if content is None and not (calls or reasoning):
        raise UnusableError("bad_message", f"message {number} has no `content` or `value`")
    if role == TOOL and not (isinstance(content, str) or _are_parts(content)):
        content = as_json(content)
    return Message(
        role,
        _text(content),
        _text(reasoning) or None,
        _calls(calls, number) if calls or folded == _CALLING else None,
        _text(given.get("name")) or None,
        _text(given.get("tool_call_id")) or None,
        0 if given.get("weight") == 0 else None,
    )


def _are_parts(content: Any) -> bool:
    kinds = (*_TEXT_PARTS, "image", "image_url")
    return isinstance(content, list) and any(
        isinstance(part, dict) and part.get("type") in kinds for part in content
    )


def _text(content: Any) -> str:
    """Return a text as it is, the text of a list of parts, or a number as JSON spells it."""
    if isinstance(content, str) or content is None:
        return content or ""
    if isinstance(content, int | float):
        return as_json(content)
    if not (isinstance(content, list) and all(isinstance(part, dict) for part in content)):
        raise UnusableError("bad_message", f"it has {shortened(as_json(content), 60)} for a text")
    for part in content:
        if (kind := part.get("type", "text")) not in _TEXT_PARTS or part.get("text") is None:
            detail = f"it has a part of the type {shortened(repr(kind), 40)}, and only text is read"
            raise UnusableError("not_text", detail)
    return "".join(_text(part["text"]) for part in content)


def _calls(given: Any, number: int) -> list[Call] | None:
    given, calls = _parsed(given, "bad_tool_call", f"the calls in message {number}"), []
    for call in given if isinstance(given, list) else [given]:
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise UnusableError("bad_tool_call", f"a call in message {number} has no name")
        arguments = next(filter(None, map(function.get, _ARGUMENTS)), "{}")
        arguments = _parsed(arguments, "bad_tool_call", f"the arguments in message {number}")
        calls.append(Call(function["name"], as_json(arguments), _text(call.get("id")) or None))
    return calls or None


def _tools(given: Any) -> str | None:
    if not (tools := given and _parsed(given, "bad_tools", "its tools")):
        return None
    tools = tools if isinstance(tools, list) else [tools]
    tools = [_parsed(tool, "bad_tools", "its tools") for tool in tools]
    if not all(isinstance(tool, dict) for tool in tools):
        raise UnusableError("bad_tools", "its tools are no list of objects")
    return as_json(tools)


def _parsed(given: Any, reason: str, what: str) -> Any:
    """Read a value that may be stored as a string of JSON."""
    try:
        return json.loads(given, strict=False) if isinstance(given, str) else given
    except ValueError as error:
        raise UnusableError(reason, f"{what} are no JSON: {error}") from None


def as_json(value: object) -> str:
    """Write a value as JSON. What JSON lacks, such as a time in a Parquet file, becomes text."""
    return json.dumps(value, ensure_ascii=False, default=str)
