"""Candidate words for a typo, by depth-first branch-and-bound search in a trie of the vocabulary."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.normalize import channel_model
from hmmie.normalize.alphabet import SEPARATOR_SYMBOL, SYMBOL_COUNT, EncodedWords, count_bits, get_symbol_bit
from hmmie.normalize.channel_model import MAX_TOKEN_LENGTH, MAX_WORD_LENGTH, Channel
from hmmie.normalize.shortlist import NO_WORD, Shortlist, insert_word

_ROOT_COUNT = MAX_WORD_LENGTH + 1
_NO_NODE = -1
_STACK_CAPACITY = 1024
_MAX_VISIT_COUNT = 3000
#: The assumed cost in nats of an insertion or deletion that a partial match has yet to make.
_PENDING_EDIT_COST = 4
#: The assumed cost of each distinct symbol that the rest of the token has and no word of a subtree has.
_MISSING_SYMBOL_COST = 3.5
_LETTER_COUNT = 26

# The columns of the edit score matrix besides the substitutions. No token contains `SEPARATOR_SYMBOL`.
_DELETION_COLUMN = SEPARATOR_SYMBOL
_REPETITION_COLUMN = SYMBOL_COUNT
_INSERTION_COLUMN = SYMBOL_COUNT + 1
_TRANSPOSITION_COLUMN = SYMBOL_COUNT + 2
_EDIT_COLUMN_COUNT = SYMBOL_COUNT + 3

#: An edit below this log probability, such as the substitution of a distant key, must be the only edit of a match.
_MIN_LIKELY_EDIT_SCORE = -6.5

# The edits that a partial match has made.
_NO_EDITS = 0
_LIKELY_EDITS = 1
_UNLIKELY_EDIT = 2

# A stack entry packs, from the high bits to the low: a node, its edits, a token index, and a length difference plus 1.
_NODE_SHIFT = 10
_EDITS_SHIFT = 8
_EDITS_MASK = 3
_TOKEN_INDEX_SHIFT = 2
_TOKEN_INDEX_MASK = 63
_LENGTH_DIFFERENCE_MASK = 3


class Trie(NamedTuple):
    """One trie for each word length: node n, up to `MAX_WORD_LENGTH`, is the root of the words of n letters.

    The children of a node are consecutive, in descending order of `best_log_priors`. Arrays have shape
    (node_count + 1,).

    Attributes:
        symbols: Uint8. The symbol on the edge to each node.
        child_offsets: Int32. The children of node n are `child_offsets[n]` up to `child_offsets[n + 1]`.
        best_word_ids: Int32. The most probable word in the subtree of each node.
        best_log_priors: Float32. The log probability of that word.
        symbol_sets: Uint64. The symbols on the edge to each node and in its subtree, as a bit mask.
    """

    symbols: np.ndarray
    child_offsets: np.ndarray
    best_word_ids: np.ndarray
    best_log_priors: np.ndarray
    symbol_sets: np.ndarray


class SearchStack(NamedTuple):
    """The partial matches of a search. Each thread needs its own.

    Attributes:
        entries: Int64. The packed state of each match.
        log_scores: Float32. The log probability of its edits.
        suffix_symbol_sets: Uint64. The symbols of the token from each index on, as a bit mask.
    """

    entries: np.ndarray
    log_scores: np.ndarray
    suffix_symbol_sets: np.ndarray


class _Match(NamedTuple):
    """A prefix of a word that is aligned with a prefix of the token.

    Attributes:
        node: The trie node of the prefix of the word.
        edits: `_NO_EDITS`, `_LIKELY_EDITS` or `_UNLIKELY_EDIT`.
        token_index: The length of the prefix of the token.
        length_difference: 1 if the match has yet to delete a letter, -1 if it has yet to insert one, and otherwise 0.
    """

    node: int
    edits: int
    token_index: int
    length_difference: int


class _TrieWorkspace(NamedTuple):
    """The state of trie construction.

    Attributes:
        word_ids: The indexed words. Those in the subtree of a node are consecutive, in descending order of prior.
        scratch_word_ids: A buffer of the same size, for counting sort.
        node_starts: The index in `word_ids` of the first word of each node.
        node_ends: The index after its last word.
        node_depths: The number of letters on the path to each node.
        symbol_counts: Shape (SYMBOL_COUNT,). The histogram of the counting sort.
        symbol_offsets: Shape (SYMBOL_COUNT,). The write positions of the counting sort.
    """

    word_ids: np.ndarray
    scratch_word_ids: np.ndarray
    node_starts: np.ndarray
    node_ends: np.ndarray
    node_depths: np.ndarray
    symbol_counts: np.ndarray
    symbol_offsets: np.ndarray


def build_trie(words: EncodedWords, log_priors: np.ndarray, word_ids: np.ndarray) -> Trie:
    """Index the `words` that `word_ids` selects, which must have at most `MAX_WORD_LENGTH` letters."""
    capacity = len(words.symbols) + _ROOT_COUNT + 1
    trie = Trie(
        symbols=np.zeros(capacity, np.uint8),
        child_offsets=np.zeros(capacity, np.int32),
        best_word_ids=np.zeros(capacity, np.int32),
        best_log_priors=np.zeros(capacity, np.float32),
        symbol_sets=np.zeros(capacity, np.uint64),
    )
    lengths = np.diff(words.offsets)[word_ids] - 1
    workspace = _TrieWorkspace(
        word_ids=word_ids[np.lexsort((-log_priors[word_ids], lengths))],
        scratch_word_ids=np.empty_like(word_ids),
        node_starts=np.zeros(capacity, np.int32),
        node_ends=np.zeros(capacity, np.int32),
        node_depths=np.zeros(capacity, np.int32),
        symbol_counts=np.zeros(SYMBOL_COUNT, np.int64),
        symbol_offsets=np.zeros(SYMBOL_COUNT, np.int64),
    )
    length_offsets = np.sort(lengths).searchsorted(np.arange(_ROOT_COUNT + 1))
    workspace.node_starts[:_ROOT_COUNT] = length_offsets[:-1]
    workspace.node_ends[:_ROOT_COUNT] = length_offsets[1:]
    node_count = _fill_trie(words, log_priors, workspace, trie)
    return Trie(*(array[: node_count + 1].copy() for array in trie))


def compute_edit_scores(channel: Channel) -> np.ndarray:
    """Return the float32 log probabilities of single edits, with a row for each letter.

    The first `SYMBOL_COUNT` columns are substitutions, apart from `_DELETION_COLUMN`.
    """
    probabilities = np.zeros((SYMBOL_COUNT, _EDIT_COLUMN_COUNT), np.float32)
    probabilities[:, :SYMBOL_COUNT] = channel.emissions[:SYMBOL_COUNT]
    probabilities[:, _DELETION_COLUMN] = channel.deletions[:, channel_model.MEDIAL_POSITION]
    probabilities[:, _REPETITION_COLUMN] = channel.rates[channel_model.REPETITION_RATE]
    probabilities[:, _INSERTION_COLUMN] = channel.rates[channel_model.INSERTION_RATE] / _LETTER_COUNT
    probabilities[:, _TRANSPOSITION_COLUMN] = channel.rates[channel_model.TRANSPOSITION_RATE]
    return np.log(probabilities)


def allocate_search_stack() -> SearchStack:
    """Return an uninitialized stack for `search_trie`."""
    return SearchStack(
        np.empty(_STACK_CAPACITY, np.int64),
        np.empty(_STACK_CAPACITY, np.float32),
        np.empty(MAX_TOKEN_LENGTH + 2, np.uint64),
    )


@jit_inline
def find_word(trie: Trie, prefix: np.ndarray, suffix: np.ndarray) -> int:
    """Return the indexed word whose symbols are `prefix` followed by `suffix`, or `NO_WORD`."""
    length = len(prefix) + len(suffix)
    if not 0 < length <= MAX_WORD_LENGTH:
        return NO_WORD
    node = length
    for index in range(length):
        symbol = prefix[index] if index < len(prefix) else suffix[index - len(prefix)]
        children_end = trie.child_offsets[node + 1]
        node = trie.child_offsets[node]
        while node < children_end and trie.symbols[node] != symbol:
            node += 1
        if node == children_end:
            return NO_WORD
    return trie.best_word_ids[node]


@jit_compile(allocates=False)
def search_trie(
    trie: Trie,
    edit_scores: np.ndarray,
    token: np.ndarray,
    min_log_score: float,
    beam_width: float,
    stack: SearchStack,
    shortlist: Shortlist,
) -> None:
    """Find words that give `token` by substitutions, transpositions and at most one insertion or deletion.

    The score of a word is its log prior plus the log probabilities of the edits.

    Args:
        trie: The vocabulary.
        edit_scores: The result of `compute_edit_scores`.
        token: The symbols of the noisy token, at most `MAX_TOKEN_LENGTH`.
        min_log_score: The score in nats that a word must exceed.
        beam_width: Matches that score this many nats below the best word are pruned.
        stack: Scratch memory.
        shortlist: Receives the words.
    """
    stack.suffix_symbol_sets[len(token) + 1] = 0
    stack.suffix_symbol_sets[len(token)] = 0
    has_repetition = False
    for index in range(len(token) - 1, -1, -1):
        stack.suffix_symbol_sets[index] = stack.suffix_symbol_sets[index + 1] | get_symbol_bit(token[index])
        has_repetition |= index > 0 and token[index - 1] == token[index]
    stack_size = 0
    # Words of the same length are pushed last, so that they are searched first.
    for length_difference in (-1, 1, 0):
        root = len(token) + length_difference
        if 0 < root <= MAX_WORD_LENGTH:
            stack_size = _push_match(stack, stack_size, _Match(root, _NO_EDITS, 0, length_difference), 0.0)
    for _ in range(_MAX_VISIT_COUNT):
        if stack_size == 0:
            break
        stack_size -= 1
        match = _unpack_entry(stack.entries[stack_size])
        log_score = stack.log_scores[stack_size]
        if match.token_index < len(token) or match.length_difference != 0:
            stack_size = _expand_match(trie, edit_scores, token, has_repetition, min_log_score, stack, stack_size)
        elif log_score + trie.best_log_priors[match.node] > min_log_score:
            insert_word(shortlist, trie.best_word_ids[match.node], log_score + trie.best_log_priors[match.node])
            min_log_score = max(min_log_score, shortlist.log_scores[0] - beam_width, shortlist.log_scores[-1])


@jit_compile(inline=True, allocates=False, python_callable=False)
def _expand_match(
    trie: Trie,
    edit_scores: np.ndarray,
    token: np.ndarray,
    has_repetition: bool,
    min_log_score: float,
    stack: SearchStack,
    stack_size: int,
) -> int:
    """Push the extensions of the match that was just popped, which is at `stack_size`. Return the new stack size."""
    node, edits, token_index, length_difference = _unpack_entry(stack.entries[stack_size])
    log_score = stack.log_scores[stack_size]
    symbol = token[token_index] if token_index < len(token) else np.uint8(SEPARATOR_SYMBOL)
    min_log_prior = min_log_score - log_score + (_PENDING_EDIT_COST if length_difference != 0 else 0)
    remaining_symbols = stack.suffix_symbol_sets[token_index + 1]
    min_edit_score = -np.inf if edits == _NO_EDITS and length_difference == 0 else _MIN_LIKELY_EDIT_SCORE
    # Without a repeated letter, the pending insertion is an unlikely edit.
    if edits == _UNLIKELY_EDIT or (length_difference < 0 and not has_repetition):
        min_edit_score = 0.0
    if length_difference < 0:
        is_repetition = token_index > 0 and token[token_index - 1] == symbol
        insertion_score = edit_scores[symbol, _REPETITION_COLUMN if is_repetition else _INSERTION_COLUMN]
        if is_repetition or edits == _NO_EDITS:
            extension = _Match(node, _classify_edit(insertion_score), token_index + 1, 0)
            stack_size = _push_match(stack, stack_size, extension, log_score + insertion_score)
    matching_child = _NO_NODE
    for child in range(trie.child_offsets[node], trie.child_offsets[node + 1]):
        # An unsigned index avoids Numba's check for negative indices.
        letter = trie.symbols[np.uint64(child)]
        margin = trie.best_log_priors[np.uint64(child)] - min_log_prior
        if margin < 0:
            break
        missing_symbols = remaining_symbols & ~trie.symbol_sets[np.uint64(child)]
        if length_difference < 0:
            # The pending insertion explains one of them.
            missing_symbols &= missing_symbols - np.uint64(1)
        margin -= _MISSING_SYMBOL_COST * count_bits(missing_symbols)
        if margin < 0 or (missing_symbols and edits == _UNLIKELY_EDIT):
            continue
        min_child_score = max(min_edit_score, -margin)
        if letter == symbol:
            matching_child = child
        elif edit_scores[letter, symbol] > min_child_score and symbol != SEPARATOR_SYMBOL:
            extension = _Match(child, _classify_edit(edit_scores[letter, symbol]), token_index + 1, length_difference)
            stack_size = _push_match(stack, stack_size, extension, log_score + edit_scores[letter, symbol])
        if length_difference > 0 and edit_scores[letter, _DELETION_COLUMN] + margin + _PENDING_EDIT_COST > 0:
            extension = _Match(child, _LIKELY_EDITS, token_index, 0)
            stack_size = _push_match(stack, stack_size, extension, log_score + edit_scores[letter, _DELETION_COLUMN])
        is_transposed = token_index + 1 < len(token) and letter == token[token_index + 1]
        if is_transposed and edit_scores[letter, _TRANSPOSITION_COLUMN] > min_child_score:
            child_score = log_score + edit_scores[letter, _TRANSPOSITION_COLUMN]
            for grandchild in range(trie.child_offsets[child], trie.child_offsets[child + 1]):
                if trie.symbols[grandchild] == symbol:
                    extension = _Match(grandchild, _LIKELY_EDITS, token_index + 2, length_difference)
                    stack_size = _push_match(stack, stack_size, extension, child_score)
    # The exact match is pushed last, so that it is searched first.
    if matching_child != _NO_NODE:
        extension = _Match(matching_child, edits, token_index + 1, length_difference)
        stack_size = _push_match(stack, stack_size, extension, log_score + edit_scores[symbol, symbol])
    return stack_size


@jit_inline
def _classify_edit(edit_score: float) -> int:
    """Return the edits of a match after an edit with the log probability `edit_score`."""
    return _LIKELY_EDITS if edit_score > _MIN_LIKELY_EDIT_SCORE else _UNLIKELY_EDIT


@jit_inline
def _push_match(stack: SearchStack, stack_size: int, match: _Match, log_score: float) -> int:
    """Push a partial match and return the new stack size. If `stack` is full, the match is discarded."""
    entry = (match.node << _NODE_SHIFT) | (match.edits << _EDITS_SHIFT)
    entry |= (match.token_index << _TOKEN_INDEX_SHIFT) | (match.length_difference + 1)
    stack.entries[np.uint64(stack_size)] = entry
    stack.log_scores[np.uint64(stack_size)] = log_score
    return min(stack_size + 1, _STACK_CAPACITY - 1)


@jit_inline
def _unpack_entry(entry: int) -> _Match:
    """Return the match of a stack entry."""
    edits = (entry >> _EDITS_SHIFT) & _EDITS_MASK
    token_index = (entry >> _TOKEN_INDEX_SHIFT) & _TOKEN_INDEX_MASK
    return _Match(entry >> _NODE_SHIFT, edits, token_index, (entry & _LENGTH_DIFFERENCE_MASK) - 1)


@jit_compile(allocates=False)
def _fill_trie(words: EncodedWords, log_priors: np.ndarray, workspace: _TrieWorkspace, trie: Trie) -> int:
    """Create the nodes of `trie` in breadth-first order, and return their count."""
    node = 0
    node_count = _ROOT_COUNT
    while node < node_count:
        trie.child_offsets[node] = node_count
        for index in range(workspace.node_starts[node], workspace.node_ends[node]):
            word_id = workspace.word_ids[index]
            workspace.scratch_word_ids[index] = word_id
            symbol = words.symbols[words.offsets[word_id] + workspace.node_depths[node]]
            if symbol != SEPARATOR_SYMBOL and workspace.symbol_counts[symbol] == 0:
                trie.symbols[node_count] = symbol
                trie.best_word_ids[node_count] = word_id
                trie.best_log_priors[node_count] = log_priors[word_id]
                node_count += 1
            workspace.symbol_counts[symbol] += 1
        if node_count > trie.child_offsets[node]:
            _partition_words(words, trie, node, node_count, workspace)
        node += 1
    trie.child_offsets[node_count] = node_count
    for node in range(node_count - 1, -1, -1):
        trie.symbol_sets[node] = get_symbol_bit(trie.symbols[node])
        for child in range(trie.child_offsets[node], trie.child_offsets[node + 1]):
            trie.symbol_sets[node] |= trie.symbol_sets[child]
    return node_count


@jit_inline
def _partition_words(words: EncodedWords, trie: Trie, node: int, node_count: int, workspace: _TrieWorkspace) -> None:
    """Distribute the words of `node` to its children, which are the last nodes, by a stable counting sort."""
    depth = workspace.node_depths[node]
    start = workspace.node_starts[node]
    for child in range(trie.child_offsets[node], node_count):
        symbol = trie.symbols[child]
        workspace.symbol_offsets[symbol] = start
        workspace.node_starts[child] = start
        start += workspace.symbol_counts[symbol]
        workspace.node_ends[child] = start
        workspace.node_depths[child] = depth + 1
        workspace.symbol_counts[symbol] = 0
    for index in range(workspace.node_starts[node], workspace.node_ends[node]):
        word_id = workspace.scratch_word_ids[index]
        symbol = words.symbols[words.offsets[word_id] + depth]
        workspace.word_ids[workspace.symbol_offsets[symbol]] = word_id
        workspace.symbol_offsets[symbol] += 1
