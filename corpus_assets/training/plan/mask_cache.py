"""Cache in a file which rows of a partition a loader keeps, so that they are found only once.

Readers then need no database.
"""

import errno
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from filelock import FileLock
from pydantic import BaseModel

from corpus_assets.errors import DataError
from corpus_assets.lake.manifest import Part
from corpus_assets.util.arrays import Array
from corpus_assets.util.disk import move_durably
from corpus_assets.util.hashing import checksum_of, digest_of

_GROUPS_PER_MEMBER = 16
_SUMMARY = "summary.json"


class RowMasks(BaseModel):
    """Row masks say which rows of a partition are kept, from a zip file with a bit for each row.

    The same file holds these fields as its summary.
    """

    path: Path = Path()
    rows: list[int]  # by row group
    counts: list[int]
    digest: str

    def mask(self, group: int) -> Array:
        """Read a boolean for each row of a row group, true for those that are kept."""
        member, place = divmod(group, _GROUPS_PER_MEMBER)
        with _reading(self.path) as archive:
            bits = np.frombuffer(archive.read(str(member)), np.uint8)
        start = sum(-(-rows // 8) for rows in self.rows[group - place : group])
        return np.unpackbits(bits[start:], count=self.rows[group]).view(np.bool_)


def cached_masks(
    lake: Path, question: object, parts: Sequence[Part], masks: Iterator[Array]
) -> RowMasks:
    """Return the cached masks for a question about these parts, writing them if they are new.

    `masks` gives one mask per row group, and is consumed only in that case.
    """
    folder = _cache_folder(lake) / digest_of(question)[:16]
    path = folder / f"{digest_of([part.checksum for part in parts])[:16]}.zip"
    if not path.exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):  # One rank counts, and the others wait for it.
                if not path.exists():
                    _write(path, masks)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
                raise
            path.with_suffix(".new").unlink(missing_ok=True)
            raise DataError(
                f"{folder}, where a loader notes which rows it keeps, cannot be written: "
                f"{error.strerror}. Make room, and make the loader again."
            ) from None
    with _reading(path) as archive:
        return RowMasks.model_validate_json(archive.read(_SUMMARY)).model_copy(
            update={"path": path}
        )


def _cache_folder(lake: Path) -> Path:
    if os.access(lake, os.W_OK):
        return lake / "_where"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corpus_assets/where"


def _write(path: Path, masks: Iterator[Array]) -> None:
    draft, checksums = path.with_suffix(".new"), list[str]()
    rows, counts = list[int](), list[int]()
    with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        while some := list(islice(masks, _GROUPS_PER_MEMBER)):
            bits = b"".join(np.packbits(mask).tobytes() for mask in some)
            archive.writestr(str(len(checksums)), bits)
            rows += map(len, some)
            counts += [int(np.count_nonzero(mask)) for mask in some]
            checksums.append(checksum_of([bits]))
        summary = RowMasks(rows=rows, counts=counts, digest=digest_of(checksums))
        archive.writestr(_SUMMARY, summary.model_dump_json(exclude={"path"}))
    move_durably([(draft, path)])


@contextmanager
def _reading(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (OSError, BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path}, which caches a `where`, cannot be read ({error}). Delete it, and make the "
            "loader again."
        ) from None
