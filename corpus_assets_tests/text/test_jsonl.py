import gzip
import json
import random
import re

import pytest

from corpus_assets import DataError
from corpus_assets_tests.project import read_all

CHARACTERS = ['"', "\\", "/", "\n", "\t", "\x01", "a", "word ", "é", "\u2028", "🙂", "{", "]", ","]


def random_value(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 5)
    if kind < 3:
        return "".join(rng.choices(CHARACTERS, k=rng.randrange(12)))
    if kind < 5:
        return rng.choice([None, True, False, 0, -12, 1.5e-9, 1e22, float("inf")])
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if kind == 5 else {f"k{index}é": item for index, item in enumerate(items)}


def random_record(rng):
    keys = rng.sample(["url", "timestamp", "id", "", "texts", 'a"b'], rng.randrange(5))
    keys.insert(rng.randint(0, len(keys)), "text")
    record = {key: random_value(rng) for key in keys}
    return record | {"text": str(record["text"])}


def as_json(rng, record):
    separators = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    return json.dumps(record, ensure_ascii=rng.random() < 0.5, separators=separators)


def assert_row(row, record):
    others = {
        key: value for key, value in record.items() if key not in ("text", "url", "timestamp")
    }
    assert row["text"] == re.sub("[\ud800-\udfff]", "\ufffd", record["text"])
    assert (row["meta"] and json.loads(row["meta"])) == (others or None)
    for key in ("url", "timestamp"):
        given = record.get(key)
        if isinstance(given, str):
            assert row[key] == re.sub("[\ud800-\udfff]", "\ufffd", given)
        else:
            assert (row[key] and json.loads(row[key])) == given


@pytest.mark.parametrize("size", [50, 1 << 20])
def test_damaged_lines_are_refused_exactly_when_pythons_json_refuses_them(block_bytes, size):
    block_bytes(size)
    rng, lines = random.Random(size), []
    for _ in range(600 if size == 50 else 20_000):
        line = bytearray(as_json(rng, random_record(rng)).encode())
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(line))
            line[place : place + rng.randrange(3)] = bytes(
                rng.choices(b'{}[]",:\\u0e-.1 \x01\xff', k=rng.randrange(2))
            )
        lines.append(bytes(line))
    rows, rejects = read_all("jsonl", b'{"text": ""}\n' + b"\n \r\n".join(lines))
    kept, reasons = {row["record"]: row for row in rows}, dict(rejects)
    for number, line in enumerate(lines, 2):
        try:
            record = json.loads(line.decode())
        except ValueError:
            is_utf8 = line.decode(errors="ignore").encode() == line
            assert reasons[number] == ("bad_json" if is_utf8 else "bad_encoding"), line
            continue
        if isinstance(record, dict) and isinstance(record.get("text"), str):
            assert_row(kept[number], record)
        else:
            assert reasons[number] == "missing_text", line
    assert set(reasons.values()) == {"bad_json", "bad_encoding", "missing_text"}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("size", [1, 300, 1 << 20])
def test_one_json_array_gives_the_rows_of_its_elements(block_bytes, indent, size):
    block_bytes(size)
    rng = random.Random(0)
    records = [random_record(rng) for _ in range(200)]
    rows, rejects = read_all("jsonl", json.dumps([*records, 3, [], {}], indent=indent))
    assert rejects == [(number, "missing_text") for number in (201, 202, 203)]
    for row, record in zip(rows, records, strict=True):
        assert_row(row, record)


@pytest.mark.parametrize(("indent", "between"), [(0, "\n"), (2, ""), (2, ",\r\n"), ("\t", "\n\n")])
@pytest.mark.parametrize("size", [1, 300, 1 << 20])
def test_indented_objects_give_the_rows_of_lines(block_bytes, indent, between, size):
    block_bytes(size)
    rng = random.Random(1)
    records = [random_record(rng) for _ in range(200)]
    rows, rejects = read_all("jsonl", between.join(json.dumps(r, indent=indent) for r in records))
    assert rejects == []
    for row, record in zip(rows, records, strict=True):
        assert_row(row, record)


def test_a_broken_indented_object_costs_no_other():
    first, broken, last = (json.dumps({"text": t, "n": [1, {}]}, indent=2) for t in "abc")
    for length in range(3, len(broken)):
        rows, rejects = read_all("jsonl", "\n".join([first, broken[:length], last, last[:-1]]))
        assert [row["text"] for row in rows] == ["a", "c"]
        assert rejects == [(2, "bad_json"), (4, "bad_json")]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("size", [1, 300, 1 << 20])
def test_records_under_a_key(block_bytes, indent, size):
    block_bytes(size)
    rng = random.Random(2)
    records = [random_record(rng) for _ in range(100)]
    pages = [
        {"name": "dáta", "meta": {"dáta": [{"text": "inner"}]}, "dáta": part, "rest": records}
        for part in (records[:60], [], records[60:])
    ]
    content = "\n".join(json.dumps(page, indent=indent) for page in pages)
    rows, rejects = read_all("jsonl", content, field="dáta", max_record_bytes=5000)
    assert rejects == []
    for row, record in zip(rows, records, strict=True):
        assert_row(row, record)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"rows": [{"text": "a"}]}', "has no key 'data'"),
        ('{"data": [{"text": "a"}]} {}', "has no key 'data'"),
        ('{"data": {"text": "a"}}', "holds no list"),
        ('[{"data": []}]', "is no JSON object"),
        ('{"data": [{"text": "a"}]', "cut off"),
        ('{"data": [{"text": "a', "cut off"),
    ],
)
def test_a_wrong_field_fails(content, message):
    with pytest.raises(DataError, match=message):
        read_all("jsonl", content, field="data")


def test_an_array_that_is_cut_off_fails():
    whole = '[{"text": "a\\"]"}, {"text": "b"}]'
    for length in range(2, len(whole)):
        with pytest.raises(DataError, match="never closed"):
            read_all("jsonl", whole[:length])


def test_text_field_and_deep_nesting():
    deep = '{"body": "b", "x": %s}' % ("[" * 5000 + "]" * 5000)
    rows, rejects = read_all("jsonl", f'{{"body": "a", "text": 1}}\n{deep}', text_field="body")
    assert [(row["text"], row["meta"]) for row in rows] == [("a", '{"text": 1}')]
    assert rejects == [(2, "bad_json")]


def test_real_pages_equal_pythons_json(real_data, project):
    project.declare(str(real_data / "web"), kind="jsonl", shards=1)
    project.rebuilt(jobs=2)
    rows, records = project.records("from s.documents"), []
    for name in project.listing().partitions["00000"].files:
        with (gzip.open if name.endswith(".gz") else open)(name, "rb") as file:
            records += [json.loads(line) for line in file if line.strip()]
    assert sum("/en/" in row["file"] for row in rows) == 1200
    for row, record in zip(rows, records, strict=True):
        assert_row(row, record)
