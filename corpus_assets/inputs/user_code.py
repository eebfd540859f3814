"""Find, fingerprint and load the Python functions that corpus.toml names."""

import ast
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from corpus_assets.config.paths import locate
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.util.hashing import checksum_of, digest_of
from corpus_assets.util.messages import unknown
from corpus_assets.util.tracebacks import running

# With these, code can reach a function without naming it.
_INDIRECT = {"globals", "locals", "vars", "eval", "exec", "modules", "import_module"}
_added_paths: list[str] = []
_imported: set[str] = set()


def source_file(folder: Path, name: str) -> Path:
    """Find the file of `file.py:function` or `module:function`, looking first in the folder."""
    module = name.rpartition(":")[0]
    if module.endswith(".py"):
        return locate(folder, module)
    if path := _module_below(folder, module):
        return path
    try:
        found = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        found = None
    if not (found and found.origin):
        raise ConfigError(f"there is no module {module}, beside corpus.toml or installed.")
    return Path(found.origin)


def fingerprint(folder: Path, name: str) -> str:
    """Hash a function's file without the functions that it cannot call, and its local imports.

    So a check or another table's function in the same file can change, and this stays.
    """
    path = source_file(folder, name)
    own = _relevant_text(_read(path), name.rpartition(":")[2])
    imported = _imported_files(path, _root_of(path, name))
    return digest_of([own, sorted(checksum_of([_read(file)]) for file in imported)])


def load_function(folder: Path, name: str) -> Callable[..., Any]:
    """Run a function's file as it is now, so that what runs is what was fingerprinted."""
    (module_name, _, function_name), path = name.rpartition(":"), source_file(folder, name)
    root = _root_of(path, name)
    text = _read(path)
    _forget_imports(_imported_files(path, root))
    try:
        with running(module_name):
            module = _execute(module_name, root, path, text)
    except DataError as error:
        raise ConfigError(str(error)) from None
    functions: dict[str, Callable[..., Any]] = {
        key: value for key, value in vars(module).items() if callable(value)
    }
    if function_name not in functions:
        raise ConfigError(f"{module_name}: {unknown('function', function_name, functions)}")
    return functions[function_name]


def _execute(name: str, root: Path, path: Path, text: bytes) -> ModuleType:
    # For the files beside it. They come after libraries, and before those of other projects.
    own = [] if _is_installed(root) else [str(root), str(path.parent)]
    _added_paths[:] = dict.fromkeys(
        [*(p for p in own if p in _added_paths or p not in sys.path), *_added_paths]
    )
    sys.path[:] = [*(entry for entry in sys.path if entry not in _added_paths), *_added_paths]
    if path.suffix != ".py":
        return importlib.import_module(name)
    module = ModuleType(f"corpus_user_{checksum_of([os.fsencode(path)])}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    module.__package__ = ".".join(path.parent.relative_to(root).parts)
    exec(compile(text, path, "exec"), vars(module))
    return module


def _forget_imports(files: Iterable[Path]) -> None:
    """A notebook may have imported older versions of these, or another project's namesakes."""
    for file in files:
        _imported.add(str(file))
        with suppress(OSError):  # bytecode goes by the second in which its file was saved
            os.unlink(importlib.util.cache_from_source(str(file)))
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and vars(module).get("__file__") in _imported:
            del sys.modules[name]
    importlib.invalidate_caches()


def _is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


def _root_of(path: Path, name: str) -> Path:
    """Return the folder from which the file's own imports start."""
    module = name.rpartition(":")[0]
    depth = 0 if module.endswith(".py") else module.count(".") + (path.name == "__init__.py")
    return path.parents[depth]


def _module_below(folder: Path, module: str) -> Path | None:
    base = folder.joinpath(*module.split("."))
    paths = (base.with_name(f"{base.name}.py"), base / "__init__.py")
    return next((path for path in paths if path.is_file()), None)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None


@lru_cache(maxsize=256)
def _parsed(text: bytes) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):  # running it will say so
        return None


def _imported_files(path: Path, root: Path) -> set[Path]:
    """Find the files below the root that a file imports, directly or not, but no library's."""
    within = root / path.relative_to(root).parts[0] if _is_installed(root) else root
    found, unvisited = {path}, [path]
    while unvisited:
        file = unvisited.pop()
        for module in _imports(file, root):
            other = _module_below(root, module)
            is_ours = module.partition(".")[0] == "corpus_assets"  # as in a checkout
            if other and other.is_relative_to(within) and not is_ours and other not in found:
                found.add(other)
                unvisited.append(other)
    return found - {path}


def _imports(file: Path, root: Path) -> Iterator[str]:
    tree, package = _parsed(_read(file)), file.parent.relative_to(root).parts
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = [*start, *filter(None, [node.module])]
            yield from filter(None, [".".join(module)])
            yield from (".".join([*module, alias.name]) for alias in node.names)


@lru_cache(maxsize=256)
def _relevant_text(text: bytes, function: str) -> list[str]:
    if (tree := _parsed(text)) is None:
        return [checksum_of([text])]
    # A decorator may register its function somewhere, so those always count.
    unused = [n for n in tree.body if isinstance(n, ast.FunctionDef) and not n.decorator_list]
    reached = [node for node in tree.body if node not in unused]
    names = {function}
    while True:
        for node in (inner for statement in reached for inner in ast.walk(statement)):
            names.add(getattr(node, "id", None) or getattr(node, "attr", ""))
        if not (reached := [n for n in unused if n.name in names or names & _INDIRECT]):
            break
        unused = [node for node in unused if node not in reached]
    lines = text.splitlines()
    return [
        checksum_of([b"\n".join(lines[_first_line(node) - 1 : node.end_lineno])])
        for node in tree.body
        if node not in unused
    ]


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
