"""Draws a scan's points into a range image. Each fills the bins that it meets with its nearest range."""

import math

from hacasdm_runtime.geometry import Vector, bearing, f32
from hacasdm_runtime.jit import Array, inlined, kernel
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.lens import BEARING_ERROR_RAD, Lens, bin_size, in_view, seen_from, sight_of
from hacasdm_sitl.world.point_tree import LEAF_POINTS, after, points_of, root
from hacasdm_sitl.world.scene import POINT_RADIUS_M, point_tree, vector_at
from hacasdm_sitl.world.solids import draw_ball
from hacasdm_sitl.world.stack import stack_floats
from hacasdm_sitl.world.vectors import dot

MERGED_M, MERGED_RAD = 0.03, 0.025
"""Points that all lie within this distance of one place, or within this angle, which is about half a bin, are drawn
as one ball about them. So the cost of an image stops growing with the density of a scan."""

_BATCH = 256  # balls are projected so many at a time, which vectorises
_NORTH, _EAST, _DOWN, _RADIUS, _RANGE, _LEFT, _RIGHT, _TOP, _BOTTOM, _SCRATCH = range(0, 10 * _BATCH, _BATCH)
_SMALL_RAD = 0.25  # a ball that looks larger than this, in half angle, is not drawn as a rectangle


@kernel
def draw_points(scene: Array, lens: Lens, image: Array) -> None:
    """Add the points that are in sight to an image that is stored row by row."""
    tree, sight_m = point_tree(scene), sight_of(lens, POINT_RADIUS_M)
    balls = stack_floats(_SCRATCH)
    node, count = root(tree), 0
    while node:
        row = tree.first_node + 4 * node
        centre, spread = seen_from(lens, vector_at(scene, row)), scene[row + 3]
        if in_view(lens, centre, spread + POINT_RADIUS_M, sight_m):
            if spread * spread <= max(MERGED_M**2, MERGED_RAD**2 * dot(centre, centre)):
                count = _keep(scene, row, spread + POINT_RADIUS_M, balls, count)
            elif node >= tree.leaves:
                for point in points_of(tree, node):
                    count = _keep(scene, point, POINT_RADIUS_M, balls, count)
            else:
                node *= 2
                continue
        node = after(node)
        if count > _BATCH - LEAF_POINTS or (count and not node):
            _project(lens, sight_m, balls, count)
            _fill(lens, sight_m, balls, count, image)
            count = 0


@inlined
def _keep(scene: Array, row: int, radius: float, balls: Array, count: int) -> int:
    balls[_NORTH + count], balls[_EAST + count], balls[_DOWN + count] = scene[row], scene[row + 1], scene[row + 2]
    balls[_RADIUS + count] = radius
    return count + 1


@kernel
def _project(lens: Lens, sight_m: float, balls: Array, count: int) -> None:
    """Each ball's range and the edges of its rectangle, in bins. The range is infinite if it is out of sight, and
    negative if the ball is large, or lies across the seam behind the camera."""
    eye, forward, right, down = (
        _single(lens.position),
        _single(lens.axes[0]),
        _single(lens.axes[1]),
        _single(lens.axes[2]),
    )
    width, height = bin_size(lens)
    columns_a_rad, rows_a_rad, sight, error = f32(1 / width), f32(1 / height), f32(sight_m), f32(BEARING_ERROR_RAD)
    for ball in range(count):
        offset = balls[_NORTH + ball] - eye[0], balls[_EAST + ball] - eye[1], balls[_DOWN + ball] - eye[2]
        x, y, z = dot(forward, offset), dot(right, offset), dot(down, offset)
        level, distance, radius = math.sqrt(x * x + y * y), math.sqrt(x * x + y * y + z * z), balls[_RADIUS + ball]
        azimuth, dip, sine = f32(bearing(x, y)), f32(bearing(level, z)), radius / level
        half = sine + f32(0.2) * sine * sine * sine + error  # no less than the arcsine, while that is small
        left, top = (azimuth - half) * columns_a_rad + f32(COLUMNS / 2), (dip - half) * rows_a_rad + f32(ROWS / 2)
        far_right, bottom = left + (half + half) * columns_a_rad, top + (half + half) * rows_a_rad
        shows = (far_right >= 0) & (left < f32(COLUMNS)) & (bottom >= 0) & (top < f32(ROWS))
        found = distance - radius if shows else f32(math.inf)
        found = found if (half < f32(_SMALL_RAD)) & (abs(azimuth) + half < f32(math.pi)) else f32(-1)
        balls[_RANGE + ball] = found if distance - radius <= sight else f32(math.inf)
        balls[_LEFT + ball], balls[_RIGHT + ball] = max(left, f32(0)), min(far_right, f32(COLUMNS - 1))
        balls[_TOP + ball], balls[_BOTTOM + ball] = max(top, f32(0)), min(bottom, f32(ROWS - 1))


@kernel
def _fill(lens: Lens, sight_m: float, balls: Array, count: int, image: Array) -> None:
    for ball in range(count):
        found = balls[_RANGE + ball]
        if found < 0:
            centre = seen_from(lens, (balls[_NORTH + ball], balls[_EAST + ball], balls[_DOWN + ball]))
            draw_ball(lens, centre, balls[_RADIUS + ball] + 0.0, sight_m, image)
        elif found <= sight_m:
            left, right = int(balls[_LEFT + ball]), int(balls[_RIGHT + ball])
            top, bottom = int(balls[_TOP + ball]) * COLUMNS, int(balls[_BOTTOM + ball]) * COLUMNS
            if (right - left < 2) & (bottom - top < 2 * COLUMNS):  # as most are: four writes beat two short loops
                for place in (top + left, top + right, bottom + left, bottom + right):
                    image[place] = min(image[place], found)
            else:
                for start in range(top, bottom + 1, COLUMNS):
                    for place in range(start + left, start + right + 1):
                        image[place] = min(image[place], found)


@inlined
def _single(a: Vector) -> Vector:
    return f32(a[0]), f32(a[1]), f32(a[2])
