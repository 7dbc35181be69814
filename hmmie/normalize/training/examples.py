"""Validation of training pairs, and their conversion into token-aligned examples."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hmmie.core.errors import InputError
from hmmie.normalize.english.seed_data import load_seed_data
from hmmie.normalize.parameters import TokenPair
from hmmie.normalize.tokenizer import NON_WORD, classify_shape, fold_token, split_words
from hmmie.normalize.training.alignment import align_messages

#: Two strings or two token lists of equal length, as a sequence or under the keys "noisy" and "clean".
type TrainingPair = Sequence[Sequence[str]] | Mapping[str, Sequence[str]]


class AlignedExample(NamedTuple):
    """A message, or a single token, with its clean version.

    Attributes:
        tokens: The noisy tokens.
        replacements: The clean text of each token.
        clean_text: The whole clean text, including words that are aligned with no token.
    """

    tokens: Sequence[str]
    replacements: Sequence[str]
    clean_text: str


def build_examples(pairs: Iterable[TrainingPair]) -> list[AlignedExample]:
    """Return an example for each of `pairs`. Those that need word alignment come last.

    Raises:
        InputError: If a pair is invalid.
    """
    examples = []
    messages = []
    for pair_number, pair in enumerate(pairs, 1):
        noisy, clean = _unpack_pair(pair, pair_number)
        if not isinstance(noisy, str):
            examples.append(AlignedExample(noisy, clean, " ".join(clean)))
        elif _is_single_word_pair(noisy, clean):
            examples.append(AlignedExample([noisy.strip()], [clean], clean))
        else:
            messages.append((noisy, clean))
    known_pairs = {(form.noisy, fold_token(form.clean)) for form in load_seed_data().forms}
    for (tokens, replacements), (_, clean_text) in zip(align_messages(messages, known_pairs), messages, strict=True):
        examples.append(AlignedExample(tokens, replacements, clean_text))
    return examples


def list_token_pairs(examples: Iterable[AlignedExample], *, include_non_words: bool = False) -> list[TokenPair]:
    """Return the folded token and replacement of each word or number in `examples`, or of every token."""
    return [
        (fold_token(token), " ".join(fold_token(replacement).split()))
        for example in examples
        for token, replacement in zip(example.tokens, example.replacements, strict=True)
        if include_non_words or (token and classify_shape(token) < NON_WORD)
    ]


def _is_single_word_pair(noisy: str, clean: str) -> bool:
    """Return whether `noisy` is one word and `clean` has only words, so that the pair needs no alignment."""
    return len(noisy.split()) == 1 and classify_shape(noisy.strip()) < NON_WORD and all(split_words(clean))


def _unpack_pair(pair: Any, pair_number: int) -> tuple[Any, Any]:
    """Return the noisy and the clean side of `pair`, which are both strings or both token lists of equal length."""
    try:
        noisy, clean = (pair["noisy"], pair["clean"]) if isinstance(pair, dict) else pair
        are_token_lists = not isinstance(noisy, str) and not isinstance(clean, str) and len(noisy) == len(clean)
        strings = [*noisy, *clean] if are_token_lists else [noisy, clean]
        if not isinstance(pair, str) and all(isinstance(string, str) for string in strings):
            return noisy, clean
    except KeyError, TypeError, ValueError:
        pass
    raise InputError(
        f"pair {pair_number}: is not a noisy and a clean text; give two strings, or two string lists of equal length"
    )
