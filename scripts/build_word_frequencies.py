"""Write the normalizer's word frequencies from wordfreq, whose 58 MB of data an installation then does not need."""

import json
import lzma
import math
from itertools import islice

import wordfreq

from hmmie.normalize.english.word_frequencies import FREQUENCIES_PATH

#: Languages in the Latin script, whose words could be mistaken for English typos.
FOREIGN_LANGUAGE_CODES = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
WORDS_PER_FOREIGN_LANGUAGE = 30_000


def collect_foreign_frequencies():
    """Return the highest frequency of each common word in any of the foreign languages."""
    max_frequencies = {}
    for language_code in FOREIGN_LANGUAGE_CODES.split():
        frequencies = wordfreq.get_frequency_dict(language_code, "small")
        for word, frequency in islice(frequencies.items(), WORDS_PER_FOREIGN_LANGUAGE):
            max_frequencies[word] = max(frequency, max_frequencies.get(word, 0))
    return max_frequencies


def group_by_centibels(frequencies):
    """Return a list whose item at index i has the sorted words with a frequency of -i centibels."""
    levels = {word: round(-100 * math.log10(frequency)) for word, frequency in frequencies.items()}
    words_by_level = [[] for _ in range(max(levels.values()) + 1)]
    for word in sorted(levels):
        words_by_level[levels[word]].append(word)
    return words_by_level


def main():
    word_lists = {
        "english": group_by_centibels(wordfreq.get_frequency_dict("en", "large")),
        "foreign": group_by_centibels(collect_foreign_frequencies()),
    }
    content = json.dumps(word_lists, ensure_ascii=False, separators=(",", ":"))
    FREQUENCIES_PATH.write_bytes(lzma.compress(content.encode()))


if __name__ == "__main__":
    main()
