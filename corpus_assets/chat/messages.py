"""Define a conversation as it is stored, and convert it to and from Arrow."""

import json
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash

from corpus_assets.spec.columns import Column, list_of, required, schema_of
from corpus_assets.util.arrays import numbers_of

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"


class Call(NamedTuple):
    """A call names a tool, and has its arguments as JSON."""

    name: str
    arguments: str
    id: str | None = None


class Message(NamedTuple):
    """A message has the fields of an entry of `messages`, in their order."""

    role: str
    content: str
    reasoning: str | None = None
    tool_calls: Sequence[Call] | None = None
    name: str | None = None
    tool_call_id: str | None = None
    weight: int | None = None


class Conversation(NamedTuple):
    """A conversation has the fields of a row of `conversations`, but for its id and `meta`."""

    messages: list[Message]
    tools: str | None = None
    rejected: list[Message] | None = None

    @property
    def doc_id(self) -> int:
        """Hash all that it holds. A UnicodeEncodeError tells of a lone surrogate."""
        texts = [self.tools or ""]
        for message in (*self.messages, *(self.rejected or ())):
            role, content, reasoning, calls, *others = message
            texts += role, content, reasoning or ""
            if calls or others != [None] * len(others):
                texts.append(json.dumps([calls, *others], ensure_ascii=False))
        texts.append(str(len(self.messages)))
        digest = xxhash.xxh64_digest("\0".join(texts).encode())
        return int.from_bytes(digest, signed=True)


_CALL = pa.struct([(name, pa.string()) for name in Call._fields])
_OTHER_TYPES = {"tool_calls": list_of(_CALL, nullable=True), "weight": pa.int8()}
_MESSAGE = pa.struct([(name, _OTHER_TYPES.get(name, pa.string())) for name in Message._fields])
COLUMNS = (
    required("doc_id", pa.int64(), "A hash of `messages`, `tools` and `rejected`."),
    required(
        "messages",
        list_of(_MESSAGE, nullable=True),
        "The messages in order. `role` is `system`, `user`, `assistant` or `tool`.",
    ),
    Column("tools", pa.string(), "The tools that the assistant may call, as a JSON list."),
    Column(
        "rejected",
        list_of(_MESSAGE, nullable=True),
        "In a preference pair, the other answer: what follows the user's last message.",
    ),
    Column("meta", pa.string(), "The record's other fields, as JSON; null if none."),
)
SCHEMA = schema_of(COLUMNS)


def messages_of(column: pa.Array) -> list[list[Message]]:
    """Convert a column of `messages` or `rejected`, in which a null gives no messages."""
    fields = [
        [None] * len(values) if values.null_count == len(values) else values.to_pylist()
        for values in column.flatten().flatten()
    ]
    fields[3] = [calls and [Call(**call) for call in calls] for calls in fields[3]]
    messages = list(map(Message._make, zip(*fields, strict=True)))
    ends = numbers_of(column.value_lengths().fill_null(0)).cumsum().tolist()
    return [messages[start:end] for start, end in pairwise([0, *ends])]


def as_given(
    message: Message, reasoning_keys: Sequence[str], parse: Callable[[str], Any] = json.loads
) -> dict[str, Any]:
    """Give a message the form that `transformers` documents, with no key for what it lacks."""
    given: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.reasoning:
        given |= dict.fromkeys(reasoning_keys, message.reasoning)
    if message.tool_calls:
        given["tool_calls"] = [
            {
                **({"id": id_} if id_ else {}),
                "type": "function",
                "function": {"name": name, "arguments": parse(arguments)},
            }
            for name, arguments, id_ in message.tool_calls
        ]
    if message.name:
        given["name"] = message.name
    if message.tool_call_id:
        given["tool_call_id"] = message.tool_call_id
    return given
