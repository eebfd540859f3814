"""Read a partition's input files as one sequence of blocks, from any position in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from tempfile import TemporaryFile
from typing import NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.unpacking import Member, plain_name
from corpus_assets.inputs.wrong_files import wrong_file_problem
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Position
from corpus_assets.spec.batches import Parsed
from corpus_assets.spec.methods import FromFiles
from corpus_assets.util.messages import listed
from corpus_assets.util.streams import Stream

HEAD_BYTES = 4096


@dataclass
class InputFile:
    """Hold the name and first bytes of a file or archive member, and its records so far."""

    name: str
    head: bytes
    records: int = 0


class InputBlock(NamedTuple):
    """A block is a stretch of a file's records, which any thread can parse."""

    file: InputFile
    parse: Callable[[], Parsed]


class FileEnd(NamedTuple):
    """A file end follows the last block of a file."""

    file: InputFile


class PassedOver(NamedTuple):
    """Carry the warning about the members of an archive that were not read."""

    archive: str
    warning: str


Item = InputBlock | FileEnd | PassedOver


def items_from(start: Position, job: Job, method: FromFiles) -> Iterator[tuple[int, int, Item]]:
    """Yield the items from a position on, each after its input's number and its own.

    Earlier inputs are not opened. Earlier blocks of the same input are unpacked and cut, since few
    formats can seek, but not parsed.
    """
    files, present = job.upstream[0].inputs, {*job.partition.files}
    job.advance(sum(known.bytes for known in files[: start.input]))
    for number, known in enumerate(files[start.input :], start.input):
        if known.name not in present and job.inputs.is_gone(known.name):
            raise _deleted(job, known.name)
        items = enumerate(_items(job, method, known))
        for place, item in islice(items, start.item if number == start.input else 0, None):
            yield number, place, item


def _deleted(job: Job, name: str) -> DataError:
    built = job.lake.manifest(job.table.address(job.partition.id))
    new = sorted({*job.partition.files} - {*built.files}) if built and built.files else []
    return DataError(
        f"{name} was deleted, and a rebuild{f' with {listed(new)}' * bool(new)} would lose its "
        "rows. Put it back, or let `corpus build --prune` drop them."
    )


def _items(job: Job, method: FromFiles, known: Fingerprint) -> Iterator[Item]:
    suffixes, skipped, has_any = job.source.kind.suffixes, [], False
    cutting = (cut, method.boundaries) if (cut := job.partition.cut) else None
    tools = job.workers, job.advance
    with job.inputs.open(known.name, *tools, known, cutting, method.stand_in) as members:
        for member in members:
            if member.name and suffixes and not plain_name(member.name).endswith(suffixes):
                skipped.append(member.name)
                continue
            has_any = True
            try:
                yield from _items_of_member(job, method, known.name, member)
            except DataError as error:
                raise DataError(f"{member.name}: {error}" if member.name else str(error)) from None
        wanted = " or ".join(suffixes) or "such"
        if not has_any:
            raise DataError(
                f"the archive holds no {wanted} file, only: {listed(skipped) or 'nothing'}."
            )
    if skipped:
        yield PassedOver(known.name, f"passed over as not {wanted}: {listed(skipped)}.")


def _items_of_member(
    job: Job, method: FromFiles, input_name: str, member: Member
) -> Iterator[Item]:
    name = f"{input_name}/{member.name}" if member.name else input_name
    file = InputFile(name, member.content.peek(HEAD_BYTES))
    seeks = method.seeks(file.head)
    takes_any_format = seeks or not job.source.kind.has_own_reader
    problem = wrong_file_problem(plain_name(name), file.head, method.takes_html, takes_any_format)
    if problem and not member.content.follows_boundary:
        raise DataError(problem)
    member.content.name = name
    is_packed = seeks and member.content.file is None
    with _unpacked_to_disk(job, member.content) if is_packed else nullcontext():
        for parse in method.read(member.content, job.prepared):
            yield InputBlock(file, parse)
    yield FileEnd(file)


@contextmanager
def _unpacked_to_disk(job: Job, content: Stream) -> Iterator[None]:
    (folder := job.staged.rows.parent).mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=folder) as content.file:
        content.file.writelines(content)
        yield
