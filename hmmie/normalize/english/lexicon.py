"""The bundled SCOWL spelling dictionary. Unlike a frequency list, it has rare words and names but no misspellings.

scripts/build_english_data.py writes the file, and hmmie/licenses/CREDITS.md has its credits.
"""

from collections.abc import Mapping
from pathlib import Path
lazy import lzma

LEXICON_PATH = Path(__file__).with_name("scowl_words.txt.xz")

# The tiers of the lexicon. A word that is in several has the highest.
UNLISTED_TIER = 0
NAME_TIER = 1
OBSCURE_TIER = 2
RARE_TIER = 3
STANDARD_TIER = 4


def write_lexicon(path: Path, tier_by_word: Mapping[str, int]) -> None:
    """Write a line for each lowercase word, in alphabetical order, with its tier as the last character."""
    path.write_bytes(lzma.compress("".join(f"{word}{tier}\n" for word, tier in sorted(tier_by_word.items())).encode()))


def read_lexicon(path: Path = LEXICON_PATH) -> dict[str, int]:
    """Return the tier of each word in a file that `write_lexicon` wrote."""
    return {line[:-1]: int(line[-1]) for line in lzma.decompress(path.read_bytes()).decode().splitlines()}
