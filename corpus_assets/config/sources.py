"""Check the keys of `[sources.NAME]`, and the rules that hold between them."""

import re
from collections import defaultdict
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from corpus_assets.config.operations import Access, Cron, Endpoint, Variable, check_url, is_url
from corpus_assets.config.templates import MONTH_FIELDS, SHARD_FIELD, expand_months, fields_of
from corpus_assets.domains import domains
from corpus_assets.spec.options import OneOrMore, ReadingOptions, Section, Text
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.util.messages import listed, unknown
from corpus_assets.util.s3 import S3Options

_NAME = re.compile(r"[a-z][a-z0-9_]*")
# A source is a DuckDB schema, and these names mean something else there.
_RESERVED = frozenset(
    {"catalog", "main", "memory", "temp", "system", "information_schema", "pg_catalog"}
)
_MOST_SHARDS = 100_000
_QUOTED_SHARE = re.compile(r"\s*((?:\d+[.,]?\d*|\.\d+)(?:e-?\d+)?)\s*(%?)\s*")
_KEYS_FOR_S3 = {"s3_endpoint", "s3_profile", "s3_anonymous", "s3_requester_pays"}
_KEYS_FOR_FILES = _KEYS_FOR_S3 | {
    *("kind", "path", "months", "shards", "keep_raw", "check_published", "token_env"),
    *("max_reject_rate", "busy_minutes"),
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
    busy_minutes: Annotated[float, Field(ge=0, le=1440)] = 0
    s3_endpoint: Endpoint | None = None
    s3_profile: Text | None = None
    s3_anonymous: bool = False
    s3_requester_pays: bool = False
    schedule: Cron | None = None
    homepage: str | None = None
    terms: str | None = None
    citation: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle could not find the class, which is made when it is first needed.
        return _blank_settings, (self.kind,), self.__getstate__()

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
        if others := set(self.shards or ()).difference(self.path, [""]):
            raise ValueError(
                f"in `shards`, {unknown('split', min(others), filter(None, self.path))}"
            )
        for split, templates in self.path.items():
            for template in templates:
                self._check_fields(template, split)
        is_on_s3 = any(template.startswith("s3://") for template in self.templates)
        if self.path and not is_on_s3 and (keys := self.model_fields_set & _KEYS_FOR_S3):
            raise ValueError(f"`{min(keys)}` is for a `path` on s3://.")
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
        s3 = S3Options(self.s3_endpoint, self.s3_profile, self.s3_anonymous, self.s3_requester_pays)
        return Access(self.token_env, s3, self.busy_minutes)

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


class BranchSettings(SourceSettings):
    """Hold the keys of a source that is made `from` another table."""

    from_: Annotated[Text, Field(alias="from")]
    where: Text | None = None
    sample: Annotated[float, Field(gt=0, le=1)] = 1
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0

    @property
    def upstream(self) -> str:
        """Name the table in `from` as SOURCE.TABLE."""
        return table_id(self.from_)


def _settings_class(kind: str) -> type[SourceSettings]:
    """Make the class with all keys of a kind of source, or with an empty name those of a branch."""
    if kind:
        return _joined(_OfFiles, domains().kinds[kind].options)
    return _joined(BranchSettings, *(shape.options for shape in domains().shapes.values()))


@cache
def _joined(*sections: type[Section]) -> type[SourceSettings]:
    """Join sections. A key whose type differs among them is left for a branch's shape to check."""
    types = defaultdict[str, set[object]](set)
    for section in sections[1:]:
        for key, field in section.model_fields.items():
            types[key].add(field.annotation)
    open_keys = {key: dict[str, Any] | None for key, found in types.items() if len(found) > 1}
    own = {"__module__": __name__, "__annotations__": open_keys, **dict.fromkeys(open_keys)}
    return type(sections[-1].__name__, sections, own)


def _blank_settings(kind: str) -> SourceSettings:
    return object.__new__(_settings_class(kind))


def settings_of_its_kind(values: Any) -> Any:
    """Check a source's keys with the class for its `kind`, or with that for a branch."""
    if not isinstance(values, dict):
        return values
    kinds = domains().kinds
    if "from" in values:
        _refuse_keys_for_files(values)
        return _settings_class("")(**values)
    if "kind" not in values:
        raise ValueError(f"`kind` is missing. Choose from {listed(sorted(kinds))}.")
    if not (isinstance(values["kind"], str) and values["kind"] in kinds):
        raise ValueError(unknown("kind", values["kind"], sorted(kinds)))
    return _settings_class(values["kind"])(**values)


def _refuse_keys_for_files(values: dict[str, Any]) -> None:
    of_readers = {key for kind in domains().kinds.values() for key in kind.options.model_fields}
    of_readers -= {*_settings_class("").model_fields} - {*ReadingOptions.model_fields}
    if keys := sorted(values.keys() & (_KEYS_FOR_FILES | of_readers)):
        cure = "Use `where`." if keys[0] in domains().shapes else "Leave it out."
        raise ValueError(f"a source `from` a table reads no files, and has no `{keys[0]}`. {cure}")
