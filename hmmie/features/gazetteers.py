"""The gazetteer source: longest-match lookup of the terms in the user's word lists.

A term may have several tokens, such as "MS Access". Matching ignores case, accents, spacing and plural endings.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.templates import FeatureTemplate
from hmmie.features.tokenizer import GAP_DOCUMENT_BOUNDARY, Tokens, tokenize
from hmmie.features.word_features import STEM_TEMPLATE, compute_token_word_features
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import build_cuckoo_table, hash_pair, look_up_key

# Template indices, relative to the source's first. A value is 0 where there is no such term.
#: The list set of the term that contains the token.
_TERM_TEMPLATE = 0
#: The same, and whether the token is the term's first and whether it is the last.
_TERM_POSITION_TEMPLATE = 1
#: The list set of the term that starts after the token.
_NEXT_TERM_TEMPLATE = 2
#: The list set of the term that ends before the token.
_PREVIOUS_TERM_TEMPLATE = 3

_TEMPLATES = (
    FeatureTemplate("term"),
    FeatureTemplate("term_position"),
    FeatureTemplate("next_term"),
    FeatureTemplate("previous_term"),
)
_TEMPLATE_COUNT = len(_TEMPLATES)

# The layout of a value of `_TERM_POSITION_TEMPLATE`.
_LAST_TOKEN_FLAG = 1
_FIRST_TOKEN_FLAG = 2
_LIST_SET_SHIFT = 2


@dataclass(frozen=True, eq=False)
class Gazetteer:
    """The `FeatureSource` of word lists, stored as a hashed trie.

    A list set is the set of the lists that contain a term. Its id is the feature value, and 0 is the empty set.

    Attributes:
        prefix_hashes: The sorted, distinct hashes of every term and every token prefix of one, uint32.
        list_set_ids: 0 and then the list set of each of `prefix_hashes`, uint32, shape (len(prefix_hashes) + 1,).
    """

    source_name: ClassVar[str] = "gazetteer"
    word_templates = ()

    prefix_hashes: np.ndarray
    list_set_ids: np.ndarray

    def __post_init__(self) -> None:
        """Raise ValueError if the attributes are inconsistent."""
        expected_shape = (len(self.prefix_hashes) + 1,)
        if self.list_set_ids.shape != expected_shape:
            raise ValueError(f"list_set_ids has shape {self.list_set_ids.shape}; expected {expected_shape}")

    @classmethod
    def from_word_lists(cls, terms_by_list_name: Mapping[str, Iterable[str]]) -> Self:
        """Build the gazetteer of the terms in `terms_by_list_name`."""
        list_names_by_hash: dict[int, set[str]] = {}
        for list_name, terms in terms_by_list_name.items():
            tokens = tokenize(list(terms))
            stems = np.ascontiguousarray(compute_token_word_features(tokens)[:, STEM_TEMPLATE])
            prefix_hashes = _hash_prefixes(stems, tokens.gaps)
            for prefix_hash in prefix_hashes.tolist():
                list_names_by_hash.setdefault(prefix_hash, set())
            is_last_token = tokens.gaps[1:] == GAP_DOCUMENT_BOUNDARY
            for term_hash in prefix_hashes[is_last_token].tolist():
                list_names_by_hash[term_hash].add(list_name)
        sorted_hashes = sorted(list_names_by_hash)
        id_by_list_set: dict[frozenset[str], int] = {frozenset(): 0}
        list_set_ids = [
            id_by_list_set.setdefault(frozenset(list_names_by_hash[prefix_hash]), len(id_by_list_set))
            for prefix_hash in sorted_hashes
        ]
        return cls(np.array(sorted_hashes, np.uint32), np.array([0, *list_set_ids], np.uint32))

    @property
    def context_templates(self) -> tuple[FeatureTemplate, ...]:
        """The four term templates, or none if there are no terms."""
        return _TEMPLATES if len(self.prefix_hashes) > 0 else ()

    def to_payload(self) -> ModelPayload:
        """Return the arrays of the source."""
        return ModelPayload({}, {"keys": self.prefix_hashes, "membership": self.list_set_ids})

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Rebuild the source from `payload`, or raise ValueError if that is inconsistent."""
        return cls(payload.arrays["keys"], payload.arrays["membership"].astype(np.uint32))


EMPTY_GAZETTEER = Gazetteer(np.zeros(0, np.uint32), np.zeros(1, np.uint32))


class GazetteerArrays(NamedTuple):
    """A `Gazetteer` for compiled code.

    Attributes:
        hash_table: The cuckoo table from a prefix hash to its index in `list_set_ids`, uint64.
        list_set_ids: As in `Gazetteer`.
        first_template: The context template index of the source's first template.
    """

    hash_table: np.ndarray
    list_set_ids: np.ndarray
    first_template: int

    @classmethod
    def from_source(cls, gazetteer: Gazetteer, first_template: int) -> Self:
        """Build the hash table of `gazetteer`, whose context templates start at the index `first_template`."""
        return cls(build_cuckoo_table(gazetteer.prefix_hashes), gazetteer.list_set_ids, first_template)


@jit_compile
def _hash_prefixes(stems: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Return for each token the hash of the `stems` of its term up to and including it, uint32."""
    prefix_hashes = np.empty(len(stems), np.uint32)
    for token_index in range(len(stems)):
        if gaps[token_index] == GAP_DOCUMENT_BOUNDARY:
            prefix_hashes[token_index] = stems[token_index]
        else:
            prefix_hashes[token_index] = hash_pair(prefix_hashes[token_index - 1], stems[token_index])
    return prefix_hashes


@jit_compile(allocates=False, python_callable=False)
def fill_gazetteer_features(
    arrays: GazetteerArrays, tokens: Tokens, word_features: np.ndarray, context_features: np.ndarray
) -> None:
    """Fill the gazetteer's rows of `context_features` from the leftmost longest matches. An empty one has no rows."""
    if len(arrays.list_set_ids) == 1:
        return
    token_count = len(tokens.word_ids)
    rows = context_features[arrays.first_template :]
    for template_index in range(_TEMPLATE_COUNT):
        for token_index in range(token_count):
            rows[template_index, token_index] = 0
    start = 0
    while start < token_count:
        end, list_set_id = _match_longest_term(arrays, tokens, word_features, start)
        if list_set_id != 0:
            for token_index in range(start, end):
                rows[_TERM_TEMPLATE, token_index] = list_set_id
                rows[_TERM_POSITION_TEMPLATE, token_index] = list_set_id << _LIST_SET_SHIFT
            rows[_TERM_POSITION_TEMPLATE, start] |= _FIRST_TOKEN_FLAG
            rows[_TERM_POSITION_TEMPLATE, end - 1] |= _LAST_TOKEN_FLAG
            if tokens.gaps[start] != GAP_DOCUMENT_BOUNDARY:
                rows[_NEXT_TERM_TEMPLATE, start - 1] = list_set_id
            if tokens.gaps[end] != GAP_DOCUMENT_BOUNDARY:
                rows[_PREVIOUS_TERM_TEMPLATE, end] = list_set_id
        start = end


@jit_inline
def _match_longest_term(
    arrays: GazetteerArrays, tokens: Tokens, word_features: np.ndarray, start: int
) -> tuple[int, int]:
    """Return the end and the list set id of the longest term at the token `start`, or `start + 1` and 0 for none."""
    term_end = start + 1
    list_set_id = 0
    prefix_end = start + 1
    prefix_hash = word_features[tokens.word_ids[start], STEM_TEMPLATE]
    entry_index = look_up_key(arrays.hash_table, prefix_hash)
    while entry_index != 0:
        if arrays.list_set_ids[entry_index] != 0:
            term_end = prefix_end
            list_set_id = arrays.list_set_ids[entry_index]
        if tokens.gaps[prefix_end] == GAP_DOCUMENT_BOUNDARY:
            break
        prefix_hash = hash_pair(prefix_hash, word_features[tokens.word_ids[prefix_end], STEM_TEMPLATE])
        entry_index = look_up_key(arrays.hash_table, prefix_hash)
        prefix_end += 1
    return term_end, list_set_id
