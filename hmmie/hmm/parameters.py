"""The validated probabilities of an HMM, their form for the kernels, and their serialization."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hmmie.core.errors import InputError
from hmmie.hmm.distributions import compute_log_probabilities, validate_distributions
from hmmie.hmm.emissions import build_emission_scores
from hmmie.kernels.buffers import EmissionScores
from hmmie.kernels.graph import BOUNDARY_STATE, Graph, build_graph

#: The names by which `HMM.fit` freezes a parameter.
PARAMETER_NAMES = ("start", "transition", "emission")

#: Probabilities or counts, by the name of the parameter whose shape they have.
type ParameterArrays = dict[str, np.ndarray]


class HMMParameters:
    """The immutable probabilities of an HMM. All arrays are float64 and read-only.

    Attributes:
        start: Shape (state_count,), the distribution of the first state.
        transition: Shape (state_count, state_count), indexed by source and target state.
        emission: Shape (state_count, symbol_count).
        log_start: The logarithms of `start`.
        log_transition: The logarithms of `transition`.
        log_emission: The logarithms of `emission`.
        state_count: The number of states.
        symbol_count: The number of symbols.
    """

    def __init__(
        self, start: ArrayLike, transition: ArrayLike, emission: ArrayLike, log_names: Collection[str] = ()
    ) -> None:
        """Copy and validate the arguments, or raise InputError. Those in `log_names` are log probabilities."""
        self.start, self.log_start = validate_distributions("start", start, 1, "start" in log_names)
        self.transition, self.log_transition = validate_distributions(
            "transition", transition, 2, "transition" in log_names
        )
        self.emission, self.log_emission = validate_distributions("emission", emission, 2, "emission" in log_names)
        self.state_count = len(self.start)
        self.symbol_count = self.emission.shape[1]
        if self.transition.shape != (self.state_count, self.state_count):
            raise InputError(
                f"transition has shape {self.transition.shape}, but start has {self.state_count} states; "
                "give each state a row and a column"
            )
        if len(self.emission) != self.state_count:
            raise InputError(
                f"emission has shape {self.emission.shape}, but start has {self.state_count} states; "
                "give each state a row"
            )

    def get_probabilities(self) -> ParameterArrays:
        """Return `start`, `transition` and `emission` by name."""
        return {"start": self.start, "transition": self.transition, "emission": self.emission}

    def replace_probabilities(self, replacements: Mapping[str, ArrayLike]) -> HMMParameters:
        """Return a copy in which the parameters named in `replacements` have the given probabilities."""
        kept_names = [name for name in PARAMETER_NAMES if name not in replacements]
        kept_values, log_names = _select_exact_arrays(self.to_arrays(), kept_names)
        values = {**kept_values, **replacements}
        return HMMParameters(values["start"], values["transition"], values["emission"], log_names)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> HMMParameters:
        """Return the parameters whose `to_arrays` is `arrays`. Raise InputError if they are invalid."""
        values, log_names = _select_exact_arrays(arrays, PARAMETER_NAMES)
        return cls(values["start"], values["transition"], values["emission"], log_names)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays of the model file, by key."""
        return {
            "start": self.start,
            "log_start": self.log_start,
            "transition": self.transition,
            "log_transition": self.log_transition,
            "emission": self.emission,
            "log_emission": self.log_emission,
        }

    @cached_property
    def edges(self) -> np.ndarray:
        """The source and the target of each edge of `graph`, shape (edge_count, 2)."""
        edges = np.argwhere(self._log_edge_matrix > -np.inf)
        return np.where(edges == self.state_count, BOUNDARY_STATE, edges)

    @cached_property
    def graph(self) -> Graph:
        """The start and transition probabilities, for the kernels. Every state can end a sequence, with weight 1."""
        return build_graph(self.state_count, self.edges, self._log_edge_matrix[tuple(self.edges.T)])

    @cached_property
    def scores(self) -> EmissionScores:
        """The emission probabilities, for the kernels."""
        return build_emission_scores(self.graph, self.log_emission)

    @cached_property
    def _log_edge_matrix(self) -> np.ndarray:
        """`log_transition` with a last row and a last column for `BOUNDARY_STATE`."""
        matrix = np.zeros((self.state_count + 1, self.state_count + 1))
        matrix[:-1, :-1] = self.log_transition
        matrix[BOUNDARY_STATE, :-1] = self.log_start
        matrix[BOUNDARY_STATE, BOUNDARY_STATE] = -np.inf
        return matrix


def _select_exact_arrays(arrays: Mapping[str, np.ndarray], names: Collection[str]) -> tuple[ParameterArrays, list[str]]:
    """Return the parameters `names` from the result of `to_arrays`, and the names of those that are logarithms.

    Probabilities are chosen if their logarithms equal the stored ones, since `exp` would not restore every bit.
    Otherwise the parameter was given as log probabilities, which may be too small to exponentiate.
    """
    log_names = [
        name for name in names if not np.array_equal(compute_log_probabilities(arrays[name]), arrays[f"log_{name}"])
    ]
    return {name: arrays[f"log_{name}" if name in log_names else name] for name in names}, log_names
