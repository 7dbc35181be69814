"""The bundled word frequencies of English and of other languages, an extract of wordfreq's lists.

scripts/build_word_frequencies.py writes the file, and hmmie/licenses/CREDITS.md has its credits.
"""

import json
from pathlib import Path
from typing import Literal
lazy import lzma

FREQUENCIES_PATH = Path(__file__).with_name("word_frequencies.json.xz")


def read_word_frequencies(list_name: Literal["english", "foreign"]) -> dict[str, float]:
    """Return the frequency of each lowercase word of a list, as a fraction of all tokens.

    In the file, a list is an array whose item at index i has the words with a frequency of -i centibels.
    """
    words_by_level = json.loads(lzma.decompress(FREQUENCIES_PATH.read_bytes()))[list_name]
    return {word: 10 ** (-centibels / 100) for centibels, words in enumerate(words_by_level) for word in words}
