"""One quadrotor as a record that the kernels, the rigid-body engine and the emulated autopilot share.

Vectors are north-east-down; the body's axes are forward-right-down.
"""

import math

import numpy as np

from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_sitl.physics.response import LOOPS

THRUST_TO_WEIGHT = 2.7
ROTOR_LAG_S = 0.025
ARM_SHARE = 0.5  # of the radius: each rotor's lever about the roll axis and about the pitch axis
TWIST_SHARE = 0.12  # of the radius: a rotor's torque for each newton of its thrust
INERTIA_SHARES = (0.12, 0.12, 0.22)  # of the mass times the radius squared
HALF_HEIGHT_SHARE = 0.25  # of the radius: the hull is the flat cylinder of this height inside the drone's sphere

AIRFRAME = np.dtype(
    [
        # What it is.
        ("mass", "f8"),  # kg
        ("radius", "f8"),  # m
        ("inertia", "f8", 3),  # kg m², about the body's axes
        ("true_accel", "f8"),  # m/s²: unless 0, it changes speed no faster, whatever its autopilot's parameters say
        # What is true of it.
        ("position", "f8", 3),
        ("velocity", "f8", 3),
        ("axes", "f8", (3, 3)),  # rows: where forward, right and down point
        ("rates", "f8", 3),  # rad/s about the body's axes
        ("yaw", "f8"),
        ("thrusts", "f8", 4),  # N: front right, rear left, front left, rear right
        ("specific_force", "f8", 3),  # m/s² along the body's axes, as an accelerometer feels it
        # Real firmware sets its rotors itself.
        ("has_firmware", "?"),
        ("throttles", "f8", 4),  # each rotor's share of its full thrust
        # An emulated autopilot has these loops set them.
        ("powered", "?"),  # False: the rotors stand still or idle
        ("stabilised", "?"),  # False: there is no position estimate, so it stays level and drifts
        ("position_error", "f8", 3),  # the estimate less the truth
        ("velocity_error", "f8", 3),
        ("level", LOOPS),
        ("vertical", LOOPS),
        ("yaw_rate_limit", "f8"),
        ("asked_yaw_rate", "f8"),
        ("yaw_target", "f8"),
        ("yaw_rate_target", "f8"),
    ],
    align=True,
)


def make_airframes(vehicles: list[VehicleClass]) -> np.ndarray:
    """An AIRFRAME for each vehicle, with its rotors still."""
    airframes = np.zeros(len(vehicles), AIRFRAME)
    for airframe, vehicle in zip(airframes, vehicles, strict=True):
        airframe["mass"], airframe["radius"] = vehicle.mass_kg, vehicle.radius_m
        airframe["inertia"] = vehicle.mass_kg * vehicle.radius_m**2 * np.array(INERTIA_SHARES)
    return airframes


def roll_and_pitch(craft: np.void) -> tuple[float, float]:
    """In radians."""
    forward, right, down = craft["axes"][:, 2].tolist()
    return math.atan2(right, down), -math.asin(min(max(forward, -1.0), 1.0))
