"""Read the start of a file as a build would, so that `corpus add` writes no source that fails."""

from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from typing import Any, cast

from corpus_assets.console.compiling import helped_by
from corpus_assets.console.terminal import stderr
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.spec.batches import RejectedRecord
from corpus_assets.spec.kinds import Kind, Suggestion
from corpus_assets.spec.methods import FromFiles
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.streams import Stream
from corpus_assets.util.workers import available_cores

_MOST_BLOCKS, _HEAD_BYTES, _MOST_HELD_BYTES = 4, 4096, 8 << 20


def try_reading(
    kind: Kind, suggestions: Sequence[Suggestion], stream: Stream, is_cut: bool
) -> None:
    """Raise a DataError if a file's first records all fail. With `is_cut`, its end is missing."""
    keys: dict[str, Any] = {key: value for key, value, _ in suggestions if value is not None}
    options = kind.options(**keys, encoding_errors="replace" if is_cut else "strict")
    method = cast(FromFiles, kind.tables(options)[0].method)
    if method.seeks(stream.peek(_HEAD_BYTES)) and stream.file is None:  # It is packed, or at a URL.
        stream.file = BytesIO(stream.peek(_MOST_HELD_BYTES))
        is_cut = is_cut or len(stream.peek(_MOST_HELD_BYTES + 1)) > _MOST_HELD_BYTES
    try:
        prepared = method.prepare and method.prepare({})
    except ConfigError:  # An extra is missing, which the build will name.
        return
    helpers = []
    if kind.warm_up and kind.warm_up.is_needed():
        stderr.print(f"Compiling the {kind.name} reader, which is done only once.")
        helpers = [["-c", kind.warm_up.script]] * (available_cores() > 1)
    start = decode_file(stream.peek(_HEAD_BYTES), errors="replace").strip()
    records, rejected, first = 0, 0, list[RejectedRecord]()
    try:
        with helped_by(helpers):
            for parse in islice(method.read(stream, prepared), _MOST_BLOCKS):
                if len((parsed := parse()).rows):
                    return
                records, rejected = records + parsed.records, rejected + len(parsed.rejects)
                first += parsed.rejects[:1]
    except DataError as error:
        if is_cut and "cut off" in str(error):
            return
        raise
    # The last record of a cut file is always broken. A crawl has up to four records for a page.
    if rejected > is_cut and 4 * rejected >= records:
        _, reason, detail, raw = first[0]
        raise DataError(
            f"its records are all rejected, the first as {reason}: {detail}. It is {raw[:80]!r}."
        )
    if not (records or is_cut or kind.has_header) and start.strip("[] \r\n"):
        raise DataError(f"it holds no records. It starts with {start[:80]!r}.")
