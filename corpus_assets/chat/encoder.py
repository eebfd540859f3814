"""Turn conversations into tokens, with a flag for each that says whether it has loss."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from corpus_assets.chat.masks import Rendered, Renderer, rewritten
from corpus_assets.chat.messages import Message, messages_of
from corpus_assets.chat.options import ChatTokensOptions
from corpus_assets.chat.places import TokenPlaces, any_of
from corpus_assets.chat.template import ChatTemplate, TemplateFailedError
from corpus_assets.chat.tokenizer_files import (
    DEFAULT,
    WITH_TOOLS,
    as_transformers_loads,
    named_tokens,
    own_templates,
    template_text,
)
from corpus_assets.chat.turns import TurnNotFoundError
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.sequences.encoder import Encoded
from corpus_assets.text.tokens.tokenizer import TokenizerFile
from corpus_assets.util.arrays import Array
from corpus_assets.util.messages import shortened
from corpus_assets.util.processes import made_once, offloaded

_AT_ONCE, _LONGEST_DETAIL = 1024, 500
_NOTHING_TO_LEARN = ("nothing_to_learn", "the template gives it no token with loss")


class ChatEncoder:
    """A chat encoder gives the ids of `apply_chat_template`, and finds the assistant's tokens."""

    def __init__(self, options: ChatTokensOptions, supplied: Mapping[str, Any]) -> None:
        self._recipe, files = made_once(ChatEncoder, options, supplied), supplied[options.tokenizer]
        adjust = partial(as_transformers_loads, files.beside)
        self._file = file = TokenizerFile(options.tokenizer, files, True, adjust)
        self.dtype, self._breaker = file.dtype, uuid4().hex
        self._special = any_of(file.special)
        self._plain = TokenPlaces(file.tokenizer, file.anchors)
        self._name = options.chat_template or f"the chat template of {options.tokenizer}"
        if name := options.chat_template:
            sources = {DEFAULT: template_text(name, supplied[name])}
        elif DEFAULT not in (sources := own_templates(file.beside)):
            raise ConfigError(
                f"{options.tokenizer} comes with no chat template. Set `chat_template` to a file "
                "that holds one."
            )
        variables = self._variables(options, "".join(sources.values()))
        try:
            templates = {k: ChatTemplate(v, variables, uuid4().hex) for k, v in sources.items()}
            self._renderers = {
                key: Renderer(template, options.train_on, file.special, self._breaker)
                for key, template in templates.items()
            }
        except ConfigError as error:
            raise ConfigError(f"{self._name} {error}") from None
        used = {f"{key}_token": key for key in ("bos", "eos") if f"{key}_token" in sources[DEFAULT]}
        self.choices = {key: variables.get(name) or None for name, key in used.items()}
        if turns := self._renderers[DEFAULT].turns:
            self.choices["end_of_turn"] = turns.ending
        self.choices["train_on"] = options.train_on

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def _variables(self, options: ChatTokensOptions, source: str) -> dict[str, str]:
        """Give the template its named tokens. It writes them itself, so none is added."""
        file, variables = self._file, named_tokens(self._file.beside)
        if options.bos is not None and options.bos is not True:
            variables["bos_token"] = file.text_of(file.start(options.bos))
        elif "bos_token" not in variables and (start := file.start(options.bos)) is not None:
            variables["bos_token"] = file.text_of(start)
        is_lacking = "eos_token" not in variables and re.search(r"\beos_token\b", source)
        if options.eos is not True or is_lacking:
            variables["eos_token"] = file.text_of(file.end(options.eos))
        return variables

    @cached_property
    def _hidden(self) -> TokenPlaces:
        """Give the tokenizer that knows special tokens only by names with a prefix."""
        special = {self._file.prefix + text: id_ for text, id_ in self._file.anchors.items()}
        return TokenPlaces(self._file.with_hidden_special_tokens(), special)

    def decode(self, ids: list[int]) -> str:
        return self._plain.tokenizer.decode(ids)

    def encode(self, records: pa.RecordBatch) -> Encoded:
        """Encode rows that have `messages`, `tools`, `file` and `record`."""
        slices = (records.slice(first, _AT_ONCE) for first in range(0, len(records), _AT_ONCE))
        found = offloaded(partial(self._encode, some) for some in slices)
        return Encoded.joined(found, self.dtype, has_mask=True)

    def _encode(self, records: pa.RecordBatch) -> Encoded:
        ids, flags = [np.zeros(0, self.dtype)], [np.zeros(0, np.bool_)]
        lengths, refusals, doubts = np.zeros(len(records), np.int64), {}, Counter[str]()
        pairs = zip(messages_of(records["messages"]), records["tools"].to_pylist(), strict=True)
        for place, (messages, tools) in enumerate(pairs):
            try:
                own, loss = self._tokens(messages, tools, doubts)
            except TemplateFailedError as error:
                refusals[place] = "template_error", shortened(str(error), _LONGEST_DETAIL)
                continue
            except TurnNotFoundError as error:
                raise DataError(
                    f"record {records['record'][place]} of {records['file'][place]}: in the "
                    f"text that {self._name} gives, {error} cannot be found, and a mask is "
                    "never guessed. Put {% generation %} and {% endgeneration %} around each "
                    "of the assistant's turns in the template, or leave the record out."
                ) from None
            if loss is None:
                refusals[place] = _NOTHING_TO_LEARN
            else:
                lengths[place] = len(own)
                ids.append(own.astype(self.dtype))
                flags.append(loss)
        return Encoded(np.concatenate(ids), lengths, np.concatenate(flags), refusals, doubts)

    def _tokens(
        self, messages: list[Message], tools: str | None, doubts: Counter[str]
    ) -> tuple[Array, Array | None]:
        """Return a conversation's ids and their flags, or None for those if none has loss."""
        renderer = (tools and self._renderers.get(WITH_TOOLS)) or self._renderers[DEFAULT]
        rendered, places = renderer.render(messages, tools), self._plain
        for doubt in renderer.doubts(messages):
            doubts[doubt] += 1
        if rendered.is_broken:
            rendered, places = self._mended(rendered)
        ids = self._file.encoded(places.tokenizer, [rendered.text])[0]
        spans = [(start, end) for start, end in rendered.spans if start < end]
        if not (spans and len(ids)):
            return ids, None
        loss = np.zeros(len(ids), np.bool_)
        is_whole = spans == [(0, len(rendered.text))]
        for start, end in [(0, len(ids))] if is_whole else places.spans(rendered.text, ids, spans):
            loss[start:end] = True
        return ids, loss

    def _mended(self, rendered: Rendered) -> tuple[Rendered, TokenPlaces]:
        """Take the breaker out, in such a way that a special token in a message stays text."""
        plain = rewritten(rendered, lambda text: text.replace(self._breaker, ""))
        if self._special.findall(plain.text) == self._special.findall(rendered.text):
            return plain, self._plain

        def renamed(text: str) -> str:
            return self._special.sub(rf"{self._file.prefix}\g<0>", text).replace(self._breaker, "")

        return rewritten(rendered, renamed), self._hidden
