"""Streaming normalization of text files and `.norm` files."""

from collections.abc import Iterator
from itertools import batched

from hmmie.core.json_encoding import encode_json_line
from hmmie.formats.discovery import InputPaths
from hmmie.formats.input_file import InputFile, open_input_files
from hmmie.formats.options import ReadOptions
from hmmie.formats.training_data.pairs import read_norm_messages
from hmmie.normalize import Normalized, Normalizer

_MESSAGES_PER_BATCH = 2000


def normalize_files(
    normalizer: Normalizer,
    inputs: InputPaths,
    include_edits: bool,
    min_confidence: float,
    encoding: str | None,
    jobs: int | None,
) -> Iterator[bytes]:
    """Yield the normalized content of `inputs` as UTF-8 chunks. Lines from a pipe are processed as they arrive.

    Args:
        normalizer: The model.
        inputs: Text files, which are normalized line by line, or `.norm` files, which are normalized token by token.
        include_edits: Whether a text line becomes a JSON line that also lists its edits and their alternatives.
        min_confidence: Edits whose confidence is below this are not made.
        encoding: The encoding of the files, or None to detect it.
        jobs: The number of threads. None uses all cores.
    """
    encode_line = _encode_edits_line if include_edits else _encode_text_line
    for input_file in open_input_files(inputs, ReadOptions(encoding=encoding)):
        if input_file.suffix == "norm":
            yield from _normalize_token_file(normalizer, input_file, min_confidence)
            continue
        for lines in input_file.iter_line_batches():
            results = normalizer.normalize_many(
                lines, alternatives=include_edits, min_confidence=min_confidence, jobs=jobs
            )
            yield b"".join(map(encode_line, results))


def _encode_text_line(result: Normalized) -> bytes:
    """Return the text of `result`, with a newline appended if it has no line terminator."""
    has_terminator = result.text.endswith(("\n", "\r"))
    return (result.text if has_terminator else result.text + "\n").encode()


def _encode_edits_line(result: Normalized) -> bytes:
    """Return `result` as a JSON line with the keys "text" and "edits"."""
    edits = [
        {
            "start": edit.start,
            "end": edit.end,
            "original": edit.original,
            "replacement": edit.replacement,
            "confidence": edit.confidence,
            "alternatives": edit.alternatives,
        }
        for edit in result.edits
    ]
    return encode_json_line({"text": result.text.rstrip("\r\n"), "edits": edits})


def _normalize_token_file(normalizer: Normalizer, input_file: InputFile, min_confidence: float) -> Iterator[bytes]:
    """Yield each message of a `.norm` file as lines of a token, a tab and its replacement, then a blank line."""
    messages = ([token.noisy for token in message] for message in read_norm_messages(input_file))
    for batch in batched(messages, _MESSAGES_PER_BATCH, strict=False):
        batch_replacements = normalizer.normalize_tokens(batch, min_confidence=min_confidence)
        for tokens, replacements in zip(batch, batch_replacements, strict=True):
            lines = [f"{token}\t{replacement}\n" for token, replacement in zip(tokens, replacements, strict=True)]
            yield "".join([*lines, "\n"]).encode()
