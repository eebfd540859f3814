"""Ask servers about a build's URLs, fetch the files ahead, and delete them once read."""

import math
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread

from corpus_assets.config import Config, Source, is_url
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition, urls_of
from corpus_assets.inputs.remote.cache import Cache
from corpus_assets.inputs.remote.hosts import host_of, is_on_hub
from corpus_assets.inputs.remote.replies import TransientError, Version
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.checks.published_lists import note_unfinished
from corpus_assets.pipeline.plan.recipes import differs_only_in_reader, recipe_for
from corpus_assets.pipeline.plan.upgrades import effective_recipe
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import listed

Missed = dict[str, str]  # why each URL or glob could not be checked
_SIZING_SECONDS = 3  # for files that are still to be downloaded, whose sizes only help estimates
_MOST_SILENCES = 2  # in a row, before a host's other files are passed over
_LEAST_LISTED = 50  # For fewer files in a folder, one request each may cost less than a listing.


def ask_servers(
    inputs: Inputs,
    config: Config,
    names: Iterable[str],
    warn: Callable[[str], None],
    seconds: float = math.inf,
) -> bool:
    """Ask about every glob and URL that these sources are built from, and warn of those left out.

    Return whether all were checked. After so many `seconds`, no more single files are asked about.
    """
    missed, deadline = dict[str, str](), time.monotonic() + seconds
    for source in config.sources_read_by(names):
        if any(map(is_url, source.settings.templates)):
            missed |= _check_inputs(inputs, source, deadline)
        missed |= _check_side_files(inputs.cache, source, deadline)
    _report(missed, warn)
    return not missed


def ask_about(inputs: Inputs, partition: Partition, warn: Callable[[str], None]) -> None:
    """Ask about the URLs of one partition, and warn of those that could not be checked."""
    _report(_probe(inputs.cache, urls_of(partition), math.inf), warn)


def _report(missed: Missed, warn: Callable[[str], None]) -> None:
    by_cause = defaultdict(list)
    for url, reason in missed.items():
        by_cause[host_of(url), reason.partition(":")[0]].append(url)
    for urls in by_cause.values():
        reason = missed[urls[0]].rstrip(".")
        warn(f"Changes may go unseen, since {listed(urls)} could not be checked: {reason}.")


def _check_inputs(inputs: Inputs, source: Source, deadline: float) -> Missed:
    cache, missed, versions, unlisted = inputs.cache, {}, dict[str, Version](), set[str]()
    for start, rest in inputs.list(source).globs:
        try:
            versions |= cache.list_again(start, rest)
        except DataError as error:
            missed[start + rest] = str(error)
            unlisted.update(start + path for path in cache.listed(start, rest) or ())
    raws = Lake.of(source.config).manifests(source.name, RAW)
    built = {file.name: file for raw in raws for file in (*raw.inputs, *raw.copies)}
    partitions = inputs.list(source).with_waiting.values()
    months = {url: own.id.month for own in partitions for url in urls_of(own)}
    versions |= _from_folders(cache, months.keys() - unlisted - versions.keys())
    needed, others = list[str](), list[str]()
    for url in sorted(months.keys() - unlisted):
        # A change costs a download, so a listing is trusted only where it shows none.
        version, known = versions.get(url), built.get(url)
        if version and version.etag and not (known and version.differs_from(known)):
            cache.note(url, version)
        else:
            (needed if known or months[url] or cache.was_fetched(url) else others).append(url)
    missed |= _probe(cache, needed, deadline)
    _probe(cache, others, time.monotonic() + _SIZING_SECONDS)
    if cache.unsaved is None and not missed:
        done, found = {raw.address.partition for raw in raws}, inputs.list(source).partitions
        with suppress(DataError):  # `raw` asks again, and fails
            note_unfinished(inputs, source, (own for own in found.values() if own.id not in done))
    return missed


def _check_side_files(cache: Cache, source: Source, deadline: float) -> Missed:
    """Replace the downloads that have changed, since only their content makes a table stale."""
    names = {file.name for table in source.assets.values() for file in table.side_files}
    urls = sorted(name for name in names if is_url(name) and cache.was_fetched(name))
    missed = _probe(cache, urls, deadline)
    for url in (url for url in urls if not cache.whole(url)):
        try:
            if cache.unsaved is not None:
                raise DataError("it has to be downloaded again, which a dry run does not do")
            cache.fetch(url, lambda _: None)
        except DataError as error:
            missed[url] = str(error)
    return missed


def _from_folders(cache: Cache, urls: Iterable[str]) -> dict[str, Version]:
    """List the folders on the Hub or S3 that hold many of these files."""
    folders, found = defaultdict(list), dict[str, Version]()
    for folder, _, name in (url.rpartition("/") for url in urls):
        folders[f"{folder}/"].append(name)
    for folder, names in folders.items():
        if len(names) >= _LEAST_LISTED and (folder.startswith("s3://") or is_on_hub(folder)):
            with suppress(DataError):  # Each file is then asked about.
                below = cache.below(folder, os.path.commonprefix(names), False)  # noqa: RUF071
                found |= {folder + name: version for name, version in below if version}
    return found


def _probe(cache: Cache, urls: Sequence[str], deadline: float) -> Missed:
    silences = Counter[str]()

    def problem_with(url: str) -> str | None:
        if silences[host := host_of(url)] >= _MOST_SILENCES:
            return "the server has stopped answering"
        if time.monotonic() > deadline:
            return "there was no time"
        try:
            version, silences[host] = cache.probe(url), 0
        except DataError as error:
            silences[host] += isinstance(error, TransientError)
            return str(error)
        if version and not version.shows_changes and cache.was_fetched(url):
            return "the server gives neither an ETag nor a time. --force downloads inputs again"
        return None

    with ThreadPoolExecutor(cache.settings.connections_per_host) as pool:
        return {
            url: why for url, why in zip(urls, pool.map(problem_with, urls), strict=True) if why
        }


class Prefetcher:
    """Download the next partitions' files while one is built. Each build retries its own."""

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
            old = effective_recipe(inputs, lake, table, built)
            new = recipe_for(inputs, source, table, other, [read])
            is_fresh = old == new or (not was_tried and differs_only_in_reader(table, old, new))
        is_old = was_tried and not cache.has_reader(urls[0], f"{source.name} {other.id.key}")
        if not is_fresh and (is_old or not (lake.failure(first) or lake.failure(raw))):
            return
    for url in urls:
        cache.release(url)
