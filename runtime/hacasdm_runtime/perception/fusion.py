"""Taking images into a map. The latest view of a voxel stands, so a nearer, better one corrects a far one."""

import math

from hacasdm_runtime.geometry import Vector, bearing, body_axes, norm
from hacasdm_runtime.jit import Record, inlined, kernel
from hacasdm_runtime.perception.range_image import COLUMNS, FULL_RANGE, ROWS, SECTORS, UNKNOWN
from hacasdm_runtime.perception.voxel_map import ALL_LAYERS, LAYERS, SIDE, shifted, u32


@inlined
def _erasable(voxels: Record, patch: Record, row: int, column: int, layers: int) -> int:
    """The voxels of a patch's column that cannot be an obstacle's last: nothing unknown is next to them, or they stand
    beside one that stays occupied."""
    rows, columns = patch.row - voxels.row, patch.column - voxels.column
    word = shifted(patch.free[u32(row), u32(column)], layers) | voxels.occupied[u32(row + rows), u32(column + columns)]
    within, beside = (word << u32(1) | u32(1)) & (word >> u32(1) | u32(1 << LAYERS - 1)), u32(0)
    for side in range(4):
        north, east = row + (side == 0) - (side == 1), column + (side == 2) - (side == 3)
        word = shifted(patch.free[u32(north), u32(east)], layers)
        within, beside = within & word, beside | voxels.occupied[u32(north + rows), u32(east + columns)] & ~word
    return within | beside


@kernel
def merge(voxels: Record, patch: Record, own: bool) -> None:
    """Take in a patch of the drone's `own` image, or of a peer's.

    An occupied voxel must be seen free twice, so that one unknown bin cannot erase a small obstacle. At the edge of
    what the image shows, a voxel's middle may be in view and the obstacle not, so an obstacle's last voxel stays. A
    return from beyond the sensor's sight is too coarse to overrule free space.
    """
    rows, columns = patch.row - voxels.row, patch.column - voxels.column
    layers = 0 if patch.planar else patch.layer - voxels.layer
    top, bottom = max(patch.box[0], -rows), min(patch.box[1], SIDE - rows)
    first, last = max(patch.box[2], -columns), min(patch.box[3], SIDE - columns)
    protected = u32(0) if own else ALL_LAYERS
    for row in range(top, bottom if first < last else 0):
        seen, free = patch.free[row, first:], voxels.free[row + rows, first + columns :]
        occupied, by_own = voxels.occupied[row + rows, first + columns :], voxels.own[row + rows, first + columns :]
        disputed, any_disputed = patch.index, u32(0)
        for place in range(last - first):
            word = shifted(seen[place], layers) & ~(by_own[place] & protected)
            free[place] |= word & ~occupied[place]
            disputed[place] = word & occupied[place]
            any_disputed = u32(any_disputed | disputed[place])
        for place in range(1, last - first - 1 if any_disputed and top < row < bottom - 1 else 0):
            if disputed[place]:
                word = disputed[place] & _erasable(voxels, patch, row, first + place, layers)
                occupied[place] &= ~word
                by_own[place] &= ~word
    for hit in range(patch.returns):
        row, column, layer = patch.hit[0, hit] + rows, patch.hit[1, hit] + columns, patch.hit[2, hit] + layers
        if (0 <= row < SIDE) & (0 <= column < SIDE) & (0 <= layer < LAYERS):
            word = ALL_LAYERS if patch.planar else u32(1 << layer)
            if patch.sighted[hit]:
                voxels.free[row, column] &= ~word
                voxels.own[row, column] |= word & ~protected
            voxels.occupied[row, column] |= word & ~voxels.free[row, column]


@kernel
def mask_ball(image: Record, centre: Vector, radius: float) -> None:
    """Make unknown the returns that may be from a ball about a peer. What the peer hides then stays unknown too."""
    forward, right, down = body_axes(image.attitude[0], image.attitude[1], image.attitude[2])
    north, east, below = centre[0] - image.position[0], centre[1] - image.position[1], centre[2] - image.position[2]
    x = forward[0] * north + forward[1] * east + forward[2] * below
    y = right[0] * north + right[1] * east + right[2] * below
    z = down[0] * north + down[1] * east + down[2] * below
    planar, distance = image.vertical_view == 0, norm(norm(x, y), z)
    if distance > image.reach + radius or (planar and abs(z) > radius):
        return
    rows, columns = (1, SECTORS) if planar else (ROWS, COLUMNS)
    half, per_metre = math.asin(min(radius / max(distance, 1e-6), 1.0)), FULL_RANGE / image.reach
    nearest, farthest = (distance - radius) * per_metre, min((distance + radius) * per_metre, FULL_RANGE)
    top, bottom = 0, 0
    if not planar:
        middle, per_row = bearing(norm(x, y), z), ROWS / image.vertical_view
        top, bottom = math.floor((middle - half) * per_row + ROWS / 2), math.floor((middle + half) * per_row + ROWS / 2)
    middle, step = bearing(x, y), image.horizontal_view / columns
    for column in range(columns):
        off_centre = abs((column + 0.5 - columns / 2) * step - middle)
        if min(off_centre, math.tau - off_centre) <= half + 0.5 * step:
            for row in range(max(top, 0), min(bottom + 1, rows)):
                if nearest <= image.codes[row * columns + column] <= farthest:
                    image.codes[row * columns + column] = UNKNOWN
