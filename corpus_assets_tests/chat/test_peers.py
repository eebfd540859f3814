"""Real conversations and stock templates against `transformers`, and TRL's trainers on exports."""

import json
import math
import os
import re
from pathlib import Path

import huggingface_hub
import pytest

from corpus_assets import Corpus
from corpus_assets_tests.chat.beside_transformers import ask, run, tokenized, trained
from corpus_assets_tests.chat.made_up import (
    TOOLS,
    calling,
    chat_tokenizer,
    declare_chats,
    encoded,
    encoder_of,
    learnt,
    result,
    runs_with_loss,
    said,
    write_chats,
)

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG_FILE = "tokenizer_config.json"
ENDS = {"gemma3": "<end_of_turn>", "llama3": "<|eot_id|>", "llama3_1": "<|eot_id|>"}
THINKING = {"role": "assistant", "content": "Four.", "reasoning_content": "Two and two."}
ODD = [
    said("Two and two?", THINKING, "Again?", THINKING, system="Be brief."),
    said("Add.", calling(1, 2) | {"content": "So."}, result("1"), result("2"), "Done."),
    said(" spaces ", "\n\nline feeds first", "é😀", "😀"),
]


def from_sharegpt(record):
    def message(role, text):
        if role == "function_call":
            calls = [{"type": "function", "function": json.loads(text)}]
            return {"role": "assistant", "content": "", "tool_calls": calls}
        return {"role": {"human": "user", "gpt": "assistant"}.get(role, "tool"), "content": text}

    messages = [message(own["from"], own["value"]) for own in record["conversations"]]
    return {"messages": messages, "tools": json.loads(record["tools"]) or None}


def with_special_tokens(folder, added):
    """Save SmolLM2's tokenizer with the special tokens of other models too."""
    described = json.loads(
        Path(huggingface_hub.hf_hub_download(SMOLLM, "tokenizer.json")).read_text()
    )
    like, first = described["added_tokens"][0], len(described["model"]["vocab"])
    described["added_tokens"] += [
        like | {"id": n, "content": t} for n, t in enumerate(added, first)
    ]
    config = json.loads(Path(huggingface_hub.hf_hub_download(SMOLLM, CONFIG_FILE)).read_text())
    del config["added_tokens_decoder"]
    return saved(folder, described, config)


def saved(folder, described, config):
    (folder / "tokenizer.json").write_text(json.dumps(described))
    (folder / CONFIG_FILE).write_text(json.dumps(config))
    return json.dumps(described), config


@pytest.mark.peers
def test_a_tokenizer_like_llama_2s(tmp_path):
    """Its file puts a space after each special token, and `transformers` does not."""
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "F", "▁F", "<unk>", "<s>", "</s>"]
    described = json.loads(chat_tokenizer(pieces[-3:]))
    described["added_tokens"] = [t | {"id": t["id"] + 1} for t in described["added_tokens"]]
    model = {"vocab": {piece: id_ for id_, piece in enumerate(pieces)}, "merges": [["▁", "F"]]}
    described["model"] |= model | {"byte_fallback": True, "unk_token": "<unk>"}
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    back = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    steps = [{"type": "Prepend", "prepend": "▁"}, spaces]
    described |= {"pre_tokenizer": None, "normalizer": {"type": "Sequence", "normalizers": steps}}
    described["decoder"] = {"type": "Sequence", "decoders": [back, {"type": "ByteFallback"}]}
    config = {"tokenizer_class": "LlamaTokenizer", "bos_token": "<s>", "eos_token": "</s>"}
    template = (
        "{% for m in messages %}{{ '<s>[INST] ' + m.content + ' [/INST]' if m.role == 'user' "
        "else ' ' + m.content + ' </s>' }}{% endfor %}"
    )
    encoder = encoder_of(template, *saved(tmp_path, described, config))
    record = said("Two and two?", "Four.", "é?", "é")
    (((ids, _),),) = ask(tokenized, str(tmp_path), [template], [record])
    assert encoded(encoder, record).ids.tolist() == ids
    assert learnt(encoder, record) == [" Four. </s>", " é </s>"]


@pytest.mark.peers
@pytest.mark.parametrize(
    "added",
    [[], ["<start_of_turn>", "<end_of_turn>", "<|start_header_id|>", "<|eot_id|>"]],
    ids=["as it is", "with the templates' tokens"],
)
def test_ids_are_those_of_transformers_and_loss_is_on_the_answers(real_data, tmp_path, added):
    tokenizer, config = with_special_tokens(tmp_path, added)
    templates = {path.stem: path.read_text() for path in real_data.glob("chat/templates/*")}
    templates["its own"] = None
    given = json.loads((real_data / "chat/sharegpt_tools.json").read_text())[:30] + ODD
    given += map(json.loads, (real_data / "chat/messages.jsonl").read_text().splitlines()[:30])
    records = [from_sharegpt(own) if "conversations" in own else own for own in given]
    expected = ask(tokenized, str(tmp_path), list(templates.values()), records)
    assert len(templates) == 7
    for (name, template), theirs in zip(templates.items(), expected, strict=True):
        encoder, end = encoder_of(template, tokenizer, config), ENDS.get(name, "<|im_end|>")
        for record, plain, reference in zip(given, records, theirs, strict=True):
            ours = encoded(encoder, record)
            if isinstance(reference, str):
                assert ours.refusals == {0: ("template_error", reference)}
                continue
            assert ours.ids.tolist() == reference[0]
            runs = runs_with_loss(encoder.decode, ours.ids, ours.loss)
            answers = [own for own in plain["messages"] if own["role"] == "assistant"]
            for text, answer in zip(runs, answers, strict=True):
                assert_is_the_answer(text, answer, end, name)
            if reference[1]:  # Its marks also cover the line feeds around a turn.
                marked = runs_with_loss(encoder.decode, *reference)
                assert [text.strip() for text in runs] == [text.strip() for text in marked]


def assert_is_the_answer(text, answer, end, template):
    # Where the end is no token of its own, its last token may reach into what follows.
    words, found, rest = text.rpartition(end)
    assert (found, rest in ("", "<", "<|")) == (end, True)
    if template == "qwen3":
        words = re.sub(r"^<think>\n(Two and two\.)?\n</think>\n\n", "", words)
    if calls := answer.get("tool_calls"):
        writes_calls = template.startswith(("qwen", "llama3_1"))
        assert (json.dumps(calls[-1]["function"]["arguments"], ensure_ascii=False) in words) == (
            writes_calls
        )
        assert "tool_response" not in words
    else:
        assert words.strip() == answer["content"].strip()


def using(number, **more):
    """A call and its result, with the id that Mistral's templates insist on."""
    call, id_ = calling(number), f"call0000{number}"
    call["tool_calls"][0]["id"] = id_
    return call | {"content": "", **more}, result("given") | {"tool_call_id": id_, "name": "add"}


@pytest.mark.peers
def test_the_stock_templates_that_trl_has(tmp_path):
    """They include those of Cohere, DeepSeek, Gemma, GLM, gpt-oss, Llama, Mistral, Phi and Qwen."""
    paths = sorted(Path(os.environ["TRL_PACKAGES"]).glob("trl/chat_templates/*.jinja"))
    left_out = "_training|idefics|llava|smolvlm"  # those with marks, and those for pictures
    templates = {p.stem: p.read_text() for p in paths if not re.search(left_out, p.stem)}
    tags = re.findall(r"<[|\uff5c][^<>\s'\"]+>|\[/?[A-Z_]{4,}\]", "".join(templates.values()))
    described = json.loads(chat_tokenizer(sorted({"<s>", "</s>", *tags})))
    files = saved(tmp_path, described, {"bos_token": "<s>", "eos_token": "</s>"})
    thought = dict.fromkeys(["reasoning_content", "reasoning", "thinking"], "own1")
    schema = {"type": "object", "properties": {"n": {"type": "integer", "description": "N."}}}
    add = {"name": "add", "description": "Adds.", "parameters": schema | {"required": ["n"]}}
    records = [
        said("given", "own1", "given", "own2", system="given"),
        said(
            "given", "own1</think>own2", "given", {"role": "assistant", "content": "own3"} | thought
        ),
        said("given", *using(1, **thought), *using(2), "own2")
        | {"tools": [{"type": "function", "function": add}]},
    ]
    compared = 0
    expected = ask(tokenized, str(tmp_path), list(templates.values()), records)
    for (name, template), theirs in zip(templates.items(), expected, strict=True):
        encoder = encoder_of(template, *files)
        for record, reference in zip(records, theirs, strict=True):
            if not isinstance(reference, str):
                ours, compared = encoded(encoder, record), compared + 1
                assert ours.ids.tolist() == reference[0], name
                with_loss = "".join(runs_with_loss(encoder.decode, ours.ids, ours.loss))
                own = re.findall(r"own\d", encoder.decode(reference[0]))
                assert re.findall(r"own\d|given", with_loss) == own, name
    assert compared > 2.5 * len(templates) > 250


@pytest.mark.peers
def test_known_counts_of_real_files(project, real_data):
    qwen = {"chat_template": str(real_data / "chat/templates/qwen2_5.jinja")}
    for name, keys, expected in [
        ("alpaca.json", {}, (78_213, 58_081)),
        ("messages.jsonl", {}, (72_562, 54_795)),
        ("messages.jsonl", qwen, (72_762, 54_795)),
    ]:
        tokens = {"tokenizer": SMOLLM, "seq_length": 8192, **keys}
        project.declare(str(real_data / "chat" / name), {"lake": name}, kind="chat", tokens=tokens)
        project.rebuilt()
        counts = "sum(len(input_ids)), sum(list_sum(loss_mask::int[]))"
        assert project.rows(f"select {counts} from s.tokens") == [expected]


@pytest.mark.torch
def test_trl_trains_on_the_exports_and_the_example_on_the_loader(project):
    chats = [said(f"Say {n}.", f"{n}!") for n in range(40)]
    adding = said("Add.", calling(1), result("1"), "One.") | {"tools": TOOLS}
    write_chats(project, "s.jsonl", [adding, *chats])
    write_chats(project, "p.jsonl", [{"prompt": "Hi.", "chosen": "Hello.", "rejected": "No."}] * 2)
    tokens = {"tokenizer": "model", "seq_length": 128}
    declare_chats(project, s={"path": "s.jsonl", "tokens": tokens}, p={"path": "p.jsonl"})
    project.rebuilt()
    exports = {"tokens": "s.tokens", "conversations": "s.conversations", "pairs": "p.conversations"}
    for folder, table in exports.items():
        assert project.corpus("export", table, folder, "--format", "trl").code == 0

    found, decode = ask(trained), encoder_of(None).decode
    assert [math.isfinite(own["loss"]) and own["loss"] > 0 for own in found.values()] == [True] * 3
    ours = next(iter(Corpus().loader("s.tokens", 1, order="stored")))
    for key in ("input_ids", "labels", "position_ids"):
        assert found["tokens"][key] == [ours[key][ours["input_ids_valid"]].tolist()]
    assert decode(found["conversations"]["input_ids"][0]) == decode(
        encoded(encoder_of(None), adding).ids.tolist()
    )
    pair = zip(found["pairs"]["input_ids"], found["pairs"]["completion_mask"], strict=True)
    assert [runs_with_loss(decode, *own) for own in pair] == [["Hello.<|end|>\n"], ["No.<|end|>\n"]]

    assert found["tokens"]["attends across"] == [False, True]

    example = Path(__file__).parents[2] / "examples/fine_tune.py"
    printed = run(example, "s.tokens", "--model=model", "--learning-rate=0.003", "--save=tuned")
    assert Path("tuned/model.safetensors").exists()
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert len(losses) == 5
    assert losses[-1] < 0.5 * losses[0]
