"""Find the files that a glob matches on Hugging Face or S3. Plain HTTP has no listing."""

import json
import re
from collections.abc import Callable, Iterator
from urllib.parse import quote, urljoin

from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.hub import HubFile, endpoint
from corpus_assets.inputs.unpacking import is_hidden
from corpus_assets.util.s3 import CURE_FOR_REFUSAL, S3Options, S3Path

# Gives a URL's content and its Link header.
Read = Callable[[str], tuple[bytes, str]]
_NEXT_PAGE = re.compile(r'<([^>]*)>\s*;\s*rel="?next')


def find(start: str, rest: str, read: Read, options: S3Options) -> list[str]:
    """Return the paths below the folder `start` that match the glob `rest`."""
    from fsspec.utils import glob_translate  # a slow import, which local files do not need

    pattern = re.compile(glob_translate(rest))
    below = _on_the_hub(start, read) if start.startswith("hf://") else _on_s3(start, options)
    return sorted(path for path in below if pattern.match(path) and not is_hidden(path))


def _on_s3(start: str, options: S3Options) -> Iterator[str]:
    folder = S3Path.of(start, options)
    try:
        return (path.key.removeprefix(folder.key).lstrip("/") for path in folder.below())
    except OSError as error:
        cure = f" {CURE_FOR_REFUSAL}" if isinstance(error, PermissionError) else ""
        raise DataError(f"{str(error.strerror).rstrip('.')}.{cure}") from None


def _on_the_hub(start: str, read: Read) -> Iterator[str]:
    kind, repository, revision, folder = HubFile.of(start)
    tree = f"{endpoint()}/api/{kind or 'models'}/{repository}/tree/{revision}/{quote(folder)}"
    page: str | None = f"{tree.rstrip('/')}?recursive=true"
    while page:
        content, links = read(page)
        try:
            paths = [entry["path"] for entry in json.loads(content) if entry["type"] == "file"]
        except (ValueError, KeyError, TypeError):
            raise DataError("the server's answer is no list of files.") from None
        yield from (path.removeprefix(folder) for path in paths)
        page = urljoin(page, following[1]) if (following := _NEXT_PAGE.search(links)) else None
