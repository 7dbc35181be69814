"""A linear-time estimate of the nesting depth of HTML. The parser's own time is quadratic in the depth."""

import re
from collections import defaultdict

#: Matches a comment, an element whose content is raw text, or a tag.
_MARKUP_PATTERN = re.compile(
    r"(?is)<!--.*?(?:-->|\Z)|<(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)|\Z)"
    r"|<(?P<slash>/?)(?P<name>[a-z][^\s/<>]*+)(?P<attributes>[^<>]*+)"
)
#: Elements without content, and those of which a page has only one.
_UNNESTED_TAGS = frozenset(
    "area base body br col embed head hr html img input link meta param source track wbr".split()  # noqa: SIM905
)
BLOCK_TAGS = frozenset(
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p pre search section summary "
    "table ul".split()
)
_TABLE_TAGS = frozenset({"tbody", "tr", "td", "th"})
#: For each start tag, the open sibling elements that it closes.
_IMPLIED_END_TAGS = frozendict(
    tbody=("tbody",),
    tr=("tr",),
    td=("td", "th"),
    th=("td", "th"),
    li=("li",),
    dd=("dd", "dt"),
    dt=("dd", "dt"),
    option=("option",),
)


class _OpenElements:
    """A simplified stack of open elements, as in the tree construction stage of the HTML Standard."""

    def __init__(self) -> None:
        #: The tag of each open element. An inline element that was closed across a block leaves "".
        self.tags: list[str] = []
        self._indices_by_tag: defaultdict[str, list[int]] = defaultdict(list)
        self._block_indices: list[int] = []

    def open_element(self, tag: str) -> None:
        """Close the elements whose end the start of `tag` implies, and push `tag`."""
        is_block = tag in BLOCK_TAGS or tag in _TABLE_TAGS
        if is_block and self._find_innermost("p") == self._get_block_index():
            self.close_element("p")
        scope_index = self._find_innermost("table") if tag in _TABLE_TAGS else self._get_block_index()
        for sibling_tag in _IMPLIED_END_TAGS.get(tag, ()):
            if self._find_innermost(sibling_tag) >= scope_index:
                self.close_element(sibling_tag)
        if is_block:
            self._block_indices.append(len(self.tags))
        self._indices_by_tag[tag].append(len(self.tags))
        self.tags.append(tag)

    def close_element(self, tag: str) -> None:
        """Close the innermost `tag`, if one is open. An inline element does not close the blocks in it."""
        index = self._find_innermost(tag)
        if index < 0:
            return
        if tag not in BLOCK_TAGS and tag not in _TABLE_TAGS and index < self._get_block_index():
            self._indices_by_tag[tag].pop()
            self.tags[index] = ""
            return
        while len(self.tags) > index or (self.tags and not self.tags[-1]):
            if closed_tag := self.tags.pop():
                self._indices_by_tag[closed_tag].pop()
            if self._get_block_index() == len(self.tags):
                self._block_indices.pop()

    def _find_innermost(self, tag: str) -> int:
        """Return the index of the innermost open `tag`, or -1."""
        indices = self._indices_by_tag[tag]
        return indices[-1] if indices else -1

    def _get_block_index(self) -> int:
        """Return the index of the innermost open block, or -1."""
        return self._block_indices[-1] if self._block_indices else -1


def exceeds_nesting_depth(source: str, max_depth: int) -> bool:
    """Return whether the elements of HTML `source` nest more than `max_depth` levels deep."""
    if source.count("<") <= max_depth:
        return False
    open_elements = _OpenElements()
    for markup in _MARKUP_PATTERN.finditer(source):
        tag = (markup["name"] or "").lower()
        if not tag or tag in _UNNESTED_TAGS:
            continue
        if markup["slash"]:
            open_elements.close_element(tag)
        elif tag in BLOCK_TAGS or not markup["attributes"].endswith("/"):
            open_elements.open_element(tag)
            if len(open_elements.tags) > max_depth:
                return True
    return False
