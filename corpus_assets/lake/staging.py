"""Where partitions are built, and wait after a crash until they are resumed."""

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
    """Hold the partition's `building` lock. The folder stays if a later try could use it."""
    folder = _folder(lake, address)
    try:
        yield Folders(folder / "rows", folder / "rejects")
    except DataError:
        discard(lake, address)
        raise
    discard(lake, address)


def discard(lake: Lake, address: Address) -> None:
    shutil.rmtree(_folder(lake, address), ignore_errors=True)


def discard_idle(lake: Lake, sources: Iterable[str], unfinished: Iterable[Address]) -> None:
    """Delete what crashed builds of these sources have left, but for the unfinished partitions."""
    wanted = {_folder(lake, address) for address in unfinished}
    for source in sources:
        for folder in set((lake.local / "_staging").glob(f"{source}-*")) - wanted:
            with suppress(Timeout), lake.lock(folder.stem).acquire(blocking=False):
                shutil.rmtree(folder, ignore_errors=True)


def staged_sources(lake: Lake) -> set[str]:
    return {folder.name.partition("-")[0] for folder in (lake.local / "_staging").glob("*-*")}


def spill_folder(lake: Lake, address: Address) -> Path:
    """For DuckDB, under the partition's lock. If a crash leaves it, `discard_idle` finds it."""
    (lake.local / "_staging").mkdir(parents=True, exist_ok=True)
    return _folder(lake, address._replace(table="_spill"))


def _folder(lake: Lake, address: Address) -> Path:
    return lake.local / "_staging" / f"{lock_name(address)}.{address.table}"
