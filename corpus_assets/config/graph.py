"""Resolve the sections of corpus.toml to one graph of tables over all sources."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from corpus_assets.config.conditions import Condition
from corpus_assets.config.custom import branches
from corpus_assets.config.custom.checks import declare_check
from corpus_assets.config.custom.functions import declare_function
from corpus_assets.config.custom.queries import declare_query
from corpus_assets.config.paths import dimensions_of
from corpus_assets.config.settings import FileSettings
from corpus_assets.config.sources import BranchSettings, SourceSettings, table_id
from corpus_assets.config.stored_tables import chosen_tables
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError, explained
from corpus_assets.spec.columns import reject_columns
from corpus_assets.spec.display import Display
from corpus_assets.spec.domain import Shape
from corpus_assets.spec.methods import Branched, BuildMethod, Dependency, FromFiles, Lineage
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import RAW, RAW_FILES, REJECTS, ColumnOrigin, Partitioning, Table
from corpus_assets.util.messages import unknown

# This gives a table its published columns: from one partition if the flag is set, or else from all.
Published = Callable[[Table, bool], Table]
Dimensions = Mapping[str, tuple[str, ...]]  # by source


def resolve_tables(settings: FileSettings, folder: Path, known: Dimensions) -> dict[str, Table]:
    """Return every table by its id, each after those that it reads."""
    resolver, ordered = _Resolver(settings, folder, known), dict[str, Table]()
    tables = {t.id: t for name in settings.source_names for t in resolver.tables_of(name)}
    _add_checks(settings, tables)
    for name, own in settings.sources.items():
        for key, check in domains().source_checks.items():
            if getattr(own, key, None):
                with _in_section(f"sources.{name}"):
                    check(name, settings.sources)

    def visit(table: Table, path: tuple[str, ...]) -> None:
        table = _with_found_dependencies(table, tables)
        for other in table.dependencies:
            if other.key:  # All other dependencies were found when their tables were declared.
                with _in_section(f"sources.{table.source}: in `{other.key}`", separator=","):
                    resolver.read(other.id)
                    if other.table in settings.tables.get(other.source, ()):
                        raise ConfigError(f"{other.source} is no source of {other.table}.")
            with _in_section(f"sources.{table.source}"):
                _refuse_circle((*path, table.id), other.id)
            if other.id not in ordered:
                visit(tables[other.id], (*path, table.id))
        ordered[table.id] = _with_its_sequences(table, ordered)

    for table in tables.values():
        visit(table, ())
    return ordered


def _with_found_dependencies(table: Table, tables: Mapping[str, Table]) -> Table:
    """Have a table read each dependency's `or_else`, where the source has only that."""
    found = tuple(
        own._replace(table=own.or_else)
        if own.id not in tables and f"{own.source}.{own.or_else}" in tables
        else own
        for own in table.method.dependencies
    )
    return replace(table, method=replace(table.method, dependencies=found))


def _with_its_sequences(table: Table, earlier: Mapping[str, Table]) -> Table:
    """Tell a user's table whose tokens it may hold, and have it show those as text."""
    read = (earlier[other.id] for other in table.row_dependencies if not other.reads_rejects)
    origins = {origin.id: origin for other in read for origin in other.token_tables}
    table = replace(table, made_of_sequences=tuple(origins.values()))
    if table.origin.is_custom and table.token_tables:
        display = replace(
            table.token_tables[0].display, charts=(), records_read=Display.records_read
        )
        return replace(table, display=display)
    return table


def redeclare(
    settings: FileSettings,
    folder: Path,
    tables: Mapping[str, Table],
    table: Table,
    published: Published,
) -> Table:
    """Declare a table again, now that `published` can give the columns of what it reads."""

    def read(key: str) -> Table:
        return _rejects(tables, key) or published(tables[key], False)

    if table.name in settings.tables.get(table.source, ()):
        again = _declare_custom(settings, folder, table.source, table.name, read, is_final=True)
    elif table.reads_files:
        return table
    else:
        own = settings.sources[table.source]
        first = next(t for t in tables.values() if t.source == table.source and t.name != RAW)
        branched = first.method if isinstance(first.method, Branched) else None
        shape = branched.shape if branched else domains().shapes[first.name]
        with _in_section(f"sources.{table.source}"):
            if branched and isinstance(own, BranchSettings) and table is first:
                again = _branch_table(
                    table.source, own, read(own.upstream), shape, branched.lineage
                )
            else:
                later = shape.later(
                    branches.options_for(shape, own),
                    first,
                    lambda t: published(tables[f"{first.source}.{t.name}"], True),
                )
                again = _placed(next(t for t in later if t.name == table.name), first)
                again = _with_found_dependencies(again, tables)
    storage = table.storage  # A replay that starts further up is the same for any columns.
    if table.is_stored or table.stored_name == table.dependencies[0].table:
        storage = again.storage._replace(replayed_from=storage.replayed_from)
    return replace(again, checks=table.checks, storage=storage)


class _SectionError(ConfigError):
    """A section error already names its section of corpus.toml."""


@contextmanager
def _in_section(section: str, separator: str = ":") -> Iterator[None]:
    try:
        yield
    except _SectionError:
        raise
    except ConfigError as error:
        raise _SectionError(f"{section}{separator} {error}") from None


def _refuse_circle(path: Sequence[str], key: str) -> None:
    if key in path:
        circle = " reads ".join([*path[path.index(key) :], key])
        raise ConfigError(f"tables are made from each other in a circle: {circle}.")


class _Resolver:
    """Declare each table when it is first asked for, so that sections can come in any order."""

    def __init__(self, settings: FileSettings, folder: Path, known: Dimensions) -> None:
        self._settings, self._folder, self._declaring = settings, folder, list[str]()
        self._known = known
        self._built_in, self._custom = cache(self._declare_source), cache(self._declare_table)

    def tables_of(self, source: str) -> Iterable[Table]:
        built_in, names = self._built_in(source), self._settings.tables.get(source, {})
        for name in names:
            if name in (RAW, REJECTS) or (name in built_in and self._is_asked_for(built_in[name])):
                raise ConfigError(
                    f"tables.{source}.{name}: the name is taken, as {source} has a table {name}."
                )
        return (built_in | {name: self._custom(source, name) for name in names}).values()

    def _is_asked_for(self, table: Table) -> bool:
        """Tell whether corpus.toml wants a built-in table. If not, a user's may take its name."""
        return table.is_stored or table.name in self._settings.sources[table.source].unstored

    def read(self, key: str, may_be_raw: bool = False) -> Table:
        """Find a table that another is to be made from."""
        source, _, name = key.partition(".")
        if not name:
            raise ConfigError(f"unknown table {key!r}. Name it with its source, as SOURCE.{key}.")
        if source not in self._settings.source_names:
            raise ConfigError(unknown("source", source, self._settings.source_names))
        if name in (custom := self._settings.tables.get(source, {})):
            return self._custom(source, name)
        built_in = {table.id: table for table in self._built_in(source).values()}
        table = _rejects(built_in, key) or built_in.get(key)
        if table is None or (name == RAW and not may_be_raw):
            valid = [*(t.name for t in built_in.values() if t.name != RAW), *custom]
            raise ConfigError(f"{source} has no {name}: {unknown('table', name, valid)}")
        return table

    @contextmanager
    def _entered(self, key: str, section: str) -> Iterator[None]:
        _refuse_circle(self._declaring, key)
        self._declaring.append(key)
        with _in_section(section):
            yield
        self._declaring.pop()

    def _declare_table(self, source: str, name: str) -> Table:
        with self._entered(f"{source}.{name}", f"tables.{source}.{name}"):
            return _declare_custom(self._settings, self._folder, source, name, self.read, False)

    def _declare_source(self, name: str) -> dict[str, Table]:
        if (settings := self._settings.sources.get(name)) is None:
            return {}
        with self._entered(name, f"sources.{name}"):
            if isinstance(settings, BranchSettings):
                upstream = _no_rejects(self.read(settings.upstream))
                shape = branches.shape_of(settings, upstream, self._made_from(upstream))
                lineage = (name, settings), *self._lineage(upstream)
                first = _branch_table(name, settings, upstream, shape, lineage)
                options = branches.options_for(shape, settings)
                known = [first, *shape.later(options, first, lambda table: table)]
            else:
                splits = {split or TRAIN: 0.0 for split in settings.path} | settings.holdout_shares
                manifests = f"{self._settings.lake.rstrip('/')}/_manifests/{name}/{RAW}"
                found = self._known.get(name) or dimensions_of(settings, self._folder, manifests)
                partitioning = Partitioning(name, found, splits)
                first = replace(RAW_FILES, source=name, partitioning=partitioning)
                known = [first, *domains().kinds[settings.kind].tables(settings)]
            chosen = {t.name: _placed(t, first) for t in chosen_tables(name, settings, known)}
            _check_expressions(settings, chosen)
            return chosen

    def _lineage(self, table: Table) -> Lineage:
        """List the sources whose own tables a table's rows come through, the nearest first."""
        sources, names = self._settings.sources, list[str]()
        while table.dependencies:
            names += [table.source] * (
                table.name not in self._settings.tables.get(table.source, ())
            )
            table = self.read(table.dependencies[0].id, may_be_raw=True)
        return tuple((name, sources[name]) for name in dict.fromkeys(names))

    def _made_from(self, table: Table) -> str:
        """Name the nearest built-in table that a table's rows come from."""
        while table.origin.is_custom and table.dependencies and table.name not in domains().shapes:
            table = self.read(table.dependencies[0].id, may_be_raw=True)
        return table.name


def _declare_custom(
    settings: FileSettings,
    folder: Path,
    source: str,
    name: str,
    read: Callable[[str], Table],
    is_final: bool,
) -> Table:
    own = settings.tables[source][name]
    with _in_section(f"tables.{source}.{name}"):
        if own.from_:
            return declare_function(source, name, own, _no_rejects(read(table_id(own.from_))))
        return declare_query(source, name, own, folder, read, is_final)


def _branch_table(
    source: str, own: BranchSettings, upstream: Table, shape: Shape, lineage: Lineage
) -> Table:
    _check_condition("`where`", upstream, own.where)
    return branches.first_table(source, own, upstream, shape, lineage)


def _rejects(tables: Mapping[str, Table], key: str) -> Table | None:
    """Describe SOURCE.rejects for a query, as made from the table that refused those records."""
    source, _, name = key.partition(".")
    first = next((t for t in tables.values() if t.source == source and t.reads_files), None)
    if name != REJECTS or first is None:
        return None
    columns = reject_columns(first.partitioning.dimensions)
    method, origin = BuildMethod((Dependency(first.name),)), ColumnOrigin(has_labels=False)
    return _placed(Table(REJECTS, "", 1, columns, method, origin=origin), first)


def _no_rejects(table: Table) -> Table:
    if table.name == REJECTS:
        raise ConfigError(f"only a query can read {table.id}.")
    return table


def _placed(table: Table, first: Table) -> Table:
    """Put a table in the source of its first one, with the same partitions and splits."""
    partitioning = first.partitioning
    if table.method.combines_partitions:
        keeps_splits = table.method.keeps_splits
        partitioning = Partitioning(splits=partitioning.splits) if keeps_splits else Partitioning()
    return replace(table, source=first.source, partitioning=partitioning)


def _check_expressions(settings: SourceSettings, tables: Mapping[str, Table]) -> None:
    first = next(table for table in tables.values() if table.name != RAW)
    for table in tables.values():
        # The `where` of a branch is about its upstream, and `_branch_table` checks that.
        if table.method.where and (table.reads_files or table is not first):
            about = table if table.reads_files else tables[table.dependencies[0].table]
            _check_condition(f"{table.name}.where", about, table.method.where)
    for expression in settings.holdout_by:
        _check_condition("`holdout_by`", first, f"({expression}\n)::VARCHAR IS NULL")
    for split, condition in settings.holdout_conditions.items():
        _check_condition(f"`holdout.{split}`", first, condition)
    has_no_ids = isinstance(first.method, FromFiles) and first.method.id_column is None
    if settings.draws_holdout and has_no_ids and not settings.holdout_by:
        raise ConfigError(f"`{first.name}` has no id, so `holdout` needs `holdout_by`.")


def _check_condition(key: str, table: Table, text: str | None) -> None:
    if text:
        with explained(f"{key} cannot be used"):
            Condition(text, table).check_columns()


def _add_checks(settings: FileSettings, tables: dict[str, Table]) -> None:
    valid = [key for key, table in tables.items() if table.name != RAW]
    for source, by_table in settings.checks.items():
        for key, checks in ((f"{source}.{name}", own) for name, own in by_table.items()):
            for name, own in checks.items():
                with _in_section(f"checks.{key}.{name}"):
                    if key not in valid:
                        raise ConfigError(unknown("table", key, valid))
                    table = tables[key]
                    added = (*table.checks.users, declare_check(table, name, own))
                tables[key] = replace(table, checks=table.checks._replace(users=added))
