"""Declare the keys of `[sources.NAME.clean]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.spec.options import FunctionName, OneOrMore, Section, Text

Rule = Literal["c4", "mc4_nl", "gopher"]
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


class CleanOptions(Section):
    """The keys of `clean` choose the rules, lists and filters that documents must pass."""

    rules: Annotated[list[Rule], OneOrMore] = ["c4", "gopher"]
    c4: C4Options = C4Options()
    mc4_nl: Mc4NlOptions = Mc4NlOptions()
    gopher: GopherOptions = GopherOptions()
    stop_words: list[Text] | None = None
    bad_words: Annotated[list[Text], OneOrMore] = []
    blocked_urls: Annotated[list[Text], OneOrMore] = []
    mask: Annotated[list[Literal["email", "ip"]], OneOrMore] = []
    filters: Annotated[list[FunctionName], OneOrMore] = []
    check_language: bool = True
    language_sample_bytes: Annotated[int, Field(ge=1, le=1 << 20)] = 1024

    @model_validator(mode="after")
    def _sections_are_used(self) -> Self:
        for rule in sorted(self.model_fields_set & ({"c4", "mc4_nl", "gopher"} - {*self.rules})):
            raise ValueError(f"`{rule}` is set, and would do nothing. Add it to `rules`.")
        return self
