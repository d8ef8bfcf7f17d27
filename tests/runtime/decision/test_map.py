import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.free_space import CELL_M, is_vouched
from hacasdm_runtime.decision.obstacle_map import age_map, fuse
from hacasdm_runtime.decision.scan import CLEAR, SECTORS, UNKNOWN, quantise
from hacasdm_runtime.decision.setup import configure
from hacasdm_runtime.decision.sightings import read_scan
from hacasdm_runtime.decision.state import MEMBER, MIND, VIEW
from hacasdm_runtime.decision.tick import restart
from hacasdm_runtime.geometry import bearing
from hacasdm_runtime.planning.route import Route

VIEW_RAD = math.radians(90)
EDGES = np.linspace(-VIEW_RAD / 2, VIEW_RAD / 2, SECTORS + 1)


class Chart:
    """Drone 0's map, fed with scans that shapely works out."""

    def __init__(self, thinnest_deg=0.8):
        fleet = paper_fleet(2)
        minds, teams = np.zeros(2, MIND), np.zeros((2, 2), MEMBER)
        route = Route([(0, 0, -3), (50, 0, -3)], fleet.slots())
        configure(minds, teams, fleet, route, {}, thinnest_m=0.1, shield=True, sharing=True)
        self.mind, self.team, self.thinnest = minds[0], teams[0], math.radians(thinnest_deg)
        restart(self.mind, self.team)
        self.team["fused"] = True
        self.wait(0.0)

    def wait(self, now):
        age_map(self.mind["map"], self.team[0], now)

    def look(self, shape, at=(0.0, 0.0), yaw=0.0, source=0):
        ranges = np.full(SECTORS, np.inf)
        for sector in range(SECTORS):
            far = [(at[0] + 20 * math.cos(a), at[1] + 20 * math.sin(a)) for a in yaw + EDGES[sector : sector + 2]]
            if not (seen := shapely.Polygon([at, *far]) & shape).is_empty:
                ranges[sector] = seen.distance(shapely.Point(at))
        self.take(ranges, at, yaw, source)

    def take(self, ranges, at=(0.0, 0.0), yaw=0.0, source=0):
        view, step = np.zeros(1, VIEW)[0], VIEW_RAD / SECTORS
        view["scan"] = (0.0, *at, yaw + EDGES[0] + step / 2, step, 10.0, quantise(ranges, 10.0))
        read_scan(view, self.thinnest, 0.1)
        fuse(self.mind, self.team, source, view)

    def vouched(self, north, east):
        return is_vouched(self.mind["map"], float(north), float(east))

    @property
    def discs(self):
        chart = self.mind["map"]
        return np.column_stack([chart["north"], chart["east"], chart["radius"]])[: chart["count"]]


def trunk(north, east, radius):
    return shapely.Point(north, east).buffer(radius)


def test_range_codes():
    ranges = np.resize([0, 0.04, 5, 10, 10.1, np.inf, np.nan, -1], SECTORS)
    assert quantise(ranges, 10)[:8].tolist() == [0, 1, 125, 250, CLEAR, CLEAR, UNKNOWN, UNKNOWN]


@given(st.floats(-100, 100), st.floats(-100, 100))
def test_bearing_is_atan2(north, east):
    if math.hypot(north, east) > 1e-6:
        assert abs(math.remainder(bearing(north, east) - math.atan2(east, north), math.tau)) < 7e-4


@given(st.floats(2, 6), st.floats(-0.4, 0.4), st.floats(0.08, 0.5), st.floats(-3, 3))
def test_a_trunk_becomes_one_disc_where_it_stands(distance, angle, radius, yaw):
    chart, truth = Chart(), (distance * math.cos(yaw + angle), distance * math.sin(yaw + angle), radius)
    chart.look(trunk(*truth), yaw=yaw)
    assert chart.discs == pytest.approx(np.array([truth]), abs=0.09)


@pytest.mark.parametrize("slant", [0.0, 1.0, 3.0])
def test_a_wall_is_covered_along_its_whole_face(slant):
    chart, face = Chart(), shapely.LineString([(3 - slant / 3, -1), (3 + slant / 3, 1)])
    chart.look(face.buffer(0.01))
    mapped = shapely.union_all([trunk(*disc) for disc in chart.discs])
    assert max(mapped.distance(face.interpolate(share, normalized=True)) for share in np.linspace(0, 1, 50)) < 0.15


def test_a_near_view_outweighs_a_peers_far_and_biased_one():
    chart = Chart()
    chart.look(trunk(2, 0.2, 0.3), at=(-4.0, 0.0), source=1)
    chart.look(trunk(2, 0, 0.3))
    assert chart.discs[:, 1] == pytest.approx([0], abs=0.05)


def test_a_peer_adds_what_the_drone_cannot_see_unless_sharing_is_off():
    for sharing in (True, False):
        chart = Chart()
        chart.mind["sharing"] = sharing
        chart.look(trunk(0, 4, 0.3), yaw=math.pi / 2, source=1)
        assert (len(chart.discs), chart.vouched(0, 2)) == (sharing, sharing)


def test_a_return_at_a_peers_position_is_no_obstacle():
    chart = Chart()
    chart.team["known"][1], chart.team["time"][1], chart.team["position"][1] = True, 0.0, (3, 1, -3)
    chart.look(trunk(3, 1, 0.1) | trunk(3, -1, 0.1))
    assert chart.discs[:, 1] == pytest.approx([-1], abs=0.05)


def test_a_disc_that_the_camera_looks_through_goes_and_one_out_of_view_stays():
    chart = Chart()
    for _ in range(5):
        chart.look(trunk(2, 1, 0.2) | trunk(2, -1, 0.2))
    for tick in range(300):
        chart.take(np.full(SECTORS, np.inf), yaw=1.0)
        chart.wait(0.1 * tick)
    assert chart.discs[:, 1] == pytest.approx([-1], abs=0.05)


def test_a_scan_vouches_only_as_far_as_it_would_see_the_thinnest_obstacle():
    chart = Chart(thinnest_deg=3)  # 0.1 m fills 3 degrees at 1.91 m
    chart.take(np.full(SECTORS, np.inf))
    assert [chart.vouched(north, 0.1) for north in (-0.6, 0.6, 1.6, 2.1)] == [False, True, True, False]


def test_nothing_is_vouched_for_behind_a_trunk_or_where_the_camera_does_not_know():
    chart = Chart()
    chart.look(trunk(2, 0, 0.4))
    assert (chart.vouched(4, 0.1), chart.vouched(4, 2)) == (False, True)
    blind = Chart()
    blind.take(np.full(SECTORS, np.nan))
    assert not any(blind.vouched(north, 0.1) for north in np.arange(0, 6, CELL_M))


@given(st.floats(-30, 30), st.floats(-30, 30), st.floats(-4, 4))
def test_the_wrapping_grid_vouches_only_inside_the_fan(north, east, yaw):
    chart = Chart()
    chart.take(np.full(SECTORS, np.inf), at=(north, east), yaw=yaw, source=1)
    for point in np.mgrid[-7.5:7.5:0.7, -7.5:7.5:0.7].reshape(2, -1).T:
        offset = complex(point[0] - north, point[1] - east) * complex(math.cos(yaw), -math.sin(yaw))
        depth = min(6 - abs(offset), (offset.real - abs(offset.imag)) / math.sqrt(2))
        if abs(depth) > CELL_M:
            assert chart.vouched(*point) == (depth > 0)


def test_vouched_space_lapses():
    chart = Chart()
    chart.take(np.full(SECTORS, np.inf))
    lasted = []
    for tick in range(40):
        chart.wait(0.1 * tick)
        lasted.append(chart.vouched(2, 0.1))
    assert 15 <= sum(lasted) <= 31
