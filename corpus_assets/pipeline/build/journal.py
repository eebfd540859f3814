"""Record the finished parts of a partition that is being built, so that a later try can go on."""

import os
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from corpus_assets.lake.lake import Folders
from corpus_assets.lake.manifest import Counts, Part
from corpus_assets.lake.parts import Written
from corpus_assets.pipeline.build.row_log import RowLog
from corpus_assets.util.disk import read_chunks, replace_durably
from corpus_assets.util.hashing import checksum_of, digest_of


class Position(NamedTuple):
    """A position names the block of a partition's input in which a part ended."""

    input: int
    item: int  # of that input's blocks, file ends and warnings
    rows_done: int  # of the block
    records_before: int  # in the block's file


class Step(BaseModel):
    """A step holds one finished part, with what was found since the part before it."""

    written: list[Written] = []  # a file for each split
    reject_parts: list[Part] = []
    warnings: dict[str, str] = {}  # by what they are about
    counts: Counts = Counts()  # from the partition's start
    position: Position | None = None
    carried: dict[str, Any] = {}  # what the build method hands on to its next step, as JSON


class Journal:
    """A journal has a line for each step. Steps count only for the same code and `work`."""

    def __init__(self, staged: Folders[Path], work: object) -> None:
        self._staged = staged
        self._path = staged.rows.parent / f"journal-{digest_of([code_stamp(), work])}"
        self.steps = list(self._intact_steps())
        self.drop_unfinished()
        if self.steps:
            replace_durably(self._path, b"".join(map(_as_line, self.steps)))

    @property
    def counts(self) -> Counts:
        """Return the counts from the partition's start to the last step."""
        return self.steps[-1].counts if self.steps else Counts()

    @property
    def next_rows(self) -> RowLog:
        """Give the rows of the step after the last, for a table that is slow to make."""
        return RowLog(self._path.with_name(f"{self._path.name}-rows-{len(self.steps)}"))

    @property
    def rows_done(self) -> int:
        """Count the rows that need not be made again."""
        written = sum(file.part.rows for step in self.steps for file in step.written)
        return written + sum(1 for _ in self.next_rows)

    def add(self, step: Step) -> None:
        """Append a step, and sync it to disk."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(_as_line(step))
            file.flush()
            os.fsync(file.fileno())
        self.steps.append(step)

    def drop_unfinished(self) -> None:
        """Delete the staged files that belong to no step."""
        folder, begun = self._path.parent, self.next_rows.path
        if not (self.steps or begun.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            return
        kept = {self._path, *(path for step in self.steps for path, _ in self._files(step))}
        for path in set(folder.rglob("*")) - kept - {begun}:
            if path.is_file():
                path.unlink()

    def _files(self, step: Step) -> list[tuple[Path, Part]]:
        rows = [(self._staged.rows / part.name, part) for part, *_ in step.written]
        return rows + [(self._staged.rejects / part.name, part) for part in step.reject_parts]

    def _intact_steps(self) -> Iterator[Step]:
        try:
            for line in self._path.read_bytes().splitlines():
                step = Step.model_validate_json(line)
                if any(
                    checksum_of(read_chunks(p)) != part.checksum for p, part in self._files(step)
                ):
                    return
                yield step
        except (FileNotFoundError, ValidationError):
            return


def _as_line(step: Step) -> bytes:
    return step.model_dump_json().encode() + b"\n"


@cache
def code_stamp() -> str:
    """Hash the package's code, since any change could move the blocks that a position counts."""
    return checksum_of(
        path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py"))
    )
