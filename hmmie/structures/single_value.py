"""The structure of a field that occurs at most once in a document, and its keys in a topology file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

#: The supported widths of the context, in alphabetic words before a value.
CONTEXT_WIDTHS = (6, 20, 60)
#: The number of words after the value that go with each of those widths.
_RIGHT_CONTEXT_WIDTHS = (4, 12, 36)
#: The keys of a field's TOML table that this module reads and writes.
SINGLE_VALUE_KEYS = ("occurs", "context_words", "excluded_sources")
AT_MOST_ONCE = "at most once"
REPEATS = "repeats"


@dataclass(frozen=True)
class SingleValueTopology:
    """The context and the features of a field's left-to-right topology, whose states are fixed.

    Attributes:
        context_width: One of `CONTEXT_WIDTHS`.
        excluded_sources: The sorted names of the feature sources that the field does not use.
    """

    context_width: int = 20
    excluded_sources: tuple[str, ...] = ()

    @property
    def right_context_width(self) -> int:
        """The width of the context after the value, in alphabetic words."""
        return _RIGHT_CONTEXT_WIDTHS[CONTEXT_WIDTHS.index(self.context_width)]


def format_single_value(topology: SingleValueTopology | None, default: SingleValueTopology | None) -> str:
    """Return the TOML lines of `topology`, which is None for a field that repeats, in a file with that `default`."""
    if topology is None:
        return "" if default is None else f'occurs = "{REPEATS}"\n'
    return (
        f'occurs = "{AT_MOST_ONCE}"\n'
        f"context_words = {topology.context_width}\n"
        f"excluded_sources = {json.dumps(topology.excluded_sources)}\n"
    )


def parse_single_value(
    table: Mapping[str, object], location: str, default: SingleValueTopology | None
) -> SingleValueTopology | None:
    """Return the topology in the TOML `table` of a field, or None if it repeats. `default` fills omitted keys.

    Raises:
        ValueError: If a value is invalid. The message has the form "error; hint".
    """
    occurrence = table.get("occurs", REPEATS if default is None else AT_MOST_ONCE)
    if occurrence not in (AT_MOST_ONCE, REPEATS):
        raise ValueError(f'{location} has occurs = {occurrence!r}; give "{AT_MOST_ONCE}" or "{REPEATS}"')
    if occurrence == REPEATS:
        return None
    default = default or SingleValueTopology()
    context_width = table.get("context_words", default.context_width)
    if type(context_width) is not int or context_width not in CONTEXT_WIDTHS:
        choices = ", ".join(map(str, CONTEXT_WIDTHS))
        raise ValueError(f"{location} has context_words = {context_width!r}; give one of {choices}")
    sources = table.get("excluded_sources", list(default.excluded_sources))
    if not isinstance(sources, list) or not all(isinstance(source, str) for source in sources):
        raise ValueError(f'{location} has excluded_sources = {sources!r}; give a list such as ["word_classes"]')
    return SingleValueTopology(context_width, tuple(sorted(set(sources))))
