"""Read what a query does from the syntax tree that DuckDB's own parser gives."""

import json
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache
from typing import Any

from corpus_assets.config.database import sealed_cursor
from corpus_assets.errors import ConfigError
from corpus_assets.spec.methods import RowOrder

Node = dict[str, Any]
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_SCHEMAS_OF_FUNCTIONS = {"", "main", "system", "pg_catalog"}
_ROW_MAKERS = {"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}
_RUNNING_TEXT = {"query", "json_execute_serialized_sql"}  # These run SQL that is given as text.
# Functions of time zones have some overloads that are not consistent, and those are harmless.
_FUNCTIONS = """
SELECT function_name, bool_and(stability <> 'CONSISTENT'), bool_or(function_type = 'aggregate'),
    any_value(macro_definition)
FROM duckdb_functions() WHERE function_name <> 'error' GROUP BY function_name"""


def _ask(sql: str, *parameters: str) -> list[Any]:
    with sealed_cursor() as cursor:
        return cursor.execute(sql, parameters).fetchall()


@cache
def _volatile_and_aggregate_functions() -> tuple[set[str], set[str]]:
    volatile, aggregates, macros = _CLOCKS | _RUNNING_TEXT, set(), {}
    for name, is_volatile, is_aggregate, definition in _ask(_FUNCTIONS):
        volatile.update([name] if is_volatile else [])
        aggregates.update([name] if is_aggregate else [])
        macros[name] = (definition or "").lower()
    for name, text in macros.items():
        if volatile.intersection(re.findall(r"\w+", text)):
            volatile.add(name)
        if "select" not in text and aggregates.intersection(re.findall(r"(\w+)\(", text)):
            aggregates.add(name)
    return volatile, aggregates


def _nodes(tree: Any, enters: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    unvisited = [tree]
    while unvisited:
        if isinstance(item := unvisited.pop(), list):
            unvisited += reversed(item)
        elif isinstance(item, dict):
            yield item
            unvisited += reversed(item.values()) if enters(item) else ()


class Syntax:
    """Hold one parsed SELECT statement. Any other text raises a ConfigError."""

    def __init__(self, text: str) -> None:
        self._text, ((answer,),) = text, _ask("SELECT json_serialize_sql(?)", text)
        self._tree: Node = json.loads(answer)
        if self._tree.get("error_type") == "parser":
            line = text[: int(self._tree.get("position", len(text)))].count("\n") + 1
            raise ConfigError(f"it does not parse: {self._tree['error_message']}, in line {line}.")
        if self._tree["error"] or len(self._tree["statements"]) != 1:
            hint = " A PIVOT has to list its values with IN." * ("pivot" in text.lower())
            raise ConfigError(f"it has to be one SELECT statement.{hint}")
        self._nodes = list(_nodes(self._tree))
        self._common: dict[str, Node] = {
            entry["key"].lower(): entry["value"]["query_node"]
            for node in self._nodes
            for entry in node.get("cte_map", {}).get("map", ())
        }

    @classmethod
    def of_expression(cls, text: str) -> "Syntax":
        """Parse one expression. It is tried in two sorts of brackets, so it can close neither."""
        syntax = cls(f"SELECT ({text}\n)")
        try:
            cls(f"SELECT [({text}\n), {text}\n]")
        except ConfigError:
            raise ConfigError("it has to be one condition.") from None
        return syntax

    def _of_type(self, *types: str) -> list[Node]:
        return [node for node in self._nodes if node.get("type") in types]

    @property
    def tables(self) -> list[str]:
        """List each mention of a table or a file in FROM, but those of its own WITH clauses."""
        names = (
            ".".join(filter(None, [node["schema_name"], node["table_name"]]))
            for node in self._of_type("BASE_TABLE")
        )
        return [name for name in names if name.lower() not in self._common]

    def outside_reads(self, is_in_lake: Callable[[str], bool]) -> Iterator[str]:
        """Yield a query for all rows of each file or table function in its FROM clauses."""
        others = {name for name in self.tables if not is_in_lake(name)}
        for node in self._of_type("TABLE_FUNCTION", "BASE_TABLE"):
            name = ".".join(filter(None, [node.get("schema_name"), node.get("table_name")]))
            if node["type"] == "TABLE_FUNCTION" or name in others:
                tree = deepcopy(Syntax("SELECT * FROM t")._tree)
                tree["statements"][0]["node"]["from_table"] = node
                yield _ask("SELECT json_deserialize_sql(?::JSON)", json.dumps(tree))[0][0]

    @property
    def query(self) -> Node:
        """Give the root of the statement's tree."""
        root: Node = self._tree["statements"][0]["node"]
        return root

    def has(self, *classes: str) -> bool:
        """Tell whether it has an expression of one of these classes, such as SUBQUERY."""
        return any(node.get("class") in classes for node in self._nodes)

    @property
    def columns_named(self) -> set[str]:
        """Give the names in its column references, in lower case."""
        return {
            name.lower() for node in self._of_type("COLUMN_REF") for name in node["column_names"]
        }

    @property
    def names_assigned(self) -> set[str]:
        """Give the names that it gives to anything other than a column of the same name."""
        names: list[str] = []
        for node in self._nodes:
            if "class" in node and node.get("column_names", [None])[-1] != node["alias"]:
                names.append(node["alias"])
            names += [*node.get("column_name_alias", ()), *node.get("aliases", ())]
            names += (entry["key"] for entry in node.get("replace_list", ()))
            names += (entry["value"] for entry in node.get("rename_list", ()))
        return {name.lower() for name in names}

    @property
    def keeps_values(self) -> bool:
        """Tell whether a column that it does not assign can only hold a lake table's values."""
        joins = (node["join_type"] for node in self._of_type("JOIN"))
        return not (
            self._of_type("SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "PIVOT", "POSITIONAL")
            or set(joins) - {"INNER", "SEMI", "ANTI"}
            or any(len(node.get("group_sets", ())) > 1 for node in self._nodes)
            or any(node.get("columns") is True and node["alias"] for node in self._nodes)
        )

    def refuse_volatile(self) -> None:
        """Raise a ConfigError if it would give other rows each time."""
        if any(node["sample"]["seed"] < 0 for node in self._nodes if node.get("sample")):
            raise ConfigError("a SAMPLE without a seed would give other rows each time.")
        calls = [node for node in self._of_type("FUNCTION") if not node.get("is_operator")]
        called = {node["function_name"].lower() for node in calls}
        bare = (node["column_names"] for node in self._of_type("COLUMN_REF"))
        found = {names[0].lower() for names in bare if len(names) == 1} & _CLOCKS
        found |= called and called & _volatile_and_aggregate_functions()[0]
        if any(node["function_name"].lower() == "age" and _arity(node) == 1 for node in calls):
            found.add("age")  # With one argument, `age` counts from today.
        if found:
            hint = f" A column of that name is TABLE.{min(found)}." * (min(found) in _CLOCKS)
            raise ConfigError(
                f"`{min(found)}` would give other rows each time. Write a date in place of the "
                f"clock, and hash(ID) in place of chance.{hint}"
            )

    def reads_by_place(self, alias: str | None) -> bool:
        """Tell whether, outside subqueries, it has `#2` or a whole row, which `alias` may name."""
        outside = _nodes(self.query["select_list"], lambda node: "modifiers" not in node)
        return any(
            node.get("type") == "POSITIONAL_REFERENCE" or _is_whole_row(node, alias)
            for node in outside
        )

    @property
    def row_order(self) -> RowOrder:
        """Tell how to run the query so that, if it only filters a table, that order is kept."""
        node, order = self._tree["statements"][0]["node"], RowOrder.BY_PART
        for _ in self._nodes:  # The loop is bounded, since a WITH clause may name itself.
            if node["type"] != "SELECT_NODE" or _combines_rows(node):
                break
            source = node["from_table"]
            if node["modifiers"] or node["sample"] or source["sample"] or self.has("SUBQUERY"):
                order = RowOrder.ONE_THREAD
            if source["type"] == "SUBQUERY":
                node = source["subquery"]["node"]
            elif source["type"] != "BASE_TABLE":
                break
            elif source["schema_name"]:
                return order
            elif (node := self._common.get(source["table_name"].lower())) is None:
                break
        return RowOrder.SORTED

    @property
    def filtered_table(self) -> str | None:
        """Name the table of which each row gives one row of the result or none, if there is one."""
        node: Any = self.query
        for _ in self._nodes:  # The loop is bounded, since a WITH clause may name itself.
            if node["type"] != "SELECT_NODE" or _makes_rows(node):
                break
            source = node["from_table"]
            while source.get("join_type") in ("SEMI", "ANTI"):
                source = source["left"]
            if source["type"] == "SUBQUERY":
                node = source["subquery"]["node"]
            elif source.get("schema_name"):
                return f"{source['schema_name']}.{source['table_name']}".lower()
            elif (node := self._common.get(source.get("table_name", "").lower())) is None:
                break
        return None

    def rewritten(self, path_of: Callable[[str], str | None], columns_to_sort: int = 0) -> str:
        """Write the query with the paths that `path_of` knows, and break ties in its order."""
        tree, text = deepcopy(self._tree), self._text
        for node in _nodes(tree):
            if node.get("type") == "TABLE_FUNCTION":
                for constant in (inner for inner in _nodes(node) if inner.get("kind") == "STRING"):
                    constant["text"] = path_of(constant["text"]) or constant["text"]
            elif node.get("type") == "BASE_TABLE" and (path := path_of(node["table_name"])):
                stem = node["table_name"].rpartition("/")[2].partition(".")[0]
                node |= {"table_name": path, "qualified_name": {"path": [path]}}
                node["alias"] = node["alias"] or stem
        if columns_to_sort:
            places = ", ".join(str(place + 1) for place in range(columns_to_sort))
            (ties,) = Syntax(f"SELECT 1 ORDER BY {places}")._of_type("ORDER_MODIFIER")
            modifiers = tree["statements"][0]["node"]["modifiers"]
            own = next((node for node in modifiers if node["type"] == "ORDER_MODIFIER"), None)
            if own is None:
                modifiers.insert(
                    sum(node["type"] == "DISTINCT_MODIFIER" for node in modifiers), ties
                )
            elif own["orders"][0]["expression"]["class"] != "STAR":  # A star is ORDER BY ALL.
                own["orders"] += ties["orders"]
        if tree != self._tree:
            ((text,),) = _ask("SELECT json_deserialize_sql(?::JSON)", json.dumps(tree))
        return text


def _is_whole_row(node: Node, alias: str | None) -> bool:
    """Tell whether a node is `t`, `t.*` or `*COLUMNS(*)`. `COLUMNS(*)` is one column at a time."""
    if node.get("type") == "OPERATOR_UNPACK":
        star = node["children"][0]
        return bool(star["type"] == "STAR" and star["columns"] and not star["expr"])
    if node.get("type") == "STAR":
        return not (node["columns"] or node["expr"])
    return [name.lower() for name in node.get("column_names", ())] == [alias]


def _arity(call: Node) -> int:
    """Count a call's arguments. The parser takes the `a` of `a.f()` for a schema."""
    return len(call["arguments"]) + (call["schema"].lower() not in _SCHEMAS_OF_FUNCTIONS)


def _makes_rows(select: Node) -> bool:
    """Tell whether a SELECT may merge several rows into one, or turn one row into several."""
    if select["group_sets"] or select["aggregate_handling"] != "STANDARD_HANDLING":
        return True
    if any(modifier.get("distinct_on_targets") == [] for modifier in select["modifiers"]):
        return True
    functions = _volatile_and_aggregate_functions()[1] | _ROW_MAKERS
    own = [select["select_list"], select["having"]]
    return any(
        node.get("class") == "FUNCTION" and node["function_name"].lower() in functions
        for node in _nodes(own, enters=lambda node: node.get("class") != "SUBQUERY")
    )


def _combines_rows(select: Node) -> bool:
    if select["group_expressions"] or select["aggregate_handling"] != "STANDARD_HANDLING":
        return True
    if any(not modifier["type"].startswith("LIMIT") for modifier in select["modifiers"]):
        return True
    own = [select[part] for part in ("select_list", "having", "qualify")]
    aggregates = _volatile_and_aggregate_functions()[1]
    return any(
        node.get("class") == "WINDOW" or node.get("function_name", "").lower() in aggregates
        for node in _nodes(own, enters=lambda node: node.get("class") != "SUBQUERY")
    )
