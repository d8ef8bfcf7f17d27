"""Draws single solids into a range image, keeping in each bin the nearest range that any ray in the bin would find.

Over one bin, a ray's component along any fixed direction lies in a small interval. Each solid's range is worked out
from the ends of those intervals that make it nearest, so a range is never too far, and nothing slips between rays.
A `canvas` holds the image column by column, so that one column is a few vector instructions, and then the bins' angles.
"""

import math

from hacasdm_runtime.geometry import Vector, bearing, f32, norm
from hacasdm_runtime.jit import Array, inlined, kernel
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.lens import BEARING_ERROR_RAD, Lens, azimuths, bin_size, bins_over, half_width, laps, sight_of
from hacasdm_sitl.world.vectors import Axes, closest_approach, cross, dot, length, minus, moved, scaled

BINS = ROWS * COLUMNS
_ROW_COS, _ROW_SIN, _COLUMN_COS, _COLUMN_SIN = BINS, BINS + ROWS, BINS + 2 * ROWS, BINS + 2 * ROWS + COLUMNS
CANVAS = _COLUMN_SIN + COLUMNS
"""A canvas's length."""

Component = tuple[float, float, float, float, float, float]


@inlined
def start_canvas(lens: Lens, canvas: Array) -> None:
    """Tabulate the direction of each row, downward from level, and of each column."""
    _tabulate(lens.vertical_view_rad, ROWS, canvas[_ROW_COS:], canvas[_ROW_SIN:])
    _tabulate(lens.view_rad, COLUMNS, canvas[_COLUMN_COS:], canvas[_COLUMN_SIN:])


@kernel
def fill_with_plane(lens: Lens, normal: Vector, distance: float, canvas: Array) -> None:
    """Replace the image with that of a plane, which lies `distance` away along `normal`."""
    away, sight = f32(max(distance, 0.0)), f32(lens.range_m)
    for column in range(COLUMNS):
        toward, ranges = _component(lens, canvas, column, normal), canvas[column * ROWS :]
        for row in range(ROWS):
            middle, spread = _interval(toward, canvas, row)
            closing = min(middle + spread, f32(1))
            ranges[row] = away / closing if away < sight * closing else f32(math.inf)


@kernel
def draw_cylinder(lens: Lens, start: Vector, end: Vector, radius: float, canvas: Array) -> None:
    """The side of a cylinder. Its ends are left open."""
    step = minus(end, start)
    nearest, sight = closest_approach(start, step) - radius, sight_of(lens, radius)
    if nearest <= 0:
        for place in range(BINS):
            canvas[place] = 0
        return
    axis = scaled(step, 1 / max(length(step), 1e-9))
    foot = moved(start, axis, -dot(start, axis))
    distance = length(foot)
    if nearest > sight or distance <= radius or dot(step, step) == 0:  # seen end on, it has no side
        return
    facing = scaled(foot, 1 / distance)
    sideways = cross(axis, facing)
    # What shows of the side lies between two planes through the camera, one past each end.
    first, last = dot(start, axis), dot(end, axis)
    near, far = distance - radius, distance - radius * radius / distance
    past_start = moved(axis, facing, -min(first / near, first / far))
    before_end = moved(scaled(facing, max(last / near, last / far)), axis, -1.0)
    away, radius_squared, tangent_squared = f32(distance), f32(radius**2), f32(distance**2 - radius**2)
    least, most = f32(nearest), f32(sight)
    middle, half = azimuths(start, end, radius)
    for lap in laps(middle):
        for column in bins_over(lap, half, lens.view_rad, COLUMNS):
            toward, across = _component(lens, canvas, column, facing), _component(lens, canvas, column, sideways)
            lower, upper = _component(lens, canvas, column, past_start), _component(lens, canvas, column, before_end)
            ranges = canvas[column * ROWS :]
            for row in range(ROWS):
                closing = min(_most(toward, canvas, row), f32(1))
                aside, spread = _interval(across, canvas, row)
                aside = max(abs(aside) - spread, f32(0))
                inside = radius_squared * closing * closing - tangent_squared * aside * aside
                found = max(tangent_squared / (away * closing + math.sqrt(max(inside, f32(0)))), least)
                met = min(min(_most(lower, canvas, row), _most(upper, canvas, row)), min(inside, closing)) > 0
                ranges[row] = min(ranges[row], found if met & (found <= most) else f32(math.inf))


@kernel
def draw_box(lens: Lens, centre: Vector, axes: Axes, half: Vector, canvas: Array) -> None:
    """A box, by the slab method."""
    sight = f32(sight_of(lens, box_radius(half)))
    x, y, z = slab(centre, axes[0], half[0]), slab(centre, axes[1], half[1]), slab(centre, axes[2], half[2])
    if length((max(x[1], 0.0), max(y[1], 0.0), max(z[1], 0.0))) > sight:
        return
    for column in range(COLUMNS):
        along_x, along_y = _component(lens, canvas, column, x[0]), _component(lens, canvas, column, y[0])
        along_z, ranges = _component(lens, canvas, column, z[0]), canvas[column * ROWS :]
        for row in range(ROWS):
            enter, leave = cross_slab(_interval(along_x, canvas, row), x[1], x[2], f32(0), sight)
            enter, leave = cross_slab(_interval(along_y, canvas, row), y[1], y[2], enter, leave)
            enter, leave = cross_slab(_interval(along_z, canvas, row), z[1], z[2], enter, leave)
            ranges[row] = min(ranges[row], enter if enter <= leave else f32(math.inf))


@kernel
def draw_ball(lens: Lens, centre: Vector, radius: float, sight_m: float, image: Array) -> None:
    """A ball, into an image that is stored row by row."""
    distance, level = length(centre), norm(centre[0], centre[1])
    if distance <= radius:
        for place in range(BINS):
            image[place] = 0
        return
    width, height = bin_size(lens)
    dip, half = bearing(level, centre[2]), half_width(distance, radius)
    # The haversine formula weighs azimuth by the cosines of both elevations. The ray's is no less than this.
    weight = level / distance * max(level - half * (abs(centre[2]) + 0.5 * half * level), 0.0) / distance
    for lap in laps(bearing(centre[0], centre[1])):
        columns = bins_over(lap, half_width(level, radius), lens.view_rad, COLUMNS)
        for row in bins_over(dip, half, lens.vertical_view_rad, ROWS):
            above = _haversine(abs((row + 0.5 - ROWS / 2) * height - dip) - 0.5 * height - BEARING_ERROR_RAD)
            for column in columns:
                aside = _haversine(abs((column + 0.5 - COLUMNS / 2) * width - lap) - 0.5 * width - BEARING_ERROR_RAD)
                off = above + weight * aside
                inside = radius * radius - 4 * distance * distance * off * (1 - off)
                found = distance * (1 - 2 * off) - math.sqrt(max(inside, 0.0))
                if inside >= 0 and 0 <= found <= sight_m:
                    image[row * COLUMNS + column] = min(image[row * COLUMNS + column], found)


@inlined
def box_radius(half: Vector) -> float:
    """Half the width that a box shows: a wall is as wide as its second longest side."""
    return half[0] + half[1] + half[2] - min(half[0], half[1], half[2]) - max(half[0], half[1], half[2])


@inlined
def slab(centre: Vector, axis: Vector, half: float) -> tuple[Vector, float, float]:
    """The space between two faces of a box: their normal, pointing away from the camera, and the distance to each."""
    offset = dot(centre, axis)
    return scaled(axis, math.copysign(1.0, offset)), f32(abs(offset) - half), f32(abs(offset) + half)


@inlined
def cross_slab(
    closing: tuple[float, float], near: float, far: float, enter: float, leave: float
) -> tuple[float, float]:
    """Narrow the ranges `enter` to `leave` to those at which some ray of a bin is in a slab."""
    slowest, fastest, never = closing[0] - closing[1], min(closing[0] + closing[1], f32(1)), f32(math.inf)
    at_near, at_far = near / fastest, far / slowest
    enter = max(enter, (at_near if fastest > 0 else never) if near > 0 else f32(0))
    return enter, min(leave, at_far if slowest > 0 else (at_near if fastest < 0 else never))


@inlined
def _tabulate(view_rad: float, bins: int, cosines: Array, sines: Array) -> None:
    step = view_rad / bins
    turn, direction = complex(math.cos(step), math.sin(step)), complex(math.cos(step / 2), math.sin(step / 2))
    for index in range(bins // 2):
        cosines[bins // 2 + index] = cosines[bins // 2 - 1 - index] = direction.real
        sines[bins // 2 + index], sines[bins // 2 - 1 - index] = direction.imag, -direction.imag
        direction *= turn


@inlined
def _component(lens: Lens, canvas: Array, column: int, direction: Vector) -> Component:
    """What `_interval` needs to know of a direction, for one column."""
    width, height = bin_size(lens)
    cos, sin, x, y = canvas[_COLUMN_COS + column], canvas[_COLUMN_SIN + column], f32(direction[0]), f32(direction[1])
    level, down = cos * x + sin * y, f32(direction[2])
    curve = f32((width + height) ** 2 / 8 * length(direction))  # bounds the terms of second order
    return level, down, abs(cos * y - sin * x) * f32(width / 2), down * f32(height / 2), level * f32(height / 2), curve


@inlined
def _interval(component: Component, canvas: Array, row: int) -> tuple[float, float]:
    """The middle ray's component along a direction, and the most by which that of another ray in the bin differs."""
    level, down, across, down_step, level_step, curve = component
    cos, sin = canvas[_ROW_COS + row], canvas[_ROW_SIN + row]
    return cos * level + sin * down, cos * across + abs(cos * down_step - sin * level_step) + curve


@inlined
def _most(component: Component, canvas: Array, row: int) -> float:
    middle, spread = _interval(component, canvas, row)
    return middle + spread


@inlined
def _haversine(angle: float) -> float:
    """The squared sine of half an angle, rounded down; 0 for a negative one."""
    half = 0.5 * min(max(angle, 0.0), 2.8)  # the series is highest there
    return (half * (1 - half * half / 6)) ** 2
