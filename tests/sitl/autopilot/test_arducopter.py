"""Each figure and refusal here was observed on ArduCopter 4.7."""

import math
from itertools import groupby

import pytest
from ground_station import NAN, connect, hovering
from pymavlink.dialects.v20 import ardupilotmega as mav

from hacasdm_runtime.link.tlog import TlogReader

ACCEPTED, DENIED, FAILED = 0, 2, 4


def changes(timed, name, field):
    """Each new value of a field, with when it came."""
    runs = groupby(((getattr(m, field), t) for t, m in timed if m.get_type() == name), key=lambda pair: pair[0])
    return [next(run) for _, run in runs]


def test_given_the_recorded_flights_commands_it_answers_as_the_firmware_did(recordings):
    records, parser = list(TlogReader((recordings / "arducopter-guided.tlog").read_bytes())), mav.MAVLink(None)
    station, real, ours = connect("ardupilot", warm=False), [], []
    for record in records:
        time_s, message = (record.time_us - records[0].time_us) / 1e6, parser.decode(bytearray(record.frame))
        while station.drone.autopilot.uptime_s < time_s:
            station.run(0.02)
            ours += [(time_s, reply) for reply in station.read()]
        if message.get_srcComponent() == 191:
            station.write(record.frame)
        else:
            real.append((time_s, message))

    def acks(timed):
        return [(message.command, message.result) for _, message in timed if message.get_type() == "COMMAND_ACK"]

    def refusals(timed):
        return [m.text for _, m in timed if m.get_type() == "STATUSTEXT" and m.text.startswith("Arm: ")]

    assert acks(ours) == acks(real) and acks(real).count((400, FAILED)) == 8
    assert refusals(ours) == refusals(real)
    watched = [("HEARTBEAT", field) for field in ("custom_mode", "base_mode", "system_status")]
    for name, field in [*watched, ("EXTENDED_SYS_STATE", "landed_state")]:
        (values, times), (real_values, real_times) = (
            zip(*changes(log, name, field), strict=True) for log in (ours, real)
        )
        assert values == real_values
        assert times == pytest.approx(real_times, abs=1.1)
    landed, really_landed = ([m for _, m in log if m.get_type() == "LOCAL_POSITION_NED"][-1] for log in (ours, real))
    assert math.dist((landed.x, landed.y), (really_landed.x, really_landed.y)) < 1.0


def test_it_streams_nothing_unasked_and_denies_what_it_cannot_send():
    station = connect("ardupilot")
    station.run(5)
    assert {message.get_type() for message in station.read()} == {"HEARTBEAT", "TIMESYNC"}
    unsendable = [
        mav.MAVLINK_MSG_ID_ESTIMATOR_STATUS,
        mav.MAVLINK_MSG_ID_ODOMETRY,
        mav.MAVLINK_MSG_ID_OBSTACLE_DISTANCE,
    ]
    assert {station.command(511, number, 100_000) for number in unsendable} == {DENIED}
    assert station.command(511, 30, 2500) == station.command(511, 30, 100_000, 1) == DENIED
    assert station.command(511, 30, 40_000) == ACCEPTED
    station.run(4)
    assert len(station.all("ATTITUDE")) == pytest.approx(100, abs=1)
    station.mav.request_data_stream_send(1, 1, mav.MAV_DATA_STREAM_ALL, 4, 1)
    station.run(4)
    assert len(station.all("ATTITUDE")) == pytest.approx(116, abs=2)
    assert not station.all("EXTENDED_SYS_STATE")


def test_refusals():
    station = connect("ardupilot")
    assert station.command(176, 0, 4) == station.command(176, 1, 99) == FAILED
    assert [station.command(176, 1, 9), station.command(400, 1)] == [ACCEPTED, FAILED]
    assert [station.command(176, 1, 4), station.command(22, *[0] * 6, 5)] == [ACCEPTED, FAILED]
    flying = hovering("ardupilot")
    assert [flying.command(400, 1), flying.command(22, *[0] * 6, 9), flying.command(400, 0)] == [
        ACCEPTED,
        FAILED,
        FAILED,
    ]
    assert flying.command(400, 0, 21196) == ACCEPTED
    flying.run(2)
    assert flying.position[2] > -0.3


def test_a_setpoint_cancels_the_take_off_and_velocity_never_lifts_off():
    station = connect("ardupilot")
    assert [station.command(176, 1, 4), station.command(400, 1), station.command(22, *[0] * 6, 5)] == [ACCEPTED] * 3
    station.fly(9.5, (0, 0, -2))
    assert station.position[2] > -0.1 and station.ask("HEARTBEAT").base_mode == 217
    station.run(1)
    assert station.ask("HEARTBEAT").base_mode == 89


@pytest.mark.parametrize(("timeout_s", "coasted_m"), [(3.0, 12.1), (0.5, 4.6)])
def test_when_setpoints_cease_it_coasts_to_its_timeout(timeout_s, coasted_m):
    station = hovering("ardupilot")
    station.set("GUID_TIMEOUT", timeout_s)
    station.fly(8, (3, 0, 0))
    station.steer((3, 0, 0))
    start = station.position[0]
    station.run(10)
    assert station.position[0] - start == pytest.approx(coasted_m, abs=0.5)
    assert station.ask("HEARTBEAT").custom_mode == 4


def test_brake_stops_later_than_a_zero_setpoint_and_ignores_setpoints():
    station = hovering("ardupilot")
    station.fly(8, (3, 0, 0))
    start = station.position[0]
    station.command(176, 1, 17)
    station.fly(8, (3, 0, 0))
    assert station.position[0] - start == pytest.approx(5.1, abs=0.6)


@pytest.mark.parametrize(
    ("velocity", "more"),
    [
        ((3, 0, 0), {"frame": 0}),
        ((3, 0, 0), {"frame": 12}),
        ((NAN, 0, 0), {}),
        ((1001, 0, 0), {}),
        ((3, 0, 0), {"mask": 1479 | 32}),
    ],
)
def test_a_bad_setpoint_stops_it_silently(velocity, more):
    station = hovering("ardupilot")
    station.fly(5, (3, 0, 0))
    said = station.texts()
    station.fly(5, velocity, **more)
    assert station.speed < 0.1 and station.texts() == said


def test_a_nan_yaw_rate_is_an_internal_error_that_lasts():
    station = hovering("ardupilot")
    station.steer(yaw_rate=NAN)
    station.fly(2, (0, 0, 0))
    assert "Internal Errors 0x400" in station.texts()
    assert station.ask("HEARTBEAT").system_status == 5 and station.position[2] == pytest.approx(-5, abs=0.2)


def test_velocity_is_not_capped_and_yaw_rate_is():
    station = hovering("ardupilot")
    station.fly(10, (0, 0, -5), yaw_rate=1.5)
    assert station.speed == pytest.approx(5, abs=0.05)
    assert station.ask("ATTITUDE").yawspeed == pytest.approx(1.05, abs=0.01)


def test_loiter_descends_on_a_low_stick_and_holds_for_a_pilot():
    alone, piloted = hovering("ardupilot"), hovering("ardupilot")
    alone.command(176, 1, 5)
    piloted.drone.autopilot.hand_to_pilot()
    alone.run(6)
    piloted.fly(6, (2, 0, 0))
    assert alone.position[2] > -0.2 and piloted.position == pytest.approx([0, 0, -5], abs=0.2)


def test_without_satellites_it_clears_its_flags_at_7_s_and_lands_at_8():
    station = hovering("ardupilot")
    station.drone.autopilot.estimator.lose_satellites(0.0)
    seen = []
    for seconds in (6.9, 0.6, 0.6):
        station.run(seconds)
        seen.append((station.ask("EKF_STATUS_REPORT").flags, station.ask("HEARTBEAT").custom_mode))
    assert seen == [(831, 4), (167, 4), (167, 9)]
    assert station.command(176, 1, 4) == FAILED
    station.run(6.5)
    assert station.ask("LOCAL_POSITION_NED")
    station.run(1)
    assert station.ask("LOCAL_POSITION_NED") is None
