"""Run `corpus add`, which appends a source for some files, or a preset, to corpus.toml."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from corpus_assets.cli.recognition import recognise
from corpus_assets.cli.status import report_coverage
from corpus_assets.cli.terminal import counted, say, warn
from corpus_assets.config import find_config, is_url, parse_config
from corpus_assets.config.kinds import KINDS
from corpus_assets.config.loading import read_config_text
from corpus_assets.config.paths import name_as_text
from corpus_assets.config.presets import PRESETS, Choice, Sections
from corpus_assets.config.sources import check_name
from corpus_assets.config.templates import escape_braces, expand_months, unescape_braces
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.text.options import RECORDS
from corpus_assets.text.stages import REPLAYABLE
from corpus_assets.util.disk import replace_durably
from corpus_assets.util.messages import unknown

_LICHESS_DUMP = re.compile(r"(.*lichess_db_\w+_)(\d{4}-(?:0[1-9]|1[0-2]))(\.pgn[.\w]*)")


def add_source(
    config_path: Path | None,
    given: Sequence[str],
    name: str | None,
    options: Mapping[str, str | None],
    tokenizer: str | None,
) -> None:
    """Append a source to corpus.toml. `options` are those of the presets, by their flags' names."""
    path = find_config(config_path)
    text = read_config_text(path) if path.exists() else ""
    before = parse_config(text, path)
    taken, inputs = before.sources, Inputs.of(before)
    chosen = {flag: value for flag, value in options.items() if value is not None}
    if len(given) == 1 and given[0] in PRESETS and (chosen or not os.path.exists(given[0])):
        sections = _preset_sections(given[0], name, chosen, inputs)
    elif chosen:
        raise ConfigError(
            f"--{next(iter(chosen))} is for presets: {unknown('preset', given[0], PRESETS)}"
        )
    else:
        sections = _file_sections(given, name, inputs)
    if tokenizer is not None:
        _add_tokens(sections, tokenizer, path.parent)
    names = list(sections["sources"])
    for clash in set(names).intersection(taken):
        raise ConfigError(f"{path} already has a source {clash!r}. Pick another name with --name.")

    added = _as_toml(sections)
    text = f"{text.rstrip()}\n\n{added}".lstrip()
    config = parse_config(text, path)
    listings = [inputs.list(config.source(name)) for name in names]
    partitions = [partition for listing in listings for partition in listing.with_waiting.values()]
    is_unlisted = any(listing.unlisted for listing in listings)
    if not (partitions or is_unlisted):
        raise ConfigError(
            f"No file in {given[0]} is named as its kind is. Name the files, or a glob."
        )
    replace_durably(path.resolve(), text.encode())  # a full disk must not cost the old sources
    say(f"Added to {path}:\n\n{added}")
    size = f"That makes {counted(len(partitions), 'partition')}."
    size = "The build will list its files." if is_unlisted else size
    say(f"{size} Next: corpus build {' '.join(names)}")
    if sections["sources"][names[0]].get("tables") == [RECORDS]:
        warn("No column is named `text`. For documents, put `text_field` in place of `tables`.")
    for listing in listings:
        report_coverage(listing)
    if "encoding" in sections["sources"][names[0]]:
        warn("The text is not UTF-8, and `encoding` is a guess. Check its accents after the build.")


def _preset_sections(
    preset_name: str, name: str | None, chosen: Mapping[str, str], inputs: Inputs
) -> Sections:
    preset, folder = PRESETS[preset_name], inputs.folder
    chosen = {**preset.defaults, **chosen}
    needed = {preset.option} if preset.option else set()
    if not needed <= set(chosen) <= {"base-url", *preset.defaults, *needed}:
        flag = f" --{preset.option} {preset.example}" if preset.option else ""
        raise ConfigError(f"Call it as: corpus add {preset_name}{flag}")
    if base := chosen.get("base-url"):
        if not (is_url(base) or os.path.isdir(os.path.expanduser(base))):
            raise ConfigError(f"--base-url {base} is neither a URL nor a folder.")
        base = (
            escape_braces(base.rstrip("/")) if is_url(base) else _from_config_folder(base, folder)
        )
    return preset.sections(Choice(name or preset.default_name, chosen, base, inputs.read))


def _file_sections(given: Sequence[str], name: str | None, inputs: Inputs) -> Sections:
    recognised = recognise(given, inputs)
    folder = inputs.folder
    patterns = [escape_braces(p) if is_url(p) else _from_config_folder(p, folder) for p in given]
    settings = recognised | _path_settings(list(dict.fromkeys(patterns)))
    return {"sources": {name or _suggested_name(given): settings}}


def _add_tokens(sections: Sections, tokenizer: str, folder: Path) -> None:
    """Give each source `tokens`, and make mixes count those, since documents vary in length."""
    if os.path.exists(os.path.expanduser(tokenizer)):
        tokenizer = unescape_braces(_from_config_folder(tokenizer, folder))
    for settings in sections["sources"].values():
        if "tokens" not in KINDS[settings["kind"]].options.model_fields:
            raise ConfigError(f"--tokenizer is for text, and this source is {settings['kind']}.")
        settings["unstored"] = list(REPLAYABLE)  # what is trained on is stored, as tokens
        settings["tokens"] = {"tokenizer": tokenizer}
    for mix in sections.get("mixes", {}).values():
        weights = mix["tables"].items()
        mix["tables"] = {name.replace(".documents", ".tokens"): weight for name, weight in weights}


def _as_toml(sections: Sections) -> str:
    """Write each source or mix as one section, with tables inline and a stage as a subsection."""
    texts = []
    for group, named in sections.items():
        for name, settings in named.items():
            section = tomlkit.table()
            for key, value in settings.items():
                is_inline = isinstance(value, dict) and key != "tokens"
                section[key] = tomlkit.inline_table() if is_inline else value
                if key == "path" and isinstance(value, list):
                    section[key].multiline(True)
                if is_inline:
                    section[key].update(value)
            texts.append(tomlkit.dumps({group: {name: section}}))
    return "\n".join(texts)


def _from_config_folder(pattern: str, folder: Path) -> str:
    """Spell a path for corpus.toml.

    It is relative if it lies below corpus.toml or was typed so, which lets the project move.
    """
    absolute = Path(os.path.abspath(os.path.expanduser(pattern)))
    is_relative = absolute.is_relative_to(folder) or not os.path.isabs(os.path.expanduser(pattern))
    relative = os.path.relpath(absolute, folder)
    # ".." does not lead back out of a folder that was entered through a link.
    leads_there = os.path.realpath(folder / relative) == os.path.realpath(absolute)
    return escape_braces(name_as_text(relative if is_relative and leads_there else str(absolute)))


def _path_settings(patterns: list[str]) -> dict[str, Any]:
    """Return the keys that name these files. Lichess dumps of consecutive months get a template."""
    dumps = [match for pattern in patterns if (match := _LICHESS_DUMP.fullmatch(pattern))]
    if len(dumps) == len(patterns) and len({(dump[1], dump[3]) for dump in dumps}) == 1:
        months = sorted(dump[2] for dump in dumps)
        span = "..".join(dict.fromkeys([months[0], months[-1]]))
        if expand_months(span) == months:
            return {"path": f"{dumps[0][1]}{{month}}{dumps[0][3]}", "months": span}
    return {"path": patterns[0] if len(patterns) == 1 else patterns}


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
