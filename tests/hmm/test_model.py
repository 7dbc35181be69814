"""The public HMM, against enumeration of all paths and against hmmlearn."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from hmmie import HMM, HmmieError

WEATHER_MODEL = HMM(
    [0.6, 0.4],
    [[0.7, 0.3], [0.4, 0.6]],
    [[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]],
    states=["Rainy", "Sunny"],
    symbols=["walk", "shop", "clean"],
)
#: The only possible sequences are 0, 1, 0, 1 and so on.
ALTERNATING_MODEL = HMM([1, 0], [[0, 1], [1, 0]], [[1, 0], [0, 1]])


def compute_joint_log_probability(model, path, symbols):
    """Return the log probability that `model` takes `path` and emits `symbols`."""
    return model.path_log_probability(path) + model.log_emission[list(path), symbols].sum()


def scale_random_cells(matrix, factor, rng):
    """Return the stochastic `matrix` with 40% of its cells multiplied by `factor`. Column 0 absorbs the difference."""
    scaled_matrix = matrix * np.where(rng.random(matrix.shape) < 0.4, factor, 1)
    scaled_matrix[:, 0] += 1 - scaled_matrix.sum(axis=1)
    return scaled_matrix.clip(0)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    state_count=st.integers(1, 4),
    step_count=st.integers(1, 5),
    seed=st.integers(0, 10**6),
    cell_factor=st.sampled_from([1, 0, 1e-300]),
)
def test_inference_matches_enumeration(state_count, step_count, seed, cell_factor):
    rng = np.random.default_rng(seed)
    model = HMM.random(state_count, 3, seed)
    model = model.replace(
        transition=scale_random_cells(model.transition, cell_factor, rng),
        emission=scale_random_cells(model.emission, cell_factor, rng),
    )
    symbols = model.sample(step_count, seed).symbols if cell_factor == 0 else rng.integers(3, size=step_count)
    paths = list(product(range(state_count), repeat=step_count))
    log_probabilities = np.array([compute_joint_log_probability(model, path, symbols) for path in paths])
    log_likelihood = np.logaddexp.reduce(log_probabilities)

    assert model.log_likelihood(symbols) == pytest.approx(log_likelihood, rel=1e-9)
    viterbi_log_probability = compute_joint_log_probability(model, model.viterbi(symbols).path, symbols)
    assert viterbi_log_probability == pytest.approx(log_probabilities.max(), rel=1e-9)

    one_hot_paths = np.eye(state_count)[paths]
    expected_posteriors = np.einsum("p,pts->ts", np.exp(log_probabilities - log_likelihood), one_hot_paths)
    assert model.posteriors(symbols) == pytest.approx(expected_posteriors, abs=1e-9)
    log_posteriors = model.forward(symbols) + model.backward(symbols) - log_likelihood
    assert np.exp(log_posteriors) == pytest.approx(expected_posteriors, abs=1e-9)

    decodings = model.best_paths(symbols, 7)
    expected_top_seven = np.sort(log_probabilities[log_probabilities > -np.inf])[::-1][:7]
    assert [decoding.log_probability for decoding in decodings] == pytest.approx(expected_top_seven)
    for path, log_probability in decodings:
        assert compute_joint_log_probability(model, path, symbols) == pytest.approx(log_probability)
    assert len({tuple(decoding.path) for decoding in decodings}) == len(decodings)


@pytest.mark.parametrize("state_count", [4, 27, 70])
def test_inference_and_fit_match_hmmlearn(state_count):
    model = HMM.random(state_count, 9, seed=state_count)
    lengths = [700, 1, 299]
    symbols = model.sample(sum(lengths), seed=0).symbols[:, None]
    oracle = CategoricalHMM(state_count, n_features=9, n_iter=3, init_params="", tol=0)
    oracle.startprob_ = model.start
    oracle.transmat_ = model.transition
    oracle.emissionprob_ = model.emission

    assert model.log_likelihood(symbols, lengths) == pytest.approx(oracle.score(symbols, lengths), rel=1e-9)
    expected_log_probability, _ = oracle.decode(symbols, lengths)
    assert model.viterbi(symbols, lengths).log_probability == pytest.approx(expected_log_probability, rel=1e-9)
    np.testing.assert_allclose(model.posteriors(symbols, lengths), oracle.predict_proba(symbols, lengths), rtol=1e-9)

    fit = model.fit(symbols, lengths, 3)
    oracle.fit(symbols, lengths)
    np.testing.assert_allclose(fit.log_likelihoods, oracle.monitor_.history, rtol=1e-9)
    np.testing.assert_allclose(fit.model.transition, oracle.transmat_, rtol=1e-9)
    np.testing.assert_allclose(fit.model.emission, oracle.emissionprob_, rtol=1e-9)


def test_model_accepts_names_nested_sequences_and_log_probabilities():
    symbols = ["walk", "shop", "clean"]
    assert np.exp(WEATHER_MODEL.log_likelihood(symbols)) == pytest.approx(0.033612)
    assert WEATHER_MODEL.viterbi([symbols, [], symbols[:1]]).path == ["Sunny", "Rainy", "Rainy", "Sunny"]
    log_model = HMM(WEATHER_MODEL.log_start, WEATHER_MODEL.log_transition, WEATHER_MODEL.log_emission, log=True)
    assert log_model.log_likelihood([0, 1, 2]) == pytest.approx(WEATHER_MODEL.log_likelihood(symbols))
    assert WEATHER_MODEL.decode(WEATHER_MODEL.log_emission.T) == WEATHER_MODEL.viterbi(symbols)


def test_empty_sequence_has_probability_one():
    assert ALTERNATING_MODEL.log_likelihood([]) == 0
    assert ALTERNATING_MODEL.posteriors([]).shape == (0, 2)


def test_impossible_sequence_has_no_path():
    assert ALTERNATING_MODEL.log_likelihood([0, 0]) == -np.inf
    decoding = ALTERNATING_MODEL.viterbi([[0, 0], [0, 1]])
    assert decoding.path.tolist() == [-1, -1, 0, 1]
    assert decoding.log_probability == -np.inf
    assert ALTERNATING_MODEL.best_paths([0, 0], 3) == []


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: ALTERNATING_MODEL.log_likelihood([0, 2]), "symbol 2 at step 1"),
        (lambda: ALTERNATING_MODEL.viterbi([-1]), "symbol -1"),
        (lambda: ALTERNATING_MODEL.viterbi([0.5]), "symbol 0.5 is not an integer"),
        (lambda: ALTERNATING_MODEL.viterbi(["a"]), "symbols have dtype"),
        (lambda: ALTERNATING_MODEL.viterbi([0, 1], [1, 2]), "add up to 3"),
        (lambda: ALTERNATING_MODEL.viterbi([0, 1], [3, -1]), "lengths contains -1"),
        (lambda: ALTERNATING_MODEL.viterbi([0, 1], [1.5, 0.5]), "lengths has dtype float64"),
        (lambda: ALTERNATING_MODEL.posteriors([0, 0]), "impossible"),
        (lambda: ALTERNATING_MODEL.fit([0, 0]), "impossible"),
        (lambda: ALTERNATING_MODEL.fit([0, 1], method="newton"), "method is 'newton'"),
        (lambda: ALTERNATING_MODEL.fit([0, 1], frozen="end"), "frozen is 'end'"),
        (lambda: ALTERNATING_MODEL.decode([[0, 0, 0]]), "2 columns"),
        (lambda: ALTERNATING_MODEL.decode([[0, np.nan]]), "log_scores contains nan"),
        (lambda: ALTERNATING_MODEL.best_paths([[0, 1], [0]], 1), "symbols has 2 sequences"),
        (lambda: WEATHER_MODEL.viterbi(["swim"]), "'swim' is not a symbol"),
        (lambda: HMM([1], [[0.9]], [[1]]), "row 0 of transition sums to 0.9"),
        (lambda: HMM([1], [[1]], [[2, -1]]), "negative"),
        (lambda: HMM([1, 0], [[1]], [[1]]), "transition has shape .* each state a row"),
        (lambda: HMM([1], [[1]], [[1], [1]]), "emission has shape .* each state a row"),
        (lambda: HMM([1], [[1]], [[1]], states=["a", "b"]), "states has 2 names"),
        (lambda: HMM.random(["a", "a"], 2), "states contains 'a' more than once"),
        (lambda: HMM.from_labelled([0], [0, 1]), "different sequence lengths"),
        (lambda: HMM.from_labelled([], []), "are empty"),
        (lambda: HMM.from_labelled([0], [0], smoothing=-1), "smoothing is -1"),
    ],
)
def test_invalid_argument_raises_error_naming_cause(invalid_call, message):
    with pytest.raises(HmmieError, match=message):
        invalid_call()


@pytest.mark.parametrize("method", ["baum-welch", "gradient"])
def test_fit_increases_likelihood_and_preserves_zeros_frozen_parameters_and_unvisited_rows(method):
    true_model = HMM([1, 0, 0], [[0.8, 0.2, 0], [0.3, 0.7, 0], [0.2, 0.3, 0.5]], [[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]])
    symbols = true_model.sample(5000, seed=0).symbols
    initial_model = true_model.replace(transition=[[0.5, 0.5, 0], [0.5, 0.5, 0], [0.2, 0.3, 0.5]])

    fit = initial_model.fit(symbols, method=method, frozen=["emission"], iterations=300)

    assert fit.converged
    assert (np.diff(fit.log_likelihoods) > -1e-8).all()
    assert fit.model.transition == pytest.approx(true_model.transition, abs=0.04)
    assert (fit.model.transition[:2, 2] == 0).all()
    assert (fit.model.emission == true_model.emission).all()


def test_fit_keeps_names_and_does_not_modify_initial_model():
    fitted_model = WEATHER_MODEL.fit(["walk", "walk", "shop"], iterations=2).model
    assert fitted_model.states == WEATHER_MODEL.states
    assert fitted_model.symbols == WEATHER_MODEL.symbols
    assert fitted_model.log_likelihood(["clean"]) == -np.inf
    assert np.exp(WEATHER_MODEL.log_likelihood(["clean"])) == pytest.approx(0.34)


def test_fit_restarts_escape_symmetric_saddle_point():
    uniform_model = HMM([0.5, 0.5], np.full((2, 2), 0.5), np.full((2, 2), 0.5))
    symbols = [0, 1] * 100
    assert uniform_model.fit(symbols).log_likelihoods[-1] < -100
    assert uniform_model.fit(symbols, restarts=3).log_likelihoods[-1] > -1


def test_from_labelled_returns_relative_frequencies():
    model = HMM.from_labelled([["a", "a", "b"], ["b", "a"]], [[0, 0, 1], [1, 1]], smoothing=0)
    assert model.states == ("a", "b")
    assert model.transition.tolist() == [[0.5, 0.5], [1, 0]]
    assert model.emission == pytest.approx(np.array([[2 / 3, 1 / 3], [0, 1]]))


def test_from_labelled_gives_unseen_state_uniform_row():
    assert HMM.from_labelled([0, 2], [0, 1], smoothing=0).transition[1] == pytest.approx(1 / 3)


def test_sample_frequencies_match_transition_probabilities():
    estimated_model = HMM.from_labelled(*WEATHER_MODEL.sample(100_000, seed=0))
    assert estimated_model.transition == pytest.approx(WEATHER_MODEL.transition, abs=0.01)


def test_stationary_solves_aperiodic_and_periodic_chains():
    assert WEATHER_MODEL.stationary() == pytest.approx([4 / 7, 3 / 7])
    assert ALTERNATING_MODEL.stationary() == pytest.approx([0.5, 0.5])


def test_results_are_independent_of_job_count():
    model = HMM.random(27, 5, seed=0)
    symbols = model.sample(400_000, seed=0).symbols.reshape(-1, 20)
    assert model.log_likelihood(symbols, jobs=1) == model.log_likelihood(symbols, jobs=3)
    assert (model.viterbi(symbols, jobs=1).path == model.viterbi(symbols, jobs=3).path).all()


def test_log_likelihood_memory_is_independent_of_sequence_length():
    model = HMM.random(27, 5, seed=0)
    symbols = model.sample(400_000, seed=0).symbols
    # The first call loads the compiled code and builds the graph.
    model.log_likelihood(symbols[:10])
    tracemalloc.start()
    model.log_likelihood(symbols)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 100_000


def test_save_and_load_round_trip_exactly(tmp_path):
    underflowing_model = HMM([0, -2000], [[0, -2000], [-2000, 0]], [[0, -np.inf], [-np.inf, 0]], log=True)
    for model in (WEATHER_MODEL, underflowing_model):
        model.save(tmp_path / "model")
        loaded_model = HMM.load(tmp_path / "model")
        assert (loaded_model.log_transition == model.log_transition).all()
        assert loaded_model.symbols == model.symbols
    assert loaded_model.log_likelihood([0, 1]) == pytest.approx(-2000)


def test_nested_list_column_is_one_sequence():
    model = HMM.random(2, 3, seed=0)
    assert model.log_likelihood([[0], [1], [2]]) == model.log_likelihood([0, 1, 2])
    assert model.log_likelihood([[0], [1], [2]], [1, 1, 1]) == pytest.approx(
        sum(model.log_likelihood([symbol]) for symbol in range(3))
    )


def test_replace_and_save_keep_log_probabilities_that_underflow(tmp_path):
    model = HMM([0, -2000], [[0, -2000], [-2000, 0]], [[0, -2000], [-2000, 0]], log=True).replace(start=[0.3, 0.7])
    model.save(tmp_path / "model.hmmie")
    for copy in (model, HMM.load(tmp_path / "model.hmmie")):
        assert copy.log_emission[0, 1] == copy.log_transition[0, 1] == -2000
        assert copy.start.tolist() == [0.3, 0.7]
