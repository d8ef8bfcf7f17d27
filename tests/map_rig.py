"""One drone's map, with images put straight into it, and read back as points."""

import math

import numpy as np
from shield_rig import box_course, take_image

from hacasdm_runtime.config.fleet import PAPER_CLASSES, paper_fleet
from hacasdm_runtime.perception.fusion import merge
from hacasdm_runtime.perception.patch import PATCH, make_patch
from hacasdm_runtime.perception.range_image import IMAGE, sight_m
from hacasdm_runtime.perception.voxel_map import LAYER_ASPECT, LAYERS, VOXEL_MAP, roll

SHARP, DULL = (PAPER_CLASSES[name].camera for name in ("high_res", "low_res"))
CELL_M = 0.1
HERE = (0.0, 0.0, -3.0)


def world(trees=(), limbs=()):
    return box_course(paper_fleet(1), trees, limbs)


class Map:
    def __init__(self, about=HERE, thinnest_m=0.1):
        self.voxels, self._thinnest_m = np.zeros(1, VOXEL_MAP)[0], thinnest_m
        self.voxels["cell"] = CELL_M
        self.roll(about)

    def roll(self, position):
        roll(self.voxels, complex(*position[:2]), float(position[2]))

    def look(self, course, at=HERE, attitude=(0, 0, 0), camera=SHARP, own=True, times=1):
        for _ in range(times):
            self.take(take_image(course, camera, 0.0, at, attitude), camera, own)
        return self

    def take(self, image, camera=SHARP, own=True):
        patch, record = np.zeros(1, PATCH)[0], np.zeros(1, IMAGE)
        patch["free"] = 2**LAYERS - 1  # a patch is scratch space, and holds what the last image left
        record[0] = (*image[:6], np.resize(image.codes, record["codes"].shape[1]))
        sight = sight_m(camera.range_m, math.radians(camera.thinnest_deg), self._thinnest_m)
        make_patch(patch, record[0], sight, CELL_M)
        merge(self.voxels, patch, own)
        return self

    def points(self, state):
        """The middles of the voxels that are "free" or "occupied"."""
        rows, columns = np.nonzero(self.voxels[state])
        which, layers = np.nonzero(self.voxels[state][rows, columns, None] >> np.arange(LAYERS) & 1)
        return (np.column_stack([rows[which], columns[which], layers]) + self._corner + 0.5) * self._size

    def state(self, north, east, down=HERE[2]):
        row, column, layer = np.floor(np.array([north, east, down]) / self._size).astype(int) - self._corner
        return next((name for name in ("free", "occupied") if self.voxels[name][row, column] >> layer & 1), "unknown")

    def nearest(self, state, point):
        return np.linalg.norm(self.points(state) - point, axis=1).min(initial=math.inf)

    @property
    def _corner(self):
        return np.array([self.voxels[name] for name in ("row", "column", "layer")])

    @property
    def _size(self):
        return CELL_M * np.array([1, 1, LAYER_ASPECT])
