"""What the benchmark's courses hold besides upright trunks: limbs, uneven ground, walls and traps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.errors import InputError
from hacasdm_sitl.world.scene import Ground, ground_heights

_BRANCHES_A_TRUNK = 4
_BRANCH_LENGTH_M, _BRANCH_RADIUS_M, _BRANCH_HEIGHT_M = (0.5, 2.0), (0.025, 0.05), (1.0, 6.0)
_BRANCH_RISE_RAD = math.radians(-15), math.radians(30)
_FALLEN_LENGTH_M = 6.0, 12.0
_LEANING_RISE_RAD = math.radians(20), math.radians(75)
_MOST_TRIES = 1000  # to point a limb away from the pads; one among them is left out after that

_STEEPEST_RAD = math.radians(20)
_WAVES, _WAVELENGTH_M = 3, (30.0, 60.0)
_GROUND_CELL_M = 1.0
_GROUND_BEYOND_M = 10.0  # past the fence, as far as a camera sees
_FOOTHILLS_M = 15.0  # over which the waves grow from the level ground at the pads

_WALL_HEIGHT_M, _WALL_THICKNESS_M = 10.0, 0.2  # twice the height of the band's ceiling
_OPENING_M, _OPENING_OFF_ROUTE_M = 1.5, 10.0
_U_WIDTH_M, _U_DEPTH_M, _SILO_RADIUS_M, _HEADROOM_M = 8.0, 6.0, 5.0, 2.0
_TRAP_ROOM_M = 12.0  # of the route for each trap: the silo, and a metre before and after it


class Built(NamedTuple):
    """Structures in a corridor, in metres along and across it."""

    blocks: NDArray[np.float64] = np.zeros((0, 7))
    trees: NDArray[np.float64] = np.zeros((0, 3))
    bare: NDArray[np.float64] = np.zeros((0, 3))
    """Discs in which no trunk may stand."""


def gate(random: np.random.Generator, path: NDArray, stretch: tuple[float, float], half_width_m: float) -> Built:
    """A wall across the middle half of a `stretch` of the corridor, with one opening that no trunk blocks."""
    along = stretch[0] + random.uniform(0.25, 0.75) * _length_m("gate", stretch, _TRAP_ROOM_M)
    on_route, widest = np.interp(along, *path.T), half_width_m - _OPENING_M
    opening = random.uniform(
        max(on_route - _OPENING_OFF_ROUTE_M, -widest), min(on_route + _OPENING_OFF_ROUTE_M, widest)
    )
    left = _wall((along, -half_width_m), (along, opening - _OPENING_M / 2))
    right = _wall((along, opening + _OPENING_M / 2), (along, half_width_m))
    return Built(np.array([left, right]), bare=np.array([(along, opening, _OPENING_M)]))


def traps(random: np.random.Generator, path: NDArray, stretch: tuple[float, float], half_width_m: float) -> Built:
    """On the route, in any order: a U that opens toward the start, a silo, and a barrier to be passed underneath."""
    third_m = _length_m("traps", stretch, 3 * _TRAP_ROOM_M) / 3
    along = (
        stretch[0] + (random.permutation(3) + 0.5) * third_m + random.uniform(-0.5, 0.5, 3) * (third_m - _TRAP_ROOM_M)
    )
    u, silo, barrier = np.column_stack([along, np.interp(along, *path.T)])
    corners = u + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (_U_DEPTH_M / 2, _U_WIDTH_M / 2)
    walls = [_wall(corners[side], corners[side + 1]) for side in range(3)]
    walls.append(_wall((barrier[0], -half_width_m), (barrier[0], half_width_m), _HEADROOM_M))
    disc = np.array([(*silo, _SILO_RADIUS_M)])
    return Built(np.array(walls), disc, disc)


def grow_limbs(
    random: np.random.Generator, trees: NDArray, fallen: NDArray, ground: Ground | None, pads: NDArray, room_m: float
) -> NDArray[np.float64]:
    """Branches on `trees`, and trunks that lean or lie from the feet `fallen`. None is within `room_m` of a pad."""
    trunks = np.repeat(trees, _BRANCHES_A_TRUNK, axis=0)
    low, high = np.transpose([_BRANCH_LENGTH_M, _BRANCH_RADIUS_M, _BRANCH_HEIGHT_M, _BRANCH_RISE_RAD])
    length, radius, height, rise = random.uniform(low, high, (len(trunks), 4)).T
    lying = np.arange(len(fallen)) % 2 == 1
    feet, bark = np.vstack([trunks, fallen])[:, :2], np.append(trunks[:, 2], np.zeros(len(fallen)))
    length = np.append(length, random.uniform(*_FALLEN_LENGTH_M, len(fallen)))
    rise = np.append(rise, np.where(lying, 0.0, random.uniform(*_LEANING_RISE_RAD, len(fallen))))
    radius, height = np.append(radius, fallen[:, 2]), np.append(height, np.where(lying, fallen[:, 2], 0.0))

    limbs, misplaced = np.empty((len(feet), 7)), np.arange(len(feet))
    for _ in range(_MOST_TRIES):
        azimuth = random.uniform(0, math.tau, len(misplaced))
        outward = np.column_stack([np.cos(azimuth), np.sin(azimuth)])
        start, step = (
            feet[misplaced] + outward * bark[misplaced, None],
            outward * (length * np.cos(rise))[misplaced, None],
        )
        limbs[misplaced, :2], limbs[misplaced, 3:5] = start, start + step
        misplaced = misplaced[_distances(start, step, pads[:, :2]) - radius[misplaced] <= room_m]
        if not len(misplaced):
            break
    limbs[:, 2], limbs[:, 6] = ground_heights(ground, feet) - height, radius
    limbs[:, 5] = limbs[:, 2] - length * np.sin(rise)
    logs = len(trunks) + np.flatnonzero(lying)
    limbs[logs, 5] = ground_heights(ground, limbs[logs, 3:5]) - radius[logs]
    return np.delete(limbs, misplaced, axis=0)


def rolling_ground(random: np.random.Generator, fence: NDArray, pads: NDArray, room_m: float) -> Ground:
    """A few crossing waves, as steep as is allowed at their steepest, that die away to level ground about the pads."""
    low, high = fence.min(axis=0) - _GROUND_BEYOND_M, fence.max(axis=0) + _GROUND_BEYOND_M
    north, east = np.ix_(*(np.arange(first, last, _GROUND_CELL_M) for first, last in zip(low, high, strict=True)))
    down = np.zeros((north.size, east.size))
    for wavelength, azimuth, phase in random.uniform(
        (_WAVELENGTH_M[0], 0, 0), (_WAVELENGTH_M[1], math.tau, math.tau), (_WAVES, 3)
    ):
        down += np.sin(math.tau / wavelength * (north * math.cos(azimuth) + east * math.sin(azimuth)) + phase)
    centre = pads[:, :2].mean(axis=0)
    level_m = np.linalg.norm(pads[:, :2] - centre, axis=1).max() + room_m + math.sqrt(2) * _GROUND_CELL_M
    share = np.clip((np.hypot(north - centre[0], east - centre[1]) - level_m) / _FOOTHILLS_M, 0, 1)
    down *= share * share * (3 - 2 * share)
    northward, eastward = np.abs(np.diff(down, axis=0)), np.abs(np.diff(down, axis=1))
    steepest = np.hypot(np.maximum(northward[:, 1:], northward[:, :-1]), np.maximum(eastward[1:], eastward[:-1])).max()
    return Ground(low[0], low[1], _GROUND_CELL_M, down * (math.tan(_STEEPEST_RAD) * _GROUND_CELL_M / steepest))


def _length_m(name: str, stretch: tuple[float, float], needed_m: float) -> float:
    if (length_m := stretch[1] - stretch[0]) < needed_m:
        raise InputError(
            f"the course {name} needs {needed_m:g} m between the pads and the landing places, and this formation "
            f"leaves {max(length_m, 0):.1f} m"
        )
    return length_m


def _wall(start: NDArray | tuple, end: NDArray | tuple, bottom_m: float = 0.0) -> tuple[float, ...]:
    along, across = np.subtract(end, start)
    half = math.hypot(along, across) / 2, _WALL_THICKNESS_M / 2, (_WALL_HEIGHT_M - bottom_m) / 2
    return *np.add(start, end) / 2, -bottom_m - half[2], *half, math.atan2(across, along)


def _distances(start: NDArray, step: NDArray, places: NDArray) -> NDArray[np.float64]:
    """From each segment to the nearest of `places`."""
    offset, step = places - start[:, None], step[:, None]
    share = np.clip((offset * step).sum(axis=2) / (step * step).sum(axis=2), 0, 1)
    return np.linalg.norm(offset - share[..., None] * step, axis=2).min(axis=1)
