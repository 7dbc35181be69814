"""Conversion of tagged tokens to text and spans. Tags are in IOB1, IOB2, BILOU, BIOES or BMES."""

import re
from collections.abc import Sequence

from hmmie.core.documents import Span

TAG_PATTERN = re.compile(r"O|[BIELSUM][-_]\S.*")

#: Matches a character of Chinese or Japanese, which are written without spaces.
_CJK_PATTERN = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
#: Prefixes of the tags that continue an open span.
_CONTINUING_PREFIXES = "IELM"
#: Prefixes of the tags after which a span stays open.
_OPEN_PREFIXES = "BIM"


def join_tokens(tokens: Sequence[str]) -> str:
    """Return `tokens` separated by spaces, except in Chinese and Japanese."""
    if all(len(token) == 1 for token in tokens) and any(map(_CJK_PATTERN.match, tokens)):
        return "".join(tokens)
    segments: list[str] = []
    for token in tokens:
        if segments and not (_CJK_PATTERN.match(token) and _CJK_PATTERN.match(segments[-1][-1:])):
            segments.append(" ")
        segments.append(token)
    return "".join(segments)


def decode_tags(text: str, tokens: Sequence[str], tags: Sequence[str], offset: int = 0) -> list[Span]:
    """Return the spans that `tags` mark on `tokens`, which occur in order in `text` from `offset` on.

    Raises:
        ValueError: If a token is not in `text`, or the lengths of `tokens` and `tags` differ.
    """
    spans: list[Span] = []
    open_label = None
    end = offset
    for token, tag in zip(tokens, tags, strict=True):
        start = text.index(token, end)
        end = start + len(token)
        prefix = tag[0]
        label = tag[2:]
        if prefix in _CONTINUING_PREFIXES and label == open_label:
            spans[-1] = spans[-1]._replace(end=end)
        elif tag != "O":
            spans.append(Span(label, start, end))
        open_label = label if prefix in _OPEN_PREFIXES else None
    return spans
