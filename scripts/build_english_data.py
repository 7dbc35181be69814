"""Build the data files in hmmie/normalize/english from pocketsphinx 5.1.1 and SCOWL 2020.12.07.

The script reads their data files and does not import pocketsphinx:

    python scripts/build_english_data.py SITE_PACKAGES/pocketsphinx /usr/share/dict/scowl
"""

import argparse
import math
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hmmie.normalize.english import lexicon
from hmmie.normalize.english.cmu_data import (
    CMU_DATA_PATH,
    CMU_TRIGRAMS_PATH,
    CmuData,
    CmuTrigrams,
    write_cmu_data,
    write_cmu_trigrams,
)
from hmmie.normalize.log_table import quantize_logs

#: The file signature, followed by the order of the model.
SIGNATURE = b"Trie Language Model\x03"
#: The uint32 counts of unigrams, bigrams and trigrams, and the quantization type.
HEADER_FIELD_COUNT = 4
QUANTIZATION_BITS = 16
CODEBOOK_SIZE = 1 << QUANTIZATION_BITS
#: Bigram probabilities, bigram backoff weights and trigram probabilities, in this order.
CODEBOOK_COUNT = 3
UNIGRAM_DTYPE = np.dtype([("log_probability", "<f4"), ("log_backoff", "<f4"), ("bigram_offset", "<u4")])
#: Sphinx stores logarithms to the base 1.0001.
NATS_PER_UNIT = math.log(1.0001)
#: A bit-packed array is padded with this many bytes.
PADDING_BYTES = 8
#: The largest SCOWL size of the standard tier and of the rare tier.
MAX_STANDARD_SIZE = 60
MAX_RARE_SIZE = 80


class SphinxModel(NamedTuple):
    """The n-grams of a Sphinx model. Logarithms are in nats.

    Attributes:
        words: The words, in the order of their ids.
        log_priors: Float32, shape (word_count,). The unigram log probabilities.
        log_backoffs: Float32, shape (word_count,). The backoff weights.
        first_word_ids: Int64, shape (bigram_count,).
        second_word_ids: Int64, shape (bigram_count,), in ascending order.
        log_probabilities: Float32, shape (bigram_count,). The logarithm of P(second | first).
        trigrams: The trigrams, in the form in which they are stored.
    """

    words: list[str]
    log_priors: np.ndarray
    log_backoffs: np.ndarray
    first_word_ids: np.ndarray
    second_word_ids: np.ndarray
    log_probabilities: np.ndarray
    trigrams: CmuTrigrams


def read_bit_field(content: bytes, offset: int, bit_offsets: np.ndarray, bit_count: int) -> np.ndarray:
    """Return the unsigned integers of `bit_count` bits at `bit_offsets` from the byte `offset` of `content`."""
    unaligned_integers = np.ndarray(len(content) - offset - 8, "<i8", content, offset, strides=(1,))
    return (unaligned_integers[bit_offsets // 8] >> (bit_offsets % 8)) & ((1 << bit_count) - 1)


def read_sphinx_model(path: Path) -> SphinxModel:
    """Parse a binary trigram model. The ARPA exporter of pocketsphinx crashes on the English one."""
    content = path.read_bytes()
    if not content.startswith(SIGNATURE):
        sys.exit(f"{path}: is not a Sphinx binary trigram model; reinstall pocketsphinx")
    offset = len(SIGNATURE)
    header = np.frombuffer(content, "<u4", HEADER_FIELD_COUNT, offset)
    word_count, bigram_capacity, trigram_count, _ = header.tolist()
    offset += header.nbytes
    codebooks = np.frombuffer(content, "<f4", CODEBOOK_COUNT * CODEBOOK_SIZE, offset)
    bigram_codebook, backoff_codebook, trigram_codebook = codebooks.reshape(CODEBOOK_COUNT, -1) * NATS_PER_UNIT
    offset += codebooks.nbytes
    # A sentinel after the last unigram holds the bigram count.
    unigrams = np.frombuffer(content, UNIGRAM_DTYPE, word_count + 1, offset)
    offset += unigrams.nbytes

    # Bigrams are grouped by their second word. Each is a bit field of: the first word, the backoff code, the
    # probability code and the trigram offset.
    word_bits = word_count.bit_length()
    record_bits = word_bits + 2 * QUANTIZATION_BITS + trigram_count.bit_length()
    # A sentinel after the last bigram holds the trigram count.
    bit_offsets = np.arange(unigrams["bigram_offset"][-1] + 1, dtype=np.int64) * record_bits
    field_offsets = np.cumsum([word_bits, QUANTIZATION_BITS, QUANTIZATION_BITS])
    backoff_codes = read_bit_field(content, offset, bit_offsets[:-1] + field_offsets[0], QUANTIZATION_BITS)
    probability_codes = read_bit_field(content, offset, bit_offsets[:-1] + field_offsets[1], QUANTIZATION_BITS)
    trigram_offsets = read_bit_field(content, offset, bit_offsets + field_offsets[2], trigram_count.bit_length())
    log_probabilities = bigram_codebook[probability_codes]

    # Trigrams are grouped by the bigram of their last two words. Each is the first word and the probability code.
    trigram_start = offset + math.ceil((bigram_capacity + 1) * record_bits / 8) + PADDING_BYTES
    trigram_bit_offsets = np.arange(trigram_offsets[-1]) * (word_bits + QUANTIZATION_BITS)
    trigram_codes = read_bit_field(content, trigram_start, trigram_bit_offsets + word_bits, QUANTIZATION_BITS)
    bigram_indices = np.arange(len(log_probabilities)).repeat(np.diff(trigram_offsets))
    trigrams = CmuTrigrams(
        log_backoffs=quantize_logs(backoff_codebook[backoff_codes]),
        bigram_indices=bigram_indices,
        first_word_ids=read_bit_field(content, trigram_start, trigram_bit_offsets, word_bits),
        scores=quantize_logs(trigram_codebook[trigram_codes] - log_probabilities[bigram_indices]),
    )
    return SphinxModel(
        # The file ends with the null-terminated words.
        words=[word.decode() for word in content.rsplit(b"\0", word_count + 1)[1:-1]],
        log_priors=unigrams["log_probability"][:-1] * NATS_PER_UNIT,
        log_backoffs=unigrams["log_backoff"][:-1] * NATS_PER_UNIT,
        first_word_ids=read_bit_field(content, offset, bit_offsets[:-1], word_bits),
        second_word_ids=np.arange(word_count).repeat(np.diff(unigrams["bigram_offset"])),
        log_probabilities=log_probabilities,
        trigrams=trigrams,
    )


def extract_cmu_data(model: SphinxModel, dictionary_path: Path) -> CmuData:
    """Return the words and bigrams of `model`, with their pronunciations from `dictionary_path`."""
    pronunciations = dict(line.split(" ", 1) for line in dictionary_path.read_text("utf-8").splitlines())
    return CmuData(
        words=model.words,
        pronunciations=[pronunciations.get(word, "") for word in model.words],
        log_backoffs=model.log_backoffs,
        first_word_ids=model.first_word_ids,
        second_word_ids=model.second_word_ids,
        quantized_pmi=quantize_logs(model.log_probabilities - model.log_priors[model.second_word_ids]),
    )


def classify_scowl_list(path: Path) -> int:
    """Return the tier of the words in a SCOWL list with a name such as "english-words.50"."""
    size = int(path.suffix[1:])
    if not path.stem.endswith(("-words", "-contractions")):
        return lexicon.NAME_TIER
    if size > MAX_RARE_SIZE:
        return lexicon.OBSCURE_TIER
    return lexicon.STANDARD_TIER if size <= MAX_STANDARD_SIZE else lexicon.RARE_TIER


def read_scowl_lists(directory: Path) -> dict[str, int]:
    """Return the highest tier of each lowercase word in the main lists of `directory`, without possessives."""
    paths = [*directory.glob(f"{variety}-*") for variety in ("english", "american", "british")]
    return {
        word.lower(): classify_scowl_list(path)
        for path in sorted(paths, key=classify_scowl_list)
        for word in path.read_text("utf-8").split()
        if not word.endswith("'s") or "contractions" in path.name
    }


def main() -> None:
    """Parse the command line and write the data files."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("package_directory", type=Path, help="the directory of the installed pocketsphinx package")
    parser.add_argument("scowl_directory", type=Path, help="the directory of the SCOWL word lists")
    arguments = parser.parse_args()
    model_directory = arguments.package_directory / "model/en-us"
    model = read_sphinx_model(model_directory / "en-us.lm.bin")
    write_cmu_data(CMU_DATA_PATH, extract_cmu_data(model, model_directory / "cmudict-en-us.dict"))
    write_cmu_trigrams(CMU_TRIGRAMS_PATH, model.trigrams)
    lexicon.write_lexicon(lexicon.LEXICON_PATH, read_scowl_lists(arguments.scowl_directory))


if __name__ == "__main__":
    main()
