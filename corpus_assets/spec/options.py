"""The base of every section of corpus.toml."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from corpus_assets.util.messages import unknown


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return values


Text = Annotated[str, Field(min_length=1)]
RecordLimit = Annotated[int, Field(ge=1, le=500 << 20)]  # twice this still fits 32-bit offsets


class ReadingOptions(Section):
    """The keys that every kind of source has."""

    max_record_bytes: RecordLimit = 128 << 20


def too_long(record: str, limit: int) -> str:
    return (
        f"{record} is longer than max_record_bytes = {limit:,}. If the file is of the right kind "
        "and sound, raise that."
    )
