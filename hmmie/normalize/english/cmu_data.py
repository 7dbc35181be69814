"""The formats of the bundled extracts of the CMU English language model and dictionary.

scripts/build_english_data.py writes the files, and hmmie/licenses/CREDITS.md has their credits.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

CMU_DATA_PATH = Path(__file__).with_name("cmu_english.npz")
CMU_TRIGRAMS_PATH = Path(__file__).with_name("cmu_trigrams.npz")
_GAP_DTYPE = np.dtype("<i4")


class CmuData(NamedTuple):
    """A vocabulary with pronunciations and a backoff bigram model.

    Attributes:
        words: The words, in the order of their ids.
        pronunciations: The space-separated ARPAbet phonemes of each word, or "".
        log_backoffs: Float32, shape (word_count,), in nats. The backoff weight of each word as a context.
        first_word_ids: Shape (bigram_count,). The first word of each bigram.
        second_word_ids: Shape (bigram_count,), in ascending order. The second word of each bigram.
        quantized_pmi: Int8, shape (bigram_count,). `quantize_logs` of log(P(second | first) / P(second)).
    """

    words: list[str]
    pronunciations: list[str]
    log_backoffs: np.ndarray
    first_word_ids: np.ndarray
    second_word_ids: np.ndarray
    quantized_pmi: np.ndarray


class CmuTrigrams(NamedTuple):
    """The trigrams that extend the bigrams of `CmuData` to the left. Scores are results of `quantize_logs`.

    Attributes:
        log_backoffs: Int8, shape (bigram_count,). The backoff weight of each bigram as a context.
        bigram_indices: Shape (trigram_count,), in ascending order. The bigram of the last two words of each trigram.
        first_word_ids: Shape (trigram_count,).
        scores: Int8, shape (trigram_count,). The logarithm of P(third | first, second) / P(third | second).
    """

    log_backoffs: np.ndarray
    bigram_indices: np.ndarray
    first_word_ids: np.ndarray
    scores: np.ndarray


def write_cmu_data(path: Path, data: CmuData) -> None:
    """Write `data` to `path`."""
    np.savez_compressed(
        path,
        allow_pickle=False,
        words=_encode_lines(data.words),
        pronunciations=_encode_lines(data.pronunciations),
        log_backoffs=data.log_backoffs,
        first_word_gaps=_encode_gaps(data.first_word_ids),
        second_word_counts=np.bincount(data.second_word_ids).astype(np.int32),
        quantized_pmi=data.quantized_pmi,
    )


def read_cmu_data(path: Path = CMU_DATA_PATH) -> CmuData:
    """Read a file that `write_cmu_data` wrote."""
    with np.load(path, allow_pickle=False) as arrays:
        second_word_counts = arrays["second_word_counts"]
        return CmuData(
            words=_decode_lines(arrays["words"]),
            pronunciations=_decode_lines(arrays["pronunciations"]),
            log_backoffs=arrays["log_backoffs"],
            first_word_ids=_decode_gaps(arrays["first_word_gaps"]),
            second_word_ids=np.arange(len(second_word_counts)).repeat(second_word_counts),
            quantized_pmi=arrays["quantized_pmi"],
        )


def write_cmu_trigrams(path: Path, trigrams: CmuTrigrams) -> None:
    """Write `trigrams` to `path`."""
    np.savez_compressed(
        path,
        allow_pickle=False,
        log_backoffs=trigrams.log_backoffs,
        bigram_index_gaps=_encode_gaps(trigrams.bigram_indices),
        first_word_gaps=_encode_gaps(trigrams.first_word_ids),
        scores=trigrams.scores,
    )


def read_cmu_trigrams(path: Path = CMU_TRIGRAMS_PATH) -> CmuTrigrams:
    """Read a file that `write_cmu_trigrams` wrote."""
    with np.load(path, allow_pickle=False) as arrays:
        return CmuTrigrams(
            log_backoffs=arrays["log_backoffs"],
            bigram_indices=_decode_gaps(arrays["bigram_index_gaps"]),
            first_word_ids=_decode_gaps(arrays["first_word_gaps"]),
            scores=arrays["scores"],
        )


def _encode_gaps(values: np.ndarray) -> np.ndarray:
    """Return the differences of consecutive `values` in byte planes, which compress well: uint8 of shape (4, count)."""
    gaps = np.diff(values, prepend=0).astype(_GAP_DTYPE)
    return np.ascontiguousarray(gaps.view(np.uint8).reshape(-1, _GAP_DTYPE.itemsize).T)


def _decode_gaps(byte_planes: np.ndarray) -> np.ndarray:
    """Invert `_encode_gaps`."""
    return np.cumsum(np.ascontiguousarray(byte_planes.T).view(_GAP_DTYPE))


def _encode_lines(lines: list[str]) -> np.ndarray:
    """Return `lines` as a uint8 array of UTF-8."""
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


def _decode_lines(content: np.ndarray) -> list[str]:
    """Invert `_encode_lines`."""
    return content.tobytes().decode().split("\n")
