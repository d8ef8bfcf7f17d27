"""Whole flights without faults, and the operator's orders."""

import math

import numpy as np
import pytest
from rig import Rig, planar_fleet, straight_site

from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase

BOTH = pytest.mark.parametrize("kind", ["ardupilot", "px4"])
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"


def test_a_mixed_swarm_flies_the_route_level_from_pads_at_different_heights():
    site = straight_site(5, heading=2.0)
    pads = site.route.start_slots()
    pads[:, 2] = [0.9, -0.9, 0.0, 0.6, -0.3]
    rig = Rig(site, "mixed", pads=pads)
    rig.run(3)
    for drone, pad in zip(rig.drones, pads, strict=True):
        assert drone.pilot.estimator.local == (0, 0, 0)
        assert rig.operator.statuses[drone.id].position == pytest.approx(pad, abs=0.02)
    rig.cruise()
    assert [drone.position[2] for drone in rig.drones] == pytest.approx([-3.0] * 5, abs=0.05)
    rig.until_all(Phase.LANDED)
    for drone, goal in zip(rig.drones, site.route.goal_slots(), strict=True):
        assert drone.position[:2] == pytest.approx(goal[:2], abs=0.3)
        assert (drone.agent.note, drone.pilot.armed) == ("arrived", False)
        assert drone.phases[-7:] == [phase for phase in Phase if phase != Phase.HOLDING][2:-1]
    assert rig.closest_m > 1.6


@pytest.mark.parametrize(("degrees", "north", "east"), [(0, 1, 0), (90, 0, 1), (180, -1, 0), (270, 0, -1)])
def test_setpoints_on_each_heading(degrees, north, east):
    rig = Rig(straight_site(length_m=60.0, heading=math.radians(degrees))).cruise()
    rig.run(8.0)
    _, setpoint = rig.drones[0].messages(SETPOINT)[-1]
    speed = math.hypot(setpoint.vx, setpoint.vy)
    assert (setpoint.vx, setpoint.vy, setpoint.vz) == pytest.approx((speed * north, speed * east, 0), abs=0.1)
    assert 2.7 < speed < 3.1
    assert (setpoint.x, setpoint.y, setpoint.z) == pytest.approx(rig.drones[0].position, abs=0.05)
    assert (setpoint.coordinate_frame, setpoint.type_mask) == (1, 0b0100_0000_0000)
    assert (setpoint.get_srcSystem(), setpoint.get_srcComponent()) == (1, 191)
    assert (setpoint.target_system, setpoint.target_component) == (1, 1)


def test_up_is_negative_and_a_turn_to_the_right_positive():
    rig = Rig(kind="px4")
    drone = rig.drones[0]
    drone.craft["yaw"] = -0.5  # the route lies to its right
    rig.start().until(lambda: drone.agent.phase == Phase.CLIMBING)
    rig.until(lambda: drone.messages(SETPOINT)[-1][1].vz)
    assert drone.messages(SETPOINT)[-1][1].vz == -1.5
    rig.until_all(Phase.FLYING)
    assert drone.messages(SETPOINT)[-1][1].yaw_rate == pytest.approx(2.5 * 0.5, abs=0.05)


@BOTH
def test_nothing_moves_before_start(kind):
    rig = Rig(straight_site(2), kind)
    rig.run(20)
    assert rig.operator.ready(rig.now)
    assert not rig.order(Order.RESUME)[1].accepted
    assert rig.order(Order.LAND)[1].accepted
    rig.run(2)
    assert [drone.commands() for drone in rig.drones] == [[], []]


def test_arducopter_gets_no_setpoint_until_its_climb_has_ended():
    rig = Rig(straight_site(height_m=10.0)).start()
    drone = rig.drones[0]
    rig.until_all(Phase.CLIMBING)
    assert rig.order(Order.HOLD)[1].accepted
    rig.until(lambda: drone.agent.setpoint)
    assert drone.position[2] == pytest.approx(-10, abs=0.2)
    assert [tick for tick, _ in drone.messages(SETPOINT)] == [rig.ticks]
    commands = [message for _, message in drone.commands()][:3]
    assert [(command.command, command.param1, command.param2) for command in commands[:2]] == [(176, 1, 4), (400, 1, 0)]
    assert (commands[2].command, commands[2].param7) == (22, pytest.approx(10, abs=0.01))
    assert drone.agent.phase == Phase.HOLDING


def test_px4_gets_a_second_of_setpoints_before_the_mode_request():
    drone = Rig(kind="px4").cruise().drones[0]
    (mode_tick, mode), (_, arm) = drone.commands()[:2]
    assert [(mode.command, mode.param1, mode.param2, mode.param3), (arm.command, arm.param1)] == [
        (176, 1, 6, 0),
        (400, 1),
    ]
    assert sum(tick < mode_tick for tick, _ in drone.messages(SETPOINT)) >= 10


@pytest.mark.parametrize(
    ("kind", "cause"), [("ardupilot", "Arm: {}"), ("px4", "MAV_RESULT_TEMPORARILY_REJECTED")], ids=["words", "none"]
)
def test_a_refusal_to_arm_is_shown_in_the_autopilots_words_if_it_gives_any(kind, cause):
    rig, reason = Rig(kind=kind).start(), "the second compass disagrees with the first by 40 deg"
    rig.drones[0].pilot.failed_checks = lambda: [reason]
    rig.until_all(Phase.WAITING)
    assert rig.drones[0].agent.note == f"arming refused: {cause.format(reason)}"
    assert not rig.drones[0].pilot.armed


@BOTH
def test_commands_are_repeated_over_a_link_that_loses_two_in_three(kind):
    rig = Rig(kind=kind)
    drone = rig.drones[0]
    losses = iter([True, True, False] * 10_000)
    drone.to_autopilot = lambda data: b"" if next(losses) else data
    rig.start().until_all(Phase.LANDED, limit_s=80)
    assert drone.agent.note == "arrived"


def test_it_waits_for_firmware_that_takes_43_s_to_boot():
    rig = Rig(warm=False)
    rig.run(30)
    assert "the estimator has no position yet" in [finding.text for finding in rig.findings()]
    assert not rig.order(Order.START)[1].accepted
    rig.start().until_all(Phase.FLYING)
    assert 43 < rig.drones[0].pilot.uptime_s < 55


@BOTH
def test_hold_resume_and_land(kind):
    rig = Rig(straight_site(2, length_m=60), kind).cruise()
    rig.order(Order.HOLD)
    rig.run(3)
    held = [drone.position.copy() for drone in rig.drones]
    rig.run(30)
    assert np.allclose([drone.position for drone in rig.drones], held, atol=0.05)
    assert rig.operator.statuses[2].note == "ordered to hold"
    rig.order(Order.RESUME)
    rig.run(4)
    assert rig.drones[0].position[0] > held[0][0] + 5
    rig.order(Order.LAND)
    rig.until_all(Phase.LANDED)
    assert all(drone.position[0] < 40 and not drone.pilot.armed for drone in rig.drones)


@BOTH
@pytest.mark.parametrize("after_s", [0.0, 0.3, 1.3, 2.5, 5.0])
def test_land_at_any_point_of_the_take_off(kind, after_s):
    rig = Rig(kind=kind).start()
    rig.run(after_s)
    assert rig.order(Order.LAND)[1].accepted
    rig.until_all(Phase.LANDED, limit_s=25)
    rig.run(12)
    assert (rig.drones[0].pilot.armed, rig.drones[0].position[2]) == (False, 0)


def test_a_second_flight_after_being_carried_back():
    rig = Rig(straight_site(length_m=15)).start()
    rig.until_all(Phase.LANDED)
    assert "m from its start slot" in rig.order(Order.START)[1].text
    rig.drones[0].position[:2] = 0
    rig.run(1)
    rig.start().until_all(Phase.LANDED)
    assert rig.drones[0].position[0] == pytest.approx(15, abs=0.3)


def test_the_swarm_keeps_to_the_limits_of_its_slowest_autopilot():
    rig = Rig(straight_site(2))
    rig.drones[1].pilot.parameters.update(WPNAV_SPEED=150.0, WPNAV_ACCEL=100.0)
    rig.cruise().run(4)
    assert [drone.velocity[0] for drone in rig.drones] == pytest.approx([1.45, 1.45], abs=0.25)
    setpoints = [message for _, message in rig.drones[1].messages(SETPOINT)]
    assert max(math.hypot(setpoint.vx, setpoint.vy) for setpoint in setpoints) <= 1.5 + 1e-6
    assert max(math.hypot(setpoint.afx, setpoint.afy) for setpoint in setpoints) == pytest.approx(1.0, abs=0.01)


def test_shadow_logs_commands_and_sends_none():
    rig = Rig()
    drone = rig.drones[0]
    drone.restart(shadow=True)
    rig.run(3)
    assert "--shadow" in rig.order(Order.START)[1].text
    drone.pilot.command(176, [1, 4])
    drone.pilot.command(400, [1])
    drone.pilot.command(22, [0] * 6 + [3])
    rig.run(10)
    assert drone.agent.setpoint.velocity[0] > 1
    assert drone.commands() == []
    assert drone.position[:2] == pytest.approx((0, 0))


def test_planar_scans_fly_the_route_and_preflight_says_what_they_stand_for():
    rig = Rig(straight_site(fleet=planar_fleet(3)), trees=np.array([[14.0, 0.3, 0.3]])).start()
    assert sum("stands for the whole height band" in finding.text for finding in rig.findings()) == 3
    rig.until_all(Phase.LANDED, limit_s=90)
    assert {drone.agent.note for drone in rig.drones} == {"arrived"}
