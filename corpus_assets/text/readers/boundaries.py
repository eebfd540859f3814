"""Say where a file of text or of JSON Lines can be cut into shards."""

import re

from corpus_assets.spec.tables import Boundaries
from corpus_assets.text.options import JsonlOptions, TextOptions

STARTS_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")
# The first object goes on in a second line.
STARTS_INDENTED = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{(?:[^\r\n]*[,:{\[])?[ \t]*[\r\n]+(?:[ \t]+[^\s]|["}])'
)
# Not before what would be taken for a byte order mark or for UTF-16.
_PLAIN_START = rb"(?=[^\s\0\xef\xfe\xff][^\0])"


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
