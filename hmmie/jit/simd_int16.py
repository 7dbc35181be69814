"""A SIMD vector of 32 int16 values for compiled code, which holds twice as many scores as a vector of float32.

Offsets count elements, as in `hmmie.jit.simd`, whose `store_vector` and `pack_mask` also accept these vectors.
"""

from llvmlite import ir
from numba import types

from hmmie.jit.vector_type import (
    IntrinsicDefinition,
    NumbaContext,
    NumbaType,
    Operands,
    Signature,
    define_lanewise,
    emit_llvm_call,
    emit_vector_pointer,
    intrinsic,
    is_contiguous_array,
    make_llvm_emitter,
    make_vector_type,
)

INT16_MIN = -(2**15)
_VECTOR_TYPE = make_vector_type(types.int16)
INT16_LANE_COUNT = _VECTOR_TYPE.lane_count


@intrinsic
def load_int16(typing_context: NumbaContext, array: NumbaType, offset: NumbaType) -> IntrinsicDefinition:
    """Return the vector that starts at `offset` in `array`, which holds int16, or int8 that is sign-extended."""
    if not is_contiguous_array(array) or array.dtype not in (types.int8, types.int16):
        return None

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        pointer = emit_vector_pointer(context, builder, signature, arguments, INT16_LANE_COUNT)
        return builder.sext(builder.load(pointer, align=1), context.get_value_type(_VECTOR_TYPE))

    return _VECTOR_TYPE(array, offset), emit_ir


@intrinsic
def add_int16(typing_context: NumbaContext, left: NumbaType, right: NumbaType) -> IntrinsicDefinition:
    """Return the lane-wise sum, which saturates at the limits of int16."""
    return define_lanewise(make_llvm_emitter("sadd.sat"), left, right)


@intrinsic
def maximum_int16(typing_context: NumbaContext, left: NumbaType, right: NumbaType) -> IntrinsicDefinition:
    """Return the lane-wise maximum."""
    return define_lanewise(make_llvm_emitter("smax"), left, right)


@intrinsic
def is_greater_int16(typing_context: NumbaContext, left: NumbaType, right: NumbaType) -> IntrinsicDefinition:
    """Return the mask of the lanes in which `left` is greater than `right`."""
    return define_lanewise(
        lambda builder, *operands: builder.icmp_signed(">", *operands), left, right, returns_mask=True
    )


@intrinsic
def reduce_max_int16(typing_context: NumbaContext, vector: NumbaType) -> IntrinsicDefinition:
    """Return the maximum of the lanes of `vector`."""

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        return emit_llvm_call(builder, "vector.reduce.smax", ir.IntType(16), arguments)

    return types.int16(vector), emit_ir
