"""Ask servers about a build's URLs, fetch the files ahead, and delete them once read."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread

from corpus_assets.config import Config, Source, is_url
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition, urls_of
from corpus_assets.inputs.remote.requests import TransientError, host_of
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.checks.lichess_lists import note_unfinished
from corpus_assets.pipeline.plan.recipes import differs_only_in_reader, recipe_for
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW

_ASKING_SECONDS = 3


def ask_servers(
    inputs: Inputs, config: Config, names: Iterable[str], warn: Callable[[str], None]
) -> None:
    """List the globs again, and then ask the servers about files for a few seconds.

    Those that were absent come first, and then those asked about longest ago. So thousands of
    shards are covered over several builds.
    """
    urls: dict[str, None] = {}
    sources = [s for s in config.sources_read_by(names) if any(map(is_url, s.settings.templates))]
    for source in sources:
        for start, rest in inputs.list(source).globs:
            try:
                inputs.cache.list_again(start, rest)
            except DataError as error:
                warn(f"{start}{rest} could not be listed: {error}")
        partitions = inputs.list(source).with_waiting.values()
        urls |= dict.fromkeys(url for partition in partitions for url in urls_of(partition))
    deadline, silent = time.monotonic() + _ASKING_SECONDS, dict[str, str]()

    def urgency(url: str) -> float:
        seen = inputs.cache.seen(url)
        return 0 if seen is None else seen.at if seen.version else -1

    def ask(url: str) -> None:
        if time.monotonic() < deadline and host_of(url) not in silent:
            try:
                inputs.cache.probe(url)
            except TransientError as error:
                silent[host_of(url)] = f"{url}: {error}, so new or changed files may go unseen."

    with ThreadPoolExecutor(inputs.cache.settings.connections_per_host) as pool:
        list(pool.map(ask, sorted(urls, key=urgency)))
    for problem in silent.values():
        warn(problem)
    for source in sources if inputs.cache.unsaved is None and not silent else ():
        partitions = inputs.list(source).partitions.values()
        built = {raw.address.partition for raw in Lake.of(config).manifests(source.name, RAW)}
        with suppress(DataError):  # `raw` asks again, and fails
            note_unfinished(inputs, source, (own for own in partitions if own.id not in built))


class Prefetcher:
    """Download the next partitions' files while one is built. Errors come up again in theirs."""

    def __init__(self, inputs: Inputs, due: Sequence[tuple[Source, Partition]]) -> None:
        self._cache, self._closed = inputs.cache, Event()
        self._keeps = {urls_of(p): source.settings.keep_raw for source, p in due if urls_of(p)}
        self._places = {urls: place for place, urls in enumerate(self._keeps)}
        self._started = set[tuple[str, ...]]()

    def close(self) -> None:
        """Stop the downloads that are under way."""
        self._closed.set()

    def now_building(self, partition: Partition) -> None:
        """Start to download the files of the partitions that follow this one."""
        if (place := self._places.get(urls_of(partition))) is None:
            return
        following = list(self._keeps)[place + 1 :][: self._cache.settings.connections_per_host - 1]
        for distance, urls in enumerate(following):
            if urls not in self._started and (distance == 0 or self._keeps[urls]):
                self._started.add(urls)
                Thread(target=self._fetch, args=[urls], daemon=True).start()

    def _fetch(self, urls: tuple[str, ...]) -> None:
        def stop_if_closed(_: int) -> None:
            if self._closed.is_set():
                raise CancelledError

        with suppress(DataError, OSError, CancelledError):
            for url in urls:
                self._cache.fetch(url, stop_if_closed)


def release_if_read(
    inputs: Inputs, lake: Lake, listing: Listing, partition: Partition, was_tried: bool = False
) -> None:
    """With keep_raw = false, delete a partition's downloads once all that need them have read them.

    A failure counts as a read, or failures would fill the disk. While a build goes from shard to
    shard, only failures with this very download count.
    """
    source, table, cache = listing.source, listing.source.first_table, inputs.cache
    urls = [url for url in urls_of(partition) if not source.settings.keep_raw and cache.whole(url)]
    if not urls:
        return
    if was_tried:
        cache.note_reader(urls[0], f"{source.name} {partition.id.key}")
    for other in listing.sharing_files_with(partition):
        first, raw = (Address(source.name, name, other.id) for name in (table.name, RAW))
        built, read = lake.manifest(first), lake.manifest(raw)
        is_fresh = False
        if built and read and not any(map(inputs.has_changed, read.inputs)):
            old, new = built.recipe, recipe_for(inputs, source, table, other, [read])
            is_fresh = old == new or (not was_tried and differs_only_in_reader(table, old, new))
        is_old = was_tried and not cache.has_reader(urls[0], f"{source.name} {other.id.key}")
        if not is_fresh and (is_old or not (lake.failure(first) or lake.failure(raw))):
            return
    for url in urls:
        cache.release(url)
