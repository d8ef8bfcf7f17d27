"""Bulky data as short text for the page. `assets/unpack.js` reads it back."""

import base64
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_STEP_BYTES = 6
"""A cell's number must be exact in JavaScript, whose integers have 53 bits."""
_MOST_CELLS_A_SIDE = 2 ** (8 * _STEP_BYTES // 3) - 2


class Cells(NamedTuple):
    """The occupied cells of a regular grid."""

    origin_m: NDArray[np.float64]
    """The centre of the first cell: north, east, down."""
    size_m: NDArray[np.float64]
    shape: tuple[int, ...]
    numbers: NDArray[np.intp]
    """Sorted indices into the flattened grid."""


def occupied_cells(points: NDArray, size_m: ArrayLike) -> Cells:
    """The cells that hold any of `points` [N, 3]. They are larger than `size_m` only if the grid would be too long."""
    if not len(points):
        return Cells(np.zeros(3), np.full(3, size_m, float), (1, 1, 1), np.empty(0, np.intp))
    origin_m = points.min(axis=0).astype(float)
    sizes_m = np.maximum(size_m, (points.max(axis=0) - origin_m) / _MOST_CELLS_A_SIDE)
    indices = np.rint((points - origin_m) / sizes_m).astype(np.intp)
    shape = tuple((indices.max(axis=0) + 1).tolist())
    return Cells(origin_m, sizes_m, shape, np.unique(np.ravel_multi_index(tuple(indices.T), shape)))


def pack_cells(cells: Cells) -> dict[str, Any]:
    """The steps from one cell's number to the next are small and repeat. All their lowest bytes come first."""
    steps = np.diff(cells.numbers, prepend=0).astype("<u8")
    planes = steps.view(np.uint8).reshape(-1, 8)[:, :_STEP_BYTES].T
    return {
        "origin": cells.origin_m.round(4),
        "size": cells.size_m.round(6),
        "shape": cells.shape,
        "count": len(steps),
        "steps": deflate(planes.tobytes()),
    }


def deflate(content: bytes) -> str:
    """Compressed with zlib, in base 64."""
    return base64.b64encode(zlib.compress(content)).decode()


def rounded(values: ArrayLike, decimals: int = 3) -> NDArray[np.float64]:
    """For short JSON: by default, metres to the millimetre."""
    return np.asarray(values, np.float64).round(decimals)
