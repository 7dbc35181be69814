"""Tests of the tokenizer against a regular expression."""

from itertools import pairwise

import regex
from hypothesis import given
from hypothesis import strategies as st

from hmmie.features import tokenizer
from hmmie.features.tokenizer import tokenize

NAIVE_TOKEN_PATTERN = regex.compile(r"\p{Han}|[\p{L}--\p{Han}]+|\d+|\S", regex.V1)


@given(st.lists(st.text("aBé Яж中文12٣.,-\n\t😀"), max_size=5))
def test_tokenize_matches_regular_expression(texts):
    tokens = tokenize(texts)
    token_offsets = list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True))
    for text, (start, end) in zip(texts, pairwise(tokens.document_offsets), strict=True):
        assert token_offsets[start:end] == [match.span() for match in NAIVE_TOKEN_PATTERN.finditer(text)]


def test_tokenize_classifies_gaps():
    assert tokenize(["a-b c  d\r\ne\n f\n\ng", "h"]).gaps.tolist() == [
        tokenizer.GAP_DOCUMENT_BOUNDARY,
        tokenizer.GAP_NONE,
        tokenizer.GAP_NONE,
        tokenizer.GAP_SPACE,
        tokenizer.GAP_SPACES,
        tokenizer.GAP_NEWLINE,
        tokenizer.GAP_INDENT,
        tokenizer.GAP_BLANK_LINE,
        tokenizer.GAP_DOCUMENT_BOUNDARY,
        tokenizer.GAP_DOCUMENT_BOUNDARY,
    ]


def test_tokenize_keeps_word_ids_when_hash_table_grows():
    words = [str(number) for number in range(500)]
    tokens = tokenize([" ".join(words), " ".join(words[:50])])
    assert tokens.word_ids.tolist() == [*range(1, 501), *range(1, 51)]
    assert [tokens.get_word_text(word_id) for word_id in range(501)] == ["", *words]
