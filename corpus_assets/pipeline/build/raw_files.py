"""Materialize `raw`, which has no rows: only the fingerprints of a partition's files."""

import time
from contextlib import suppress

from corpus_assets.errors import DataError
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition, urls_of
from corpus_assets.lake.commits import publish
from corpus_assets.lake.staging import staging
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.pipeline.checks.builtin import PUBLISHED_CHECKSUM, built_in_checks
from corpus_assets.pipeline.checks.context import CheckResult, failure_of
from corpus_assets.pipeline.checks.lichess_lists import (
    WrongChecksumError,
    note_unfinished,
    refuse_known_damage,
    verified,
    was_verified,
)
from corpus_assets.pipeline.plan.raw import file_names, known_files, raw_manifest
from corpus_assets.pipeline.plan.reasons import input_changes
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, RAW_FILES


def materialize_raw(tools: Tools, listing: Listing, partition: Partition, force: bool) -> Outcome:
    """Fetch and fingerprint the files that have changed, and publish the list of all."""
    source, inputs, started = listing.source, tools.inputs, time.monotonic()
    address = Address(source.name, RAW, partition.id)
    published, checks = tools.lake.manifest(address), built_in_checks(source, RAW_FILES)

    def passed(files: list[Fingerprint]) -> list[CheckResult]:
        return [CheckResult(check, None) for check in checks if was_verified(files)]

    if published and not force and not input_changes(inputs, listing, partition, published):
        return Outcome(address, published, results=passed(published.inputs))
    if published is None and checks and urls_of(partition):
        for url in filter(inputs.cache.is_absent, urls_of(partition)):
            with suppress(DataError):  # the download will tell
                inputs.cache.probe(url)
        note_unfinished(inputs, source, [partition])
        if partition.id.key in inputs.list(source).waiting:
            return Outcome(address)
    names = file_names(inputs, listing, partition, published)
    known = known_files(inputs, tools.lake, listing, partition, force)
    advance = tools.start(address, sum(map(inputs.size, set(names) - set(known))))

    def fingerprint(name: str) -> Fingerprint:
        if name in known:
            return known[name]
        file = inputs.fingerprint(name, advance)
        if checks:
            file = verified(inputs, file, lambda _: advance(0), tools.observer.note)
        if partition.cut:
            inputs.refuse_uncuttable(name, source.first_table.boundaries)
        return file

    try:
        if not known:
            refuse_known_damage(tools.lake, listing, partition)
        files = list(tools.workers.map(fingerprint, names, per_job=4))
    except WrongChecksumError as error:
        results = [CheckResult(PUBLISHED_CHECKSUM, str(error))]
        return Outcome(address, failure=failure_of(results), results=results)
    except DataError:
        if published is None and partition.id.key in inputs.list(source).waiting:
            return Outcome(address)
        raise
    read_bytes = sum(file.bytes for file in files if file.name not in known)
    with staging(tools.lake, address) as staged:
        manifest = publish(tools.catalog, raw_manifest(address.source, partition, files), staged)
    return Outcome(address, manifest, None, passed(files), time.monotonic() - started, read_bytes)
