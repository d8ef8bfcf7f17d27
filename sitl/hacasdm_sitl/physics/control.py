"""An autopilot's control loops: from the asked velocity to the thrust of four rotors.

Each function takes one `airframe.AIRFRAME` record. The gains are fitted to recordings of ArduCopter.
"""

import math
from typing import Any

from hacasdm_runtime.jit import inlined, kernel
from hacasdm_sitl.physics.airframe import ARM_SHARE, GRAVITY, THRUST_TO_WEIGHT, TWIST_SHARE
from hacasdm_sitl.physics.response import shape

CLIMB_GAIN = 5.0  # 1/s
HEIGHT_GAIN = 5.0  # 1/s²
CLIMB_JERK_LIMIT = 5.0  # m/s³
TILT_GAIN = 6.5  # 1/s
TILT_RATE_GAIN = 24.0  # 1/s
YAW_SMOOTHING_S = 0.15
YAW_GAIN = 4.5  # 1/s
YAW_RATE_GAIN = 5.0  # 1/s
MOST_PUSH_MPS2 = (6.0, 6.0, 2.5)  # no integral winds up further, as against a tree or the ground


@kernel
def wanted_thrusts(craft: Any, dt: float) -> tuple[float, float, float, float]:
    """Run every loop for `dt`, and return what each rotor should give, in newtons."""
    if not craft.powered:
        _rest(craft)
        return 0.0, 0.0, 0.0, 0.0
    was_north, was_east = craft.reference[0], craft.reference[1]
    _advance_reference(craft, dt)
    if craft.true_accel > 0:
        _hold_back(craft, was_north, was_east, dt)
    north = _acceleration(craft, 0, craft.velocity_gain, craft.position_gain, craft.trim_gain, dt)
    east = _acceleration(craft, 1, craft.velocity_gain, craft.position_gain, craft.trim_gain, dt)
    up = max(GRAVITY - _acceleration(craft, 2, CLIMB_GAIN, HEIGHT_GAIN, 0.0, dt), 0.2 * GRAVITY)
    share = min(1.0, craft.tilt_limit * up / (math.hypot(north, east) + 1e-9)) if craft.stabilised else 0.0
    roll, pitch = _tilt_torques(craft, north * share, east * share, up)
    lift = craft.mass * up / max(craft.axes[2, 2], 0.5)
    return _mix(craft, lift, roll, pitch, _yaw_torque(craft, dt))


@inlined
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def _rest(craft: Any) -> None:
    for axis in range(3):
        craft.reference[axis] = craft.reference_accel[axis] = craft.behind[axis] = craft.trim[axis] = 0.0
    craft.yaw_target, craft.yaw_rate_target = craft.yaw, 0.0


@inlined
def _advance_reference(craft: Any, dt: float) -> None:
    velocity, accel = craft.reference, craft.reference_accel
    asked, asked_accel = craft.asked_velocity, craft.asked_accel
    if not craft.shaped:
        for axis in range(3):
            velocity[axis], accel[axis] = asked[axis], asked_accel[axis]
        return
    setpoint = (asked[0], asked[1], asked_accel[0], asked_accel[1], craft.accel_limit, craft.jerk_limit, dt)
    velocity[0], velocity[1], accel[0], accel[1] = shape(velocity[0], velocity[1], accel[0], accel[1], *setpoint)
    setpoint = (asked[2], 0.0, asked_accel[2], 0.0, craft.climb_accel_limit, CLIMB_JERK_LIMIT, dt)
    velocity[2], _, accel[2], _ = shape(velocity[2], 0.0, accel[2], 0.0, *setpoint)
    for axis in range(3):
        asked[axis] += asked_accel[axis] * dt


@inlined
def _hold_back(craft: Any, was_north: float, was_east: float, dt: float) -> None:
    """Keep the horizontal reference to the airframe's true acceleration."""
    velocity, accel = craft.reference, craft.reference_accel
    north, east = (velocity[0] - was_north) / dt, (velocity[1] - was_east) / dt
    share = min(1.0, craft.true_accel / (math.hypot(north, east) + 1e-9))
    velocity[0], velocity[1] = was_north + share * north * dt, was_east + share * east * dt
    if share < 1.0 or math.hypot(accel[0], accel[1]) > craft.true_accel:
        accel[0], accel[1] = share * north, share * east


@inlined
def _acceleration(craft: Any, axis: int, gain: float, position_gain: float, trim_gain: float, dt: float) -> float:
    error = craft.reference[axis] - craft.velocity[axis] - craft.velocity_error[axis]
    craft.behind[axis] = _clip(craft.behind[axis] + error * dt, MOST_PUSH_MPS2[axis] / position_gain)
    craft.trim[axis] = _clip(craft.trim[axis] + trim_gain * craft.behind[axis] * dt, MOST_PUSH_MPS2[axis])
    return craft.reference_accel[axis] + gain * error + position_gain * craft.behind[axis] + craft.trim[axis]


@inlined
def _tilt_torques(craft: Any, north: float, east: float, up: float) -> tuple[float, float]:
    """The torques that swing the rotors' axis toward the wanted acceleration."""
    size = math.sqrt(north * north + east * east + up * up)
    forward = (craft.axes[0, 0] * north + craft.axes[0, 1] * east - craft.axes[0, 2] * up) / size
    right = (craft.axes[1, 0] * north + craft.axes[1, 1] * east - craft.axes[1, 2] * up) / size
    return (
        craft.inertia[0] * TILT_RATE_GAIN * (TILT_GAIN * right - craft.rates[0]),
        craft.inertia[1] * TILT_RATE_GAIN * (-TILT_GAIN * forward - craft.rates[1]),
    )


@inlined
def _yaw_torque(craft: Any, dt: float) -> float:
    asked = _clip(craft.asked_yaw_rate, craft.yaw_rate_limit)
    craft.yaw_rate_target += (asked - craft.yaw_rate_target) * dt / YAW_SMOOTHING_S
    error = craft.yaw_target + craft.yaw_rate_target * dt - craft.yaw
    error = _clip(math.atan2(math.sin(error), math.cos(error)), 0.8)
    craft.yaw_target = craft.yaw + error
    return craft.inertia[2] * YAW_RATE_GAIN * (craft.yaw_rate_target + YAW_GAIN * error - craft.rates[2])


@inlined
def _mix(craft: Any, lift: float, roll: float, pitch: float, yaw: float) -> tuple[float, float, float, float]:
    """Share lift and torques among the rotors of an X. Yaw gives way first."""
    most = 0.25 * THRUST_TO_WEIGHT * craft.mass * GRAVITY
    each = min(0.25 * lift, 0.9 * most)
    roll *= 0.25 / (ARM_SHARE * craft.radius)
    pitch *= 0.25 / (ARM_SHARE * craft.radius)
    yaw = _clip(0.25 * yaw / (TWIST_SHARE * craft.radius), max(0.0, min(each, most - each) - abs(roll) - abs(pitch)))
    return (
        min(max(each - roll + pitch + yaw, 0.0), most),
        min(max(each + roll - pitch + yaw, 0.0), most),
        min(max(each + roll + pitch - yaw, 0.0), most),
        min(max(each - roll - pitch - yaw, 0.0), most),
    )
