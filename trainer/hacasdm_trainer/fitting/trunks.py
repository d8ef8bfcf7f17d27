"""The trunks in a voxel map, as discs seen from above."""

import numpy as np
import shapely
from numpy.typing import NDArray

NO_TRUNKS = np.zeros((0, 3))

_SLAB_M = 0.6  # above and below the drone
_REACH_M = 3.5  # farther off, a camera's bins and noise blur a trunk
_UPRIGHT_SHARE = 0.5  # of the fullest column's voxels. A branch or a stray return fills fewer
_JOINED_M = 0.1  # columns within twice this of each other belong to one trunk
_BLUR_M = 0.05  # what cells, bins and noise add to a radius
_THINNEST_RADIUS_M = 0.01


def find_trunks(voxels: NDArray, position: NDArray) -> NDArray[np.float64]:
    """North, east and radius of what stands upright near a drone, from the centres of its occupied voxels.

    A drone that passes a trunk sees about half of its bark, and the least circle about that is the trunk's own.
    """
    offsets = voxels - position
    near = (abs(offsets[:, 2]) < _SLAB_M) & (np.hypot(offsets[:, 0], offsets[:, 1]) < _REACH_M)
    if not near.any():
        return NO_TRUNKS
    columns, counts = np.unique(voxels[near, :2] @ (1, 1j), return_counts=True)
    upright = columns[counts >= _UPRIGHT_SHARE * counts.max()]
    joined = shapely.buffer(shapely.multipoints(np.column_stack([upright.real, upright.imag])), _JOINED_M, quad_segs=4)
    outlines = shapely.get_parts(joined)
    centres = shapely.get_coordinates(shapely.centroid(shapely.minimum_bounding_circle(outlines)))
    radii = shapely.minimum_bounding_radius(outlines) - _JOINED_M - _BLUR_M
    return np.column_stack([centres, radii.clip(min=_THINNEST_RADIUS_M)])
