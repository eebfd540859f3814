"""Run `corpus add`, which appends a source for some files, or a preset, to corpus.toml."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit

from corpus_assets.cli.recognition import recognise
from corpus_assets.cli.sizing import keys_for_size
from corpus_assets.config import find_config, is_url, parse_config, without_queries
from corpus_assets.config.loading import read_config_text
from corpus_assets.config.paths import name_as_text
from corpus_assets.config.sources import SourceSettings, check_name
from corpus_assets.config.templates import escape_braces, unescape_braces
from corpus_assets.console.status import report_coverage
from corpus_assets.console.terminal import counted, say, warn
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing
from corpus_assets.spec.domain import Choice
from corpus_assets.spec.kinds import Sections
from corpus_assets.util.disk import replace_durably
from corpus_assets.util.messages import unknown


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
    doubts = list[str]()
    names_a_preset = len(given) == 1 and given[0] in domains().presets
    if names_a_preset and (chosen or not os.path.exists(given[0])):
        sections = _preset_sections(given[0], name, chosen, inputs)
    elif chosen:
        problem = unknown("preset", given[0], domains().presets)
        raise ConfigError(f"--{next(iter(chosen))} is for presets: {problem}")
    else:
        sections, doubts = _file_sections(given, name, inputs)
    if tokenizer is not None:
        _add_tokenizer(sections, tokenizer, path.parent)
    names = list(sections["sources"])
    if clashes := [name for name in names if name in taken]:
        raise ConfigError(
            f"{path} already has a source {clashes[0]!r}. Pick another name with --name."
        )

    def extended() -> str:
        return f"{text.rstrip()}\n\n{_as_toml(sections)}".lstrip()

    def list_files() -> list[Listing]:
        return [*map(inputs.list, map(parse_config(extended(), path).source, names))]

    listings, notes = list_files(), []
    for listing in listings:
        for key, value, why in keys_for_size(inputs, listing):
            sections["sources"][listing.source.name][key] = value
            notes.append(why)
    listings = list_files() if notes else listings
    partitions = [partition for listing in listings for partition in listing.with_waiting.values()]
    is_unlisted = any(listing.unlisted for listing in listings)
    if not (partitions or is_unlisted):
        raise ConfigError(
            f"No file in {given[0]} is named as its kind is. Name the files, or a glob."
        )
    # A full disk must not cost the old sources.
    replace_durably(path.resolve(), extended().encode())
    say(f"Added to {path}:\n\n{without_queries(_as_toml(sections))}")
    for note in notes:
        say(note)
    size = f"That makes {counted(len(partitions), 'partition')}."
    size = "The build will list its files." if is_unlisted else size
    say(f"{size} Next: corpus build {' '.join(names)}")
    for listing in listings:
        report_coverage(listing)
    for doubt in doubts:
        warn(doubt)


def _preset_sections(
    preset_name: str, name: str | None, chosen: Mapping[str, str], inputs: Inputs
) -> Sections:
    preset, folder = domains().presets[preset_name], inputs.folder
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


def _file_sections(
    given: Sequence[str], name: str | None, inputs: Inputs
) -> tuple[Sections, list[str]]:
    """Return the section for some files, and warnings about the keys that were guessed."""
    (kind, suggestions), folder = recognise(given, inputs), inputs.folder
    spelt = (escape_braces(p) if is_url(p) else _from_config_folder(p, folder) for p in given)
    paths = list(dict.fromkeys(spelt))
    usual_name, keys = kind.known_paths(paths) or (_suggested_name(given), {})
    settings = {"kind": kind.name, **{key: value for key, value, _ in suggestions}}
    settings |= {"path": paths[0] if len(paths) == 1 else paths, **keys}
    inline_last = sorted(settings.items(), key=lambda pair: isinstance(pair[1], dict))
    settings = {key: value for key, value in inline_last if value is not None}
    warnings = [suggestion.warning for suggestion in suggestions if suggestion.warning]
    return {"sources": {name or usual_name: settings}}, warnings


def _add_tokenizer(sections: Sections, tokenizer: str, folder: Path) -> None:
    if os.path.exists(os.path.expanduser(tokenizer)):
        tokenizer = unescape_braces(_from_config_folder(tokenizer, folder))
    for name, settings in sections["sources"].items():
        if (add := domains().kinds[settings["kind"]].add_tokenizer) is None:
            raise ConfigError(f"--tokenizer is for text, and this source is {settings['kind']}.")
        add(sections, name, tokenizer)


def _as_toml(sections: Sections) -> str:
    """Write each source or mix as one section, with tables inline and a stage as a subsection."""
    texts = []
    for group, named in sections.items():
        for name, settings in named.items():
            section = tomlkit.table()
            for key, value in settings.items():
                is_inline = isinstance(value, dict) and key in SourceSettings.model_fields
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


def _suggested_name(given: Sequence[str]) -> str:
    common = Path(os.path.commonpath([os.path.abspath(without_queries(p)) for p in given]))
    while re.search(r"[*?]", common.name):
        common = common.parent
    stem = unicodedata.normalize("NFKD", common.name.split(".")[0]).encode("ascii", "ignore")
    name = re.sub(r"[^a-z0-9]+", "_", stem.decode().lower()).strip("_")
    try:
        check_name("source", name)
    except ValueError:
        return f"data_{name}".rstrip("_")
    return name
