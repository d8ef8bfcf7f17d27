import math

import numpy as np
import pymap3d
import pytest
from ground_station import Station, connect, hovering
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from pymavlink.dialects.v20 import ardupilotmega as mav

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_sitl.autopilot.camera import RangeCamera
from hacasdm_sitl.world.scene import pack_scene

both = pytest.mark.parametrize("kind", ["ardupilot", "px4"])


@both
def test_the_body_frame_turns_with_the_nose_and_positions_are_about_its_own_origin(kind):
    station = hovering(kind, heading_rad=math.pi / 2, stock=False)
    station.fly(8, (2, 1, 0), frame=8)
    assert station.drone.craft["velocity"] == pytest.approx([-1, 2, 0], abs=0.05)
    station.fly(20, (0, 0, 0), mask=0b110111111000, position=(10, -4, -7))
    local, place, origin = map(station.ask, ("LOCAL_POSITION_NED", "GLOBAL_POSITION_INT", "GPS_GLOBAL_ORIGIN"))
    degrees = (place.lat / 1e7, place.lon / 1e7, place.alt / 1e3)
    about_origin = pymap3d.geodetic2ned(*degrees, origin.latitude / 1e7, origin.longitude / 1e7, origin.altitude / 1e3)
    assert (local.x, local.y, local.z) == pytest.approx((10, -4, -7), abs=0.1)
    assert about_origin == pytest.approx((local.x, local.y, local.z), abs=0.02)
    assert (place.relative_alt, place.hdg) == pytest.approx((7000, 9000), abs=50)


@both
def test_it_returns_to_launch_and_disarms(kind):
    station = hovering(kind)
    station.fly(4, (3, 3, 0))
    assert station.command(20) == 0
    station.run(90)
    assert station.position == pytest.approx([0, 0, 0], abs=0.4) and not station.drone.autopilot.armed


@both
def test_a_reboot_forgets_rates_and_the_position(kind):
    station = connect(kind)
    station.command(511, mav.MAVLINK_MSG_ID_SYSTEM_TIME, 100_000)
    assert station.command(246, 1) == 0
    station.run(1.5)
    assert not station.all("SYSTEM_TIME")
    place = station.ask("GLOBAL_POSITION_INT")
    assert (place.lat, place.lon, place.time_boot_ms) == (0, 0, 1500) and station.command(400, 1) != 0


def test_frames_are_routed_to_where_their_target_was_heard():
    companion = connect("ardupilot")
    peer = Station(companion.drone, 2, 191)

    def crosses(system, component):
        companion.mav.tunnel_send(system, component, 40000, 128, bytes(range(128)))
        return [message.get_srcComponent() for message in peer.read() if message.get_type() == "TUNNEL"] == [191]

    assert not crosses(0, 0)
    peer.mav.heartbeat_send(18, 8, 0, 0, 4)
    assert [crosses(0, 0), crosses(2, 191), crosses(2, 7)] == [True] * 3
    assert [crosses(3, 0), crosses(1, 1), crosses(1, 100)] == [False] * 3
    companion.mav.command_long_send(2, 1, 400, 0, 1, *[0] * 6)
    assert not companion.drone.autopilot.armed


def test_parameters_can_be_listed_and_set():
    station = connect("ardupilot")
    station.set("WPNAV_ACCEL", 321)
    station.set("WPNAV_SPEED", math.nan)
    station.set("NO_SUCH", 1)
    station.mav.param_request_list_send(1, 1)
    first, second, *listed = station.all("PARAM_VALUE")
    assert (first.param_value, second.param_value) == (321, 1000)
    assert [value.param_index for value in listed] == list(range(listed[0].param_count))


numbers = st.sampled_from([0.0, 1.0, 4.0, 6.0, 3.0]) | st.floats(width=32)
commands = st.tuples(st.sampled_from([20, 21, 22, 176, 246, 400, 511, 512]), st.lists(numbers, min_size=7, max_size=7))
setpoints = st.tuples(st.sampled_from([1, 7, 8, 9]), st.integers(0, 4095), st.lists(numbers, min_size=11, max_size=11))
settings = st.tuples(st.integers(0, 30), numbers, st.none(), st.none())


@both
@given(st.lists(commands | setpoints | settings, max_size=12))
def test_no_command_or_setpoint_breaks_it(kind, messages):
    station = connect(kind, stock=False)
    station.steer()
    station.command(176, 1, 4 if kind == "ardupilot" else 6)
    station.command(400, 1)
    station.drone.autopilot.navigator.lift_off()
    names = list(station.drone.autopilot.parameters)
    for message in messages:
        if len(message) == 2:
            station.mav.command_long_send(1, 1, message[0], 0, *message[1])
        elif len(message) == 3:
            station.mav.set_position_target_local_ned_send(0, 1, 1, *message[:2], *message[2])
        else:
            station.set(names[message[0] % len(names)], message[1])
        station.run(0.2)
    assert np.isfinite(station.position).all()


TRUNK = pack_scene(np.array([[-3.0, 4.0, 0.5]]))


def test_a_range_camera_tilts_sees_the_ground_and_a_drone_and_misses_one_bin_in_twenty():
    camera = RangeCamera(3, PAPER_CLASSES["high_res"].camera, 10.0, 0.0, np.random.default_rng(0))
    drones = np.array(
        [(0, 0, -3, 0.2), (2 * math.cos(0.3), 0, 2 * math.sin(0.3) - 3, 0.2)]
    )  # itself, and one on its axis
    images = np.array([camera.measure(TRUNK, (0.0, 0.0, -3.0), (0.0, -0.3, 0.0), drones) for _ in range(20)])
    assert np.isnan(images).mean() == pytest.approx(0.05, abs=0.005) and not np.isnan(images).all(axis=0).any()
    nearest = np.nanmin(images, axis=0)
    assert nearest[11:13, 31:33] == pytest.approx(1.8, abs=0.03)
    assert nearest[23, 32] == pytest.approx(3 / math.sin(0.3 + math.radians(30)), abs=0.05)


@pytest.mark.parametrize(("kind", "at_rest", "flying"), [("ardupilot", 0.02, 0.19), ("px4", 0.016, 0.16)])
def test_vibration_is_what_the_firmware_reported_for_the_same_noise(kind, at_rest, flying):
    assert connect(kind).ask("VIBRATION").vibration_z == pytest.approx(at_rest, abs=0.01)
    assert hovering(kind).ask("VIBRATION").vibration_z == pytest.approx(flying, abs=0.01)


def test_a_planar_camera_reports_a_trunk_as_mavlink_defines_it():
    planar = replace(PAPER_CLASSES["high_res"].camera, vertical_view_deg=0.0)
    camera = RangeCamera(3, planar, 10.0, 0.0, np.random.default_rng(0))
    frame = camera.capture(1.0, TRUNK, (0.0, 0.0, -3.0), (0.0, 0.0, math.pi / 2))  # facing east: 36.87° to the right
    scan = mav.MAVLink(None).decode(bytearray(frame))
    nearest = int(np.argmin(scan.distances))
    assert (scan.get_srcSystem(), scan.get_srcComponent(), scan.frame) == (3, 196, 12)
    assert scan.angle_offset + nearest * scan.increment_f == pytest.approx(36.87, abs=150 / 72)
    assert (scan.distances[nearest], scan.distances[0], scan.max_distance) == (450, 1001, 1000)
