"""What a range camera sees of vertical cylinders, by exact ray casting."""

import math

from hacasdm_runtime.decision.scan import SECTORS
from hacasdm_runtime.geometry import bearing, rotate
from hacasdm_runtime.jit import Array, kernel


@kernel
def cast_scan(
    trees: Array,
    north: float,
    east: float,
    yaw: float,
    view_rad: float,
    range_m: float,
    thinnest_rad: float,
    out: Array,
) -> None:
    """Write each sector's true range to `out`: the nearest surface anywhere in the sector, or infinity if clear.

    Sector k is centred on `yaw - view_rad / 2 + (k + 0.5) * view_rad / 72`. A trunk that looks narrower than
    `thinnest_rad` is missed.
    """
    for sector in range(SECTORS):
        out[sector] = math.inf
    step, cos, sin = view_rad / SECTORS, math.cos(yaw), math.sin(yaw)
    least_sine, behind = math.sin(0.5 * thinnest_rad), view_rad > math.pi
    for tree in range(len(trees)):
        x, y = rotate(trees[tree, 0] - north, trees[tree, 1] - east, cos, -sin)
        radius, squared = trees[tree, 2], x * x + y * y
        if not ((squared < (range_m + radius) ** 2) & (radius * radius >= squared * least_sine**2)):
            continue
        if x < -radius and not behind:
            continue
        distance = math.sqrt(squared)
        half = bearing(math.sqrt(max(squared - radius * radius, 0.0)), radius)
        centre = bearing(x, y) + 0.5 * view_rad
        for laps in range(2 if behind else 1):  # an all-round camera's view has a seam
            lap = laps * math.copysign(math.tau, -y)
            first, last = math.floor((centre + lap - half) / step), math.floor((centre + lap + half) / step)
            for sector in range(max(first, 0), min(last + 1, SECTORS)):
                angle = max(abs((sector + 0.5) * step - centre - lap) - 0.5 * step, 0.0)
                miss = (distance * angle * (1 - angle * angle / 6 * (1 - angle * angle / 20))) ** 2
                surface = math.sqrt(max(squared - miss, 0.0)) - math.sqrt(max(radius * radius - miss, 0.0))
                if surface <= range_m:
                    out[sector] = min(out[sector], max(surface, 0.0))
