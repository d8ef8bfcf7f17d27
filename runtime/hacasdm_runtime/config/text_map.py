"""What `check` found, as a map of characters for a terminal."""

import itertools

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.findings import Findings

_MEANINGS = {
    "S": "start",
    "o": "waypoint",
    "L": "landing",
    "#": "boundary",
    "x": "exclusion",
    "T": "tree",
    "*": "scanned at the route's heights",
}


def text_map(found: Findings, columns: int = 72, rows: int = 22) -> str:
    """A rough map in plain ASCII, for a companion computer's terminal."""
    south_west, north_east = found.bounds()
    cell_m = ((north_east - south_west) / [2 * (rows - 1), columns - 1]).max() * np.array([2, 1])  # cells are tall
    grid = np.full(np.rint((north_east - south_west) / cell_m).astype(int) + 1, " ", dtype="U1")

    def mark(points: NDArray[np.float64], symbol: str) -> None:
        cells = np.rint((points[:, :2] - south_west) / cell_m).astype(int)
        grid[tuple(cells[((cells >= 0) & (cells < grid.shape)).all(axis=1)].T)] = symbol

    def trace(points: NDArray[np.float64], symbol: str) -> None:
        for start, end in itertools.pairwise(points[:, :2]):
            mark(np.linspace(start, end, 2 + int(2 * np.abs((end - start) / cell_m).max())), symbol)

    if found.cloud:
        mark(found.cloud.overview.obstacles.centres, "*")
    mark(found.trees, "T")
    for zone in found.zones:
        trace(np.vstack([zone.ring, zone.ring[:1]]), "#" if zone.keep_in else "x")
    if found.plan:
        trace(found.plan.route.waypoints, ".")
        mark(found.stops(), "o")
        mark(found.stops()[-1:], "L")
        mark(found.stops()[:1], "S")
    if found.kind == "fleet":
        for slot, drone in zip(found.fleet.slots(), found.fleet.drones, strict=True):
            mark(slot[None], str(drone.id)[-1])
    key = [f"{symbol} {meaning}" for symbol, meaning in _MEANINGS.items() if symbol in grid]
    lines = "\n".join("".join(row).rstrip() for row in grid[::-1]).strip("\n")
    return f"{lines}\n{', '.join([found.orientation, f'a column is {cell_m[1]:.3g} m', *key])}"
