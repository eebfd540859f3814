"""Work through the tasks of a build: stage after stage, and within a stage side by side."""

import sys
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby, islice
from queue import SimpleQueue
from threading import Lock

from corpus_assets.inputs.listing import urls_of
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.downloads import Prefetcher
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.status import LakeStatus
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.spec.partitions import Address
from corpus_assets.util.processes import worker_processes

_SWITCH_SECONDS = 0.0002
Outcomes = Generator[Outcome, None, None]
_Work = Callable[[int], Iterator[Outcome]]  # does one task with so many threads


def build_due(compute: Compute, scope: Scope, status: LakeStatus) -> Outcomes:
    """Build what is due, and yield the outcomes as they come. Close it to stop early.

    It goes on past a failure, and leaves out only what would be made from that partition. Files
    that arrive meanwhile are left to the next build.
    """
    with worker_processes(compute.threads):  # Here, so that all partitions use the same ones.
        yield from _build_stages(compute, scope, status)


def _build_stages(compute: Compute, scope: Scope, status: LakeStatus) -> Outcomes:
    planned, unbuilt = scope.tasks(status), set[Address]()
    at_once = compute.most_at_once() if planned else 1
    for number, (stage, group) in enumerate(groupby(planned, lambda task: task.stage)):
        due = expected = list(group)
        if number:  # the stage before may have left most of this one fresh
            status = scope.status(within=status.graph)
            due = [task for task in scope.tasks(status) if task.stage == stage]
        for task in expected[len(due) :]:
            compute.observer.end_task(task.input_bytes(compute.inputs))
        # Tasks that delete their downloads go one by one, so that the disk holds at most two.
        single = [task for task in due if compute.is_local and _deletes_downloads(task)]
        yield from _build_tasks(compute, status.graph, single, unbuilt, 1)
        others = [task for task in due if not (compute.is_local and _deletes_downloads(task))]
        yield from _build_tasks(compute, status.graph, others, unbuilt, at_once)


def build_in_order(
    compute: Compute,
    graph: Graph,
    addresses: dict[Address, bool],
    unbuilt: set[Address],
    threads: int | None = None,
) -> Iterator[Outcome]:
    """Materialize partitions one by one, forcing those marked so, and note which stay unbuilt."""
    with compute.builder(threads) as builder:
        for address, force in addresses.items():
            # An unpartitioned table is tried anyway, so that its failure says what it lacks.
            if address.partition.parts and not unbuilt.isdisjoint(graph.upstream_of(address)):
                unbuilt.add(address)
                continue
            try:
                outcome = builder.materialize(graph, address, force)
            except Exception:  # A bug of ours need not stop the other partitions.
                outcome = Outcome(address, failure=traceback.format_exc().strip())
                compute.observer.finish(outcome)
            if outcome.manifest is None:
                unbuilt.add(address)
            yield outcome


def _deletes_downloads(task: Task) -> bool:
    return task.reads_files and bool(urls_of(task.partition)) and not task.source.settings.keep_raw


def _build_tasks(
    compute: Compute, graph: Graph, tasks: Sequence[Task], unbuilt: set[Address], at_once: int
) -> Outcomes:
    reading = [(t.source, t.partition) for t in tasks if t.reads_files and compute.is_local]

    def work(task: Task, size: int, threads: int) -> Iterator[Outcome]:
        prefetcher.now_building(task.partition)
        addresses = {address: address.table in task.forced for address in task.addresses}
        yield from build_in_order(compute, graph, addresses, unbuilt, threads)
        compute.observer.end_task(size)

    sizes = [task.input_bytes(compute.inputs) for task in tasks]
    sized = [(partial(work, task, size), size) for task, size in zip(tasks, sizes, strict=True)]
    with closing(Prefetcher(compute.inputs, reading)) as prefetcher:
        if min(at_once, len(tasks)) > 1:
            yield from _side_by_side(compute, sized, at_once)
        else:
            for do_task, _ in sized:
                yield from do_task(compute.threads)


def threads_for(sizes: Sequence[int], running: Sequence[tuple[int, int]], jobs: int) -> int:
    """Share threads by size: return those for the first of the tasks that could start next.

    `running` has the size and the threads of each task at work. The result may be more than is
    free, since a large task does better to wait for its share.
    """
    free = jobs - sum(threads for _, threads in running)
    own, waiting = sizes[0] or 1, sum(size or 1 for size in sizes)
    unfinished = waiting + sum(size for size, _ in running)
    return max(1, free * own // waiting, jobs * own // unfinished)


@contextmanager
def _switching_often() -> Iterator[None]:
    """Keep a thread that returns from a kernel from waiting 5 ms for one that runs Python."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _side_by_side(compute: Compute, tasks: Sequence[tuple[_Work, int]], at_once: int) -> Outcomes:
    waiting, running, lock = deque(tasks), list[tuple[int, int]](), Lock()
    news = SimpleQueue[Outcome | BaseException | None]()  # None for a task that has ended

    def run(work: _Work, size: int, threads: int) -> None:
        try:
            for outcome in work(threads):
                news.put(outcome)
            with lock:
                running.remove((size, threads))
            start_more()  # The caller would start tasks late, being busy with each outcome.
            news.put(None)
        except BaseException as error:
            news.put(error)

    def start_more() -> None:
        with lock:
            while waiting and len(running) < at_once and not compute.interrupted.is_set():
                sizes = [size for _, size in islice(waiting, at_once - len(running))]
                threads = threads_for(sizes, running, compute.threads)
                if compute.is_local and threads + sum(n for _, n in running) > compute.threads:
                    return
                work, size = waiting.popleft()
                running.append((size, threads))
                pool.submit(run, work, size, threads)

    with _switching_often(), ThreadPoolExecutor(at_once, "partition") as pool:
        try:
            start_more()
            left = len(tasks)
            while left:
                if (item := news.get()) is None:
                    left -= 1
                elif isinstance(item, BaseException):
                    raise item
                else:
                    yield item
        except BaseException:
            compute.interrupted.set()
            raise
