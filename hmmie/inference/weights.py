"""The weights of a trained model, pruned and quantized to one byte per feature and node."""

from typing import NamedTuple

import numpy as np

from hmmie.features.templates import WINDOW_SIZE
from hmmie.kernels.beam_forward_backward import MAX_LOG_WEIGHT
from hmmie.structures.state_graph import StateGraph

#: With this unit or a larger one, an edge's log weight plus any sum of rows fits in 16 bits.
MIN_SCORE_UNIT = 1 / 128
_MIN_BEAM_WIDTH = 1


class QuantizedWeights(NamedTuple):
    """The log weights of the features and edges of a `StateGraph`.

    The first `WINDOW_SIZE` rows are zeros, for unknown features. One row for each of `context_keys` follows, in
    order, and then the rows of the word features.

    Attributes:
        word_keys: The sorted keys of the word features, uint32.
        word_row_indices: For each of `word_keys` an index i, uint32. Row `i + MAX_WINDOW_RADIUS + d` scores a token
            that has the word at the offset d. Only offsets within the template's window radius are stored.
        context_keys: The sorted keys of the context features, uint32.
        rows: Log weights in multiples of `score_unit`, int8, shape (row_count, node_count).
        score_unit: The quantization step, in nats.
        beam_width: The width of the decoding beam, in nats.
        edge_log_weights: The log weight of each edge in nats, shape (edge_count,).
    """

    word_keys: np.ndarray
    word_row_indices: np.ndarray
    context_keys: np.ndarray
    rows: np.ndarray
    score_unit: float
    beam_width: float
    edge_log_weights: np.ndarray

    def validate(self, state_graph: StateGraph) -> None:
        """Raise ValueError unless compiled code, which checks no bounds, can use these weights with `state_graph`."""
        self.validate_rows(len(state_graph.nodes))
        edge_count = len(state_graph.edges)
        if self.edge_log_weights.shape != (edge_count,):
            raise ValueError(f"edge_log_weights has shape {self.edge_log_weights.shape}; expected ({edge_count},)")
        if not np.isfinite(self.edge_log_weights).all():
            raise ValueError("edge_log_weights has an infinity or NaN; expected finite values")
        if not _MIN_BEAM_WIDTH <= self.beam_width <= MAX_LOG_WEIGHT:
            raise ValueError(f"beam_width is {self.beam_width}; expected {_MIN_BEAM_WIDTH} to {MAX_LOG_WEIGHT}")

    def validate_rows(self, node_count: int) -> None:
        """Raise ValueError unless `rows` has `node_count` columns and every key leads to rows that exist."""
        if not MIN_SCORE_UNIT <= self.score_unit < 1:
            raise ValueError(f"score_unit is {self.score_unit}; expected at least {MIN_SCORE_UNIT} and less than 1")
        if self.rows.dtype != np.int8:
            raise ValueError(f"rows has dtype {self.rows.dtype}; expected int8")
        if self.rows.shape[1:] != (node_count,):
            raise ValueError(f"rows has shape {self.rows.shape}; expected {node_count} columns")
        min_row_count = WINDOW_SIZE + len(self.context_keys)
        if len(self.rows) < min_row_count:
            raise ValueError(f"rows has {len(self.rows)} rows; expected at least {min_row_count}")
        row_indices = self.word_row_indices
        if row_indices.dtype != np.uint32:
            raise ValueError(f"word_row_indices has dtype {row_indices.dtype}; expected uint32")
        if row_indices.shape != self.word_keys.shape:
            raise ValueError(f"word_row_indices has shape {row_indices.shape}; expected {self.word_keys.shape}")
        max_row_index = len(self.rows) - WINDOW_SIZE
        if row_indices.max(initial=0) > max_row_index:
            raise ValueError(f"word_row_indices contains {row_indices.max()}; expected at most {max_row_index}")
