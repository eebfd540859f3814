"""Find all source code that can end up in a kernel's machine code."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]
# A kernel cannot import, so imports inside functions do not count.
_IMPORT = re.compile(rb"^from (corpus_assets[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def sources_of(module: str) -> list[bytes]:
    """Return the text of a module and of all of our modules that it imports, even indirectly."""
    texts = {module: Path(str(sys.modules[module].__file__)).read_bytes()}
    unvisited = [module]
    while unvisited:
        for name in _imported_by(texts[unvisited.pop()]):
            if name not in texts and (text := _text_of(name)):
                texts[name] = text
                unvisited.append(name)
    return [texts[name] for name in sorted(texts)]


def _imported_by(text: bytes) -> Iterator[str]:
    for module, names in _IMPORT.findall(text):
        yield module.decode()
        yield from (f"{module.decode()}.{name}" for name in re.findall(r"\w+", names.decode()))


@cache
def _text_of(module: str) -> bytes | None:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else None
