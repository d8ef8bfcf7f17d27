import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.decision.scan import CLEAR, SECTORS, UNKNOWN, Scan
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.planning.route import Route

FLEET = paper_fleet(5)
ROUTE = Route([(0, 0, -3), (0, 80, -3)], FLEET.slots())
FENCE = [np.array([(-15.0, -10.0), (15.0, -10.0), (15.0, 90.0), (-15.0, 90.0)])]


def make(**options):
    return Decider(load_bundle(), FLEET, 0, ROUTE, FENCE, **options)


@pytest.fixture(scope="module")
def shared_decider():
    return make()


def fly(decider, ticks, code=CLEAR, hold_from=math.inf):
    """Fly alone and eastward on a vehicle that follows its setpoints exactly."""
    position, velocity, setpoints = ROUTE.start_slots()[0], np.zeros(3), []
    for tick in range(ticks):
        now = 100 + 0.1 * tick
        ranges = np.full(SECTORS, code, np.uint8)
        decider.add_scan(0, Scan(now, *position[:2], math.pi / 2 - 1.29, 2.62 / SECTORS, 10.0, ranges))
        setpoints.append(decider.step(now, position, velocity, math.pi / 2, hold=tick >= hold_from))
        velocity = np.array(setpoints[-1].velocity)
        position = position + 0.1 * velocity
    return setpoints


def test_it_flies_the_route_smoothly_within_its_limits_and_arrives():
    decider = make()
    setpoints = fly(decider, 300)
    velocity, acceleration = (np.array([setpoint[part] for setpoint in setpoints]) for part in (0, 1))
    assert velocity[100] == pytest.approx([0, 3.33, 0], abs=0.3)
    assert np.linalg.norm(velocity, axis=1).max() <= 3.333 + 1e-9
    assert np.linalg.norm(acceleration[:, :2], axis=1).max() <= 3 + 1e-6
    assert np.linalg.norm(np.diff(acceleration[:, :2], axis=0), axis=1).max() <= 20 * 0.1
    assert decider.arrived
    assert len(decider.brief()) == OBSERVATION_SIZE


def test_both_backends_decide_alike():
    numba, onnxruntime = (fly(make(backend=backend), 30) for backend in ("numba", "onnxruntime"))
    assert np.array([s.velocity for s in numba]) == pytest.approx(np.array([s.velocity for s in onnxruntime]), abs=1e-4)


@pytest.mark.parametrize(("north", "drift"), [(-15.05, 0.0), (-14.9, -0.6), (-17.0, 0.0), (7.3, 0.0)])
def test_a_drone_beyond_a_fence_comes_back(north, drift):
    zone = np.array([(7.0, -9.0), (12.0, -9.0), (12.0, 89.0), (7.0, 89.0)])
    decider = Decider(load_bundle(), FLEET, 0, ROUTE, [*FENCE, zone])
    position, velocity, farthest = np.array([north, 0, -3.0]), np.array([drift, 0, 0.0]), 0
    for tick in range(80):
        decider.add_scan(
            0, Scan(0.1 * tick, *position[:2], 0.0, math.tau / SECTORS, 10.0, np.full(SECTORS, CLEAR, np.uint8))
        )
        setpoint = decider.step(0.1 * tick, position, velocity, math.pi / 2)
        velocity = velocity if tick < 3 else np.array(setpoint.velocity)
        position = position + 0.1 * velocity
        farthest = max(farthest, abs(position[0]))
    assert -14.5 < position[0] < 6.5
    assert farthest < abs(north) + 0.25


def test_silent_peers_leave_room_for_the_one_that_flies_alongside():
    fleet = paper_fleet(20)
    route = Route([(0, 0, -3), (80, 0, -3)], fleet.slots())
    decider, slots = Decider(load_bundle(), fleet, 7, route, []), route.start_slots()
    for index in set(range(20)) - {7, 8}:
        decider.set_peer(index, 0.0, slots[index] - (2, 0, 0), (3, 0, 0), True)
    decider.set_peer(8, 1.2, slots[8], (0, 0, 0), True)
    decider.step(1.2, slots[7], (0, 0, 0), 0.0)
    around = decider._mind["around"]
    assert around["discs"] == around["still"] + 1 > 19


def test_hold_stops_it():
    assert fly(make(), 80, hold_from=50)[-1].velocity == pytest.approx((0, 0, 0), abs=0.02)


def test_a_camera_that_knows_nothing_is_never_read_as_clear():
    decider = make()
    assert max(math.hypot(*setpoint.velocity[:2]) for setpoint in fly(decider, 50, code=UNKNOWN)) < 0.01
    assert decider.blind


def test_lower_limits_mean_a_speed_that_stops_in_the_same_distance():
    decider = make()
    decider.set_limits(accel_mps2=2.5, jerk_mps3=5)
    # Tuned: 3.333 (0.26 + 3/20) + 3.333^2/6 = 3.218 m. Stock: v (0.26 + 2.5/5) + v^2/5 = 3.218 at 2.538 m/s.
    assert decider.speed_mps == pytest.approx(2.538, abs=1e-3)
    assert max(math.hypot(*setpoint.velocity) for setpoint in fly(decider, 80)) <= decider.speed_mps + 1e-9


def test_the_edges_skill_holds_until_the_edge_has_been_silent():
    local = fly(make(), 60)[-1].skill
    decider = make()
    decider.set_skill((local + 3) % 6, 100.0)
    skills = [setpoint.skill for setpoint in fly(decider, 60)]
    assert set(skills[:15]) == {(local + 3) % 6}
    assert set(skills[17:]) != {(local + 3) % 6}


wild = st.one_of(st.floats(-20, 20), st.floats(), st.sampled_from([0.0, 1e6, -1e6]))
vectors = st.tuples(wild, wild, wild)
scans = st.tuples(wild, wild, wild, st.one_of(st.floats(-0.09, 0.09), wild), wild, st.binary(min_size=72, max_size=72))


@given(st.lists(st.tuples(vectors, vectors, wild, vectors, vectors, scans, st.integers(-1, 5)), min_size=1, max_size=8))
def test_no_news_however_wild_gives_a_setpoint_that_is_not_finite_or_beyond_the_limits(shared_decider, ticks):
    shared_decider.restart()
    for tick, (position, velocity, yaw, peer_position, peer_velocity, scan, source) in enumerate(ticks):
        shared_decider.set_peer(source, 0.1 * tick, peer_position, peer_velocity, True)
        shared_decider.add_scan(source, Scan(0.1 * tick, *scan[:5], np.frombuffer(scan[5], np.uint8)))
        setpoint = shared_decider.step(0.1 * tick, position, velocity, yaw)
        assert math.hypot(*setpoint.velocity) <= 3.333 + 1e-9
        assert math.hypot(*setpoint.acceleration[:2]) <= 3 + 1e-6
        assert abs(setpoint.acceleration[2]) <= 1
        assert abs(setpoint.yaw_rate) <= math.radians(150)


def test_limits_that_were_lowered_come_back_whole():
    def climb(decider):
        below = ROUTE.start_slots()[0] + (0, 0, 2.5)
        return [decider.step(100 + 0.1 * tick, below, np.zeros(3), math.pi / 2).velocity[2] for tick in range(15)]

    restored, slowed = make(), make()
    for decider in (restored, slowed):
        decider.set_limits(speed_mps=0.3)
    restored.set_limits()
    assert climb(restored) == climb(fresh := make()) and min(climb(fresh)) < -0.5
    assert min(climb(slowed)) >= -0.3
