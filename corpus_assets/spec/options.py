"""Define the base of every section of corpus.toml, and the types that their keys share."""

import codecs
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from corpus_assets.util.messages import unknown

_ERROR_HANDLERS = ["strict", "ignore", "replace", "backslashreplace", "surrogateescape"]


class Section(BaseModel):
    """A section of corpus.toml is strictly typed and frozen, and refuses unknown keys."""

    # A project uses few of the sections, so each one's validator is made on its first use.
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def keys(cls) -> list[str]:
        """List the keys that the section takes."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        valid = cls.keys()
        for key in values if isinstance(values, dict) else ():
            if key not in valid:
                raise ValueError(unknown("key", key, valid))
        return values


def explain(error: ErrorDetails) -> str:
    """Turn one of the errors that pydantic finds in a section into a sentence."""
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{place} is missing."
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "literal_error":
        problem = unknown("value", error["input"], re.findall("'(.*?)'", error["ctx"]["expected"]))
    elif error["type"] in ("model_type", "dict_type"):
        problem = f"expected a table, not {error['input']!r}."
    else:
        problem = f"{error['msg'].replace('Input should be', 'expected')}, not {error['input']!r}."
    return f"{place}: {problem}" if place else problem


Text = Annotated[str, Field(min_length=1)]
RecordLimit = Annotated[int, Field(ge=1, le=500 << 20)]  # twice this still fits 32-bit offsets


class ReadingOptions(Section):
    """Hold the keys that every kind of source has."""

    max_record_bytes: RecordLimit = 128 << 20
    encoding: str | None = None
    encoding_errors: str = "strict"

    @property
    def decoding_settings(self) -> dict[str, str]:
        """Return the keys about decoding that are set, since they shape the rows."""
        return self.model_dump(include={"encoding", "encoding_errors"}, exclude_defaults=True)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                unknown("encoding", encoding, ["utf-8", "utf-16", "cp1252", "latin-1"])
            ) from None
        return codecs.lookup(encoding).name

    @field_validator("encoding_errors")
    @classmethod
    def _known_handler(cls, handler: str) -> str:
        if handler not in _ERROR_HANDLERS:
            raise ValueError(unknown("value", handler, _ERROR_HANDLERS))
        return handler


def too_long(record: str, limit: int) -> str:
    """Word the error for a record that is longer than `max_record_bytes`."""
    return (
        f"{record} is longer than max_record_bytes = {limit:,}. If the file is of the right kind "
        "and sound, raise that."
    )


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


OneOrMore = BeforeValidator(_as_list)


def _naming_a_function(name: str) -> str:
    if not re.fullmatch(r".+:[^\W\d]\w*", name):
        raise ValueError(
            f'{name!r} names no function. Write "file.py:function" or "module:function".'
        )
    return name


FunctionName = Annotated[str, AfterValidator(_naming_a_function)]


def name_or_function(what: str, names: Collection[str]) -> Callable[[str], str]:
    """Make a validator that takes one of our names, or a user's function."""

    def checked(name: str) -> str:
        if name in names or ":" in name:
            return name if name in names else _naming_a_function(name)
        raise ValueError(f'{unknown(what, name, names)} Write your own as "file.py:function".')

    return checked
