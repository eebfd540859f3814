"""Materialize one partition of one asset: build it if it is stale, check it, then publish it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
from filelock import Timeout

from corpus_assets.config import Config, Source
from corpus_assets.config.forgotten import read_requests
from corpus_assets.errors import CorpusError, DataError, explain_os_error
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE, Partition
from corpus_assets.inputs.programs import refuse_absent
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.commits import publish, record_checks, settle
from corpus_assets.lake.forgetting import read_forgetting
from corpus_assets.lake.lake import DamagedPartError, Folders, Lake, lock_name
from corpus_assets.lake.manifest import CheckRecord, Manifest, Recipe
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.schemas import completed
from corpus_assets.lake.staging import discard, staging
from corpus_assets.pipeline.build.downloads import release_if_read
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.pipeline.build.methods import build_partition
from corpus_assets.pipeline.build.outcomes import Observer, Outcome
from corpus_assets.pipeline.build.raw_files import materialize_raw
from corpus_assets.pipeline.build.repeated_rows import replaced_by_rows
from corpus_assets.pipeline.build.taking_back import find_reusable
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.pipeline.build.upstream import (
    refuse_other_columns,
    refuse_unchecked,
    upstream_manifests,
)
from corpus_assets.pipeline.checks.builtin import PUBLISHED_COUNT, REPEATS
from corpus_assets.pipeline.checks.context import Check, CheckContext, CheckResult, failure_of
from corpus_assets.pipeline.checks.published_lists import has_published_lists
from corpus_assets.pipeline.checks.running import checks_for, recorded_results, results_of
from corpus_assets.pipeline.plan.check_records import check_fingerprint
from corpus_assets.pipeline.plan.full_listing import unlisted_raw
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.losses import refuse_losing
from corpus_assets.pipeline.plan.orphans import (
    cut_otherwise,
    partitioned_otherwise,
    published_in,
    refuse_doubling,
    regrouped,
    superseded_by,
)
from corpus_assets.pipeline.plan.preparation import prepared
from corpus_assets.pipeline.plan.recipes import is_outdated, recipe_for
from corpus_assets.pipeline.plan.upgrades import effective_recipe
from corpus_assets.spec.checks import OUR_CHECKS
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.sql import reason_of
from corpus_assets.util.workers import Workers

_QUIET_WAIT_SECONDS = 2
_LAYOUT = {"inputs", "parts", "unstored_parts"}


@dataclass(frozen=True)
class Builder(Tools):
    """A builder materializes partitions with the threads of this process."""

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
            # The shards of a cut file take turns, so that only the first has to hash it.
            turn = f"{table.source}-file-{digest_of(partition.files)[:16]}"
            with self._turn(turn, is_needed=bool(partition.cut)):
                outcome = self._attempt(
                    address, lambda: materialize_raw(self, listing, partition, force)
                )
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

    def check(self, graph: Graph, address: Address) -> Outcome:
        """Check a published partition, fresh or not. Any other partition gets no results."""
        with self._alone_on(address):
            published = self.lake.manifest(address)
            if published is None or address.table == RAW:  # The files of `raw` may be gone.
                return Outcome(address)
            outcome = self._recheck(graph, published)
            if outcome.failure is not None and not outcome.is_recorded:
                self.lake.record_failure(address, outcome.failure)
            return outcome

    @contextmanager
    def _alone_on(self, address: Address) -> Iterator[None]:
        waiting = f"{address}: waiting for another build of this partition."
        with self._turn(lock_name(address), note=waiting):
            try:
                yield
            finally:
                self.workers.abandon()

    @contextmanager
    def _turn(self, name: str, is_needed: bool = True, note: str = "") -> Iterator[None]:
        """Hold one of the lake's locks. The wait for it can be interrupted."""
        lock = self.lake.lock(name)
        while is_needed and not lock.is_locked:
            try:
                lock.acquire(timeout=_QUIET_WAIT_SECONDS)
            except Timeout:
                self.workers.stop_if_abandoned()
                if note:
                    self.observer.note(note)
                note = ""
        try:
            yield
        finally:
            lock.release()

    def _attempt(self, address: Address, work: Callable[[], Outcome]) -> Outcome:
        """Do the work under the partition's lock. Record and return failures, and do not raise."""
        try:
            with self._alone_on(address):
                outcome = work()
        except CorpusError as error:
            outcome = Outcome(address, failure=str(error))
        except OSError as error:
            outcome = Outcome(address, failure=explain_os_error(error, self.lake.root))
        except (duckdb.OutOfMemoryException, MemoryError) as error:
            outcome = Outcome(address, failure=f"it ran out of memory. {reason_of(error)}".strip())
        except Exception as error:  # our own fault, so the traceback is wanted too
            self.lake.record_failure(address, f"{type(error).__name__}: {error}")
            raise
        if outcome.failure is None or outcome.is_recorded:
            self.lake.clear_failure(address)
        else:
            self.lake.record_failure(address, outcome.failure)
        self.observer.finish(outcome)
        return outcome

    def _is_current(
        self, table: Table, published: Manifest, recipe: Recipe, upstream: list[Manifest]
    ) -> bool:
        old = effective_recipe(self.inputs, self.lake, table, published)
        is_met = old == recipe or is_outdated(self.inputs, table, old, recipe, upstream)
        return is_met and not published.forgotten and self.lake.has_files(published)

    def _table(self, graph: Graph, table: Table, partition: Partition, force: bool) -> Outcome:
        started, address = time.monotonic(), table.address(partition.id)
        source, listing = graph.config.source(table.source), graph.listing(table)
        forgetting = read_forgetting(self.lake)
        upstream = upstream_manifests(self.inputs, self.lake, graph, table, partition)
        made = prepared(self.inputs, table)  # first, since it may download a tokenizer
        recipe = recipe_for(self.inputs, source, table, partition, upstream)

        published = self.lake.manifest(address)
        # A hold ends only when another manifest takes the place of each one that it keeps.
        held = [hold.by_address.get(address) for hold in self.lake.holds()]
        may_stay = not (force or published in held)
        if published and may_stay and self._is_current(table, published, recipe, upstream):
            if held and table.reads_files:
                refuse_losing(self.inputs, self.lake, listing, published, [])
            outcome = self._recheck(graph, published)
            # Damage fails the run that finds it, so that someone hears of it. The next repairs it.
            if outcome.manifest or outcome.is_recorded or self.lake.failure(address) is None:
                return outcome

        refuse_unchecked(self.inputs, graph, upstream)
        refuse_absent(table.method.program, recipe.settings)  # before a journal is dropped
        complete = completed(graph.config, self.lake, table, partition.id)
        unlisted = unlisted_raw(self.lake, listing) if table.reads_files else []
        if unlisted:
            refuse_doubling(unlisted, listing, partition)
        giving_rows = {dependency.id for dependency in table.row_dependencies}
        read_bytes = sum(m.read_bytes for m in upstream if m.address.table_id in giving_rows)
        advance = self.start(address, read_bytes)
        with staging(self.lake, address) as staged:
            # Comparing with the rows of deleted files needs the partition on this machine.
            may_reuse = not (force or (table.reads_files and listing.deleted))
            reused = find_reusable(self, table, address, recipe) if may_reuse else None
            if reused and reused.manifest in held:
                reused = None
            if reused:
                self.observer.note(f"{address}: taken back from an earlier version.")
                draft, folders = reused
                advance(read_bytes)
            else:
                journal = Journal(staged, _work_of(source, recipe, upstream[:1]))
                if done := journal.rows_done:
                    self.observer.note(f"{address}: resuming after {done:,} rows.")
                what = source, complete or table, partition, recipe, upstream, made
                job = Job(self.inputs, self.lake, *what, staged, journal, self.workers, advance)
                draft, folders = self._build(job) if complete else job.manifest(), staged
            if published and _is_only_stored_otherwise(published, recipe) and not force:
                # Keep the digest, so that later tables stay fresh.
                draft = draft.model_copy(update={"digest": published.digest})
            results, records = self._checked(graph, draft, folders, REPEATS, bool(reused))
            # Partitions that are built side by side take turns here, so that each sees the others.
            with self._turn(table.id, is_needed=bool(table.checks.unique or table.infers_columns)):
                if table.infers_columns:
                    refuse_other_columns(self, graph, table, draft, folders, force)
                if table.checks.unique:
                    results += results_of([REPEATS], self._context(graph, draft, folders))
                if failure := failure_of(results):
                    return Outcome(address, failure=failure, results=results)
                ours = {result.check.name: result.record() for result in results}
                draft = draft.model_copy(update={"checks": ours | records})
                # Apart from the rest, since it may have to unpack whole files.
                files = upstream[0].inputs + upstream[0].copies if unlisted else []
                doubled = (
                    superseded_by(self.inputs, self.lake, unlisted, listing, files) if files else []
                )
                same_rows = list[Address]()
                if table.reads_files and listing.deleted:
                    known = {other.partition for other in doubled}
                    if replaced := replaced_by_rows(self, listing, draft, staged, known):
                        same_rows = published_in(self.lake, source, replaced)

                def find_obsolete() -> list[Address]:
                    if forgetting.manifests or read_forgetting(self.lake) != forgetting:
                        raise DataError("`corpus forget` ran meanwhile. Build it again.")
                    moved = self._laid_out_otherwise(graph, partition, draft, doubled + same_rows)
                    if table.reads_files:
                        refuse_losing(self.inputs, self.lake, listing, draft, doubled + moved)
                    return doubled + same_rows + moved

                cut_anew = listing if table.reads_files else None
                manifest = publish(self.catalog, draft, folders, find_obsolete, cut_anew)
        # The last two shards of a file may each have found the other unbuilt.
        is_uncounted = all(result.check != PUBLISHED_COUNT for result in results)
        if draft.cut_into and is_uncounted and has_published_lists(source):
            context = self._context(graph, manifest, self.lake.folders(address))
            results += results_of([PUBLISHED_COUNT], context)
        if failure := failure_of(results):
            return Outcome(address, failure=failure, results=results)
        return Outcome(address, manifest, None, results, time.monotonic() - started, read_bytes)

    def _laid_out_otherwise(
        self, graph: Graph, partition: Partition, own: Manifest, orphans: list[Address]
    ) -> list[Address]:
        """List what is published with other cuts or other partitions, and would double its rows."""
        table = graph.config.assets[own.address.table_id]
        listing, found = graph.listing(table), []
        if own.cut_into:
            found = cut_otherwise(self.lake, listing, partition, own)
        elif table.reads_files and listing.source.settings.shards:
            found = regrouped(self.lake, listing, own, bool(orphans))
        if table.origin.is_custom or not graph.config.source(table.source).has_files:
            others = partitioned_otherwise(table, self.lake.manifests(table.source, table.name))
            found += (other for other in others if other != own.address)
        return found

    def _context(
        self, graph: Graph, manifest: Manifest, folders: Folders[LakePath]
    ) -> CheckContext:
        return CheckContext(self.inputs, self.lake, graph, manifest, folders, self.workers)

    def _checked(
        self,
        graph: Graph,
        manifest: Manifest,
        folders: Folders[LakePath],
        without: Check | None = None,
        is_reused: bool = False,
    ) -> tuple[list[CheckResult], dict[str, CheckRecord]]:
        """Run the checks, and also give what a manifest records of the user's."""
        subject = self._context(graph, manifest, folders)
        versions = {c.name: check_fingerprint(self.inputs, c) for c in subject.table.checks.users}
        checks = checks_for(graph.config.source(manifest.source), subject.table)
        known = [r for r in recorded_results(subject) if r.check != without] if is_reused else []
        done = {result.check.name for result in known}
        due = (check for check in checks if check != without and check.name not in done)
        results = known + results_of(due, subject)
        return results, {
            result.check.name: result.record(versions[result.check.name])
            for result in results
            if result.check.is_users
        }

    def _recheck(self, graph: Graph, published: Manifest) -> Outcome:
        address = published.address
        results, records = self._checked(graph, published, self.lake.folders(address))
        if failure := failure_of(result for result in results if not result.check.is_users):
            return Outcome(address, failure=failure, results=results)
        ours = {name: own for name, own in published.checks.items() if name in OUR_CHECKS}
        published = record_checks(self.lake, published, ours | records)
        if failure := failure_of(results):
            return Outcome(address, failure=failure, results=results, is_recorded=True)
        settle(self.catalog)  # an interrupted build may have left these undone
        discard(self.lake, address)
        return Outcome(address, published, results=results)

    def _build(self, job: Job) -> Manifest:
        try:
            return build_partition(job)
        except BaseException as error:
            self.workers.abandon()  # or the cleanup would race with parts being written
            job.journal.drop_unfinished()
            if not isinstance(error, DamagedPartError):
                raise
            self.lake.record_failure(error.address, str(error))
            raise DataError(f"{error} `corpus build` will repair it.") from None


def _is_only_stored_otherwise(old: Manifest, new: Recipe) -> bool:
    return old.recipe != new and old.recipe.of_rows == new.of_rows and not old.forgotten


def _work_of(source: Source, recipe: Recipe, upstream: list[Manifest]) -> object:
    """Gather all that decides where parts and blocks end, which is more than shapes the rows."""
    options = set(source.kind.options.model_fields) if source.has_files else set()
    read = [manifest.model_dump_json(include=_LAYOUT) for manifest in upstream]
    return [
        source.settings.model_dump_json(include=options),
        recipe.model_dump_json(),
        [request.key for request in read_requests(source.config)],
        read,
    ]
