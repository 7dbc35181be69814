"""Parameter sharing between related nodes and edges, so that a large topology needs no more data than a small one."""

import numpy as np

from hmmie.kernels.bio_tags import OUTSIDE_TAG, get_field_id, is_begin_tag, is_inside_tag
from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.structures.state_graph import NO_FIELD, Node, StateGraph, assign_group_ids

#: The column of the parameter that belongs to one edge alone.
EDGE_LEVEL = 0
#: The column of the parameter of all edges between the same roles of the same fields.
FIELD_LEVEL = 1
#: The column of the parameter of all edges between states of the same names, in any fields.
STATE_LEVEL = 2
PARAMETERS_PER_EDGE = 3

_TARGET_SELF_COUPLING = 1.5
_OUTSIDE_SELF_COUPLING = 1
#: The coupling of any two nodes that both begin a span or can both end one.
_BOUNDARY_COUPLING = 0.3


def build_node_coupling(state_graph: StateGraph) -> np.ndarray:
    """Return how far the gradient of each node moves the weights of each node, shape (node_count, node_count).

    The target nodes of one field are coupled, as are all nodes outside spans. Nodes that begin a span, or that end
    one, are also coupled, and more strongly within a field.
    """
    tags = state_graph.bio_tags
    is_target = tags != OUTSIDE_TAG
    is_begin = is_begin_tag(tags)
    sources, targets = state_graph.edges[(state_graph.edges != BOUNDARY_STATE).all(axis=1)].T
    is_end = is_target.copy()
    is_end[sources[is_inside_tag(tags[targets])]] = False

    field_ids = get_field_id(tags)
    field_coupling = (field_ids[:, None] == field_ids).astype(float)
    shared_boundary_counts = np.outer(is_begin, is_begin).astype(float) + np.outer(is_end, is_end).astype(float)
    self_coupling = np.diag(np.where(is_target, _TARGET_SELF_COUPLING, _OUTSIDE_SELF_COUPLING))
    return self_coupling + field_coupling + (field_coupling + _BOUNDARY_COUPLING) * shared_boundary_counts


def assign_edge_parameters(state_graph: StateGraph) -> np.ndarray:
    """Return the indices of the parameters whose sum is the log weight of each edge.

    The result is int64, shape (edge_count, PARAMETERS_PER_EDGE). The `EDGE_LEVEL` parameters have the indices below
    `edge_count`.
    """
    # `BOUNDARY_STATE` is -1, so it indexes the node that is appended here.
    nodes = [*state_graph.nodes, Node("outside", NO_FIELD, "")]
    node_groups_by_level = {
        EDGE_LEVEL: np.arange(len(nodes)),
        FIELD_LEVEL: assign_group_ids((node.role, node.field_index, node.is_begin) for node in nodes),
        STATE_LEVEL: assign_group_ids((node.role, node.state_name, node.is_begin) for node in nodes),
    }
    parameter_indices = np.empty((len(state_graph.edges), PARAMETERS_PER_EDGE), np.int64)
    parameter_count = 0
    for level, node_groups in node_groups_by_level.items():
        source_groups, target_groups = node_groups[state_graph.edges].T
        distinct_pairs, pair_indices = np.unique(source_groups * len(nodes) + target_groups, return_inverse=True)
        parameter_indices[:, level] = parameter_count + pair_indices
        parameter_count += len(distinct_pairs)
    return parameter_indices
