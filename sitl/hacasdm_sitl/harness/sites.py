"""A user's site as a course: its route, fence and fleet, with real or scattered trees."""

import math

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.clearance import PAD_ROOM_M
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.planning.formation import ROW_M
from hacasdm_sitl.harness.settings import Episode
from hacasdm_sitl.world.courses import MOST_OBSTACLES, RUN_UP_M, Course, trunk_gaps

_SCATTER_M = 15.0  # to each side of the route


def site_episode(site: Site, seed: int, trees: NDArray[np.float64] | None = None, obstacles: int = 0) -> Episode:
    """Fly `site` among `trees` [M, 3] about its origin, and `obstacles` more scattered along its route.

    The time limit is 1 s a metre, or twice what the route's own speeds need if that is longer.
    """
    if not 0 <= obstacles <= MOST_OBSTACLES:
        raise InputError(f"a course holds 0 to {MOST_OBSTACLES} obstacles, not {obstacles}")
    route = site.route
    stems = np.vstack([np.zeros((0, 3)) if trees is None else trees, _scatter(site, obstacles, seed)])
    for index, pad in enumerate(route.start_slots()):
        if trunk_gaps(stems, pad[None]).min(initial=math.inf) < site.fleet.vehicle(index).radius_m + PAD_ROOM_M:
            drone = site.fleet.drones[index].id
            raise InputError(f"a tree stands on the pad of drone {drone}, {pad[0]:.1f} m north and {pad[1]:.1f} m east")
    slowest_mps = min(vehicle.speed_mps for vehicle in site.fleet.classes.values())
    needed_s = float(np.sum(ROW_M / np.minimum(route.table[:, 5], slowest_mps)))
    limit_s = max(route.length_m, 2 * needed_s + 10)
    course = Course("site", stems, route, site.fence, limit_s, thinnest_m=site.safety.thinnest_obstacle_m)
    return Episode(course, site.fleet, seed, site.frame, site.safety)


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
