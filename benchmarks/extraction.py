"""Accuracy, training time and speed beside CRFsuite, in one run."""

from pathlib import Path
from statistics import geometric_mean, mean

lazy from matplotlib.figure import Figure

from benchmarks.crfsuite import train_crfsuite
from benchmarks.measurement import (
    build_argument_parser,
    compute_span_f1,
    find_corpora,
    measure_best_time,
    print_header,
    print_row,
    read_splits,
    report_target,
    score_extractor,
    time_call,
)
from hmmie import Extractor

FEW_SHOT_COUNT = 25
HIGH_CONFIDENCE = 0.95
#: The dev texts are repeated up to this many characters to measure the speed-up of a second thread.
THREADING_CHARACTERS = 3_000_000
HMMIE_COLOUR = "#1c6fd1"


def measure_accuracy(extractor, peer, train_documents, dev_documents):
    """Return the accuracy figures of one corpus by column name."""
    texts = [document.text for document in dev_documents]
    few_documents = train_documents[:FEW_SHOT_COUNT]
    semi_supervised_extractor = Extractor.train(few_documents, unlabelled=train_documents[FEW_SHOT_COUNT:])
    return {
        "peer F1": compute_span_f1(dev_documents, map(peer, texts)),
        "F1": score_extractor(extractor, dev_documents),
        "peer F1 from 25": compute_span_f1(dev_documents, map(train_crfsuite(few_documents), texts)),
        "F1 from 25": score_extractor(Extractor.train(few_documents), dev_documents),
        "with unlabelled": score_extractor(semi_supervised_extractor, dev_documents),
        "calibration error, %": 100 * extractor.evaluate(dev_documents).calibration_error,
    }


def measure_speed(extractor, peer, texts):
    """Return the speed figures of one corpus by column name."""
    peer_seconds = measure_best_time(lambda: list(map(peer, texts)))
    batch_seconds = measure_best_time(lambda: list(extractor.extract_many(texts, jobs=1)))
    span_object_seconds = measure_best_time(lambda: list(map(list, extractor.extract_many(texts, jobs=1))))
    single_call_seconds = measure_best_time(lambda: list(map(extractor.extract, texts)))
    repeated_texts = texts * (1 + THREADING_CHARACTERS // sum(map(len, texts)))
    one_thread_seconds = measure_best_time(lambda: list(extractor.extract_many(repeated_texts, jobs=1)))
    two_thread_seconds = measure_best_time(lambda: list(extractor.extract_many(repeated_texts, jobs=2)))
    return {
        "MB/s": sum(len(text.encode()) for text in texts) / batch_seconds / 1e6,
        "times peer": peer_seconds / batch_seconds,
        "with Span objects": peer_seconds / span_object_seconds,
        "one text a call": peer_seconds / single_call_seconds,
        "two threads": one_thread_seconds / two_thread_seconds,
    }


def check_confident_spans(extractor, documents):
    """Return whether each predicted span with a confidence of at least `HIGH_CONFIDENCE` is correct."""
    return [
        span[:3] in {gold_span[:3] for gold_span in document.spans}
        for document in documents
        for span in extractor.extract(document.text)
        if span.confidence >= HIGH_CONFIDENCE
    ]


def plot_results(results, output_path):
    """Draw the F1 and speed of each corpus in `results` beside the peer's."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    corpus_names = list(results)[::-1]
    full_axis, few_shot_axis, speed_axis = figure.subplots(1, 3, sharey=True)
    for axis, column, title in (
        (full_axis, "F1", "F1, all of train"),
        (few_shot_axis, "F1 from 25", "F1, 25 documents"),
    ):
        peer_scores = [results[name][f"peer {column}"] for name in corpus_names]
        hmmie_scores = [results[name][column] for name in corpus_names]
        axis.hlines(corpus_names, peer_scores, hmmie_scores, color="#c9d0d7", zorder=1)
        axis.scatter(peer_scores, corpus_names, color="#8a949e", label="CRFsuite")
        axis.scatter(hmmie_scores, corpus_names, color=HMMIE_COLOUR, label="hmmie")
        axis.set(title=title, xlim=(-4, 100))
    full_axis.legend(loc="upper left", frameon=False)
    speed_ratios = [results[name]["times peer"] for name in corpus_names]
    speed_axis.bar_label(speed_axis.barh(corpus_names, speed_ratios, 0.5, color=HMMIE_COLOUR), fmt=" %.0f×")
    speed_axis.set(title="Speed, times CRFsuite")
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
    figure.savefig(output_path, metadata={"Date": None})


def print_table(results, columns):
    """Print `columns` of each corpus in `results`, and their means."""
    print_header("Corpus", *columns)
    for corpus_name, figures in results.items():
        print_row(corpus_name, *(figures[column] for column in columns))
    print_row("mean", *(mean(figures[column] for figures in results.values()) for column in columns))


def report_targets(rows, confident_outcomes):
    """Print each target beside its figure. `rows` has the figures of each corpus by column name."""
    f1_gains = [row["F1"] - row["peer F1"] for row in rows]
    report_target("F1 above CRFsuite, mean", mean(f1_gains), 4.5)
    report_target("F1 above CRFsuite, minimum", min(f1_gains), 0)
    error_ratios = [(100 - row["F1"]) / max(100 - row["peer F1"], 0.1) for row in rows]
    report_target("errors as a fraction of CRFsuite's", mean(error_ratios), 2 / 3, at_most=True)
    for column, target in (("F1 from 25", 10), ("with unlabelled", 15)):
        report_target(f"{column} above CRFsuite", mean(row[column] - row["peer F1 from 25"] for row in rows), target)
    calibration_errors = [row["calibration error, %"] / 100 for row in rows]
    report_target("calibration error, mean", mean(calibration_errors), 0.03, at_most=True)
    report_target("calibration error, maximum", max(calibration_errors), 0.06, at_most=True)
    report_target(f"precision at confidence {HIGH_CONFIDENCE}", mean(confident_outcomes), HIGH_CONFIDENCE)
    training_speedups = [row["peer training, s"] / row["four-state, s"] for row in rows]
    report_target("speed-up of training four-state, minimum", min(training_speedups), 2)
    training_ratio = sum(row["training, s"] for row in rows) / sum(row["peer training, s"] for row in rows)
    report_target("default training, times CRFsuite's time", training_ratio, 4, at_most=True)
    report_target("speed, geometric mean", geometric_mean(row["times peer"] for row in rows), 50)
    report_target("speed, minimum", min(row["times peer"] for row in rows), 25)
    report_target("one text a call, minimum", min(row["one text a call"] for row in rows), 2)
    report_target("two threads against one", geometric_mean(row["two threads"] for row in rows), 1.7)


def main():
    parser = build_argument_parser(__doc__)
    parser.add_argument("--plot", type=Path, help="draw the results in this SVG file")
    arguments = parser.parse_args()
    results = {}
    confident_outcomes = []
    for corpus_name, corpus_directory in find_corpora(arguments.data).items():
        train_documents, dev_documents = read_splits(corpus_directory)
        Extractor.train(train_documents[:FEW_SHOT_COUNT]).extract("")  # Loads the compiled code.
        peer_seconds, peer = time_call(train_crfsuite, train_documents)
        training_seconds, extractor = time_call(Extractor.train, train_documents)
        four_state_seconds, _ = time_call(Extractor.train, train_documents, structure="four-state")
        accuracy = measure_accuracy(extractor, peer, train_documents, dev_documents)
        timings = {
            "peer training, s": peer_seconds,
            "training, s": training_seconds,
            "four-state, s": four_state_seconds,
            **measure_speed(extractor, peer, [document.text for document in dev_documents]),
        }
        results[corpus_name] = accuracy | timings
        confident_outcomes += check_confident_spans(extractor, dev_documents)
    print_table(results, list(accuracy))
    print_table(results, list(timings))
    report_targets(list(results.values()), confident_outcomes)
    if arguments.plot:
        plot_results(results, arguments.plot)


if __name__ == "__main__":
    main()
