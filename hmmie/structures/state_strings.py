"""State strings, the notation for the states of one role, and the finite automaton that they define.

A state string such as "first middle* last" lists terms in order. A term is a state name with an optional quantifier,
as in a regular expression: `x?` may be skipped, `x+` may repeat, and `x*` may do both.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

STATE_STRING_PATTERN = re.compile(r"\s*[\w-]+[*+?]?(\s+[\w-]+[*+?]?)*\s*")


def get_state_name(term: str) -> str:
    """Return `term` without its quantifier."""
    return term.rstrip("*+?")


def get_quantifier(term: str) -> str:
    """Return the quantifier of `term`, or "" if it has none."""
    return term.removeprefix(get_state_name(term))


def is_repeatable(term: str) -> bool:
    """Return whether the state of `term` has a self-loop."""
    return term.endswith(("*", "+"))


def is_optional(term: str) -> bool:
    """Return whether a path may skip the state of `term`."""
    return term.endswith(("*", "?"))


class RoleAutomaton(NamedTuple):
    """The automaton of alternative state strings (Glushkov's construction, with equally named states merged).

    Each list is free of duplicates and in order of first occurrence, which determines the node order of a model.

    Attributes:
        states: The names of all states.
        initial_states: The states in which a path may start.
        transitions: The (source, target) pairs of state names.
        final_states: The states in which a path may end.
    """

    states: list[str]
    initial_states: list[str]
    transitions: list[tuple[str, str]]
    final_states: list[str]

    @classmethod
    def from_state_strings(cls, state_strings: Iterable[str]) -> RoleAutomaton:
        """Build the automaton that accepts the paths of any of `state_strings`."""
        states = []
        initial_states = []
        transitions: list[tuple[str, str]] = []
        final_states = []
        for state_string in state_strings:
            can_be_initial = True
            predecessors: list[str] = []
            for term in state_string.split():
                state = get_state_name(term)
                states.append(state)
                if can_be_initial:
                    initial_states.append(state)
                transitions += [(predecessor, state) for predecessor in predecessors]
                if is_repeatable(term):
                    transitions.append((state, state))
                if is_optional(term):
                    predecessors.append(state)
                else:
                    predecessors = [state]
                    can_be_initial = False
            final_states += predecessors
        return cls(
            _deduplicate(states), _deduplicate(initial_states), _deduplicate(transitions), _deduplicate(final_states)
        )

    def accepts_length(self, length: int) -> bool:
        """Return whether a path from an initial to a final state has exactly `length` states."""
        current_states = set(self.initial_states)
        for _ in range(length - 1):
            current_states = {target for source, target in self.transitions if source in current_states}
        return not current_states.isdisjoint(self.final_states)


def _deduplicate[Item](items: Iterable[Item]) -> list[Item]:
    """Return the distinct `items` in order of first occurrence."""
    return list(dict.fromkeys(items))
