"""The gap between a moving sphere and a scene: surface to surface, and negative where they overlap."""

import math

from hacasdm_runtime.geometry import Vector, clip, rotate
from hacasdm_runtime.jit import Array, inlined, kernel
from hacasdm_sitl.world.point_tree import after, points_of, root
from hacasdm_sitl.world.scene import (
    BLOCKS,
    LIMBS,
    POINT_RADIUS_M,
    POINTS,
    TRUNKS,
    cells_near,
    ground_cell_m,
    ground_plane,
    point_tree,
    rows_in,
    vector_at,
)
from hacasdm_sitl.world.vectors import as_floats, closest_approach, dot, length, minus, moved

_SEARCH_STEPS = 24  # each drops a third of the path: what is left of a metre is 0.06 mm
_GROUND_STEP_M = 0.1  # between the places on a path at which uneven ground is measured


@kernel
def gap_to_scene(scene: Array, start: Vector, end: Vector, radius: float, reach_m: float) -> float:
    """The least gap, up to `reach_m`, to any solid or the ground while a sphere moves from `start` to `end`."""
    start, end = as_floats(start), as_floats(end)
    return gap_to_solids(scene, start, end, radius, min(reach_m + 0.0, gap_to_ground(scene, start, end, radius)))


@kernel
def gap_to_solids(scene: Array, start: Vector, end: Vector, radius: float, reach_m: float) -> float:
    """As `gap_to_scene`, without the ground."""
    step = minus(end, start)
    middle, swept = moved(start, step, 0.5), 0.5 * length(step) + radius
    least = nearest_point(scene, start, end, radius, reach_m)[0]
    for layer in (TRUNKS, LIMBS, BLOCKS):
        strips, cells = cells_near(scene, layer, middle[0], middle[1], swept + max(least, 0.0))
        for strip in strips:
            for row in rows_in(scene, layer, strip, cells.start, cells.stop):
                if may_reach(scene, layer, row, middle, swept + max(least, 0.0)):
                    least = min(least, distance_to_solid(scene, layer, row, start, step) - radius)
    return least


@kernel
def nearest_point(scene: Array, start: Vector, end: Vector, radius: float, reach_m: float) -> tuple[float, int]:
    """The least gap to a scan's points and where in the scene that point is, or `reach_m` and -1."""
    tree, step, radii = point_tree(scene), minus(end, start), radius + POINT_RADIUS_M
    middle, swept = moved(start, step, 0.5), 0.5 * length(step) + radii
    node, least, nearest = root(tree), reach_m, -1
    while node:
        row = tree.first_node + 4 * node
        offset = minus(middle, vector_at(scene, row))
        if dot(offset, offset) <= (swept + least + scene[row + 3]) ** 2:
            if node < tree.leaves:
                node *= 2
                continue
            for point in points_of(tree, node):
                offset = minus(middle, vector_at(scene, point))
                if dot(offset, offset) < (swept + least) ** 2:
                    gap = closest_approach(moved(offset, step, -0.5), step) - radii
                    least, nearest = (gap, point) if gap < least else (least, nearest)
        node = after(node)
    return least, nearest


@kernel
def list_solids(scene: Array, start: Vector, end: Vector, radius: float, out: Array) -> int:
    """Count what a moving sphere touches, as far as `out` [K, 2] has room for each one's layer and row.

    Of a scan's points, only the nearest is listed.
    """
    step, count = minus(end, start), 0
    middle, swept = moved(start, step, 0.5), 0.5 * length(step) + radius
    point = nearest_point(scene, start, end, radius, 0.0)[1]
    if point >= 0:
        out[0, 0], out[0, 1], count = POINTS, point, 1
    for layer in (TRUNKS, LIMBS, BLOCKS):
        strips, cells = cells_near(scene, layer, middle[0], middle[1], swept)
        for strip in strips:
            for row in rows_in(scene, layer, strip, cells.start, cells.stop):
                near = count < len(out) and may_reach(scene, layer, row, middle, swept)
                if near and distance_to_solid(scene, layer, row, start, step) <= radius:
                    out[count, 0], out[count, 1], count = layer, row, count + 1
    return count


@kernel
def gap_to_ground(scene: Array, start: Vector, end: Vector, radius: float) -> float:
    """The least gap to the plane that touches the ground straight below the sphere."""
    if ground_cell_m(scene) == 0:
        return -max(start[2], end[2]) - radius
    step, least = minus(end, start), math.inf
    steps = int(length(step) / _GROUND_STEP_M) + 1
    for index in range(steps + 1):
        north, east, down = moved(start, step, index / steps)
        ground, northward, eastward = ground_plane(scene, north, east)
        least = min(least, (ground - down) / math.sqrt(1 + northward**2 + eastward**2))
    return least - radius


@inlined
def may_reach(scene: Array, layer: int, row: int, place: Vector, distance_m: float) -> bool:
    """False only if the trunk, limb or block at `row` is farther than `distance_m` from `place`."""
    north, east, down = minus(vector_at(scene, row), place)
    if layer == TRUNKS:
        return north * north + east * east <= (distance_m + scene[row + 2]) ** 2
    return north * north + east * east + down * down <= (distance_m + scene[row + (7 if layer == LIMBS else 8)]) ** 2


@kernel
def distance_to_solid(scene: Array, layer: int, row: int, start: Vector, step: Vector) -> float:
    """From the segment between `start` and `start + step` to the surface of the solid or point at `row`."""
    offset = minus(start, vector_at(scene, row))
    if layer == POINTS:
        return closest_approach(offset, step) - POINT_RADIUS_M
    if layer == TRUNKS:
        return closest_approach((offset[0], offset[1], 0.0), (step[0], step[1], 0.0)) - scene[row + 2]
    half = vector_at(scene, row + 3)
    if layer == LIMBS:
        return _to_axis(offset, step, half) - scene[row + 6]
    cos, sin = scene[row + 6], -scene[row + 7]
    x, y = rotate(offset[0], offset[1], cos, sin)
    along, across = rotate(step[0], step[1], cos, sin)
    return _to_box((x, y, offset[2]), (along, across, step[2]), half)


@inlined
def _to_axis(start: Vector, step: Vector, half: Vector) -> float:
    """Between a segment and the one from `-half` to `half`: the lines' closest points, each clamped in turn."""
    steps, halves, both = dot(step, step), dot(half, half) + 1e-30, dot(step, half)
    skew = steps * halves - both * both
    share = clip((both * dot(start, half) - halves * dot(start, step)) / skew, 0.0, 1.0) if skew > 1e-12 else 0.0
    along = clip((dot(start, half) + share * both) / halves, -1.0, 1.0)
    return closest_approach(moved(start, half, -along), step)


@inlined
def _to_box(start: Vector, step: Vector, half: Vector) -> float:
    """A ternary search, since the signed distance to a box is convex along a line."""
    low, high = 0.0, 1.0
    for _ in range(_SEARCH_STEPS):
        early, late = (2 * low + high) / 3, (low + 2 * high) / 3
        if _outside(moved(start, step, early), half) < _outside(moved(start, step, late), half):
            high = late
        else:
            low = early
    return min(_outside(moved(start, step, low), half), _outside(moved(start, step, high), half))


@inlined
def _outside(place: Vector, half: Vector) -> float:
    x, y, z = abs(place[0]) - half[0], abs(place[1]) - half[1], abs(place[2]) - half[2]
    return length((max(x, 0.0), max(y, 0.0), max(z, 0.0))) + min(max(x, y, z), 0.0)
