"""Find the files that a path, a folder or a glob names."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from corpus_assets.config.paths import WILDCARD, is_many, locate, name_as_text
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, is_hidden, plain_name


def is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    """Tell whether a folder's file is read: it has a wanted or archive suffix, and is visible."""
    return plain_name(name).endswith((suffixes or ("",)) + ARCHIVE_SUFFIXES) and not is_hidden(name)


def matches(folder: Path, pattern: str, suffixes: tuple[str, ...]) -> list[tuple[str, str]]:
    """List each matching file's name, and its path from where the pattern's wildcards start."""
    parts = PurePosixPath(pattern).parts
    if not is_many(folder, pattern):
        return [(str(PurePosixPath(pattern)), parts[-1])]
    fixed = 0
    while fixed < len(parts) and (
        not WILDCARD.search(parts[fixed]) or locate(folder, "/".join(parts[: fixed + 1])).is_dir()
    ):
        fixed += 1
    start = PurePosixPath(*parts[:fixed])
    root = locate(folder, str(start))
    found = set()
    for match in glob.glob("/".join(parts[fixed:]), root_dir=root, recursive=True) or [""]:
        place = os.path.join(root, match)
        if match and not os.path.isdir(place):  # a broken link too, so that it is heard of
            found.add(match)
        elif os.path.isdir(place) and (match or fixed == len(parts)):
            inside = _folder_files(place, suffixes)
            found.update(os.path.join(match, name) for name in inside)
    prefix = "" if str(start) == "." else f"{start}/".replace("//", "/")
    return [(prefix + relative, relative) for relative in sorted(map(name_as_text, found))]


def _folder_files(place: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    for name in glob.iglob("**", root_dir=place, recursive=True):
        if is_wanted(name, suffixes) and not os.path.isdir(os.path.join(place, name)):
            yield name
