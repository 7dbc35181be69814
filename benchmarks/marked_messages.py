"""The model-labelled messages in benchmarks/messages, and the scoring of a normalizer on them."""

import re
from pathlib import Path
from typing import NamedTuple

from hmmie.normalize.tokenizer import split_tokens
from hmmie.normalize.training.examples import AlignedExample

MESSAGES_DIRECTORY = Path(__file__).with_name("messages")
ITEM_PATTERN = re.compile(r"\[(?P<protected>[^]]+)\]|(?P<noisy>[^\s=]+)=(?P<clean>[\w']+)|[^\s[]+|\s+")


class MarkedMessage(NamedTuple):
    """A message with its labels.

    Attributes:
        text: The noisy text.
        replacements: The clean text of each range of offsets that needs a change.
        protected_ranges: The offsets of each whitespace-separated token that must not change.
        example: The tokens with their clean text.
    """

    text: str
    replacements: dict[tuple[int, int], str]
    protected_ranges: list[tuple[int, int]]
    example: AlignedExample


def parse_message(line):
    """Return the `MarkedMessage` of a line such as "pls=please send [4 kg dal]"."""
    text = ""
    replacements = {}
    protected_ranges = []
    noisy_tokens = []
    clean_tokens = []
    for match in ITEM_PATTERN.finditer(line):
        noisy = match["noisy"].replace("_", " ") if match["noisy"] else match["protected"] or match[0]
        tokens = split_tokens(noisy)
        noisy_tokens += tokens
        if match["clean"]:
            clean = match["clean"].replace("_", " ")
            replacements[len(text), len(text) + len(noisy)] = clean
            clean_tokens += [clean] + [""] * (len(tokens) - 1)
        else:
            clean_tokens += tokens
        if match["protected"]:
            words = re.finditer(r"\S+", noisy)
            protected_ranges += [(len(text) + word.start(), len(text) + word.end()) for word in words]
        text += noisy
    example = AlignedExample(noisy_tokens, clean_tokens, " ".join(clean_tokens))
    return MarkedMessage(text, replacements, protected_ranges, example)


def read_messages(name):
    """Return the messages of the file `name`.txt in `MESSAGES_DIRECTORY`."""
    return read_message_file(MESSAGES_DIRECTORY / f"{name}.txt")


def read_message_file(path):
    """Return a message for each line of `path` that is neither empty nor a comment."""
    lines = path.read_text("utf-8").splitlines()
    return [parse_message(line) for line in lines if line and not line.startswith("#")]


def list_changed_protected_tokens(normalizer, messages):
    """Return each protected token of `messages` that an edit overlaps."""
    results = normalizer.normalize_many(message.text for message in messages)
    return [
        message.text[start:end]
        for message, result in zip(messages, results, strict=True)
        for start, end in message.protected_ranges
        if any(edit.start < end and start < edit.end for edit in result.edits)
    ]


def score_edits(normalizer, messages):
    """Return each edit of `messages` with whether it is labelled, ignoring case."""
    results = normalizer.normalize_many(message.text for message in messages)
    return [
        (edit, message.replacements.get((edit.start, edit.end), edit.original).lower() == edit.replacement.lower())
        for message, result in zip(messages, results, strict=True)
        for edit in result.edits
    ]
