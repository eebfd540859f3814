"""Say where a file of text or of JSON Lines can be cut into shards."""

import re

from corpus_assets.spec.boundaries import Boundaries
from corpus_assets.text.options import JsonlOptions, TextOptions

STARTS_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")
# This matches if the file's first object goes on in a second line.
STARTS_INDENTED = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{(?:[^\r\n]*[,:{\[])?[ \t]*[\r\n]+(?:[ \t]+[^\s]|["}])'
)
# A shard must not start with bytes that would be taken for a byte order mark or for UTF-16.
_PLAIN_START = rb"(?=[^\s\0\xef\xfe\xff][^\0])"


def is_parquet(head: bytes) -> bool:
    """Tell whether a file starts as Parquet does, which only its reader can cut."""
    return head.startswith(b"PAR1")


def between_objects(options: JsonlOptions) -> Boundaries:
    """Return the boundaries between lines of JSON. Its other layouts allow no cut."""

    def obstacle(head: bytes) -> str | None:
        if options.field or STARTS_ARRAY.match(head):
            return "it is one JSON array"
        return "its objects span several lines" if STARTS_INDENTED.match(head) else None

    return Boundaries(re.compile(rb"\n(?=\{[^\0])"), obstacle=obstacle)


def between_samples(options: TextOptions) -> Boundaries:
    """Return the boundaries between lines or paragraphs, or why these options allow no cut."""
    is_other = options.separator is not None or options.sample_by == "document"
    obstacle = "only lines and paragraphs can be" if is_other else None
    line_breaks = rb"\n\r?\n" if options.sample_by == "paragraph" else rb"\n"
    return Boundaries(re.compile(line_breaks + _PLAIN_START), obstacle=lambda head: obstacle)
