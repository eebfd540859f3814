"""Materializing one partition of one asset: build if stale, check, then publish."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from filelock import Timeout

from corpus_assets.config import Config, Source
from corpus_assets.errors import CorpusError, DataError, explain_os_error
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import publish, settle
from corpus_assets.lake.lake import DamagedPartError, Folders, Lake
from corpus_assets.lake.manifest import Manifest, Recipe
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.staging import discard, staging
from corpus_assets.pipeline.build.downloads import release_if_read
from corpus_assets.pipeline.build.duplicate_groups import build_grouped
from corpus_assets.pipeline.build.from_all import build_from_all
from corpus_assets.pipeline.build.from_files import build_from_files
from corpus_assets.pipeline.build.from_table import build_from_table
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.pipeline.build.outcomes import Observer, Outcome
from corpus_assets.pipeline.build.token_packing import build_packed
from corpus_assets.pipeline.checks.builtin import (
    PUBLISHED_CHECKSUM,
    PUBLISHED_COUNT,
    CheckContext,
    CheckResult,
    checks_for,
    run_checks,
)
from corpus_assets.pipeline.checks.lichess_lists import (
    WrongChecksumError,
    miscount,
    refuse_known_damage,
    verified,
)
from corpus_assets.pipeline.plan.orphans import (
    cut_otherwise,
    refuse_doubling,
    superseded_by,
    unlisted_raw,
)
from corpus_assets.pipeline.plan.preparation import prepared
from corpus_assets.pipeline.plan.raw import file_names, known_files, raw_is_current, raw_manifest
from corpus_assets.pipeline.plan.staleness import recipe_for, upstream_of
from corpus_assets.spec.methods import FromAll, FromFiles, Grouped, Packed
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed
from corpus_assets.util.workers import Workers

_QUIET_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Builder:
    inputs: Inputs
    lake: Lake
    catalog: Catalog
    workers: Workers
    observer: Observer

    @classmethod
    def of(cls, config: Config, workers: Workers, observer: Observer) -> "Builder":
        lake = Lake.of(config)
        return cls(Inputs.of(config), lake, Catalog(config, lake), workers, observer)

    def materialize(
        self, listing: Listing, asset: str, partition: Partition, force: bool = False
    ) -> Outcome:
        address = Address(listing.source.name, asset, partition.id)
        if asset == RAW:
            outcome = self._attempt(address, lambda: self._raw(listing, partition, force))
            is_read = outcome.failure is not None
        else:
            table = listing.source.tables[asset]
            outcome = self._attempt(address, lambda: self._table(listing, table, partition, force))
            # The shards that are still to be forced look as fresh as those that have been.
            has_successor = (
                force and partition.cut and partition.cut.shard + 1 < partition.cut.shards
            )
            is_read = table.upstream == RAW and not has_successor
        if is_read:
            release_if_read(self.inputs, self.lake, listing, partition, was_tried=True)
        return outcome

    def check(
        self, listing: Listing, asset: str, partitions: Iterable[Partition]
    ) -> list[CheckResult]:
        """Check what is published, fresh or not. Each check gives its first failure, if any."""
        worst: dict[str, CheckResult] = {}
        for partition in partitions if asset != RAW else ():  # whose files may be gone
            address = Address(listing.source.name, asset, partition.id)
            with self._alone_on(address):
                if (published := self.lake.manifest(address)) is None:
                    continue
                outcome = self._recheck(listing, published)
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
        source, inputs, started = listing.source, self.inputs, time.monotonic()
        address = Address(source.name, RAW, partition.id)
        published, checks = self.lake.manifest(address), checks_for(source, RAW)
        passed = [CheckResult(check, None) for check in checks]
        if published and not force and raw_is_current(inputs, listing, partition, published):
            return Outcome(address, published, verdicts=passed)
        names = file_names(inputs, listing, partition, published)
        known = known_files(inputs, self.lake, listing, partition, force)

        def fingerprint(name: str) -> Fingerprint:
            if name in known:
                return known[name]
            file = inputs.fingerprint(name, self._advance)
            if checks:
                file = verified(inputs, file, lambda _: self._advance(0), self.observer.note)
            if partition.cut and isinstance(origin := source.first_table.origin, FromFiles):
                inputs.refuse_uncuttable(name, origin.boundaries)
            return file

        self.observer.start(address, sum(map(inputs.size, set(names) - set(known))))
        try:
            if not known:
                refuse_known_damage(self.lake, listing, partition)
            files = list(self.workers.map(fingerprint, names, per_job=4))
        except WrongChecksumError as error:
            verdicts = [CheckResult(PUBLISHED_CHECKSUM, str(error))]
            return Outcome(address, failure=_failure(verdicts), verdicts=verdicts)
        except DataError:
            if published is None and partition.id.key in inputs.list(source).waiting:
                return Outcome(address)
            raise
        read_bytes = sum(file.bytes for file in files if file.name not in known)
        with staging(self.lake, address) as staged:
            manifest = publish(self.catalog, raw_manifest(address.source, partition, files), staged)
        return Outcome(address, manifest, None, passed, time.monotonic() - started, read_bytes)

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
            outcome = self._recheck(listing, published)
            # Damage fails the run that finds it, so that someone hears of it. The next repairs it.
            if outcome.failure is None or self.lake.failure(address) is None:
                return outcome

        unlisted = unlisted_raw(self.lake, listing) if table.upstream == RAW else []
        if unlisted:
            refuse_doubling(unlisted, listing, partition)
        read_bytes = sum(m.bytes for m in upstream if m.table == table.upstream)
        self.observer.start(address, read_bytes)
        with staging(self.lake, address) as staged:
            journal = Journal(staged, _work_of(source, recipe, upstream[:1]))
            if done := sum(file.part.rows for step in journal.steps for file in step.written):
                self.observer.note(f"{address}: resuming after {done:,} rows.")
            tools = staged, journal, self.workers, self._advance
            draft = self._build(Job(source, table, partition, recipe, upstream, *tools), setup)
            verdicts = self._checked(listing, draft, staged)
            if failure := _failure(verdicts):
                return Outcome(address, failure=failure, verdicts=verdicts)
            replaced = cut_otherwise(self.lake, listing, partition, draft) if draft.cut_into else []
            if unlisted:
                replaced += superseded_by(self.lake, unlisted, listing, upstream[0].inputs)
            manifest = publish(self.catalog, draft, staged, replaced)
        # The last two shards of a file may each have found the other unbuilt.
        if draft.cut_into and (
            problem := miscount(self.inputs, self.lake, listing, partition, draft)
        ):
            verdicts = [
                CheckResult(v.check, problem) if v.check == PUBLISHED_COUNT else v for v in verdicts
            ]
        if failure := _failure(verdicts):
            return Outcome(address, failure=failure, verdicts=verdicts)
        return Outcome(address, manifest, None, verdicts, time.monotonic() - started, read_bytes)

    def _checked(
        self, listing: Listing, manifest: Manifest, folders: Folders[LakePath]
    ) -> list[CheckResult]:
        table = listing.source.tables[manifest.table]
        return run_checks(
            CheckContext(self.inputs, listing, self.lake, table, manifest, folders, self.workers)
        )

    def _upstream(self, listing: Listing, address: Address, partition: Partition) -> list[Manifest]:
        needed = upstream_of(listing, address)
        read: Callable[[Address], Manifest | None] = self.lake.manifest
        if not partition.id.parts:  # all at once, which on S3 is far quicker
            tables = {other[:2] for other in needed}
            read = {m.address: m for table in tables for m in self.lake.manifests(*table)}.get
        found = {other: read(other) for other in needed}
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

    def _recheck(self, listing: Listing, published: Manifest) -> Outcome:
        address = published.address
        verdicts = self._checked(listing, published, self.lake.folders(address))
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


def _failure(verdicts: list[CheckResult]) -> str | None:
    failed = [verdict for verdict in verdicts if verdict.blocks]
    return f"check `{failed[0].check.name}` failed: {failed[0].problem}" if failed else None
