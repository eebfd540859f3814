"""The stages on real pages, against datatrove, py3langid and GPT-2's tokenizer."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
import tokenizers

from corpus_assets.text.cleaning.language_model import LanguageFilter, identify
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.text.cleaning.verdicts import KEPT

ENGLISH = ["en/*.gz", "mixed/c4-*.gz", "mixed/dclm-*.gz", "mixed/dolma-*.gz", "mixed/mc4-en*.gz"]
CHECKOUT = Path(__file__).parents[2]


def joined(real_data, *patterns):
    paths = (path for pattern in patterns for path in sorted(real_data.glob(f"web/{pattern}")))
    return b"".join(path.read_bytes() for path in paths)


def texts_in(packed):
    return [json.loads(line)["text"] for line in gzip.decompress(packed).splitlines()]


@pytest.mark.peers
@pytest.mark.parametrize(("peer", "clean"), [("rules", {}), ("fineweb", {"recipe": "fineweb"})])
def test_keep_or_drop_agrees_with_datatrove(project, real_data, peer, clean):
    path = project.write("in.json.gz", joined(real_data, *ENGLISH))
    python, script = os.environ["DATATROVE_PYTHON"], CHECKOUT / "benchmarks" / "web_peers.py"
    subprocess.run([python, script, peer, path, project.folder], check=True)
    theirs = json.loads((project.folder / "reasons.json").read_text())
    project.declare(path.name, kind="jsonl", language="en", clean=clean)
    project.rebuilt()
    kept = set(project.column("select record from s.clean_documents"))
    agrees = [(reason is None) == (n in kept) for n, reason in enumerate(theirs, 1)]
    print(f"{peer}: {sum(agrees):,} of {len(agrees):,} agree, and {len(kept):,} are kept")
    assert len(agrees) > 3000
    assert sum(agrees) / len(agrees) >= 0.97


@pytest.mark.peers
def test_decoding_gpt2_tokens_gives_back_the_documents(project, real_data):
    packed = joined(real_data, "*/*.gz")
    project.write("in.json.gz", packed)
    tokens = {"tokenizer": "openai-community/gpt2", "seq_length": 1024}
    project.declare("in.json.gz", kind="jsonl", tokens=tokens)
    project.rebuilt()
    ids = project.column("select unnest(input_ids) from s.tokens")
    gpt2 = tokenizers.Tokenizer.from_pretrained(tokens["tokenizer"]).compile()
    decoded = gpt2.decode(ids, skip_special_tokens=False)
    assert decoded.split("<|endoftext|>") == [*texts_in(packed), ""]


@pytest.mark.parametrize("rules", [["c4", "gopher"], ["mc4_nl"]])
def test_ordinary_dutch_articles_pass(project, real_data, rules):
    path = real_data / "web/nl/lassysmall-wiki.json.gz"
    project.declare(str(path), kind="jsonl", language="nl", clean={"steps": [*rules, "language"]})
    project.rebuilt()
    lengths = project.column("select length(text) from s.dropped_documents")
    assert len(lengths) <= 2
    assert max(lengths, default=0) < 1000  # stubs


def test_the_language_kernel_equals_py3langid(real_data):
    import py3langid

    texts = [
        text.encode()[:600].decode(errors="ignore")
        for text in texts_in(joined(real_data, "*/*.gz"))
    ]
    found = identify(pa.array(texts[::4]), 600)[0].tolist()
    assert {"en", "de", "nl"} <= set(found)
    assert found == [py3langid.classify(text)[0] for text in texts[::4]]


@pytest.mark.slow
@pytest.mark.parametrize(("code", "least"), [("en", 0.65), ("en", 0.999), ("nl", 0), ("de", 0.9)])
def test_the_language_filter_keeps_what_the_whole_model_would(real_data, code, least):
    pages = texts_in(joined(real_data, "*/*.gz"))
    texts = pa.array([*pages, *(page[:40] for page in pages)])
    options = CleanOptions(min_language_score=least)
    found, scores = identify(texts, options.language_sample_bytes, code)
    expected = (found == code) & (scores >= least)
    assert 0 < expected.sum() < len(texts)
    assert (LanguageFilter(code, options).judge(texts).codes == KEPT).tolist() == expected.tolist()


def test_the_second_moby_dick_loses_most_of_its_paragraphs(project, real_data):
    paths = [str(real_data / "text" / name) for name in ("2701-0.txt", "moby10b.txt")]
    project.declare(paths, kind="text", sample_by="paragraph", dedup={})
    project.rebuilt()
    before, after = (
        project.column(f"select count(*) from s.{table} group by file order by file")
        for table in ("documents", "unique_documents")
    )
    assert after[0] > 0.9 * before[0]
    assert after[1] < 0.15 * before[1]


@pytest.mark.peers
def test_a_tokenizer_trained_on_a_table_packs_it(project, real_data):
    path = str(real_data / "web/nl")
    project.declare(path, kind="jsonl")
    project.rebuilt()
    texts = project.corpus("sql", "select text from s.documents", "--format", "json").out
    script = CHECKOUT / "examples" / "train_tokenizer.py"
    arguments = [project.write("texts.json", texts), "nl.json", "--size", "4000"]
    subprocess.run([os.environ["DATATROVE_PYTHON"], script, *arguments], check=True)
    project.declare(path, kind="jsonl", tokens={"tokenizer": "nl.json"})
    project.rebuilt()
    ids = project.column("select unnest(input_ids) from s.tokens")
    decoded = tokenizers.Tokenizer.from_file("nl.json").compile().decode(ids)
    assert decoded == "".join(row["text"] for row in json.loads(texts))
    assert len(ids) < len(decoded) / 3
