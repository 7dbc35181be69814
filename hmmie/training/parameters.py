"""The floating-point parameters that both training methods produce."""

from typing import NamedTuple

import numpy as np


class ModelParameters(NamedTuple):
    """The log weights of a linear-chain model. The score of a node at a token is the sum over its features.

    Attributes:
        feature_rows: Int32, shape (feature_count,). The row of `feature_weights` of each feature ID.
        feature_weights: Float32, shape (row_count, node_count). Row 0 is zero, for the features without weights.
        edge_log_weights: Float32, shape (edge_count,), in the order of `StateGraph.edges`.
        beam_width: The beam width that decoding needs, in nats.
    """

    feature_rows: np.ndarray
    feature_weights: np.ndarray
    edge_log_weights: np.ndarray
    beam_width: float = 15.0
