"""A partition goes on from its last finished part, to the very files of an undisturbed build."""

import gzip
import io
import json
import shutil
import threading
import zipfile

import pytest

from corpus_assets_tests.faults.crashes import shrink
from corpus_assets_tests.project import ILLEGAL, game, watching_files
from corpus_assets_tests.web.test_parquet import parquet
from corpus_assets_tests.web.test_warc import crawl

FEN = "8/8/8/8/8/8/8/K6k w - -"
RECORDS = {
    "pgn": lambda n: ILLEGAL if n % 97 == 0 else game(f"g{n}", Date="01.02.2020"),
    "fen": lambda n: f"{n} {n % 97 or 'x'}\n{FEN},{FEN};a1a2,h1h2;{n},0\n",
    "jsonl": lambda n: json.dumps({"text" if n % 97 else "other": f"page {n}"}) + "\n",
    "text": lambda n: f"line {n}\n",
}


class Crash(BaseException):
    pass


def declare(project, kind):
    """One partition of several inputs, one of them an archive."""

    def text(start, stop):
        return "".join(map(RECORDS[kind], range(start, stop)))

    suffix = {"text": "txt"}.get(kind, kind)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(f"x.{suffix}", text(1000, 1700))
        file.writestr("notes.doc", "")
        file.writestr(f"y.{suffix}", text(1700, 2000))
    project.write("in/a", gzip.compress(text(1, 1000).encode()))
    project.write("in/b", "")
    project.write("in/c.zip", archive.getvalue())
    project.write("in/d", text(2000, 2500))
    options = {"chunksize": 2000} if kind == "text" else {}
    project.declare("in/*", kind=kind, shards=1, holdout={"validation": 0.3}, **options)


def crash_after(project, steps, jobs=2):
    """Stop a build at the first file that it opens once it has journalled this many parts."""
    writers = []

    def count_or_crash(path, is_written):
        if len(writers) == steps and writers[-1] == threading.get_ident():
            writers.append(None)
            raise Crash
        if is_written and path.name.startswith("journal-") and not path.suffix:
            writers.append(threading.get_ident())

    with watching_files(count_or_crash), pytest.raises(Crash):
        project.build(jobs=jobs)


def published(project):
    return [m.model_dump(exclude={"built_at"}) for m in project.lake.manifests()]


@pytest.fixture
def written():
    """The table and number of each part that is written."""
    parts = set()

    def note(path, is_written):
        if is_written and path.match("_staging/*/rows/*.parquet"):
            parts.add((path.parents[1].suffix[1:], int(path.stem[-5:])))

    with watching_files(note):
        yield parts


@pytest.mark.parametrize("kind", RECORDS)
@pytest.mark.parametrize("moments", [(2, 7), pytest.param((1, 3, 4, 5, 6), marks=pytest.mark.slow)])
def test_a_crash_after_any_part(project, monkeypatch, block_bytes, written, kind, moments):
    shrink(monkeypatch)
    block_bytes(5000)
    declare(project, kind)
    project.rebuilt()
    expected, parts = (
        published(project),
        sorted(written, key=lambda part: (part[0] == "positions", part)),
    )
    assert len(parts) == (14 if kind == "pgn" else 7)
    for steps in moments:
        shutil.rmtree(project.lake.root)
        crash_after(project, steps)
        written.clear()
        project.rebuilt()
        assert written == set(parts[steps:])
        assert published(project) == expected
        assert list(project.lake.root.glob("_staging/*")) == []


@pytest.mark.parametrize("kind", ["parquet", "csv", "warc"])
def test_the_other_formats_of_documents_resume(project, monkeypatch, written, kind):
    shrink(monkeypatch, rows=40)
    texts = [f"page {number}" for number in range(100)]
    content = {
        "parquet": lambda: parquet({"text": texts, "n": range(100)}, row_group_size=30),
        "csv": lambda: "text,n\n" + "".join(f"{text},1\n" for text in texts),
        "warc": lambda: crawl(*texts),
    }
    project.write("a", content[kind]())
    project.declare("a", kind=kind)
    project.rebuilt()
    expected = published(project)
    shutil.rmtree(project.lake.root)
    crash_after(project, 1)
    written.clear()
    project.rebuilt()
    assert written == {("documents", 1), ("documents", 2)}
    assert published(project) == expected
    assert project.column("select text from s.documents") == texts


def test_finished_inputs_are_not_opened_again(project, monkeypatch, block_bytes):
    shrink(monkeypatch)
    block_bytes(500)
    declare(project, "jsonl")
    crash_after(project, 2)
    crash_after(project, 3)
    opened = []
    with watching_files(lambda path, _: opened.append(path)):
        assert "resuming after 2,000 rows" in project.corpus("build").err
    assert {path.name for path in opened if path.parent.name == "in"} == {"d"}
    assert project.column("select count(*) from s.documents") == [2499 - 2499 // 97]


def test_a_derived_table_resumes_too(project, monkeypatch, written):
    shrink(monkeypatch)
    project.write("a", "".join(map(RECORDS["pgn"], range(1, 2000))))
    project.declare("a")
    crash_after(project, 5 + 3)
    written.clear()
    assert project.rebuilt() == ["s.positions a"]
    assert written == {("positions", 3), ("positions", 4)}
    assert project.column("select count(*) from s.positions") == [3 * 1979]


def alter_second_part(project):
    (path,) = project.lake.root.glob("_staging/*/rows/train-00001.parquet")
    path.write_bytes(path.read_bytes().replace(b"PAR1", b"PAR2"))


def tear_the_journal(project):
    (path,) = project.lake.root.glob("_staging/*/journal-*")
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("change", "first_part"),
    [
        (alter_second_part, 1),
        (tear_the_journal, 2),
        (lambda project: project.write("a", "other\n" * 1999), 0),
        (lambda project: project.declare("a", kind="text", chunksize=700), 0),
    ],
)
def test_parts_that_cannot_be_trusted_are_made_again(
    project, monkeypatch, written, change, first_part
):
    shrink(monkeypatch)
    project.write("a", "".join(map(RECORDS["text"], range(1999))))
    project.declare("a", kind="text", chunksize=900)
    crash_after(project, 3)
    change(project)
    written.clear()
    project.rebuilt()
    assert written == {("documents", number) for number in range(first_part, 5)}
    assert (
        project.column("select text from s.documents")
        == (project.folder / "a").read_text().splitlines()
    )


def test_parts_wait_for_their_partition_and_go_with_it(project, monkeypatch):
    shrink(monkeypatch)
    for name in "ab":
        project.write(f"in/{name}", "line\n" * 999)
    project.declare("in/*", kind="text")
    crash_after(project, 1)
    assert project.corpus("build", "--partition", "b").code == 0
    assert len(list(project.lake.root.glob("_staging/*/rows/*"))) == 1
    (project.folder / "in/a").unlink()
    assert project.corpus("build").code == 0
    assert list(project.lake.root.glob("_staging/*")) == []
