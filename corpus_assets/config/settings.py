"""Check the keys at the top of corpus.toml, and the names of its sections."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from corpus_assets.config.custom.sections import CheckSettings, TableSettings
from corpus_assets.config.operations import Compute, Fetch, is_url
from corpus_assets.config.sources import (
    SourceSettings,
    check_name,
    check_path,
    settings_of_its_kind,
)
from corpus_assets.spec.options import Section

Stop = Literal["all", "first", "cycle"]
_Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_LARGEST_RATIO = 1e100  # of two weights, so that no row's turn overflows
_AMOUNT = re.compile(r"(\d+(?:_\d+)*(?:\.\d+)?(?:e\+?\d{1,2})?) ?([kmbgt]?)")
_POWERS = {"": 0, "k": 3, "m": 6, "b": 9, "g": 9, "t": 12}


def _as_amount(given: Any) -> int:
    found = _AMOUNT.fullmatch(str(given).strip().lower())
    amount = Decimal(found[1]).scaleb(_POWERS[found[2]]) if found else Decimal(0)
    if not 1 <= amount <= 10**17 or amount % 1:
        raise ValueError(f'expected a number of tokens, such as 5_000_000 or "10B", not {given!r}.')
    return int(amount)


class Mix(Section):
    """A mix takes rows from several tables in turn, by their weights."""

    tables: Annotated[dict[str, _Weight], Field(min_length=1)]
    stop: Stop = "all"
    tokens: Annotated[int, BeforeValidator(_as_amount)] | None = None
    max_epochs: _Weight = 4

    @model_validator(mode="after")
    def _has_one_way_to_end(self) -> Self:
        if self.tokens and "stop" in self.model_fields_set:
            raise ValueError("`tokens` says where the mix ends, so `stop` cannot be set beside it.")
        if not self.tokens and "max_epochs" in self.model_fields_set:
            raise ValueError("`max_epochs` limits a budget, and needs `tokens`.")
        return self

    @field_validator("tables")
    @classmethod
    def _comparable_weights(cls, weights: dict[str, float]) -> dict[str, float]:
        least, most = min(weights.values()), max(weights.values())
        if most / least > _LARGEST_RATIO:
            raise ValueError(
                f"the weights {least:g} and {most:g} are too far apart. Only their ratio counts, "
                f"and it may be at most {_LARGEST_RATIO:g}."
            )
        return weights


class FileSettings(Section):
    """Hold all keys and sections of corpus.toml, as they were written."""

    lake: str = "lake"
    cache: str | None = None
    keep_days: Annotated[float, Field(ge=0, le=100_000)] = 7
    fetch: Fetch = Fetch()
    compute: Compute = Compute()
    sources: dict[str, Annotated[SourceSettings, BeforeValidator(settings_of_its_kind)]] = {}
    tables: dict[str, dict[str, TableSettings]] = {}
    checks: dict[str, dict[str, dict[str, CheckSettings]]] = {}
    mixes: dict[str, Mix] = {}

    @property
    def source_names(self) -> list[str]:
        """List the sources, and then the names that only hold users' tables."""
        return list(dict.fromkeys([*self.sources, *(n for n, own in self.tables.items() if own)]))

    @field_validator("tables", "checks", mode="before")
    @classmethod
    def _sections_have_all_names(cls, given: Any, field: ValidationInfo) -> Any:
        shape = "SOURCE.NAME" if field.field_name == "tables" else "SOURCE.TABLE.NAME"
        level = {str(field.field_name): given}
        for _ in range(shape.count(".") + 2):
            if wrong := [place for place, value in level.items() if not isinstance(value, dict)]:
                section = wrong[0].rpartition(".")[0] or wrong[0]
                raise ValueError(f"[{section}] has to be [{field.field_name}.{shape}].")
            level = {
                f"{at}.{k}": value for at, inner in level.items() for k, value in inner.items()
            }
        return given

    @field_validator("lake", "cache")
    @classmethod
    def _usable_place(cls, place: str, field: ValidationInfo) -> str:
        if is_url(place) and not (field.field_name == "lake" and place.startswith("s3://")):
            raise ValueError(
                f"{place.partition(':')[0]}:// is not supported here. Of URLs, only a lake on "
                "s3:// is."
            )
        check_path(place)
        return place

    @model_validator(mode="after")
    def _buckets_have_one_endpoint(self) -> Self:
        """Downloads are cached by URL, which has to mean one object."""
        endpoints: dict[str, str | None] = {}
        for source in self.sources.values():
            for url in (url for url in source.templates if url.startswith("s3://")):
                bucket = url.split("/")[2]
                if endpoints.setdefault(bucket, source.s3_endpoint) != source.s3_endpoint:
                    raise ValueError(f"the sources on s3://{bucket} differ in `s3_endpoint`.")
        return self

    @model_validator(mode="after")
    def _names_are_valid(self) -> Self:
        for what, names in [("source", self.source_names), ("mix", [*self.mixes])]:
            for name in names:
                check_name(what, name)
        named = [("table", f"tables.{source}", own) for source, own in self.tables.items()] + [
            ("check", f"checks.{source}.{table}", cast(Any, own))
            for source, tables in self.checks.items()
            for table, own in tables.items()
        ]
        for what, section, name in ((w, at, name) for w, at, own in named for name in own):
            try:
                check_name(what, name)
            except ValueError as error:
                raise ValueError(f"{section}.{name}: {error}") from None
        return self
