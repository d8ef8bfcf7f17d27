"""Flights whose metrics can be worked out by hand."""

from dataclasses import replace

import numpy as np

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.world.courses import Course

FENCE = np.array([(-10.0, -15), (70, -15), (70, 15), (-10, 15)])


def perfect_flight(trees=(), waypoints=((0, 0, -3), (60, 0, -3)), fleet=None, ticks=201, **changes):
    """The paper's five drones, each exactly in its slot: by default 60 m due north at 3 m/s and 3 m high."""
    fleet = fleet or paper_fleet()
    route = Route(waypoints, fleet.slots())
    rows = np.linspace(0, len(route.table) - 1, ticks)
    north, east, down, cos, sin = (np.interp(rows, range(len(route.table)), x)[:, None] for x in route.table.T[:5])
    along, across = fleet.slots().T
    position = np.stack([north + along * cos - across * sin, east + along * sin + across * cos, down + 0 * along], -1)
    course = Course("test", np.array(trees, float).reshape(-1, 3), route, (FENCE,), route.length_m)
    zeros = np.zeros(position.shape[:2])
    flight = Flight(course, fleet, 0.1, position, np.zeros((*zeros.shape, 2)), zeros, zeros > 0, zeros.astype(int))
    return replace(flight, **changes)
