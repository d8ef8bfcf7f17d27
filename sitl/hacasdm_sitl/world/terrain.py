"""Draws uneven ground into a range image.

Each edge between two columns is a half plane of rays, which cuts the ground in a profile: for each distance out from
the camera, a depth along its down axis. Followed outward, it crosses the rows' edges from the bottom up.
"""

import math

from hacasdm_runtime.geometry import Vector
from hacasdm_runtime.jit import Array, inlined, kernel
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.lens import Lens, bin_size
from hacasdm_sitl.world.scene import HeightField, field_plane, ground_cell_m, height_field
from hacasdm_sitl.world.stack import stack_floats
from hacasdm_sitl.world.vectors import moved, scaled

_LONGEST_STEP_M = 1.0
_LEAST_UPRIGHT = 0.1  # cosine of the camera's tilt from the ground's normal; past it, the airframe is falling over
_NEWTON_STEPS = 4  # straight below the camera. Farther out, the profile so far is so good a guess that one does
_ROW_EDGES, _COLUMN_EDGES = ROWS + 1, COLUMNS + 1
_CORNERS = _ROW_EDGES * _COLUMN_EDGES
_PROFILES = 16 * _COLUMN_EDGES  # room for so many steps of every profile at once
_STEPS_AT_ONCE = _PROFILES // _COLUMN_EDGES - 2


@kernel
def fill_with_terrain(scene: Array, lens: Lens, canvas: Array) -> None:
    """Replace the image with that of the ground: in each bin, the least range at its four corners."""
    corners, depths = stack_floats(_CORNERS), stack_floats(_PROFILES)
    cosines, sines = stack_floats(_COLUMN_EDGES), stack_floats(_COLUMN_EDGES)
    slopes, secants = stack_floats(_ROW_EDGES), stack_floats(_ROW_EDGES)
    _tabulate(lens, cosines, sines, slopes, secants)
    field, step_m, under = height_field(scene, True), min(ground_cell_m(scene), _LONGEST_STEP_M), 0.0
    for _ in range(_NEWTON_STEPS):
        under = _depth(scene, field, lens, lens.position, under)
    for place in range(_CORNERS):
        corners[place] = math.inf if under > 0 else 0.0
    for place in range(2 * _COLUMN_EDGES):
        depths[place] = under
    steps = math.ceil(lens.range_m / step_m) if under > 0 else 0
    for first in range(0, steps, _STEPS_AT_ONCE):
        count = min(_STEPS_AT_ONCE, steps - first)
        for step in range(count):
            out = (first + step + 1) * step_m
            ahead, aside = scaled(lens.axes[0], out), scaled(lens.axes[1], out)
            before, last, now = (
                depths[step * _COLUMN_EDGES :],
                depths[(step + 1) * _COLUMN_EDGES :],
                depths[(step + 2) * _COLUMN_EDGES :],
            )
            for edge in range(_COLUMN_EDGES):
                level = moved(moved(lens.position, ahead, cosines[edge]), aside, sines[edge])
                now[edge] = _depth(scene, field, lens, level, 2 * last[edge] - before[edge])
        for edge in range(_COLUMN_EDGES):
            profile, ranges = depths[_COLUMN_EDGES + edge :], corners[edge * _ROW_EDGES :]
            _cross_rows(profile, first, count, step_m, slopes, secants, ranges)
        for place in range(2 * _COLUMN_EDGES):
            depths[place] = depths[count * _COLUMN_EDGES + place]
    for column in range(COLUMNS):
        left, right, ranges = (
            corners[column * _ROW_EDGES :],
            corners[(column + 1) * _ROW_EDGES :],
            canvas[column * ROWS :],
        )
        for row in range(ROWS):
            found = min(min(left[row], left[row + 1]), min(right[row], right[row + 1]))
            ranges[row] = found if found <= lens.range_m else math.inf


@inlined
def _tabulate(lens: Lens, cosines: Array, sines: Array, slopes: Array, secants: Array) -> None:
    """The direction of each column's edge; and the depth and range that each row's edge gains for each metre out."""
    width, height = bin_size(lens)
    heading, turn = complex(lens.side[0], -lens.side[1]), complex(math.cos(width), math.sin(width))
    for edge in range(_COLUMN_EDGES):
        cosines[edge], sines[edge], heading = heading.real, heading.imag, heading * turn
    dip, turn = complex(lens.top[0], -lens.top[1]), complex(math.cos(height), math.sin(height))
    for edge in range(_ROW_EDGES):
        secant = 1 / max(dip.real, 1e-6)
        slopes[edge], secants[edge], dip = dip.imag * secant, secant, dip * turn


@inlined
def _depth(scene: Array, field: HeightField, lens: Lens, place: Vector, guess: float) -> float:
    """How far the ground is from a place, along the camera's down axis: one step of Newton's method from `guess`."""
    down = lens.axes[2]
    reached = moved(place, down, guess)
    ground, northward, eastward = field_plane(scene, field, reached[0], reached[1])
    return guess + (ground - reached[2]) / max(down[2] - northward * down[0] - eastward * down[1], _LEAST_UPRIGHT)


@inlined
def _cross_rows(
    profile: Array, first: int, count: int, step_m: float, slopes: Array, secants: Array, ranges: Array
) -> None:
    """Enter the range at which a stretch of one profile first rises to each row's edge."""
    row = ROWS
    for step in range(count):
        out, depth, next_depth = (
            (first + step) * step_m,
            profile[step * _COLUMN_EDGES],
            profile[(step + 1) * _COLUMN_EDGES],
        )
        while row >= 0 and next_depth <= (out + step_m) * slopes[row]:
            before, after = max(depth - out * slopes[row], 1e-9), next_depth - (out + step_m) * slopes[row]
            ranges[row] = min(ranges[row], (out + step_m * before / (before - after)) * secants[row])
            row -= 1
