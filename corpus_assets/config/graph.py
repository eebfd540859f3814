"""Resolve the sections of corpus.toml to one graph of tables over all sources."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from corpus_assets.chess.options import PgnOptions
from corpus_assets.chess.tables.pgn_kind import tables_from_games
from corpus_assets.config.custom import branches
from corpus_assets.config.custom.functions import declare_function
from corpus_assets.config.kinds import KINDS
from corpus_assets.config.paths import dimensions_of
from corpus_assets.config.settings import FileSettings
from corpus_assets.config.sources import BranchSettings, SourceSettings, table_id
from corpus_assets.config.stored_tables import chosen_tables
from corpus_assets.errors import ConfigError
from corpus_assets.spec.columns import reject_columns, schema_of
from corpus_assets.spec.methods import BuildMethod, Dependency
from corpus_assets.spec.partitions import TRAIN
from corpus_assets.spec.tables import RAW, RAW_FILES, REJECTS, Table
from corpus_assets.text.options import RECORDS, DocumentOptions
from corpus_assets.text.stages import with_stages
from corpus_assets.util.messages import unknown

# This adds the lake's columns to a table: those of all its partitions or, if true, of one alone.
Published = Callable[[Table, bool], Table]
_FIRSTS = ("games", "documents")


def resolve_tables(settings: FileSettings, folder: Path) -> dict[str, Table]:
    """Return every table by its id, each after those that it reads."""
    resolver, ordered = _Resolver(settings, folder), dict[str, Table]()
    tables = {t.id: t for name in settings.source_names for t in resolver.tables_of(name)}
    _add_checks(settings, tables)
    _check_earlier_sources(settings)
    # A table that could only be read becomes an asset once it has a check, or is built upon.
    read = {other.id for table in tables.values() for other in table.dependencies}
    tables |= {
        key: replace(t, is_asset=True) for key, t in tables.items() if key in read or t.user_checks
    }

    def visit(table: Table, path: tuple[str, ...]) -> None:
        for other in table.dependencies:
            # All other dependencies were found when their tables were declared.
            key = "after" if other.alias else "against"
            with _in_section(f"sources.{table.source}: in `{key}`", separator=","):
                resolver.read(other.id, may_be_raw=True)
                _refuse_circle((*path, table.id), other.id)
                if not other.alias and other.table in settings.tables.get(other.source, ()):
                    raise ConfigError(f"{other.source} is no source of documents.")
            if other.id not in ordered:
                visit(tables[other.id], (*path, table.id))
        ordered[table.id] = table

    for table in tables.values():
        visit(table, ())
    return ordered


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
        first = next(t for t in tables.values() if t.source == table.source and t.name in _FIRSTS)
        with _in_section(f"sources.{table.source}"):
            if isinstance(own, BranchSettings) and table is first:
                again = _branch_table(table.source, own, read(own.upstream), first.name == "games")
            else:
                later = _later_tables(own, first, tables, published)
                again = _placed(next(t for t in later if t.name == table.name), first)
    replay = again.replay if table.is_stored or again.name == "positions" else table.replay
    return replace(
        again, user_checks=table.user_checks, replay=replay, replayed_from=table.replayed_from
    )


def _later_tables(
    own: SourceSettings, first: Table, tables: Mapping[str, Table], published: Published
) -> Iterable[Table]:
    if first.name == "games":
        assert isinstance(own, PgnOptions)
        return tables_from_games(own, published(first, True))
    assert isinstance(own, DocumentOptions)
    return with_stages(own, first, lambda t: published(tables[f"{first.source}.{t.name}"], True))


def _check_earlier_sources(settings: FileSettings) -> None:
    """Refuse an `after` whose sources have no signatures that can be compared with its own."""
    dedups = {name: getattr(own, "dedup", None) for name, own in settings.sources.items()}
    for name, own in dedups.items():
        for other in own.after if own else ():
            with _in_section(f"sources.{name}: in `after`", separator=","):
                if other not in dedups:
                    raise ConfigError(unknown("source", other, dedups))
                if dedups[other] is None:
                    raise ConfigError(f"{other} has no `dedup`. Add [sources.{other}.dedup].")
                for key in ("shingle_words", "bands", "band_size", "min_agreement"):
                    if getattr(own, key) != getattr(dedups[other], key):
                        raise ConfigError(f"{other} has another `{key}`. Give both the same.")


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

    def __init__(self, settings: FileSettings, folder: Path) -> None:
        self._settings, self._folder, self._declaring = settings, folder, list[str]()
        self._built_in, self._custom = cache(self._declare_source), cache(self._declare_table)

    def tables_of(self, source: str) -> Iterable[Table]:
        built_in, names = self._built_in(source), self._settings.tables.get(source, {})
        for name in names:
            if name in (RAW, REJECTS) or (name in built_in and built_in[name].is_asset):
                raise ConfigError(
                    f"tables.{source}.{name}: the name is taken, as {source} has a table {name}."
                )
        return (built_in | {name: self._custom(source, name) for name in names}).values()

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
                has_games = branches.is_of_games(settings, upstream, self._is_from_pgn(upstream))
                first = _branch_table(name, settings, upstream, has_games)
                known = branches.with_later_tables(settings, first)
            else:
                splits = {split or TRAIN: 0.0 for split in settings.path} | settings.holdout_shares
                dimensions = dimensions_of(settings, self._folder)
                first = replace(RAW_FILES, source=name, partitioned_by=name)
                first = replace(first, dimensions=dimensions, splits=splits)
                known = [first, *KINDS[settings.kind].tables(settings)]
            chosen = {t.name: _placed(t, first) for t in chosen_tables(name, settings, known)}
            _check_expressions(settings, chosen)
            return chosen

    def _is_from_pgn(self, table: Table) -> bool:
        while table.is_custom and table.dependencies and table.name not in _FIRSTS:
            table = self.read(table.dependencies[0].id, may_be_raw=True)
        return table.name == "games"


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
        from corpus_assets.config.custom.queries import declare_query  # which needs DuckDB

        return declare_query(source, name, own, folder, read, is_final)


def _branch_table(source: str, own: BranchSettings, upstream: Table, has_games: bool) -> Table:
    if own.where and upstream.has_columns:
        _check_condition("`where`", upstream, own.where)
    return branches.first_table(source, own, upstream, has_games)


def _rejects(tables: Mapping[str, Table], key: str) -> Table | None:
    """Describe SOURCE.rejects for a query, as made from the table that refused those records."""
    source, _, name = key.partition(".")
    first = next((t for t in tables.values() if t.source == source and t.reads_files), None)
    if name != REJECTS or first is None:
        return None
    columns, method = reject_columns(first.dimensions), BuildMethod((Dependency(first.name),))
    return _placed(Table(REJECTS, "", 1, columns, method, has_labels=False), first)


def _no_rejects(table: Table) -> Table:
    if table.name == REJECTS:
        raise ConfigError(f"only a query can read {table.id}.")
    return table


def _placed(table: Table, first: Table) -> Table:
    """Put a table in the source of its first one, with the same partitions and splits."""
    if table.method.combines_partitions:
        return replace(table, source=first.source)
    shared = ("source", "partitioned_by", "dimensions", "splits")
    return replace(table, **{name: getattr(first, name) for name in shared})


def _check_expressions(settings: SourceSettings, tables: Mapping[str, Table]) -> None:
    first = next(table for table in tables.values() if table.name != RAW)
    for table in tables.values():
        is_own = table.reads_files or table is not first  # a branch's is about its upstream
        if table.where and is_own and tables[table.where_table].has_columns:
            _check_condition(f"{table.name}.where", tables[table.where_table], table.where)
    for expression in settings.holdout_by if first.has_columns else ():
        _check_condition("`holdout_by`", first, f"({expression}\n)::VARCHAR IS NULL")
    for split, condition in settings.holdout_conditions.items():
        _check_condition(f"`holdout.{split}`", first, condition)
    if settings.draws_holdout and first.name == RECORDS and not settings.holdout_by:
        raise ConfigError(f"`{first.name}` has no id, so `holdout` needs `holdout_by`.")


def _check_condition(key: str, table: Table, condition: str) -> None:
    from corpus_assets.config.row_filter import RowFilter  # most configs need no DuckDB

    with _explained(f"{key} cannot be used"), RowFilter(table.name, condition) as row_filter:
        if table.has_columns:
            row_filter.check(schema_of(table.stored_columns))
        else:
            row_filter.check_wording()


@contextmanager
def _explained(start: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{start}: {error}") from None


def _add_checks(settings: FileSettings, tables: dict[str, Table]) -> None:
    valid = [key for key, table in tables.items() if table.name != RAW]
    for source, by_table in settings.checks.items():
        from corpus_assets.config.custom.checks import declare_check  # which needs DuckDB

        for key, checks in ((f"{source}.{name}", own) for name, own in by_table.items()):
            for name, own in checks.items():
                with _in_section(f"checks.{key}.{name}"):
                    if key not in valid:
                        raise ConfigError(unknown("table", key, valid))
                    added = (*tables[key].user_checks, declare_check(tables[key], name, own))
                tables[key] = replace(tables[key], user_checks=added)
