"""Export conversations as TRL's trainers take them: `messages`, or a prompt with two answers."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from corpus_assets.chat.layouts import as_json
from corpus_assets.chat.messages import USER, Message, as_given, messages_of
from corpus_assets.chat.rows import completed
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.exports.huggingface import write_huggingface
from corpus_assets.exports.job import Export

_PLAIN = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
_DESCRIPTIONS = {
    "messages": "The conversation.",
    "prompt": "The conversation before the two answers.",
    "chosen": "The better answer.",
    "rejected": "The worse answer.",
    "tools": "The tools that the assistant may call, as a JSON list.",
}
_Row = tuple[list[Message], list[Message], str | None]  # its messages, `rejected` and `tools`


def write_trl(export: Export) -> None:
    kinds, extras, has_tools = set[bool](), set[str](), False
    for batch in (batch for scan in export.splits.values() for batch in scan.batches()):
        for messages, rejected, tools in _rows(batch):
            kinds.add(bool(rejected))
            has_tools |= tools is not None
            for message in (*messages, *rejected):
                if any(own is not None for own in message[2:]):
                    extras.update(key for key, own in message._asdict().items() if own is not None)
    if len(kinds) > 1:
        raise ConfigError(
            f"{export.name} has preference pairs and other conversations, which go to different "
            'trainers. Choose with --where "rejected is null", or "rejected is not null".'
        )
    if "weight" in extras:
        export.notes.append("TRL knows no `weight` of a message. An export of `tokens` keeps it.")
    convert = partial(_converted, kinds == {True}, bool(extras - {"role", "content"}), has_tools)
    write_huggingface(export.converted(convert, _DESCRIPTIONS))


def _rows(batch: pa.RecordBatch) -> list[_Row]:
    """Read a batch, whose messages may have any form that a branch takes."""
    rows, unusable, reasons = completed(pa.table(batch))
    if unusable:
        raise DataError(
            f"A row is no conversation ({min(reasons)}). A branch leaves such rows out."
        )
    messages, rejected = (
        messages_of(rows[key].combine_chunks()) for key in ("messages", "rejected")
    )
    return list(zip(messages, rejected, rows["tools"].to_pylist(), strict=True))


def _converted(
    are_pairs: bool, has_extras: bool, has_tools: bool, batch: pa.RecordBatch
) -> pa.RecordBatch:
    rows = _rows(batch)
    names = ["prompt", "chosen", "rejected"] if are_pairs else ["messages"]
    parts = [_pair(own, other) if are_pairs else [own] for own, other, _ in rows]
    columns = {
        name: _column([own[place] for own in parts], has_extras) for place, name in enumerate(names)
    }
    tools = {"tools": pa.array([tools for *_, tools in rows], pa.string())}
    return pa.record_batch(columns | tools if has_tools else columns)


def _pair(messages: list[Message], rejected: list[Message]) -> list[list[Message]]:
    """Split a pair into its prompt and its answers. What both answers start with is prompt too."""
    end = max(place for place, message in enumerate(messages, 1) if message.role == USER)
    while end + 1 < len(messages) and len(rejected) > 1 and messages[end] == rejected[0]:
        end, rejected = end + 1, rejected[1:]
    return [messages[:end], messages[end:], rejected]


def _column(conversations: Sequence[list[Message]], has_extras: bool) -> pa.Array:
    """Write messages as structs, or as JSON where a struct would give each the keys of all."""
    if not has_extras:
        return pa.array([[message[:2] for message in own] for own in conversations], _PLAIN)
    keys = ["reasoning_content", "thinking"]
    texts = [[as_json(as_given(message, keys)) for message in own] for own in conversations]
    return pa.array(texts, pa.list_(pa.string())).cast(pa.list_(pa.json_()))
