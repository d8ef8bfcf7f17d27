"""From a range image to the voxels that it shows: a patch, which any map with its cell size can take in.

The image is resampled on level azimuths and elevations. That gives, for each azimuth and each ring of distance, a word
of the layers that are seen to be free. Every column then needs one look-up.
"""

import math

import numpy as np

from hacasdm_runtime.geometry import bearing, body_axes, clip, f32
from hacasdm_runtime.jit import Record, inlined, kernel, record
from hacasdm_runtime.perception.range_image import CLEAR, COLUMNS, FULL_RANGE, ROWS, SECTORS, UNKNOWN
from hacasdm_runtime.perception.voxel_map import ALL_LAYERS, LAYER_ASPECT, LAYERS, LAYERS_ABOVE, SIDE, cell_of, u32

RANGE_ERROR = 0.02
"""A range's standard deviation, as a share of it. Free space ends this much before a return."""

RINGS = SIDE // 2
_AZIMUTHS, _ELEVATIONS = 80, 48
_ELEVATION_STEP = math.radians(2.5)
_BINS = ROWS * COLUMNS

i32 = np.int32

PATCH = record(
    ("cell", "f8"),
    ("row", "i8"),  # as in a map, with the sensor in the drone's place
    ("column", "i8"),
    ("layer", "i8"),
    ("box", "i8", 4),  # the first row of `free` that is filled in and the one past the last, then likewise the columns
    ("planar", "?"),  # it stands for every layer
    ("free", "u4", (SIDE, SIDE)),
    ("returns", "i8"),
    ("hit", "i4", (3, _BINS)),  # each return's row, column and layer
    ("sighted", "u1", _BINS),  # whether it is within the sensor's sight
    # Scratch. Distances are in cells.
    ("reach", "f4", _BINS + 1),  # of free space in each bin; the last is for directions outside the image
    ("level", "f4", (_ELEVATIONS, _AZIMUTHS)),
    ("table", "u4", (RINGS + 1) * _AZIMUTHS),  # ring by ring; the last is empty
    ("cos", "f4", _AZIMUTHS),
    ("sin", "f4", _AZIMUTHS),
    ("index", "u4", SIDE),
    ("slant", "f4", LAYERS),
)


@kernel
def make_patch(patch: Record, image: Record, sight: float, cell: float) -> None:
    """Space is free up to each return, but no farther than `sight` metres: beyond that a thin obstacle is missed."""
    north, east, down = image.position[0] / cell, image.position[1] / cell, image.position[2] / cell
    patch.cell, patch.planar = cell, image.vertical_view == 0
    patch.row, patch.column = math.floor(north) - RINGS, math.floor(east) - RINGS
    patch.layer = cell_of(down, LAYER_ASPECT) - LAYERS_ABOVE
    sensor = north - patch.row, east - patch.column, down - patch.layer * LAYER_ASPECT
    sight = min(sight, image.reach) / cell
    per_code, rings = f32((1 - RANGE_ERROR) * image.reach / (FULL_RANGE * cell)), min(math.ceil(sight), RINGS)
    for place in range(_BINS):
        code = image.codes[place]
        reach = f32(code) * per_code
        reach = reach if (reach < f32(sight)) & (code != CLEAR) else f32(sight)
        patch.reach[place] = f32(0) if code == UNKNOWN else reach
    patch.reach[_BINS] = 0
    if patch.planar:
        span = image.horizontal_view * _AZIMUTHS / SECTORS
        _tabulate_scan(patch, rings)
    else:
        tilt = math.acos(math.cos(image.attitude[0]) * math.cos(image.attitude[1]))
        span = min(image.horizontal_view + 2 * tilt * math.sin(0.5 * image.vertical_view + tilt), math.tau)
        _level(patch, image, span, 0.5 * image.vertical_view + tilt)
        _tabulate(patch, sensor[2], rings)
    _look_up_columns(patch, sensor[0], sensor[1], image.attitude[2], span, rings)
    _place_returns(patch, image, sensor, sight)


@inlined
def _fan(patch: Record, count: int, step: float) -> None:
    """The cosine and sine of the middles of `count` bins about the axis."""
    first = 0.5 * step * (1 - count)
    direction, turn = complex(math.cos(first), math.sin(first)), complex(math.cos(step), math.sin(step))
    for place in range(count):
        patch.cos[place], patch.sin[place] = direction.real, direction.imag
        direction *= turn


@kernel
def _level(patch: Record, image: Record, span: float, steepest: float) -> None:
    forward, right, down = body_axes(image.attitude[0], image.attitude[1], 0.0)
    per_column, per_row = f32(COLUMNS / image.horizontal_view), f32(ROWS / image.vertical_view)
    _fan(patch, _AZIMUTHS, span / _AZIMUTHS)
    for row in range(_ELEVATIONS):
        depression, reach = (row + 0.5 - _ELEVATIONS / 2) * _ELEVATION_STEP, patch.level[row]
        if abs(depression) > steepest:
            for place in range(_AZIMUTHS):
                reach[place] = 0
            continue
        out, z = f32(math.cos(depression)), f32(math.sin(depression))
        for place in range(_AZIMUTHS):
            x, y = out * patch.cos[place], out * patch.sin[place]
            ahead = f32(forward[0]) * x + f32(forward[1]) * y + f32(forward[2]) * z
            beside = f32(right[0]) * x + f32(right[1]) * y + f32(right[2]) * z
            below = f32(down[0]) * x + f32(down[1]) * y + f32(down[2]) * z
            across = bearing(ahead, beside) * per_column + f32(COLUMNS / 2)
            along = bearing(math.sqrt(ahead * ahead + beside * beside), below) * per_row + f32(ROWS / 2)
            seen = (across >= 0) & (across < f32(COLUMNS)) & (along >= 0) & (along < f32(ROWS))
            patch.index[place] = i32(np.floor(along) * f32(COLUMNS) + np.floor(across) if seen else f32(_BINS))
        for place in range(_AZIMUTHS):
            reach[place] = patch.reach[patch.index[place]]


@kernel
def _tabulate(patch: Record, depth: float, rings: int) -> None:
    for ring in range(rings):
        out, words = f32(ring + 0.5), patch.table[ring * _AZIMUTHS :]
        for layer in range(LAYERS):
            below = f32(layer) * f32(LAYER_ASPECT) + f32(0.5 * LAYER_ASPECT - depth)
            patch.slant[layer] = math.sqrt(out * out + below * below)
            patch.index[layer] = i32(bearing(out, below) * f32(1 / _ELEVATION_STEP) + f32(_ELEVATIONS))
        for place in range(_AZIMUTHS):
            words[place] = 0
        for layer in range(LAYERS):
            row = np.int64(patch.index[layer]) - _ELEVATIONS // 2
            if 0 <= row < _ELEVATIONS:
                reach, slant, bit = patch.level[row], patch.slant[layer], u32(1 << layer)
                for place in range(_AZIMUTHS):
                    words[place] |= bit if reach[place] > slant else u32(0)


@kernel
def _tabulate_scan(patch: Record, rings: int) -> None:
    margin = (_AZIMUTHS - SECTORS) // 2
    for ring in range(rings):
        words = patch.table[ring * _AZIMUTHS :]
        for place in range(_AZIMUTHS):
            words[place] = 0
        for sector in range(SECTORS):
            words[margin + sector] = ALL_LAYERS if patch.reach[sector] > f32(ring + 0.5) else u32(0)


@kernel
def _look_up_columns(patch: Record, north: float, east: float, yaw: float, span: float, rings: int) -> None:
    nothing, cos, sin = rings * _AZIMUTHS, f32(math.cos(yaw)), f32(math.sin(yaw))
    patch.table[nothing] = 0
    for side in range(4):  # south, north, west and east: how far the view reaches each way
        off_axis = abs(((math.pi, 0.0, -math.pi / 2, math.pi / 2)[side] - yaw + math.pi) % math.tau - math.pi)
        reach = rings * max(math.cos(max(off_axis - 0.5 * span, 0.0)), 0.0)
        middle = north if side < 2 else east
        patch.box[side] = int(clip(middle + reach + 1 if side % 2 else middle - reach, 0.0, SIDE))
    patch.box[2], patch.box[3] = patch.box[2] // 16 * 16, (patch.box[3] + 15) // 16 * 16  # whole vector registers
    first, count, per_azimuth = patch.box[2], patch.box[3] - patch.box[2], f32(_AZIMUTHS / span)
    for row in range(patch.box[0], patch.box[1]):
        x, west, words = f32(row + 0.5 - north), f32(first + 0.5 - east), patch.free[row, first:]
        for place in range(count):
            y = west + f32(i32(place))
            ring = np.floor(math.sqrt(x * x + y * y))
            azimuth = np.floor(bearing(x * cos + y * sin, y * cos - x * sin) * per_azimuth + f32(_AZIMUTHS / 2))
            seen = (ring < f32(rings)) & (azimuth >= 0) & (azimuth < f32(_AZIMUTHS))
            patch.index[place] = i32(ring * f32(_AZIMUTHS) + azimuth if seen else f32(nothing))
        for place in range(count):
            words[place] = patch.table[patch.index[place]]


@kernel
def _place_returns(patch: Record, image: Record, sensor: tuple[float, float, float], sight: float) -> None:
    rows, columns = (1, SECTORS) if patch.planar else (ROWS, COLUMNS)
    forward, right, down = body_axes(image.attitude[0], image.attitude[1], image.attitude[2])
    per_code, count = image.reach / (FULL_RANGE * patch.cell), 0
    _fan(patch, columns, image.horizontal_view / columns)
    for row in range(rows):
        depression = (row + 0.5 - rows / 2) * image.vertical_view / rows
        out, z = math.cos(depression), math.sin(depression)
        for column in range(columns):
            code = image.codes[row * columns + column]
            if code <= FULL_RANGE:
                distance = code * per_code * (1 + RANGE_ERROR)  # the nearest of many noisy returns is too near
                x, y = out * patch.cos[column], out * patch.sin[column]
                for axis in range(3):
                    cells = sensor[axis] + distance * (x * forward[axis] + y * right[axis] + z * down[axis])
                    patch.hit[axis, count] = math.floor(cells / LAYER_ASPECT if axis == 2 else cells)
                patch.sighted[count] = distance < sight
                count += 1
    patch.returns = count
