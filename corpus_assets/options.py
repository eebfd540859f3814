"""The base of every section of corpus.toml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from corpus_assets.spelling import unknown


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return values
