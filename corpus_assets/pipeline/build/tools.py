"""Hold what materializing any partition needs."""

from dataclasses import dataclass

from corpus_assets.inputs.files import Advance, Inputs
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.spec.partitions import Address
from corpus_assets.util.workers import Workers


@dataclass(frozen=True)
class Tools:
    """The tools reach the inputs and the lake, do the work, and hear of its progress."""

    inputs: Inputs
    lake: Lake
    catalog: Catalog
    workers: Workers
    observer: Observer

    def start(self, address: Address, total_bytes: int) -> Advance:
        """Announce some work. The result reports its progress, and raises if it was abandoned."""

        def advance(done_bytes: int) -> None:
            self.workers.stop_if_abandoned()
            self.observer.advance(address, done_bytes)

        self.observer.start(address, total_bytes)
        return advance
