"""Account for every record of a partition's input files."""

from collections import Counter

import pyarrow as pa

from corpus_assets.domains import domains
from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Counts, Part
from corpus_assets.pipeline.build.input_blocks import InputFile
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Position, Step
from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.columns import reject_columns, schema_of
from corpus_assets.util.decoding import decode_file

_REJECTS_PER_PART = 8192


class RecordCounter:
    """Count records, write rejects and gather warnings, from where the job's journal ends."""

    def __init__(self, job: Job) -> None:
        steps, counts = job.journal.steps, job.journal.counts
        self._job, self._records, self._filtered = job, counts.records, counts.filtered
        self._reasons, self._other = Counter(counts.rejected), Counter(counts.other)
        self._reject_files = sum(len(step.reject_parts) for step in steps)
        self._warned_of = {topic for step in steps for topic in step.warnings}
        self._rejects: list[dict[str, object]] = []
        self._new_reject_parts: list[Part] = []
        self._new_warnings: dict[str, str] = {}

    def enter(self, file: InputFile, parsed: Parsed, filtered: int) -> None:
        """Count a block that follows the first `file.records` records of its file."""
        if file.records == 0 and parsed.rejects and not parsed.rows:
            self._refuse_other_kind(file)
        self._records += parsed.records
        self._filtered += filtered + parsed.filtered
        self._other.update(parsed.counters)
        for topic, (record, doubt) in parsed.doubts.items():
            where = f", record {file.records + record:,}" if record else ""
            self.warn(f"{topic} {file.name}", f"{file.name}{where}: {doubt}")
        for reject in parsed.rejects:
            if self._job.forgotten.is_mentioned(self._job.source.name, reject.raw, reject.detail):
                self._filtered += 1
                continue
            self._reasons[reject.reason] += 1
            place = {"file": file.name, "record": file.records + reject.record}
            self._rejects.append(reject._asdict() | place)
            if len(self._rejects) == _REJECTS_PER_PART:
                self._write_rejects()

    def close_file(self, file: InputFile) -> None:
        """Warn of a file that was empty, or refuse one whose content gave no record."""
        is_later_shard = (cut := self._job.partition.cut) and cut.shard > 0
        if (file.records and file.head) or is_later_shard:
            return
        if file.head and self._job.source.kind.has_header:
            self.warn(f"empty {file.name}", f"{file.name} holds no records.")
            return
        if file.head and not self._job.source.kind.has_own_reader:
            self.warn(f"empty {file.name}", f"the reader gave no record of {file.name}.")
            return
        start = _text_of(file).decode(errors="ignore").strip()
        if start.strip("[] \r\n"):
            self._refuse_other_kind(file)
            kind = self._job.source.kind.name
            raise DataError(
                f"{file.name}: it holds no {kind} records. It starts with {start[:60]!r}."
            )
        self.warn(f"empty {file.name}", f"{file.name} is empty.")

    def warn(self, topic: str, message: str) -> None:
        """Keep a warning, if it is the first on its topic."""
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            self._new_warnings[topic] = message

    def step(self, position: Position) -> Step:
        """Return a step with all that was entered since the last one."""
        self._write_rejects()
        step = Step(
            reject_parts=self._new_reject_parts,
            warnings=self._new_warnings,
            counts=Counts(
                records=self._records,
                rejected=self._reasons,
                filtered=self._filtered,
                other=self._other,
            ),
            position=position,
        )
        self._new_reject_parts, self._new_warnings = [], {}
        return step

    def _write_rejects(self) -> None:
        if self._rejects:
            rows = pa.Table.from_pylist(self._rejects, schema_of(reject_columns(())))
            self._new_reject_parts.append(self._job.write_rejects(self._reject_files, rows))
            self._reject_files += 1
            self._rejects.clear()

    def _refuse_other_kind(self, file: InputFile) -> None:
        own, head = self._job.source.kind, _text_of(file)
        if own.reads_anything or own.recognises(head):
            return
        for kind in domains().kinds.values():
            if not kind.reads_anything and kind.recognises(head):
                raise DataError(
                    f'{file.name}: it is no {own.name} file, and looks like kind = "{kind.name}".'
                )


def _text_of(file: InputFile) -> bytes:
    return decode_file(file.head, errors="replace").encode()
