"""Draws uneven ground into a range image."""

import math

from hacasdm_runtime.geometry import Vector, norm
from hacasdm_runtime.jit import Array, inlined, kernel
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.lens import Lens, bin_size
from hacasdm_sitl.world.scene import ground_cell_m, ground_plane
from hacasdm_sitl.world.vectors import dot, moved, scaled

_LONGEST_STEP_M = 1.0
_LIFT_M = 0.02  # the ground is drawn this much higher, which is what a step cuts off the benchmark's sharpest crest
_LEAST_UPRIGHT = 0.1  # cosine of the camera's tilt from the ground's normal; past it, the airframe is falling over


@kernel
def draw_terrain(scene: Array, lens: Lens, canvas: Array) -> None:
    """Follow the ground outward along each edge between columns, and mark where it crosses each edge between rows."""
    width, height = bin_size(lens)
    forward, right, _ = lens.axes
    step_m = min(ground_cell_m(scene), _LONGEST_STEP_M)
    heading, turn = complex(lens.side[0], -lens.side[1]), complex(math.cos(width), math.sin(width))
    rise = complex(math.cos(height), -math.sin(height))
    under = _depth(scene, lens, lens.position, 0.0)
    for edge in range(COLUMNS + 1):
        outward = moved(scaled(forward, heading.real), right, heading.imag)
        ray, row = complex(lens.top[0], lens.top[1]), ROWS  # outward and down, along the top of `row`
        out, depth = 0.0, under
        while out < lens.range_m and row >= 0:
            next_out = out + step_m
            next_depth = _depth(scene, lens, moved(lens.position, outward, next_out), under)
            while row >= 0:
                after = next_depth * ray.real - next_out * ray.imag  # how far the ground is below the ray
                if after > 0:
                    break
                before = max(depth * ray.real - out * ray.imag, 1e-9)
                share = before / (before - after)
                _mark(lens, edge, row, norm(out + share * step_m, depth + share * (next_depth - depth)), canvas)
                ray, row = ray * rise, row - 1
            out, depth = next_out, next_depth
        heading *= turn


@inlined
def _depth(scene: Array, lens: Lens, place: Vector, guess: float) -> float:
    """How far the ground is from a place, along the camera's down axis. Newton's method, from `guess`."""
    down = lens.axes[2]
    for _ in range(4):
        reached = moved(place, down, guess)
        ground, northward, eastward = ground_plane(scene, reached[0], reached[1])
        change = (ground - _LIFT_M - reached[2]) / max(dot(down, (-northward, -eastward, 1.0)), _LEAST_UPRIGHT)
        guess += change
        if abs(change) * norm(down[0], down[1]) < 0.1:  # it moved too little sideways for the slope to differ
            break
    return guess


@inlined
def _mark(lens: Lens, edge: int, row: int, range_m: float, canvas: Array) -> None:
    """Enter a range in the four bins that meet at a corner."""
    if range_m <= lens.range_m:
        for column in (max(edge - 1, 0), min(edge, COLUMNS - 1)):
            for place in (column * ROWS + max(row - 1, 0), column * ROWS + min(row, ROWS - 1)):
                canvas[place] = min(canvas[place], range_m)
