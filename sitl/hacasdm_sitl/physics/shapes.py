"""A scene's solids and ground as PyBullet's collision shapes."""

import math
from typing import Any, NamedTuple

import numpy as np
import pybullet
from numpy.typing import NDArray

from hacasdm_runtime.geometry import Vector
from hacasdm_sitl.world.scene import BLOCKS, LIMBS, POINT_RADIUS_M, TRUNKS, ground_down

_NODE_M = 0.5  # half the finest height field's cell, which need not line up with the tiles


class Shape(NamedTuple):
    """The arguments of `createCollisionShape`, and where the shape is."""

    geometry: dict[str, Any]
    centre: Vector = (0.0, 0.0, 0.0)
    """North, east and down."""
    yaw: float = 0.0
    lean: float = 0.0
    """Of its upward axis, toward its yaw."""


def solid_shape(scene: NDArray[np.float32], layer: int, row: int, tree_height_m: float) -> Shape:
    """The solid or point at `row`."""
    north, east, third, *rest = scene[row : row + 8].tolist()
    if layer == TRUNKS:
        return Shape(
            {"shapeType": pybullet.GEOM_CYLINDER, "radius": third, "height": 2 * tree_height_m}, (north, east, 0.0)
        )
    if layer == LIMBS:
        x, y, z, radius = rest[:4]
        capsule = {"shapeType": pybullet.GEOM_CAPSULE, "radius": radius, "height": 2 * math.hypot(x, y, z)}
        return Shape(capsule, (north, east, third), math.atan2(y, x), math.atan2(math.hypot(x, y), -z))
    if layer == BLOCKS:
        box = {"shapeType": pybullet.GEOM_BOX, "halfExtents": rest[:3]}
        return Shape(box, (north, east, third), math.atan2(rest[4], rest[3]))
    return Shape({"shapeType": pybullet.GEOM_SPHERE, "radius": POINT_RADIUS_M}, (north, east, third))


def ground_tile(scene: NDArray[np.float32], south: float, west: float, side_m: float) -> Shape:
    """A square of uneven ground."""
    steps = np.linspace(0, side_m, round(side_m / _NODE_M) + 1).tolist()
    heights = [-ground_down(scene, south + north, west + east) for east in reversed(steps) for north in steps]
    field = {
        "shapeType": pybullet.GEOM_HEIGHTFIELD,
        "heightfieldData": heights,
        "numHeightfieldRows": len(steps),
        "numHeightfieldColumns": len(steps),
        "meshScale": (steps[1], steps[1], 1.0),
    }
    return Shape(field, (south + side_m / 2, west + side_m / 2, -(min(heights) + max(heights)) / 2))
