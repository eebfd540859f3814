"""Trace each column of a query's result to the columns of the lake that its values come from.

A column that only chooses rows, as in WHERE or a join's condition, is no origin. Whatever the
syntax tree does not settle, such as a PIVOT or the columns of a file, gets no origin at all.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Node = dict[str, Any]
Origins = frozenset[tuple[str, str]]  # Each origin is a table's id and the name of its column.


class _Column(NamedTuple):
    name: str  # The name is in lower case, and empty for an expression without an alias.
    origins: Origins = frozenset()
    qualifiers: tuple[str, ...] = ()
    is_merged: bool = False  # USING has merged the column, so that only its table's name finds it.


_GAP = _Column("*")  # A gap stands for any number of columns whose names are unknown.
_Columns = list[_Column]
_Tables = Mapping[str, _Columns]
_Scopes = Sequence[_Columns]  # The innermost scope comes first.


def trace_columns(
    query: Node, tables: Mapping[str, Sequence[str]], result: Sequence[str]
) -> dict[str, Origins]:
    """Give the origins of those of a query's `result` columns for which any are known."""
    known = {
        table: [_Column(name.lower(), frozenset([(table, name)])) for name in names]
        for table, names in tables.items()
    }
    columns = _of_query(query, known, [])
    if _GAP in columns:  # The columns before the first gap and after the last have known places.
        first, last = columns[: columns.index(_GAP)], columns[::-1][: columns[::-1].index(_GAP)]
        columns = [*first, *[_GAP] * (len(result) - len(first) - len(last)), *reversed(last)]
    if len(columns) != len(result):  # `unnest` has spread a struct over several columns.
        return {}
    return {
        name: column.origins
        for name, column in zip(result, columns, strict=True)
        if column.origins and name.lower().startswith(column.name)
    }


def _of_query(query: Node, tables: _Tables, outer: _Scopes) -> _Columns:
    for entry in query["cte_map"]["map"]:
        own = _of_query(entry["value"]["query_node"], tables, outer)
        tables = {**tables, entry["key"].lower(): _renamed(own, entry["value"]["aliases"])}
    if query["type"] == "SET_OPERATION_NODE":
        return _combined(query, [_of_query(child, tables, outer) for child in query["children"]])
    if query["type"] != "SELECT_NODE":
        return [_GAP]
    given, columns = _of_table(query["from_table"], tables, outer), _Columns()
    for item in query["select_list"]:
        scopes = [given, columns, *outer]  # An expression may use the alias of an earlier one.
        if item["class"] == "STAR" and not item["columns"]:
            columns += _expanded(item, tables, scopes)
        elif (origins := _origins(item, tables, scopes)) is None:
            columns.append(_GAP)
        else:
            name = item["alias"] or item.get("column_names", [""])[-1]
            columns.append(_Column(name.lower(), origins))
    return columns


def _combined(operation: Node, parts: list[_Columns]) -> _Columns:
    if operation["setop_type"] == "EXCEPT":
        return parts[0]
    if any(_GAP in part for part in parts):
        return [_GAP]
    merged = dict[str | int, _Column]()
    for part in parts:
        for place, column in enumerate(part):
            key = column.name if operation["setop_type"] == "UNION_BY_NAME" else place
            first = merged.get(key, column)
            merged[key] = first._replace(origins=first.origins | column.origins)
    return list(merged.values())


def _of_table(source: Node, tables: _Tables, outer: _Scopes) -> _Columns:
    names, columns = list[str](), [_GAP]
    if source["type"] == "EMPTY":
        return []
    if source["type"] == "JOIN":
        left = _of_table(source["left"], tables, outer)
        return _joined(source, left, _of_table(source["right"], tables, [left, *outer]))
    if source["type"] == "SUBQUERY":
        columns = _of_query(source["subquery"]["node"], tables, outer)
    elif source["type"] == "BASE_TABLE":
        names = [source["table_name"], ".".join(source["qualified_name"]["path"])]
        columns = tables.get(names[1].lower(), columns)
    elif source["type"] == "TABLE_FUNCTION" and source["function"]["function_name"] == "unnest":
        columns = [_Column("unnest", _origins(source["function"], tables, outer) or frozenset())]
        columns.append(_GAP)
    qualifiers = tuple(name.lower() for name in ([source["alias"]] if source["alias"] else names))
    return [
        column if column == _GAP else column._replace(qualifiers=qualifiers)
        for column in _renamed(columns, source.get("column_name_alias", []))
    ]


def _renamed(columns: _Columns, names: list[str]) -> _Columns:
    if _GAP in columns[: len(names)]:
        return [*(_Column(name.lower()) for name in names), _GAP]
    renamed = (c._replace(name=name.lower()) for c, name in zip(columns, names, strict=False))
    return [*renamed, *columns[len(names) :]]


def _joined(join: Node, left: _Columns, right: _Columns) -> _Columns:
    kind, shared = join["join_type"], {name.lower() for name in join["using_columns"]}
    if kind in ("SEMI", "ANTI"):
        return left
    if join["ref_type"] == "NATURAL":
        if _GAP in left + right:
            return [_GAP]
        shared = {column.name for column in left} & {column.name for column in right}
    columns = _Columns()
    for column in left:
        if column.name in shared and not column.is_merged:
            origins = column.origins if kind != "RIGHT" else frozenset()
            if kind in ("RIGHT", "FULL"):
                origins |= _found([column.name], [right])
            columns.append(_Column(column.name, origins))
        columns.append(column._replace(is_merged=True) if column.name in shared else column)
    return columns + [c._replace(is_merged=True) if c.name in shared else c for c in right]


def _expanded(star: Node, tables: _Tables, scopes: _Scopes) -> _Columns:
    """List the columns of `*` or `table.*`, after its EXCLUDE, REPLACE and RENAME."""
    table = star["relation_name"].lower()
    chosen = [c for c in scopes[0] if (table in c.qualifiers if table else not c.is_merged)]
    if table and (_GAP in scopes[0] or not chosen):  # The table may have unknown columns.
        chosen.append(_GAP)
    excluded = [{"column": name} for name in star["exclude_list"]] + star["qualified_exclude_list"]
    replaced = {entry["key"].lower(): entry["value"] for entry in star["replace_list"]}
    columns = _Columns()
    for column in chosen:
        if not any(_is_named(column, name) for name in excluded):
            renames = (e["value"] for e in star["rename_list"] if _is_named(column, e["key"]))
            origins: Origins | None = column.origins
            if column.name in replaced:
                origins = _origins(replaced[column.name], tables, scopes)
            columns.append(_Column(next(renames, column.name).lower(), origins or frozenset()))
    return columns


def _is_named(column: _Column, name: Node) -> bool:
    table = name.get("table", "").lower()
    return column.name == name["column"].lower() and table in ("", *column.qualifiers)


def _origins(expression: Any, tables: _Tables, scopes: _Scopes) -> Origins | None:
    """Gather the origins of an expression, or return None if a star makes it several columns."""
    found, unvisited = set[tuple[str, str]](), [(expression, scopes)]
    while unvisited:
        item, scopes = unvisited.pop()
        if isinstance(item, list):
            unvisited += ((inner, scopes) for inner in item)
        elif not isinstance(item, dict):
            continue
        elif item.get("class") == "STAR":
            return None
        elif item.get("class") == "COLUMN_REF":
            found |= _found(item["column_names"], scopes)
        elif item.get("class") == "SUBQUERY":
            if "EXISTS" not in item["subquery_type"]:
                columns = _of_query(item["subquery"]["node"], tables, scopes)
                found.update(*(column.origins for column in columns))
            unvisited.append((item["child"], scopes))
        elif item.get("class") == "LAMBDA" and item["expr"]["class"] != "CONSTANT":
            # With a constant on its right, `->` reads JSON. Otherwise its left names parameters.
            given = [each["expression"] for each in item["lhs"].get("arguments", ())]
            names = (each.get("column_names", [""])[0] for each in given or [item["lhs"]])
            unvisited.append((item["expr"], [[_Column(name.lower()) for name in names], *scopes]))
        else:
            if item.get("class") == "FUNCTION":  # `white.lower()` names a column before the dot.
                found |= _found(item["qualified_name"]["path"][:-1], scopes)
            unvisited += ((inner, scopes) for inner in item.values())
    return frozenset(found)


def _found(path: list[str], scopes: _Scopes) -> Origins:
    """Look up a dotted name. A table may come before the column, and a struct's fields after it."""
    names = [name.lower() for name in path]
    for scope in scopes:
        for place in reversed(range(len(names))):
            table = ".".join(names[:place])
            for column in (column for column in scope if column.name == names[place]):
                if table in column.qualifiers if table else not column.is_merged:
                    return column.origins
        if _GAP in scope:  # The name may be one of the unknown columns.
            break
    return frozenset()
