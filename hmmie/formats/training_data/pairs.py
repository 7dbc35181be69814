"""Pairs of noisy and clean text: `.norm` files, or tables and JSON Lines with the columns noisy and clean."""

from collections.abc import Iterator
from typing import NamedTuple

from hmmie.core.errors import InputError
from hmmie.formats.discovery import InputPaths
from hmmie.formats.input_file import InputFile, open_input_files
from hmmie.formats.options import ReadOptions
from hmmie.formats.parsers.columns import find_column
from hmmie.formats.training_data.records import iter_records

#: A noisy and a clean message, as two texts or as two aligned lists of tokens.
type TextPair = tuple[str, str] | tuple[list[str], list[str]]

_NOISY_COLUMN_NAMES = ("noisy", "raw", "original", "input", "typed")
_CLEAN_COLUMN_NAMES = ("clean", "normalized", "normalised", "output", "meant")


class NormToken(NamedTuple):
    """The token at `line` of a `.norm` file. `clean` is None if the line has no second column."""

    line: int
    noisy: str
    clean: str | None


def read_pairs(inputs: InputPaths, encoding: str | None = None) -> Iterator[TextPair]:
    """Yield two texts for each record of `inputs`, and two lists of tokens for each message of a `.norm` file."""
    for file in open_input_files(inputs, ReadOptions(encoding=encoding)):
        yield from _read_norm_pairs(file) if file.suffix == "norm" else _read_record_pairs(file)


def _read_norm_pairs(file: InputFile) -> Iterator[TextPair]:
    """Yield the noisy and the clean tokens of each message of a `.norm` file."""
    for tokens in read_norm_messages(file):
        clean_tokens = []
        for token in tokens:
            if token.clean is None:
                raise file.make_error("has no clean form; write the token, a tab and its clean form", token.line)
            clean_tokens.append(token.clean)
        yield [token.noisy for token in tokens], clean_tokens


def _read_record_pairs(file: InputFile) -> Iterator[TextPair]:
    """Yield the noisy and the clean cell of each record of a table or JSON file."""
    for location, record in iter_records(file, _NOISY_COLUMN_NAMES):
        noisy_column = find_column(list(record), _NOISY_COLUMN_NAMES)
        clean_column = find_column(list(record), _CLEAN_COLUMN_NAMES)
        if noisy_column is None or clean_column is None:
            raise InputError(f"{location}: has the columns {', '.join(record)}; name two of them noisy and clean")
        noisy = record[noisy_column]
        clean = record[clean_column]
        if isinstance(noisy, list):
            yield noisy, clean
        else:
            yield "" if noisy is None else str(noisy), "" if clean is None else str(clean)


def read_norm_messages(file: InputFile) -> Iterator[list[NormToken]]:
    """Yield the tokens of each message. A line has a token and an optional tab and clean form; a blank line ends it."""
    tokens: list[NormToken] = []
    for line, text in enumerate(file.iter_lines(), 1):
        if text.strip():
            noisy, tab, clean = text.rstrip("\r\n").partition("\t")
            tokens.append(NormToken(line, noisy, clean.strip() if tab else None))
        elif tokens:
            yield tokens
            tokens = []
    if tokens:
        yield tokens
