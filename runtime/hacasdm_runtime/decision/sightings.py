"""From a scan to discs. A trunk becomes one disc; a wall or a clump becomes a chain that covers its returns."""

import math

from hacasdm_runtime.decision.free_space import FARTHEST_M, mark_scan
from hacasdm_runtime.decision.scan import CLEAR, FULL_RANGE, SECTORS, UNKNOWN
from hacasdm_runtime.geometry import rotate
from hacasdm_runtime.jit import Record, inlined, kernel

SIGHT_M = 7.5
"""Returns farther than this are too noisy to map."""
PIECE_SIGHT_M = 6.0
LARGEST_DISC = (0.7, 0.9)
"""The largest radius, in metres, and half angle, in radians, that one disc may have."""
LARGEST_PIECE = (0.4, 0.22)
"""And that of a disc on part of an obstacle, whose true shape is unknown."""


@kernel
def read_scan(view: Record, thinnest_rad: float, thinnest_m: float) -> None:
    """Work out what `view.scan` shows, given the thinnest things that its camera sees and that the site holds."""
    scan = view.scan
    view.vouches = min(scan.reach, thinnest_m / thinnest_rad, FARTHEST_M)
    mark_scan(view)
    view.count = 0
    metres = scan.reach / FULL_RANGE
    farthest = min(FULL_RANGE, int(SIGHT_M / metres))
    first = 0
    while first < SECTORS:
        last = first
        if scan.ranges[first] <= farthest:
            while last + 1 < SECTORS and _same_surface(scan.ranges[last], scan.ranges[last + 1], metres):
                last += 1
            _cover(view, first, last, thinnest_rad)
        first = last + 1


@inlined
def _same_surface(code: int, next_code: int, metres: float) -> bool:
    here, beside = code * metres, next_code * metres
    return next_code <= FULL_RANGE and abs(here - beside) < 0.15 + 0.09 * here


@inlined
def _edge_seen(scan: Record, end: int, beyond: int) -> bool:
    """Whether a run of returns ends because the obstacle does, rather than the view or the camera's reach."""
    if not 0 <= beyond < SECTORS or scan.ranges[beyond] == UNKNOWN:
        return False
    if scan.ranges[beyond] == CLEAR:
        return scan.ranges[end] < 0.93 * FULL_RANGE
    return scan.ranges[beyond] > scan.ranges[end]


@kernel
def _cover(view: Record, first: int, last: int, thinnest_rad: float) -> None:
    """Fit one disc to a run of returns; where that fails, split the run at its deepest notch and try each part."""
    scan = view.scan
    whole = _edge_seen(scan, first, first - 1) and _edge_seen(scan, last, last + 1)
    view.ends[0], waiting = last, 1
    while waiting:
        last = view.ends[waiting - 1]
        if _fit(view, first, last, thinnest_rad, whole):
            first, waiting = last + 1, waiting - 1
        else:
            whole = False
            quarter = (last - first) // 4
            notch = (first + last) // 2
            for sector in range(first + quarter, last - quarter):
                if scan.ranges[sector] > scan.ranges[notch]:
                    notch = sector
            view.ends[waiting], waiting = notch, waiting + 1


@kernel
def _fit(view: Record, first: int, last: int, thinnest_rad: float, whole: bool) -> bool:
    """Add the disc that fills the run's angle and meets its middle returns, if it covers them all within noise."""
    scan = view.scan
    metres, step, sectors = scan.reach / FULL_RANGE, abs(scan.step), last - first + 1
    # A sector reports anything that touches it, so the two at the ends are on average half empty.
    half_angle = 0.5 * max((sectors - 0.8) * step, thinnest_rad if whole else step)
    largest, widest = LARGEST_DISC if whole else LARGEST_PIECE
    if half_angle > widest and sectors > 1:
        return False
    skip = sectors // 4
    total = 0.0
    for sector in range(first + skip, last - skip + 1):
        total += scan.ranges[sector]
    front = total * metres / (sectors - 2 * skip)
    sine = half_angle * (1 - half_angle * half_angle / 6)
    distance = front / (1 - sine * (0.96 + 0.04 * sine))
    radius = distance * sine
    middle = 0.5 * (first + last)
    if sectors > 1:
        if radius > largest:
            return False
        covered = radius + 0.04 + 0.045 * front + 0.5 * step * front
        for sector in range(first, last + 1):
            squared_angle, length = ((sector - middle) * step) ** 2, scan.ranges[sector] * metres
            chord = length * distance * squared_angle * (1 - squared_angle / 12)
            if (length - distance) ** 2 + chord > covered * covered:
                return False

    if not whole and front > PIECE_SIGHT_M:
        return True
    seen = view.sightings[view.count]
    view.count += 1
    direction = scan.first_bearing + middle * scan.step
    north, east = math.cos(direction), math.sin(direction)
    seen.north, seen.east = scan.north + distance * north, scan.east + distance * east
    seen.radius, seen.error, seen.whole = radius, 0.02 + 0.025 * front, whole
    spread = (middle - first) * scan.step
    cos, sin = 1 - spread**2 / 2 + spread**4 / 24, spread * (1 - spread**2 / 6)
    _place(seen, 0, scan, scan.ranges[first] * metres, rotate(north, east, cos, -sin))
    _place(seen, 1, scan, front, (north, east))
    _place(seen, 2, scan, scan.ranges[last] * metres, rotate(north, east, cos, sin))
    return True


@inlined
def _place(seen: Record, point: int, scan: Record, length: float, direction: tuple[float, float]) -> None:
    seen.surface[point, 0] = scan.north + length * direction[0]
    seen.surface[point, 1] = scan.east + length * direction[1]
