"""List, read and move the lake's files, whether they lie on disk or on S3."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from corpus_assets.util import disk
from corpus_assets.util.s3 import CONNECTIONS, S3File, S3Path

LakePath: TypeAlias = Path | S3Path
_CHUNK_BYTES = 32 << 20


def path_named(name: str) -> LakePath:
    """Return an S3Path for an s3:// name, and a local Path for any other."""
    return S3Path.of(name) if name.startswith("s3://") else Path(name)


def names_below(folder: LakePath, is_deep: bool = True) -> list[str]:
    """List a folder's files as `str` spells their paths. Making thousands of paths is slow."""
    if isinstance(folder, S3Path):
        return list(map(str, folder.below(is_deep)))
    found: list[str] = []
    for parent, _, names in os.walk(folder, followlinks=True):
        found += (f"{parent}/{name}" for name in names)
        if not is_deep:
            break
    return found


def versions_below(folder: LakePath) -> dict[str, str]:
    """Map the name of each file below a folder to a string that changes whenever the file does."""
    if isinstance(folder, S3Path):
        return {str(path): entry.etag for path, entry in folder.below().items()}
    versions = {}
    for name in names_below(folder):
        with suppress(FileNotFoundError):
            stat = os.stat(name)
            versions[name] = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns}"
    return versions


def sizes_below(folder: LakePath) -> dict[str, int]:
    """Map the name of each file below a folder to its size."""
    if isinstance(folder, S3Path):
        return {str(path): entry.st_size for path, entry in folder.below().items()}
    return {name: os.path.getsize(name) for name in names_below(folder)}


def read_chunks(place: LakePath) -> Iterator[bytes | memoryview]:
    """Read a file chunk by chunk. A local file's chunk is overwritten by the next."""
    if isinstance(place, Path):
        return disk.read_chunks(place)
    file = S3File(place, place.stat().st_size)
    return iter(lambda: file.read(_CHUNK_BYTES), b"")


def read_whole(place: LakePath) -> bytes | memoryview:
    """Read all of a file into memory."""
    return disk.read_whole(place) if isinstance(place, Path) else place.read_bytes()


def replace(place: LakePath, content: bytes) -> None:
    """Write a file whole or not at all, in place of any that is there."""
    if isinstance(place, Path):
        disk.replace_durably(place, content)
    else:
        place.write_bytes(content)


def send_ahead(moves: Sequence[tuple[LakePath, LakePath]]) -> None:
    """Upload or copy the files bound for S3. This is the slow part of `move`, and needs no lock."""

    def send(origin: LakePath, target: S3Path) -> None:
        target.upload(origin) if isinstance(origin, Path) else target.copy_from(origin)

    remote = [(a, b) for a, b in moves if isinstance(b, S3Path) and a != b]
    with ThreadPoolExecutor(CONNECTIONS // 4) as pool:
        list(pool.map(lambda pair: send(*pair), remote))


def move(moves: Sequence[tuple[LakePath, LakePath]], were_sent: bool = False) -> None:
    """Move files into or within the lake. At every moment, each is in at least one place."""
    disk.move_durably([(a, b) for a, b in moves if isinstance(a, Path) and isinstance(b, Path)])
    remote = [(a, b) for a, b in moves if isinstance(b, S3Path) and a != b]
    # Another machine's sweep may have taken what was sent ahead.
    send_ahead([(a, b) for a, b in remote if not (were_sent and b.exists())])
    delete(str(origin) for origin, _ in remote if isinstance(origin, S3Path))


def delete(names: Iterable[str], top: LakePath | None = None) -> None:
    """Delete files, and any folders below `top` that they leave empty."""
    places = list(map(path_named, names))
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda place: place.unlink(), (p for p in places if isinstance(p, S3Path))))
    local = [place for place in places if isinstance(place, Path)]
    for place in local:
        place.unlink(missing_ok=True)
    folders = {above for place in local for above in place.parents}
    for folder in sorted((own for own in folders if top in own.parents), reverse=True):
        with suppress(OSError):  # Only an empty folder can be removed.
            folder.rmdir()


def version_of(place: LakePath) -> str | None:
    """Return the version that `swap_in` takes: the ETag on S3, or None if absent or local."""
    return place.etag() if isinstance(place, S3Path) else None


def swap_in(origin: Path, target: LakePath, version: str | None) -> None:
    """Replace the target with a local file in one step.

    On S3 the target must still be that version, in case a lease has run out.
    """
    if isinstance(target, Path):
        disk.move_durably([(origin, target)])
    else:
        target.swap(version, origin.read_bytes())
