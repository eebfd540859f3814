"""Define how a kind of source is declared."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from corpus_assets.spec.options import ReadingOptions
from corpus_assets.spec.tables import Table
from corpus_assets.util.decoding import encoding_to_declare

Sections = dict[str, dict[str, dict[str, Any]]]  # of corpus.toml: "sources" or "mixes", by name


class Suggestion(NamedTuple):
    """A suggestion is a key that `corpus add` writes, perhaps with a warning."""

    key: str
    value: object  # With None, only the warning is shown.
    warning: str = ""


def suggest_encoding(start: bytes, file: BinaryIO | None) -> Iterator[Suggestion]:
    """Suggest the key `encoding` for a file that is not UTF-8."""
    if encoding := encoding_to_declare(start):
        doubt = (
            "The text is not UTF-8, and `encoding` is a guess. Check its accents after the build."
        )
        yield Suggestion("encoding", encoding, doubt)


class WarmUp(NamedTuple):
    """A warm-up compiles some of a kind's kernels in another process, beside the first build."""

    is_needed: Callable[[], bool]
    script: str


@dataclass(frozen=True)
class Kind:
    """A kind of source says how its files are recognised, and which keys and tables it has."""

    name: str
    suffixes: tuple[str, ...]  # of the files to take from a folder or an archive; none for any
    recognises: Callable[[bytes], bool]  # from the start of an unpacked file
    tables: Callable[[Any], tuple[Table, ...]]  # for a source's options; each after those it needs
    options: type[ReadingOptions] = ReadingOptions  # the keys that it adds to a source
    reads_anything: bool = False  # If so, it is the last resort for a file of unknown kind.
    has_own_reader: bool = True  # If not, a user's function reads the files and judges them.
    has_header: bool = False  # If so, the reader checks the header, and a file may lack records.
    # Files of such names have their checksums and their numbers of records listed beside them.
    published_names: str | None = None
    warm_up: WarmUp | None = None
    # The rest is for `corpus add`. This gets a file's unpacked start and, if it can seek, the file.
    suggest: Callable[[bytes, BinaryIO | None], Iterable[Suggestion]] = lambda start, file: ()
    # Given the same, this tells whether it takes a file that another kind recognises too.
    claims: Callable[[bytes, BinaryIO | None], bool] = lambda start, file: False
    # For paths that it knows, this gives a name for the source, and keys to replace or drop.
    known_paths: Callable[[list[str]], tuple[str, dict[str, Any]] | None] = lambda paths: None
    unstored_if_large: tuple[str, ...] = ()  # tables that are quicker to make again than to store
    add_tokenizer: Callable[[Sections, str, str], None] | None = None  # to the named source
