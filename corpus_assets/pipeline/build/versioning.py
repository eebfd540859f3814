"""End a build with a version of the lake, pin versions, and delete those that have expired."""

import re
from collections.abc import Sequence
from dataclasses import replace

from corpus_assets.config import Config
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.programs import program_version
from corpus_assets.lake.expiry import delete_expired, find_expired
from corpus_assets.lake.forgetting import read_forgetting, refuse_pending
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.recording import config_at, next_version, start_versions, with_versions
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.plan.readability import Readability, compared_files
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.pipeline.plan.status import status_of
from corpus_assets.util.messages import listed_keys, unknown

_PIN_NAME = re.compile(r"(?![0-9]+$)\w[\w.-]{0,99}")


def end_build(config: Config, inputs: Inputs, lake: Lake) -> int | None:
    """Make a version if anything has changed, and return its number. Then delete the expired."""
    with lake.committing():
        if read_forgetting(lake).begun:  # The files that it has yet to commit would look unlisted.
            return None
        number = record_version(config, inputs, lake)
        if any(expired := find_expired(lake, config.settings.keep_days)):
            delete_expired(lake, expired)
    return number


def record_version(config: Config, inputs: Inputs, lake: Lake) -> int | None:
    """Make a version under the `committing` lock, unless nothing has changed.

    None is made while a cut file's new shards wait to replace the old ones.
    """
    start_versions(config, lake)
    if lake.holds() or not (version := next_version(config, lake)):
        return None
    inputs, served = replace(inputs, remembered={}), Served(config, lake)
    files = dict[str, str | None]()
    for table in config.tables.values():
        files |= {file.key: side_files.checksum(inputs, file) for file in compared_files(table)}
        if table.method.program:
            files[table.id] = program_version(inputs, table.method.program)
    unbuilt = {}
    for source in (source for source in config.sources.values() if source.has_files):
        try:
            listed = inputs.list(source).partitions.values()
        except (ConfigError, DataError):  # The build of that source reports this.
            continue
        read = {name for own in served.selected(source.name).values() for name in own.files}
        firsts = served.manifests(source.first_table.id)
        lacking = (p for p in listed if p.id not in firsts and (p.cut or not read >= {*p.files}))
        if splits := {partition.split for partition in lacking}:
            unbuilt[source.name] = sorted(splits)
    lake.versions.add(version.model_copy(update={"side_files": files, "unbuilt": unbuilt}))
    return version.number


def collect_garbage(config: Config) -> tuple[list[int], int]:
    """Delete what has expired, and return those versions' numbers and the bytes that were freed."""
    lake = with_versions(config)
    if not lake.versions.are_started:
        return [], 0
    with lake.committing():
        refuse_pending(config, lake)
        expired = find_expired(lake, config.settings.keep_days)
        return expired.versions, delete_expired(lake, expired)


def pin(config: Config, name: str, sources: Sequence[str], at: str | None = None) -> int:
    """Keep the present version, or an earlier one, under a name. Return its number."""
    if not _PIN_NAME.fullmatch(name):
        raise ConfigError(
            f"{name!r} cannot name a pin. Use up to 100 letters, digits, _, . and -, and not only "
            "digits, which number the versions."
        )
    inputs, lake = Inputs.of(config), with_versions(config)
    if not lake.versions.are_started:
        raise DataError("There is nothing to pin yet. Run `corpus build`.")
    pinned = config_at(config, at)
    with lake.committing():  # Under the lock, no build can change what was found fresh.
        refuse_pending(config, lake)
        names = [pinned.source(own).name for own in sources or pinned.sources]
        _refuse_unfresh(pinned, inputs, names)
        if pinned.stored is None:
            record_version(config, inputs, lake)
        number = pinned.stored.number if pinned.stored else lake.versions.latest()
        if (pins := lake.versions.pins()).get(name, number) != number:
            raise ConfigError(
                f"{name} already pins version {pins[name]}. Pick another name, or let it go with "
                f"`corpus pin {name} --remove`."
            )
        lake.versions.save_pins(pins | {name: number})
    return number


def unpin(config: Config, name: str) -> int:
    """Let a pin go, and return the number of its version."""
    lake = Lake.of(config)
    if name not in (pins := lake.versions.pins()):
        raise ConfigError(unknown("pin", name, pins))
    with lake.committing():
        lake.versions.save_pins({k: v for k, v in lake.versions.pins().items() if k != name})
    return pins[name]


def _refuse_unfresh(config: Config, inputs: Inputs, names: Sequence[str]) -> None:
    lake, cure = Lake.of(config), "name the sources to pin, as in `corpus pin NAME SOURCE`."
    if lake.at:
        readability = Readability(served := Served(config, lake))
        for table in (table for name in names for table in config.source(name).tables.values()):
            if problems := readability.problems(table, served.manifests(table.id)):
                raise DataError(f"In version {lake.at.number}, {problems[0]} To go ahead, {cure}")
        return
    status = status_of(config, inputs, lake, names)
    unfresh = [
        f"{a} is {s.state}" for a, s in status.partitions.items() if s.state != Freshness.FRESH
    ]
    unfresh += (f"{hold.table_id} is being cut anew" for hold in lake.holds())
    if unfresh:
        raise DataError(
            f"Nothing was pinned: {listed_keys(unfresh)}. Run `corpus build`, or {cure} "
            f"With --at {lake.versions.latest()}, the newest version is pinned as it was built."
        )
    if problems := [problem for own in status.sources for problem in own.problems]:
        raise DataError(f"Nothing was pinned. {problems[0]}")
