"""Scratch memory for kernels that may not allocate."""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from hacasdm_runtime.jit import Array


@intrinsic(prefer_literal=True)
def _stack_floats(_context: Any, count: Any) -> Any:
    floats = types.Array(types.float32, 1, "C")

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(types.float32), size=count.literal_value)
        length, stride = (context.get_constant(types.intp, number) for number in (count.literal_value, 4))
        array = context.make_array(floats)(context, builder)
        return populate_array(array, data, [length], [stride], stride, meminfo=None)._getvalue()

    return floats(count), generate


stack_floats = cast(Callable[[int], Array], _stack_floats)
"""An array of a constant number of float32, not yet filled, that lasts until the calling kernel returns."""
