"""Materializing one partition of one asset: build if stale, check, then publish."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from corpus_assets.errors import DataError
from corpus_assets.pipeline.checks import Subject, Verdict, run_checks
from corpus_assets.pipeline.from_all import build_from_all
from corpus_assets.pipeline.from_files import build_from_files
from corpus_assets.pipeline.from_table import build_from_table
from corpus_assets.pipeline.job import Job
from corpus_assets.pipeline.orphans import superseded_by
from corpus_assets.pipeline.staleness import RAW_RECIPE, raw_is_current, recipe_for, upstream_of
from corpus_assets.spelling import listed
from corpus_assets.storage.catalog import Catalog
from corpus_assets.storage.inputs import Inputs
from corpus_assets.storage.lake import DamagedPartError, Lake
from corpus_assets.storage.listing import Listing, Partition
from corpus_assets.storage.manifest import Address, Counts, Fingerprint, Manifest, digest_of
from corpus_assets.tables import RAW, FromAll, FromFiles, Table
from corpus_assets.workers import Workers


@dataclass(frozen=True)
class Outcome:
    address: Address
    manifest: Manifest | None = None  # None if it failed
    failure: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    seconds: float | None = None  # None if what was published is still current


class Observer(Protocol):
    def start(self, address: Address, total_bytes: int) -> None: ...
    def advance(self, done_bytes: int) -> None:
        """Called from any thread."""

    def finish(self, outcome: Outcome) -> None: ...


@dataclass(frozen=True)
class Builder:
    inputs: Inputs
    lake: Lake
    catalog: Catalog
    workers: Workers
    observer: Observer

    def materialize(
        self, listing: Listing, asset: str, partition: Partition, force: bool = False
    ) -> Outcome:
        address = Address(listing.source.name, asset, partition.id)
        if asset == RAW:
            return self._attempt(address, lambda: self._raw(address, partition, force))
        table = listing.source.tables[asset]
        return self._attempt(address, lambda: self._table(listing, table, partition, force))

    def check(self, listing: Listing, asset: str, partitions: Iterable[Partition]) -> list[Verdict]:
        """Check what is published, fresh or not. Each check gives its first failure, if any."""
        worst: dict[str, Verdict] = {}
        for partition in partitions:
            address = Address(listing.source.name, asset, partition.id)
            with self.lake.building(address.source, partition.id):
                if (published := self.lake.manifest(address)) is None:
                    continue
                outcome = self._recheck(listing, listing.source.tables[asset], published)
                if outcome.failure is not None:
                    self.lake.record_failure(address, outcome.failure)
            for verdict in outcome.verdicts:
                if worst.setdefault(verdict.check.name, verdict).problem is None:
                    worst[verdict.check.name] = verdict
        return list(worst.values())

    def _attempt(self, address: Address, work: Callable[[], Outcome]) -> Outcome:
        """Failures of the data are recorded in the lake and returned, not raised."""
        try:
            with self.lake.building(address.source, address.partition):
                outcome = work()
        except DataError as error:
            outcome = Outcome(address, failure=str(error))
        except OSError as error:
            problem = f"{error.filename or self.lake.root}: {error.strerror or error}."
            outcome = Outcome(address, failure=problem)
        if outcome.failure is None:
            self.lake.clear_failure(address)
        else:
            self.lake.record_failure(address, outcome.failure)
        self.observer.finish(outcome)
        return outcome

    def _raw(self, address: Address, partition: Partition, force: bool) -> Outcome:
        started, published = time.monotonic(), self.lake.manifest(address)
        if published and not force and raw_is_current(self.inputs, partition, published):
            return Outcome(address, published)
        known = {
            file.name: file
            for file in (published.inputs if published else [])
            if not (self.inputs.has_changed(file) or (force and self.inputs.stat(file.name)))
        }

        def fingerprint(name: str) -> Fingerprint:
            return known.get(name) or self.inputs.fingerprint(name, self.observer.advance)

        self.observer.start(address, sum(map(self.inputs.size, set(partition.files) - set(known))))
        files = list(self.workers.map(fingerprint, partition.files, per_job=4))
        draft = Manifest(
            source=address.source,
            table=RAW,
            month=partition.id.month,
            shard=partition.id.shard,
            recipe=RAW_RECIPE,
            digest=digest_of([(file.name, file.checksum) for file in files]),
            inputs=files,
            counts=Counts(records=len(files), rows=len(files)),
        )
        with self.lake.staging(address) as staged:
            manifest = self.lake.publish(draft, staged, committed=lambda: None)
        return Outcome(address, manifest, seconds=time.monotonic() - started)

    def _table(self, listing: Listing, table: Table, partition: Partition, force: bool) -> Outcome:
        started, source = time.monotonic(), listing.source
        address = Address(source.name, table.name, partition.id)
        upstream = self._upstream(listing, address, partition)
        recipe = recipe_for(self.inputs, source, table, partition, upstream)

        published = self.lake.manifest(address)
        if (
            published
            and not force
            and published.recipe == recipe
            and self.lake.has_files(published)
        ):
            outcome = self._recheck(listing, table, published)
            # Damage fails the run that finds it, so that someone hears of it. The next repairs it.
            if outcome.failure is None or self.lake.failure(address) is None:
                return outcome

        self.observer.start(address, sum(m.bytes for m in upstream if m.table == table.upstream))
        with self.lake.staging(address) as staged:
            advance = self.observer.advance
            job = Job(source, table, partition, recipe, upstream, staged, self.workers, advance)
            draft = self._build(job)
            verdicts = run_checks(Subject(source, table, draft, staged, self.workers))
            if failure := _failure(verdicts):
                return Outcome(address, failure=failure, verdicts=verdicts)
            manifest = self.lake.publish(draft, staged, self.catalog.refresh)
        if table.upstream == RAW and (superseded := superseded_by(self.lake, listing, upstream[0])):
            self.lake.remove(superseded, self.catalog.refresh)
        return Outcome(address, manifest, None, verdicts, time.monotonic() - started)

    def _upstream(self, listing: Listing, address: Address, partition: Partition) -> list[Manifest]:
        found = {other: self.lake.manifest(other) for other in upstream_of(listing, address)}
        if missing := [str(other) for other, manifest in found.items() if manifest is None]:
            raise DataError(
                f"it needs {listed(missing)}, which has not been built. Build that first."
            )
        manifests = [manifest for manifest in found.values() if manifest]
        for manifest in manifests:
            if manifest.table == RAW and not raw_is_current(self.inputs, partition, manifest):
                raise DataError(f"the files of {manifest.address} have changed. Build that first.")
        return manifests

    def _recheck(self, listing: Listing, table: Table, published: Manifest) -> Outcome:
        address = published.address
        folders = self.lake.folders(address)
        verdicts = run_checks(Subject(listing.source, table, published, folders, self.workers))
        if failure := _failure(verdicts):
            return Outcome(address, failure=failure, verdicts=verdicts)
        with self.lake.committing():  # an interrupted build may have left these undone
            self.catalog.refresh()
            self.lake.sweep(address)
        return Outcome(address, published, verdicts=verdicts)

    def _build(self, job: Job) -> Manifest:
        try:
            if isinstance(job.table.origin, FromFiles):
                return build_from_files(job, job.table.origin, self.inputs)
            if isinstance(job.table.origin, FromAll):
                return build_from_all(job, job.table.origin, self.inputs, self.lake)
            return build_from_table(job, job.table.origin, self.lake)
        except DamagedPartError as error:
            self.lake.record_failure(error.address, str(error))
            raise DataError(f"{error} `corpus build` will repair it.") from None
        finally:
            self.workers.abandon()  # or a failure's cleanup would race with parts being written


def _failure(verdicts: list[Verdict]) -> str | None:
    failed = [verdict for verdict in verdicts if verdict.blocks]
    return f"check `{failed[0].check.name}` failed: {failed[0].problem}" if failed else None
