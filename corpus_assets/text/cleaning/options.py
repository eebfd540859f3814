"""Declare the keys of `[sources.NAME.clean]`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from corpus_assets.spec.options import OneOrMore, Section, Text, name_or_function

FASTTEXT_SCORE = "fasttext_score"
MEASURES = ("value", "limit")  # the columns of `dropped_documents` that say how a rule judged
JUDGED_MEASURES = ("reason_value", "reason_limit")  # the same in `judged_documents`
WITHOUT_URL = "documents_without_url"  # the counter of documents that `blocked_urls` cannot judge
# Each of our steps, with the keys that only it uses.
KEYS_BY_STEP = {
    **{name: [name] for name in ("blocked_urls", "bad_words", "c4", "mc4_nl")},
    "gopher": ["gopher", "stop_words"],
    "language": ["language_sample_bytes", "min_language_score"],
    **{name: [name] for name in ("mask", "fineweb", "fasttext")},
    **{name: [] for name in ("fix_unicode", "repeated_lines")},
}
OUR_STEPS = tuple(KEYS_BY_STEP)
_USUAL_STEPS = ("blocked_urls", "bad_words", "c4", "gopher", "language", "mask")
_FINEWEB_STEPS = ("blocked_urls", "language", "gopher", "c4", "fineweb", "mask")
_Count = Annotated[int, Field(ge=0, lt=1 << 62)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Ratio = Annotated[float, Field(ge=0)]
_Phrase = Annotated[str, Field(min_length=3)]


_POLICY = [
    *("terms of use", "privacy policy", "cookie policy"),
    *("uses cookies", "use of cookies", "use cookies"),
]
_DUTCH_POLICY = [
    *("gebruik van cookies", "gebruikt cookies", "gebruiken cookies", "cookiebeleid"),
    *("privacybeleid", "privacyverklaring", "gebruiksvoorwaarden"),
]


class _Bounded(Section):
    @model_validator(mode="after")
    def _least_is_at_most_greatest(self) -> Self:
        for name, least in self:
            other = name.replace("min_", "max_", 1)
            if name.startswith("min_") and least > getattr(self, other, least):
                raise ValueError(f"{name} is above {other}, so every document would be dropped.")
        return self


class C4Options(Section):
    """The keys of `clean.c4` set the limits and phrases of C4's rules."""

    end_marks: str = ".?!\"'"
    min_line_words: _Count = 3
    max_word_length: _Count = 1000
    strip_citations: bool = True
    line_phrases: list[_Phrase] = ["javascript", *_POLICY]
    drop_lorem_ipsum: bool = True
    drop_curly_bracket: bool = True
    min_sentences: _Count = 5

    @property
    def has_own_marks(self) -> bool:
        """Tell whether the user chose `end_marks`."""
        return "end_marks" in self.model_fields_set


class Mc4NlOptions(_Bounded):
    """The keys of `clean.mc4_nl` set the limits and phrases of the Dutch mC4's rules."""

    min_sentence_words: _Count = 3
    max_word_length: _Count = 250
    sentence_phrases: list[_Phrase] = ["lorem ipsum", *_POLICY, *_DUTCH_POLICY]
    min_sentences: _Count = 5
    min_characters: _Count = 500
    max_characters: _Count = 50_000


class GopherOptions(_Bounded):
    """The keys of `clean.gopher` set the limits of Gopher's rules."""

    min_words: _Count = 50
    max_words: _Count = 100_000
    min_mean_word_length: _Ratio = 3
    max_mean_word_length: _Ratio = 10
    max_hashes_per_word: _Ratio = 0.1
    max_ellipses_per_word: _Ratio = 0.1
    max_bullet_lines: _Share = 0.9
    max_ellipsis_lines: _Share = 0.3
    min_words_with_letter: _Share = 0.8
    min_stop_words: _Count = 2
    max_repeated_paragraphs: _Share = 0.3
    max_repeated_paragraph_characters: _Share = 0.2
    max_repeated_lines: _Share = 0.3
    max_repeated_line_characters: _Share = 0.2
    max_top_2_gram: _Ratio = 0.2
    max_top_3_gram: _Ratio = 0.18
    max_top_4_gram: _Ratio = 0.16
    max_repeated_5_grams: _Share = 0.15
    max_repeated_6_grams: _Share = 0.14
    max_repeated_7_grams: _Share = 0.13
    max_repeated_8_grams: _Share = 0.12
    max_repeated_9_grams: _Share = 0.11
    max_repeated_10_grams: _Share = 0.1


class FinewebOptions(Section):
    """The keys of `clean.fineweb` set the limits of FineWeb's own rules."""

    min_end_mark_lines: _Share = 0.12
    max_short_lines: _Share = 0.67
    short_line_length: _Count = 30
    max_repeated_line_characters: _Share = 0.01
    max_line_breaks_per_word: _Ratio = 0.3


class FasttextOptions(Section):
    """The keys of `clean.fasttext` name a classifier, and the score that a document needs."""

    model: Text
    label: Text
    min_score: _Share = 0


_Step = Annotated[str, AfterValidator(name_or_function("step", OUR_STEPS))]


class CleanOptions(Section):
    """The keys of `clean` choose the steps that documents must pass, and their settings."""

    steps: Annotated[list[_Step], OneOrMore] | None = None
    recipe: Literal["fineweb"] | None = None
    c4: C4Options = C4Options()
    mc4_nl: Mc4NlOptions = Mc4NlOptions()
    gopher: GopherOptions = GopherOptions()
    fineweb: FinewebOptions = FinewebOptions()
    fasttext: FasttextOptions | None = None
    stop_words: list[Text] | None = None
    bad_words: Annotated[list[Text], OneOrMore] = []
    blocked_urls: Annotated[list[Text], OneOrMore] = []
    mask: Annotated[list[Literal["email", "ip"]], OneOrMore] = []
    language_sample_bytes: Annotated[int, Field(ge=1, le=1 << 20)] = 1024
    min_language_score: _Share = 0
    processes: bool = False

    @property
    def masked_kinds(self) -> list[str]:
        """List what the step `mask` replaces: all that it can, unless its key chooses."""
        is_all = "mask" not in self.model_fields_set and "mask" in self.step_names(True)
        return sorted({"email", "ip"} if is_all else set(self.mask))

    def step_names(self, has_language: bool) -> list[str]:
        """List the steps that run, in their order."""
        if self.steps is not None:
            return self.steps
        is_off = {
            "blocked_urls": not self.blocked_urls,
            "bad_words": not self.bad_words,
            "language": not has_language,
            "mask": not (self.mask or self.recipe),
        }
        usual = _FINEWEB_STEPS if self.recipe else _USUAL_STEPS
        return [name for name in usual if not is_off.get(name)]

    @model_validator(mode="before")
    @classmethod
    def _with_settings_of_recipe(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("recipe")):
            return given
        c4 = {"end_marks": ""} | c4 if isinstance(c4 := given.get("c4", {}), dict) else c4
        return {"min_language_score": 0.65} | given | {"c4": c4}

    @model_validator(mode="after")
    def _keys_are_used(self) -> Self:
        if self.recipe and self.steps is not None:
            raise ValueError("`steps` cannot stand beside `recipe`. List all in `steps`.")
        steps = self.step_names(True)
        for step, keys in KEYS_BY_STEP.items():
            idle = [
                key for key in keys if key in self.model_fields_set and getattr(self, key) != []
            ]
            if idle and step not in steps:
                raise ValueError(
                    f"`{idle[0]}` is set, and would do nothing. List `{step}` among the `steps`."
                )
        for step in ("blocked_urls", "bad_words", "fasttext"):
            if step in steps and not getattr(self, step):
                raise ValueError(f"the step `{step}` needs the key `{step}`.")
        return self
