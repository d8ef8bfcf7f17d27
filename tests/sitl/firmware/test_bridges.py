"""The bridges against recorded exchanges with real firmware, which is all that CI has."""

import json
import math
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from ray_rig import can_isolate
from rig import eventually, parse

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.config.site import DEFAULT_FRAME
from hacasdm_runtime.link.mavlink import Decoder
from hacasdm_sitl.firmware import ardupilot, px4
from hacasdm_sitl.firmware.binary import identify
from hacasdm_sitl.firmware.bridge import Setup
from hacasdm_sitl.physics.airframe import make_airframes
from hacasdm_sitl.physics.sensors import Sensors

BOTH = pytest.mark.parametrize("kind", ["arducopter", "px4"])
ISOLATED = pytest.mark.skipif(not can_isolate(), reason="this computer does not allow user namespaces")
SIGNATURES = {"arducopter": "ArduCopter V4.7.0 --sim-address", "px4": "PX4 server not running"}


def exchange(recordings, kind):
    """The recording, and sensors on a body in its state."""
    recorded, craft = (
        json.loads((recordings / kind / "exchange.json").read_text()),
        make_airframes([PAPER_CLASSES["high_res"]])[0],
    )
    for name, value in recorded["state"].items():
        craft[name] = value
    sensors = Sensors(craft, DEFAULT_FRAME, np.random.default_rng(0), vibration_mps2=0.0)
    sensors.gnss.error[:] = 0.0
    return recorded, sensors


def test_arducopter_is_sent_the_state_from_which_it_estimated_the_truth(recordings):
    recorded, sensors = exchange(recordings, "arducopter")
    writer, then = ardupilot.State(sensors), json.loads(recorded["sent"])
    writer.frames(1)
    datagrams = writer.frames(recorded["step"])
    assert all(datagram[:1] == datagram[-1:] == b"\n" for datagram in datagrams)
    assert np.diff([json.loads(datagram)["timestamp"] for datagram in datagrams]) == pytest.approx([1 / 800] * 3)
    now = json.loads(datagrams[-1])
    for name in ("timestamp", "position", "attitude", "velocity"):
        assert now[name] == pytest.approx(then[name], abs=0.002)
    assert now["imu"]["accel_body"] == pytest.approx(then["imu"]["accel_body"], abs=0.1)
    assert now["imu"]["gyro"] == pytest.approx(then["imu"]["gyro"], abs=0.005)
    assert now["attitude"] == pytest.approx(recorded["estimate"]["attitude"], abs=0.03)
    # Its spherical Earth puts it 0.3 m farther north than the site's frame does, and the bridge allows for that.
    assert now["position"][0] - sensors.craft["position"][0] == pytest.approx(0.29, abs=0.02)
    assert DEFAULT_FRAME.to_ned(*recorded["estimate"]["place"]) == pytest.approx(sensors.craft["position"], abs=0.1)


def test_px4_is_sent_the_readings_from_which_it_estimated_the_truth(recordings):
    recorded, sensors = exchange(recordings, "px4")
    writer, (fix_then, imu_then) = px4.Hil(sensors), parse(bytes.fromhex(recorded["sent"]))
    (imu,) = parse(writer.frames(recorded["step"]))  # a fix is 0.1 s on its way
    fix, _ = parse(writer.frames(recorded["step"] + 20))
    assert (imu.time_usec, imu.fields_updated, fix.fix_type, fix.eph) == (imu_then.time_usec, 0x1BFF, 6, 3)
    for names, tolerance in [("xacc yacc zacc abs_pressure", 0.1), ("xgyro ygyro zgyro xmag ymag zmag", 0.012)]:
        for name in names.split():
            assert getattr(imu, name) == pytest.approx(getattr(imu_then, name), abs=tolerance), name
    assert (fix.lat, fix.lon, fix.alt) == pytest.approx((fix_then.lat, fix_then.lon, fix_then.alt), abs=1)
    assert (fix.vn, fix.ve, fix.vd) == pytest.approx((300, -200, 0), abs=15)
    assert imu.abs_pressure == pytest.approx(944.5, abs=0.2)  # the standard atmosphere at 589 m
    assert DEFAULT_FRAME.to_ned(*recorded["estimate"]["place"]) == pytest.approx(sensors.craft["position"], abs=0.1)


@BOTH
def test_the_recorded_motor_outputs_carry_the_weight_at_that_lean(recordings, kind):
    recorded, _ = exchange(recordings, kind)
    packet = bytes.fromhex(recorded["motors"])
    if kind == "px4":
        shares = px4.read_motors(Decoder([px4.HilActuatorControls]).feed(packet)[-1])
    else:
        shares = ardupilot.read_motors(packet)[1]
    assert np.mean(shares) == pytest.approx(math.hypot(1, 0.45 * math.hypot(3, 2) / 9.81) / 2.7, rel=0.03)


@pytest.fixture
def stand_in(tmp_path, recordings):
    """Makes a binary that plays a recording back."""

    def make(kind, ending="never"):
        path = tmp_path / "build" / "bin" / kind
        (path.parents[1] / "etc/init.d-posix").mkdir(parents=True, exist_ok=True)
        (path.parents[1] / "etc/init.d-posix/rcS").touch()
        path.parent.mkdir(exist_ok=True)
        script = Path(__file__).with_name("stand_in.py").read_text()
        recording = path.with_name(f"{tmp_path.name}.json")  # its name marks the processes of this test
        recording.write_bytes((recordings / kind / "exchange.json").read_bytes())
        opening = f"import sys; sys.argv[1:1] = [__file__.rpartition('/')[0] + '/{recording.name}', '{ending}']"
        path.write_text(f"#!{Path(sys.executable).resolve()}\n# {SIGNATURES[kind]}\n{opening}\n{script}")
        path.chmod(0o755)
        return path

    return make


def processes_of(tmp_path):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] * (f"{tmp_path.name}.json".encode() in path.read_bytes())
        except OSError:
            continue
    return found


@ISOLATED
@BOTH
def test_it_boots_with_its_parameters_on_a_network_of_its_own_and_leaves_no_process(
    stand_in, recordings, tmp_path, kind
):
    (folder := tmp_path / "drone").mkdir()
    setup = Setup(identify(stand_in(kind)), 7, PAPER_CLASSES["high_res"], {"SOME_NAME": 0.5}, folder)
    sensors = exchange(recordings, kind)[1]
    with closing((px4.Px4Bridge if kind == "px4" else ardupilot.ArduPilotBridge)(setup, sensors)) as bridge:
        while not bridge.has_booted():
            bridge.send_sensors()
            bridge.receive_motors()
        assert bridge.version == {"arducopter": "ArduCopter 4.7.0-dev", "px4": "PX4 1.16.1"}[kind]
        assert sensors.craft["throttles"] == pytest.approx([0.375] * 4, abs=0.03)
        assert processes_of(tmp_path)
    seen = json.loads((folder / "seen.json").read_text())
    assert seen["interfaces"] == ["lo"] and not processes_of(tmp_path)
    if kind == "px4":
        assert seen["environment"]["PX4_PARAM_SOME_NAME"] == "0.5" and seen["arguments"][1:3] == ["-i", "6"]
    else:
        assert "SOME_NAME 0.5\n" in (folder / "defaults.parm").read_text() and "--sysid=7" in seen["arguments"]


@ISOLATED
@BOTH
@pytest.mark.parametrize("steps", [0, 200])
def test_a_crash_is_reported_with_its_last_output(stand_in, tmp_path, capsys, kind, steps):
    assert cli.main(["sitl", "--firmware", str(stand_in(kind, steps)), "--drones", "2"]) == 2
    assert "it ended (Segmentation fault). Its last output: the last words" in capsys.readouterr().err
    assert not processes_of(tmp_path)


@ISOLATED
def test_a_harness_that_is_killed_takes_its_firmware_along(stand_in, tmp_path):
    command = [sys.executable, "-m", "hacasdm_runtime", "sitl", "--drones", "1", "--firmware", stand_in("arducopter")]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(tmp_path)}) as harness:
        eventually(lambda: processes_of(tmp_path))
        harness.send_signal(signal.SIGKILL)
    eventually(lambda: not processes_of(tmp_path))


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (None, 0, "no such file"),
        (b"ArduCopter V4.6.2 --sim-address", 0o644, "not a program that you may run"),
        (b"\x7fELF something else", 0o755, "not a SITL build"),
        (b"ArduCopter V4.6.2, for a flight controller", 0o755, "not a SITL build"),
        (b"ArduPlane V4.6.2 --sim-address", 0o755, "that is ArduPlane"),
        (b"PX4 server not running", 0o755, "needs the `etc` folder"),
    ],
)
def test_a_wrong_binary_is_refused_without_being_run(tmp_path, capsys, content, mode, cause):
    if content:
        (tmp_path / "binary").write_bytes(content)
        (tmp_path / "binary").chmod(mode)
    assert cli.main(["sitl", "--firmware", str(tmp_path / "binary")]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--firmware", "{}"], "one of each"),
        (["--autopilot", "px4"], "is not what --firmware gives"),
        (["--connect", "udpin:127.0.0.1:1"], "cannot go with --connect"),
    ],
)
def test_flags_that_contradict_it_are_refused(stand_in, capsys, flags, cause):
    binary = str(stand_in("arducopter"))
    assert cli.main(["sitl", "--firmware", binary, *(flag.format(binary) for flag in flags)]) == 2
    assert cause in capsys.readouterr().err
