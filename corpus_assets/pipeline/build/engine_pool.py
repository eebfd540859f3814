"""Share the engines of one partition among its threads."""

import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Self

from corpus_assets.errors import EngineError
from corpus_assets.inputs.engines.names import ENGINE_NAME
from corpus_assets.inputs.engines.uci import Game, UciEngine, Verdict
from corpus_assets.pipeline.build.job import Job
from corpus_assets.spec.methods import Searched

_RUN_SECONDS, _LONGEST_RUN = 0.25, 256


class EnginePool:
    """A pool starts an engine when a thread finds none idle, so there is at most one for each job.

    `run_length` says how many positions take a moment: enough to be worth handing to a thread,
    and few enough to lose in a crash. The rows do not depend on it.
    """

    def __init__(self, job: Job, method: Searched) -> None:
        self._job, self._method, self.run_length = job, method, 1
        self._started, self._idle = list[UciEngine](), SimpleQueue[UciEngine]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._job.workers.abandon()  # so that no thread uses or starts one any more
        finally:
            for engine in self._started:
                engine.close()

    def search(self, positions: Sequence[tuple[Game, int]]) -> list[Verdict]:
        """Search some positions with one engine, which is not used again if that fails."""
        self._job.workers.stop_if_abandoned()
        try:
            engine = self._idle.get_nowait()
        except Empty:
            engine = self._start()
        began = time.perf_counter()
        try:
            verdicts = engine.search(positions, self._method.nodes, self._method.timeout_s)
        except BaseException:
            engine.close()
            raise
        fitting = int(len(positions) * _RUN_SECONDS / (time.perf_counter() - began))
        self.run_length = max(1, min(fitting, 2 * len(positions), _LONGEST_RUN))
        self._idle.put(engine)
        return verdicts

    def _start(self) -> UciEngine:
        job, program = self._job, self._job.table.program
        assert program
        engine = UciEngine(job.inputs.folder, program, job.workers.stop_if_abandoned)
        self._started.append(engine)
        if engine.name != (expected := job.recipe.settings[ENGINE_NAME]):
            raise EngineError(
                f"the engine {program.command} changed from {expected!r} to {engine.name!r} during "
                "the build. Build again."
            )
        engine.configure(self._method.options)
        return engine
