"""What a range camera sees of a scene. Solids are drawn one by one, each into the bins that it may cover."""

import math

from hacasdm_runtime.geometry import Vector, norm, rotate
from hacasdm_runtime.jit import Array, kernel
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.lens import Lens, in_view, make_lens, seen_from, sight_of
from hacasdm_sitl.world.planar import cast_slice
from hacasdm_sitl.world.scene import (
    BLOCKS,
    LIMBS,
    TRUNKS,
    cells_near,
    ground_cell_m,
    rows_in,
    vector_at,
)
from hacasdm_sitl.world.solids import BINS, CANVAS, draw_ball, draw_box, draw_cylinder, fill_with_plane, start_canvas
from hacasdm_sitl.world.splats import draw_points
from hacasdm_sitl.world.stack import stack_floats
from hacasdm_sitl.world.terrain import fill_with_terrain
from hacasdm_sitl.world.vectors import as_floats, cross, in_axes, moved


@kernel
def cast_image(
    scene: Array,
    position: Vector,
    attitude: Vector,
    view_rad: float,
    vertical_view_rad: float,
    range_m: float,
    thinnest_rad: float,
    out: Array,
) -> None:
    """Write to `out`, row by row from the top left, the nearest true range anywhere in each bin, or infinity if clear.

    A solid's range may be a little too near, and is never too far; nor is the ground's, but for up to 2% just past a
    sharp crease. What looks narrower than `thinnest_rad` is missed: a solid of radius r shows out to a range of
    `r / sin(thinnest_rad / 2) - r`. With no vertical view, the image is a level scan of `SECTORS` values.
    """
    if vertical_view_rad == 0:
        cast_slice(scene, make_lens(position, (0.0, 0.0, attitude[2]), view_rad, 0.0, range_m, thinnest_rad), out)
    else:
        _cast(scene, make_lens(position, attitude, view_rad, vertical_view_rad, range_m, thinnest_rad), out)


@kernel
def draw_drone(
    centre: Vector,
    radius: float,
    position: Vector,
    attitude: Vector,
    view_rad: float,
    vertical_view_rad: float,
    range_m: float,
    thinnest_rad: float,
    out: Array,
) -> None:
    """Add a sphere to an image from `cast_image`. A planar scan shows no drones."""
    if vertical_view_rad > 0 and norm(centre[0] - position[0], centre[1] - position[1]) < range_m + radius:
        lens = make_lens(position, attitude, view_rad, vertical_view_rad, range_m, thinnest_rad)
        _add_ball(lens, seen_from(lens, as_floats(centre)), radius + 0.0, out)


@kernel
def _cast(scene: Array, lens: Lens, out: Array) -> None:
    canvas = stack_floats(CANVAS)
    start_canvas(lens, canvas)
    for place in range(BINS):
        out[place] = math.inf
    if ground_cell_m(scene) == 0:
        fill_with_plane(lens, in_axes(lens.axes, (0.0, 0.0, 1.0)), -lens.position[2], canvas)
    else:
        fill_with_terrain(scene, lens, canvas)
    _add_trunks(scene, lens, canvas)
    _add_limbs(scene, lens, canvas, out)
    _add_blocks(scene, lens, canvas)
    draw_points(scene, lens, out)
    for row in range(ROWS):
        for column in range(COLUMNS):
            out[row * COLUMNS + column] = min(out[row * COLUMNS + column], canvas[column * ROWS + row])


@kernel
def _add_trunks(scene: Array, lens: Lens, canvas: Array) -> None:
    north, east, down = lens.position
    upright = in_axes(lens.axes, (0.0, 0.0, 1.0))
    # The cosine and sine of the steepest ray's angle from level.
    level, steep = rotate(lens.top[0], lens.top[1], abs(upright[2]), norm(upright[0], upright[1]))
    strips, cells = cells_near(scene, TRUNKS, north, east, lens.range_m)
    for strip in strips:
        for row in rows_in(scene, TRUNKS, strip, cells.start, cells.stop):
            distance, radius = norm(scene[row] - north, scene[row + 1] - east), scene[row + 2] + 0.0
            sight_m = sight_of(lens, radius)
            if distance - radius <= sight_m:
                half = min(distance * steep / max(level, 1e-9), sight_m) + radius
                centre = seen_from(lens, (scene[row], scene[row + 1], down))
                if in_view(lens, centre, half + radius, sight_m):
                    draw_cylinder(lens, moved(centre, upright, -half), moved(centre, upright, half), radius, canvas)


@kernel
def _add_limbs(scene: Array, lens: Lens, canvas: Array, out: Array) -> None:
    strips, cells = cells_near(scene, LIMBS, lens.position[0], lens.position[1], lens.range_m)
    for strip in strips:
        for row in rows_in(scene, LIMBS, strip, cells.start, cells.stop):
            centre, radius = seen_from(lens, vector_at(scene, row)), scene[row + 6] + 0.0
            if in_view(lens, centre, scene[row + 7], sight_of(lens, radius)):
                half = in_axes(lens.axes, vector_at(scene, row + 3))
                start, end = moved(centre, half, -1.0), moved(centre, half, 1.0)
                draw_cylinder(lens, start, end, radius, canvas)
                _add_ball(lens, start, radius, out)
                _add_ball(lens, end, radius, out)


@kernel
def _add_blocks(scene: Array, lens: Lens, canvas: Array) -> None:
    strips, cells = cells_near(scene, BLOCKS, lens.position[0], lens.position[1], lens.range_m)
    for strip in strips:
        for row in rows_in(scene, BLOCKS, strip, cells.start, cells.stop):
            centre = seen_from(lens, vector_at(scene, row))
            if in_view(lens, centre, scene[row + 8], lens.range_m):
                along = in_axes(lens.axes, (scene[row + 6], scene[row + 7], 0.0))
                down = in_axes(lens.axes, (0.0, 0.0, 1.0))
                draw_box(lens, centre, (along, cross(down, along), down), vector_at(scene, row + 3), canvas)


@kernel
def _add_ball(lens: Lens, centre: Vector, radius: float, out: Array) -> None:
    sight_m = sight_of(lens, radius)
    if in_view(lens, centre, radius, sight_m):
        draw_ball(lens, centre, radius, sight_m, out)
