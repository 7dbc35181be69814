"""The training methods behind one interface, which fits taggers on subsets of a corpus."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hmmie.core.errors import InputError
from hmmie.inference.tagger import Tagger
from hmmie.structures.state_graph import StateGraph
from hmmie.structures.tagger_features import BAUM_WELCH, GRADIENT, TaggerFeatures
from hmmie.training.baum_welch import fit_baum_welch
from hmmie.training.corpus import Corpus
from hmmie.training.crf import fit_crf
from hmmie.training.parameters import ModelParameters
from hmmie.training.quantization import quantize_parameters

#: Takes the corpus, the state graph, the features, the training subsequences, the seed and the iteration scale.
type TrainingMethod = Callable[[Corpus, StateGraph, TaggerFeatures, np.ndarray, int, float], ModelParameters]

TRAINING_METHODS: frozendict[str, TrainingMethod] = frozendict({GRADIENT: fit_crf, BAUM_WELCH: fit_baum_welch})


def get_training_method(name: str) -> TrainingMethod:
    """Return the method that `name` selects, or raise InputError."""
    if name not in TRAINING_METHODS:
        raise InputError(f"method is {name!r}; choose from {', '.join(TRAINING_METHODS)}")
    return TRAINING_METHODS[name]


@dataclass(frozen=True)
class Trainer:
    """Fits models on one corpus with one method, choice of features and seed. Threads may share it."""

    corpus: Corpus
    method: str
    features: TaggerFeatures
    seed: int

    def fit_parameters(
        self, state_graph: StateGraph, document_indices: np.ndarray, iteration_scale: float = 1
    ) -> ModelParameters:
        """Fit the weights on `document_indices`, with `iteration_scale` times the method's default iterations."""
        subsequence_indices = self.corpus.select_subsequences(document_indices)
        fit = get_training_method(self.method)
        return fit(self.corpus, state_graph, self.features, subsequence_indices, self.seed, iteration_scale)

    def build_tagger(self, state_graph: StateGraph, parameters: ModelParameters) -> Tagger:
        """Return a tagger with the quantized form of `parameters`."""
        return Tagger(state_graph, self.corpus.feature_extractor, quantize_parameters(self.corpus, parameters))
