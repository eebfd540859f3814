"""Conversations, templates of several families, and tokenizers that need no download."""

import json

import pyarrow as pa
import tomlkit

from corpus_assets.chat.encoder import ChatEncoder
from corpus_assets.chat.options import ChatTokensOptions
from corpus_assets.chat.rows import rows_of
from corpus_assets.spec.methods import TokenizerFiles
from corpus_assets_tests.web.pages import byte_tokenizer

CALLS = "{% for c in m.tool_calls or [] %}<call>{{ c.function | tojson }}</call>{% endfor %}"
ASKING = "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
CHATML = (
    "{% if tools %}<|start|>system\n{{ tools | tojson }}<|end|>\n{% endif %}"
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}CALLS<|end|>\n{% endfor %}"
).replace("CALLS", CALLS) + ASKING
SPECIAL = ["<|start|>", "<|end|>", "<s>", "</s>"]
START, END = 258, 259
CONFIG = {
    "bos_token": "<s>",
    "eos_token": {"__type": "AddedToken", "content": "</s>"},
    "chat_template": CHATML,
}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds <|end|>."}}]


def chat_tokenizer(special=SPECIAL):
    """Ids are bytes, but for the special tokens, two line feeds together, and " A"."""
    described = json.loads(byte_tokenizer())
    described["model"]["vocab"] |= {"ĊĊ": 256, "ĠA": 257}
    described["model"]["merges"] = [["Ċ", "Ċ"], ["Ġ", "A"]]
    (like,) = described["added_tokens"]
    numbered = enumerate(special, START)
    described["added_tokens"] = [like | {"id": id_, "content": text} for id_, text in numbered]
    return json.dumps(described)


def said(*texts, system=None):
    """The user and the assistant take turns. A dict is a whole message."""
    messages = []
    for own in texts:
        role = "assistant" if messages and messages[-1]["role"] != "assistant" else "user"
        messages.append(own if isinstance(own, dict) else {"role": role, "content": own})
    return {"messages": [{"role": "system", "content": system}] * bool(system) + messages}


def calling(*numbers):
    functions = ({"name": "add", "arguments": {"n": number}} for number in numbers)
    calls = [{"type": "function", "function": function} for function in functions]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(text):
    return {"role": "tool", "content": text}


def encoder_of(template, tokenizer=None, config=CONFIG, **options):
    beside = {"tokenizer_config.json": json.dumps(config).encode()}
    supplied = {"t": TokenizerFiles((tokenizer or chat_tokenizer()).encode(), None, beside)}
    named = {"chat_template": "t.jinja"} if template else {}
    supplied["t.jinja"] = (template or "").encode()
    return ChatEncoder(ChatTokensOptions(tokenizer="t", **named, **options), supplied)


def encoded(encoder, *records):
    rows, refusals = rows_of(records, dict)
    assert refusals == {}
    rows = rows.append_column("file", pa.repeat("in.jsonl", len(rows)))
    return encoder.encode(rows.to_batches()[0])


def runs_with_loss(decode, ids, loss):
    flags = [False, *map(bool, loss), False]
    edges = [place for place in range(len(ids) + 1) if flags[place] != flags[place + 1]]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [decode([int(token) for token in ids[start:end]]) for start, end in spans]


def learnt(encoder, record):
    """The stretches of a conversation that have loss."""
    found = encoded(encoder, record)
    assert found.refusals == {}
    return runs_with_loss(encoder.decode, found.ids, found.loss)


def write_chats(project, name, records):
    project.write(name, "".join(json.dumps(record) + "\n" for record in records))


def declare_chats(project, more="", **sources):
    project.write("model/tokenizer.json", chat_tokenizer())
    project.write("model/tokenizer_config.json", json.dumps(CONFIG))
    kinds = {name: {} if "from" in own else {"kind": "chat"} for name, own in sources.items()}
    sources = {name: kinds[name] | own for name, own in sources.items()}
    project.write("corpus.toml", tomlkit.dumps({"sources": sources}) + more)
