"""Decoding of a batch of tokenized texts: candidate generation, the noise HMM, the lattice and reranking."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.normalize.candidates import (
    SPLIT_REPLACEMENT,
    UNCHANGED_CANDIDATE,
    TokenCandidates,
    allocate_candidates,
    build_candidate_search,
    generate_candidates,
)
from hmmie.normalize.channel_model import Channel, allocate_channel_workspace
from hmmie.normalize.lattice import LatticeInput, allocate_lattice, select_candidates
from hmmie.normalize.noise_states import MERGE_WITH_NEXT, MERGE_WITH_PREVIOUS, NoiseModel
from hmmie.normalize.observed_forms import NO_REPLACEMENT
from hmmie.normalize.parameters import NormalizerParameters
from hmmie.normalize.reranker import (
    CandidateFeatures,
    compute_reranker_weights,
    extract_candidate_features,
    rerank_candidates,
    select_changes,
)
from hmmie.normalize.shortlist import NO_WORD
from hmmie.normalize.token_batch import FormBatch, TokenBatch, encode_batch
from hmmie.normalize.tokenizer import fold_token
from hmmie.normalize.verbatim import find_units_of_kept_digits
from hmmie.normalize.vocabulary import Vocabulary

PROBABILITY_DECIMALS = 3
#: A longer text is decoded in independent chunks of this many tokens.
_MAX_TEXT_TOKENS = 20_000


class DecodedBatch(NamedTuple):
    """The result of decoding. Token indices refer to the concatenation of all texts.

    Attributes:
        selections: Int64, shape (token_count,). The best candidate or pseudo-candidate. 0 leaves a token unchanged.
        confidences: Float64, shape (token_count,). The rounded probability of each selected change.
        probabilities: The reranked `TokenPosteriors.candidate_probabilities`.
        tokens: The encoded tokens.
        candidates: The candidates of each form.
        vocabulary: The vocabulary that the replacement ids refer to.
    """

    selections: np.ndarray
    confidences: np.ndarray
    probabilities: np.ndarray
    tokens: TokenBatch
    candidates: TokenCandidates
    vocabulary: Vocabulary

    def get_replacements(self, token_indices: np.ndarray, candidate_indices: np.ndarray) -> list[str]:
        """Return the text of one candidate of each token. It is "" for candidate 0 and for `MERGE_WITH_PREVIOUS`."""
        is_candidate = candidate_indices < MERGE_WITH_NEXT
        form_ids = self.tokens.form_ids[token_indices]
        replacement_ids = self.candidates.replacement_ids[form_ids, np.where(is_candidate, candidate_indices, 0)]
        replacement_ids = np.where(is_candidate, replacement_ids, self.tokens.merged_word_ids[token_indices])
        replacement_ids[candidate_indices == MERGE_WITH_PREVIOUS] = NO_REPLACEMENT
        return _spell_replacements(self.vocabulary, self.candidates, form_ids, replacement_ids)


class _ThreadWorkspace(threading.local):
    """The scratch memory of the compiled stages. The constructor runs once in each thread that uses it."""

    def __init__(self, typo_channel: Channel, texting_channel: Channel) -> None:
        """Allocate the buffers of the current thread."""
        self.candidate_search = build_candidate_search(typo_channel, texting_channel)
        self.channel_workspace = allocate_channel_workspace()
        self.lattice = allocate_lattice()


class BatchDecoder:
    """The tables and the decoding stages of one normalizer. Threads may share it.

    Attributes:
        vocabulary: The lookup tables.
        channels: The typo channel and the texting channel.
    """

    def __init__(self, parameters: NormalizerParameters) -> None:
        """Build the tables from `parameters`."""
        self.vocabulary = Vocabulary(parameters)
        self.channels = [counts.estimate_channel() for counts in parameters.channel_counts]
        self._noise_model = NoiseModel(self.vocabulary.observed_forms, parameters.novelty_rates)
        self._reranker_weights = compute_reranker_weights(parameters)
        self._trees = parameters.trees
        self._workspace = _ThreadWorkspace(*self.channels)

    def decode_texts(self, texts: Sequence[Sequence[str]], min_confidence: float = 0.0) -> DecodedBatch:
        """Select a candidate for each token of `texts`. A change needs a probability of at least `min_confidence`."""
        forms, batch, path = self._decode_lattices(texts)
        probabilities = batch.posteriors.candidate_probabilities
        features = extract_candidate_features(self.vocabulary, forms, batch, path)
        rerank_candidates(features, self._reranker_weights, self._trees, probabilities)
        changes = select_changes(features, probabilities, forms.is_number[batch.tokens.form_ids])
        selections = np.where(path >= MERGE_WITH_NEXT, path, changes)
        confidences = probabilities[np.arange(len(selections)), selections].astype(float).round(PROBABILITY_DECIMALS)
        selections[confidences < min_confidence] = UNCHANGED_CANDIDATE
        flags = forms.word_classes[batch.tokens.form_ids]
        is_kept = selections == UNCHANGED_CANDIDATE
        selections[find_units_of_kept_digits(flags, batch.tokens.text_offsets, is_kept)] = UNCHANGED_CANDIDATE
        return DecodedBatch(selections, confidences, probabilities, batch.tokens, batch.candidates, self.vocabulary)

    def extract_reranker_features(self, texts: Sequence[Sequence[str]]) -> tuple[CandidateFeatures, list[str]]:
        """Return the features of the candidates that change a token of `texts`, and their folded replacements."""
        forms, batch, path = self._decode_lattices(texts)
        features = extract_candidate_features(self.vocabulary, forms, batch, path)
        form_ids = batch.tokens.form_ids[features.token_indices]
        replacement_ids = batch.candidates.replacement_ids[form_ids, features.candidate_indices]
        replacements = _spell_replacements(self.vocabulary, batch.candidates, form_ids, replacement_ids)
        return features, list(map(fold_token, replacements))

    def _decode_lattices(self, texts: Sequence[Sequence[str]]) -> tuple[FormBatch, LatticeInput, np.ndarray]:
        """Run the stages before reranking. Return their output, with the candidate of each token on the best path."""
        vocabulary = self.vocabulary
        chunks = [
            text[start : start + _MAX_TEXT_TOKENS] for text in texts for start in range(0, len(text), _MAX_TEXT_TOKENS)
        ]
        forms, tokens = encode_batch(vocabulary, chunks)
        candidates = allocate_candidates(len(forms.word_ids))
        generate_candidates(
            vocabulary.word_tables,
            vocabulary.observed_forms,
            self._workspace.candidate_search,
            self._workspace.channel_workspace,
            forms,
            candidates,
        )
        batch = LatticeInput(
            bigram_model=vocabulary.word_tables.bigram_model,
            trigram_table=vocabulary.trigram_table,
            log_priors=vocabulary.log_priors,
            boundary_word_ids=vocabulary.boundary_word_ids,
            form_word_ids=forms.word_ids,
            tokens=tokens,
            candidates=candidates,
            posteriors=self._noise_model.compute_posteriors(forms, tokens, candidates),
        )
        path = np.zeros(len(tokens.form_ids), np.int64)
        select_candidates(batch, self._workspace.lattice, path)
        return forms, batch, path


def _spell_replacements(
    vocabulary: Vocabulary, candidates: TokenCandidates, form_ids: np.ndarray, replacement_ids: np.ndarray
) -> list[str]:
    """Return the text of each of `replacement_ids`, which belongs to the form at the same index of `form_ids`."""
    spellings = vocabulary.cased_replacements
    is_split = replacement_ids == SPLIT_REPLACEMENT
    texts = list(map(spellings.__getitem__, np.where(is_split, NO_REPLACEMENT, replacement_ids).tolist()))
    for index in np.flatnonzero(is_split).tolist():
        word_ids = candidates.split_word_ids[form_ids[index]].tolist()
        texts[index] = " ".join(spellings[word_id] for word_id in word_ids if word_id != NO_WORD)
    return texts
