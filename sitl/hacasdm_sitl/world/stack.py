"""Scratch memory for kernels that may not allocate."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


@intrinsic(prefer_literal=True)
def stack_floats(_context: Any, count: Any) -> Any:
    """An array of a constant `count` of float32, not yet filled, that lasts until the calling kernel returns."""
    floats = types.Array(types.float32, 1, "C")

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(types.float32), size=count.literal_value)
        length, stride = (context.get_constant(types.intp, number) for number in (count.literal_value, 4))
        array = context.make_array(floats)(context, builder)
        return populate_array(array, data, [length], [stride], stride, meminfo=None)._getvalue()

    return floats(count), generate
