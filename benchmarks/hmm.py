"""The speed of the public HMM against hmmlearn and, if it is installed, dynamax, on one thread and in float64."""

import logging
import os
from functools import partial
from importlib.util import find_spec
from itertools import product
from statistics import geometric_mean

# The libraries read these variables when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_ENABLE_X64="1")

import numpy as np
from hmmlearn.hmm import CategoricalHMM
lazy import jax
lazy from dynamax.hidden_markov_model import inference as dynamax_inference

from benchmarks.measurement import measure_best_time, print_header, print_row, report_target
from hmmie import HMM

SYMBOL_COUNT = 27
SHORT_SEQUENCE_LENGTH = 20
STEP_COUNT_BY_STATE_COUNT = {4: 400_000, 27: 60_000, 128: 10_000}
INFERENCE_TASKS = ("likelihood", "Viterbi", "posteriors")
#: Every `build_*_calls` function returns its calls in this order.
TASKS = (*INFERENCE_TASKS, "Baum-Welch step")


def build_model(state_count, is_sparse):
    """Return a random model. If `is_sparse`, it keeps only a cycle and up to three random edges from each state."""
    model = HMM.random(state_count, SYMBOL_COUNT, seed=0)
    if not is_sparse:
        return model
    rng = np.random.default_rng(0)
    adjacency = np.roll(np.eye(state_count), 1, axis=1)
    random_edge_count = 1 if state_count == 4 else 3
    for _ in range(random_edge_count):
        adjacency[np.arange(state_count), rng.integers(state_count, size=state_count)] = 1
    weights = adjacency * model.transition
    return model.replace(transition=weights / weights.sum(axis=1, keepdims=True))


def make_short_lengths(symbols):
    """Return the `lengths` that split `symbols` into sequences of `SHORT_SEQUENCE_LENGTH` steps."""
    return np.full(len(symbols) // SHORT_SEQUENCE_LENGTH, SHORT_SEQUENCE_LENGTH)


def build_hmmie_calls(model, symbols, lengths):
    """Return a function without arguments for each of `TASKS`, using hmmie."""
    methods = (model.log_likelihood, model.viterbi, model.posteriors, partial(model.fit, iterations=1))
    return [partial(method, symbols, lengths, jobs=1) for method in methods]


def build_hmmlearn_calls(model, symbols, lengths, implementation):
    """Return a function without arguments for each of `TASKS`, using hmmlearn's "log" or "scaling" `implementation`."""

    def call_method(method):
        estimator = CategoricalHMM(
            len(model.start), n_features=SYMBOL_COUNT, n_iter=1, init_params="", implementation=implementation
        )
        estimator.startprob_ = model.start
        estimator.transmat_ = model.transition
        estimator.emissionprob_ = model.emission
        return method(estimator, symbols[:, None], lengths)

    methods = (CategoricalHMM.score, CategoricalHMM.decode, CategoricalHMM.predict_proba, CategoricalHMM.fit)
    return [partial(call_method, method) for method in methods]


def build_dynamax_calls(model, symbols, lengths):
    """Return a function without arguments for each of `TASKS`, using dynamax, compiled and batched by JAX."""
    start = jax.numpy.asarray(model.start)
    transition = jax.numpy.asarray(model.transition)
    log_scores = jax.numpy.asarray(model.log_emission.T)
    sequences = jax.numpy.asarray(symbols if lengths is None else symbols.reshape(-1, SHORT_SEQUENCE_LENGTH))

    def compute_log_likelihood(sequence):
        return dynamax_inference.hmm_filter(start, transition, log_scores[sequence]).marginal_loglik

    def find_viterbi_path(sequence):
        return dynamax_inference.hmm_posterior_mode(start, transition, log_scores[sequence])

    def compute_posteriors(sequence):
        return dynamax_inference.hmm_smoother(start, transition, log_scores[sequence]).smoothed_probs

    def compute_expected_counts(sequence):
        posterior = dynamax_inference.hmm_two_filter_smoother(start, transition, log_scores[sequence])
        return posterior.trans_probs, jax.numpy.zeros_like(log_scores).at[sequence].add(posterior.smoothed_probs)

    def build_call(function):
        compiled_function = jax.jit(function if lengths is None else jax.vmap(function))
        return lambda: jax.block_until_ready(compiled_function(sequences))

    functions = (compute_log_likelihood, find_viterbi_path, compute_posteriors, compute_expected_counts)
    return [build_call(function) for function in functions]


def time_calls(calls, min_total_seconds=0.1, min_repeats=3):
    """Return an array of the best time of each of `calls`, in seconds."""
    return np.array([measure_best_time(call, min_total_seconds, min_repeats) for call in calls])


def time_hmmlearn(model, symbols, lengths):
    """Return the time of each of `TASKS` in the faster of hmmlearn's two implementations, in seconds."""
    seconds_by_implementation = [
        time_calls(build_hmmlearn_calls(model, symbols, lengths, implementation), min_total_seconds=0, min_repeats=1)
        for implementation in ("log", "scaling")
    ]
    return np.min(seconds_by_implementation, axis=0)


def compare_libraries():
    """Print the table of throughputs, and return the speedups of all its cells over hmmlearn and over dynamax."""
    all_hmmlearn_speedups = []
    all_dynamax_speedups = []
    print("Each cell: million steps per second; speedup over hmmlearn; speedup over dynamax.")
    print_header("States", "Graph", "Sequences", *TASKS)
    for state_count, is_sparse, is_batch in product(STEP_COUNT_BY_STATE_COUNT, (False, True), (False, True)):
        model = build_model(state_count, is_sparse)
        symbols = model.sample(STEP_COUNT_BY_STATE_COUNT[state_count], seed=1).symbols
        lengths = make_short_lengths(symbols) if is_batch else None
        hmmie_seconds = time_calls(build_hmmie_calls(model, symbols, lengths))
        throughputs = len(symbols) / hmmie_seconds / 1e6
        hmmlearn_speedups = time_hmmlearn(model, symbols, lengths) / hmmie_seconds
        all_hmmlearn_speedups.extend(hmmlearn_speedups)
        cells = [
            f"{throughput:.1f}; {speedup:.0f}×"
            for throughput, speedup in zip(throughputs, hmmlearn_speedups, strict=True)
        ]
        if find_spec("dynamax"):
            dynamax_speedups = time_calls(build_dynamax_calls(model, symbols, lengths)) / hmmie_seconds
            all_dynamax_speedups.extend(dynamax_speedups)
            cells = [f"{cell}; {speedup:.1f}×" for cell, speedup in zip(cells, dynamax_speedups, strict=True)]
        print_row(state_count, "sparse" if is_sparse else "dense", "many" if is_batch else "one", *cells)
    return all_hmmlearn_speedups, all_dynamax_speedups


def report_latency():
    """Print the time of each of `INFERENCE_TASKS` on a list of ten symbols."""
    calls = build_hmmie_calls(build_model(4, is_sparse=False), list(range(10)), None)
    for task, call in zip(INFERENCE_TASKS, calls, strict=False):
        report_target(f"{task} of 10 steps, microseconds", measure_best_time(call) * 1e6, 20, at_most=True)


def report_thread_scaling():
    """Print the speedup of the log likelihood of a large batch on two threads."""
    model = build_model(27, is_sparse=False)
    symbols = model.sample(4_000_000, seed=1).symbols
    lengths = make_short_lengths(symbols)
    one_thread_seconds = measure_best_time(partial(model.log_likelihood, symbols, lengths, jobs=1))
    two_thread_seconds = measure_best_time(partial(model.log_likelihood, symbols, lengths, jobs=2))
    report_target("speedup of two threads over one", one_thread_seconds / two_thread_seconds, 1.7)


def main():
    """Run the comparison on one core, and then the latency and thread scaling benchmarks on all cores."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    available_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(available_cores)})
    hmmlearn_speedups, dynamax_speedups = compare_libraries()
    os.sched_setaffinity(0, available_cores)
    report_target("speedup over hmmlearn, minimum", min(hmmlearn_speedups), 4)
    report_target("speedup over hmmlearn, geometric mean", geometric_mean(hmmlearn_speedups), 20)
    if dynamax_speedups:
        report_target("speedup over dynamax, minimum", min(dynamax_speedups), 2)
        print(f"       speedup over dynamax, geometric mean: {geometric_mean(dynamax_speedups):.1f}")
    report_latency()
    report_thread_scaling()


if __name__ == "__main__":
    main()
