"""State diagrams of extractors, topologies, HMMs and a normalizer's word models."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain, pairwise, product

import numpy as np

from hmmie.core.errors import InputError
from hmmie.evaluation.training_summary import StateSummary, TrainingSummary
from hmmie.extractor import Extractor
from hmmie.hmm import HMM
from hmmie.inference.single import trellis
from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.normalize import Normalizer
from hmmie.records.item_loop import describe_groups
from hmmie.report.colors import compute_fill_color
from hmmie.report.graphviz import Diagram
from hmmie.report.loading import Model
from hmmie.report.tagger_features import describe_extractor_features, describe_features
from hmmie.structures import Topology
from hmmie.structures.single_value import AT_MOST_ONCE, SingleValueTopology
from hmmie.structures.topology import ROLES

#: Transitions of this probability or less are omitted.
_MIN_TRANSITION_PROBABILITY = 0.04
_MIN_WORD_TRANSITION_PROBABILITY = 0.02
_MIN_EMISSION_PROBABILITY = 0.005
#: States that emit fewer expected tokens of the training text are omitted.
_MIN_STATE_TOKEN_COUNT = 0.5
_MAX_HMM_STATE_COUNT = 60
_MAX_SYMBOLS_PER_STATE = 4
_MAX_SUCCESSOR_COUNT = 3
_WORDS_PER_LINE = 3

_LIGHTNESS_BY_ROLE = frozendict(prefix=0.93, target=0.8, suffix=0.93, background=0.93)
_STATE_LIGHTNESS = 0.88
_CLUSTER_LIGHTNESS = 0.975
_BACKGROUND_STATE_COLOR = "#dde2e7"
_BACKGROUND_CLUSTER_COLOR = "#f5f6f8"
#: The index of a kind selects its hue.
_WORD_STATE_KINDS = ("letter", "sound", "extra", "swap")


def draw_model(model: Model, word: str | None = None) -> str:
    """Return the SVG diagram of `model` or, if it is or has a normalizer, of the channel model of `word`."""
    if isinstance(model, Topology):
        return _draw_topology(model)
    if isinstance(model, HMM):
        return _draw_hmm(model)
    if isinstance(model, Extractor) and not word:
        return draw_extractor(model)
    normalizer = model.normalizer if isinstance(model, Extractor) else model
    if normalizer is None:
        raise InputError(f"word is {word!r}, but the extractor has no normalizer; omit --word or give a normalizer")
    if not word:
        raise InputError("word is missing, and a normalizer has one diagram per word; give --word")
    return _draw_word_model(normalizer, word)


def draw_extractor(extractor: Extractor) -> str:
    """Return the SVG diagram of the states of `extractor`, with a cluster for each field and one for the background.

    Edges between clusters would be unreadable, so each cluster has an exit node that lists its successors.
    """
    builder = _ExtractorDiagramBuilder(extractor.training_summary, extractor.span_model.field_names)
    # Graphviz stacks clusters from the bottom up.
    for field_index, field_name in reversed(list(enumerate(extractor.span_model.field_names))):
        single_value = extractor.topology.get_field_topology(field_name).single_value
        if single_value is None:
            builder.add_field_cluster(field_name)
        else:
            _add_single_value_cluster(builder.diagram, single_value, field_name, field_index)
    if extractor.span_model.repeating is not None:
        builder.add_field_cluster(None)
        builder.diagram.add_text_node("features", "features", describe_extractor_features(extractor))
    builder.add_internal_edges()
    _add_group_loops(builder.diagram, describe_groups(extractor.fields), extractor.span_model.field_names)
    return builder.diagram.render_svg()


class _ExtractorDiagramBuilder:
    """Builds the diagram of an extractor. A node's key is its state index, and a `field_name` of None is background.

    Attributes:
        diagram: The diagram under construction.
    """

    def __init__(self, summary: TrainingSummary, field_names: Sequence[str]) -> None:
        """Sum the expected transition counts of `summary`."""
        self.diagram = Diagram()
        self._states = summary.states
        self._transitions = summary.transitions
        self._field_names = field_names
        self._drawn_states: set[int] = set()
        #: For each state, the count of all its transitions.
        self._outgoing_counts = [0.0] * len(summary.states)
        #: For each state, the count of its transitions into other clusters.
        self._exit_counts = [0.0] * len(summary.states)
        #: For each cluster, the count of its transitions into each other cluster, by title.
        self._successor_counts: dict[str | None, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for source, target, expected_count in summary.transitions:
            self._outgoing_counts[source] += expected_count
            source_field = summary.states[source].field_name
            target_field = summary.states[target].field_name
            if source_field != target_field:
                self._exit_counts[source] += expected_count
                self._successor_counts[source_field][target_field or "background"] += expected_count

    def add_field_cluster(self, field_name: str | None) -> None:
        """Add the states of `field_name`, its exit node and the cluster that encloses them."""
        state_indices = [
            state_index
            for state_index, state in enumerate(self._states)
            if state.field_name == field_name and state.token_count >= _MIN_STATE_TOKEN_COUNT
        ]
        self._drawn_states.update(state_indices)
        for state_index in state_indices:
            state = self._states[state_index]
            fill_color = self._choose_color(field_name, _LIGHTNESS_BY_ROLE[state.role], _BACKGROUND_STATE_COLOR)
            self.diagram.add_node(state_index, state.name, _describe_state(state), fill_color)
        node_keys: list[Hashable] = [*state_indices]
        if self._successor_counts[field_name]:
            node_keys.append(self._add_exit_node(field_name, state_indices))
        cluster_color = self._choose_color(field_name, _CLUSTER_LIGHTNESS, _BACKGROUND_CLUSTER_COLOR)
        self.diagram.add_cluster(node_keys, field_name or "background", cluster_color)

    def add_internal_edges(self) -> None:
        """Add the frequent transitions between drawn states of the same cluster."""
        for source, target, expected_count in self._transitions:
            source_state = self._states[source]
            target_state = self._states[target]
            is_internal = source_state.field_name == target_state.field_name
            is_frequent = expected_count > _MIN_TRANSITION_PROBABILITY * self._outgoing_counts[source]
            are_states_drawn = {source, target} <= self._drawn_states
            if is_internal and is_frequent and are_states_drawn:
                self.diagram.add_edge(source, target, expected_count / self._outgoing_counts[source])

    def _add_exit_node(self, field_name: str | None, state_indices: Sequence[int]) -> Hashable:
        """Add the node that lists the successors of `field_name`, with edges from `state_indices`. Return its key."""
        successor_counts = self._successor_counts[field_name]
        total_count = sum(successor_counts.values())
        successors = sorted(successor_counts, key=successor_counts.__getitem__, reverse=True)
        lines = [f"{title} {successor_counts[title] / total_count:.0%}" for title in successors[:_MAX_SUCCESSOR_COUNT]]
        exit_key = ("exit", field_name)
        self.diagram.add_text_node(exit_key, "then", lines)
        # The background is left rarely, so all of its exits are drawn.
        min_probability = _MIN_TRANSITION_PROBABILITY if field_name else 0.0
        for state_index in state_indices:
            exit_count = self._exit_counts[state_index]
            outgoing_count = self._outgoing_counts[state_index]
            if exit_count > min_probability * outgoing_count:
                self.diagram.add_edge(state_index, exit_key, exit_count / outgoing_count)
        return exit_key

    def _choose_color(self, field_name: str | None, lightness: float, background_color: str) -> str:
        """Return the color of `field_name` at `lightness`, or `background_color` for the background."""
        if not field_name:
            return background_color
        return compute_fill_color(self._field_names.index(field_name), lightness)


def _describe_state(state: StateSummary) -> list[str]:
    """Return the label lines of `state`: its role and token count, then its top words."""
    word_lines = [state.top_words[:_WORDS_PER_LINE], state.top_words[_WORDS_PER_LINE:]]
    return [f"{state.role}, seen {state.token_count:,.0f}×", *("  ".join(words) for words in word_lines if words)]


def _draw_topology(topology: Topology) -> str:
    """Return the SVG diagram of `topology`: each field's roles, chained from the background to the background."""
    diagram = Diagram()
    # "any field" is not a key of `topology.fields`, so it resolves to the default field topology.
    for field_index, field_name in enumerate([*topology.fields, "any field"]):
        single_value = topology.get_field_topology(field_name).single_value
        if single_value is None:
            _add_field_topology(diagram, topology, field_name, field_index)
        else:
            _add_single_value_cluster(diagram, single_value, field_name, field_index)
    for method, features in topology.features.items():
        title = f"features under {method}"
        diagram.add_text_node(title, title, describe_features(method, features))
    _add_group_loops(diagram, topology.groups, list(dict.fromkeys(chain(topology.fields, *topology.groups.values()))))
    return diagram.render_svg()


def _add_group_loops(diagram: Diagram, groups: Mapping[str, Sequence[str]], field_names: Sequence[str]) -> None:
    """Add a cluster for each of `groups`, in which its fields form a cycle. `field_names` determines their colors."""
    for group_name, member_names in groups.items():
        node_keys: list[Hashable] = [("loop", group_name)]
        diagram.add_text_node(node_keys[0], "new row")
        for name in member_names:
            node_keys.append(("loop", group_name, name))
            fill_color = compute_fill_color(field_names.index(name), _LIGHTNESS_BY_ROLE["target"])
            diagram.add_node(node_keys[-1], name, fill_color=fill_color)
        for source_key, target_key in pairwise([*node_keys, node_keys[0]]):
            diagram.add_edge(source_key, target_key)
        diagram.add_cluster(node_keys, f"{group_name}: loop of line items", _BACKGROUND_CLUSTER_COLOR)


def _add_single_value_cluster(
    diagram: Diagram, topology: SingleValueTopology, field_name: str, field_index: int
) -> None:
    """Add the left-to-right states of a field that occurs at most once. No edge leads back."""
    captions = {
        trellis.BEFORE: f"the last {topology.context_width} words count",
        trellis.AFTER: f"the first {topology.right_context_width} words count",
    }
    node_keys = [(field_name, state) for state in range(trellis.STATE_COUNT)]
    for state, state_name in enumerate(trellis.STATE_NAMES):
        fill_color = compute_fill_color(
            field_index, _LIGHTNESS_BY_ROLE["background" if state in captions else "target"]
        )
        diagram.add_node(node_keys[state], state_name, [captions.get(state, "target")], fill_color)
    for source, target in trellis.EDGES:
        if BOUNDARY_STATE not in (source, target):
            diagram.add_edge(node_keys[source], node_keys[target])
    diagram.add_cluster(node_keys, f"{field_name}: {AT_MOST_ONCE}", compute_fill_color(field_index, _CLUSTER_LIGHTNESS))


def _add_field_topology(diagram: Diagram, topology: Topology, field_name: str, field_index: int) -> None:
    """Add the prefix, target and suffix states of `field_name` between the nodes "entry" and "exit"."""
    field_topology = topology.get_field_topology(field_name)
    diagram.add_node("entry", "background")
    diagram.add_node("exit", "background")
    predecessor_keys: list[Hashable] = ["entry"]
    for role in ROLES:
        automaton = field_topology.build_automaton(role)
        node_keys = {state_name: (field_name, role, state_name) for state_name in automaton.states}
        caption = f"{role} of {field_name}" if topology.fields else role
        fill_color = compute_fill_color(field_index, _LIGHTNESS_BY_ROLE[role])
        for state_name, node_key in node_keys.items():
            diagram.add_node(node_key, state_name, [caption], fill_color)
        for predecessor_key, state_name in product(predecessor_keys, automaton.initial_states):
            diagram.add_edge(predecessor_key, node_keys[state_name])
        for source_name, target_name in automaton.transitions:
            diagram.add_edge(node_keys[source_name], node_keys[target_name])
        if automaton.final_states:
            predecessor_keys = [node_keys[state_name] for state_name in automaton.final_states]
    for predecessor_key in predecessor_keys:
        diagram.add_edge(predecessor_key, "exit")


def _draw_hmm(model: HMM) -> str:
    """Return the SVG diagram of `model`, with the most probable symbols of each state."""
    state_count, symbol_count = model.emission.shape
    if state_count > _MAX_HMM_STATE_COUNT:
        raise InputError(
            f"the model has {state_count} states, and a diagram is limited to {_MAX_HMM_STATE_COUNT}; "
            "print its matrices"
        )
    state_names = model.states or range(state_count)
    symbol_names = model.symbols or range(symbol_count)
    diagram = Diagram()
    for state_index, probabilities in enumerate(model.emission):
        lines = [
            f"{symbol_names[symbol_index]} {probabilities[symbol_index]:.0%}"
            for symbol_index in np.argsort(-probabilities)[:_MAX_SYMBOLS_PER_STATE]
            if probabilities[symbol_index] > _MIN_EMISSION_PROBABILITY
        ]
        fill_color = compute_fill_color(state_index, _STATE_LIGHTNESS)
        diagram.add_node(state_index, str(state_names[state_index]), lines, fill_color)
    for source, target in np.argwhere(model.transition > _MIN_TRANSITION_PROBABILITY).tolist():
        diagram.add_edge(source, target, model.transition[source, target])
    return diagram.render_svg()


def _draw_word_model(normalizer: Normalizer, word: str) -> str:
    """Return the SVG diagram of the channel model of `word`, limited to the states on probable paths."""
    word_model = normalizer.export_word_model(word)
    start_state = -1
    end_state = len(word_model.states)
    diagram = Diagram()
    diagram.add_text_node(start_state, "start")
    diagram.add_text_node(end_state, "end")
    drawn_states = {start_state, end_state}
    # The model is left-to-right and its transitions are sorted by source, so one pass finds all reachable states.
    for source, target, probability in word_model.transitions:
        if source not in drawn_states or probability <= _MIN_WORD_TRANSITION_PROBABILITY:
            continue
        if target not in drawn_states:
            state = word_model.states[target]
            emission_line = "  ".join(f"{character} {emission:.0%}" for character, emission in state.emissions)
            fill_color = compute_fill_color(_WORD_STATE_KINDS.index(state.kind), _STATE_LIGHTNESS)
            diagram.add_node(target, state.name, [state.kind, emission_line], fill_color)
            drawn_states.add(target)
        diagram.add_edge(source, target, probability)
    return diagram.render_svg()
