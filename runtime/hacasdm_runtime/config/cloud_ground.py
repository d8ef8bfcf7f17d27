"""The ground under a point cloud, as a height field. No point need be classified."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

STEEPEST_GROUND = 1.0  # rise over run; what is steeper is something that stands on the ground
_STEP = 0.5  # of a cell's side: how far its lowest point may be from the median of those about it, and be ground
_WINDOW = 5  # cells across, for that median


def lowest_in_cells(chunks: Iterable[NDArray], corner: NDArray, cell_m: float, shape: tuple[int, int]) -> NDArray:
    """The least height in each square of a grid, or NaN. Chunks are rows of north, east and height."""
    lowest = np.full(shape, np.inf, np.float32)
    for points in chunks:
        cells = ((points[:, :2] - corner) / cell_m).astype(np.intp)
        places = np.ravel_multi_index(tuple(cells.T), shape, mode="clip")
        np.minimum.at(lowest.reshape(-1), places, points[:, 2].astype(np.float32))
    return np.where(np.isinf(lowest), np.nan, lowest)


def ground_from_lowest(lowest: NDArray, cell_m: float) -> NDArray[np.float64]:
    """Each cell's lowest point if that is ground, and else the height of the ground about it.

    A stray return from below lies under all its neighbours. A crown, where no ground was seen beneath, lies too
    steeply above some other cell. A shrub lies above most of its neighbours.
    """
    around = _neighbours(lowest, 3)
    around[..., 4] = np.nan
    lowest = np.where(lowest < np.fmin.reduce(around, axis=2) - STEEPEST_GROUND * cell_m, np.nan, lowest)
    lowest = np.where(lowest > _cone(lowest, STEEPEST_GROUND * cell_m) + _STEP * cell_m, np.nan, lowest)
    around = np.sort(_neighbours(lowest, _WINDOW), axis=2)
    median = np.take_along_axis(around, np.isfinite(around).sum(axis=2, keepdims=True) // 2, axis=2)[..., 0]
    ground = np.where(np.abs(lowest - median) <= _STEP * cell_m, lowest, np.nan)
    return _filled(ground if np.isfinite(ground).any() else lowest).astype(float)


def smoothed(heights: NDArray) -> NDArray[np.float64]:
    """Without the bumps of single cells. A plane stays as it is."""
    padded = np.pad(heights, 1, mode="reflect", reflect_type="odd")
    padded = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4
    return (padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]) / 4


def _neighbours(grid: NDArray, across: int) -> NDArray:
    windows = sliding_window_view(np.pad(grid, across // 2, constant_values=np.nan), (across, across))
    return np.array(windows).reshape(*grid.shape, -1)


def _cone(grid: NDArray, rise: float) -> NDArray:
    """The highest surface that is nowhere above `grid`, and rises by at most `rise` from a cell to the next."""
    for _ in range(4):
        ramp = rise * np.arange(grid.shape[1])
        grid = np.rot90(np.fmin.accumulate(grid - ramp, axis=1) + ramp)
    return grid


def _filled(grid: NDArray) -> NDArray:
    """Each NaN becomes the mean of its neighbours, or else comes from a grid that is half as fine."""
    if not np.isnan(grid).any():
        return grid
    around = _neighbours(grid, 3)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(around, axis=2) / np.isfinite(around).sum(axis=2)
    coarse = _filled(mean[::2, ::2]).repeat(2, axis=0).repeat(2, axis=1)[: len(grid), : grid.shape[1]]
    return np.where(np.isnan(grid), np.where(np.isnan(mean), coarse, mean), grid)
