"""English phonemes in ARPAbet, and their alignment with the letters of a word."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

#: The characters that are typed for each phoneme, the most frequent first.
_PHONEME_SPELLINGS = {
    "AA": "ao",
    "AE": "a",
    "AH": "uae",
    "AO": "oa",
    "AW": "ao",
    "AY": "iy",
    "EH": "e",
    "ER": "ra",
    "EY": "ae",
    "IH": "i",
    "IY": "iye",
    "OW": "o",
    "OY": "o",
    "UH": "u",
    "UW": "u",
    "B": "b",
    "CH": "c",
    "D": "d",
    "DH": "dv",
    "F": "f",
    "G": "g",
    "HH": "h",
    "JH": "jg",
    "K": "kc",
    "L": "l",
    "M": "m",
    "N": "n",
    "NG": "n",
    "P": "p",
    "R": "r",
    "S": "sz",
    "SH": "s",
    "T": "t",
    "TH": "tf",
    "V": "vf",
    "W": "w",
    "Y": "y",
    "Z": "zs",
    "ZH": "z",
}
#: Phoneme sequences that are typed as one character, as in "2day".
_SYLLABLE_SPELLINGS = {
    "F AO R": "4",
    "W AH N": "1",
    "EH K S": "x",
    "F ER": "4",
    "T UW": "2",
    "T AH": "2",
    "EY T": "8",
    "Y UW": "u",
    "AA R": "r",
    "S IY": "c",
    "B IY": "b",
    "EH N": "n",
    "K S": "x",
    "W AY": "y",
}
#: A sound is a phoneme or a syllable. Its id is its index in this mapping, on which model files depend.
SOUND_SPELLINGS = frozendict(_PHONEME_SPELLINGS | _SYLLABLE_SPELLINGS)

_SOUND_IDS = {tuple(sound.split()): sound_id for sound_id, sound in enumerate(SOUND_SPELLINGS)}
_MAX_PHONEMES_PER_SOUND = 3
#: Maps letters that sound alike to one representative.
_LETTER_CLASSES = str.maketrans("eiouyqczjv", "aaaaakksgf")
#: The representative letter of each phoneme. DH is typed as "d", but the standard spelling is "th".
_PHONEME_CLASSES = {
    phoneme: "t" if phoneme == "DH" else spellings[0].translate(_LETTER_CLASSES)
    for phoneme, spellings in _PHONEME_SPELLINGS.items()
}


def align_sounds(word: str, phonemes: Sequence[str]) -> list[tuple[int, int, int]]:
    """Return the id, start and end of each sound in `phonemes`, where `word[start:end]` spells the sound.

    The result is sorted by start. A syllable overlaps its phonemes.
    """
    letter_offsets = _align_phonemes(word, phonemes)
    sounds = []
    for start in range(len(phonemes)):
        for end in range(start + 1, min(start + _MAX_PHONEMES_PER_SOUND, len(phonemes)) + 1):
            sound_id = _SOUND_IDS.get(tuple(phonemes[start:end]))
            if sound_id is not None and letter_offsets[start] < letter_offsets[end]:
                sounds.append((sound_id, letter_offsets[start], letter_offsets[end]))
    return sounds


def spell_phonetically(phonemes: Sequence[str]) -> str:
    """Return the most frequent character of each of `phonemes`."""
    return "".join(_PHONEME_SPELLINGS[phoneme][0] for phoneme in phonemes)


def _align_phonemes(word: str, phonemes: Sequence[str]) -> list[int]:
    """Return the offset in `word` of each phoneme, followed by `len(word)`, by minimum edit distance.

    Silent letters belong to the preceding phoneme, or to the first one. An unmatched phoneme has no letters.
    """
    phoneme_classes = "".join(_PHONEME_CLASSES[phoneme] for phoneme in phonemes)
    matched_offsets: dict[int, int] = {}
    for block in Levenshtein.opcodes(phoneme_classes, word.translate(_LETTER_CLASSES)):
        if block.tag in ("equal", "replace"):
            phoneme_indices = range(block.src_start, block.src_end)
            matched_offsets.update(zip(phoneme_indices, range(block.dest_start, block.dest_end), strict=True))
    letter_offsets = [0] * len(phonemes) + [len(word)]
    for index in reversed(range(1, len(phonemes))):
        letter_offsets[index] = matched_offsets.get(index, letter_offsets[index + 1])
    return letter_offsets
