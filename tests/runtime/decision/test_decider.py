import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.perception.range_image import CLEAR, COLUMNS, ROWS, SECTORS, UNKNOWN, RangeImage
from hacasdm_runtime.planning.route import Route

FLEET = paper_fleet(1)
ROUTE = Route([(0, 0, -3), (0, 80, -3)], FLEET.slots())
FENCE = [np.array([(-15.0, -10.0), (15.0, -10.0), (15.0, 90.0), (-15.0, 90.0)])]
EAST = math.pi / 2


def make(**options):
    return Decider(load_bundle(), FLEET, 0, ROUTE, FENCE, **options)


@pytest.fixture(scope="module")
def shared_decider():
    return Decider(load_bundle(), paper_fleet(2), 0, Route(ROUTE.waypoints, paper_fleet(2).slots()), FENCE)


def all_round(time_s, position, code=CLEAR):
    return RangeImage(time_s, tuple(position), (0.0, 0.0, 0.0), math.tau, 0.0, 10.0, np.full((1, SECTORS), code, "u1"))


def fly(decider, ticks, code=CLEAR, hold_from=math.inf, start=(0.0, 0.0, -3.0)):
    """Fly alone and eastward on a vehicle that follows its path exactly."""
    position, velocity, setpoints = start, (0.0, 0.0, 0.0), []
    for tick in range(ticks):
        decider.add_image(0, all_round(100 + 0.1 * tick, position, code))
        setpoints.append(decider.step(100 + 0.1 * tick, position, velocity, EAST, hold=tick >= hold_from))
        place, ((*_, down), velocity) = decider._guard["plan"]["path"][1], decider.expected
        position = place.real, place.imag, down
    return setpoints


def test_it_flies_the_route_smoothly_within_its_limits_and_arrives():
    decider = make()
    setpoints = fly(decider, 320)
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
        decider.add_image(0, all_round(0.1 * tick, position))
        setpoint = decider.step(0.1 * tick, position, velocity, EAST)
        velocity = velocity if tick < 3 else np.array(setpoint.velocity)
        position = position + 0.1 * velocity
        farthest = max(farthest, abs(position[0]))
    assert -14.5 < position[0] < 6.5
    assert farthest < abs(north) + 0.25


def test_hold_stops_it():
    setpoints = fly(make(), 80, hold_from=50)
    assert setpoints[49].velocity[1] > 2
    assert setpoints[-1].velocity == pytest.approx((0, 0, 0), abs=0.02)


def test_a_camera_that_knows_nothing_is_never_read_as_clear():
    assert max(math.hypot(*setpoint.velocity) for setpoint in fly(make(), 50, code=UNKNOWN)) < 0.01


def test_it_is_blind_once_its_images_stop():
    decider = make()
    fly(decider, 10)
    assert not decider.blind
    decider.step(102.0, *decider.expected, EAST)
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
angles = st.one_of(st.floats(0, 2), wild)
images = st.tuples(vectors, vectors, angles, angles, wild, st.sampled_from([SECTORS, ROWS * COLUMNS, 5]))


@given(
    st.lists(st.tuples(vectors, vectors, wild, vectors, vectors, images, st.integers(-1, 2)), min_size=1, max_size=8)
)
def test_no_news_however_wild_gives_a_setpoint_that_is_not_finite_or_beyond_the_limits(shared_decider, ticks):
    shared_decider.restart()
    fastest = 3.333  # unless it took over at a greater speed, from which it only brakes
    for tick, (position, velocity, yaw, peer_position, peer_velocity, image, source) in enumerate(ticks):
        codes = np.random.default_rng(tick).integers(256, size=image[-1], dtype=np.uint8)
        shared_decider.set_peer(source, 0.1 * tick, peer_position, peer_velocity, True)
        shared_decider.add_image(source, RangeImage(0.1 * tick, *image[:-1], codes))
        setpoint = shared_decider.step(0.1 * tick, position, velocity, yaw)
        fastest = max(fastest, math.hypot(*velocity) if setpoint.position else 0)
        assert np.isfinite(setpoint.position or 0).all()
        assert math.hypot(*setpoint.velocity) <= fastest * (1 + 1e-9)
        assert math.hypot(*setpoint.acceleration[:2]) <= 3 + 1e-6
        assert abs(setpoint.acceleration[2]) <= 1 + 1e-6
        assert abs(setpoint.yaw_rate) <= math.radians(150)


def test_limits_that_were_lowered_come_back_whole():
    def climb(decider):
        return [setpoint.velocity[2] for setpoint in fly(decider, 15, start=(0.0, 0.0, -0.5))]

    restored, slowed = make(), make()
    for decider in (restored, slowed):
        decider.set_limits(speed_mps=0.3)
    restored.set_limits()
    assert climb(restored) == climb(make()) and min(climb(make())) < -0.5
    assert min(climb(slowed)) >= -0.3
