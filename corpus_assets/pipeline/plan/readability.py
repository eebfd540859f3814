"""Find the served partitions whose rows are not those that corpus.toml describes.

Unlike staleness, this looks at no input file, and compares nothing that this machine lacks.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from corpus_assets.config import Config, is_url
from corpus_assets.inputs.cutting import Cut
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import Listing, Partition
from corpus_assets.lake.manifest import SIDE_FILES, Manifest, Recipe
from corpus_assets.lake.served import Served
from corpus_assets.lake.versions import Version
from corpus_assets.pipeline.plan.check_records import check_failure, check_fingerprint
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.reasons import FORGOTTEN_ROWS, recipe_changes
from corpus_assets.pipeline.plan.recipes import recipe_for
from corpus_assets.spec.checks import OUR_CHECKS
from corpus_assets.spec.methods import SideFile
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW, Table
from corpus_assets.util.messages import listed, listed_keys

_FROM = "it is made from"
_OF_ONE_PARTITION = ("split", "holdout", "holdout_by", "cut_into")


def compared_files(table: Table) -> list[SideFile]:
    """List the side files of a table, and the functions of its checks."""
    return [*table.side_files, *(check.function for check in table.checks.users if check.function)]


def _as_recorded(config: Config, version: Version) -> dict[object, str | None]:
    """Give the checksums that a version's side files had, so that today's are not looked at."""
    known: dict[object, str | None] = {}
    for table in config.tables.values():
        known |= {file: version.side_files.get(file.key) for file in compared_files(table)}
        known[table.method.program] = version.side_files.get(table.id)
    return known


class Readability:
    """Judge partitions by the manifests alone, each with all that it was made from."""

    def __init__(self, served: Served) -> None:
        self._served, self._config = served, served.config
        self._version = served.lake.at
        known = _as_recorded(served.config, self._version) if self._version else {}
        self._inputs = replace(Inputs.of(served.config), remembered=known)
        self.problem, self._failures = cache(self._judged), cache(served.lake.failures)
        self.graph, self._newest = cache(self._served_graph), cache(self._newest_recipe)

    def problems(self, table: Table, partitions: Iterable[PartitionId]) -> list[str]:
        """Say what is wrong with these partitions of a table, in a sentence for each reason."""
        keys = dict[str, list[str]]()
        for key in partitions:
            if problem := self.problem(table.address(key)):
                keys.setdefault(problem, []).append(key.key)
        return [f"{f'{table.id} {listed_keys(own)}'.rstrip()}: {why}" for why, own in keys.items()]

    def _served_graph(self, name: str) -> Graph:
        """List the served partitions of a source and of all that it reads, as a build would."""
        listings = {}
        for source in self._config.sources_read_by([name]):
            selected = sorted(self._served.selected(source.name).items(), key=lambda p: p[0].key)
            partitions = {key.key: Partition(key, read.split, ()) for key, read in selected}
            listings[source.name] = Listing(source, (), partitions, ())
        return Graph(self._config, listings)

    def _manifest(self, address: Address) -> Manifest | None:
        return self._served.manifests(address.table_id).get(address.partition)

    def _judged(self, address: Address) -> str | None:
        table, manifest = self._config.assets[address.table_id], self._manifest(address)
        if manifest and manifest.forgotten == "all":
            return "`corpus forget` emptied it, since it could not tell which rows to remove."
        if manifest and manifest.forgotten and not self._version:
            return f"{FORGOTTEN_ROWS}."
        if manifest and manifest.partition_source != table.partitioned_by:
            return "it was built with other partitions."
        upstream = [] if table.reads_files else self.graph(table.source).upstream_of(address)
        for other in upstream:
            if problem := self.problem(other):
                is_inherited = problem.startswith(_FROM)
                return problem if is_inherited else f"{_FROM} {other.table_id}, and there {problem}"
        if manifest is None:  # An unstored table can be read before it is built.
            return None
        reasons = self._changes(table, manifest, [*filter(None, map(self._manifest, upstream))])
        read = self._served.selected(table.source).get(address.partition)
        if table.reads_files and read and read.unselected:
            reasons.append(
                f"it has the rows of {listed(read.unselected)}, which `path` no longer selects"
            )
        if table.reads_files and (others := self._with_other_queries(address)):
            reasons.append(f"the query of {listed(others)} has changed")
        return f"{'; '.join(reasons)}." if reasons else self._failed_check(table, manifest)

    def _with_other_queries(self, address: Address) -> list[str]:
        """Name the URLs whose query, apart from a signature, is not the one that was read."""
        paths = self._config.source(address.source).settings.templates
        if self._version or not any(map(is_url, paths)):
            return []
        raw, query_of = self._manifest(address._replace(table=RAW)), self._inputs.cache.query_of
        return [f.name for f in (raw.inputs if raw else ()) if f.query != query_of(f.name)]

    def _changes(self, table: Table, manifest: Manifest, upstream: list[Manifest]) -> list[str]:
        old, source = manifest.recipe, self._config.source(table.source)
        cut = Cut(0, manifest.cut_into) if manifest.cut_into else None
        partition = Partition(manifest.address.partition, str(old.settings.get("split")), (), cut)
        new = recipe_for(self._inputs, source, table, partition, upstream).of_rows
        had: dict[str, Any] = old.settings
        now: dict[str, Any] = dict(new.settings)
        names = [file.name for file in table.side_files]
        if manifest.side_files in ([], names) and len(had.get(SIDE_FILES, ())) == len(names) > 0:
            now[SIDE_FILES] = [
                a or b for a, b in zip(now[SIDE_FILES], had[SIDE_FILES], strict=True)
            ]
        if (program := table.method.program) and now[program.setting] is None:
            now[program.setting] = had.get(program.setting)
        digests = old.upstream if table.reads_files else new.upstream
        if self._version and self._version.is_found:
            # Its corpus.toml may have been edited, so its partitions only have to be built alike.
            new = self._newest(table.id)
            now = {k: v for k, v in new.settings.items() if k not in _OF_ONE_PARTITION}
            now |= {key: had[key] for key in _OF_ONE_PARTITION if key in had}
        new = Recipe(code_version=new.code_version, settings=now, upstream=digests)
        if new.is_met_by(old):
            return []
        reasons = recipe_changes(table, old.of_rows, new)
        for other in table.dependencies:
            if old.upstream.get(name := other.alias or other.table) != digests[name]:
                reasons.append(f"it is behind {other.id}")
        return reasons or ["it reads other tables than it did"]

    def _newest_recipe(self, table_id: str) -> Recipe:
        return max(self._served.manifests(table_id).values(), key=lambda m: m.built_at).recipe

    def _failed_check(self, table: Table, manifest: Manifest) -> str | None:
        # A failed rebuild leaves the published rows sound, unless it judged those very rows.
        failure = self._failures(manifest.source)(manifest.address)
        if failure and any(part.name in failure for part in manifest.parts):
            return failure
        if (
            failure
            and not self._version
            and failure.startswith(tuple(check_failure(name, "") for name in OUR_CHECKS))
            and self._is_as_built_now(table, manifest)
        ):
            return failure
        for check in (check for check in table.checks.users if check.blocking):
            record, now = manifest.checks.get(check.name), check_fingerprint(self._inputs, check)
            if self._version and not (record and now in (None, record.fingerprint)):
                continue  # Manifests hold only the latest results, which may be of other checks.
            if record is None or now not in (None, record.fingerprint):
                return f"the check `{check.name}` has not run on it yet."
            if record.problem is not None:
                return check_failure(check.name, record.problem)
        return None

    def _is_as_built_now(self, table: Table, manifest: Manifest) -> bool:
        """Tell whether a partition also has the present code, input files and cuts."""
        raw = table.reads_files and self._served.lake.manifest(manifest.address._replace(table=RAW))
        is_read = not raw or manifest.recipe.upstream[RAW] == raw.digest
        is_cut_alike = not raw or manifest.cut_into == raw.cut_into
        return is_read and is_cut_alike and manifest.recipe.code_version == table.version
