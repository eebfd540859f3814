"""Declare all that conversations add to the core."""

import pyarrow as pa

from corpus_assets.chat.options import ChatOptions, ConversationOptions
from corpus_assets.chat.recognition import holds_conversations, suggest_keys
from corpus_assets.chat.tables import CONVERSATIONS, chat_tables, conversations_table, stages_after
from corpus_assets.sequences.domain import DOMAIN as SEQUENCES
from corpus_assets.spec.columns import Column
from corpus_assets.spec.domain import Domain, Format, Shape
from corpus_assets.spec.kinds import Kind, Sections
from corpus_assets.spec.methods import BuildMethod
from corpus_assets.text.documents import ROWS_PER_GROUP
from corpus_assets.text.kinds import JSONL, PARQUET
from corpus_assets.util.arrow_types import is_ragged
from corpus_assets.util.imports import deferred

_FIRST, _UNIQUE = conversations_table(BuildMethod(())), f"unique_{CONVERSATIONS}"


def _add_tokens(sections: Sections, source: str, tokenizer: str) -> None:
    sections["sources"][source]["tokens"] = {"tokenizer": tokenizer}


def _converts(given: Column) -> bool:
    """Tell whether a column holds messages or tools in a form that a file could have them in."""
    is_objects = is_ragged(given.type) and pa.types.is_struct(given.type.value_type)
    return is_objects and given.name in ("messages", "rejected", "tools")


_CHAT = Kind(
    "chat",
    (*JSONL.suffixes, *PARQUET.suffixes),
    recognises=lambda head: JSONL.recognises(head) or PARQUET.recognises(head),
    claims=holds_conversations,
    tables=chat_tables,
    options=ChatOptions,
    suggest=suggest_keys,
    add_tokenizer=_add_tokens,
)
_SHAPE = Shape(
    first=_FIRST,
    needs=("messages",),
    needs_in_words="a `messages` column of lists of messages",
    options=ConversationOptions,
    later=stages_after,
    rows_per_group=ROWS_PER_GROUP,
    converts=_converts,
    complete=deferred("chat.rows:completed"),
    replayable=(_UNIQUE,),
)
_TRL = Format(
    deferred("chat.trl:write_trl"),
    CONVERSATIONS,
    _FIRST,
    reads=("messages",),
    may_read=("tools", "rejected"),
    otherwise=SEQUENCES.formats["trl"],
)
DOMAIN = Domain(kinds={"chat": _CHAT}, shapes={CONVERSATIONS: _SHAPE}, formats={"trl": _TRL})
