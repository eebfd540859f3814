"""Read the columns that Spark, Hive and pyarrow put into folders' names, as in `lang=en/`."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_FOLDER = re.compile(r"(?:^|/)([^/=]+)=([^/]*)(?=/)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder_columns(name: str, own_columns: Iterable[str]) -> dict[str, str | None]:
    """Give the value of each key in a file's path, unless the file has a column of that name."""
    path = unquote(name) if name.startswith(("http://", "https://")) else name
    taken = {column.lower() for column in own_columns}
    pairs = ((unquote(key), unquote(value)) for key, value in _FOLDER.findall(path))
    return {k: None if v == _NULL else v for k, v in pairs if k.lower() not in taken}
