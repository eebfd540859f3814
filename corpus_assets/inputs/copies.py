"""Find which deleted input files live on under another name, as they were or packed otherwise."""

import posixpath
from collections.abc import Collection, Sequence
from contextlib import suppress

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, is_packed, plain_name


def with_copies(
    inputs: Inputs, gone: Sequence[Fingerprint], names: Collection[str]
) -> dict[Fingerprint, str]:
    """Give, for each deleted file whose content one of the named files has, that file's name."""
    sizes, times = {file.bytes for file in gone}, {file.modified_ns for file in gone}
    alike = {name: stat for name in names if (stat := inputs.stat(name)) and stat.bytes in sizes}
    unseen, found = {file.checksum for file in gone}, dict[str, str]()
    # Renaming keeps a file's time, so files with a matching time go first and mostly suffice.
    for name in sorted(alike, key=lambda name: (alike[name].modified_ns not in times, name)):
        if unseen and (checksum := inputs.stored_checksum(name)) in unseen:
            unseen.remove(checksum)
            found[checksum] = name
    same = {file: found[file.checksum] for file in gone if file.checksum in found}
    return same | with_packed_copies(inputs, [file for file in gone if file not in same], names)


def with_packed_copies(
    inputs: Inputs, gone: Sequence[Fingerprint], names: Collection[str]
) -> dict[Fingerprint, str]:
    """Find the deleted files whose unpacked content is known, each among the named files.

    Only archives, and files with the plain name or the time of a deleted file, are unpacked.
    """
    contents = {f: f.unpacked or f.checksum for f in gone if f.unpacked or not is_packed(f.name)}
    stems = {posixpath.basename(plain_name(file.name)) for file in contents}
    times, unseen = {file.modified_ns for file in contents}, set(contents.values())
    was_packed, found = any(file.unpacked for file in contents), dict[str, str]()
    for name in sorted(names) if contents else ():
        if not (unseen and (was_packed or is_packed(name)) and (stat := inputs.stat(name))):
            continue
        plain = posixpath.basename(plain_name(name))
        if plain in stems or stat.modified_ns in times or plain.endswith(ARCHIVE_SUFFIXES):
            with suppress(DataError):  # The file's own partition reports the damage.
                own = unseen.intersection(inputs.unpacked_checksums(name))
                found |= dict.fromkeys(own, name)
                unseen -= own
    return {file: found[content] for file, content in contents.items() if content in found}
