"""Check the keys that sources of documents add to corpus.toml."""

from typing import Annotated, Literal, Self

import pyarrow as pa
from pydantic import AfterValidator, Field, field_validator, model_validator

from corpus_assets.delimited.options import DelimitedOptions
from corpus_assets.spec.options import (
    FunctionName,
    OneOrMore,
    ReadingOptions,
    Section,
    Text,
    name_or_function,
)
from corpus_assets.text.cleaning.languages import language_code, stop_words
from corpus_assets.text.cleaning.options import CleanOptions
from corpus_assets.text.readers.column_types import column_type
from corpus_assets.util.messages import unknown

RECORDS = "records"
EXTRACTORS = ("resiliparse", "trafilatura", "none")
FEATURE_TYPES = {
    name: pa.type_for_alias(name)
    for name in [
        *("string", "bool", "float32", "float64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    ]
}
_OTHER_COLUMNS = frozenset(
    {"doc_id", "url", "timestamp", "meta", "file", "record", "split", "month", "shard"}
)
_ADDED_COLUMNS = frozenset({"reason", "duplicate_of", "upstream_row"})


class WordsOptions(Section):
    """Hold the keys of `[words]`, which choose the vocabulary and the cells of its words."""

    size: Annotated[int, Field(ge=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    vocab: Text | None = None
    locations: Text | None = None

    @model_validator(mode="after")
    def _one_way_to_choose_words(self) -> Self:
        if self.size is not None and self.vocab is not None:
            raise ValueError("`vocab` is used as it is, so `size` cannot be set beside it.")
        return self


class DedupOptions(Section):
    """Hold the keys of `[dedup]`, which set what counts as a duplicate or as an overlap."""

    shingle_words: Annotated[int, Field(ge=1, le=100)] = 5
    bands: Annotated[int, Field(ge=1, le=128)] = 14
    band_size: Annotated[int, Field(ge=1, le=64)] = 8
    min_agreement: Annotated[float, Field(gt=0, le=1)] = 0.6
    after: Annotated[list[Text], OneOrMore] = []
    against: Annotated[list[Text], OneOrMore] = []
    overlap_words: Annotated[int, Field(ge=1, le=100)] = 13


class TokenizerOptions(Section):
    """Hold the keys that every `[tokens]` with a tokenizer has."""

    tokenizer: Text
    seq_length: Annotated[int, Field(ge=1, le=1 << 24)] = 2048
    bos: bool | int | str | None = None
    eos: bool | int | str = True

    @field_validator("bos", "eos", mode="before")
    @classmethod
    def _token_or_id(cls, token: object) -> object:
        if not isinstance(token, str | int):
            raise ValueError(f"expected a token in quotes, its id, or false, not {token!r}.")
        return token


class TokensOptions(TokenizerOptions):
    """Hold the key that says how documents are put into sequences."""

    pack: Literal["join", "best_fit", "none"] = "join"


class DocumentOptions(ReadingOptions):
    """Hold the keys that every source of documents has: its language and its stages."""

    language: Text | None = None
    clean: CleanOptions | None = None
    dedup: DedupOptions | None = None
    tokens: TokensOptions | None = None
    words: WordsOptions | None = None

    @model_validator(mode="after")
    def _language_has_stop_words(self) -> Self:
        if self.clean:
            stop_words(code := language_code(self.language, self.clean), self.clean)
            if code is None and "language" in (self.clean.steps or ()):
                raise ValueError('the step `language` needs the source\'s, as language = "en".')
        return self


class RecordOptions(DocumentOptions):
    """Hold the key with which a source gives `records` of any columns, and not `documents`."""

    tables: Annotated[list[str], Field(min_length=1)] | None = None

    @property
    def gives_records(self) -> bool:
        return RECORDS in (self.tables or ())

    @model_validator(mode="after")
    def _records_stand_alone(self) -> Self:
        has_stages = self.clean or self.dedup or self.tokens or self.words
        if self.gives_records and (has_stages or self.tables != [RECORDS]):
            raise ValueError(
                "a reader gives either `records`, or `documents` and their stages. For both, "
                "make a branch from `records`."
            )
        return self


class PythonOptions(RecordOptions):
    """Hold the keys of a source whose files a user's function reads."""

    reader: FunctionName


class FieldOptions(RecordOptions):
    """Hold the keys that say which fields of a record make its text and its URL."""

    text_field: Annotated[list[Text], OneOrMore, Field(min_length=1)] = ["text"]
    url_field: Text = "url"

    @property
    def own_fields(self) -> dict[str, str]:
        """Name the fields that fill `url` and `timestamp`, which `records` does not have."""
        return {} if self.gives_records else {"url": self.url_field, "timestamp": "timestamp"}

    @property
    def text_fields(self) -> list[str]:
        """List the fields that make the text, of which `records` has none."""
        return [] if self.gives_records else self.text_field


class TypedOptions(FieldOptions):
    """Hold the key that gives types to the fields of a format that has none."""

    columns: dict[Text, str] = {}

    @property
    def column_types(self) -> dict[str, pa.DataType]:
        return {name: column_type(kind) for name, kind in self.columns.items()}

    @model_validator(mode="after")
    def _usable_columns(self) -> Self:
        folded = [name.lower() for name in self.column_types]
        for name in self.columns:
            if [name] == self.text_fields or folded.count(name.lower()) > 1:
                raise ValueError(f"in `columns`, {name!r} is the text, or is there twice.")
        return self


class JsonlOptions(TypedOptions):
    """Hold the keys that set how a `jsonl` source is read."""

    field: Text | None = None
    max_nesting: Annotated[int, Field(ge=1, le=10_000_000)] = 1000


class CsvOptions(DelimitedOptions, TypedOptions):
    """Hold the keys that set how a `csv` source is read."""

    header_row: Annotated[int, Field(ge=0, le=100)] | None = None


class WarcOptions(DocumentOptions):
    """Hold the keys that say how a `warc` source gets text from HTML."""

    extractor: Annotated[str, AfterValidator(name_or_function("extractor", EXTRACTORS))] = (
        "resiliparse"
    )
    processes: bool = False


class TextOptions(DocumentOptions):
    """Hold the keys that set how a `text` source is decoded and cut into samples."""

    sample_by: Literal["line", "paragraph", "document"] = "line"
    keep_linebreaks: bool = False
    chunksize: Annotated[int, Field(ge=1, le=1 << 29)] = 10 << 20
    features: Annotated[dict[Text, str], Field(min_length=1, max_length=1)] = {"text": "string"}
    separator: Text | None = None
    allow_html: bool = False

    @property
    def feature(self) -> tuple[str, pa.DataType]:
        """Return the name and the type of the column that holds a sample."""
        ((name, kind),) = self.features.items()
        return name, FEATURE_TYPES[kind]

    @field_validator("features")
    @classmethod
    def _usable_feature(cls, features: dict[str, str]) -> dict[str, str]:
        for name, kind in features.items():
            if kind not in FEATURE_TYPES:
                raise ValueError(unknown("type", kind, FEATURE_TYPES))
            if name.lower() in _OTHER_COLUMNS:
                raise ValueError(f"`documents` has another column named {name!r}.")
        return features

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.separator is not None and (self.sample_by != "line" or self.keep_linebreaks):
            raise ValueError("`separator` takes the place of `sample_by` and `keep_linebreaks`.")
        for stage in ("clean", "dedup", "tokens", "words"):
            if getattr(self, stage) and self.feature[1] != pa.string():
                raise ValueError(
                    f"`{stage}` needs text, so the type in `features` has to be string."
                )
        if (self.clean or self.dedup) and self.feature[0].lower() in _ADDED_COLUMNS:
            raise ValueError(f"`clean` and `dedup` add a column named {self.feature[0]!r}.")
        return self
