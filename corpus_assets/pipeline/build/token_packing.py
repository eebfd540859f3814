"""Build `tokens`. Threads encode and write, and each part hands its rest to the next."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Rest, Step
from corpus_assets.spec.batches import Encoder
from corpus_assets.spec.columns import list_of
from corpus_assets.spec.methods import Packed
from corpus_assets.util.arrays import Array, as_arrow

_TOKENS_PER_GROUP = 1 << 20


class _Tokens(NamedTuple):
    ids: Array
    starts: Array

    def between(self, start: int, end: int) -> "_Tokens":
        first, last = np.searchsorted(self.starts, [start, end])
        return _Tokens(self.ids[start:end], self.starts[first:last] - start)


def build_packed(job: Job, method: Packed) -> Manifest:
    """Encode the upstream's texts, and write their tokens as sequences of one length."""
    upstream, steps, length = job.upstream[0], job.journal.steps, method.seq_length
    encoder: Encoder = job.prepared
    ids_column, *others = job.table.columns
    stored = replace(ids_column, type=list_of(pa.from_numpy_dtype(encoder.dtype)))
    job = replace(job, table=replace(job.table, columns=(stored, *others)))
    last_parts = {part.split: part for part in upstream.row_parts}

    def encode(part: Part) -> tuple[Part, list[tuple[Array, Array]]]:
        encoded = []
        for batch in job.batches(upstream, part, method.reads or ()):
            encoded.append(encoder.encode(batch.column(0)))
            job.advance(part.bytes * len(batch) // part.rows)
        return part, encoded

    def whole_sequences(parts: list[Part]) -> Iterator[tuple[Part, _Tokens, Step]]:
        rests, total = steps[-1].rests if steps else {}, job.journal.counts
        for part, encoded in job.workers.map(encode, parts):
            rest = rests.get(part.split, Rest([], []))
            ids = np.concatenate([np.array(rest.ids, encoder.dtype), *(i for i, _ in encoded)])
            lengths = np.concatenate([np.zeros(0, np.int64), *(n for _, n in encoded)])
            starts = (len(rest.ids) + np.cumsum(lengths) - lengths)[lengths > 0]
            tokens = _Tokens(ids, np.concatenate([np.array(rest.starts, np.int64), starts]))
            end = len(ids) if part is last_parts[part.split] else len(ids) - len(ids) % length
            left = tokens.between(end, len(ids))
            rests = rests | {part.split: Rest(left.ids.tolist(), left.starts.tolist())}
            other = {"documents": part.rows, "tokens": int(lengths.sum())}
            if empty := int(np.count_nonzero(lengths == 0)):
                other["documents_without_tokens"] = empty
            total = total.plus(Counts(records=-(-end // length), other=other))
            yield part, tokens.between(0, end), Step(counts=total, rests=rests)

    def write(ready: tuple[Part, _Tokens, Step]) -> Step:
        part, tokens, step = ready
        size = max(_TOKENS_PER_GROUP // length, 1) * length
        groups = (tokens.between(at, at + size) for at in range(0, len(tokens.ids), size))
        rows = (_sequences(group, length) for group in groups)
        step.written = [job.write_rows(part.split, part.number, rows)]
        return step

    job.advance(sum(part.bytes for part in upstream.row_parts[: len(steps)]))
    for step in job.workers.map(write, whole_sequences(upstream.row_parts[len(steps) :])):
        job.journal.add(step)
    return job.manifest()


def _sequences(tokens: _Tokens, length: int) -> pa.Table:
    size = len(tokens.ids)
    bounds = np.minimum(np.arange(0, size + length, length), size).astype(np.int32)
    firsts = np.searchsorted(tokens.starts, bounds).astype(np.int32)
    starts = as_arrow((tokens.starts % length).astype(np.int32))
    return pa.table(
        {
            "input_ids": pa.ListArray.from_arrays(as_arrow(bounds), as_arrow(tokens.ids)),
            "document_starts": pa.ListArray.from_arrays(as_arrow(firsts), starts),
            "is_short": as_arrow(np.diff(bounds) < length),
        }
    )
