"""Both simulators against recordings of ArduCopter 4.7 and PX4 1.16."""

import math

import numpy as np
import pytest
from ground_station import VELOCITY, WITH_ACCELERATION, hovering

from hacasdm_runtime.agent.firmware import KINDS
from hacasdm_runtime.agent.parameters import quantities, stock_values
from hacasdm_sitl.batch.motion import fly_substep
from hacasdm_sitl.batch.state import BODY, WORLD
from hacasdm_sitl.physics.response import LAG_S
from hacasdm_sitl.physics.tuning import tune_point_mass

RECORDINGS = [
    *(f"{name}-default" for name in ("ramp-feedforward", "sine", "sine-feedforward", "step-sideways")),
    *(f"{name}-raised" for name in ("ramp", "ramp-feedforward", "sine")),
    *(f"step-{name}-{limits}" for name in ("0-to-3", "3-to-0") for limits in ("default", "raised")),
]


def recording(recordings, name):
    return np.loadtxt(recordings / "arducopter" / f"{name}.csv", delimiter=",", skiprows=1)


def setpoint(name, rows, time_s):
    """What was sent at `time_s`, a multiple of 0.1 s. The sine is 1.5 m/s over 5 s; the ramp 2 m/s² up to 3 m/s."""
    velocity = [np.interp(time_s + 0.05, rows[:, 0], rows[:, column]) for column in (1, 2)]
    if "feedforward" not in name:
        return velocity, 0.0
    return velocity, 0.3 * math.tau * math.cos(0.2 * math.tau * time_s) if "sine" in name else 2.0 * (time_s < 1.45)


def rms_error(rows, flown, dt):
    """`flown` begins at `dt`, and is compared with the recording's last columns."""
    after, flown = rows[rows[:, 0] > 0], np.array(flown)
    times = dt * np.arange(1, len(flown) + 1)
    ours = np.column_stack([np.interp(after[:, 0], times, column) for column in flown.T])
    return np.sqrt(np.mean(np.sum((ours - after[:, -flown.shape[1] :]) ** 2, axis=1)))


@pytest.mark.parametrize("vehicle_class", ["high_res", "low_res"])
@pytest.mark.parametrize("name", RECORDINGS)
def test_the_rigid_body_follows_the_recording_over_mavlink(recordings, name, vehicle_class):
    rows, station = recording(recordings, name), hovering("ardupilot", vehicle_class)
    if "raised" in name:
        station.set("WPNAV_ACCEL", 500)
        station.set("PSC_JERK_XY", 20)
    station.fly(7, (*rows[0, 1:3], 0))
    flown = []
    for tick in range(round(10 * rows[-1, 0])):
        velocity, accel = setpoint(name, rows, tick / 10)
        station.steer((*velocity, 0), (accel, 0, 0), mask=WITH_ACCELERATION if "feedforward" in name else VELOCITY)
        for _ in range(5):
            station.run(0.02)
            flown.append(station.drone.craft["velocity"][:2].copy())
    assert rms_error(rows, flown, 0.02) < 0.15


def test_the_rigid_body_follows_the_recorded_yaw_step(recordings):
    station, flown = hovering("ardupilot"), []
    for _ in range(200):
        station.fly(0.02, (0, 0, 0), yaw_rate=0.5)
        flown.append([station.drone.craft["rates"][2]])
    assert rms_error(recording(recordings, "step-yaw-rate-default"), flown, 0.02) < 0.025


def point_mass(kind, parameters, setpoints):
    """North, east and their velocities after each 0.05 s, on rows of position, velocity and acceleration."""
    world, body, table, flown = np.zeros(1, WORLD)[0], np.zeros(1, BODY)[0], KINDS[kind].parameters, []
    tune_point_mass(body, kind, quantities(table, stock_values(table) | parameters), LAG_S)
    for setpoint in setpoints:
        for age_s in (0.0, 0.05):
            fly_substep(world, body, np.insert(setpoint, [2, 4, 6, 6], 0.0), age_s)
            flown.append([*body["position"][:2], *body["velocity"][:2]])
    return np.array(flown)


def rigid_body(kind, parameters, setpoints):
    """The same, over MAVLink."""
    station, flown = hovering(kind), []
    for name, value in parameters.items():
        station.set(name, value)
    north, east, down = station.drone.autopilot.estimator.local
    for n, e, vn, ve, an, ae in setpoints:
        mask = WITH_ACCELERATION if math.isnan(n) else 1024
        station.steer((vn, ve, 0), (an, ae, 0), mask=mask, position=(north + n, east + e, down))
        for _ in range(2):
            station.drone.advance(0.05)
            flown.append([*station.position[:2], *station.drone.craft["velocity"][:2]])
    return np.array(flown)


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_point_mass_follows_the_recording(recordings, name):
    rows = recording(recordings, name)
    sent = [setpoint(name, rows, tick / 10) for tick in range(round(10 * rows[-1, 0]))]
    setpoints = [(math.nan, math.nan, *velocity, accel, 0.0) for velocity, accel in [(rows[0, 1:3], 0.0)] * 100 + sent]
    flown = point_mass("ardupilot", {"WPNAV_ACCEL": 500, "PSC_JERK_XY": 20} if "raised" in name else {}, setpoints)
    assert rms_error(rows, flown[200:, 2:], 0.05) < 0.15


RAISED = {"WPNAV_ACCEL": 400, "PSC_JERK_XY": 20}
WEAVES = {
    "arducopter/weave-jerk7": ("ardupilot", RAISED),
    "arducopter/weave-jerk7-position": ("ardupilot", RAISED),
    "arducopter/weave-jerk14": ("ardupilot", RAISED),
    "px4/weave-advised": ("px4", {"MPC_XY_VEL_P_ACC": 2.2, "MPC_XY_VEL_I_ACC": 2.0}),
    "px4/weave-stock": ("px4", {}),
}


@pytest.mark.parametrize("model", [point_mass, rigid_body])
@pytest.mark.parametrize("name", WEAVES)
def test_hard_manoeuvres_are_flown_as_the_firmware_flew_them(recordings, name, model):
    rows = np.loadtxt(recordings / f"{name}.csv", delimiter=",", skiprows=1)
    setpoints = rows[:, 1:7].copy()
    if name.endswith(("jerk7", "jerk14")):
        setpoints[:, :2] = math.nan
    # ArduCopter's were recorded on its own airframe model. A vehicle that flew its setpoints would be 0.2 and 0.36 off.
    most_mps = 0.08 if name.startswith("px4") else 0.2 if name.endswith("jerk14") else 0.16
    assert rms_error(rows, model(*WEAVES[name], setpoints)[:, 2:], 0.05) < most_mps
