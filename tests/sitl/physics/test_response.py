"""Both simulators against recordings of ArduCopter 4.7."""

import math

import numpy as np
import pytest
from ground_station import VELOCITY, WITH_ACCELERATION, hovering

from hacasdm_sitl.physics import response

RECORDINGS = [
    *(f"{name}-default" for name in ("ramp-feedforward", "sine", "sine-feedforward", "step-sideways")),
    *(f"{name}-raised" for name in ("ramp", "ramp-feedforward", "sine")),
    *(f"step-{name}-{limits}" for name in ("0-to-3", "3-to-0") for limits in ("default", "raised")),
]


def recording(samples, name):
    return np.loadtxt(samples / "responses" / f"{name}.csv", delimiter=",", skiprows=1)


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
def test_the_rigid_body_follows_the_recording_over_mavlink(samples, name, vehicle_class):
    rows, station = recording(samples, name), hovering("ardupilot", vehicle_class)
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


def test_the_rigid_body_follows_the_recorded_yaw_step(samples):
    station, flown = hovering("ardupilot"), []
    for _ in range(200):
        station.fly(0.02, (0, 0, 0), yaw_rate=0.5)
        flown.append([station.drone.craft["rates"][2]])
    assert rms_error(recording(samples, "step-yaw-rate-default"), flown, 0.02) < 0.025


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_point_mass_follows_the_recording(samples, name):
    rows, dt, flown = recording(samples, name), 0.05, []
    limits = (5.0, 20.0) if "raised" in name else (response.STOCK_ACCEL_MPS2, response.STOCK_JERK_MPS3)
    reference = (*rows[0, 1:3], 0.0, 0.0)
    axes = [(speed, response.DRAG_PER_S * speed, response.DRAG_PER_S * speed) for speed in rows[0, 1:3]]
    for step in range(round(rows[-1, 0] / dt)):
        (north, east), accel = setpoint(name, rows, step // 2 / 10)
        reference = response.shape(*reference, north + accel * dt * (step % 2), east, accel, 0.0, *limits, dt)
        axes = [
            response.track(*axis, *reference[k::2], -response.DRAG_PER_S * axis[0], response.LAG_S, dt)
            for k, axis in enumerate(axes)
        ]
        flown.append([axis[0] for axis in axes])
    assert rms_error(rows, flown, dt) < 0.15
