"""The behaviour here is PX4's as version 1.16 showed it, and otherwise as its source and manual give it."""

import struct
from collections import Counter

import pytest
from ground_station import NAN, Station, connect, hovering, mav

from hacasdm_runtime.link.tlog import TlogReader

ACCEPTED, REJECTED = 0, 1
OFFBOARD, HOLD, RETURN, LAND = 0x00060000, 0x03040000, 0x05040000, 0x06040000


def mode(station):
    return station.ask("HEARTBEAT").custom_mode


def test_default_rates_depend_on_the_link():
    onboard = connect("px4")
    radio = Station(onboard.drone, 255, 190, onboard=False)
    for _ in range(1000):
        onboard.drone.advance(0.01)
    names = [
        "ATTITUDE",
        "LOCAL_POSITION_NED",
        "GLOBAL_POSITION_INT",
        "EXTENDED_SYS_STATE",
        "ESTIMATOR_STATUS",
        "ODOMETRY",
    ]
    for station, rates_hz in [(onboard, [100, 30, 50, 5, 1, 30]), (radio, [15, 1, 5, 1, 0.5, 0])]:
        counts = Counter(message.get_type() for message in station.read())
        assert [counts[name] for name in names] == pytest.approx([10 * rate for rate in rates_hz], abs=1)


def test_offboard_needs_a_fresh_setpoint_to_arm_in_or_to_enter_armed():
    station = connect("px4")
    station.mav.heartbeat_send(6, 8, 0, 0, 4)
    assert [station.command(176, 1, 6), station.command(400, 1), station.command(400, 1, 21196)] == [0, 1, 1]
    assert [station.command(176, 1, 4, 3), station.command(400, 1), station.command(176, 1, 6)] == [0, 0, 1]
    station.steer()
    station.run(1.1)
    station.steer(frame=9)
    station.steer((NAN, NAN, NAN))
    assert station.command(176, 1, 6) == REJECTED
    assert {"coordinate frame 9 unsupported", "SET_POSITION_TARGET_LOCAL_NED invalid"} < set(station.texts())
    station.steer()
    assert station.command(176, 1, 6) == ACCEPTED and mode(station) == OFFBOARD


def test_a_packed_mode_is_accepted_and_ignored():
    station = connect("px4")
    assert station.command(176, 1, OFFBOARD) == ACCEPTED and mode(station) == HOLD


@pytest.mark.parametrize(("altitude", "height_m"), [(NAN, 2.5), (584 + 6, 6.0), (6, 0.0)])
def test_take_off_is_to_an_altitude_above_sea_level(altitude, height_m):
    station = connect("px4")
    assert station.command(22, *[NAN] * 6, altitude) == ACCEPTED
    station.run(3)
    assert station.position[2] > -0.1
    assert station.command(400, 1) == ACCEPTED
    station.run(9.5)
    assert -station.position[2] == pytest.approx(height_m, abs=0.1) and mode(station) == HOLD
    station.run(1)
    assert bool(station.ask("HEARTBEAT").base_mode & 128) == (height_m > 0)


@pytest.mark.parametrize(("stock", "action"), [(True, RETURN), (False, HOLD)])
def test_losing_setpoints_is_a_failsafe(stock, action):
    station = hovering("px4", stock=stock)
    station.run(1.1)
    assert (mode(station), station.ask("HEARTBEAT").system_status) == (action, 5)
    station.run(5)
    assert (station.position[2] < -10) == (action == RETURN)


def test_climb_and_descent_are_clipped_and_ignore_bits_are_per_axis():
    station = hovering("px4", stock=False)
    station.set("MPC_Z_VEL_MAX_UP", 3.0)
    station.fly(5, (0, 0, -9))
    assert station.speed == pytest.approx(3, abs=0.05)
    station.fly(5, (0, 0, 9))
    assert station.speed == pytest.approx(1.5, abs=0.05)
    station.fly(8, (2, 0, 9), mask=1479 | 32)
    assert station.drone.craft["velocity"] == pytest.approx([2, 0, 0], abs=0.05)


def test_it_disarms_two_seconds_after_landing_and_never_in_the_air():
    station = hovering("px4")
    assert [station.command(400, 0), station.command(176, 1, 4, 6)] == [REJECTED, ACCEPTED] and mode(station) == LAND
    while station.ask("EXTENDED_SYS_STATE").landed_state != 1:
        station.run(0.1)
    station.run(1.8)
    assert station.ask("HEARTBEAT").base_mode & 128 and station.position[2] > -0.1
    station.run(0.3)
    assert not station.ask("HEARTBEAT").base_mode & 128


def test_integers_travel_bytewise():
    station = connect("px4", stock=False)
    station.mav.param_request_read_send(1, 1, b"COM_OBL_RC_ACT", -1)
    (value,) = station.all("PARAM_VALUE")
    assert (struct.pack("<f", value.param_value), value.param_type) == (b"\x05\0\0\0", 6)


def test_a_reset_shows_in_odometry_and_does_not_move_it():
    station = hovering("px4")
    station.command(176, 1, 4, 3)
    station.drone.autopilot.jump((5.0, 0.0, 0.0))
    station.run(5)
    odometry = station.ask("ODOMETRY")
    assert (odometry.x, odometry.reset_counter, station.position[0]) == pytest.approx((5, 1, 0), abs=0.05)


def test_only_a_ground_station_is_sent_texts():
    station = connect("px4")
    station.mav.heartbeat_send(18, 8, 0, 0, 4)
    station.steer(frame=9)
    assert station.texts() == []


def test_its_pre_arm_bit_is_where_the_firmware_had_it(recordings):
    records, parser = TlogReader((recordings / "px4-1.16-offboard.tlog").read_bytes()), mav.MAVLink(None)
    real = next(parser.decode(bytearray(frame)) for _, _, frame in records if frame[7:10] == b"\x01\0\0")
    for status in (real, connect("px4").ask("SYS_STATUS")):
        fields = (getattr(status, f"onboard_control_sensors_{name}") for name in ("present", "enabled", "health"))
        assert [bool(field & mav.MAV_SYS_STATUS_PREARM_CHECK) for field in fields] == [False, False, True]


def test_a_change_of_mode_waits_for_the_next_heartbeat_and_landing_ends_in_offboard():
    station = hovering("px4")
    station.read()
    station.heard.clear()
    assert station.command(176, 1, 4, 6) == ACCEPTED and not station.all("HEARTBEAT")
    station.run(20)
    assert [beat.custom_mode for beat in station.all("HEARTBEAT")][::19] == [LAND, OFFBOARD]
