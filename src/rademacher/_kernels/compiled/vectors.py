"""Explicit LLVM vectors for Numba kernels. LLVM maps them to whatever the processor has.

Offsets count elements from the start of a contiguous array, and nothing checks them.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

VECTOR_BYTES = 64
TRANSPOSE_SIDE = 16
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_VECTOR_POPCOUNT = "+avx512vpopcntdq" in _FEATURES


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lane: Any) -> None:
        self.llvm = ir.VectorType(ir.IntType(lane.bitwidth), 8 * VECTOR_BYTES // lane.bitwidth)
        super().__init__(f"Vector({lane})")


def _model(manager: Any, vector: _Vector) -> Any:
    return models.PrimitiveModel(manager, vector, vector.llvm)


register_model(_Vector)(_model)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, to: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), to.as_pointer())


def _load(_: Any, array: Any, offset: Any) -> Any:
    vector = _Vector(array.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, values[0], values[1], vector.llvm), align=1
        )

    return vector(array, types.intp), generate


def _store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer = _pointer(context, builder, array, values[0], values[1], vector.llvm)
        builder.store(values[2], pointer, align=1)

    return types.void(array, types.intp, vector), generate


def _store_half(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    count = vector.llvm.count // 2

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(count)))
        half = builder.shuffle_vector(values[2], values[2], lanes)
        pointer = _pointer(context, builder, array, values[0], values[1], half.type)
        builder.store(half, pointer, align=1)

    return types.void(array, types.intp, vector), generate


def _lanes_of(_: Any, array: Any) -> Any:
    count = _Vector(array.dtype).llvm.count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _pointer(context, builder, array, values[0], values[1], ir.IntType(8))
        # For reading, into the second-level cache, as data.
        arguments = [address, *map(ir.IntType(32), (0, 2, 1))]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(get_or_insert_function(builder.module, signature, "llvm.prefetch"), arguments)

    return types.void(array, types.intp), generate


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(None))


def _splat(_: Any, scalar: Any) -> Any:
    vector = _Vector(scalar)
    return vector(scalar), lambda _, builder, __, v: _broadcast(builder, v[0], vector.llvm.count)


def _popcount(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = values[0].type
        name = "llvm.ctpop.v8i64" if isinstance(word, _Vector) else "llvm.ctpop.i64"
        function = get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, values)

    return word(word), generate


def _larger(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.icmp_unsigned(">", *values), *values)

    return left(left, right), generate


def _equal_bits(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        line = ir.VectorType(values[2].type, 64)
        cells = builder.load(_pointer(context, builder, array, values[0], values[1], line), align=1)
        compare = builder.fcmp_ordered if isinstance(value, types.Float) else builder.icmp_unsigned
        equal = compare("==", cells, _broadcast(builder, values[2], 64))
        return builder.bitcast(equal, ir.IntType(64))

    return types.uint64(array, types.intp, array.dtype), generate


def _define_operator(function: Any, instruction: str) -> None:
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            first, second = values
            if not isinstance(right, _Vector):
                second = _broadcast(builder, second, left.llvm.count)
            return getattr(builder, instruction)(first, second)

        return left(left, right), generate

    lowered = intrinsic(apply)

    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: lowered(left, right)) if isinstance(left, _Vector) else None

    overload(function)(choose)


def _transpose_square(
    _: Any, source: Any, at: Any, step: Any, target: Any, to: Any, by: Any
) -> Any:
    side, half = TRANSPOSE_SIDE, TRANSPOSE_SIDE // 2
    line = ir.VectorType(ir.IntType(source.dtype.bitwidth), side)
    interleavings = [
        ir.Constant(ir.VectorType(ir.IntType(32), side), order)
        for order in ([first + i // 2 + side * (i % 2) for i in range(side)] for first in (0, half))
    ]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        def pointers(array_type: Any, array: Any, start: Any, stride: Any) -> list[Any]:
            offsets = [builder.add(start, builder.mul(stride, stride.type(i))) for i in range(side)]
            return [_pointer(context, builder, array_type, array, i, line) for i in offsets]

        lines = [builder.load(pointer, align=1) for pointer in pointers(source, *values[:3])]
        # Each perfect shuffle rotates the 8 bits of an element's position by one, so 4 transpose.
        for _ in range(4):
            lines = [
                builder.shuffle_vector(lines[i], lines[i + half], order)
                for i in range(half)
                for order in interleavings
            ]
        for value, pointer in zip(lines, pointers(target, *values[3:]), strict=True):
            builder.store(value, pointer, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


# A vector takes + - * & ^ << >> with another vector, or with a scalar as wide as a lane. It wraps.
for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
}.items():
    _define_operator(_function, _instruction)

# load(array, offset), store(array, offset, vector) and splat(scalar).
load, store, splat = map(intrinsic, (_load, _store, _splat))
# store_half(array, offset, vector): its first lanes. LLVM then does no work for the others.
store_half = intrinsic(_store_half)
# lanes_of(array), which is a constant to LLVM, as the array's item size is not.
lanes_of = intrinsic(_lanes_of)
# prefetch(array, offset), which is harmless at any offset.
prefetch = intrinsic(_prefetch)
# popcount(word), or of each 64-bit lane of a vector.
popcount = intrinsic(_popcount)
# larger(vector, vector), lane by lane and unsigned.
larger = intrinsic(_larger)
# equal_bits(array, offset, value): a word that marks which of the next 64 cells equal the value.
equal_bits = intrinsic(_equal_bits)
# transpose_square(source, offset, stride, target, offset, stride): one square of 16 by 16.
transpose_square = intrinsic(_transpose_square)
