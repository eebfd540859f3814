"""`corpus add`: look at some files and append a source for them to corpus.toml."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from corpus_assets.cli.terminal import counted, say
from corpus_assets.config import find_config, parse_config
from corpus_assets.config.loading import read_config_text
from corpus_assets.config.model import check_local, check_name
from corpus_assets.config.templates import escape_braces, expand_months
from corpus_assets.errors import ConfigError
from corpus_assets.kinds import KINDS
from corpus_assets.storage.inputs import Inputs, stand_in
from corpus_assets.storage.listing import locate, matches
from corpus_assets.storage.unpacking import plain_name
from corpus_assets.tables import Kind
from corpus_assets.workers import Workers

_HEAD_BYTES = 1 << 16
_LICHESS_DUMP = re.compile(r"(.*lichess_db_\w+_)(\d{4}-(?:0[1-9]|1[0-2]))(\.pgn[.\w]*)")
_SUFFIXES = tuple(suffix for kind in KINDS.values() for suffix in kind.suffixes)


def add_source(config_path: Path | None, given: Sequence[str], name: str | None) -> None:
    path = find_config(config_path)
    text = read_config_text(path) if path.exists() else ""
    taken = parse_config(text, path).sources
    try:
        for pattern in given:
            check_local(pattern)
        name = name or _suggested_name(given)
        check_name("source", name)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    if name in taken:
        raise ConfigError(f"{path} already has a source {name!r}. Pick another name with --name.")

    files = [file for pattern in given for file in _existing_files(pattern)]
    patterns = list(dict.fromkeys(_from_config_folder(p, path.parent) for p in given))
    settings = {"kind": _kind_of(files).name, **_path_settings(patterns)}
    section = tomlkit.dumps({"sources": {name: settings}})
    text = f"{text.rstrip()}\n\n{section}".lstrip()
    config = parse_config(text, path)
    partitions = Inputs(config.folder).list(config.source(name)).partitions
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="")
    say(f"Added to {path}:\n\n{section}")
    say(f"That makes {counted(len(partitions), 'partition')}. Next: corpus build {name}")


def _existing_files(pattern: str) -> list[str]:
    here = Path.cwd()
    files = [name for name, _ in matches(here, pattern, _SUFFIXES) if locate(here, name).exists()]
    if files:
        return files
    if locate(here, pattern).is_dir():
        raise ConfigError(f"{pattern} holds no {' or '.join(_SUFFIXES)} file. Name the files.")
    raise ConfigError(f"No file matches {pattern}.")


def _kind_of(files: list[str]) -> Kind:
    """The kind of the first file that shows one, by its content or else by its name."""
    problems = []
    for file in files:
        with Inputs(Path.cwd()).open(file, Workers(1), lambda _: None) as members:
            for member in members:
                head = member.content.peek(_HEAD_BYTES)
                if problem := stand_in(head):
                    problems.append(f"{file}: {problem}")
                    continue
                name = plain_name(member.name or file)
                for kind in KINDS.values():
                    if kind.recognises(head) or name.endswith(kind.suffixes):
                        return kind
    raise ConfigError(
        problems[0]
        if problems
        else f"{files[0]} is of no kind that can be read: {', '.join(KINDS)}."
    )


def _from_config_folder(pattern: str, folder: Path) -> str:
    """Relative if it lies below corpus.toml or was typed so, which lets the project move."""
    absolute = Path(os.path.abspath(os.path.expanduser(pattern)))
    is_relative = absolute.is_relative_to(folder) or not os.path.isabs(os.path.expanduser(pattern))
    relative = os.path.relpath(absolute, folder)
    # ".." does not lead back out of a folder that was entered through a link.
    leads_there = os.path.realpath(folder / relative) == os.path.realpath(absolute)
    return escape_braces(relative if is_relative and leads_there else str(absolute))


def _path_settings(patterns: list[str]) -> dict[str, object]:
    """Lichess dumps of consecutive months become one template."""
    dumps = [match for pattern in patterns if (match := _LICHESS_DUMP.fullmatch(pattern))]
    if len(dumps) == len(patterns) and len({(dump[1], dump[3]) for dump in dumps}) == 1:
        months = sorted(dump[2] for dump in dumps)
        span = "..".join(dict.fromkeys([months[0], months[-1]]))
        if expand_months(span) == months:
            return {"path": f"{dumps[0][1]}{{month}}{dumps[0][3]}", "months": span}
    if len(patterns) == 1:
        return {"path": patterns[0]}
    return {"path": tomlkit.item(patterns).multiline(True)}


def _suggested_name(given: Sequence[str]) -> str:
    if all(_LICHESS_DUMP.fullmatch(pattern) for pattern in given):
        return "lichess"
    common = Path(os.path.commonpath([os.path.abspath(pattern) for pattern in given]))
    while re.search(r"[*?]", common.name):
        common = common.parent
    stem = unicodedata.normalize("NFKD", common.name.split(".")[0]).encode("ascii", "ignore")
    name = re.sub(r"[^a-z0-9]+", "_", stem.decode().lower()).strip("_")
    try:
        check_name("source", name)
    except ValueError:
        return f"data_{name}".rstrip("_")
    return name
