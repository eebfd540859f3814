"""Materialize one partition of one asset: build it if it is stale, check it, then publish it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from filelock import Timeout

from corpus_assets.config import Config, Source
from corpus_assets.errors import CorpusError, DataError, explain_os_error
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import WHOLE, Listing, Partition
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import publish, settle
from corpus_assets.lake.lake import DamagedPartError, Folders, Lake
from corpus_assets.lake.manifest import Manifest, Recipe
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.staging import discard, staging
from corpus_assets.pipeline.build.downloads import release_if_read
from corpus_assets.pipeline.build.engine import JobEngine
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.pipeline.build.outcomes import Observer, Outcome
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
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.orphans import (
    cut_otherwise,
    refuse_doubling,
    superseded_by,
    unlisted_raw,
)
from corpus_assets.pipeline.plan.preparation import prepared
from corpus_assets.pipeline.plan.raw import file_names, known_files, raw_is_current, raw_manifest
from corpus_assets.pipeline.plan.staleness import recipe_for
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, RAW_FILES, Table
from corpus_assets.util.messages import listed
from corpus_assets.util.workers import Workers

_QUIET_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Builder:
    """A builder materializes partitions with the threads of this process."""

    inputs: Inputs
    lake: Lake
    catalog: Catalog
    workers: Workers
    observer: Observer

    @classmethod
    def of(cls, config: Config, workers: Workers, observer: Observer) -> "Builder":
        lake = Lake.of(config)
        return cls(Inputs.of(config), lake, Catalog(config, lake), workers, observer)

    def materialize(self, graph: Graph, address: Address, force: bool = False) -> Outcome:
        """Build a partition if it is due or forced, and otherwise check what is published."""
        table = graph.config.assets[address.table_id]
        listing = graph.listing(table)
        partition = listing.with_waiting.get(address.partition.key, WHOLE)
        if table.name == RAW:
            outcome = self._attempt(address, lambda: self._raw(listing, partition, force))
            is_read = outcome.failure is not None
        else:
            outcome = self._attempt(address, lambda: self._table(graph, table, partition, force))
            # The shards that are still to be forced look as fresh as those that have been.
            has_successor = (
                force and partition.cut and partition.cut.shard + 1 < partition.cut.shards
            )
            is_read = table.reads_files and not has_successor
        if is_read:
            release_if_read(self.inputs, self.lake, listing, partition, was_tried=True)
        return outcome

    def check(self, graph: Graph, addresses: Iterable[Address]) -> list[CheckResult]:
        """Check what is published, fresh or not. Each check gives its first failure, if any."""
        worst: dict[str, CheckResult] = {}
        for address in (a for a in addresses if a.table != RAW):  # whose files may be gone
            with self._alone_on(address):
                if (published := self.lake.manifest(address)) is None:
                    continue
                outcome = self._recheck(graph, published)
                if outcome.failure is not None:
                    self.lake.record_failure(address, outcome.failure)
            for result in outcome.results:
                if worst.setdefault(result.check.name, result).problem is None:
                    worst[result.check.name] = result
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
        published, checks = self.lake.manifest(address), checks_for(source, RAW_FILES)
        passed = [CheckResult(check, None) for check in checks]
        if published and not force and raw_is_current(inputs, listing, partition, published):
            return Outcome(address, published, results=passed)
        names = file_names(inputs, listing, partition, published)
        known = known_files(inputs, self.lake, listing, partition, force)

        def fingerprint(name: str) -> Fingerprint:
            if name in known:
                return known[name]
            file = inputs.fingerprint(name, self._advance)
            if checks:
                file = verified(inputs, file, lambda _: self._advance(0), self.observer.note)
            if partition.cut:
                inputs.refuse_uncuttable(name, source.first_table.boundaries)
            return file

        self.observer.start(address, sum(map(inputs.size, set(names) - set(known))))
        try:
            if not known:
                refuse_known_damage(self.lake, listing, partition)
            files = list(self.workers.map(fingerprint, names, per_job=4))
        except WrongChecksumError as error:
            results = [CheckResult(PUBLISHED_CHECKSUM, str(error))]
            return Outcome(address, failure=_failure(results), results=results)
        except DataError:
            if published is None and partition.id.key in inputs.list(source).waiting:
                return Outcome(address)
            raise
        read_bytes = sum(file.bytes for file in files if file.name not in known)
        with staging(self.lake, address) as staged:
            manifest = publish(self.catalog, raw_manifest(address.source, partition, files), staged)
        return Outcome(address, manifest, None, passed, time.monotonic() - started, read_bytes)

    def _table(self, graph: Graph, table: Table, partition: Partition, force: bool) -> Outcome:
        started, address = time.monotonic(), table.address(partition.id)
        source, listing = graph.config.source(table.source), graph.listing(table)
        upstream = self._upstream(graph, table, partition)
        made = prepared(self.inputs, table)  # first, since it may download a tokenizer
        recipe = recipe_for(self.inputs, source, table, partition, upstream)

        published = self.lake.manifest(address)
        if (
            published
            and not force
            and published.recipe == recipe
            and self.lake.has_files(published)
        ):
            outcome = self._recheck(graph, published)
            # Damage fails the run that finds it, so that someone hears of it. The next repairs it.
            if outcome.failure is None or self.lake.failure(address) is None:
                return outcome

        unlisted = unlisted_raw(self.lake, listing) if table.reads_files else []
        if unlisted:
            refuse_doubling(unlisted, listing, partition)
        read_bytes = sum(m.bytes for m in upstream if m.table == table.dependencies[0].table)
        self.observer.start(address, read_bytes)
        with staging(self.lake, address) as staged:
            journal = Journal(staged, _work_of(source, recipe, upstream[:1]))
            if done := sum(file.part.rows for step in journal.steps for file in step.written):
                self.observer.note(f"{address}: resuming after {done:,} rows.")
            what = source, table, partition, recipe, upstream, made
            tools = staged, journal, self.workers, self._advance
            draft = self._build(JobEngine(self.inputs, self.lake, *what, *tools))
            results = self._checked(graph, draft, staged)
            if failure := _failure(results):
                return Outcome(address, failure=failure, results=results)
            replaced = cut_otherwise(self.lake, listing, partition, draft) if draft.cut_into else []
            if unlisted:
                replaced += superseded_by(self.lake, unlisted, listing, upstream[0].inputs)
            manifest = publish(self.catalog, draft, staged, replaced)
        # The last two shards of a file may each have found the other unbuilt.
        if draft.cut_into and (
            problem := miscount(self.inputs, self.lake, listing, partition, draft)
        ):
            results = [
                CheckResult(v.check, problem) if v.check == PUBLISHED_COUNT else v for v in results
            ]
        if failure := _failure(results):
            return Outcome(address, failure=failure, results=results)
        return Outcome(address, manifest, None, results, time.monotonic() - started, read_bytes)

    def _checked(
        self, graph: Graph, manifest: Manifest, folders: Folders[LakePath]
    ) -> list[CheckResult]:
        return run_checks(
            CheckContext(self.inputs, self.lake, graph, manifest, folders, self.workers)
        )

    def _upstream(self, graph: Graph, table: Table, partition: Partition) -> list[Manifest]:
        needed = graph.upstream_of(table.address(partition.id))
        read: Callable[[Address], Manifest | None] = self.lake.manifest
        if len(needed) > len(table.dependencies):  # all at once, which on S3 is far quicker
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
                self.inputs, graph.listing(table), partition, manifest
            ):
                raise DataError(f"the files of {manifest.address} have changed. Build that first.")
        return manifests

    def _recheck(self, graph: Graph, published: Manifest) -> Outcome:
        address = published.address
        results = self._checked(graph, published, self.lake.folders(address))
        if failure := _failure(results):
            return Outcome(address, failure=failure, results=results)
        settle(self.catalog)  # an interrupted build may have left these undone
        discard(self.lake, address)
        return Outcome(address, published, results=results)

    def _build(self, job: JobEngine) -> Manifest:
        try:
            return cast(Manifest, job.table.method.build(job))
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


def _failure(results: list[CheckResult]) -> str | None:
    failed = [result for result in results if result.blocks]
    return f"check `{failed[0].check.name}` failed: {failed[0].problem}" if failed else None
