"""`[tokens]`, with tokenizers whose ids are the text's bytes."""

import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets import Corpus
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.sequences import packing as token_packing
from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.faults.test_resume import crash_after
from corpus_assets_tests.pipeline.test_checks import failed_checks
from corpus_assets_tests.web.pages import byte_tokenizer, declare_all, page, write_pages

END = 256
PIECES = ["</s>", "<unk>", *"a</s>"]
IDS = {piece: number for number, piece in enumerate(PIECES)}


def declare(project, texts, described=None, source=None, **tokens):
    write_pages(project, "in.jsonl", texts)
    project.write("t.json", described or byte_tokenizer())
    tokens = {"tokenizer": "t.json", "seq_length": 8, **tokens}
    project.declare("in.jsonl", kind="jsonl", tokens=tokens, **source or {})


def packed_in_python(texts, length):
    ids = [token for text in texts for token in (*text.encode(), END)]
    starts = {0} | {place + 1 for place, token in enumerate(ids) if token == END}
    return [
        (
            ids[first : first + length],
            [n for n in range(min(length, len(ids) - first)) if first + n in starts],
            len(ids) - first < length,
        )
        for first in range(0, len(ids), length)
    ]


def stored(project, split="train"):
    columns = "input_ids, document_starts, is_short"
    return project.rows(f"select {columns} from s.tokens where split = '{split}'")


def texts_of_all_lengths():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ab é😀\n", k=rng.randrange(30))) for _ in range(300)]
    return [*texts, "", "spelt out: <|endoftext|>"]


@pytest.mark.slow
@pytest.mark.parametrize("length", [1, 7, 1000, 100_000])
def test_packing_runs_on_through_the_parts_of_each_split(project, monkeypatch, length):
    shrink(monkeypatch, rows=11)
    monkeypatch.setattr(token_packing, "_TOKENS_PER_GROUP", 50)
    declare(project, texts_of_all_lengths(), source={"holdout": {"test": 0.2}}, seq_length=length)
    project.rebuilt(jobs=2)
    for split in ("train", "test"):
        texts = project.column(f"select text from s.documents where split = '{split}'")
        assert stored(project, split) == packed_in_python(texts, length)
        assert_knows_its_documents(project, split, length)


def assert_knows_its_documents(project, split, length, ending=1):
    documents = enumerate(project.rows("select text, split from s.documents"))
    sizes = {row: len(text.encode()) + ending for row, (text, own) in documents if own == split}
    owners = [row for row, size in sizes.items() for _ in range(size)]
    assert project.column(f"select upstream_rows from s.tokens where split = '{split}'") == [
        sorted({*owners[first : first + length]}) for first in range(0, len(owners), length)
    ]


def test_upstream_rows_come_only_on_request_and_reach_users_tables(project):
    declare(project, ["abcdefghij", "", "k"], eos=False)
    with open("corpus.toml", "a") as config:
        config.write('[tables.s.mine]\nsql = "select * from s.tokens"\n')
    project.rebuilt()
    assert_knows_its_documents(project, "train", 8, ending=0)
    states = {}
    for table in ("s.tokens", "s.mine"):
        assert "upstream_rows" not in next(iter(Corpus().loader(table)))
        (batch,) = Corpus().loader(table, order="stored", columns=["upstream_rows"])
        assert [rows.tolist() for rows in batch["upstream_rows"]] == [[0], [0, 2]]
        states[table] = Corpus().loader(table).state_dict()

    write_pages(project, "in.jsonl", ["", "", "abcdefghij", "k"])
    project.rebuilt()
    assert project.column("select upstream_rows from s.mine") == [[2], [2, 3]]
    for table, state in states.items():
        assert len(Corpus().loader(table, 1, state=state)) == 2


def test_a_resumed_build_keeps_the_rest_of_its_last_part(project, monkeypatch):
    shrink(monkeypatch, rows=50)
    declare(project, texts := texts_of_all_lengths(), seq_length=97)
    assert project.corpus("build", "s.documents").code == 0
    crash_after(project, steps=3)
    ran = project.corpus("build")
    assert "resuming after" in ran.err
    assert stored(project) == packed_in_python(texts, 97)
    assert_knows_its_documents(project, "train", 97)


@pytest.mark.parametrize(
    ("tokenizer", "eos", "kind", "last"),
    [
        (byte_tokenizer(end=None), 0, pa.uint8(), 0),
        (byte_tokenizer(end=None), False, pa.uint8(), ord("b")),
        (byte_tokenizer(spare=65_279), True, pa.uint16(), 65_535),
        (byte_tokenizer(spare=65_280, end="<stop>"), "<stop>", pa.int32(), 65_536),
    ],
    ids=["an id", "none", "largest of 16 bits", "named"],
)
def test_ids_have_the_smallest_type_that_fits(project, tokenizer, eos, kind, last):
    declare(project, ["", "ab"], tokenizer, eos=eos)
    project.rebuilt()
    (path,) = project.parquet_files("tokens")
    assert pq.read_schema(path).field("input_ids").type.value_type == kind
    (batch,) = Corpus().loader("s.tokens")
    assert batch["input_ids"][batch["input_ids_valid"]][-1] == last


@pytest.mark.parametrize("column", ["input_ids", "document_starts"])
def test_the_count_check_misses_no_token_and_no_document(project, column):
    declare(project, ["abcdefghij", "k"])
    project.rebuilt()
    (path,) = project.parquet_files("tokens")
    schema, rows = pq.read_schema(path), pq.ParquetFile(path).read().to_pylist()
    for lost, failed in [(0, set()), (1, {"counts"})]:
        rows[-1][column] = rows[-1][column][lost:]
        pq.write_table(pa.Table.from_pylist(rows, schema), path)
        assert failed_checks(project, "tokens") == {"checksums", *failed}


def test_the_loader_gives_rectangles_and_segments(project):
    declare(project, ["ab", "cdefgh", "i"])
    project.rebuilt()
    (batch,) = Corpus().loader("s.tokens", order="stored")
    assert batch["input_ids"].dtype == np.int32
    assert batch["input_ids"].tolist() == [
        [*b"ab", END, *b"cdefg"],
        [*b"h", END, *b"i", END, 0, 0, 0, 0],
    ]
    assert batch["segment_ids"].tolist() == [[1, 1, 1, 2, 2, 2, 2, 2], [1, 1, 2, 2, 0, 0, 0, 0]]
    assert (batch["input_ids_valid"] == (batch["segment_ids"] > 0)).all()
    (whole,) = Corpus().loader("s.tokens", columns=["input_ids"], where="not is_short")
    assert whole["input_ids"].shape == (1, 8)
    assert [len(row["input_ids"]) for row in Corpus().dataset("s.tokens")] == [8, 4]


def test_each_stage_reads_the_one_before_it(project):
    source = {"clean": {}, "dedup": {}, "words": {}}
    declare(project, [f"Menu\n{page(0)}", "Dropped.", page(0), page(1)], source=source)
    project.rebuilt()
    assert stored(project) == packed_in_python([page(0), page(1)], 8)
    assert project.column("select sum(count) from s.vocabulary") == [176]


def test_the_tokenizers_content_is_fingerprinted_and_not_its_name(project):
    declare(project, ["ab"])
    project.rebuilt()
    project.write("model/tokenizer.json", byte_tokenizer())
    project.declare("in.jsonl", kind="jsonl", tokens={"tokenizer": "model", "seq_length": 8})
    assert project.rebuilt() == []
    project.write("model/tokenizer.json", byte_tokenizer(spare=1))
    assert project.rebuilt() == ["s.tokens in.jsonl"]


def test_different_tokenizers_are_never_mixed(project):
    write_pages(project, "in/a", ["ab"])
    write_pages(project, "in/b", ["cd"])
    project.write("one.json", byte_tokenizer())
    project.write("two.json", byte_tokenizer())
    s, t = ({"path": "in/*", "tokens": {"tokenizer": name}} for name in ("one.json", "two.json"))
    declare_all(project, {"both": {"tables": {"s.tokens": 1, "t.tokens": 1}}}, s=s, t=t)
    project.rebuilt()
    assert next(iter(Corpus().loader("both")))["input_ids"].shape == (4, 2048)

    project.write("two.json", byte_tokenizer(spare=70_000))
    ran = project.corpus("build")
    assert ran.code == 2
    assert "mixes different tokenizers" in ran.err
    assert project.attempt("tokens", source="t") is None
    with pytest.raises(DataError, match=r"t\.tokens a and t\.tokens b were made by different"):
        Corpus().loader("t.tokens", allow_stale=True)
    assert project.column("select max(input_ids[3]) from t.tokens") == [70_256]
    project.rebuilt()
    with pytest.raises(ConfigError, match="different tokenizers"):
        Corpus().loader("both")


@pytest.mark.parametrize(
    ("tokenizer", "settings", "message"),
    [
        ("{}", {}, "t.json is no usable tokenizer.json"),
        (byte_tokenizer(end="<x>"), {}, "Its added tokens are: <x>"),
        (None, {"eos": "</s>"}, "has no token '</s>'"),
        (None, {"eos": 999}, "no token with the id 999"),
        (None, {"tokenizer": "none.json"}, "there is no such file"),
        (None, {"tokenizer": "nobody/nothing"}, "Hugging Face did not give"),
    ],
    ids=range(6),
)
def test_an_unusable_tokenizer_stops_the_build_before_any_work(
    project, tokenizer, settings, message
):
    declare(project, ["ab"], tokenizer, **settings)
    ran = project.corpus("build")
    assert (ran.code, project.parquet_files()) == (2, [])
    assert message in " ".join(ran.err.split())


def test_the_preset_mixes_tokens(project):
    ran = project.corpus("add", "mc4-nl", "--size", "micro_en_nl", "--tokenizer", "org/model")
    assert ran.code == 0
    config = Corpus()._config
    assert config.settings.mixes["en_nl"].tables == {"nl.tokens": 1, "en.tokens": 1}
    assert {source.settings.tokens.tokenizer for source in config.sources.values()} == {"org/model"}


@pytest.mark.parametrize(
    ("model", "spelt"),
    [
        ({"type": "Unigram", "unk_id": 1, "vocab": [[p, -1.0] for p in PIECES]}, [3, 4, 5, 6]),
        ({"type": "WordLevel", "unk_token": "<unk>", "vocab": IDS}, [1]),
        (
            {"type": "BPE", "vocab": IDS | {"</": 7, "s>": 8}, "merges": ["< /", "s >", "</ s>"]},
            [7, 8],
        ),
    ],
    ids=["Unigram", "WordLevel", "BPE"],
)
def test_a_spelt_out_end_token_is_text_in_every_model(project, model, spelt):
    described = json.loads(byte_tokenizer(end="</s>"))
    (end,) = described["added_tokens"]
    described |= {"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}, "decoder": None}
    described["added_tokens"] = [end | {"id": 0}, end | {"id": 1, "content": "<unk>"}]
    declare(project, ["a </s> a"], json.dumps(described))
    project.rebuilt()
    assert project.column("select input_ids from s.tokens") == [[2, *spelt, 2, 0]]
    assert "a </s>" in project.corpus("show", "s.tokens").out
