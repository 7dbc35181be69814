"""The public HMM class and its result types. It validates and converts arguments, and delegates the algorithms."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from hmmie.core.errors import InputError
from hmmie.core.model_file import ModelPayload, load_model, save_model
from hmmie.core.output_guard import check_output_path
from hmmie.core.paths import FilePath
from hmmie.hmm import inference
from hmmie.hmm.distributions import Seed, compute_stationary_distribution, random_stochastic, sample_markov_chain
from hmmie.hmm.emissions import sample_symbols
from hmmie.hmm.fitting import estimate_from_labels, fit_parameters
from hmmie.hmm.n_best import find_n_best_paths
from hmmie.hmm.parameters import PARAMETER_NAMES, HMMParameters
from hmmie.hmm.sequences import (
    Alphabet,
    DecodedItems,
    RawSequences,
    build_sequence_batch,
    encode_with_inferred_alphabet,
)
from hmmie.kernels.buffers import build_scores

#: The types of names that survive a round trip through JSON.
_SERIALIZABLE_NAME_TYPES = (str, int, float, bool)


class Decoding(NamedTuple):
    """A state path and its probability.

    Attributes:
        path: An int64 array of state indices or, if the states have names, a list of names. An impossible sequence has
            -1 or None at each step. The paths of several sequences are concatenated.
        log_probability: The joint log probability of the path and the symbols, in nats.
    """

    path: DecodedItems
    log_probability: float


class Sample(NamedTuple):
    """A sequence drawn from an HMM. Each field is an int64 array of indices, or a list of names if the model has them.

    Attributes:
        states: The state at each step.
        symbols: The symbol emitted at each step.
    """

    states: DecodedItems
    symbols: DecodedItems


class Fit(NamedTuple):
    """The result of `HMM.fit`.

    Attributes:
        model: The fitted model.
        log_likelihoods: The log likelihood before each update, in nats.
        converged: Whether an update gained less than `tolerance` before the iteration limit.
    """

    model: HMM
    log_likelihoods: list[float]
    converged: bool

    def plot(self, path: FilePath | None = None) -> Figure:
        """Return a matplotlib figure of `log_likelihoods` against the iteration.

        Args:
            path: If given, the file to save the figure to. Its suffix selects the format.

        Raises:
            InputError: If matplotlib is not installed.
        """
        try:
            figure = Figure(figsize=(6, 3.5), layout="constrained")
        except ImportError as error:
            raise InputError("plots need matplotlib; run pip install matplotlib") from error
        figure.add_subplot(xlabel="iteration", ylabel="log likelihood").plot(self.log_likelihoods)
        if path is not None:
            figure.savefig(path)
        return figure


class HMM:
    """An immutable hidden Markov model with categorical emissions. `fit` and `replace` return new models.

    The `symbols` argument of a method is one sequence, a list of sequences, a matrix with a sequence in each row, or
    concatenated sequences with their `lengths`. Its items are names if the model has symbol names, and otherwise
    indices. Results for several sequences are summed or concatenated. Logarithms are natural. A method raises
    `InputError` for an unknown symbol, and for `lengths` that do not add up to the number of steps.
    """

    def __init__(
        self,
        start: ArrayLike,
        transition: ArrayLike,
        emission: ArrayLike,
        *,
        states: Sequence[Hashable] | None = None,
        symbols: Sequence[Hashable] | None = None,
        log: bool = False,
    ) -> None:
        """Create a model from copies of the given probabilities.

        Args:
            start: Shape (state_count,), the distribution of the first state.
            transition: Shape (state_count, state_count). Row i is the distribution of the state after state i.
            emission: Shape (state_count, symbol_count). Row i is the distribution of the symbol in state i.
            states: A distinct name for each state, or None to use indices.
            symbols: A distinct name for each symbol, or None to use indices.
            log: Whether `start`, `transition` and `emission` are log probabilities.

        Raises:
            InputError: If the shapes or names do not match, a probability is negative, or a row does not sum to 1.
        """
        self._parameters = HMMParameters(start, transition, emission, PARAMETER_NAMES if log else ())
        self._state_alphabet = Alphabet("state", self._parameters.state_count, states)
        self._symbol_alphabet = Alphabet("symbol", self._parameters.symbol_count, symbols)

    def __repr__(self) -> str:
        return f"<HMM of {self._parameters.state_count} states and {self._parameters.symbol_count} symbols>"

    @property
    def start(self) -> np.ndarray:
        """The distribution of the first state, read-only, shape (state_count,)."""
        return self._parameters.start

    @property
    def transition(self) -> np.ndarray:
        """The transition probabilities by source and target state, read-only, shape (state_count, state_count)."""
        return self._parameters.transition

    @property
    def emission(self) -> np.ndarray:
        """The emission probabilities, read-only, shape (state_count, symbol_count)."""
        return self._parameters.emission

    @property
    def log_start(self) -> np.ndarray:
        """The logarithms of `start`."""
        return self._parameters.log_start

    @property
    def log_transition(self) -> np.ndarray:
        """The logarithms of `transition`."""
        return self._parameters.log_transition

    @property
    def log_emission(self) -> np.ndarray:
        """The logarithms of `emission`."""
        return self._parameters.log_emission

    @property
    def states(self) -> tuple[Hashable, ...] | None:
        """The names of the states, or None if they have none."""
        return self._state_alphabet.names

    @property
    def symbols(self) -> tuple[Hashable, ...] | None:
        """The names of the symbols, or None if they have none."""
        return self._symbol_alphabet.names

    @classmethod
    def random(cls, states: int | Sequence[Hashable], symbols: int | Sequence[Hashable], seed: Seed = None) -> HMM:
        """Return a model in which every distribution is drawn uniformly from the probability simplex.

        Args:
            states: The number of states, or their names.
            symbols: The number of symbols, or their names.
            seed: The seed or the generator of the random numbers.
        """
        state_alphabet = _make_alphabet("state", states)
        symbol_alphabet = _make_alphabet("symbol", symbols)
        rng = np.random.default_rng(seed)
        start = random_stochastic(1, state_alphabet.size, rng)[0]
        transition = random_stochastic(state_alphabet.size, state_alphabet.size, rng)
        emission = random_stochastic(state_alphabet.size, symbol_alphabet.size, rng)
        return cls(start, transition, emission, states=state_alphabet.names, symbols=symbol_alphabet.names)

    @classmethod
    def from_labelled(
        cls, states: RawSequences, symbols: RawSequences, lengths: ArrayLike | None = None, *, smoothing: float = 0.01
    ) -> HMM:
        """Return the model of the relative frequencies in sequences whose states are known.

        Args:
            states: The state at each step. If all are integers they are indices, and otherwise names.
            symbols: The symbol at each step, likewise.
            lengths: The length of each sequence, if they are concatenated.
            smoothing: The pseudocount that is added to every start, transition and emission count.

        Raises:
            InputError: If `states` and `symbols` differ in length or are empty, or `smoothing` is negative.
        """
        state_batch, state_alphabet = encode_with_inferred_alphabet(states, lengths, "state")
        symbol_batch, symbol_alphabet = encode_with_inferred_alphabet(symbols, lengths, "symbol")
        estimates = estimate_from_labels(
            state_batch, symbol_batch, state_alphabet.size, symbol_alphabet.size, smoothing
        )
        return cls(
            estimates["start"],
            estimates["transition"],
            estimates["emission"],
            states=state_alphabet.names,
            symbols=symbol_alphabet.names,
        )

    def replace(
        self, *, start: ArrayLike | None = None, transition: ArrayLike | None = None, emission: ArrayLike | None = None
    ) -> HMM:
        """Return a model with the same names, and with the given probabilities in place of the current ones.

        Args:
            start: The new start distribution, or None to keep it.
            transition: The new transition matrix, or None to keep it.
            emission: The new emission matrix, or None to keep it.
        """
        arguments = {"start": start, "transition": transition, "emission": emission}
        replacements = {name: values for name, values in arguments.items() if values is not None}
        return self._from_parameters(self._parameters.replace_probabilities(replacements), self.states, self.symbols)

    @classmethod
    def _from_parameters(
        cls, parameters: HMMParameters, states: Sequence[Hashable] | None, symbols: Sequence[Hashable] | None
    ) -> HMM:
        """Return the model of `parameters` and the names `states` and `symbols`, which must match their shapes."""
        model = cls.__new__(cls)
        model._parameters = parameters
        model._state_alphabet = Alphabet("state", parameters.state_count, states)
        model._symbol_alphabet = Alphabet("symbol", parameters.symbol_count, symbols)
        return model

    def log_likelihood(
        self, symbols: RawSequences, lengths: ArrayLike | None = None, *, jobs: int | None = None
    ) -> float:
        """Return the log probability of `symbols`: minus infinity if a sequence is impossible, and 0 if it is empty.

        Args:
            symbols: The observed sequences.
            lengths: The length of each sequence, if they are concatenated.
            jobs: The number of threads, by default one for each core. It does not affect the result.
        """
        batch = self._symbol_alphabet.encode_sequences(symbols, lengths)
        return inference.compute_log_likelihood(self._parameters.graph, self._parameters.scores, batch, jobs)

    def viterbi(self, symbols: RawSequences, lengths: ArrayLike | None = None, *, jobs: int | None = None) -> Decoding:
        """Return the most probable state path for `symbols`.

        Args:
            symbols: The observed sequences.
            lengths: The length of each sequence, if they are concatenated.
            jobs: The number of threads, by default one for each core. It does not affect the result.
        """
        batch = self._symbol_alphabet.encode_sequences(symbols, lengths)
        path, log_probability = inference.find_viterbi_paths(
            self._parameters.graph, self._parameters.scores, batch, jobs
        )
        return Decoding(self._state_alphabet.decode_indices(path), log_probability)

    def decode(self, log_scores: ArrayLike, lengths: ArrayLike | None = None, *, jobs: int | None = None) -> Decoding:
        """Return the best state path with `log_scores` in place of the log emission probabilities.

        Args:
            log_scores: Shape (step_count, state_count). Minus infinity excludes a state at a step.
            lengths: The length of each sequence, if the rows belong to several.
            jobs: The number of threads, by default one for each core. It does not affect the result.

        Raises:
            InputError: If `log_scores` has another shape, or contains NaN or plus infinity.
        """
        graph = self._parameters.graph
        log_scores = np.asarray(log_scores, np.float64)
        if log_scores.shape[1:] != (graph.state_count,):
            raise InputError(
                f"log_scores has shape {log_scores.shape}; give a row for each step, with {graph.state_count} columns"
            )
        if not (log_scores < np.inf).all():
            raise InputError(f"log_scores contains {log_scores.max()}; give finite numbers or minus infinity")
        batch = build_sequence_batch(np.arange(len(log_scores)), lengths)
        path, log_probability = inference.find_viterbi_paths(graph, build_scores(graph, log_scores), batch, jobs)
        return Decoding(self._state_alphabet.decode_indices(path), log_probability)

    def best_paths(self, symbols: RawSequences, n: int) -> list[Decoding]:
        """Return the most probable state paths for `symbols`, in decreasing order of probability.

        Args:
            symbols: One observed sequence.
            n: The number of paths. Fewer are returned if fewer are possible.

        Raises:
            InputError: If `symbols` is not exactly one sequence.
        """
        batch = self._symbol_alphabet.encode_sequences(symbols, None)
        sequence_count = len(batch.offsets) - 1
        if sequence_count != 1:
            raise InputError(f"symbols has {sequence_count} sequences; call best_paths with one sequence at a time")
        return [
            Decoding(self._state_alphabet.decode_indices(path), log_probability)
            for path, log_probability in find_n_best_paths(self._parameters, batch.items, n)
        ]

    def posteriors(
        self, symbols: RawSequences, lengths: ArrayLike | None = None, *, jobs: int | None = None
    ) -> np.ndarray:
        """Return the probability of each state at each step given `symbols`, shape (step_count, state_count).

        Args:
            symbols: The observed sequences.
            lengths: The length of each sequence, if they are concatenated.
            jobs: The number of threads, by default one for each core. It does not affect the result.

        Raises:
            InputError: If a sequence is impossible under the model.
        """
        batch = self._symbol_alphabet.encode_sequences(symbols, lengths)
        posteriors, log_likelihood = inference.compute_posteriors(
            self._parameters.graph, self._parameters.scores, batch, jobs
        )
        if log_likelihood == -np.inf:
            raise InputError(
                "a sequence is impossible under this model, so it has no posteriors; "
                "check the model's zero probabilities"
            )
        return posteriors

    def forward(self, symbols: RawSequences, lengths: ArrayLike | None = None) -> np.ndarray:
        """Return log P(the symbols up to and including step t, state i at step t), shape (step_count, state_count).

        Args:
            symbols: The observed sequences.
            lengths: The length of each sequence, if they are concatenated.
        """
        batch = self._symbol_alphabet.encode_sequences(symbols, lengths)
        return inference.compute_log_forward(self._parameters.graph, self._parameters.scores, batch)

    def backward(self, symbols: RawSequences, lengths: ArrayLike | None = None) -> np.ndarray:
        """Return log P(the symbols after step t | state i at step t), shape (step_count, state_count).

        Args:
            symbols: The observed sequences.
            lengths: The length of each sequence, if they are concatenated.
        """
        batch = self._symbol_alphabet.encode_sequences(symbols, lengths)
        return inference.compute_log_backward(self._parameters.graph, self._parameters.scores, batch)

    def fit(
        self,
        symbols: RawSequences,
        lengths: ArrayLike | None = None,
        iterations: int = 100,
        *,
        method: str = "baum-welch",
        tolerance: float = 1e-6,
        frozen: Collection[str] = (),
        restarts: int = 0,
        seed: Seed = 0,
        jobs: int | None = None,
    ) -> Fit:
        """Maximize the likelihood of `symbols`, starting from this model. Probabilities of 0 stay 0.

        Args:
            symbols: The observed sequences.
            lengths: The length of each sequence, if they are concatenated.
            iterations: The maximum number of updates in each run.
            method: "baum-welch" or "gradient".
            tolerance: A run stops when an update gains less log likelihood than this. 0 disables early stopping.
            frozen: The parameters to keep: any of "start", "transition" and "emission".
            restarts: The number of additional runs from random models. The run of maximum likelihood is returned.
            seed: The seed or the generator of the random models.
            jobs: The number of threads, by default one for each core. It does not affect the result.

        Raises:
            InputError: If `method` or a name in `frozen` is unknown, or a sequence is impossible under the model.
        """
        result = fit_parameters(
            self._parameters,
            self._symbol_alphabet.encode_sequences(symbols, lengths),
            iterations=iterations,
            method=method,
            tolerance=tolerance,
            frozen=frozen,
            restarts=restarts,
            seed=seed,
            jobs=jobs,
        )
        fitted_model = self._from_parameters(result.parameters, self.states, self.symbols)
        return Fit(fitted_model, result.log_likelihoods, result.converged)

    def sample(self, n: int, seed: Seed = None) -> Sample:
        """Draw one sequence of states and symbols from the model.

        Args:
            n: The number of steps.
            seed: The seed or the generator of the random numbers.

        Raises:
            InputError: If `n` is negative.
        """
        if n < 0:
            raise InputError(f"n is {n}; give 0 or more")
        state_samples, symbol_samples = np.random.default_rng(seed).random((2, n))
        states = sample_markov_chain(self.start, self.transition, state_samples)
        symbols = sample_symbols(self.emission, states, symbol_samples)
        return Sample(self._state_alphabet.decode_indices(states), self._symbol_alphabet.decode_indices(symbols))

    def path_log_probability(self, states: RawSequences) -> float:
        """Return the log probability of a state path under `start` and `transition`, without the emissions.

        Args:
            states: One sequence of state names or, if the states have none, of indices.
        """
        path = self._state_alphabet.encode_sequences(states, None).items
        return float(self.log_start[path[:1]].sum() + self.log_transition[path[:-1], path[1:]].sum())

    def stationary(self) -> np.ndarray:
        """Return the long-run fraction of steps in each state, shape (state_count,).

        If the chain has several stationary distributions, this is the one that it reaches from `start`.
        """
        return compute_stationary_distribution(self.start, self.transition)

    def save(self, path: FilePath) -> None:
        """Write the model to a file, from which `load` restores every bit of it.

        Args:
            path: The file, which is replaced atomically.

        Raises:
            InputError: If the name of a state or a symbol is neither a string nor a number.
            OutputError: If the file cannot be written, or is an existing file other than a model of this kind.
        """
        for alphabet in (self._state_alphabet, self._symbol_alphabet):
            for name in alphabet.names or ():
                if type(name) not in _SERIALIZABLE_NAME_TYPES:
                    raise InputError(
                        f"the {alphabet.item_kind} name {name!r} cannot be saved; use only strings and numbers as names"
                    )
        settings = {"states": self.states, "symbols": self.symbols}
        check_output_path(path, model_kind="hmm")
        save_model(path, "hmm", ModelPayload(settings, self._parameters.to_arrays()))

    @classmethod
    def load(cls, path: FilePath) -> HMM:
        """Read a model that `save` wrote. Loading runs no code from the file.

        Args:
            path: The model file.

        Raises:
            ModelFileError: If the file is unreadable, corrupt or not an HMM.
        """
        return load_model(path, hmm=cls.from_payload)

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> HMM:
        """Return the model in `payload`, the content of a model file of kind "hmm"."""
        parameters = HMMParameters.from_arrays(payload.arrays)
        return cls._from_parameters(parameters, payload.settings["states"], payload.settings["symbols"])


def _make_alphabet(item_kind: str, size_or_names: int | Sequence[Hashable]) -> Alphabet:
    """Return the alphabet of `item_kind` that has the given size and no names, or the given names."""
    if isinstance(size_or_names, int | np.integer):
        return Alphabet(item_kind, int(size_or_names))
    return Alphabet(item_kind, len(size_or_names), size_or_names)
