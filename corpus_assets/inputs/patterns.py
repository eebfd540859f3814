"""Find the files that a path, a folder or a glob names."""

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from corpus_assets.config.paths import WILDCARD, is_many, locate, name_as_text
from corpus_assets.inputs.table_formats import refuse_local_tables
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, is_hidden, plain_name

# Spark and Hive skip a name that starts with "_", unless it is a partition such as `_year=2020`.
_SET_ASIDE = re.compile(r"(^|/)_[^/=]*(/|$)")
# Hugging Face and LLaMA-Factory describe a data set in these files, which hold none of its records.
_DESCRIPTION = re.compile(r"(^|/)dataset_(infos?|dict)\.json$")


class Matches(NamedTuple):
    """Hold what a pattern finds."""

    files: list[tuple[str, str]]  # each name, with its path from where the wildcards start
    passed_over: list[str]  # files in the pattern's folders that are visible and not wanted


def is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    """Tell whether a folder's file is read: it has a wanted or archive suffix, and is visible."""
    has_suffix = plain_name(name).endswith((suffixes or ("",)) + ARCHIVE_SUFFIXES)
    return has_suffix and not (
        is_hidden(name) or _SET_ASIDE.search(name) or _DESCRIPTION.search(name)
    )


def is_hidden_from(pattern: str, match: str) -> bool:
    """Tell whether a glob's match has a hidden part that the glob does not ask for."""
    asked = [part for part in pattern.split("/") if part.startswith((".", "_")) or is_hidden(part)]
    hidden = filter(is_hidden, match.split("/"))
    return any(not any(fnmatchcase(part, own) for own in asked) for part in hidden)


def matches(
    folder: Path, pattern: str, suffixes: tuple[str, ...], own_folders: Sequence[Path]
) -> Matches:
    """Find a pattern's files, skipping `own_folders` unless the pattern starts inside them."""
    parts = PurePosixPath(pattern).parts
    if not is_many(folder, pattern):
        return Matches([(str(PurePosixPath(pattern)), parts[-1])], [])
    fixed = 0
    while fixed < len(parts) and (
        not WILDCARD.search(parts[fixed]) or locate(folder, "/".join(parts[: fixed + 1])).is_dir()
    ):
        fixed += 1
    start = PurePosixPath(*parts[:fixed])
    root = locate(folder, str(start))
    found, others = set[str](), set[str]()
    rest = "/".join(parts[fixed:])
    for match in glob.glob(rest, root_dir=root, recursive=True) or [""]:
        if is_hidden_from(rest, match):
            continue
        place = os.path.join(root, match)
        if match and not os.path.isdir(place):  # a broken link too, so that it is reported
            found.add(match)
        elif os.path.isdir(place) and (match or fixed == len(parts)):
            for name in glob.iglob("**", root_dir=place, recursive=True):
                if not (is_hidden(name) or os.path.isdir(os.path.join(place, name))):
                    (found if is_wanted(name, suffixes) else others).add(os.path.join(match, name))
    avoided = [own for own in map(Path.resolve, own_folders) if not _lies_in(root, [own])]
    is_avoided = cache(lambda parent: _lies_in(root / parent, avoided))
    read, unread = (
        sorted(name_as_text(name) for name in names if not is_avoided(os.path.dirname(name)))
        for names in (found, others - found)
    )
    refuse_local_tables({locate(root, f"./{parent}") for parent in {*map(os.path.dirname, read)}})
    prefix = "" if str(start) == "." else f"{start}/".replace("//", "/")
    return Matches([(prefix + name, name) for name in read], [prefix + name for name in unread])


def _lies_in(place: Path, folders: Sequence[Path]) -> bool:
    return any(map(Path(os.path.realpath(place)).is_relative_to, folders))
