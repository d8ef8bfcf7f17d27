"""One quadrotor as a record that the kernels, the rigid-body engine and the emulated autopilot share.

Vectors are north-east-down; the body's axes are forward-right-down.
"""

import numpy as np

from hacasdm_runtime.config.fleet import VehicleClass

GRAVITY = 9.80665
THRUST_TO_WEIGHT = 2.7
ROTOR_LAG_S = 0.025
ARM_SHARE = 0.5  # of the radius: each rotor's lever about the roll axis and about the pitch axis
TWIST_SHARE = 0.12  # of the radius: a rotor's torque for each newton of its thrust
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
        # How its autopilot is set up.
        ("shaped", "?"),  # ArduCopter shapes setpoints into a reference; PX4 flies them as they come
        ("accel_limit", "f8"),
        ("jerk_limit", "f8"),
        ("climb_accel_limit", "f8"),
        ("yaw_rate_limit", "f8"),
        ("tilt_limit", "f8"),  # the tangent of the steepest lean
        ("velocity_gain", "f8"),  # 1/s
        ("position_gain", "f8"),  # 1/s², on the integral of the velocity's error
        ("trim_gain", "f8"),  # 1/s³, on the integral of that
        # What its autopilot asks of it.
        ("powered", "?"),  # False: the rotors stand still or idle
        ("stabilised", "?"),  # False: there is no position estimate, so it stays level and drifts
        ("velocity_error", "f8", 3),  # the estimate less the truth
        ("asked_velocity", "f8", 3),
        ("asked_accel", "f8", 3),
        ("asked_yaw_rate", "f8"),
        # What its control loops remember.
        ("reference", "f8", 3),
        ("reference_accel", "f8", 3),
        ("behind", "f8", 3),  # m behind the reference
        ("trim", "f8", 3),  # m/s²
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
        airframe["inertia"] = vehicle.mass_kg * vehicle.radius_m**2 * np.array([0.12, 0.12, 0.22])
    return airframes
