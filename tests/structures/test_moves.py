"""Tests of the moves between topologies."""

import random

import numpy as np
import pytest

from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.structures import PRESETS, Topology
from hmmie.structures.edits import EDITS
from hmmie.structures.moves import TopologyMoves
from hmmie.structures.state_graph import build_state_graph
from hmmie.structures.tagger_features import TaggerFeatures


def find_reachable_nodes(edges, node_count):
    reachable_nodes = {BOUNDARY_STATE}
    for _ in range(node_count):
        reachable_nodes |= {target for source, target in edges.tolist() if source in reachable_nodes}
    return reachable_nodes - {BOUNDARY_STATE}


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_keep_topology_valid(seed):
    features = TaggerFeatures(1, frozenset({"line", "position"}), emission_weight=0.35)
    topology = PRESETS["four-state"].replace_features("baum-welch", features)
    moves = TopologyMoves({"a": {1, 40}, "b": {2}}, np.zeros(2))
    for move in random.Random(seed).choices(list(EDITS), k=12):
        topology = moves.apply_edit(topology, move)
        automaton = topology.get_field_topology("a").build_automaton("target")
        assert all(automaton.accepts_length(length) for length in (1, 2, 3, 40))
        state_graph = build_state_graph(topology, ["a", "b"])
        node_count = len(state_graph.nodes)
        reversed_edges = state_graph.edges[:, ::-1]
        assert find_reachable_nodes(state_graph.edges, node_count) == set(range(node_count))
        assert find_reachable_nodes(reversed_edges, node_count) == set(range(node_count))
        assert Topology.from_toml(topology.to_toml()) == topology
        assert topology.get_features("baum-welch") == features


@pytest.mark.parametrize("role", ["prefix", "suffix"])
@pytest.mark.parametrize(("action", "inverse_action"), [("lengthen the", "shorten the"), ("add a", "remove a")])
def test_inverse_edit_restores_topology(action, inverse_action, role):
    moves = TopologyMoves({"a": {1}}, np.zeros(1))
    initial_topology = PRESETS["boundaries"]
    edited_topology = moves.apply_edit(initial_topology, f"{action} {role}")
    assert edited_topology != initial_topology
    assert moves.apply_edit(edited_topology, f"{inverse_action} {role}") == initial_topology
