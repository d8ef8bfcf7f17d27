"""Finding room to land: the column nearby that has been seen free the farthest down, away from peers.

A forward camera sees only so far below, so the drone may fly there, sink as far as it has seen, look about, and choose
again. The autopilot's own landing takes over at the ground, or when no more can be seen.
"""

import math

from hacasdm_runtime.geometry import clip, length, limited, scaled
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.perception import voxel_map
from hacasdm_runtime.perception.distance_field import distance_at, mark_line, mark_occupied, mark_unseen, transform
from hacasdm_runtime.rate import TICK_S

SIDE = 21
STEP_M = 0.3
"""Between the places that are considered, and between the depths."""
PATIENCE_S = 18.0

_GROUND_M = 0.3  # what stands no higher than this is part of the ground
_GROUND_SHARE = 0.2  # of the columns nearby, which must be occupied at one level for that to be the ground
_DISTANCE_COST = 0.8  # metres of depth that are given up to land a metre nearer
_CLUTTER_COST = 5.0
_ROOM_M = 0.1  # beyond the tube
_THERE_M, _RESTING_MPS = 0.2, 0.15
_STALL_S, _LOOK_S = 2.0, 2.5
_APPROACH_MPS, _APPROACH_GAIN = 1.0, 1.2

LANDING = record(
    ("seconds", "f8"),  # since it began; 0 before
    ("anchor", "c16"),  # where it would like to land
    ("place", "c16"),
    ("bottom", "f8"),  # the depth down to which the tube is known to be free there
    ("ground", "f8"),  # its depth
    ("chosen", "?"),
    ("nearest", "f8"),  # that it has been to the place and that depth, m
    ("stalled", "f8"),  # seconds since that last fell
    ("looking", "f8"),  # seconds left of a turn on the spot
    ("done", "?"),  # the autopilot may land it
)
LANDING_WORK = record(("score", "f8", (SIDE, SIDE)), ("bottom", "f8", (SIDE, SIDE)))


@inlined
def candidate(landing: Record, row: int, column: int) -> complex:
    return landing.anchor + complex((row - SIDE // 2) * STEP_M, (column - SIDE // 2) * STEP_M)


@kernel
def find_ground(voxels: Record, unseen: float) -> float:
    """The depth of the lowest wide level surface below the drone, or `unseen` if there is none."""
    ground, near = unseen, range(voxel_map.SIDE // 4, 3 * voxel_map.SIDE // 4)
    for layer in range(voxel_map.LAYERS_ABOVE, voxel_map.LAYERS - 1):
        count = 0
        for row in near:
            for column in near:
                count += voxels.occupied[row, column] & (3 << layer) != 0 and voxels.occupied[row, column] & 1 == 0
        if count > _GROUND_SHARE * (voxel_map.SIDE // 2) ** 2:
            ground = (voxels.layer + layer + 0.5) * voxel_map.LAYER_ASPECT * voxels.cell
    return ground


@kernel
def rate_places(
    landing: Record, work: Record, field: Record, voxels: Record, fence: Array, down: float, tube: tuple[float, float]
) -> None:
    """`tube` is its radius and half its height."""
    radius, half_height = tube[0] + _ROOM_M, tube[1]
    for row in range(SIDE):
        for column in range(SIDE):
            work.bottom[row, column] = -math.inf
    bottom, found = down, True
    while found:
        mark_unseen(field, voxels, down - half_height, bottom + half_height)
        for edge in range(len(fence)):
            mark_line(field, fence[edge, 0], fence[edge, 1])
        transform(field)
        found = False
        for row in range(SIDE):
            for column in range(SIDE):
                if distance_at(field, candidate(landing, row, column)) >= min(radius, 12 * field.cell):
                    work.bottom[row, column], found = bottom, True
        found &= not _grounded(landing, bottom, half_height) and bottom < down + 10 * STEP_M
        bottom += STEP_M
    mark_occupied(field, voxels, down, max(landing.ground - _GROUND_M - STEP_M, down))
    transform(field)
    for row in range(SIDE):
        for column in range(SIDE):
            place = candidate(landing, row, column)
            clutter = _CLUTTER_COST * (distance_at(field, place) < min(radius, 12 * field.cell))
            work.score[row, column] = (
                work.bottom[row, column] - clutter - _DISTANCE_COST * length(place - landing.anchor)
            )


@inlined
def _grounded(landing: Record, bottom: float, half_height: float) -> bool:
    return bottom + half_height >= landing.ground - _GROUND_M - STEP_M


@kernel
def keep_away(landing: Record, work: Record, centre: complex, radius: float) -> None:
    for row in range(SIDE):
        for column in range(SIDE):
            if length(candidate(landing, row, column) - centre) < radius + 2 * _ROOM_M:
                work.score[row, column] = -math.inf


@kernel
def choose_place(landing: Record, work: Record, place: complex, down: float, half_height: float) -> None:
    best, target, bottom = -math.inf, place, down
    for row in range(SIDE):
        for column in range(SIDE):
            if work.score[row, column] > best:
                best, target, bottom = (
                    work.score[row, column],
                    candidate(landing, row, column),
                    work.bottom[row, column],
                )
    nothing_new = bottom < down + 0.5 * STEP_M and length(target - place) < 2 * _THERE_M
    landing.done = nothing_new and landing.looking < 0  # it has looked all around already
    landing.looking = _LOOK_S if nothing_new and not _grounded(landing, bottom, half_height) else 0.0
    landing.place, landing.bottom, landing.chosen = target, bottom, True
    landing.nearest, landing.stalled = math.inf, 0.0


@kernel
def approach(
    landing: Record, place: complex, down: float, velocity: complex, half_height: float, climb: float
) -> tuple[complex, float]:
    """The velocity and the rate of descent that are wanted. It clears `chosen` when a place should be chosen again."""
    landing.seconds += TICK_S
    away, resting = length(landing.place - place), length(velocity) < _RESTING_MPS
    there = away < _THERE_M
    if landing.done or landing.seconds > PATIENCE_S or (there and _grounded(landing, landing.bottom, half_height)):
        landing.done |= resting
        return 0j, 0.0
    if landing.looking > 0:
        landing.looking -= TICK_S
        if landing.looking <= 0:
            landing.looking, landing.chosen = -1.0, False
        return 0j, 0.0
    left = away + abs(landing.bottom - down)
    landing.stalled = 0.0 if left < landing.nearest - 0.1 else landing.stalled + TICK_S
    landing.nearest = left if landing.stalled == 0 else landing.nearest
    if landing.stalled > _STALL_S or (there and landing.bottom - down < 0.1):
        landing.anchor, landing.chosen = landing.anchor if there else place, False
    sink = clip(_APPROACH_GAIN * (landing.bottom - down), 0.0, climb) if away < 2 * _THERE_M else 0.0
    return limited(scaled(landing.place - place, _APPROACH_GAIN), _APPROACH_MPS), sink
