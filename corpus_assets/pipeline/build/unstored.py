"""Build a table that is not stored: count its rows part by part, and write only its manifest."""

import numpy as np

from corpus_assets.lake.manifest import Counts, Manifest, Part
from corpus_assets.lake.parts import Written
from corpus_assets.lake.unstored import UnstoredPartition
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Step
from corpus_assets.util.hashing import digest_of


def build_unstored(job: Job) -> Manifest:
    """Describe the parts that the table would have. No column is computed."""
    config, upstream = job.source.config, job.upstream[0]
    partition = UnstoredPartition.of(config, job.lake, job.table, upstream, job.recipe)
    replay = partition.replay
    # The same recipe always gives the same rows, so the recipe's digest stands in for theirs.
    digest = digest_of([job.table.name, job.recipe.of_rows.model_dump_json()])

    def count(place: int) -> tuple[Written, int]:
        given, records, groups = upstream.row_parts[place], 0, []
        for rows, mask in partition.chosen(place, ()):
            records += (offered := int(replay.lengths(rows).sum()))
            groups.append(offered if mask is None else int(np.count_nonzero(mask)))
        records = given.rows if given in upstream.unstored_parts else records
        job.advance(given.bytes)
        share = sum(groups) / max(records, 1)
        part = Part(
            name=f"{given.split}-{given.number:05d}.parquet",
            split=given.split,
            row_groups=list(filter(None, groups)),
            bytes=int(share * given.bytes),
            memory_bytes=int(sum(groups) * (replay.row_bytes or 0) or share * given.memory_bytes),
            checksum=digest,
        )
        return Written(part, digest, {}), records

    counted = list(job.workers.map(count, range(len(upstream.row_parts)), per_job=4))
    records = sum(records for _, records in counted)
    counts = Counts(records=records, filtered=records - sum(file.part.rows for file, _ in counted))
    job.journal.steps.append(Step(written=[file for file, _ in counted], counts=counts))
    draft = job.manifest()
    return draft.model_copy(update={"parts": [], "unstored_parts": draft.parts})
