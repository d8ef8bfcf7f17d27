"""Fixed-width float32 vectors for numba kernels.

They are LLVM's generic vectors, which it splits into whatever registers the processor has: AVX-512, AVX2, SSE or NEON.
A running sum held in one stays in registers, where numba's automatic vectoriser would keep it in memory. Nothing here
checks bounds. The operators + - * / work lane by lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

Typing = tuple[Any, Callable[..., Any]]  # an intrinsic's signature, and the function that emits its code

intrinsic: Any = extending.intrinsic  # its declared type keeps a first parameter that callers do not pass

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    """The numba type of `width` floats."""

    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, width: int) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [at])
    return builder.bitcast(first, ir.VectorType(_FLOAT, width).as_pointer())


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (types.float32, 1, "C")


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, width: Any) -> Typing | None:
    """`array[at:at + width]`. The width is a constant, or other lanes of that width."""
    if not _is_floats(array) or not isinstance(width, Lanes | types.IntegerLiteral):
        return None
    lanes = width if isinstance(width, Lanes) else Lanes(width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, values[0], values[1], lanes.width), align=4)

    return lanes(array, types.intp, width), emit


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Typing | None:
    """`array[at:at + width] = lanes`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, values[0], values[1], lanes.width), align=4)

    return (types.void(array, types.intp, lanes), emit) if _is_floats(array) else None


@intrinsic
def spread(_: Any, value: Any, like: Any) -> Typing:
    """`value` in every lane, as wide as `like`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(values[1].type(ir.Undefined), values[0], _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, like.width)(None))

    return like(types.float32, like), emit


@intrinsic
def nonzero_bits(_: Any, lanes: Any) -> Typing:
    """For 64 lanes, an integer whose bit k tells that lane k is not zero."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(builder.fcmp_unordered("!=", values[0], values[0].type(None)), _INT64)

    return types.int64(lanes), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Typing:
    """The place of the lowest set bit of an integer that is not zero."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Typing:
        return left(left, left), lambda _, builder, __, values: emit(builder, *values)

    return apply


def _pick(comparison: str) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        keep_left = builder.or_(
            builder.fcmp_ordered(comparison, left, right), builder.fcmp_unordered("uno", left, left)
        )
        return builder.select(keep_left, left, right)

    return _lane_by_lane(emit)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    apply = _lane_by_lane(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"]))

    def with_lanes(left: Any, right: Any) -> Any:
        return apply(left, right)

    def with_number(left: Any, right: Any) -> Any:
        return apply(left, spread(right, left))

    @overload(operation, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes):
            return with_lanes if isinstance(right, Lanes) else with_number
        return None


# As in numpy, a NaN on either side comes through.
maximum = _pick(">")
minimum = _pick("<")

_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
