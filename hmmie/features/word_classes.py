"""The word class source. Distributionally similar words share a class, so a model generalizes to unseen words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hmmie.core.model_file import ModelPayload, load_model
from hmmie.features.templates import MAX_WINDOW_RADIUS, FeatureTemplate
from hmmie.features.word_features import WORD_TEMPLATE
from hmmie.jit.decorators import jit_compile
from hmmie.jit.hash_table import build_cuckoo_table, look_up_key
from hmmie.jit.simd import load_element

GENERAL_CLASSES_PATH = Path(__file__).with_name("general.classes")


@dataclass(frozen=True, eq=False)
class WordClasses:
    """The `FeatureSource` of one vocabulary with several clusterings, each of which is a word template.

    Attributes:
        word_hashes: The sorted, distinct values of `WORD_TEMPLATE`, uint32, shape (word_count,).
        class_ids: Each word's class in each clustering, uint16, shape (word_count, clustering_count). Class 0 is that
            of unknown words.
        window_radii: The window radius of each clustering, in tokens.
    """

    source_name: ClassVar[str] = "word_classes"
    context_templates = ()

    word_hashes: np.ndarray
    class_ids: np.ndarray
    window_radii: tuple[int, ...]

    def __post_init__(self) -> None:
        """Raise ValueError if the attributes are inconsistent."""
        expected_shape = (len(self.word_hashes), len(self.window_radii))
        if self.class_ids.dtype != np.uint16:
            raise ValueError(f"class_ids has dtype {self.class_ids.dtype}; expected uint16")
        if self.class_ids.shape != expected_shape:
            raise ValueError(f"class_ids has shape {self.class_ids.shape}; expected {expected_shape}")
        if not set(self.window_radii) <= set(range(MAX_WINDOW_RADIUS + 1)):
            raise ValueError(f"window_radii is {self.window_radii}; expected integers from 0 to {MAX_WINDOW_RADIUS}")

    @property
    def word_templates(self) -> tuple[FeatureTemplate, ...]:
        """One template for each clustering."""
        return tuple(FeatureTemplate(f"clustering_{index}", radius) for index, radius in enumerate(self.window_radii))

    @cached_property
    def hash_table(self) -> np.ndarray:
        """The cuckoo table from a word hash to its 1-based row of `class_ids`, uint64."""
        return build_cuckoo_table(self.word_hashes)

    def to_payload(self) -> ModelPayload:
        """Return the settings and arrays of the source."""
        return ModelPayload({"reach": list(self.window_radii)}, {"keys": self.word_hashes, "classes": self.class_ids})

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Rebuild the source from `payload`, or raise ValueError if that is inconsistent."""
        return cls(payload.arrays["keys"], payload.arrays["classes"], tuple(payload.settings["reach"]))


class WordClassArrays(NamedTuple):
    """Any number of `WordClasses` sources, concatenated so that compiled code sees one type.

    Attributes:
        hash_tables: The concatenated cuckoo tables, uint64.
        hash_table_offsets: The start of each source in `hash_tables` and then the end, int64.
        class_ids: The concatenated, flattened class matrices, uint16.
        class_id_offsets: The start of each source in `class_ids` and then the end, int64.
        first_templates: The word template index of each source's first clustering, int64, shape (source_count,).
        clustering_counts: The number of clusterings of each source, int64, shape (source_count,).
    """

    hash_tables: np.ndarray
    hash_table_offsets: np.ndarray
    class_ids: np.ndarray
    class_id_offsets: np.ndarray
    first_templates: np.ndarray
    clustering_counts: np.ndarray

    @classmethod
    def from_sources(cls, sources: Sequence[WordClasses], first_templates: Sequence[int]) -> Self:
        """Concatenate `sources`, whose word templates start at the indices `first_templates`."""
        return cls(
            *_concatenate_with_offsets([source.hash_table for source in sources], np.uint64),
            *_concatenate_with_offsets([source.class_ids.ravel() for source in sources], np.uint16),
            np.array(first_templates, np.int64),
            np.array([len(source.window_radii) for source in sources], np.int64),
        )


@cache
def load_general_classes() -> WordClasses:
    """Return the bundled classes of English words and Chinese characters (see scripts/build_word_classes.py)."""
    return load_model(GENERAL_CLASSES_PATH, classes=WordClasses.from_payload)


def _concatenate_with_offsets(vectors: list[np.ndarray], dtype: type[np.generic]) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenation of `vectors` and their boundaries in it. A single vector is not copied."""
    offsets = np.cumsum([0, *map(len, vectors)], dtype=np.int64)
    if len(vectors) == 1:
        return vectors[0], offsets
    return np.concatenate([np.empty(0, dtype), *vectors]), offsets


@jit_compile(allocates=False, python_callable=False)
def fill_class_features(arrays: WordClassArrays, word_features: np.ndarray) -> None:
    """Write each word's classes to the zeroed class columns of `word_features`, shape (word_count, template_count)."""
    for source_index in range(len(arrays.first_templates)):
        table_start = arrays.hash_table_offsets[source_index]
        table_end = arrays.hash_table_offsets[source_index + 1]
        hash_table = arrays.hash_tables[table_start:table_end]
        class_ids = arrays.class_ids[arrays.class_id_offsets[source_index] :]
        first_template = np.uint64(arrays.first_templates[source_index])
        clustering_count = arrays.clustering_counts[source_index]
        if clustering_count == 0:
            continue
        # The lookups have their own loop, so that their cache misses overlap. The first column holds their results.
        for word_id in range(len(word_features)):
            word_features[word_id, first_template] = look_up_key(hash_table, word_features[word_id, WORD_TEMPLATE])
        for word_id in range(len(word_features)):
            row_number = word_features[word_id, first_template]
            if row_number == 0:
                continue
            row_offset = (np.int64(row_number) - 1) * clustering_count
            for clustering_index in range(clustering_count):
                template_index = first_template + np.uint64(clustering_index)
                word_features[word_id, template_index] = load_element(class_ids, row_offset + clustering_index)
