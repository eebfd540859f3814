"""Make a version of what the lake holds now, and open the corpus.toml of an earlier one."""

import errno
from collections import Counter

from corpus_assets.config import Config
from corpus_assets.config.model import StoredAs
from corpus_assets.config.stored_form import stored_config, stored_text
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.versions import Version


def with_versions(config: Config) -> Lake:
    """Open a config's lake, which gets version 1 now if only earlier releases have built it."""
    lake = Lake.of(config)
    if not lake.versions.are_started and lake.manifest_versions():
        try:
            with lake.committing():
                start_versions(config, lake)
        except OSError as error:  # A lake that can only be read stays without versions.
            if not isinstance(error, PermissionError) and error.errno != errno.EROFS:
                raise
    return lake


def config_at(config: Config, name: str | int | None) -> Config:
    """Return the config that reads a version, given its number or a pin, or for None this one."""
    if name is None:
        return config
    version = with_versions(config).versions.named(name)
    return stored_config(config, version.corpus_toml, StoredAs(version.number, version.dimensions))


def start_versions(config: Config, lake: Lake) -> None:
    """Make version 1 of what an earlier release built. Hold the lake's `committing` lock."""
    if not lake.versions.are_started:
        if not lake.versions.numbers() and (found := next_version(config, lake)):
            lake.versions.add(found.model_copy(update={"is_found": True}))
        lake.versions.save_pins({})


def next_version(config: Config, lake: Lake) -> Version | None:
    """Describe the present state, or return None if the newest version already has it."""
    number, manifests = lake.versions.latest(), lake.manifests()
    replaced = lake.read_kept(kept for kept in lake.kept() if kept.is_in(number))
    changed = {manifest.address.table_id for manifest in replaced.values()}
    changed.update(m.address.table_id for m in manifests if m.first_version > number)
    counts = Counter(manifest.address.table_id for manifest in manifests)
    if not (changed or (latest := lake.versions.get(number))):
        return None
    text = stored_text(config)
    if not changed and latest and (latest.corpus_toml, latest.partitions) == (text, counts):
        return None
    with_files = (source for source in config.sources.values() if source.has_files)
    return Version(
        number=number + 1,
        corpus_toml=text,
        dimensions={s.name: s.first_table.partitioning.dimensions for s in with_files},
        partitions=counts,
        changed=[t for t in dict.fromkeys([*config.assets, *sorted(changed)]) if t in changed],
    )
