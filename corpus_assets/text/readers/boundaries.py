"""Say where a file of text or of JSON Lines can be cut into shards."""

import re

from corpus_assets.spec.tables import Boundaries
from corpus_assets.text.options import TextOptions

STARTS_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")
# Not before what would be taken for a byte order mark or for UTF-16.
_PLAIN_START = rb"(?=[^\s\0\xef\xfe\xff][^\0])"
_KEEPS_NO_STATE = re.compile(r"utf-8|ascii|iso8859|cp\d{3,4}$|koi8|mac-")

BETWEEN_OBJECTS = Boundaries(
    re.compile(rb"\n(?=\{[^\0])"),
    obstacle=lambda head: "it is one JSON array" if STARTS_ARRAY.match(head) else None,
)


def between_samples(options: TextOptions) -> Boundaries:
    """Return the boundaries between lines or paragraphs, or why these options allow no cut."""
    obstacle, encoding = None, options.encoding or "utf-8"
    if options.separator is not None or options.sample_by == "document":
        obstacle = "only lines and paragraphs can be"
    elif not _KEEPS_NO_STATE.match(encoding) or "\n".encode(encoding)[-1:] != b"\n":
        obstacle = f"its encoding is {encoding}"
    line_breaks = rb"\n\r?\n" if options.sample_by == "paragraph" else rb"\n"
    return Boundaries(re.compile(line_breaks + _PLAIN_START), obstacle=lambda head: obstacle)
