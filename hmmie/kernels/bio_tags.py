"""The integer encoding of BIO tags: 0 is O (outside), 2f + 1 is B (begin) of field f, and 2f + 2 is I (inside).

Every function accepts Python integers and NumPy arrays of signed integers, and can be called from compiled code.
"""

from typing import Any

from numba.extending import register_jitable

OUTSIDE_TAG = 0

#: A scalar or an array. The result of a function has the same shape as its arguments.
type ScalarOrArray = Any

_jit_callable: Any = register_jitable(forceinline=True)


@_jit_callable
def count_tags(field_count: int) -> int:
    """Return the number of distinct tags for `field_count` fields."""
    return 2 * field_count + 1


@_jit_callable
def get_begin_tag(field_id: ScalarOrArray) -> ScalarOrArray:
    """Return the tag of the first token of a span of field `field_id`."""
    return 2 * field_id + 1


@_jit_callable
def get_inside_tag(field_id: ScalarOrArray) -> ScalarOrArray:
    """Return the tag of the tokens after the first of a span of field `field_id`."""
    return 2 * field_id + 2


@_jit_callable
def get_span_tag(field_id: ScalarOrArray, is_continuation: ScalarOrArray) -> ScalarOrArray:
    """Return the inside tag of field `field_id` where `is_continuation` is true, and its begin tag elsewhere."""
    return 2 * field_id + 1 + is_continuation


@_jit_callable
def get_continuation_tag(tag: ScalarOrArray) -> ScalarOrArray:
    """Return the inside tag of the field of `tag`, or `OUTSIDE_TAG` for `OUTSIDE_TAG`."""
    return tag + (tag & 1)


@_jit_callable
def get_field_id(tag: ScalarOrArray) -> ScalarOrArray:
    """Return the field of `tag`, or -1 for `OUTSIDE_TAG`."""
    return (tag - 1) >> 1


@_jit_callable
def is_begin_tag(tag: ScalarOrArray) -> ScalarOrArray:
    """Return whether `tag` is the begin tag of a field."""
    return (tag & 1) == 1


@_jit_callable
def is_inside_tag(tag: ScalarOrArray) -> ScalarOrArray:
    """Return whether `tag` is the inside tag of a field."""
    return ((tag & 1) == 0) & (tag != OUTSIDE_TAG)
