"""The names of the tables that a query selects its rows from."""

import re
from dataclasses import dataclass

#: Matches a string, a quoted identifier, a comment, a parenthesis or a word.
_TOKEN_PATTERN = re.compile(
    r"""(?is)'[^']*+'|"[^"]*+"|--[^\n]*+|/\*.*?(?:\*/|\Z)|\$(\w*)\$.*?(?:\$\1\$|\Z)|\bdistinct\s+from\b|[()]|[\w.]+"""
)
_TABLE_NAME_PATTERN = re.compile(r'\s+([\w."]+)')
#: Keywords that start a clause which only filters, groups or orders rows.
_FILTER_KEYWORDS = frozenset({"where", "on", "having", "group", "order", "limit", "offset"})
#: Keywords that end such a clause.
_SOURCE_KEYWORDS = frozenset({"select", "from", "join"})


@dataclass(slots=True)
class _Scope:
    """The query, or the content of a pair of parentheses.

    Attributes:
        is_inside_filter: Whether the whole scope is part of a filter clause.
        is_query: Whether it is a query, and not the arguments of a function such as EXTRACT.
        is_in_filter_clause: Whether its current clause is a filter clause.
    """

    is_inside_filter: bool = False
    is_query: bool = False
    is_in_filter_clause: bool = False


def find_source_tables(query: str) -> list[str]:
    """Return the lower-case name after each FROM clause of `query`, except in the clauses that only filter rows."""
    table_names = []
    scopes = [_Scope(is_query=True)]
    for token in _TOKEN_PATTERN.finditer(query):
        keyword = token[0].lower()
        scope = scopes[-1]
        if keyword == "(":
            scopes.append(_Scope(scope.is_inside_filter or scope.is_in_filter_clause))
        elif keyword == ")" and len(scopes) > 1:
            scopes.pop()
        elif keyword in _FILTER_KEYWORDS:
            scope.is_in_filter_clause = True
        elif keyword in _SOURCE_KEYWORDS:
            scope.is_in_filter_clause = False
            scope.is_query = scope.is_query or keyword == "select"
            is_source_clause = keyword == "from" and scope.is_query and not scope.is_inside_filter
            if is_source_clause and (table_name := _TABLE_NAME_PATTERN.match(query, token.end())):
                table_names.append(table_name[1].replace('"', "").lower())
    return table_names
