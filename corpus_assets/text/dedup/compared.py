"""Give the text by which rows are compared: a document's, or what is said in a conversation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.util.arrays import as_arrow, is_present, numbers_of

SAID_IN = ("messages", "rejected")  # the columns of conversations that hold messages
_SPEAKERS = ("user", "assistant")  # System prompts and tools are shared by unlike conversations.


def compared_texts(rows: pa.RecordBatch, place: int) -> pa.Array:
    """Return the column at a place, or if it holds messages, what is said in each row."""
    if not pa.types.is_list(rows.column(place).type):
        return rows.column(place)
    return _joined(*(_said(rows[name]) for name in SAID_IN))


def _said(conversations: pa.Array) -> pa.Array:
    messages = conversations.flatten()
    calls = pc.struct_field(messages, "tool_calls")
    name, arguments = (pc.struct_field(calls.flatten(), key) for key in ("name", "arguments"))
    texts = (pc.struct_field(messages, key) for key in ("reasoning", "content"))
    said = _joined(*texts, _by_list(calls, _joined(name, arguments)))
    is_spoken = pc.is_in(pc.struct_field(messages, "role"), pa.array(_SPEAKERS))
    return _by_list(conversations, pc.if_else(is_spoken, said, None))


def _joined(*texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*texts, "\n", null_handling="replace")


def _by_list(lists: pa.Array, texts: pa.Array) -> pa.Array:
    """Join texts, of which there is one for each entry of these lists, and leave out nulls."""
    ends = np.append(0, np.cumsum(numbers_of(lists.value_lengths().fill_null(0))))
    offsets = np.append(0, np.cumsum(is_present(texts)))[ends].astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(as_arrow(offsets), texts.drop_null()), "\n")
