"""An emulated autopilot's control loops: from the setpoint to the thrust of four rotors.

Each function takes one `airframe.AIRFRAME` record. `response` has the position loops, and these the attitude loops.
"""

import math
from typing import Any

from hacasdm_runtime.geometry import GRAVITY
from hacasdm_runtime.jit import inlined, kernel
from hacasdm_sitl.physics.airframe import ARM_SHARE, THRUST_TO_WEIGHT, TWIST_SHARE
from hacasdm_sitl.physics.response import TILT_RATE_GAIN, run_loops, settle

YAW_SMOOTHING_S = 0.15
YAW_GAIN = 4.5  # 1/s
YAW_RATE_GAIN = 5.0  # 1/s


@kernel
def wanted_thrusts(craft: Any, dt: float) -> tuple[float, float, float, float]:
    """Run every loop for `dt`, and return what each rotor should give, in newtons."""
    level, vertical = craft.level, craft.vertical
    place = complex(craft.position[0] + craft.position_error[0], craft.position[1] + craft.position_error[1])
    velocity = complex(craft.velocity[0] + craft.velocity_error[0], craft.velocity[1] + craft.velocity_error[1])
    down = complex(craft.position[2] + craft.position_error[2])
    if not craft.powered:
        settle(level, place, 0j, 0j)
        settle(vertical, down, 0j, 0j)
        craft.yaw_target, craft.yaw_rate_target = craft.yaw, 0.0
        return 0.0, 0.0, 0.0, 0.0
    if craft.stabilised:
        run_loops(level, place, velocity, dt)
    else:
        settle(level, place, velocity, 0j)
    run_loops(vertical, down, complex(craft.velocity[2] + craft.velocity_error[2]), dt)
    roll, pitch = _tilt_torques(craft)
    lift = craft.mass * (GRAVITY - vertical.lean.real) / max(craft.axes[2, 2], 0.5)
    return _mix(craft, lift, roll, pitch, _yaw_torque(craft, dt))


@inlined
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def _tilt_torques(craft: Any) -> tuple[float, float]:
    """The torques that swing the rotors' axis toward the lean that the position loops ask for."""
    level = craft.level
    size = math.sqrt(level.lean.real**2 + level.lean.imag**2 + GRAVITY**2)
    swing, up = (level.tilt_gain * level.lean + level.lean_rate) / size, level.tilt_gain * GRAVITY / size
    forward = craft.axes[0, 0] * swing.real + craft.axes[0, 1] * swing.imag - craft.axes[0, 2] * up
    right = craft.axes[1, 0] * swing.real + craft.axes[1, 1] * swing.imag - craft.axes[1, 2] * up
    return (
        craft.inertia[0] * TILT_RATE_GAIN * (right - craft.rates[0]),
        craft.inertia[1] * TILT_RATE_GAIN * (-forward - craft.rates[1]),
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
