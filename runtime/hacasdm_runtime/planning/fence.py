"""The way back for a drone that a gust has put beyond the fence."""

import math

from hacasdm_runtime.geometry import length, to_segment, unit
from hacasdm_runtime.jit import Array, inlined, kernel

RETURN_MPS = 1.0


@inlined
def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


@kernel
def way_back(fence: Array, place: complex, on_route: complex) -> complex:
    """The direction of the nearest edge if the drone is beyond the fence, and otherwise zero.

    It is beyond if an odd number of edges lie between it and the route, which is always within.
    """
    crossings, way = 0, on_route - place
    for edge in range(len(fence)):
        start, end = fence[edge, 0] - place, fence[edge, 1] - place
        straddles = (_cross(way, start) > 0) != (_cross(way, end) > 0)
        crossings += straddles and (_cross(start, end - start) > 0) != (_cross(start - way, end - start) > 0)
    nearest = complex(math.inf)
    for edge in range(len(fence) if crossings % 2 else 0):
        to_edge = to_segment(place, fence[edge, 0], fence[edge, 1])
        nearest = to_edge if length(to_edge) < length(nearest) else nearest
    return unit(nearest) if crossings % 2 else 0j
