"""Share the engines of one partition among its threads."""

import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Self

from corpus_assets.chess.analysis.uci import Game, UciEngine, Verdict
from corpus_assets.chess.options import AnalysisOptions
from corpus_assets.errors import ProgramError
from corpus_assets.pipeline.build.job import Job

_RUN_SECONDS, _LONGEST_RUN = 0.25, 256
_SEARCH_SECONDS = 60
_SLOWEST_NODES_PER_SECOND = 10_000  # Stockfish does hundreds of thousands on one core.


class EnginePool:
    """A pool starts an engine when a thread finds no idle engine, so each job has at most one.

    `run_length` is the number of positions that an engine searches in about `_RUN_SECONDS`. That
    is worth handing to a thread, and little to lose in a crash. The rows do not depend on it.
    """

    def __init__(self, job: Job, options: AnalysisOptions) -> None:
        self._job, self._options, self.run_length = job, options, 1
        usual_timeout_s = _SEARCH_SECONDS + options.nodes // _SLOWEST_NODES_PER_SECOND
        self._timeout_s = options.timeout_s or usual_timeout_s
        self._started, self._idle = list[UciEngine](), SimpleQueue[UciEngine]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._job.workers.abandon()  # No thread may use or start an engine after this.
        finally:
            for engine in self._started:
                engine.close()

    def search(self, positions: Sequence[tuple[Game, int]]) -> list[Verdict]:
        """Search some positions with one engine. An engine that fails is not used again."""
        self._job.workers.stop_if_abandoned()
        try:
            engine = self._idle.get_nowait()
        except Empty:
            engine = self._start()
        began = time.perf_counter()
        try:
            verdicts = engine.search(positions, self._options.nodes, self._timeout_s)
        except BaseException:
            engine.close()
            raise
        fitting = int(len(positions) * _RUN_SECONDS / (time.perf_counter() - began))
        self.run_length = max(1, min(fitting, 2 * len(positions), _LONGEST_RUN))
        self._idle.put(engine)
        return verdicts

    def _start(self) -> UciEngine:
        job, program = self._job, self._job.table.method.program
        assert program
        engine = UciEngine(job.inputs.folder, self._options, job.workers.stop_if_abandoned)
        self._started.append(engine)
        if engine.version != (expected := job.recipe.settings[program.setting]):
            raise ProgramError(
                f"the engine {self._options.engine} changed from {expected!r} to "
                f"{engine.version!r} during the build. Build again."
            )
        engine.configure(self._options.options)
        return engine
