"""Every layout of conversations gives the same rows, and what is no conversation is rejected."""

import io
import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.chat.recognition import holds_conversations, suggest_keys
from corpus_assets.util.streams import Stream
from corpus_assets_tests.chat.made_up import TOOLS, calling, result, said
from corpus_assets_tests.project import read_all, read_stream

SYSTEM, FIRST, ONE, SECOND, TWO = said("a", "b", "c\n\nd", "e", system="s")["messages"]
OTHER = {"role": "assistant", "content": "no"}
SHAREGPT = [
    {"from": ["human", "gpt"][n % 2], "value": v} for n, v in enumerate(["a", "b", "c\n\nd"])
]
PARTS = [{"type": "text", "text": "c\n\n"}, {"type": "text", "text": "d"}]
ALPACA = {"system": "s", "history": [["a", "b"]], "instruction": "c", "input": "d"}
PROMPT = [SYSTEM, FIRST, ONE, SECOND]
LAYOUTS = [
    {"messages": [*PROMPT, TWO]},
    {"messages": [SYSTEM, FIRST, ONE, SECOND | {"content": PARTS}, TWO], "tools": "[]"},
    {"messages": json.dumps([*PROMPT, TWO])},
    {"messages": [json.dumps(own) for own in (*PROMPT, TWO)]},
    {"system": "s", "conversations": [*SHAREGPT, {"from": "GPT", "value": "e"}], "tools": ""},
    ALPACA | {"output": "e"},
    {"prompt": PROMPT, "completion": [TWO]},
    {"prompt": PROMPT, "completion": "e"},
    ALPACA | {"instruction": "c\n\nd", "input": math.nan, "output": "e", "tools": math.nan},
]
PAIRS = [
    {"prompt": PROMPT, "chosen": [TWO], "rejected": [OTHER]},
    {"prompt": PROMPT, "chosen": "e", "rejected": "no"},
    ALPACA | {"instruction": None, "input": "c\n\nd", "chosen": "e", "rejected": "no"},
    {"chosen": [*PROMPT, TWO], "rejected": [*PROMPT, OTHER]},
    {"prompt": "c", "chosen": [*PROMPT, TWO], "rejected": [*PROMPT, OTHER]},
    {"messages": [*PROMPT, TWO], "chosen": [*PROMPT, TWO], "rejected": [*PROMPT, OTHER]},
    {"messages": [*PROMPT, TWO], "chosen": "e", "rejected": "no"},
    {"messages": [*PROMPT, TWO], "rejected": [OTHER]},
    {"system": "s", "conversations": SHAREGPT, "chosen": TWO, "rejected": OTHER},
    ALPACA | {"chosen": "e", "rejected": "no"},
    {
        "system": "s",
        "chosen": "\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nd\n\nAssistant: e",
        "rejected": "\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nd\n\nAssistant: no",
    },
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_parquet(records):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO())
    return file


def brief(messages):
    return messages and [{k: v for k, v in m.items() if v is not None} for m in messages]


@pytest.mark.parametrize(("records", "rejected"), [(LAYOUTS, None), (PAIRS, [OTHER])])
def test_all_layouts_give_one_conversation_with_one_id(records, rejected):
    rows, rejects = read_all("chat", lines(records))
    assert rejects == []
    for row in rows:
        assert (brief(row["messages"]), brief(row["rejected"])) == ([*PROMPT, TWO], rejected)
        assert (row["doc_id"], row["tools"], row["meta"]) == (rows[0]["doc_id"], None, None)
    assert all(holds_conversations(lines([record]).encode(), None) for record in records)


def test_ids_stay_as_they_are_and_cover_all_that_is_trained_on():
    thinking = said("a", {"role": "assistant", "content": "b", "reasoning_content": "r"})
    records = [said("a", "b"), said("a", "b") | {"tools": TOOLS}, thinking, PAIRS[0], LAYOUTS[0]]
    rows, _ = read_all("chat", lines([*records, said("a", calling(1)), said("a", calling(2))]))
    assert len({row["doc_id"] for row in rows}) == 7
    assert rows[0]["doc_id"] == 2102300530325130385


def test_a_second_system_prompt_is_kept_in_meta():
    rows, _ = read_all("chat", lines(LAYOUTS[0] | {"system": text} for text in "st"))
    assert [row["meta"] for row in rows] == [None, '{"system": "t"}']


def test_calls_are_the_same_in_every_form():
    spelt = {"function": {"name": "add", "arguments": '{"n": 1}'}}
    short = {"name": "add", "args": {"n": 1}}
    sharegpt = [
        {"from": "human", "value": "a"},
        {"from": "function_call", "value": '{"name": "add", "arguments": {"n": 1}}'},
        {"from": "observation", "value": '{"sum": 1}'},
    ]
    records = [
        said("a", calling(1), result({"sum": 1})) | {"tools": TOOLS},
        said("a", calling() | {"tool_calls": [spelt]}, result('{"sum": 1}')) | {"tools": TOOLS},
        {"conversations": sharegpt, "tools": json.dumps(TOOLS)},
        said("a", calling() | {"tool_calls": [short]}, result({"sum": 1})) | {"tools": TOOLS},
    ]
    rows, _ = read_all("chat", lines(records))
    assert [row["doc_id"] for row in rows] == [rows[0]["doc_id"]] * 4
    assert rows[0]["messages"][1]["tool_calls"] == [
        {"name": "add", "arguments": '{"n": 1}', "id": None}
    ]
    assert json.loads(rows[0]["tools"]) == TOOLS


def test_json_arrays_and_parquet_give_the_rows_of_json_lines():
    other = {"function": {"name": "say", "arguments": {"word": "é"}}}
    asking = [calling(1), calling() | {"tool_calls": [other]}, "b"]
    records = [said("a", own) | {"score": 1} for own in asking]
    expected = read_all("chat", lines(records))
    assert expected[0][0]["meta"] == '{"score": 1}'
    for content, field in [(records, None), ({"v": 1, "data": records}, "data")]:
        for encoding in ("utf-8-sig", "utf-16"):
            saved = json.dumps(content, indent=1, ensure_ascii=False).encode(encoding)
            assert holds_conversations(saved, None)
            assert dict(s[:2] for s in suggest_keys(saved, None)).get("field") == field
            assert read_all("chat", saved, field=field) == expected
    stream = Stream([])
    stream.file = as_parquet(records)
    assert holds_conversations(b"PAR1", stream.file)
    assert read_stream("chat", stream) == expected


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (said("a", {"role": "narrator", "content": "b"}), "unknown_role"),
        (said({"role": "user", "content": [{"type": "image_url"}]}, "b"), "not_text"),
        (said("<image>", "b") | {"images": ["cat.png"]}, "not_text"),
        (said("a"), "no_answer"),
        (said("a", " "), "no_answer"),
        (said("a", TWO | {"weight": 0}), "no_answer"),
        ({"instruction": "a", "output": None}, "no_answer"),
        ({"prompt": "a", "chosen": "b"}, "no_answer"),
        ({"chosen": [FIRST, ONE], "rejected": [SECOND, ONE]}, "bad_pair"),
        ({"chosen": "b", "rejected": "c"}, "bad_pair"),
        ({"messages": ["a", "b"]}, "bad_message"),
        ({"messages": 5}, "bad_message"),
        (said("a", {"role": "assistant", "text": "b"}), "bad_message"),
        ({"instruction": "a", "output": "b", "history": ["c"]}, "bad_message"),
        (said("a", {"from": "function_call", "value": "add(1)"}), "bad_tool_call"),
        (said("a", "b") | {"tools": "add"}, "bad_tools"),
        ({"text": "a"}, "unknown_layout"),
        ("a", "bad_json"),
    ],
)
def test_what_cannot_be_trained_on_is_rejected(record, reason):
    rows, rejects = read_all("chat", lines([said("a", "b"), record, said("c", "d")]))
    assert ([row["record"] for row in rows], rejects) == ([1, 3], [(2, reason)])


def test_broken_bytes_cost_only_their_record():
    deep = b'{"messages": ' + b"[" * 100_000 + b"\n"
    half = json.dumps({"prompt": "a\ud83d", "completion": 42, "note": "\ud83d"}).encode()
    rows, rejects = read_all("chat", b'{"prompt": "\xff"}\n{"prompt"\n' + deep + half)
    assert rejects == [(1, "bad_encoding"), (2, "bad_json"), (3, "bad_json")]
    assert [message["content"] for message in rows[0]["messages"]] == ["a\ufffd", "42"]


@pytest.mark.parametrize(
    "records",
    [
        [{"text": "a", "prompt": "b"}],
        [{"text": "a", "messages": 3, "chosen": True}],
        [{"question": "a", "answer": "b"}],
        [{"text": "a", "examples": [said("a", "b")]}] * 2,
    ],
)
def test_other_records_are_left_to_other_kinds(records):
    assert not holds_conversations(lines(records).encode(), None)
    assert not holds_conversations(b"PAR1", as_parquet(records))
