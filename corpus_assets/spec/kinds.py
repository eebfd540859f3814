"""Define how a kind of source is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from corpus_assets.spec.options import ReadingOptions
from corpus_assets.spec.tables import Table


class SqlFunction(NamedTuple):
    """A function for SQL takes Arrow arrays and gives one. A DataError says what is wrong."""

    name: str
    parameters: tuple[str, ...]  # their types in SQL
    result: str
    call: Callable[..., pa.Array]


@dataclass(frozen=True)
class Kind:
    """A kind of source says how its files are recognised, and which keys and tables it has."""

    name: str
    suffixes: tuple[str, ...]  # of the files to take from a folder or an archive; none for any
    recognises: Callable[[bytes], bool]  # from the start of an unpacked file
    tables: Callable[[Any], tuple[Table, ...]]  # for a source's options; each after those it needs
    options: type[ReadingOptions] = ReadingOptions  # the keys that it adds to a source
    reads_anything: bool = False  # so that it is the last resort for a file of unknown kind
    has_own_reader: bool = True  # or else a user's function reads it, and judges what is in it
    has_header: bool = False  # which its reader checks, so that a file may lack records
    # For `corpus add`, from the start of an unpacked file and, if that can seek, the file.
    column_names: Callable[[bytes, BinaryIO | None], list[str]] | None = None
    macros: tuple[str, ...] = ()  # SQL, as it follows CREATE MACRO
    functions: tuple[SqlFunction, ...] = ()  # which, unlike macros, other DuckDB clients lack
