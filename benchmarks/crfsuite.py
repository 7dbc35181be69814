"""The main peer: CRFsuite with standard hand-written features, from raw text to spans."""

import tempfile
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pycrfsuite
import regex

TOKEN_PATTERN = regex.compile(r"\p{Han}|[[\p{L}\p{M}]--\p{Han}]+|\d+|\S", regex.V1)
TRAINING_PARAMETERS = {"c1": 0.05, "c2": 0.05, "max_iterations": 100, "feature.possible_transitions": True}


class WordFeatures(NamedTuple):
    """The features that a word contributes at each offset from the token being tagged."""

    second_previous: list[str]
    previous: list[str]
    current: list[str]
    following: list[str]
    second_following: list[str]


def find_token_offsets(text):
    """Return the start and end of each token of `text`."""
    return [match.span() for match in TOKEN_PATTERN.finditer(text)]


def get_character_class(character):
    """Return "X", "x" or "d" for an upper-case letter, another letter or a digit, and otherwise `character`."""
    if character.isupper():
        return "X"
    if character.isalpha():
        return "x"
    return "d" if character.isdigit() else character


@lru_cache(200_000)
def extract_word_features(token):
    """Return the `WordFeatures` of the text `token`."""
    character_classes = "".join(map(get_character_class, token))
    word = token.lower()
    shape = "".join(character_class for character_class, _ in groupby(character_classes))
    features = {offset: [f"word {offset} {word}", f"shape {offset} {shape}"] for offset in (-2, -1, 1, 2)}
    current_features = ["always", f"word {word}", f"shape {shape}", f"long {character_classes[:6]}"]
    current_features += [f"starts {word[:3]}", f"ends {word[-3:]}", f"last {word[-2:]}"]
    return WordFeatures(features[-2], features[-1], current_features, features[1], features[2])


def extract_features(text, token_offsets):
    """Return the list of feature strings of each token."""
    previous_ends = [0] + [end for _, end in token_offsets]
    gap_texts = [text[end:start] for end, (start, _) in zip(previous_ends, token_offsets, strict=False)]
    gap_types = ["line" if "\n" in gap else "space" if gap else "none" for gap in gap_texts] + ["end"]
    padding = [extract_word_features("")] * 2
    words = padding + [extract_word_features(text[start:end]) for start, end in token_offsets] + padding
    token_features = []
    line_feature = ""
    for index in range(len(token_offsets)):
        current_features = words[index + 2].current
        if index == 0 or gap_types[index] == "line":
            line_feature = "head " + current_features[1]
        token_features.append(
            [
                *current_features,
                *words[index].second_previous,
                *words[index + 1].previous,
                *words[index + 3].following,
                *words[index + 4].second_following,
                line_feature,
                "< " + gap_types[index],
                "> " + gap_types[index + 1],
                f"tenth {10 * index // len(token_offsets)}",
            ]
        )
    return token_features


def encode_bio_tags(token_offsets, spans):
    """Return the BIO tag of each token."""
    tags = ["O"] * len(token_offsets)
    token_starts = [start for start, _ in token_offsets]
    token_ends = [end for _, end in token_offsets]
    for label, start, end, *_ in spans:
        first_index = bisect_right(token_ends, start)
        for index in range(first_index, bisect_left(token_starts, end)):
            tags[index] = f"B-{label}" if index == first_index else f"I-{label}"
    return tags


def decode_bio_tags(token_offsets, tags):
    """Return the label, start and end of each span that `tags` mark."""
    spans = []
    open_label = None
    for (start, end), tag in zip(token_offsets, tags, strict=True):
        if tag != "O":
            span_start = spans.pop()[1] if tag == f"I-{open_label}" else start
            spans.append((tag[2:], span_start, end))
        open_label = tag[2:]
    return spans


def train_crfsuite(documents):
    """Train on `documents`, and return a function from a text to its spans."""
    trainer = pycrfsuite.Trainer(params=TRAINING_PARAMETERS, verbose=False)
    for document in documents:
        token_offsets = find_token_offsets(document.text)
        trainer.append(extract_features(document.text, token_offsets), encode_bio_tags(token_offsets, document.spans))
    tagger = pycrfsuite.Tagger()
    with tempfile.TemporaryDirectory() as directory:
        model_path = str(Path(directory, "model"))
        trainer.train(model_path)
        tagger.open(model_path)

    def extract_spans(text):
        token_offsets = find_token_offsets(text)
        return decode_bio_tags(token_offsets, tagger.tag(extract_features(text, token_offsets)))

    return extract_spans
