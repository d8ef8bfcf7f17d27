"""A user's site as a course: its route, fence and fleet, with real or scattered trees, or in a scan."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.clearance import PAD_ROOM_M
from hacasdm_runtime.config.point_cloud import POINT_M
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.sight import sight_of_classes
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.planning.formation import ROW_M
from hacasdm_sitl.harness.settings import Episode
from hacasdm_sitl.world.courses import MAP_LIMIT_S_PER_M, MOST_OBSTACLES, NO_TREES, RUN_UP_M, Course, trunk_gaps
from hacasdm_sitl.world.gaps import gap_to_solids
from hacasdm_sitl.world.scans import Scan
from hacasdm_sitl.world.scene import ground_down

_SCATTER_M = 15.0  # to each side of the route
_CRAWL_MPS = 0.5  # a fleet that sees too little to fly faster is given no more time


def site_episode(
    site: Site, seed: int, trees: NDArray[np.float64] | None = None, obstacles: int = 0, scan: Scan | None = None
) -> Episode:
    """Fly `site` among `trees` [M, 3] about its origin, in `scan`, and with `obstacles` more scattered along its route.

    The time limit is 1 s a metre, or 2 s with a map, or twice what the route's speeds and the cameras' sight need if
    that is longer.
    """
    if not 0 <= obstacles <= MOST_OBSTACLES:
        raise InputError(f"a course holds 0 to {MOST_OBSTACLES} obstacles, not {obstacles}")
    route, safety, stems = site.route, site.safety, NO_TREES if trees is None else trees
    if len(stems):
        safety = safety.among(2 * stems[:, 2].min())
    if scan:
        safety = safety.among(POINT_M)
    sharpest_mps = max(one["speed_mps"] for one in sight_of_classes(site.fleet, safety.thinnest_obstacle_m).values())
    slowest_mps = min(max(sharpest_mps, _CRAWL_MPS), *(vehicle.speed_mps for vehicle in site.fleet.classes.values()))
    needed_s = float(np.sum(ROW_M / np.minimum(route.table[:, 5], slowest_mps)))
    limit_s = max(route.length_m * (MAP_LIMIT_S_PER_M if scan or len(stems) else 1.0), 2 * needed_s + 10)
    if obstacles:
        stems = np.vstack([stems, _scatter(site, obstacles, seed)])
    course = Course("site", stems, route, site.fence, limit_s, thinnest_m=safety.thinnest_obstacle_m)
    if scan:
        course = replace(course, points=scan.points, ground=scan.ground)
    _check_pads(site, course)
    return Episode(course, site.fleet, seed, site.frame, safety)


def _check_pads(site: Site, course: Course) -> None:
    """Refuse a site on which some drone has no room to climb from the ground to the route."""
    for index, (north, east, down) in enumerate(site.route.start_slots().tolist()):
        radius_m, ground = site.fleet.vehicle(index).radius_m, ground_down(course.scene, north, east)
        pad = f"the pad of drone {site.fleet.drones[index].id}, {north:.1f} m north and {east:.1f} m east"
        if ground - radius_m <= down:
            raise InputError(f"the route starts in the ground at {pad}")
        if gap_to_solids(course.scene, (north, east, ground), (north, east, down), radius_m, PAD_ROOM_M) < PAD_ROOM_M:
            raise InputError(f"{'something' if len(course.points) else 'a tree'} stands on {pad}")


def _scatter(site: Site, count: int, seed: int) -> NDArray[np.float64]:
    """Trunks like those of `forest`, clear of the places for take-off and landing."""
    random, route = np.random.default_rng(seed), site.route
    ends = np.vstack([route.start_slots(), route.goal_slots()])
    trees = np.zeros((0, 3))
    while len(trees) < count:
        more = random.uniform((-_SCATTER_M, -_SCATTER_M, 0.05), (_SCATTER_M, _SCATTER_M, 0.5), (count, 3))
        more[:, :2] += route.table[random.integers(len(route.table), size=count), :2]
        trees = np.vstack([trees, more[trunk_gaps(more, ends) > RUN_UP_M - 2]])
    return trees[:count]
