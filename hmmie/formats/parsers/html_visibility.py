"""Removal of the HTML elements that a browser does not display."""

import re
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_INVISIBLE_SELECTOR = "script, style, template, head, noscript, svg, datalist, dialog:not([open]), [hidden]"
_HIDING_PATTERN = re.compile(r"(?i)(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))\b")
_SHOWING_PATTERN = re.compile(r"(?i)(?<![\w-])(?:display\s*+:\s*+(?!none)|visibility\s*:\s*visible)")
_CSS_COMMENT_PATTERN = re.compile(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->")
#: Each rule costs a pass over the page, so the style sheets of a page with more relevant rules are ignored.
_MAX_RULE_COUNT = 1000


def remove_invisible_elements(page: LexborHTMLParser) -> None:
    """Remove the elements of `page` that are hidden by their tag, their style attribute or a style sheet."""
    for node in _find_style_sheet_hidden_nodes(page):
        node.attrs["hidden"] = ""
    for node in page.css("body [style]"):
        if _HIDING_PATTERN.search(node.attrs["style"] or ""):
            node.attrs["hidden"] = ""
    for node in reversed(page.css(_INVISIBLE_SELECTOR)):
        node.decompose()


def _find_style_sheet_hidden_nodes(page: LexborHTMLParser) -> list[LexborNode]:
    """Return the nodes that an unconditional rule hides, and that no rule or style attribute shows."""
    hiding_selectors = []
    showing_selectors = []
    for style in page.css("style"):
        applies_to_screen = (style.attrs.get("media") or "all").lower() in ("all", "screen")
        for selector, declarations, is_conditional in _iter_rules(style.text()):
            if _SHOWING_PATTERN.search(declarations):
                showing_selectors.append(selector)
            elif applies_to_screen and not is_conditional and _HIDING_PATTERN.search(declarations):
                hiding_selectors.append(selector)
    if not hiding_selectors or len(hiding_selectors) + len(showing_selectors) > _MAX_RULE_COUNT:
        return []
    shown_ids = {node.mem_id for node in _select_nodes(page, showing_selectors)}
    return [
        node
        for node in _select_nodes(page, hiding_selectors)
        if node.tag not in ("html", "body")
        and node.mem_id not in shown_ids
        and not _SHOWING_PATTERN.search(node.attrs.get("style") or "")
    ]


def _iter_rules(style_sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Yield the selector and declarations of each rule, and whether it is inside an at-rule such as @media."""
    preludes: list[str] = []
    tokens = re.split(r"([{}])", _CSS_COMMENT_PATTERN.sub("", style_sheet))
    for text, brace in zip(tokens[::2], tokens[1::2], strict=False):
        if brace == "{":
            preludes.append(text.rpartition(";")[2].strip())
        elif preludes:
            selector = preludes.pop()
            yield selector, text, bool(preludes)


def _select_nodes(page: LexborHTMLParser, selectors: list[str]) -> Iterator[LexborNode]:
    """Yield the nodes that match any of `selectors`. An unsupported selector matches nothing."""
    for selector in selectors:
        with suppress(SelectolaxError):
            yield from page.css(selector)
