"""A planar scan: what the level slice of a scene at the camera's height shows. It has no ground."""

import math

from hacasdm_runtime.geometry import Vector, bearing, clip, f32, norm, rotate
from hacasdm_runtime.jit import Array, kernel
from hacasdm_runtime.perception.range_image import SECTORS
from hacasdm_sitl.world.gaps import may_reach
from hacasdm_sitl.world.lens import Lens, bins_over, in_view, laps, seen_from, sight_of
from hacasdm_sitl.world.point_tree import after, points_of, root
from hacasdm_sitl.world.scene import (
    BLOCKS,
    LIMBS,
    POINT_RADIUS_M,
    TRUNKS,
    cells_near,
    point_tree,
    rows_in,
    vector_at,
)
from hacasdm_sitl.world.solids import box_radius, cross_slab, slab
from hacasdm_sitl.world.vectors import in_axes, length, moved

_BALLS_A_RADIUS = 4  # a limb is sliced as a row of balls, which are then under 1% thinner between their centres


@kernel
def cast_slice(scene: Array, lens: Lens, out: Array) -> None:
    """Write the nearest range in each sector, or infinity. The lens must be level."""
    for sector in range(SECTORS):
        out[sector] = math.inf
    north, east, _ = lens.position
    for layer in (TRUNKS, LIMBS, BLOCKS):
        strips, cells = cells_near(scene, layer, north, east, lens.range_m)
        for strip in strips:
            for row in rows_in(scene, layer, strip, cells.start, cells.stop):
                if not may_reach(scene, layer, row, lens.position, lens.range_m):
                    continue
                centre = seen_from(lens, vector_at(scene, row))
                if layer == TRUNKS:
                    _slice_ball(lens, (centre[0], centre[1], 0.0), scene[row + 2] + 0.0, out)
                elif layer == LIMBS:
                    _slice_limb(lens, centre, in_axes(lens.axes, vector_at(scene, row + 3)), scene[row + 6] + 0.0, out)
                else:
                    axis = in_axes(lens.axes, (scene[row + 6], scene[row + 7], 0.0))
                    _slice_block(lens, centre, axis, vector_at(scene, row + 3), out)
    _slice_points(scene, lens, out)


@kernel
def _slice_points(scene: Array, lens: Lens, out: Array) -> None:
    tree, sight_m = point_tree(scene), sight_of(lens, POINT_RADIUS_M)
    node = root(tree)
    while node:
        row = tree.first_node + 4 * node
        if in_view(lens, seen_from(lens, vector_at(scene, row)), scene[row + 3] + POINT_RADIUS_M, sight_m):
            if node < tree.leaves:
                node *= 2
                continue
            for point in points_of(tree, node):
                _slice_ball(lens, seen_from(lens, vector_at(scene, point)), POINT_RADIUS_M, out)
        node = after(node)


@kernel
def _slice_ball(lens: Lens, centre: Vector, radius: float, out: Array) -> None:
    distance, disc_squared = norm(centre[0], centre[1]), radius * radius - centre[2] * centre[2]
    if disc_squared <= 0 or distance - radius > sight_of(lens, radius):
        return
    step, tangent_squared = lens.view_rad / SECTORS, distance * distance - disc_squared
    half = bearing(math.sqrt(tangent_squared), math.sqrt(disc_squared)) if tangent_squared > 0 else math.pi
    for lap in laps(bearing(centre[0], centre[1])):
        for sector in bins_over(lap, half, lens.view_rad, SECTORS):
            angle = clip(abs((sector + 0.5 - SECTORS / 2) * step - lap) - 0.5 * step, 0.0, math.pi / 2)
            miss = (distance * angle * (1 - angle * angle / 6 * (1 - angle * angle / 20))) ** 2
            surface = math.sqrt(max(distance * distance - miss, 0.0)) - math.sqrt(max(disc_squared - miss, 0.0))
            if surface <= lens.range_m:
                out[sector] = min(out[sector], max(surface, 0.0))


@kernel
def _slice_limb(lens: Lens, centre: Vector, half: Vector, radius: float, out: Array) -> None:
    if abs(centre[2]) < abs(half[2]) + radius:
        balls = int(length(half) / max(radius, 1e-3) * _BALLS_A_RADIUS) + 1
        for ball in range(-balls, balls + 1):
            if abs(centre[2] + half[2] * ball / balls) < radius:
                _slice_ball(lens, moved(centre, half, ball / balls), radius, out)


@kernel
def _slice_block(lens: Lens, centre: Vector, axis: Vector, half: Vector, out: Array) -> None:
    if abs(centre[2]) > half[2]:
        return
    step = lens.view_rad / SECTORS
    slabs = slab(centre, axis, half[0]), slab(centre, (-axis[1], axis[0], 0.0), half[1])
    for sector in range(SECTORS):
        azimuth = (sector + 0.5 - SECTORS / 2) * step
        enter, leave = f32(0), f32(sight_of(lens, box_radius(half)))
        for normal, near, far in slabs:
            closing, aside = rotate(normal[0], normal[1], math.cos(azimuth), -math.sin(azimuth))
            spread = abs(aside) * step / 2 + step * step / 8
            enter, leave = cross_slab((f32(closing), f32(spread)), near, far, enter, leave)
        if enter <= leave:
            out[sector] = min(out[sector], enter)
