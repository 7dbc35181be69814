"""The exponential and the natural logarithm of a SIMD vector, accurate to a few ULPs.

Both reduce the argument by a power of two and evaluate a truncated series (Cody and Waite 1980, "Software Manual for
the Elementary Functions").
"""

import math

import numpy as np

from hmmie.jit.decorators import jit_inline
from hmmie.jit.simd import (
    Vector,
    bitwise_or,
    broadcast_scalar,
    fma,
    is_float32,
    maximum,
    minimum,
    select_lanes,
    shift_bits,
)

_LN2 = math.log(2)
#: The leading bits of ln 2. Its product with any exponent is exact in both float32 and float64.
_LN2_HIGH = 0.693359375
#: The remainder, ln 2 - `_LN2_HIGH`.
_LN2_LOW = -2.1219444005469057e-4
#: The Taylor coefficients of exp(x).
_EXP_COEFFICIENTS = np.array([1 / math.factorial(power) for power in range(14)])
#: The Taylor coefficients of 2 atanh(x) / x, as a polynomial in x squared.
_ATANH_COEFFICIENTS = np.array([2 / (2 * power + 1) for power in range(11)])


@jit_inline
def _get_float_format(vector: Vector) -> tuple[int, int]:
    """Return the number of mantissa bits and the exponent bias of the IEEE 754 format of `vector`."""
    return (23, 127) if is_float32(vector) else (52, 1023)


@jit_inline
def _evaluate_polynomial(x: Vector, coefficients: np.ndarray, term_count: int) -> Vector:
    """Evaluate the first `term_count` terms of a power series at `x` by Horner's method."""
    value = broadcast_scalar(coefficients[term_count - 1], x)
    for power in range(term_count - 2, -1, -1):
        value = fma(value, x, coefficients[power])
    return value


@jit_inline
def exp(x: Vector) -> Vector:
    """Return the exponential of each lane. Subnormal results become 0, and results near overflow become infinite."""
    mantissa_bits, exponent_bias = _get_float_format(x)
    term_count = 8 if is_float32(x) else 14
    x = minimum((exponent_bias + 1) * _LN2, maximum(-exponent_bias * _LN2, x))
    # Adding this constant rounds x / ln 2 to an integer and leaves it, plus the bias, in the low mantissa bits.
    rounding_constant = float((1 << mantissa_bits) + exponent_bias)
    biased_exponent = fma(x, 1 / _LN2, rounding_constant)
    exponent = biased_exponent - rounding_constant
    remainder = fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, x))
    power_of_two = shift_bits(biased_exponent, mantissa_bits)
    return _evaluate_polynomial(remainder, _EXP_COEFFICIENTS, term_count) * power_of_two


@jit_inline
def log(x: Vector) -> Vector:
    """Return the natural logarithm of each lane, which must be 0 or a positive, finite, normal number."""
    mantissa_bits, exponent_bias = _get_float_format(x)
    term_count = 5 if is_float32(x) else 11
    # The exponent field of x * sqrt(2) identifies the power of two nearest to x. It is moved to the low mantissa bits
    # of this constant, where a subtraction converts it to a float.
    conversion_constant = float(1 << mantissa_bits)
    biased_exponent = bitwise_or(shift_bits(x * math.sqrt(2), -mantissa_bits), conversion_constant)
    exponent = biased_exponent - (conversion_constant + exponent_bias)
    power_of_two = shift_bits(biased_exponent, mantissa_bits)
    # log(x / p) = 2 atanh((x - p) / (x + p)).
    ratio = (x - power_of_two) / (x + power_of_two)
    log_mantissa = ratio * _evaluate_polynomial(ratio * ratio, _ATANH_COEFFICIENTS, term_count)
    return select_lanes(x > 0, fma(exponent, _LN2, log_mantissa), -np.inf)
