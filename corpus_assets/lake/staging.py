"""Manage the folders where partitions are built, and wait after a crash until they are resumed."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from corpus_assets.errors import DataError
from corpus_assets.lake.lake import Folders, Lake, lock_name
from corpus_assets.spec.partitions import Address


@contextmanager
def staging(lake: Lake, address: Address) -> Iterator[Folders[Path]]:
    """Give the folders to build a partition in. The caller holds its `building` lock.

    The folders are deleted afterwards, unless the build broke off and a later try can resume.
    """
    folder = staging_folder(lake, address)
    try:
        yield Folders(folder / "rows", folder / "rejects")
    except DataError:
        discard(lake, address)
        raise
    discard(lake, address)


def discard(lake: Lake, address: Address) -> None:
    """Delete whatever is staged for a partition."""
    shutil.rmtree(staging_folder(lake, address), ignore_errors=True)


def discard_idle(lake: Lake, sources: Iterable[str], unfinished: Iterable[Address]) -> None:
    """Delete what crashed builds of these sources have left, but for the unfinished partitions."""
    wanted = {staging_folder(lake, address) for address in unfinished}
    for source in sources:
        for folder in set((lake.local / "_staging").glob(f"{source}-*")) - wanted:
            with suppress(Timeout), lake.lock(folder.stem).acquire(blocking=False):
                shutil.rmtree(folder, ignore_errors=True)


def staged_sources(lake: Lake) -> set[str]:
    """Return the names of the sources that have a staging folder."""
    return {folder.name.partition("-")[0] for folder in (lake.local / "_staging").glob("*-*")}


def spill_folder(lake: Lake, address: Address) -> Path:
    """Return a folder for DuckDB to spill to, under the partition's lock.

    If a crash leaves it behind, `discard_idle` finds it.
    """
    (lake.local / "_staging").mkdir(parents=True, exist_ok=True)
    return staging_folder(lake, address._replace(table="_spill"))


def staging_folder(lake: Lake, address: Address) -> Path:
    """Return the folder in which a partition is built."""
    return lake.local / "_staging" / f"{lock_name(address)}.{address.table}"
