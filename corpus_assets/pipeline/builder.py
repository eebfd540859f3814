"""Materializing one partition of one asset: build if stale, check, then publish."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from filelock import Timeout

from corpus_assets.config import Source
from corpus_assets.errors import CorpusError, DataError, explain_os_error
from corpus_assets.origins import FromAll, FromFiles, Grouped, Packed
from corpus_assets.pipeline.checks import Subject, Verdict, run_checks
from corpus_assets.pipeline.from_all import build_from_all
from corpus_assets.pipeline.from_files import build_from_files
from corpus_assets.pipeline.from_table import build_from_table
from corpus_assets.pipeline.grouping import build_grouped
from corpus_assets.pipeline.job import Job
from corpus_assets.pipeline.journal import Journal
from corpus_assets.pipeline.orphans import refuse_doubling, superseded_by
from corpus_assets.pipeline.packing import build_packed
from corpus_assets.pipeline.raw import file_names, raw_is_current, raw_manifest
from corpus_assets.pipeline.setups import prepared
from corpus_assets.pipeline.staleness import recipe_for, upstream_of
from corpus_assets.spelling import listed
from corpus_assets.storage.catalog import Catalog
from corpus_assets.storage.commits import publish, settle
from corpus_assets.storage.inputs import Inputs
from corpus_assets.storage.lake import DamagedPartError, Lake
from corpus_assets.storage.listing import Listing, Partition
from corpus_assets.storage.manifest import Address, Fingerprint, Manifest, Recipe
from corpus_assets.storage.staging import discard, staging
from corpus_assets.tables import RAW, Table
from corpus_assets.workers import Workers

_QUIET_WAIT_SECONDS = 2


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

    def note(self, message: str) -> None: ...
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
            return self._attempt(address, lambda: self._raw(listing, partition, force))
        table = listing.source.tables[asset]
        return self._attempt(address, lambda: self._table(listing, table, partition, force))

    def check(self, listing: Listing, asset: str, partitions: Iterable[Partition]) -> list[Verdict]:
        """Check what is published, fresh or not. Each check gives its first failure, if any."""
        worst: dict[str, Verdict] = {}
        for partition in partitions:
            address = Address(listing.source.name, asset, partition.id)
            with self._alone_on(address):
                if (published := self.lake.manifest(address)) is None:
                    continue
                outcome = self._recheck(listing, listing.source.tables[asset], published)
                if outcome.failure is not None:
                    self.lake.record_failure(address, outcome.failure)
            for verdict in outcome.verdicts:
                if worst.setdefault(verdict.check.name, verdict).problem is None:
                    worst[verdict.check.name] = verdict
        return list(worst.values())

    @contextmanager
    def _alone_on(self, address: Address) -> Iterator[None]:
        lock = self.lake.building(address)
        try:
            lock.acquire(timeout=_QUIET_WAIT_SECONDS)
        except Timeout:
            self.observer.note(f"{address}: waiting for another build of this partition.")
            lock.acquire()
        try:
            yield
        finally:
            self.workers.abandon()
            lock.release()

    def _attempt(self, address: Address, work: Callable[[], Outcome]) -> Outcome:
        """Failures of the data are recorded in the lake and returned, not raised."""
        try:
            with self._alone_on(address):
                outcome = work()
        except CorpusError as error:
            outcome = Outcome(address, failure=str(error))
        except OSError as error:
            outcome = Outcome(address, failure=explain_os_error(error, self.lake.root))
        if outcome.failure is None:
            self.lake.clear_failure(address)
        else:
            self.lake.record_failure(address, outcome.failure)
        self.observer.finish(outcome)
        return outcome

    def _advance(self, done_bytes: int) -> None:
        self.workers.stop_if_abandoned()
        self.observer.advance(done_bytes)

    def _raw(self, listing: Listing, partition: Partition, force: bool) -> Outcome:
        address = Address(listing.source.name, RAW, partition.id)
        started, published = time.monotonic(), self.lake.manifest(address)
        if published and not force and raw_is_current(self.inputs, listing, partition, published):
            return Outcome(address, published)
        names = file_names(self.inputs, listing, partition, published)
        known = {
            file.name: file
            for file in (published.inputs if published else [])
            if not (self.inputs.has_changed(file) or (force and self.inputs.stat(file.name)))
        }

        def fingerprint(name: str) -> Fingerprint:
            return known.get(name) or self.inputs.fingerprint(name, self._advance)

        self.observer.start(address, sum(map(self.inputs.size, set(names) - set(known))))
        files = list(self.workers.map(fingerprint, names, per_job=4))
        with staging(self.lake, address) as staged:
            manifest = publish(self.catalog, raw_manifest(address.source, partition, files), staged)
        return Outcome(address, manifest, seconds=time.monotonic() - started)

    def _table(self, listing: Listing, table: Table, partition: Partition, force: bool) -> Outcome:
        started, source = time.monotonic(), listing.source
        address = Address(source.name, table.name, partition.id)
        upstream = self._upstream(listing, address, partition)
        setup = prepared(self.inputs, source, table)  # first, since it may download a tokenizer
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

        if table.upstream == RAW:
            refuse_doubling(self.lake, listing, partition)
        self.observer.start(address, sum(m.bytes for m in upstream if m.table == table.upstream))
        with staging(self.lake, address) as staged:
            journal = Journal(staged, _work_of(source, recipe, upstream[:1]))
            if done := sum(part.rows for step in journal.steps for part, _ in step.written):
                self.observer.note(f"{address}: resuming after {done:,} rows.")
            draft = self._build(
                Job(
                    source,
                    table,
                    partition,
                    recipe,
                    upstream,
                    staged,
                    journal,
                    self.workers,
                    self._advance,
                ),
                setup,
            )
            verdicts = run_checks(Subject(listing, self.lake, table, draft, staged, self.workers))
            if failure := _failure(verdicts):
                return Outcome(address, failure=failure, verdicts=verdicts)
            built = upstream[0].inputs if table.upstream == RAW else []
            superseded = superseded_by(self.lake, listing, built) if built else []
            manifest = publish(self.catalog, draft, staged, superseded)
        return Outcome(address, manifest, None, verdicts, time.monotonic() - started)

    def _upstream(self, listing: Listing, address: Address, partition: Partition) -> list[Manifest]:
        found = {other: self.lake.manifest(other) for other in upstream_of(listing, address)}
        if missing := [str(other) for other, manifest in found.items() if manifest is None]:
            raise DataError(
                f"it needs {listed(missing)}, which has not been built. Build that first."
            )
        manifests = [manifest for manifest in found.values() if manifest]
        for manifest in manifests:
            if manifest.table == RAW and not raw_is_current(
                self.inputs, listing, partition, manifest
            ):
                raise DataError(f"the files of {manifest.address} have changed. Build that first.")
        return manifests

    def _recheck(self, listing: Listing, table: Table, published: Manifest) -> Outcome:
        address = published.address
        folders = self.lake.folders(address)
        verdicts = run_checks(Subject(listing, self.lake, table, published, folders, self.workers))
        if failure := _failure(verdicts):
            return Outcome(address, failure=failure, verdicts=verdicts)
        settle(self.catalog)  # an interrupted build may have left these undone
        discard(self.lake, address)
        return Outcome(address, published, verdicts=verdicts)

    def _build(self, job: Job, setup: Any) -> Manifest:
        try:
            if isinstance(job.table.origin, FromFiles):
                return build_from_files(job, job.table.origin, self.inputs)
            if isinstance(job.table.origin, FromAll):
                return build_from_all(job, job.table.origin, self.inputs, self.lake)
            if isinstance(job.table.origin, Grouped):
                return build_grouped(job, job.table.origin, self.lake)
            if isinstance(job.table.origin, Packed):
                return build_packed(job, job.table.origin, self.lake, setup)
            return build_from_table(job, job.table.origin, self.lake, setup)
        except BaseException as error:
            self.workers.abandon()  # or the cleanup would race with parts being written
            job.journal.drop_unfinished()
            if not isinstance(error, DamagedPartError):
                raise
            self.lake.record_failure(error.address, str(error))
            raise DataError(f"{error} `corpus build` will repair it.") from None


def _work_of(source: Source, recipe: Recipe, upstream: list[Manifest]) -> object:
    """All that decides where parts and blocks end, which is more than shapes the rows."""
    read = [manifest.model_dump_json(include={"inputs", "parts"}) for manifest in upstream]
    return [
        source.settings.model_dump_json(include=set(source.kind.options.model_fields)),
        recipe.model_dump_json(),
        read,
    ]


def _failure(verdicts: list[Verdict]) -> str | None:
    failed = [verdict for verdict in verdicts if verdict.blocks]
    return f"check `{failed[0].check.name}` failed: {failed[0].problem}" if failed else None
