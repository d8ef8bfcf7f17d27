"""What one 64 x 24 range image costs on one core, beside Embree casting one ray through each of its bins.

Also how that cost grows with the size of a scan. Run: python tests/benchmarks/ray_casting.py [--cloud FILE]
"""

import math
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

from hacasdm_runtime.config.fleet import PAPER_CLASSES, paper_fleet
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.console import print_table
from hacasdm_runtime.jit import kernel
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.camera import cast_image
from hacasdm_sitl.world.courses import make_course
from hacasdm_sitl.world.gaps import gap_to_scene
from hacasdm_sitl.world.scans import read_scan, scan_courses
from hacasdm_sitl.world.scene import ground_heights

sys.path.insert(0, str(Path(__file__).parents[1]))
from embree_world import EmbreeWorld, rays

POSES = 200
MANY_POINTS = 10_000_000
SHARP = PAPER_CLASSES["high_res"].camera


def poses_along(course):
    """Rows of position and attitude: near the route, leaning and turned as in flight."""
    random, table = np.random.default_rng(0), course.route.table
    position = table[random.integers(len(table), size=POSES), :3] + random.uniform(-1, 1, (POSES, 3)) * (2, 2, 0.5)
    position[:, 2] += course.follows_ground * ground_heights(course.ground, position)
    attitude = random.normal((0, 0, course.route.start_heading), (0.12, 0.12, 0.3), (POSES, 3))
    return np.column_stack([position, attitude])


def embree_us(course, camera=SHARP):
    """Embree's time for an image's rays. They are made beforehand, and cast in one call."""
    world, (rows, columns) = EmbreeWorld(course), ((np.arange(bins) + 0.5) / bins for bins in (ROWS, COLUMNS))
    views = math.radians(camera.view_deg), math.radians(camera.vertical_view_deg)
    images = [rays(pose[:3], pose[3:], *views, rows, columns) for pose in poses_along(course)]
    origins, directions = map(np.concatenate, zip(*images, strict=True))
    return _each_us(lambda: world.cast(origins, directions))


def image_us(course, camera=SHARP):
    views = math.radians(camera.view_deg), math.radians(camera.vertical_view_deg)
    lens, poses = (*views, camera.range_m, math.radians(camera.thinnest_deg)), poses_along(course)
    return _each_us(lambda: _cast(course.scene, poses, *lens, np.empty(ROWS * COLUMNS, np.float32)))


def gap_us(course):
    poses = poses_along(course)
    return _each_us(lambda: _gaps(course.scene, poses))


def _each_us(work):
    times_s = []
    for _ in range(8):
        start_s = time.thread_time()
        work()
        times_s.append(time.thread_time() - start_s)
    return 1e6 * min(times_s) / POSES


@kernel
def _cast(scene, poses, view_rad, vertical_view_rad, range_m, thinnest_rad, out):
    for pose in poses:
        position, attitude = (pose[0], pose[1], pose[2]), (pose[3], pose[4], pose[5])
        cast_image(scene, position, attitude, view_rad, vertical_view_rad, range_m, thinnest_rad, out)


@kernel
def _gaps(scene, poses):
    total = 0.0
    for pose in poses:
        total += gap_to_scene(scene, (pose[0], pose[1], pose[2]), (pose[0] + 0.3, pose[1], pose[2]), 0.2, 1.0)
    return total


def grown_scans(course):
    """A scan as it is; with copies of it side by side, off the route; and with each point split into many."""
    copies, random = math.ceil(MANY_POINTS / len(course.points)), np.random.default_rng(0)
    side, apart_m = math.ceil(math.sqrt(copies)), np.ptp(course.points[:, :2], axis=0) + 25
    shifts = np.zeros((copies, 1, 3), np.float32)
    shifts[:, 0, :2] = np.column_stack(np.divmod(np.arange(copies), side)) * apart_m
    yield "scan", course
    yield "wider", replace(course, points=(course.points + shifts).reshape(-1, 3))
    blur = (random.random((copies, *course.points.shape), np.float32) - 0.5) * 0.03
    yield "denser", replace(course, points=(course.points + blur).reshape(-1, 3))


def main(cloud: Path | None = None):
    fleet, rows = paper_fleet(), []
    for name in ("forest", "branches", "slope", "saplings", "gate", "traps"):
        course = make_course(name, 0, fleet)
        ours, theirs = image_us(course), embree_us(course)
        blunt = image_us(course, PAPER_CLASSES["low_res"].camera)
        rows.append((name, f"{ours:.1f}", f"{theirs:.0f}", f"{blunt:.1f}", f"{gap_us(course):.2f}"))
    for name, course in grown_scans(scan_courses(read_scan(cloud, MapOptions()), fleet)(0)) if cloud else ():
        ours, blunt = image_us(course), image_us(course, PAPER_CLASSES["low_res"].camera)
        rows.append(
            (f"{name}, {len(course.points):,} points", f"{ours:.1f}", "", f"{blunt:.1f}", f"{gap_us(course):.2f}")
        )
    print_table(rows, ("µs", "high_res image", "Embree", "low_res image", "Gap"))


if __name__ == "__main__":
    tyro.cli(main)
