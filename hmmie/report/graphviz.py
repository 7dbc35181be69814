"""Directed graphs, rendered as SVG by Graphviz. All labels are escaped."""

import html
import re
from collections.abc import Hashable, Sequence

import pygraphviz

from hmmie.report.colors import MUTED_COLOR, TEXT_COLOR

_FONT_NAME = "Helvetica"
_DEFAULT_FILL_COLOR = "#eef1f4"
#: A lower probability would be rounded to 0%.
_MIN_PRINTED_PROBABILITY = 0.005
_MIN_EDGE_WIDTH = 0.5
_EDGE_WIDTH_PER_PROBABILITY = 1.5
_INVALID_CHARACTER_PATTERN = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")
#: Graphviz emits internal node names as comments and as titles, which browsers would show as tooltips.
_METADATA_PATTERN = re.compile(r"<!--.*?-->\n?|<title>.*?</title>\n?", re.DOTALL)


class Diagram:
    """A left-to-right directed graph whose nodes are identified by arbitrary hashable keys."""

    def __init__(self) -> None:
        """Create an empty graph."""
        self._graph = pygraphviz.AGraph(directed=True, strict=False, name="hmmie")
        self._graph.graph_attr.update(
            rankdir="LR", nodesep=0.15, ranksep=0.3, pad=0.2, fontname=_FONT_NAME, bgcolor="white"
        )
        self._graph.node_attr.update(
            shape="box",
            style="rounded,filled",
            fontname=_FONT_NAME,
            fontsize=11,
            fontcolor=TEXT_COLOR,
            margin="0.08,0.04",
            height=0.3,
        )
        self._graph.edge_attr.update(
            fontname=_FONT_NAME, fontsize=9, color=MUTED_COLOR, fontcolor=MUTED_COLOR, arrowsize=0.6
        )
        self._identifiers: dict[Hashable, str] = {}

    def add_node(
        self, key: Hashable, title: str, lines: Sequence[str] = (), fill_color: str = _DEFAULT_FILL_COLOR
    ) -> None:
        """Add a filled box that shows `title` above `lines`."""
        label = _build_label(title, lines)
        self._graph.add_node(self._assign_identifier(key), label=label, fillcolor=fill_color, color=MUTED_COLOR)

    def add_text_node(self, key: Hashable, title: str, lines: Sequence[str] = ()) -> None:
        """Add a node that shows `title` above `lines`, without a box."""
        label = _build_label(title, lines)
        identifier = self._assign_identifier(key)
        self._graph.add_node(identifier, label=label, style="", shape="plaintext", fontcolor=MUTED_COLOR)

    def add_edge(self, source_key: Hashable, target_key: Hashable, probability: float | None = None) -> None:
        """Add an edge. A `probability` sets its label and width."""
        attributes: dict[str, str | float] = {}
        if probability is not None:
            is_printable = probability >= _MIN_PRINTED_PROBABILITY
            attributes["label"] = f" {probability:.0%} " if is_printable else " under 1% "
            attributes["penwidth"] = round(_MIN_EDGE_WIDTH + _EDGE_WIDTH_PER_PROBABILITY * probability, 2)
        self._graph.add_edge(self._assign_identifier(source_key), self._assign_identifier(target_key), **attributes)

    def add_cluster(self, node_keys: Sequence[Hashable], title: str, fill_color: str) -> None:
        """Enclose the nodes of `node_keys` in a filled box with `title`."""
        node_identifiers = [self._assign_identifier(key) for key in node_keys]
        # Graphviz draws a subgraph only if its name starts with "cluster".
        cluster_name = f"cluster_{self._assign_identifier(('cluster', *node_keys))}"
        self._graph.add_subgraph(
            node_identifiers,
            cluster_name,
            label=_build_label(title, ()),
            labeljust="l",
            style="rounded,filled",
            color=fill_color,
            fontsize=13,
        )

    def render_svg(self) -> str:
        """Lay out the graph and return its `<svg>` element, without an XML prolog so that HTML can embed it."""
        svg_document = self._graph.draw(format="svg", prog="dot").decode()
        return _METADATA_PATTERN.sub("", svg_document[svg_document.index("<svg") :])

    def _assign_identifier(self, key: Hashable) -> str:
        """Return the Graphviz identifier of `key`, assigning it on first use. Identifiers contain no user text."""
        return self._identifiers.setdefault(key, f"n{len(self._identifiers)}")


def replace_invalid_characters(text: str) -> str:
    """Return `text` with U+FFFD for each control character and each code point that XML forbids."""
    return _INVALID_CHARACTER_PATTERN.sub("\ufffd", text)


def _build_label(title: str, lines: Sequence[str]) -> str:
    """Return an HTML-like Graphviz label with `title` in bold above `lines`."""
    rows = [f"<b>{_escape_label_text(title)}</b>"] if title else []
    rows += [f'<font point-size="10">{_escape_label_text(line)}</font>' for line in lines]
    table_body = "".join(f"<tr><td>{row}</td></tr>" for row in rows or [" "])
    return f'<<table border="0" cellspacing="0" cellpadding="1">{table_body}</table>>'


def _escape_label_text(text: str) -> str:
    """Escape `text` for an HTML-like label. Graphviz also interprets backslashes, and rejects `]` and empty text."""
    escaped_text = html.escape(replace_invalid_characters(text))
    escaped_text = escaped_text.replace("&#x27;", "'")
    escaped_text = escaped_text.replace("\\", "&#92;&#92;")
    escaped_text = escaped_text.replace("]", "&#93;")
    return escaped_text or " "
