"""The gain of the search over its start, `boundaries`: F1 on dev, as means over seeds."""

from statistics import mean

from benchmarks.measurement import (
    build_argument_parser,
    find_corpora,
    print_header,
    print_row,
    read_splits,
    report_target,
    score_extractor,
)
from hmmie import Extractor

#: The training method and the number of training documents of each setting; None is all.
SETTINGS = {"gradient": ("gradient", None), "gradient from 25": ("gradient", 25), "baum-welch": ("baum-welch", None)}


def compute_mean_f1(train_documents, dev_documents, seed_count, **options):
    """Return the dev F1 of `Extractor.train(**options)`, averaged over `seed_count` seeds."""
    extractors = (Extractor.train(train_documents, seed=seed, **options) for seed in range(seed_count))
    return mean(score_extractor(extractor, dev_documents) for extractor in extractors)


def main():
    parser = build_argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    gains = {setting: [] for setting in SETTINGS}
    print_header("Corpus", *(f"{setting}: {structure}" for setting in SETTINGS for structure in ("fixed", "learned")))
    for corpus_name, corpus_directory in find_corpora(arguments.data).items():
        train_documents, dev_documents = read_splits(corpus_directory)
        cells = []
        for setting, (method, document_count) in SETTINGS.items():
            splits = (train_documents[:document_count], dev_documents)
            fixed_f1 = compute_mean_f1(*splits, arguments.seeds, method=method, structure="boundaries")
            learned_f1 = compute_mean_f1(*splits, arguments.seeds, method=method, structure="learn")
            gains[setting].append(learned_f1 - fixed_f1)
            cells += [fixed_f1, learned_f1]
        print_row(corpus_name, *cells)
    report_target("gain under baum-welch", mean(gains["baum-welch"]), 3)
    report_target("gain under gradient", mean(gains["gradient"]), 1.5)
    for setting in ("gradient", "gradient from 25"):
        report_target(f"minimum gain, {setting}", min(gains[setting]), -0.5)


if __name__ == "__main__":
    main()
