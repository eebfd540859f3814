"""Materialize `raw`, which has no rows: only the fingerprints of a partition's files."""

import time
from contextlib import suppress
from functools import cache

from corpus_assets.config.templates import SHARD_FIELD, fields_of
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Advance, Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition, urls_of
from corpus_assets.inputs.unpacking import is_packed
from corpus_assets.lake.commits import publish
from corpus_assets.lake.staging import staging
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.pipeline.checks.builtin import PUBLISHED_CHECKSUM, built_in_checks
from corpus_assets.pipeline.checks.context import CheckResult, failure_of
from corpus_assets.pipeline.checks.published_lists import (
    WrongChecksumError,
    note_unfinished,
    refuse_known_damage,
    verified,
    was_verified,
)
from corpus_assets.pipeline.plan.raw import file_names, known_files, lost_among, raw_manifest
from corpus_assets.pipeline.plan.reasons import input_changes
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, RAW_FILES
from corpus_assets.util.messages import listed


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
    staying = set(names)
    left = [file for file in (published.inputs if published else ()) if file.name not in staying]
    if lost := lost_among(inputs, listing, left):
        raise DataError(
            f"{listed(lost)} was deleted and is no longer selected, so a rebuild would lose its "
            "rows for good. Select it again, or let `corpus build --prune` drop them."
        )
    for url in urls_of(partition) if force else ():
        inputs.cache.renew(url)
    known = known_files(inputs, tools.lake, listing, partition, force)
    advance = tools.start(address, sum(map(inputs.size, staying - set(known))))

    is_numbered = any(SHARD_FIELD in fields_of(path) for path in source.settings.templates)
    is_grouped = source.settings.shards and not (partition.cut or is_numbered)

    def fingerprint(name: str) -> Fingerprint:
        if name in known:
            return known[name]
        file = inputs.fingerprint(name, advance)
        if checks:
            file = verified(inputs, source, file, lambda _: advance(0), tools.observer.note)
        if is_grouped and is_packed(name):
            # A group cannot be replaced as a whole, so only this can show that the file is back.
            with suppress(DataError):  # The first table reports the damage.
                if len(contents := inputs.unpacked_checksums(name)) == 1:
                    file = file.model_copy(update={"unpacked": contents[0]})
        if partition.cut:
            inputs.refuse_uncuttable(name, source.reader.boundaries)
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
    copies = _compared_copies(inputs, partition, lambda _: advance(0))
    read_bytes = sum(file.bytes for file in files if file.name not in known)
    with staging(tools.lake, address) as staged:
        manifest = publish(
            tools.catalog, raw_manifest(address.source, partition, files, copies), staged
        )
    return Outcome(address, manifest, None, passed(files), time.monotonic() - started, read_bytes)


def _compared_copies(inputs: Inputs, partition: Partition, advance: Advance) -> list[Fingerprint]:
    """Fingerprint the copies, or raise a DataError if one has content that its original lacks."""
    contents, copies = cache(lambda name: set(inputs.unpacked_checksums(name))), []
    for name, original in partition.copies:
        copies.append(inputs.fingerprint(name, advance))
        if not contents(name) <= contents(original):
            raise DataError(
                f"{name} looks like a copy of {original}, but their contents differ. Delete the "
                "one that is out of date, or leave it out of `path`. To read both, rename one or "
                "give it a source of its own."
            )
    return copies
