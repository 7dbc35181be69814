"""The BIO tag functions on Python integers, on arrays and in compiled code."""

import numpy as np

from hmmie.jit.decorators import jit_compile
from hmmie.kernels import bio_tags

#: For the tags of two fields: the field, whether it is a begin tag, whether it is an inside tag, and the continuation.
EXPECTED_PROPERTIES = [
    (-1, False, False, 0),
    (0, True, False, 2),
    (0, False, True, 2),
    (1, True, False, 4),
    (1, False, True, 4),
]


def get_tag_properties(tag):
    """Return the properties of `tag` in the order of `EXPECTED_PROPERTIES`."""
    return (
        bio_tags.get_field_id(tag),
        bio_tags.is_begin_tag(tag),
        bio_tags.is_inside_tag(tag),
        bio_tags.get_continuation_tag(tag),
    )


def test_tag_properties_agree_for_integers_arrays_and_compiled_code():
    tags = range(bio_tags.count_tags(2))
    assert list(map(get_tag_properties, tags)) == EXPECTED_PROPERTIES
    assert list(zip(*get_tag_properties(np.array(tags, np.int32)), strict=True)) == EXPECTED_PROPERTIES
    assert list(map(jit_compile(get_tag_properties), tags)) == EXPECTED_PROPERTIES


def test_field_ids_map_to_begin_and_inside_tags():
    assert bio_tags.get_begin_tag(1) == 3
    assert bio_tags.get_inside_tag(1) == 4
    assert bio_tags.get_span_tag(1, np.array([False, True])).tolist() == [3, 4]
