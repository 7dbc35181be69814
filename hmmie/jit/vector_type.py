"""The Numba type of a SIMD vector, its operators, and the helpers with which intrinsics emit LLVM IR.

A function decorated with `intrinsic` runs at compile time. It receives the Numba types of the arguments, and returns
the signature and a function that emits LLVM IR, or None to reject the types. Callers omit `typing_context`.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types

from hmmie.jit.numba_internals import cgutils

VECTOR_BYTES = 64

# Numba's type objects, contexts and signatures have no usable annotations.
type NumbaType = Any
type NumbaContext = Any
type Signature = Any
#: The signature of an intrinsic and the function that emits its IR, or None if the argument types are unsupported.
type IntrinsicDefinition = tuple[Signature, Callable[..., ir.Value]] | None
#: Receives an `ir.IRBuilder` and the operands, and emits one operation.
type OperationEmitter = Callable[..., ir.Value]
type Operands = Sequence[ir.Value]

# Typed as `Any` because a type checker cannot know that callers omit the first parameter of an intrinsic.
intrinsic: Any = extending.intrinsic


class VectorType(types.Type):
    """The Numba type of a vector of `lane_count` elements of `dtype`."""

    def __init__(self, dtype: NumbaType, lane_count: int) -> None:
        self.dtype = dtype
        self.lane_count = lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@extending.register_model(VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    """The data model that represents a `VectorType` as an LLVM vector."""

    def __init__(self, model_manager: Any, vector_type: VectorType) -> None:
        element_type = model_manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(model_manager, vector_type, ir.VectorType(element_type, vector_type.lane_count))


def make_vector_type(dtype: NumbaType) -> VectorType:
    """Return the type of a vector of `VECTOR_BYTES` bytes of `dtype`."""
    return VectorType(dtype, VECTOR_BYTES * 8 // dtype.bitwidth)


def is_contiguous_array(numba_type: NumbaType) -> bool:
    """Return whether `numba_type` is the type of a C-contiguous array."""
    return isinstance(numba_type, types.Array) and numba_type.layout == "C"


def emit_shuffle(builder: ir.IRBuilder, vector: ir.Value, lane_indices: list[int]) -> ir.Value:
    """Emit a vector that holds the lanes `lane_indices` of `vector`."""
    indices_type = ir.VectorType(ir.IntType(32), len(lane_indices))
    return builder.shuffle_vector(vector, vector, ir.Constant(indices_type, lane_indices))


def emit_broadcast(
    context: NumbaContext, builder: ir.IRBuilder, value: ir.Value, value_type: NumbaType, vector_type: VectorType
) -> ir.Value:
    """Emit a vector with the scalar `value` in every lane. A `value` that is already a vector is returned as it is."""
    if isinstance(value_type, VectorType):
        return value
    undefined_vector = ir.Constant(context.get_value_type(vector_type), ir.Undefined)
    element = context.cast(builder, value, value_type, vector_type.dtype)
    vector = builder.insert_element(undefined_vector, element, cgutils.int32_t(0))
    return emit_shuffle(builder, vector, [0] * vector_type.lane_count)


def emit_element_pointer(
    context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands
) -> ir.Value:
    """Emit the address of an array element, for an intrinsic whose first two `arguments` are an array and an offset."""
    array_type, offset_type = signature.args[:2]
    data_pointer = context.make_array(array_type)(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], offset_type, types.intp)
    return builder.gep(data_pointer, [offset], inbounds=True)


def emit_vector_pointer(
    context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands, lane_count: int
) -> ir.Value:
    """Emit the address of `emit_element_pointer` as a pointer to a vector of `lane_count` array elements."""
    element_pointer = emit_element_pointer(context, builder, signature, arguments)
    element_type = context.get_data_type(signature.args[0].dtype)
    return builder.bitcast(element_pointer, ir.VectorType(element_type, lane_count).as_pointer())


def emit_llvm_call(builder: ir.IRBuilder, name: str, return_type: ir.Type, operands: Operands) -> ir.Value:
    """Emit a call of the LLVM intrinsic `llvm.<name>`, overloaded for the vector type of the first of `operands`."""
    vector_type = operands[0].type
    overload_name = f"llvm.{name}.v{vector_type.count}{vector_type.element.intrinsic_name}"
    function_type = ir.FunctionType(return_type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, overload_name), operands)


def make_llvm_emitter(name: str) -> OperationEmitter:
    """Return an emitter for the lane-wise LLVM intrinsic `llvm.<name>`."""
    return lambda builder, *operands: emit_llvm_call(builder, name, operands[0].type, operands)


def define_lanewise(
    emit_operation: OperationEmitter, *operand_types: NumbaType, returns_mask: bool = False
) -> IntrinsicDefinition:
    """Define a lane-wise operation. Scalar operands are broadcast, and numeric vectors must all have one type."""
    vector_types = {
        operand_type
        for operand_type in operand_types
        if isinstance(operand_type, VectorType) and operand_type.dtype != types.boolean
    }
    if len(vector_types) != 1:
        return None
    if not all(isinstance(operand_type, VectorType | types.Number) for operand_type in operand_types):
        return None
    vector_type = vector_types.pop()

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        operands = [
            emit_broadcast(context, builder, argument, operand_type, vector_type)
            for argument, operand_type in zip(arguments, operand_types, strict=True)
        ]
        return emit_operation(builder, *operands)

    return_type = VectorType(types.boolean, vector_type.lane_count) if returns_mask else vector_type
    return return_type(*operand_types), emit_ir


def _register_operator(
    python_operator: Callable[..., Any], emit_operation: OperationEmitter, *, returns_mask: bool = False
) -> None:
    """Overload the binary `python_operator` for two vectors, and for a vector and a scalar in either order."""

    def infer_return_type(left: NumbaType, right: NumbaType) -> NumbaType:
        definition = define_lanewise(emit_operation, left, right, returns_mask=returns_mask)
        return None if definition is None else definition[0].return_type

    def emit_ir(context: NumbaContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands) -> ir.Value:
        definition = define_lanewise(emit_operation, *signature.args)
        assert definition is not None
        return definition[1](context, builder, signature, arguments)

    extending.type_callable(python_operator)(lambda typing_context: infer_return_type)
    for operand_types in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        extending.lower_builtin(python_operator, *operand_types)(emit_ir)


def _make_comparison_emitter(predicate: str) -> OperationEmitter:
    """Return an emitter for the comparison `predicate`, such as "<", which is false where an operand is NaN."""
    return lambda builder, left, right: builder.fcmp_ordered(predicate, left, right)


def _register_operators() -> None:
    """Overload the arithmetic, in-place arithmetic and comparison operators for vectors."""
    arithmetic_emitters = {
        operator.add: ir.IRBuilder.fadd,
        operator.iadd: ir.IRBuilder.fadd,
        operator.sub: ir.IRBuilder.fsub,
        operator.isub: ir.IRBuilder.fsub,
        operator.mul: ir.IRBuilder.fmul,
        operator.imul: ir.IRBuilder.fmul,
        operator.truediv: ir.IRBuilder.fdiv,
        operator.itruediv: ir.IRBuilder.fdiv,
    }
    for arithmetic_operator, emit_operation in arithmetic_emitters.items():
        _register_operator(arithmetic_operator, emit_operation)
    predicates: dict[Callable[..., Any], str] = {
        operator.lt: "<",
        operator.le: "<=",
        operator.gt: ">",
        operator.ge: ">=",
        operator.eq: "==",
        operator.ne: "!=",
    }
    for comparison_operator, predicate in predicates.items():
        _register_operator(comparison_operator, _make_comparison_emitter(predicate), returns_mask=True)


_register_operators()
