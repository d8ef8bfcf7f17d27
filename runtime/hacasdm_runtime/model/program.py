"""The numba engine's instruction set, and the kernel that runs a program.

A program is an int32 table with a row per instruction: (operation, out, source, other, size, inputs). `out` and
`source` are offsets into the memory; `size` counts the floats written, rounded up to whole `LANES`. `other` is a second
offset into the memory, or for CONSTANT and DENSE into the weights. The memory has `WIDE` spare floats at its end.
"""

from typing import Any

import numpy as np

from hacasdm_runtime.jit import inlined, kernel
from hacasdm_runtime.model.lanes import load, lowest_bit, maximum, minimum, nonzero_bits, spread, store

DENSE, DENSE_RELU, CONSTANT, COPY, SPREAD, TANH, ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM = range(12)

LANES = 16  # one cache line
WIDE = 64  # the most running sums that stay in registers on AVX2 and NEON alike
HALF = WIDE // 2


def padded(size: int) -> int:
    """`size` rounded up to whole lanes."""
    return -(-size // LANES) * LANES


def pack_dense(matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Lay out `matrix` [inputs, outputs] for DENSE: tiles of columns, each its bias and then a row per input."""
    rows = np.vstack([bias, matrix])
    rows = np.pad(rows, ((0, 0), (0, padded(len(bias)) - len(bias))))
    tiles = []
    while rows.size:
        width = next(width for width in (WIDE, HALF, LANES) if width <= rows.shape[1])
        tiles.append(rows[:, :width].ravel())
        rows = rows[:, width:]
    return np.concatenate(tiles)


@inlined
def _weighted_sum(
    total: Any, width: int, weights: np.ndarray, tile: int, memory: np.ndarray, source: int, inputs: int
) -> Any:
    """Add each input times its row of the tile. After a ReLU half the inputs are zero, and their rows are not read."""
    for first in range(0, inputs, WIDE):
        waiting = nonzero_bits(load(memory, source + first, WIDE))
        if inputs - first < WIDE:
            waiting &= (1 << (inputs - first)) - 1
        while waiting:
            index = first + lowest_bit(waiting)
            waiting &= waiting - 1
            total = total + load(weights, tile + (index + 1) * width, total) * memory[np.uintp(source + index)]
    return total


@inlined
def _finish(total: Any, rectify: bool, memory: np.ndarray, out: int) -> None:
    store(memory, out, maximum(total, spread(0.0, total)) if rectify else total)


@inlined
def _tanh(x: Any) -> Any:
    """To within 3e-7: the [7/6] Padé approximant p/q of tanh(x/2), then the double-angle formula."""
    half = minimum(maximum(x, spread(-9.0, x)), spread(9.0, x)) * 0.5
    square = half * half
    p = (((square + 378.0) * square + 17325.0) * square + 135135.0) * half
    q = ((square * 28.0 + 3150.0) * square + 62370.0) * square + 135135.0
    return minimum(maximum(p * q * 2.0 / (p * p + q * q), spread(-1.0, x)), spread(1.0, x))


@inlined
def _combine(operation: int, left: Any, right: Any) -> Any:
    if operation == ADD:
        return left + right
    if operation == SUBTRACT:
        return left - right
    if operation == MULTIPLY:
        return left * right
    if operation == DIVIDE:
        return left / right
    return maximum(left, right) if operation == MAXIMUM else minimum(left, right)


@kernel
def run_program(program: np.ndarray, weights: np.ndarray, memory: np.ndarray) -> None:
    """Compute a graph's outputs in `memory` from its inputs there. Only the inputs carry over between runs."""
    for row in range(len(program)):
        operation, out, source = program[row, 0], program[row, 1], program[row, 2]
        other, size, inputs = program[row, 3], program[row, 4], program[row, 5]
        if operation <= DENSE_RELU:
            rectify, done = operation == DENSE_RELU, 0
            while done < size:
                tile = other + done * (inputs + 1)
                if size - done >= WIDE:
                    wide = _weighted_sum(load(weights, tile, WIDE), WIDE, weights, tile, memory, source, inputs)
                    _finish(wide, rectify, memory, out + done)
                    done += WIDE
                elif size - done >= HALF:
                    half = _weighted_sum(load(weights, tile, HALF), HALF, weights, tile, memory, source, inputs)
                    _finish(half, rectify, memory, out + done)
                    done += HALF
                else:
                    narrow = _weighted_sum(load(weights, tile, LANES), LANES, weights, tile, memory, source, inputs)
                    _finish(narrow, rectify, memory, out + done)
                    done += LANES
            continue
        for at in range(0, size, LANES):
            value = load(memory, source + at, LANES)
            if operation == CONSTANT:
                value = load(weights, other + at, LANES)
            elif operation == SPREAD:
                value = spread(memory[other], value)
            elif operation == TANH:
                value = _tanh(value)
            elif operation != COPY:
                value = _combine(operation, value, load(memory, other + at, LANES))
            store(memory, out + at, value)
