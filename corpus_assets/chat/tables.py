"""Declare `conversations`, and the stages that a source can have after it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from corpus_assets.chat.messages import COLUMNS
from corpus_assets.chat.options import ChatOptions, ChatTokensOptions, ConversationOptions
from corpus_assets.chat.tokenizer_files import BESIDE, chat_settings
from corpus_assets.sequences.encoder import Packing
from corpus_assets.sequences.table import build_packed, sequences_table
from corpus_assets.spec.display import Display, Doubling, Row
from corpus_assets.spec.methods import (
    COMBINED_CHECKS,
    BuildMethod,
    Dependency,
    FromFiles,
    FromJob,
    Program,
    SideFile,
)
from corpus_assets.spec.tables import Storage, Table
from corpus_assets.text.dedup.tables import dedup_tables
from corpus_assets.text.options import JsonlOptions
from corpus_assets.text.readers.boundaries import between_objects, is_parquet
from corpus_assets.util.imports import deferred

_read_chat = deferred("chat.reader:read_chat")
_encoder = deferred("chat.encoder:ChatEncoder")
CONVERSATIONS = "conversations"
_MOST_CHARACTERS = 4000


def _as_dialogue(row: Row, _: object) -> Row:
    def line(message: Row) -> str:
        calls = (f"{call['name']}({call['arguments']})" for call in message["tool_calls"] or ())
        thought = message["reasoning"] and f"(reasoning: {message['reasoning']})"
        return f"{message['role']}: {' '.join(filter(None, [thought, message['content'], *calls]))}"

    return {key: "\n".join(map(line, row[key] or ())) for key in ("messages", "rejected")}


def conversations_table(method: BuildMethod, **fields: Any) -> Table:
    """Declare `conversations`, with any other fields of a table."""
    turns = Doubling("messages", "Messages in a conversation", "messages")
    return Table(
        name=CONVERSATIONS,
        display=Display((turns,), _as_dialogue, longest_value=_MOST_CHARACTERS),
        description="One row per conversation, or per preference pair.",
        version=1,
        method=method,
        columns=COLUMNS,
        **fields,
    )


def chat_tables(options: ChatOptions) -> tuple[Table, ...]:
    """Declare the tables of a source of files."""
    lines = between_objects(JsonlOptions(field=options.field)).in_encoding(options.encoding)
    method = FromFiles(
        lambda stream, _: _read_chat(options, stream),
        "doc_id",
        rows_per_part=1 << 20,
        bytes_per_part=64 << 20,
        holds_lock=True,
        seeks=is_parquet,
        boundaries=lines._replace(
            obstacle=lambda head: "it is Parquet" if is_parquet(head) else lines.obstacle(head)
        ),
        harmless_rejects=frozenset({"not_text", "no_answer"}),
    )
    settings = options.model_dump(include={"field"}) | options.decoding_settings
    first = conversations_table(method, settings=settings)
    return first, *stages_after(options, first, lambda table: table)


def stages_after(
    options: ConversationOptions, conversations: Table, completed: Callable[[Table], Table]
) -> Iterator[Table]:
    """Declare the stages that are switched on. Each reads the last table of the stage before."""
    if options.dedup:
        yield from (tables := dedup_tables(options.dedup, completed(conversations), CONVERSATIONS))
        conversations = tables[-1]
    if options.tokens:
        yield _tokens_table(options.tokens, conversations)


def _tokens_table(options: ChatTokensOptions, conversations: Table) -> Table:
    packing = Packing(options.seq_length, options.pack, CONVERSATIONS, options.too_long, True)
    template = [SideFile(name) for name in [options.chat_template] if name]
    named = partial(chat_settings, options.tokenizer, not template)
    method = FromJob(
        (Dependency(conversations.name),),
        lambda job: build_packed(packing, job.prepared, job),
        reads=("messages", "tools", "file", "record"),
        prepare=partial(_encoder, options),
        program=Program("tokenizer's template or settings", "chat_settings", named),
        checks=COMBINED_CHECKS,
    )
    return sequences_table(
        packing,
        method,
        options.model_dump(exclude={"tokenizer", "chat_template"}),
        description="One row per sequence of tokens, into which the records are packed.",
        version=1,
        storage=Storage(size_ratio=1),
        side_files=(SideFile(options.tokenizer, "tokenizer", BESIDE), *template),
    )
