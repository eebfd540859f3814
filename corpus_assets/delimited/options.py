"""Declare the keys that say how a delimited file is split."""

from typing import Annotated, Literal

from pydantic import Field

from corpus_assets.spec.options import ReadingOptions


class DelimitedOptions(ReadingOptions):
    """Hold the keys for a file whose delimiter or quotes cannot be told from its start."""

    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    quoted: bool | None = None  # If it is not set, a file that it would change is refused.
    escape: Literal["\\"] | None = None
