import itertools
import math

import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from hacasdm_runtime.config.airspace import Airspace
from hacasdm_runtime.config.fence import inside, make_zone
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.flight_plan import Room, plan_flight
from hacasdm_runtime.config.mission import Stop
from hacasdm_runtime.errors import InputError


def box(south, north, west, east, keep_in=False):
    return make_zone("a box", keep_in, [(south, west), (north, west), (north, east), (south, east)])


def plan(zones, drones=5, goal=(100, 0, 10)):
    return plan_flight([Stop("start", 0, 0, 10), Stop("goal", *goal)], zones, paper_fleet(drones), Room(), [])


FIELD = box(-20, 120, -50, 50, keep_in=True)


def test_the_shorter_side_of_a_zone_is_taken_and_the_climb_is_spread_along_it():
    waypoints = plan([FIELD, box(40, 60, -30, 10)], goal=(100, 0, 30)).route.waypoints
    # 3.25 m outside the corners at (40, 10) and (60, 10): two legs of 42 m and one of 20 m, and a little for the turns.
    assert waypoints[:, 1].max() == pytest.approx(13.3, abs=0.05)
    assert 104 < shapely.LineString(waypoints[:, :2]).length < 105
    assert (np.diff(waypoints[:, 2]) < 0).all()
    assert waypoints[-1].tolist() == [100, 0, -30]


def test_a_gap_is_used_only_by_a_formation_that_fits():
    wall = [FIELD, box(48, 52, -60, 17), box(48, 52, 24, 60)]
    assert 20.2 < plan(wall, drones=5).route.waypoints[:, 1].max() < 20.8
    with pytest.raises(InputError, match=r"goal: no way inside the fence leads there with the 12\.4 m"):
        plan(wall, drones=20)


def test_a_concave_boundary_is_followed():
    corners = [(-10, -10), (10, -10), (10, 40), (90, 40), (90, -10), (110, -10), (110, 60), (-10, 60)]
    assert plan([make_zone("a U", True, corners)]).route.waypoints[:, 1].max() == pytest.approx(43.3, abs=0.05)


def test_a_waypoint_where_the_outer_slots_would_breach_is_refused_not_moved():
    with pytest.raises(InputError, match=r"goal: lies 2.0 m from the fence \(a box\), and the formation needs 3.3 m"):
        plan([FIELD], goal=(100, 48, 10))


def test_several_boundaries_leave_what_they_share():
    rings = [zone.ring for zone in plan([FIELD, box(-50, 200, -10, 90, keep_in=True)]).zones]
    assert shapely.Polygon(rings[0]).bounds == (-20, -10, 120, 50)
    with pytest.raises(InputError, match="share no area"):
        plan([FIELD, box(500, 600, 0, 9, keep_in=True)])


def test_without_a_boundary_the_swarm_is_still_fenced_and_has_room_to_go_around():
    made = plan([box(40, 60, -300, 300)])
    rings = [zone.ring for zone in made.zones]
    assert np.abs(made.route.waypoints[:, 1]).max() > 303
    assert inside(rings, 0, 310)
    assert not inside(rings, -30, 0)


@st.composite
def scattered_zones(draw):
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    zones = []
    for _ in range(draw(st.integers(1, 7))):
        bearings = np.linspace(0, math.tau, random.integers(4, 9))[:-1] + random.uniform(0, math.tau)
        spokes = random.uniform(3, 17, (len(bearings), 1)) * np.column_stack([np.cos(bearings), np.sin(bearings)])
        zones.append(make_zone("a star", False, spokes + random.uniform((25, -40), (75, 40))))
    return zones


@given(scattered_zones(), st.sampled_from([1, 5, 20]))
def test_no_hull_leaves_the_fence_on_the_route_as_it_is_flown(zones, drones):
    try:
        route = plan([FIELD, *zones], drones).route
    except InputError:
        assume(False)
    allowed = shapely.Polygon(FIELD.ring) - shapely.union_all([shapely.Polygon(zone.ring) for zone in zones])
    north, east, _, cos, sin, _ = route.table.T
    for along, across in route.slots:
        track = shapely.linestrings(north + along * cos - across * sin, east + along * sin + across * cos)
        assert allowed.contains(track)
        assert allowed.boundary.distance(track) > 0.2 + 0.5


@given(scattered_zones())
def test_a_detour_is_as_short_as_an_exhaustive_search_finds(zones):
    free = shapely.Polygon(FIELD.ring) - shapely.union_all([shapely.Polygon(zone.ring) for zone in zones])
    free = free.buffer(-2.05, join_style="mitre", mitre_limit=1.1)
    points = np.vstack([(0, 0), (100, 0), shapely.get_coordinates(free)])
    legs = shapely.linestrings(list(itertools.product(points, points))).reshape(len(points), -1)
    free = free.buffer(1e-6)
    shapely.prepare(free)
    lengths = np.where(shapely.covers(free, legs), shapely.length(legs), np.inf)
    for middle in range(len(points)):
        lengths = np.minimum(lengths, lengths[:, [middle]] + lengths[[middle]])
    assume(np.isfinite(lengths[0, 1]))
    turns = Airspace([FIELD, *zones], 2.0).detour((0, 0), (100, 0))
    assert shapely.LineString([(0, 0), *turns, (100, 0)]).length <= lengths[0, 1] + 0.01
