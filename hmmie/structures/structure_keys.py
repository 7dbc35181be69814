"""Hashable keys by which hill climbing recognizes a structure that it has already scored."""

import dataclasses
import pickle
from collections.abc import Hashable, Mapping, Set

import numpy as np


def build_structure_key(structure: object) -> Hashable:
    """Return a key that is equal for arrays, containers and dataclasses of equal content, and never for unequal ones.

    Another hashable object is its own key. Any other is compared by its pickled form.
    """
    if isinstance(structure, np.ndarray):
        content = build_structure_key(structure.tolist()) if structure.dtype.hasobject else structure.tobytes()
        return np.ndarray, structure.dtype.str, structure.shape, content
    if isinstance(structure, list | tuple):
        return type(structure), *map(build_structure_key, structure)
    if isinstance(structure, Mapping):
        return Mapping, frozenset((key, build_structure_key(value)) for key, value in structure.items())
    if isinstance(structure, Set):
        return frozenset(structure)
    if dataclasses.is_dataclass(structure):
        values = [getattr(structure, field.name) for field in dataclasses.fields(structure)]
        return type(structure).__qualname__, build_structure_key(values)
    return structure if isinstance(structure, Hashable) else pickle.dumps(structure)
