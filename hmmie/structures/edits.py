"""Edits of the state strings of one role. Each returns a new list, or its input if the edit does not apply."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hmmie.structures.state_strings import RoleAutomaton, get_quantifier, get_state_name, is_optional, is_repeatable
from hmmie.structures.topology import ROLES

#: The state strings of one role, each split into its terms.
type TermLists = list[list[str]]
#: Returns an unused state name that is derived from the name that it receives.
type NameAllocator = Callable[[str], str]


class RoleEdit(NamedTuple):
    """An edit of a field's topology.

    Attributes:
        role: The role whose state strings are edited.
        function: Returns the edited state strings.
    """

    role: str
    function: Callable[[TermLists, NameAllocator], TermLists]


def build_automaton(strings: TermLists) -> RoleAutomaton:
    """Return the automaton of `strings`."""
    return RoleAutomaton.from_state_strings(map(" ".join, strings))


def _add_string(strings: TermLists, allocate_name: NameAllocator, quantifier: str = "") -> TermLists:
    """Append a string of one new state with `quantifier`."""
    return [*strings, [allocate_name("other") + quantifier]]


def _remove_string(strings: TermLists, allocate_name: NameAllocator) -> TermLists:
    """Remove the last string."""
    return strings[:-1]


def _prepend_state(strings: TermLists, allocate_name: NameAllocator, quantifier: str = "") -> TermLists:
    """Insert a new state with `quantifier` at the start of the last string, unless that starts with a self-loop."""
    if not strings or is_repeatable(strings[-1][0]):
        return strings
    return [*strings[:-1], [allocate_name("earlier") + quantifier, *strings[-1]]]


def _append_state(strings: TermLists, allocate_name: NameAllocator, quantifier: str = "") -> TermLists:
    """Insert a new state with `quantifier` at the end of the last string, unless that ends with a self-loop."""
    if not strings or is_repeatable(strings[-1][-1]):
        return strings
    return [*strings[:-1], [*strings[-1], allocate_name("later") + quantifier]]


def _remove_state(strings: TermLists, allocate_name: NameAllocator, term_index: int) -> TermLists:
    """Remove the term at `term_index` from the last string, and the string itself if that leaves it empty."""
    if not strings or len(strings[-1]) == 1:
        return strings[:-1]
    terms = list(strings[-1])
    del terms[term_index]
    return [*strings[:-1], terms]


def _split_state(strings: TermLists, allocate_name: NameAllocator, term_index: int) -> TermLists:
    """Append a copy of the last string in which the term at `term_index` has a new state."""
    if not strings:
        return strings
    terms = list(strings[-1])
    terms[term_index] = allocate_name(get_state_name(terms[term_index])) + get_quantifier(terms[term_index])
    return [*strings, terms]


def _merge_all_states(strings: TermLists, allocate_name: NameAllocator) -> TermLists:
    """Replace all strings with a single state that has a self-loop."""
    return [["value+"]]


def _merge_last_two_states(strings: TermLists, allocate_name: NameAllocator) -> TermLists:
    """Merge the last two states, in order of first occurrence, and remove strings that become duplicates."""
    state_names = build_automaton(strings).states[-2:]
    merged_strings: TermLists = []
    for terms in strings:
        renamed_terms = [
            state_names[0] + get_quantifier(term) if get_state_name(term) == state_names[-1] else term for term in terms
        ]
        merged_terms = _collapse_adjacent_terms(renamed_terms)
        if merged_terms not in merged_strings:
            merged_strings.append(merged_terms)
    return merged_strings


def _collapse_adjacent_terms(terms: list[str]) -> list[str]:
    """Replace each run of terms of the same state with one term that has a self-loop."""
    collapsed_terms: list[str] = []
    for term in terms:
        if collapsed_terms and get_state_name(collapsed_terms[-1]) == get_state_name(term):
            quantifier = "*" if is_optional(collapsed_terms[-1]) and is_optional(term) else "+"
            collapsed_terms[-1] = get_state_name(term) + quantifier
        else:
            collapsed_terms.append(term)
    return collapsed_terms


def _unroll_loop_start(strings: TermLists, allocate_name: NameAllocator) -> TermLists:
    """Give the first iteration of the last string's first self-loop a new state.

    If the loop was optional, a string without it is added, so the accepted lengths do not change.
    """
    *other_strings, terms = strings
    loop_index = next((index for index, term in enumerate(terms) if is_repeatable(term)), None)
    if loop_index is None:
        return strings
    leading_terms = terms[:loop_index]
    trailing_terms = terms[loop_index + 1 :]
    if is_optional(terms[loop_index]) and len(terms) > 1:
        other_strings.append(leading_terms + trailing_terms)
    new_state = allocate_name("next" if leading_terms else "first")
    optional_loop = get_state_name(terms[loop_index]) + "*"
    return [*other_strings, [*leading_terms, new_state, optional_loop, *trailing_terms]]


def _unroll_loop_end(strings: TermLists, allocate_name: NameAllocator) -> TermLists:
    """Append a new state to the last string if that ends with a self-loop, and keep one-token values possible."""
    *other_strings, terms = strings
    if not is_repeatable(terms[-1]):
        return strings
    unrolled_strings = [*other_strings, [*terms, allocate_name("last")]]
    if build_automaton(unrolled_strings).accepts_length(1):
        return unrolled_strings
    return [[allocate_name("only")], *unrolled_strings]


def _unroll_both_loop_ends(strings: TermLists, allocate_name: NameAllocator) -> TermLists:
    """Apply `_unroll_loop_end` and then `_unroll_loop_start`."""
    return _unroll_loop_start(_unroll_loop_end(strings, allocate_name), allocate_name)


#: The edits by move name, in order of priority. Model files and reports show these names.
EDITS = {
    "merge all target states": RoleEdit("target", _merge_all_states),
    "remove a suffix": RoleEdit("suffix", _remove_string),
    "remove a prefix": RoleEdit("prefix", _remove_string),
    "lengthen the suffix with a loop": RoleEdit("suffix", partial(_append_state, quantifier="*")),
    "lengthen both ends of the target": RoleEdit("target", _unroll_both_loop_ends),
    "lengthen the prefix with a loop": RoleEdit("prefix", partial(_prepend_state, quantifier="*")),
    "lengthen the prefix": RoleEdit("prefix", _prepend_state),
    "lengthen the target's start": RoleEdit("target", _unroll_loop_start),
    "lengthen the suffix": RoleEdit("suffix", _append_state),
    "lengthen the target's end": RoleEdit("target", _unroll_loop_end),
    "add a target": RoleEdit("target", partial(_add_string, quantifier="+")),
    "add a prefix": RoleEdit("prefix", _add_string),
    "add a suffix": RoleEdit("suffix", _add_string),
    "split the target": RoleEdit("target", partial(_split_state, term_index=0)),
    "split the prefix": RoleEdit("prefix", partial(_split_state, term_index=0)),
    "split the suffix": RoleEdit("suffix", partial(_split_state, term_index=-1)),
    "shorten the prefix": RoleEdit("prefix", partial(_remove_state, term_index=0)),
    "shorten the suffix": RoleEdit("suffix", partial(_remove_state, term_index=-1)),
    "shorten the target": RoleEdit("target", partial(_remove_state, term_index=-1)),
    "remove a target": RoleEdit("target", _remove_string),
    **{f"merge two {role} states": RoleEdit(role, _merge_last_two_states) for role in ROLES},
}
