"""Expansion of a topology and a list of fields into the nodes and edges that the kernels work on."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from hmmie.kernels.bio_tags import OUTSIDE_TAG, get_span_tag
from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.structures.state_strings import RoleAutomaton
from hmmie.structures.topology import Topology

#: The field index of a background node.
NO_FIELD = -1


class Node(NamedTuple):
    """A state of the expanded model.

    A target state that can both begin and continue a value becomes two nodes, so that a path determines the boundary
    between two adjacent values.

    Attributes:
        role: "background", "prefix", "target" or "suffix".
        field_index: The index of the node's field, or `NO_FIELD`.
        state_name: The name of the state in the topology.
        is_begin: Whether this is a target node for the first token of a value.
    """

    role: str
    field_index: int
    state_name: str
    is_begin: bool = False

    @property
    def bio_tag(self) -> int:
        """The BIO tag of the tokens that this node emits (see `hmmie.kernels.bio_tags`)."""
        if self.role != "target":
            return OUTSIDE_TAG
        return get_span_tag(self.field_index, not self.is_begin)


@dataclass(frozen=True)
class StateGraph:
    """The nodes and edges of a model. Model files store weights in this order, so the order must not change.

    Attributes:
        field_names: The names of the fields, by field index.
        nodes: The nodes, by node index.
        edges: Sorted (source, target) node indices, int64, shape (edge_count, 2). `BOUNDARY_STATE` is the start of a
            document as a source, and its end as a target.
    """

    field_names: tuple[str, ...]
    nodes: tuple[Node, ...]
    edges: np.ndarray

    @cached_property
    def bio_tags(self) -> np.ndarray:
        """The BIO tag of each node, int32, shape (node_count,)."""
        return np.array([node.bio_tag for node in self.nodes], np.int32)


class _Subgraph(NamedTuple):
    """The nodes of one role of one field.

    Attributes:
        nodes: All nodes.
        initial_nodes: The nodes at which a complete path enters.
        final_nodes: The nodes from which a complete path leaves.
        edges: The (source, target) pairs within the subgraph.
    """

    nodes: list[Node]
    initial_nodes: list[Node]
    final_nodes: list[Node]
    edges: list[tuple[Node, Node]]


def assign_group_ids(keys: Iterable[Hashable]) -> np.ndarray:
    """Return an integer for each of `keys`, counting from 0 in order of first occurrence. Equal keys share one."""
    group_id_by_key: dict[Hashable, int] = {}
    return np.array([group_id_by_key.setdefault(key, len(group_id_by_key)) for key in keys])


def build_state_graph(topology: Topology, field_names: Sequence[str]) -> StateGraph:
    """Expand `topology` for `field_names`, so that values may occur in any order and at any distance.

    A path leads from the background through a field's prefix, target and suffix back to the background. Next to
    another value or a document boundary, a suffix may end early and a prefix may start late.
    """
    background_nodes = [
        Node("background", NO_FIELD, "background" if index == 0 else f"background{index + 1}")
        for index in range(topology.background_state_count)
    ]
    edges = list(product(background_nodes, background_nodes))
    prefix_nodes: list[Node] = []
    suffix_nodes: list[Node] = []
    begin_nodes: list[Node] = []
    unprefixed_begin_nodes: list[Node] = []
    inside_nodes: list[Node] = []
    end_nodes: list[Node] = []
    for field_index, field_name in enumerate(field_names):
        field_topology = topology.get_field_topology(field_name)
        prefix = _build_context_subgraph(field_topology.build_automaton("prefix"), "prefix", field_index)
        target = _build_target_subgraph(field_topology.build_automaton("target"), field_index)
        suffix = _build_context_subgraph(field_topology.build_automaton("suffix"), "suffix", field_index)
        edges += _connect_field(background_nodes, prefix, target, suffix)
        prefix_nodes += prefix.nodes
        suffix_nodes += suffix.nodes
        begin_nodes += target.initial_nodes
        inside_nodes += [node for node in target.nodes if not node.is_begin]
        end_nodes += target.final_nodes
        if not prefix.nodes:
            unprefixed_begin_nodes += target.initial_nodes
    edges += product(end_nodes, [*begin_nodes, *prefix_nodes])
    edges += product(suffix_nodes, [*unprefixed_begin_nodes, *prefix_nodes])

    # Nodes with many incoming edges are adjacent, so that they fill the same SIMD vectors in the kernels.
    nodes = (*background_nodes, *begin_nodes, *prefix_nodes, *inside_nodes, *suffix_nodes)
    index_by_node = {node: index for index, node in enumerate(nodes)}
    index_pairs = {(index_by_node[source], index_by_node[target]) for source, target in edges}
    index_pairs |= {(BOUNDARY_STATE, index_by_node[node]) for node in (*background_nodes, *begin_nodes, *prefix_nodes)}
    index_pairs |= {(index_by_node[node], BOUNDARY_STATE) for node in (*background_nodes, *end_nodes, *suffix_nodes)}
    return StateGraph(tuple(field_names), nodes, np.array(sorted(index_pairs), np.int64))


def _build_context_subgraph(automaton: RoleAutomaton, role: str, field_index: int) -> _Subgraph:
    """Return the subgraph of a prefix or suffix `automaton`, with one node per state."""
    node_by_state = {state: Node(role, field_index, state) for state in automaton.states}
    return _Subgraph(
        nodes=list(node_by_state.values()),
        initial_nodes=[node_by_state[state] for state in automaton.initial_states],
        final_nodes=[node_by_state[state] for state in automaton.final_states],
        edges=[(node_by_state[source], node_by_state[target]) for source, target in automaton.transitions],
    )


def _build_target_subgraph(automaton: RoleAutomaton, field_index: int) -> _Subgraph:
    """Return the subgraph of a target `automaton`: a begin node per initial state, an inside node per successor."""
    begin_nodes = [Node("target", field_index, state, is_begin=True) for state in automaton.initial_states]
    inside_node_by_state = {state: Node("target", field_index, state) for _, state in automaton.transitions}
    nodes = [*begin_nodes, *inside_node_by_state.values()]
    final_nodes = [node for node in nodes if node.state_name in automaton.final_states]
    edges = [
        (node, inside_node_by_state[target])
        for source, target in automaton.transitions
        for node in nodes
        if node.state_name == source
    ]
    return _Subgraph(nodes, begin_nodes, final_nodes, edges)


def _connect_field(
    background_nodes: list[Node], prefix: _Subgraph, target: _Subgraph, suffix: _Subgraph
) -> list[tuple[Node, Node]]:
    """Return the edges of the cycle background, prefix, target, suffix, background. An empty role is bypassed."""
    return [
        *product(background_nodes, prefix.initial_nodes or target.initial_nodes),
        *prefix.edges,
        *product(prefix.final_nodes, target.initial_nodes),
        *target.edges,
        *product(target.final_nodes, suffix.initial_nodes or background_nodes),
        *suffix.edges,
        *product(suffix.final_nodes, background_nodes),
    ]
