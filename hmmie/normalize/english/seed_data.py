"""Texting forms, messages, word classes and default weights, read from the text files beside this module."""

from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

_DATA_DIRECTORY = Path(__file__).parent
RERANKER_WEIGHTS_PATH = _DATA_DIRECTORY / "reranker_weights.txt"
#: The rank of a form that occurs only in messages.txt.
_MESSAGE_FORM_RANK = 3


class SeedForm(NamedTuple):
    """One noisy spelling of a word or phrase.

    Attributes:
        noisy: The noisy spelling.
        clean: The standard spelling, with its capitals.
        rank: 0 for the most frequent noisy spelling of `clean`, 1 for the next, and so on.
        is_occasional: Whether the spelling is infrequent, usually because it is also a standard word.
    """

    noisy: str
    clean: str
    rank: int
    is_occasional: bool


class SeedData(NamedTuple):
    """The forms of words.txt and messages.txt, and the clean text of each message."""

    forms: list[SeedForm]
    clean_messages: list[str]


@cache
def load_seed_data() -> SeedData:
    """Parse the seed files. If both have a form, the entry of words.txt is used."""
    forms = {}
    for line in _read_data_lines("words.txt"):
        for form in _parse_word_line(line):
            forms[form.noisy, form.clean.lower()] = form
    clean_messages = []
    for line in _read_data_lines("messages.txt"):
        clean_message, message_forms = _parse_message_line(line)
        clean_messages.append(clean_message)
        for form in message_forms:
            forms.setdefault((form.noisy, form.clean.lower()), form)
    return SeedData(list(forms.values()), clean_messages)


def load_word_classes() -> dict[str, list[str]]:
    """Return the words of each class in verbatim.txt."""
    words_by_class: dict[str, list[str]] = {}
    for line in _read_data_lines("verbatim.txt"):
        class_name, _, words = line.partition(": ")
        words_by_class.setdefault(class_name, []).extend(words.split())
    return words_by_class


def load_confusions() -> list[tuple[str, ...]]:
    """Return each written word of confusions.txt with each word that it may stand for."""
    pairs: list[tuple[str, ...]] = []
    for line in _read_data_lines("confusions.txt"):
        pairs += [tuple(line.split(" > "))] if ">" in line else permutations(line.split(), 2)
    return pairs


@cache
def load_reranker_weights() -> np.ndarray:
    """Return the default weight of each reranker feature, as float64."""
    return np.array([float(line.split()[-1]) for line in _read_data_lines(RERANKER_WEIGHTS_PATH.name)])


def _read_data_lines(file_name: str) -> list[str]:
    """Return the lines of a seed file that are neither empty nor comments."""
    lines = (_DATA_DIRECTORY / file_name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _parse_word_line(line: str) -> list[SeedForm]:
    """Parse a line such as "are: r ar?", in which a question mark marks an occasional form."""
    clean, _, spellings = line.partition(": ")
    return [
        SeedForm(spelling.rstrip("?"), clean, rank, is_occasional=spelling.endswith("?"))
        for rank, spelling in enumerate(spellings.split())
    ]


def _parse_message_line(line: str) -> tuple[str, list[SeedForm]]:
    """Return the clean text and the forms of a line such as "i wanna=want_to go"."""
    clean_items = []
    forms = []
    for item in line.split():
        noisy, separator, annotation = item.partition("=")
        if not separator:
            clean_items.append(item)
            continue
        clean = annotation.replace("_", " ")
        clean_items.append(clean)
        forms.append(SeedForm(noisy.lower(), clean.rstrip(".,!?:;"), _MESSAGE_FORM_RANK, is_occasional=True))
    return " ".join(clean_items), forms
