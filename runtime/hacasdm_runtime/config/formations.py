"""The shapes that a fleet file may name in place of listing slots."""

import math

import numpy as np
from numpy.typing import NDArray

SHAPES = ("wedge", "line", "column", "grid")


def formation_slots(shape: str, drones: int, spacing_m: float, columns: int | None = None) -> NDArray[np.float64]:
    """Slots [drones, 2] in metres along and across, centred on their mean, filled front to back and left to right.

    Neighbours are `spacing_m` apart. A wedge has one drone at its tip and arms swept back by 45°. A grid is as
    square as it can be unless `columns` is given, and its last row is centred.
    """
    if shape == "wedge":
        ranks = (np.arange(drones) + 1) // 2
        sides = np.where(np.arange(drones) % 2, -1, 1)
        slots = np.column_stack([-ranks, ranks * sides]) / math.sqrt(2)
    else:
        width = {"line": drones, "column": 1, "grid": columns or math.ceil(math.sqrt(drones))}[shape]
        rows, files = np.divmod(np.arange(drones), width)
        slots = np.column_stack([-rows, files - (np.minimum(width, drones - rows * width) - 1) / 2])
    return centred(slots * spacing_m)


def centred(slots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Slots about their own mean, to a micrometre. Centring them again changes nothing."""
    centre = slots.mean(axis=0)
    return (slots - centre * (np.abs(centre) > 1e-6)).round(6) + 0.0
