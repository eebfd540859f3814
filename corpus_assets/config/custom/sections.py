"""Check the keys of `[tables.SOURCE.NAME]` and `[checks.SOURCE.TABLE.NAME]`."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from corpus_assets.config.operations import is_url
from corpus_assets.config.paths import locate
from corpus_assets.spec.options import FunctionName, OneOrMore, Section, Text
from corpus_assets.util.decoding import decode_file

_QUERY_FILE = re.compile(r"(?!(select|from|with)\s)[^\n]*\.sql", re.IGNORECASE)


class TableSettings(Section):
    """Hold the keys that declare a table from a query or from a function."""

    sql: Text | None = None
    partitioned: bool = False
    from_: Annotated[Text | None, Field(alias="from")] = None
    python: FunctionName | None = None
    processes: bool = False
    files: Annotated[list[Text], OneOrMore] = []
    description: str | None = None
    _query: str = PrivateAttr("")

    @property
    def query(self) -> str:
        """Give the text of `sql`, or of the file that it names as that was when it was loaded."""
        return self._query

    @property
    def query_file(self) -> str | None:
        """Return the file that `sql` names, or None if it is no file's name."""
        return self.sql.strip() if self.sql and _QUERY_FILE.fullmatch(self.sql.strip()) else None

    @model_validator(mode="after")
    def _is_of_one_sort(self, given: ValidationInfo) -> Self:
        if (self.sql is None) == (self.python is None):
            raise ValueError("a table needs either `sql`, or `python` and `from`.")
        if self.python and not self.from_:
            raise ValueError('`python` needs the table that it reads, such as from = "s.games".')
        if self.sql and self.processes:
            raise ValueError("`processes` is for a Python function. Leave it out.")
        if self.sql and self.from_:
            raise ValueError("a query names the tables that it reads. Leave out `from`.")
        if self.python and "partitioned" in self.model_fields_set:
            raise ValueError("it has the partitions of `from`. Leave out `partitioned`.")
        if name := next(filter(is_url, self.files), None):
            raise ValueError(f"`files` are local, and {name} is a URL. Make it a source.")
        text = self.sql or ""
        if self.query_file:
            text = _read_query(locate(Path(str(given.context)), self.query_file))
        self._query = "\n".join(re.split(r"\r\n?|\n", text.strip()))
        return self


def _read_query(path: Path) -> str:
    try:
        return decode_file(path.read_bytes())
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None


class CheckSettings(Section):
    """Hold the keys that declare a check on each partition of a table."""

    expect: Text | None = None
    python: FunctionName | None = None
    blocking: bool = True
    description: str | None = None

    @model_validator(mode="after")
    def _is_of_one_sort(self) -> Self:
        if (self.expect is None) == (self.python is None):
            raise ValueError("a check needs either `expect` or `python`.")
        return self
