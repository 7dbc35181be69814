"""The move generator of the search for an extractor's topology.

A move edits the states or the features of the tagger. An edit of states is first applied to all fields at once. The
objective function is a sum over fields, so that one trial shows which fields the edit improves. A later trial then
combines the best topology of each field.
"""

import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from hmmie.structures.edits import EDITS, build_automaton
from hmmie.structures.feature_moves import LOWER_WEIGHT_MOVE, list_feature_neighbours
from hmmie.structures.hill_climbing import Trial
from hmmie.structures.tagger_features import BAUM_WELCH, GRADIENT
from hmmie.structures.topology import MAX_STATES_PER_ROLE, ROLES, FieldTopology, Topology

#: A trial whose details are each field's contribution to the score, shape (field_count,).
type TopologyTrial = Trial[Topology, np.ndarray]

_MAX_BACKGROUND_STATE_COUNT = 4
#: The moves that most often gain under each training method. They are tried before all others, in this order.
_PRIORITY_MOVES = frozendict(
    {
        GRADIENT: (
            "merge all target states",
            "remove a suffix",
            "remove a prefix",
            "set the context width to 1",
            "leave out geometry",
            "leave out word_lists",
            "leave out line",
            "lengthen the suffix",
            "leave out repetition",
        ),
        BAUM_WELCH: (
            LOWER_WEIGHT_MOVE,
            "halve the emission weight",
            "add nearest_words",
            "add geometry",
            "add word_lists",
            "add position",
            "add bigrams",
            "add word_classes",
            "set the context width to 2",
            "add a background state",
            "remove a prefix",
            "merge all target states",
            "add line",
            "lengthen both ends of the target",
        ),
    }
)
#: The search stops after this many consecutive rejected trials. Few moves gain under gradient training.
_MAX_REJECTED_TRIALS = frozendict({GRADIENT: 8, BAUM_WELCH: 12})
#: The value lengths, in tokens, that every topology must accept in addition to those of the training labels.
_REQUIRED_LENGTHS = frozenset(range(1, 13))


@dataclass(frozen=True)
class TopologyMoves:
    """The `moves` argument of `climb` for topologies.

    Attributes:
        label_lengths: The lengths in tokens of the training labels, by field name in field order.
        min_gains: For each field, the score gain that can be told from noise, shape (field_count,).
        method: The training method, whose features the moves edit.
        source_names: The feature sources that the moves may add or remove.
    """

    label_lengths: Mapping[str, set[int]]
    min_gains: np.ndarray
    method: str = GRADIENT
    source_names: Sequence[str] = ()

    def __call__(self, trials: Sequence[TopologyTrial], best_index: int) -> Iterator[tuple[str, Topology]]:
        """Yield the combination of the best field topologies and then all moves, or nothing to stop the search.

        The moves that `_list_promising_moves` returns come first, and then the least often tried.
        """
        if len(trials) - 1 - best_index >= _MAX_REJECTED_TRIALS[self.method]:
            return
        combination = self._combine_best_fields(trials, best_index)
        if combination is not None:
            yield combination
        neighbours = self._list_neighbours(trials[best_index].structure)
        trial_counts = Counter(trial.move for trial in trials)
        remaining_moves = sorted([*_PRIORITY_MOVES[self.method], *neighbours], key=trial_counts.__getitem__)
        for move in dict.fromkeys([*self._list_promising_moves(trials, best_index), *remaining_moves]):
            if move in neighbours:
                yield move, neighbours[move]

    def apply_edit(self, topology: Topology, move: str) -> Topology:
        """Return `topology` with the edit `EDITS[move]` applied to each field for which the result is valid."""
        default = _edit_field(topology.default, move, set())
        fields = {
            name: _edit_field(topology.get_field_topology(name), move, lengths)
            for name, lengths in self.label_lengths.items()
        }
        return replace(topology, default=default, fields={}).replace_fields(fields)

    def _list_promising_moves(self, trials: Sequence[TopologyTrial], best_index: int) -> list[str]:
        """Return the moves whose last trial gained over its parent but lost to another move, by descending gain.

        A change of features also changes the best emission weight, so a lower one is then tried first.
        """
        last_trials = {trial.move: trial for trial in trials[1:]}
        gains = {
            move: trial.score - trials[trial.parent_index].score
            for move, trial in last_trials.items()
            if not trial.is_accepted
        }
        min_gain = np.linalg.norm(self.min_gains)
        moves = sorted((move for move in gains if gains[move] > min_gain), key=gains.__getitem__, reverse=True)
        best_trial = trials[best_index]
        if best_index > 0 and best_trial.structure.features != trials[best_trial.parent_index].structure.features:
            return [LOWER_WEIGHT_MOVE, *moves]
        return moves

    def _list_neighbours(self, topology: Topology) -> dict[str, Topology]:
        """Return the result of each move on `topology` by move name, in order of priority."""
        neighbours = {move: self.apply_edit(topology, move) for move in EDITS}
        state_count = topology.background_state_count
        if state_count < _MAX_BACKGROUND_STATE_COUNT:
            neighbours["add a background state"] = replace(topology, background_state_count=state_count + 1)
        if 1 <= state_count - 1 <= _MAX_BACKGROUND_STATE_COUNT:
            neighbours["remove a background state"] = replace(topology, background_state_count=state_count - 1)
        features = topology.get_features(self.method)
        for move, edited_features in list_feature_neighbours(self.method, features, self.source_names).items():
            neighbours[move] = topology.replace_features(self.method, edited_features)
        return neighbours

    def _combine_best_fields(self, trials: Sequence[TopologyTrial], best_index: int) -> tuple[str, Topology] | None:
        """Return the move that gives each field its highest-scoring topology, or None if no field gains enough."""
        best_trial = trials[best_index]
        topology = best_trial.structure
        comparable_indices = [
            trial_index
            for trial_index, trial in enumerate(trials)
            if trial.structure.background_state_count == topology.background_state_count
            and trial.structure.features == topology.features
        ]
        replacements = {}
        descriptions = []
        for field_index, name in enumerate(self.label_lengths):
            top_index = max(comparable_indices, key=lambda trial_index: trials[trial_index].details[field_index])
            gain = trials[top_index].details[field_index] - best_trial.details[field_index]
            field_topology = trials[top_index].structure.get_field_topology(name)
            if gain > self.min_gains[field_index] and field_topology != topology.get_field_topology(name):
                replacements[name] = field_topology
                descriptions.append(f"{name} as in trial {top_index}")
        if not replacements:
            return None
        return f"take {', '.join(descriptions)}", topology.replace_fields(replacements)


def _edit_field(field_topology: FieldTopology, move: str, label_lengths: Set[int]) -> FieldTopology:
    """Return `field_topology` after the edit `EDITS[move]`, or unchanged if the result is invalid.

    A result is invalid if it has too many states, or no path for one of `label_lengths` or `_REQUIRED_LENGTHS`.
    """
    used_names = {state for role in ROLES for state in field_topology.build_automaton(role).states}

    def allocate_name(base_name: str) -> str:
        """Reserve the first unused name of the sequence "stem", "stem2", "stem3" and so on."""
        stem = base_name.rstrip(string.digits)
        name = stem
        suffix = 2
        while name in used_names:
            name = f"{stem}{suffix}"
            suffix += 1
        used_names.add(name)
        return name

    edit = EDITS[move]
    term_lists = [state_string.split() for state_string in field_topology.get_state_strings(edit.role)]
    edited_term_lists = edit.function(term_lists, allocate_name)
    if sum(map(len, edited_term_lists)) > MAX_STATES_PER_ROLE:
        return field_topology
    if edit.role == "target":
        automaton = build_automaton(edited_term_lists)
        if not all(map(automaton.accepts_length, _REQUIRED_LENGTHS | label_lengths)):
            return field_topology
    return field_topology.replace_roles({edit.role: tuple(map(" ".join, edited_term_lists))})
