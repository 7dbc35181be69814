"""The channel of spelling by sound, which gives P(noisy token | pronunciation) whatever the standard spelling is.

Each phoneme has one or two slots, and a slot emits one letter or is skipped. The slots of a word are the letters of a
word model in `channel_model`, so that model consists of its phoneme path alone.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hmmie.normalize import channel_model
from hmmie.normalize.alphabet import BASE_CHARACTERS, SYMBOL_COUNT, encode_base_characters
from hmmie.normalize.channel_model import MAX_WORD_LENGTH, Channel


class _Slot(NamedTuple):
    """One letter of the spelling of a phoneme.

    Attributes:
        letters: The possible letters. Each occurrence adds an equal part of the probability.
        skip_rate: The probability that the slot emits no letter.
    """

    letters: str
    skip_rate: float = 0.01


_DIGRAPH_H = _Slot("h", 0.1)
_SILENT_E = _Slot("e", 0.75)
#: Phonemes that one letter spells. Their slots have the symbol of that letter, which lets the model double it.
_SINGLE_LETTER_SLOTS = {
    "b": _Slot("b"),
    "d": _Slot("d" * 19 + "t", 0.03),
    "f": _Slot("f"),
    "g": _Slot("g"),
    "l": _Slot("l"),
    "m": _Slot("m"),
    "n": _Slot("n", 0.02),
    "p": _Slot("p"),
    "r": _Slot("r", 0.06),
    "s": _Slot("sssssssc", 0.03),
    "t": _Slot("t" * 19 + "d", 0.03),
    "v": _Slot("v" * 19 + "f"),
    "z": _Slot("sssz"),
}
_SLOTS_BY_PHONEME = {letter.upper(): (slot,) for letter, slot in _SINGLE_LETTER_SLOTS.items()} | {
    "AA": (_Slot("oooooaaaau"),),
    "AE": (_Slot("a" * 19 + "e"),),
    "AH": (_Slot("uuuaaeeeioo", 0.12),),
    "AO": (_Slot("ooooooaaau"), _Slot("rwwu", 0.75)),
    "AW": (_Slot("oooa"), _Slot("wu", 0.1)),
    "AY": (_Slot("iiiy"), _Slot("ey", 0.9)),
    "EH": (_Slot("e" * 12 + "ai"),),
    "ER": (_Slot("eeeeeuuiao", 0.15), _SINGLE_LETTER_SLOTS["r"]),
    "EY": (_Slot("aaaaaaae"), _Slot("yi", 0.6)),
    "IH": (_Slot("i" * 14 + "eeeeeauy", 0.04),),
    "IY": (_Slot("eeyi"), _Slot("eeeeaay", 0.65)),
    "OW": (_Slot("o"), _Slot("wwae", 0.75)),
    "OY": (_Slot("o"), _Slot("yi")),
    "UH": (_Slot("uuo"), _Slot("o", 0.65)),
    "UW": (_Slot("uuuuooooe"), _Slot("oooowweu", 0.5)),
    "CH": (_Slot("t", 0.9), _Slot("c"), _DIGRAPH_H),
    "DH": (_Slot("t" * 18 + "dv"), _DIGRAPH_H),
    "HH": (_DIGRAPH_H,),
    "JH": (_Slot("d", 0.92), _Slot("jg")),
    "K": (_Slot("c" * 10 + "k" * 8 + "qx"), _Slot("kkkc", 0.88)),
    "NG": (_SINGLE_LETTER_SLOTS["n"], _Slot("g", 0.3)),
    "SH": (_Slot("s" * 8 + "ct"), _Slot("hhhhhi", 0.12)),
    "TH": (_Slot("t" * 12 + "f"), _DIGRAPH_H),
    "W": (_Slot("wwwwwu"), _Slot("h", 0.93)),
    "Y": (_Slot("yyyyie", 0.5),),
    "ZH": (_Slot("sszjg"), _Slot("hi", 0.5)),
}
_VOWEL_INITIALS = "AEIOU"
_RANDOM_LETTER_RATE = 2e-4
#: The letters that are inserted without a phoneme.
_INSERTED_LETTERS = "eeeeaaiouhrwy"
_RATES = {
    channel_model.TRANSPOSITION_RATE: 1e-4,
    channel_model.REPETITION_RATE: 0.1,
    channel_model.REPETITION_EXTENSION_RATE: 0.01,
    channel_model.INSERTION_RATE: 0.01,
    channel_model.SUFFIX_RATE: 0.01,
    channel_model.TRUNCATION_RATE: 1e-3,
    channel_model.TRUNCATION_EXTENSION_RATE: 0.1,
}


def _assign_slot_symbols() -> dict[_Slot, int]:
    """Return the symbol of each slot. Those that are not a letter's own follow `BASE_CHARACTERS`."""
    symbols = {slot: BASE_CHARACTERS.index(letter) for letter, slot in _SINGLE_LETTER_SLOTS.items()}
    all_slots = dict.fromkeys([_SILENT_E, *(*slots for slots in _SLOTS_BY_PHONEME.values())])
    other_slots = [slot for slot in all_slots if slot not in symbols]
    return symbols | {slot: symbol for symbol, slot in enumerate(other_slots, len(BASE_CHARACTERS))}


_SLOT_SYMBOLS = _assign_slot_symbols()


def encode_slots(phonemes: Sequence[str]) -> list[int]:
    """Return the slot symbols of the ARPAbet `phonemes`, or none if they exceed `MAX_WORD_LENGTH`."""
    slots = [*_SLOTS_BY_PHONEME[phoneme] for phoneme in phonemes]
    if phonemes and phonemes[-1][0] not in _VOWEL_INITIALS:
        slots.append(_SILENT_E)
    return [_SLOT_SYMBOLS[slot] for slot in slots] if len(slots) <= MAX_WORD_LENGTH else []


@cache
def build_sound_channel() -> Channel:
    """Return the channel whose words are results of `encode_slots`. It has no sound states."""
    emissions = np.full((SYMBOL_COUNT + 1, SYMBOL_COUNT), _RANDOM_LETTER_RATE, np.float32)
    deletions = np.zeros((SYMBOL_COUNT, channel_model.POSITION_COUNT), np.float32)
    for slot, symbol in _SLOT_SYMBOLS.items():
        np.add.at(emissions[symbol], encode_base_characters(slot.letters), 1 / len(slot.letters))
        emissions[symbol] /= emissions[symbol].sum()
        deletions[symbol] = slot.skip_rate
    np.add.at(emissions[-1], encode_base_characters(_INSERTED_LETTERS), 1 / len(_INSERTED_LETTERS))
    return Channel(
        emissions=emissions,
        sound_rates=np.zeros(0, np.float32),
        deletions=deletions,
        rates=np.array([_RATES[rate_index] for rate_index in range(channel_model.RATE_COUNT)], np.float32),
        frequent_symbols=np.zeros(len(emissions), np.uint64),
    )
