"""How thick the trees stand, and how stout they are, from the drones' own maps."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hacasdm_trainer.fitting.retrace import Retraced

USUAL_RADII_M = (0.05, 0.5)

_SWATH_M = 3.0  # a drone's map is taken to be complete this far from its track
_RING_M = (1.3, 4.0)  # a nearer neighbour may have been taken for the same tree
_CELL_M = 0.5
_PIECE_TICKS = 600
_FEWEST_TREES = 10


def fit_woods(stretches: Iterable[Retraced]) -> tuple[float, tuple[float, float]]:
    """Trees a square metre, and the range of their radii.

    The density is that round each tree, so open ground on the way to a wood does not thin it.
    """
    radii, neighbours, ring_m2, swath_m2 = [np.empty(0)], 0, 0.0, 0.0
    for stretch in stretches:
        for first in range(0, len(stretch.position), _PIECE_TICKS):
            piece = slice(first, first + _PIECE_TICKS)
            trees, cells = _trees(stretch.position[piece], stretch.trunks[piece]), _swath(stretch.position[piece])
            radii.append(trees[:, 2])
            neighbours += _pairs_in_ring(trees, trees)
            ring_m2 += _CELL_M**2 * _pairs_in_ring(trees, cells)
            swath_m2 += _CELL_M**2 * len(cells)
    found = np.concatenate(radii)
    if len(found) < _FEWEST_TREES:
        return len(found) / swath_m2, USUAL_RADII_M
    thin, stout = np.quantile(found, (0.05, 0.95)).clip(min=0.01).tolist()
    return max(neighbours / ring_m2, len(found) / swath_m2), (thin, stout)


def _trees(track: NDArray, maps: list[NDArray]) -> NDArray[np.float64]:
    """Each disc within the swath, as it was mapped when the drone passed nearest. Those that overlap it are dropped."""
    discs = np.concatenate(maps).astype(float)
    distances = np.hypot(*(discs[:, :2] - np.repeat(track, [len(chart) for chart in maps], axis=0)).T)
    waiting, trees = discs[np.argsort(distances)[: np.count_nonzero(distances < _SWATH_M)]], []
    while len(waiting):
        trees.append(tree := waiting[0])
        waiting = waiting[np.hypot(*(waiting[:, :2] - tree[:2]).T) > 0.1 + waiting[:, 2] + tree[2]]
    return np.reshape(trees, (-1, 3))


def _swath(track: NDArray) -> NDArray[np.float64]:
    """The middles of the cells near the track."""
    steps = np.arange(-math.ceil(_SWATH_M / _CELL_M), math.ceil(_SWATH_M / _CELL_M) + 1)
    square = (steps[:, None] + 1j * steps).ravel()
    visited = np.unique(np.rint(track / _CELL_M) @ (1, 1j))
    cells = _CELL_M * np.unique(visited[:, None] + square[abs(square) * _CELL_M < _SWATH_M])
    return np.column_stack([cells.real, cells.imag])


def _pairs_in_ring(trees: NDArray, others: NDArray) -> int:
    distances = np.linalg.norm(trees[:, None, :2] - others[:, :2], axis=2)
    return int(np.count_nonzero((distances > _RING_M[0]) & (distances < _RING_M[1])))
