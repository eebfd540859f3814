"""Build a table of sequences, with one part for each part of its upstream.

Each part is packed by itself, so memory stays flat and the rows do not depend on the threads.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Counts, Manifest, Part, Tallies, added_up
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.sequences.display import FILL, TOO_LONG_RECORDS, TOO_LONG_TOKENS
from corpus_assets.sequences.encoder import Encoded, Encoder, Packing
from corpus_assets.sequences.joining import NO_REST, Joined
from corpus_assets.sequences.pieces import Arranged, Pieces
from corpus_assets.spec.columns import list_of, reject_columns, schema_of

_TOKENS_PER_GROUP = 1 << 20
_DOUBTS = "_doubts"  # A step carries them under this key, and each rest under its split's name.
_CUT_OFF = ("nothing_to_learn", "it is cut off before its first token with loss")


@dataclass
class _Packed:
    """Hold what became of one part of the upstream."""

    part: Part
    first_row: int
    encoded: Encoded
    rows: int = 0
    groups: Iterator[pa.Table] = field(default_factory=lambda: iter(()))
    counters: Counter[str] = field(default_factory=Counter)
    rests: dict[str, object] = field(default_factory=dict)


def build_packed(packing: Packing, encoder: Encoder, job: Job) -> Manifest:
    """Encode the upstream's records, and write their tokens as sequences."""
    upstream, done = job.upstream[0], len(job.journal.steps)
    ids_column, *others = job.table.columns
    stored = replace(ids_column, type=list_of(pa.from_numpy_dtype(encoder.dtype)))
    job = replace(job, table=replace(job.table, columns=(stored, *others)))
    first_rows = [0, *accumulate(part.rows for part in upstream.row_parts)]

    def encode(place: int) -> _Packed:
        part = upstream.row_parts[place]
        packed = _Packed(part, first_rows[place], _encoded(job, encoder, part, packing.has_mask))
        lengths, refused = packed.encoded.lengths, len(packed.encoded.refusals)
        packed.counters.update({packing.noun: part.rows, "tokens": int(lengths.sum())})
        if empty := int(np.count_nonzero(lengths == 0)) - refused:
            packed.counters[f"{packing.noun}_without_tokens"] = empty
        return packed if packing.pack == "join" else _whole(packed, packing)

    def write(numbered: tuple[int, _Packed]) -> tuple[_Packed, Step]:
        place, packed = numbered
        written = job.write_rows(packed.part.split, packed.part.number, packed.groups)
        rejects = (
            [job.write_rejects(place, _rejects(job, packed))] if packed.encoded.refusals else []
        )
        return packed, Step(written=[written], reject_parts=rejects)

    job.advance(sum(part.bytes for part in upstream.row_parts[:done]))
    ready = job.workers.map(encode, range(done, len(upstream.row_parts)))
    if packing.pack == "join":
        ready = _joined(job, ready, packing.length)
    for packed, step in job.workers.map(write, enumerate(ready, done)):
        job.journal.add(_with_totals(job, packed, step))
    return _concluded(job, packing, encoder)


def _encoded(job: Job, encoder: Encoder, part: Part, has_mask: bool) -> Encoded:
    found = []
    for batch in job.batches(job.upstream[0], part, job.table.method.reads or ()):
        found.append(encoder.encode(batch))
        job.advance(part.bytes * len(batch) // part.rows)
    return Encoded.joined(found, encoder.dtype, has_mask)


def _rows_per_group(length: int) -> int:
    return max(_TOKENS_PER_GROUP // length, 1)


def _joined(job: Job, parts: Iterator[_Packed], length: int) -> Iterator[_Packed]:
    """Carry the tokens that fill no whole sequence of a part to the next part of its split."""
    last_parts = {part.split: part for part in job.upstream[0].row_parts}
    rests = job.journal.steps[-1].carried if job.journal.steps else {}
    for packed in parts:
        split = packed.part.split
        tokens = Joined.after(rests.get(split, NO_REST), packed.encoded, packed.first_row)
        size = len(tokens.ids)
        end = size if packed.part is last_parts[split] else size - size % length
        rests = rests | {split: [values.tolist() for values in tokens.between(end, size)]}
        packed.encoded = packed.encoded._replace(ids=tokens.ids)  # so as not to hold them twice
        packed.rows, packed.rests = -(-end // length), rests
        packed.groups = tokens.between(0, end).groups(length, _rows_per_group(length))
        yield packed


def _whole(packed: _Packed, packing: Packing) -> _Packed:
    """Arrange a part's records without joining them, and count what that leaves out."""
    encoded, counters = packed.encoded, packed.counters
    pieces, is_long = Pieces.of(encoded.lengths, packing), encoded.lengths > packing.length
    if packing.too_long == "cut" and encoded.loss is not None:
        has_loss = pieces.have_any(encoded.loss)
        is_long[lost := pieces.records[~has_loss]] = False
        refusals = {**encoded.refusals, **dict.fromkeys(lost.tolist(), _CUT_OFF)}
        pieces, packed.encoded = pieces.chosen(has_loss), encoded._replace(refusals=refusals)
    kept = int(pieces.sizes.sum())
    counters += Counter(
        {
            "too_long_dropped": int(is_long.sum()) * (packing.too_long == "drop"),
            "too_long_cut": int(is_long.sum()) * (packing.too_long == "cut"),
            "too_long_tokens_lost": counters["tokens"] - kept,
            "extra_pieces": int(np.count_nonzero(np.diff(pieces.records) == 0)),
        }
    )
    counters["tokens"] = kept
    arranged = Arranged.of(encoded, packed.first_row, pieces, packing)
    packed.rows = len(arranged.firsts) - 1
    packed.groups = arranged.groups(_rows_per_group(packing.length))
    return packed


def _rejects(job: Job, packed: _Packed) -> pa.Table:
    """Name each refused record by its place in its input. Its text stays in the upstream alone."""
    places, why = zip(*sorted(packed.encoded.refusals.items()), strict=True)
    batches = job.batches(job.upstream[0], packed.part, ["file", "record"])
    keys = pa.Table.from_batches(batches).take(places).to_pylist()
    rows = [key | {"reason": own[0], "detail": own[1]} for key, own in zip(keys, why, strict=True)]
    return pa.Table.from_pylist(rows, schema_of(reject_columns(())))


def _with_totals(job: Job, packed: _Packed, step: Step) -> Step:
    """Give a step the counts and the doubts from the partition's start."""
    before, refusals = job.journal.counts, packed.encoded.refusals.values()
    counts = before.plus(Counts(records=packed.rows + len(refusals), other=packed.counters))
    rejected = Counter(before.rejected) + Counter(reason for reason, _ in refusals)
    step.counts = counts.model_copy(update={"rejected": dict(rejected)})
    step.carried = packed.rests | {_DOUBTS: _doubts(job) + Counter(packed.encoded.doubts)}
    return step


def _doubts(job: Job) -> Counter[str]:
    return Counter(job.journal.steps[-1].carried[_DOUBTS] if job.journal.steps else {})


def _concluded(job: Job, packing: Packing, encoder: Encoder) -> Manifest:
    manifest, noun = job.manifest(), packing.noun
    counts = manifest.counts
    other = Counter(counts.other)
    warnings = [f"in {count:,} {noun}, {doubt}" for doubt, count in _doubts(job).items()]
    if 2 * (dropped := other["too_long_dropped"]) > other[noun]:
        warnings.append(
            f"{dropped:,} of {other[noun]:,} {noun} are longer than seq_length = "
            f'{packing.length:,}, and are dropped. Raise that, or set too_long = "cut".'
        )
    if counts.rejects == other[noun] > 0 and not other["too_long_tokens_lost"]:
        first = pq.read_table(job.staged.rejects / manifest.reject_parts[0].name)[:1]
        raise DataError(
            f"all its {noun} are rejected. The first is record {first['record'][0]} of "
            f"{first['file'][0]}: {first['detail'][0]}"
        )
    tallies = added_up([manifest.tallies, _tallies(packing, counts)])
    return manifest.model_copy(
        update={"warnings": warnings, "tallies": tallies, "choices": dict(encoder.choices)}
    )


def _tallies(packing: Packing, counts: Counts) -> Tallies:
    other, tallies = Counter(counts.other), Tallies()
    if packing.pack != "join" and counts.rows:
        padding = counts.rows * packing.length - other["tokens"]
        tallies[FILL.name] = {"tokens": other["tokens"], "padding": padding}
    if packing.too_long != "split" and other[packing.noun]:
        long = other["too_long_dropped"] + other["too_long_cut"]
        long += counts.rejected.get(_CUT_OFF[0], 0) * (packing.too_long == "cut")
        tallies[TOO_LONG_RECORDS.name] = {
            "not too long": other[packing.noun] - long,
            "too long": long,
        }
        tallies[TOO_LONG_TOKENS.name] = {
            "kept": other["tokens"],
            "lost": other["too_long_tokens_lost"],
        }
    return tallies
