"""The SIMD operations and vector math, against NumPy."""

import numpy as np
import pytest

from hmmie.jit import simd
from hmmie.jit.decorators import jit_compile
from hmmie.jit.vector_math import exp, log

parametrize_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@jit_compile
def apply_operations(left_array, right_array, output):
    """Write an expression of all lane-wise operations to `output`, and return the results of the reductions."""
    left = simd.load_vector(left_array, 1)
    right = simd.load_vector(right_array, 0)
    left += 1
    quotient = simd.fma(left, right, 2.0) / simd.sqrt(simd.absolute(right))
    difference = quotient - simd.minimum(left, 1.0) * simd.broadcast_scalar(left_array[0], left_array)
    simd.store_vector(output, 0, simd.select_lanes(left > right, difference, simd.maximum(right, 0.5)))
    empty_mask = simd.pack_mask(left > 100)
    argmax_mask = simd.pack_mask(left == simd.reduce_max(left))
    return simd.reduce_sum(left), simd.reduce_max(right), empty_mask, argmax_mask


@jit_compile
def apply_exp_and_log(values, exponentials, logarithms):
    """Fill `exponentials` with the exp of `values`, and `logarithms` with the log of `exponentials`."""
    for offset in range(0, values.size, simd.get_lane_count(values)):
        simd.store_vector(exponentials, offset, exp(simd.load_vector(values, offset)))
        simd.store_vector(logarithms, offset, log(simd.load_vector(exponentials, offset)))


@parametrize_dtypes
def test_vector_operations_match_numpy(dtype):
    rng = np.random.default_rng(0)
    lane_count = simd.pad_to_vectors(1, dtype)
    left_array = rng.normal(size=lane_count + 1).astype(dtype)
    right = rng.normal(size=lane_count).astype(dtype)
    output = simd.allocate_aligned(lane_count, dtype)

    reductions = apply_operations(left_array, right, output)

    left = left_array[1:] + 1
    assert reductions == (pytest.approx(left.sum(), rel=1e-5), right.max(), 0, 1 << left.argmax())
    difference = (left * right + 2) / np.sqrt(abs(right)) - np.minimum(left, 1) * left_array[0]
    np.testing.assert_allclose(output, np.where(left > right, difference, np.maximum(right, 0.5)), rtol=1e-5)


def test_allocate_aligned_aligns_large_uninitialized_array():
    assert simd.allocate_aligned(5000).ctypes.data % 64 == 0


@pytest.mark.parametrize("fill_value", [0, -np.inf])
def test_allocate_aligned_aligns_and_fills_small_array(fill_value):
    array = simd.allocate_aligned((3, 5), np.float64, fill_value)
    assert array.ctypes.data % 64 == 0
    assert array.tolist() == [[fill_value] * 5] * 3


@parametrize_dtypes
def test_exp_and_log_match_numpy_over_full_range(dtype):
    max_argument = np.log(np.finfo(dtype).max) - 2
    values = np.linspace(-max_argument, max_argument, 4096).astype(dtype)
    values[:3] = [-np.inf, -1e4, 0]
    exponentials = np.empty_like(values)
    logarithms = np.empty_like(values)

    apply_exp_and_log(values, exponentials, logarithms)

    tolerance = 4 * np.finfo(dtype).eps
    np.testing.assert_allclose(exponentials, np.exp(values), rtol=tolerance)
    np.testing.assert_allclose(logarithms[2:], np.log(exponentials[2:]), rtol=tolerance)
    assert exponentials[2] == 1
    assert logarithms[:2].tolist() == [-np.inf, -np.inf]
