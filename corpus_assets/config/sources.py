"""Check the keys of `[sources.NAME]`, and the rules that hold between them."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from corpus_assets.chess.options import PgnOptions
from corpus_assets.config.kinds import KINDS
from corpus_assets.config.operations import (
    Access,
    Cron,
    Endpoint,
    Variable,
    check_url,
    is_url,
)
from corpus_assets.config.templates import MONTH_FIELDS, SHARD_FIELD, expand_months, fields_of
from corpus_assets.spec.options import OneOrMore, Section, Text
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.text.options import DocumentOptions
from corpus_assets.util.messages import listed, unknown
from corpus_assets.util.s3 import S3Options

_NAME = re.compile(r"[a-z][a-z0-9_]*")
# A source is a DuckDB schema, and these names mean something else there.
_RESERVED = frozenset(
    {"catalog", "main", "memory", "temp", "system", "information_schema", "pg_catalog"}
)
_MOST_SHARDS = 100_000
_QUOTED_SHARE = re.compile(r"\s*((?:\d+[.,]?\d*|\.\d+)(?:e-?\d+)?)\s*(%?)\s*")
_KEYS_FOR_S3 = {"s3_endpoint", "s3_profile", "s3_anonymous"}
_KEYS_FOR_FILES = _KEYS_FOR_S3 | {
    *("kind", "path", "months", "shards", "keep_raw", "check_published", "token_env"),
    *("max_reject_rate", "max_record_bytes", "encoding", "encoding_errors", "date_order", "games"),
}


def check_name(what: str, name: str) -> None:
    """Raise a ValueError unless this can name a source, a table, a split, a check or a mix."""
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a {what}. Use lower-case letters, digits and _, starting with "
            "a letter."
        )
    if what == "source" and name in _RESERVED:
        raise ValueError(f"{name!r} cannot name a source, because DuckDB uses it. Pick another.")


def check_path(path: str) -> None:
    """Raise a ValueError unless this can be a path or a URL."""
    if not path.strip() or "\0" in path:
        raise ValueError(f"{path!r} is not a path.")
    if is_url(path):
        check_url(path)


def table_id(name: str) -> str:
    """Spell the name of a table as SOURCE.TABLE, also where it is given as an asset key."""
    return name.strip().lower().replace("/", ".")


def _share_or_condition(given: Any) -> float | str:
    if isinstance(given, str) and given.strip():
        if found := _QUOTED_SHARE.fullmatch(given):
            share = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
            raise ValueError(
                f"{given!r} is in quotes, and so would be a condition. Write a share as a number "
                f"between 0 and 1, such as {share if 0 < share < 1 else 0.1:g}."
            )
        return given
    if type(given) not in (int, float):
        raise ValueError(
            f"expected a share such as 0.01, or an SQL condition in quotes, not {given!r}."
        )
    if not 0 < given < 1:
        bound = "less than 1" if given >= 1 else "greater than 0"
        raise ValueError(f"expected {bound}, not {given!r}.")
    return float(given)


class SourceSettings(Section):
    """Hold the keys of any source. One that only holds users' tables has none of them."""

    kind: str = ""
    path: dict[str, list[str]] = {}  # by split; "" is the only key if the splits are not named
    months: str | None = None
    shards: dict[str, int] | None = None  # by split, or "" for all
    tables: Annotated[list[str], Field(min_length=1)] | None = None
    holdout: dict[str, Annotated[float | str, BeforeValidator(_share_or_condition)]] = {}
    holdout_by: Annotated[list[Text], OneOrMore] = []
    unstored: Annotated[list[str], OneOrMore] = []
    max_reject_rate: Annotated[float, Field(ge=0, le=1)] = 0.05
    keep_raw: bool = True
    check_published: bool = True
    token_env: Variable | None = None
    s3_endpoint: Endpoint | None = None
    s3_profile: Text | None = None
    s3_anonymous: bool = False
    schedule: Cron | None = None
    homepage: str | None = None
    terms: str | None = None
    citation: str | None = None

    @field_validator("path", mode="before")
    @classmethod
    def _paths_by_split(cls, path: Any) -> dict[str, list[str]]:
        by_split = {}
        for split, given in (path if isinstance(path, dict) and path else {"": path}).items():
            templates = [given] if isinstance(given, str) else given
            is_list = isinstance(templates, list) and all(isinstance(t, str) for t in templates)
            if not (is_list and templates):
                raise ValueError("expected a path in quotes, a list of them, or a table by split.")
            if isinstance(path, dict):
                check_name("split", split)
            for template in templates:
                check_path(template)
                fields_of(template)
            by_split[split] = templates
        return by_split

    @field_validator("months")
    @classmethod
    def _valid_months(cls, months: str) -> str:
        expand_months(months)
        return months

    @field_validator("shards", mode="before")
    @classmethod
    def _shards_by_split(cls, shards: Any) -> dict[str, int]:
        by_split = shards if isinstance(shards, dict) else {"": shards}
        if not all(type(n) is int and 1 <= n <= _MOST_SHARDS for n in by_split.values()):
            raise ValueError(
                f"expected a whole number from 1 to {_MOST_SHARDS:,}, or a table of them by split."
            )
        return by_split

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        for split in set(self.shards or ()).difference(self.path, [""]):
            raise ValueError(f"in `shards`, {unknown('split', split, filter(None, self.path))}")
        for split, templates in self.path.items():
            for template in templates:
                self._check_fields(template, split)
        if self.path and not any(template.startswith("s3://") for template in self.templates):
            for key in sorted(self.model_fields_set & _KEYS_FOR_S3):
                raise ValueError(f"`{key}` is for a `path` on s3://.")
        self._check_holdout()
        return self

    def _check_fields(self, template: str, split: str) -> None:
        fields = fields_of(template)
        if fields & MONTH_FIELDS and self.months is None:
            raise ValueError(f'{template!r} needs `months`, such as months = "2023-01..2023-12".')
        if SHARD_FIELD in fields and self.shard_count(split) is None:
            raise ValueError(f"{template!r} needs `shards`, such as shards = 4.")
        months: list[str | None] = [*expand_months(self.months)] if self.months else []
        has_years = len({str(month)[:4] for month in months}) > 1
        tells_apart = "month" in fields or ("mm" in fields and ("year" in fields or not has_years))
        if len(months) > 1 and not tells_apart:
            raise ValueError(
                f"{template!r} would be read for more than one month. Put {{month}}, or {{year}} "
                "and {mm}, in it."
            )

    @property
    def access(self) -> Access:
        """Gather the keys that say how its URLs are reached."""
        return Access(
            self.token_env, S3Options(self.s3_endpoint, self.s3_profile, self.s3_anonymous)
        )

    @property
    def is_open_ended(self) -> bool:
        """Tell whether `months` has no last month."""
        return (self.months or "").strip().endswith("..")

    @property
    def templates(self) -> list[str]:
        """List the paths of all splits, with their fields not filled in."""
        return [template for templates in self.path.values() for template in templates]

    @property
    def holdout_shares(self) -> dict[str, float]:
        """Give the share that each holdout split draws, which is 0 for one with a condition."""
        return {name: 0.0 if isinstance(own, str) else own for name, own in self.holdout.items()}

    @property
    def holdout_conditions(self) -> dict[str, str]:
        """Give the condition of each holdout split that has one."""
        return {name: own for name, own in self.holdout.items() if isinstance(own, str)}

    @property
    def draws_holdout(self) -> bool:
        """Tell whether some holdout split is a share."""
        return any(self.holdout_shares.values())

    def _check_holdout(self) -> None:
        for split in self.holdout:
            check_name("split", split)
            if split == TRAIN or split in self.path:
                raise ValueError(f"`holdout` cannot make the split {split!r}: it exists already.")
        if self.holdout_by and not self.holdout:
            raise ValueError("`holdout_by` needs `holdout`, such as { validation = 0.1 }.")
        if self.holdout_by and not self.draws_holdout:
            raise ValueError(
                "`holdout_by` says what a share is drawn by, and `holdout` has only conditions. "
                "Leave it out, or add a share such as validation = 0.1."
            )
        if self.holdout and self.path and not {"", TRAIN} & set(self.path):
            raise ValueError(
                "`holdout` takes its rows from `train`, and `path` names no such split."
            )
        if sum(self.holdout_shares.values()) >= 1:
            raise ValueError("the fractions in `holdout` must add up to less than 1.")

    def shard_count(self, split: str) -> int | None:
        """Return how many shards `shards` asks of a split, or None if it does not say."""
        shards = self.shards or {}
        return shards.get(split, shards.get(""))


class _OfFiles(SourceSettings):
    kind: str
    path: dict[str, list[str]]


class BranchSettings(SourceSettings, DocumentOptions, PgnOptions):
    """Hold the keys of a source that is made `from` another table."""

    from_: Annotated[Text, Field(alias="from")]
    where: Text | None = None
    sample: Annotated[float, Field(gt=0, le=1)] = 1
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0

    @property
    def upstream(self) -> str:
        """Name the table in `from` as SOURCE.TABLE."""
        return table_id(self.from_)

    @model_validator(mode="after")
    def _has_no_files(self) -> Self:
        for key in sorted(self.model_fields_set & _KEYS_FOR_FILES):
            cure = "Use `where`." if key == "games" else "Leave it out."
            raise ValueError(f"a source `from` a table reads no files, and has no `{key}`. {cure}")
        return self


_SETTINGS_BY_KIND = {
    name: type(f"_{name}_settings", (_OfFiles, kind.options), {"__module__": __name__})
    for name, kind in KINDS.items()
}
globals().update({made.__name__: made for made in _SETTINGS_BY_KIND.values()})  # for pickle


def settings_of_its_kind(values: Any) -> Any:
    """Check a source's keys with the class for its `kind`, or with that for a branch."""
    if not isinstance(values, dict):
        return values
    if "from" in values:
        return BranchSettings(**values)
    if "kind" not in values:
        raise ValueError(f"`kind` is missing. Choose from {listed(KINDS)}.")
    if not (isinstance(values["kind"], str) and values["kind"] in KINDS):
        raise ValueError(unknown("kind", values["kind"], KINDS))
    return _SETTINGS_BY_KIND[values["kind"]](**values)
