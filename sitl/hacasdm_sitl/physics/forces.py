"""The forces on each quadrotor, and the change of frame between the airframes and PyBullet.

PyBullet draws z upward, so its frame is north-west-up: half a turn about north, which flips two signs.
"""

import math
from typing import Any

import numpy as np

from hacasdm_runtime.geometry import GRAVITY
from hacasdm_runtime.jit import inlined, kernel
from hacasdm_sitl.physics.airframe import ARM_SHARE, ROTOR_LAG_S, THRUST_TO_WEIGHT, TWIST_SHARE
from hacasdm_sitl.physics.control import wanted_thrusts
from hacasdm_sitl.physics.response import DRAG_PER_S, limited

STATE_SIZE = 13  # PyBullet's position, quaternion (x, y, z, w), velocity and angular velocity
FLIP = (1.0, -1.0, -1.0)


@kernel
def read_states(airframes: np.ndarray, states: np.ndarray, dt: float) -> None:
    """Copy PyBullet's `states`, STATE_SIZE numbers for each body in turn, into the airframes as they were `dt` ago."""
    for index in range(len(airframes)):
        craft, state = airframes[index], states[STATE_SIZE * index : STATE_SIZE * (index + 1)]
        _set_axes(craft.axes, state[3], -state[4], -state[5], state[6])
        craft.yaw = math.atan2(craft.axes[0, 1], craft.axes[0, 0])
        north, east = (state[7] - craft.velocity[0]) / dt, (-state[8] - craft.velocity[1]) / dt
        down = (-state[9] - craft.velocity[2]) / dt - GRAVITY
        for axis in range(3):
            craft.position[axis] = FLIP[axis] * state[axis]
            craft.velocity[axis] = FLIP[axis] * state[7 + axis]
            along = craft.axes[axis]
            craft.rates[axis] = along[0] * state[10] - along[1] * state[11] - along[2] * state[12]
            craft.specific_force[axis] = along[0] * north + along[1] * east + along[2] * down


@kernel
def write_wrenches(airframes: np.ndarray, wind_north: float, wind_east: float, dt: float, out: np.ndarray) -> None:
    """Fly the control loops and rotors for `dt`. `out[N, 2, 3]` gets each force and torque in PyBullet's frame."""
    wind = complex(wind_north, wind_east)
    for index in range(len(airframes)):
        craft = airframes[index]
        lift, roll, pitch, yaw = _spin_rotors(craft, dt)
        drag = DRAG_PER_S * (wind - complex(craft.velocity[0], craft.velocity[1]))
        accel = drag - lift / craft.mass * complex(craft.axes[2, 0], craft.axes[2, 1])
        level = craft.mass * (limited(accel, craft.true_accel) if craft.true_accel else accel)
        out[index, 0, 0], out[index, 0, 1], out[index, 0, 2] = level.real, -level.imag, lift * craft.axes[2, 2]
        for axis in range(3):
            torque = roll * craft.axes[0, axis] + pitch * craft.axes[1, axis] + yaw * craft.axes[2, axis]
            out[index, 1, axis] = FLIP[axis] * torque


@inlined
def _spin_rotors(craft: Any, dt: float) -> tuple[float, float, float, float]:
    thrusts, share, most = craft.thrusts, craft.throttles, 0.25 * THRUST_TO_WEIGHT * craft.mass * GRAVITY
    if craft.has_firmware:
        wanted = most * share[0], most * share[1], most * share[2], most * share[3]
    else:
        wanted = wanted_thrusts(craft, dt)
    for rotor in range(4):
        thrusts[rotor] += (wanted[rotor] - thrusts[rotor]) * (1.0 - math.exp(-dt / ROTOR_LAG_S))
    front_right, rear_left, front_left, rear_right = thrusts[0], thrusts[1], thrusts[2], thrusts[3]
    return (
        front_right + rear_left + front_left + rear_right,
        ARM_SHARE * craft.radius * (rear_left + front_left - front_right - rear_right),
        ARM_SHARE * craft.radius * (front_right + front_left - rear_left - rear_right),
        TWIST_SHARE * craft.radius * (front_right + rear_left - front_left - rear_right),
    )


@inlined
def _set_axes(axes: np.ndarray, x: float, y: float, z: float, w: float) -> None:
    axes[0, 0], axes[0, 1], axes[0, 2] = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)
    axes[1, 0], axes[1, 1], axes[1, 2] = 2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)
    axes[2, 0], axes[2, 1], axes[2, 2] = 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)
