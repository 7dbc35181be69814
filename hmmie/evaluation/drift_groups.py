"""Groups of unfamiliar documents in a run.

A run has drifted if more of its texts are novel, or share a key that is rare in training, than a random split of
all texts into training and run would give. Both tests are exact under that hypothesis.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.evaluation.text_profile import TextProfile, list_distinct_keys
from hmmie.features.text_sketch import KEY_COUNT, sketch_texts

#: A group has at least this many texts, and this fraction of the run.
_MIN_GROUP_SIZE = 3
_MIN_GROUP_FRACTION = 0.02
_MAX_GROUP_COUNT = 5
#: Novelty is tested at thresholds that these fractions of the training texts exceed, each at `_NOVELTY_SIGNIFICANCE`.
_TESTED_TAIL_FRACTIONS = (0, 0.01, 0.03, 0.06)
_NOVELTY_SIGNIFICANCE = 0.006
#: A text that exceeds the novelty of every training text by this much needs no test.
_OUTLIER_MARGIN = 2.0
#: The significance of a shared key, before the correction for the number of keys of a similar frequency.
_SHARED_KEY_SIGNIFICANCE = 0.02
#: Keys of up to this many training texts are tested.
_MAX_SHARED_KEY_TRAINING_COUNT = 3
#: A key is rare if at most this fraction of the training texts have it.
_MAX_RARE_FRACTION = 0.05
#: The signature of a group is the rare keys of at least this fraction of its seed texts.
_MIN_SIGNATURE_SUPPORT = 0.4
#: A member of a group has at least this fraction of its signature.
_MIN_SIGNATURE_OVERLAP = 0.25


class TextGroup(NamedTuple):
    """Unfamiliar texts of a run.

    Attributes:
        text_indices: Their indices. The first is the most typical one.
        is_cohesive: Whether they resemble each other. Otherwise they are those that belong to no other group.
    """

    text_indices: list[int]
    is_cohesive: bool


def find_unfamiliar_groups(profile: TextProfile, texts: Sequence[str]) -> list[TextGroup]:
    """Return the groups among the non-empty `texts` of a run, or an empty list if the run has not drifted."""
    min_size = max(_MIN_GROUP_SIZE, math.ceil(_MIN_GROUP_FRACTION * len(texts)))
    if len(texts) < min_size:
        return []
    sketches = sketch_texts(texts)
    keys_by_text = list_distinct_keys(sketches)
    novelties = profile.compute_novelties(sketches)
    is_novel = _find_novel_texts(profile, novelties, min_size)
    is_unfamiliar = is_novel | _find_texts_with_shared_keys(profile, keys_by_text, min_size)
    if not is_unfamiliar.any():
        return []
    is_unfamiliar |= novelties > profile.novelty_threshold
    is_rare = profile.key_frequencies <= _MAX_RARE_FRACTION * profile.text_count
    rare_keys = {
        index: set(keys_by_text[index][is_rare[keys_by_text[index]]].tolist())
        for index in np.argsort(-novelties, kind="stable").tolist()
        if is_unfamiliar[index]
    }
    return _cluster_texts(rare_keys, min_size)


def _find_novel_texts(profile: TextProfile, novelties: np.ndarray, min_size: int) -> np.ndarray:
    """Return a mask of the texts above the highest threshold that significantly many of `novelties` exceed."""
    reference = profile.reference_novelties
    for tail_count in sorted({int(fraction * len(reference)) for fraction in _TESTED_TAIL_FRACTIONS}):
        is_novel = novelties > reference[tail_count]
        novel_count = int(is_novel.sum())
        excess_count = novel_count - len(novelties) * tail_count / len(reference)
        p_value = _compute_tail_probability(novel_count, len(novelties), tail_count, len(reference))
        if excess_count >= min_size and p_value < _NOVELTY_SIGNIFICANCE:
            return is_novel
    is_outlier = novelties > reference[0] + _OUTLIER_MARGIN
    return is_outlier & (is_outlier.sum() >= max(min_size, 2 * len(novelties) / len(reference)))


def _find_texts_with_shared_keys(profile: TextProfile, keys_by_text: list[np.ndarray], min_size: int) -> np.ndarray:
    """Return a mask of the texts with a key that few training texts have, and significantly more of the run."""
    run_frequencies = np.bincount(np.concatenate(keys_by_text), minlength=KEY_COUNT)
    seen_totals = (run_frequencies + profile.key_frequencies)[profile.key_frequencies > 0]
    is_shared = np.zeros(KEY_COUNT, bool)
    for training_count in range(_MAX_SHARED_KEY_TRAINING_COUNT + 1):
        is_candidate = (profile.key_frequencies == training_count) & (run_frequencies >= min_size)
        for run_count in np.unique(run_frequencies[is_candidate]).tolist():
            total_count = run_count + training_count
            test_count = 1 + np.count_nonzero((total_count <= seen_totals) & (seen_totals < 2 * total_count))
            p_value = _compute_tail_probability(run_count, len(keys_by_text), training_count, profile.text_count)
            if p_value * test_count * (1 + training_count) < _SHARED_KEY_SIGNIFICANCE:
                is_shared |= is_candidate & (run_frequencies >= run_count)
                break
    return np.array([is_shared[keys].any() for keys in keys_by_text])


def _compute_tail_probability(run_count: int, run_size: int, training_count: int, training_size: int) -> float:
    """Return the p-value of Fisher's exact test that `run_count / run_size` exceeds the fraction in training."""
    total_count = run_count + training_count
    split_count = sum(
        math.comb(training_size, count) * math.comb(run_size, total_count - count)
        for count in range(training_count + 1)
    )
    return split_count / math.comb(run_size + training_size, total_count)


def _cluster_texts(rare_keys: dict[int, set[int]], min_size: int) -> list[TextGroup]:
    """Group the texts of `rare_keys`, which is consumed. The most frequent key seeds each group in turn."""
    groups: list[TextGroup] = []
    while len(groups) < _MAX_GROUP_COUNT and any(rare_keys.values()):
        ((seed_key, _),) = Counter(key for keys in rare_keys.values() for key in sorted(keys)).most_common(1)
        seed_texts = [keys for keys in rare_keys.values() if seed_key in keys]
        support = Counter(key for keys in seed_texts for key in keys)
        signature = {key for key, count in support.items() if count >= _MIN_SIGNATURE_SUPPORT * len(seed_texts)}
        overlaps = {index: len(keys & signature) / len(signature) for index, keys in rare_keys.items()}
        members = [index for index, overlap in overlaps.items() if overlap >= _MIN_SIGNATURE_OVERLAP]
        if min(len(seed_texts), len(members)) < min_size:
            break
        groups.append(TextGroup(sorted(members, key=lambda index: -overlaps[index]), is_cohesive=True))
        for index in members:
            del rare_keys[index]
    groups.sort(key=lambda group: -len(group.text_indices))
    if len(rare_keys) >= min_size:
        groups.append(TextGroup(list(rare_keys), is_cohesive=False))
    return groups
