"""Find the files that a glob matches on Hugging Face or S3, listing no more than it takes."""

import re
from collections.abc import Callable, Iterator

from corpus_assets.inputs.patterns import is_hidden_from
from corpus_assets.inputs.remote.replies import Version
from corpus_assets.inputs.table_formats import LOGS, refuse_remote_tables

# A function of a folder, a prefix and whether to go into folders, which have no version.
Below = Callable[[str, str, bool], Iterator[tuple[str, Version | None]]]


def find(start: str, rest: str, below: Below) -> dict[str, Version]:
    """Return the paths below the folder `start` that match the glob `rest`, with their versions."""
    from fsspec.utils import glob_translate  # a slow import, which local files do not need

    # As in a local glob, `**` is `*` unless it is a whole part of the path.
    rest = "/".join(p if p == "**" else re.sub(r"\*+", "*", p) for p in rest.split("/"))
    pattern, found, in_logs = re.compile(glob_translate(rest)), {}, []
    prefix = re.split(r"[*?[]", rest)[0] if start.startswith("s3://") else ""
    for path, version in below(start, prefix, "/" in rest or "**" in rest):
        if version and pattern.match(path) and not is_hidden_from(rest, path):
            found[path] = version
        if not LOGS.keys().isdisjoint(path.split("/")):
            in_logs.append(path)
    # The listing may have passed over the log of the table that these files belong to.
    may_hide_log = prefix and any(path.endswith(".parquet") for path in found)
    for log in [log for log in LOGS if may_hide_log or log in in_logs]:
        in_logs += (f"{log}/{path}" for path, _ in below(f"{start}{log}/", "", False))
    refuse_remote_tables(start, in_logs, list(found))
    return found
