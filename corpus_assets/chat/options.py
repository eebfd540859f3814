"""Check the keys that sources of conversations add to corpus.toml."""

from typing import Literal

from corpus_assets.spec.options import ReadingOptions, Section, Text
from corpus_assets.text.options import DedupOptions, TokenizerOptions


class ChatTokensOptions(TokenizerOptions):
    """Hold the keys of `[tokens]`: the template, what has loss, and how rows are filled."""

    chat_template: Text | None = None
    train_on: Literal["assistant", "last", "all"] = "assistant"
    pack: Literal["best_fit", "none"] = "best_fit"
    too_long: Literal["drop", "cut"] = "drop"


class ConversationOptions(Section):
    """Hold the stages that any source of conversations can have."""

    dedup: DedupOptions | None = None
    tokens: ChatTokensOptions | None = None


class ChatOptions(ReadingOptions, ConversationOptions):
    """Hold the key that says where a JSON file has its records."""

    field: Text | None = None
