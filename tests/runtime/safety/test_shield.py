"""One drone against its map, the fence and the band."""

import math

import numpy as np
import pytest
from rig import planar_fleet
from shield_rig import Judge, Swarm, box_course, rammer, thicket

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.safety.plan import JERK_SHARE
from hacasdm_runtime.safety.tube import CREEP_BOUND_M, POSITION_SIGMAS, SLACK_M, VERTICAL_BOUND_M, WIDEST_BOUND_M

ALONE = paper_fleet(1)


def pushing(velocity, sink=0.0):
    return lambda swarm, drone, observation: drone.command(velocity, sink)


def alone(policy, tamper=None, error_m=0.0, **world):
    swarm = Swarm(box_course(ALONE, **world), ALONE, policy=policy, tamper=tamper, error_m=error_m)
    return swarm, swarm.drones[0]


def test_a_command_with_a_plan_is_flown_as_it_is():
    swarm, drone = alone(pushing(2.0))
    swarm.run(5)
    assert drone.setpoint.velocity == pytest.approx((2, 0, 0), abs=1e-3)
    assert not drone.setpoint.shielded


def test_a_plan_keeps_to_the_limits_and_stops_where_they_allow():
    swarm, drone = alone(pushing(3.0), length_m=60)
    swarm.run(8)
    reference, accelerations = drone.guard["reference"]["level"], drone.guard["plan"]["level"]
    assert np.abs(accelerations).max() == pytest.approx(3.0)
    assert np.abs(np.diff(accelerations)).max() <= JERK_SHARE * 20 * 0.1 + 1e-9
    # 3^2 / (2 x 3) m of braking, 3 m/s for the 0.06 s that the ramp loses, and a few centimetres of easing off.
    assert drone.guard["plan"]["path"][-1] - reference["position"] == pytest.approx(1.5 + 0.18 + 0.03, abs=0.05)


def test_pressed_against_a_wall_it_gets_near_and_no_nearer_however_long():
    swarm, drone = alone(pushing(3.0), trees=[(4.2, east, 0.2) for east in np.arange(-8, 8.1, 0.25)])
    early_m = swarm.run(10).least_gap_m
    assert CREEP_BOUND_M < early_m < 0.5
    assert swarm.run(30).least_gap_m > CREEP_BOUND_M
    assert drone.setpoint.shielded


def test_it_does_not_back_into_what_it_has_not_seen():
    def blind(drone):
        drone.yaw = 0.0  # its camera stays on the route

    swarm, drone = alone(pushing(-3.0), blind)
    assert -0.8 < swarm.run(10).positions()[0, 0] < -0.3  # the pad's clear metre, less the tube
    assert not drone.decider.invariant_breaks


@pytest.mark.parametrize("sink", [1.0, -1.0])
def test_at_exact_rest_it_neither_sinks_nor_climbs_into_the_unseen(sink):
    def see_only_its_own_layers(drone):
        drone.map["free"] = 0b111111 << (-23 - drone.map["layer"])  # 2.55 to 3.45 m up

    swarm, _ = alone(pushing(0j, sink), see_only_its_own_layers)
    assert swarm.run(5).positions()[0, 2] == pytest.approx(-3, abs=0.06)


@pytest.mark.parametrize("speed_mps", [1.0, 2.0, 3.0])
def test_a_roof_that_ends_soon_is_no_licence_to_climb_into_it(speed_mps):
    roof = [(north, -2, -3.6, north, 2, -3.6, 0.06) for north in np.arange(5, 9, 0.15)]

    def policy(swarm, drone, observation):
        return drone.command(speed_mps, -1.0 if drone.at(swarm.time_s)[0] > 5.5 else 0.0)

    swarm, drone = alone(policy, limbs=roof)
    swarm.run(20, until=lambda swarm: drone.guard["plan"]["path"][0].real > 8.9)
    assert (
        drone.guard["plan"]["top"] >= -3.45 + 0.2 + VERTICAL_BOUND_M
    )  # the tube is below the voxels that hold the roof
    swarm.run(20, until=lambda swarm: swarm.positions()[0, 0] > 14)
    assert swarm.positions()[0, 2] < -3.3  # it climbs once it is out
    assert not swarm.judge.failed


def test_an_obstacle_that_appears_on_the_plan_is_one_break_and_is_avoided():
    swarm, drone = alone(pushing(2.0))
    swarm.run(4)
    assert drone.decider.invariant_breaks == 0
    swarm.course = box_course(ALONE, [(drone.guard["plan"]["path"][-1].real + 0.45, 0.1, 0.1)])
    swarm.judge, swarm.policy = Judge(swarm.course, ALONE), pushing(0j)
    assert swarm.run(5).least_gap_m > 0
    assert drone.decider.invariant_breaks == 1
    assert not drone.guard["broken"]


def test_a_drone_that_starts_too_near_a_trunk_is_led_out_whatever_the_policy_wants():
    swarm, _ = alone(pushing(3.0), trees=[(0.65, 0.0, 0.3)])
    start_m = swarm.run(1).least_gap_m
    assert swarm.run(3).least_gap_m >= start_m - 0.01
    assert math.dist(swarm.positions()[0, :2], (0.65, 0)) - 0.5 > start_m


def test_a_gust_past_the_bound_is_counted_and_widens_the_tube():
    swarm, drone = alone(pushing(0j))
    calm_m = swarm.run(2).drones[0].guard["tube"]["site_radius"]
    assert drone.decider.invariant_breaks == 0
    swarm, drone = alone(pushing(0j), error_m=0.6)
    assert swarm.run(10).drones[0].decider.invariant_breaks > 0
    assert calm_m + 0.1 < drone.guard["tube"]["site_radius"] < 0.2 + WIDEST_BOUND_M + 0.05


def test_a_poor_position_widens_the_margin_to_peers_and_the_fence_and_not_to_its_own_map():
    swarm, drone = alone(pushing(0j))
    tube = swarm.run(2).drones[0].guard["tube"]
    radius_m = tube["radius"]
    drone.decider.set_accuracy(0.2)
    swarm.run(1)
    assert tube["site_radius"] == pytest.approx(0.2 + math.hypot(tube["bound"], POSITION_SIGMAS * 0.2) + SLACK_M)
    assert tube["radius"] == radius_m


@pytest.mark.parametrize("velocity", [(20.0, 0.0, 0.0), (0.0, 0.0, -6.0)])
def test_a_stop_that_is_too_long_for_one_plan_is_still_made(velocity):
    drone, position = Swarm().drones[0], (0.0, 0.0, -3.0)  # it hears no peer, so it tries no new command
    for tick in range(200):
        drone.decider.step(0.1 * tick, position, velocity, 0.0)
        position, velocity = drone.decider.expected
    assert velocity == pytest.approx((0, 0, 0), abs=1e-6)


@pytest.mark.parametrize("wild", [math.nan, math.inf])
def test_a_command_that_is_not_finite_is_never_flown(wild):
    swarm, drone = alone(pushing(3.0), trees=[(8.0, 0.0, 0.3)])
    swarm.run(3).policy = pushing(complex(wild, 0), wild)
    swarm.run(4)
    assert drone.setpoint.velocity == pytest.approx((0, 0, 0), abs=1e-6)
    assert not swarm.judge.failed


def test_planar_scans_keep_drones_off_trunks():
    fleet = planar_fleet(3)
    swarm = Swarm(thicket(fleet, 0, limbs=0), fleet, policy=rammer("solid", "random")).run(20)
    assert not swarm.judge.failed
    assert min(drone.flown_m for drone in swarm.drones) > 3
