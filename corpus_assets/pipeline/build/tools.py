"""Hold what materializing any partition needs."""

from dataclasses import dataclass

from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.util.workers import Workers


@dataclass(frozen=True)
class Tools:
    """The tools reach the inputs and the lake, do the work, and hear of its progress."""

    inputs: Inputs
    lake: Lake
    catalog: Catalog
    workers: Workers
    observer: Observer

    def advance(self, done_bytes: int) -> None:
        """Report progress, from any thread, and stop there if the work was abandoned."""
        self.workers.stop_if_abandoned()
        self.observer.advance(done_bytes)
