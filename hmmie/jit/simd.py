"""A 64-byte SIMD vector of floats for compiled code. LLVM maps it onto the registers that the processor has.

Vectors support `+ - * /` and comparisons, with each other or with a scalar. A comparison returns a mask, which is a
vector of booleans. An `offset` counts elements from the start of a C-contiguous array of any shape, and is not
bounds-checked. `hmmie.jit.vector_type` explains how an intrinsic is defined.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike

from hmmie.jit import numba_internals
from hmmie.jit.numba_internals import cgutils
from hmmie.jit.vector_type import (
    VECTOR_BYTES,
    IntrinsicDefinition,
    NumbaContext,
    NumbaType,
    Operands,
    OperationEmitter,
    Signature,
    VectorType,
    define_lanewise,
    emit_broadcast,
    emit_element_pointer,
    emit_shuffle,
    emit_vector_pointer,
    intrinsic,
    is_contiguous_array,
    make_llvm_emitter,
    make_vector_type,
)

#: For a smaller uninitialized array, alignment costs more time than it saves.
_MIN_ALIGNED_BYTES = 4096

#: A SIMD vector, which exists only in compiled code.
type Vector = Any

# Typed as `Any` for the same reason as `intrinsic`.
count_trailing_zeros: Any = numba_internals.trailing_zeros


def pad_to_vectors(count: int, dtype: DTypeLike = np.float32) -> int:
    """Return `count` rounded up to a multiple of the number of `dtype` elements in a vector."""
    lane_count = VECTOR_BYTES // np.dtype(dtype).itemsize
    return (count + lane_count - 1) // lane_count * lane_count


def allocate_aligned(
    shape: int | tuple[int, ...], dtype: DTypeLike = np.float32, fill_value: float | None = None
) -> np.ndarray:
    """Return a C-contiguous array that starts on a cache line. Unaligned vector access can take twice as long.

    Args:
        shape: The shape of the array.
        dtype: The type of its elements.
        fill_value: The initial value. With 0, the operating system commits each page only when it is first written.
            With None, the array is uninitialized, and it is aligned only from `_MIN_ALIGNED_BYTES` up.
    """
    element_count = math.prod(shape) if isinstance(shape, tuple) else shape
    byte_count = element_count * np.dtype(dtype).itemsize
    if fill_value is None and byte_count < _MIN_ALIGNED_BYTES:
        return np.empty(shape, dtype)
    allocate = np.zeros if fill_value == 0 else np.empty
    buffer = allocate(byte_count + VECTOR_BYTES, np.uint8)
    array = np.ndarray(shape, dtype, buffer, offset=-buffer.ctypes.data % VECTOR_BYTES)
    if fill_value is not None and fill_value != 0:
        array.fill(fill_value)
    return array


@intrinsic
def get_lane_count(typing_context: NumbaContext, array: NumbaType) -> IntrinsicDefinition:
    """Return the number of elements of `array` that fill a vector, as a compile-time constant."""
    lane_count = make_vector_type(array.dtype).lane_count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, lane_count)


@intrinsic
def is_float32(typing_context: NumbaContext, values: NumbaType) -> IntrinsicDefinition:
    """Return whether the vector or array `values` holds float32, as a compile-time constant."""
    constant = cgutils.true_bit if values.dtype == types.float32 else cgutils.false_bit
    return types.boolean(values), lambda *_: constant


@intrinsic
def load_vector(typing_context: NumbaContext, array: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Return the vector that starts at `offset` in `array`."""
    if not is_contiguous_array(array):
        return None
    vector_type = make_vector_type(array.dtype)

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        pointer = emit_vector_pointer(context, builder, signature, arguments, vector_type.lane_count)
        return builder.load(pointer, align=1)

    return vector_type(array, offset), emit_ir


@intrinsic
def store_vector(
    typing_context: NumbaContext, array: NumbaType, offset: NumbaType, vector: NumbaType
) -> IntrinsicDefinition:
    """Write `vector` to `array`, which has the same dtype, starting at `offset`."""
    if not is_contiguous_array(array) or array.dtype != vector.dtype:
        return None

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        pointer = emit_vector_pointer(context, builder, signature, arguments, vector.lane_count)
        builder.store(arguments[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, offset, vector), emit_ir


@intrinsic
def load_element(typing_context: NumbaContext, array: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Return the element at `offset` in `array`, without the negative-index check that indexing has."""
    if not is_contiguous_array(array):
        return None

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        return builder.load(emit_element_pointer(context, builder, signature, arguments))

    return array.dtype(array, offset), emit_ir


@intrinsic
def store_element(
    typing_context: NumbaContext, array: NumbaType, offset: NumbaType, value: NumbaType
) -> IntrinsicDefinition:
    """Write `value`, cast to the dtype of `array`, to the element that `load_element` reads at `offset`."""
    if not is_contiguous_array(array):
        return None

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        pointer = emit_element_pointer(context, builder, signature, arguments)
        element = context.cast(builder, arguments[2], value, array.dtype)
        builder.store(element, builder.bitcast(pointer, element.type.as_pointer()))
        return context.get_dummy_value()

    return types.none(array, offset, value), emit_ir


@intrinsic
def broadcast_scalar(typing_context: NumbaContext, value: NumbaType, template: NumbaType) -> IntrinsicDefinition:
    """Return a vector with `value` in every lane, and with the dtype of the vector or array `template`."""
    vector_type = template if isinstance(template, VectorType) else make_vector_type(template.dtype)

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        return emit_broadcast(context, builder, arguments[0], value, vector_type)

    return vector_type(value, template), emit_ir


def _emit_maximum(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """Emit `left if left > right else right` for each lane, which is one instruction on x86."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_minimum(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """Emit `left if left < right else right` for each lane, which is one instruction on x86."""
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def maximum(typing_context: NumbaContext, left: NumbaType, right: NumbaType) -> IntrinsicDefinition:
    """Return the lane-wise maximum, with `right` in the lanes where either operand is NaN."""
    return define_lanewise(_emit_maximum, left, right)


@intrinsic
def minimum(typing_context: NumbaContext, left: NumbaType, right: NumbaType) -> IntrinsicDefinition:
    """Return the lane-wise minimum, with `right` in the lanes where either operand is NaN."""
    return define_lanewise(_emit_minimum, left, right)


@intrinsic
def fma(typing_context: NumbaContext, left: NumbaType, right: NumbaType, addend: NumbaType) -> IntrinsicDefinition:
    """Return `left * right + addend`, as a fused multiply-add if the processor has one."""
    return define_lanewise(make_llvm_emitter("fmuladd"), left, right, addend)


@intrinsic
def sqrt(typing_context: NumbaContext, vector: NumbaType) -> IntrinsicDefinition:
    """Return the square root of each lane of `vector`."""
    return define_lanewise(make_llvm_emitter("sqrt"), vector)


@intrinsic
def absolute(typing_context: NumbaContext, vector: NumbaType) -> IntrinsicDefinition:
    """Return the absolute value of each lane of `vector`."""
    return define_lanewise(make_llvm_emitter("fabs"), vector)


@intrinsic
def select_lanes(
    typing_context: NumbaContext, mask: NumbaType, if_true: NumbaType, if_false: NumbaType
) -> IntrinsicDefinition:
    """Return `if_true` in the lanes where `mask` is set, and `if_false` in the others."""
    return define_lanewise(ir.IRBuilder.select, mask, if_true, if_false)


@intrinsic
def pack_mask(typing_context: NumbaContext, mask: NumbaType) -> IntrinsicDefinition:
    """Return `mask` as a uint64 with lane 0 in the least significant bit. It is nonzero if any lane is set."""

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lane_count)), ir.IntType(64))

    return types.uint64(mask), emit_ir


def _define_reduction(emit_operation: OperationEmitter, vector_type: VectorType) -> IntrinsicDefinition:
    """Define a tree reduction, which combines the low and the high half of a vector until one lane remains."""

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        vector = arguments[0]
        while vector.type.count > 1:
            half_count = vector.type.count // 2
            low_half = emit_shuffle(builder, vector, list(range(half_count)))
            high_half = emit_shuffle(builder, vector, list(range(half_count, 2 * half_count)))
            vector = emit_operation(builder, low_half, high_half)
        return builder.extract_element(vector, cgutils.int32_t(0))

    return vector_type.dtype(vector_type), emit_ir


@intrinsic
def reduce_sum(typing_context: NumbaContext, vector: NumbaType) -> IntrinsicDefinition:
    """Return the sum of the lanes of `vector`."""
    return _define_reduction(ir.IRBuilder.fadd, vector)


@intrinsic
def reduce_max(typing_context: NumbaContext, vector: NumbaType) -> IntrinsicDefinition:
    """Return the maximum of the lanes of `vector`."""
    return _define_reduction(_emit_maximum, vector)


@intrinsic
def shift_bits(typing_context: NumbaContext, vector: NumbaType, bit_count: NumbaType) -> IntrinsicDefinition:
    """Shift the bit pattern of each lane of `vector` left by `bit_count`, or logically right if that is negative."""
    integer_type = VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.lane_count)

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        float_vector, scalar_count = arguments
        bits = builder.bitcast(float_vector, context.get_value_type(integer_type))
        shift_counts = emit_broadcast(context, builder, scalar_count, bit_count, integer_type)
        negated_counts = builder.sub(shift_counts.type(None), shift_counts)
        is_left_shift = builder.icmp_signed(">", scalar_count, scalar_count.type(0))
        shifted_bits = builder.select(
            is_left_shift, builder.shl(bits, shift_counts), builder.lshr(bits, negated_counts)
        )
        return builder.bitcast(shifted_bits, float_vector.type)

    return vector(vector, bit_count), emit_ir


@intrinsic
def bitwise_or(typing_context: NumbaContext, left: NumbaType, right: NumbaType) -> IntrinsicDefinition:
    """Return the floats whose bit patterns are the OR of those of the vector `left` and of `right`."""
    integer_type = ir.VectorType(ir.IntType(left.dtype.bitwidth), left.lane_count)

    def emit_or(builder: ir.IRBuilder, left_vector: ir.Value, right_vector: ir.Value) -> ir.Value:
        bits = builder.or_(builder.bitcast(left_vector, integer_type), builder.bitcast(right_vector, integer_type))
        return builder.bitcast(bits, left_vector.type)

    return define_lanewise(emit_or, left, right)


@intrinsic
def get_float32_bits(typing_context: NumbaContext, value: NumbaType) -> IntrinsicDefinition:
    """Return the bit pattern of the scalar `value`, cast to float32, as an int32."""

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        return builder.bitcast(arguments[0], ir.IntType(32))

    return types.int32(types.float32), emit_ir
