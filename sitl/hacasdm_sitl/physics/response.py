"""How ArduCopter answers velocity setpoints in GUIDED, fitted to recordings of version 4.7.

The autopilot turns the setpoint into a reference limited in acceleration and jerk (`shape`), and the airframe follows
that reference. `track` is the cheap stand-in for the airframe; the rigid-body simulator flies the same reference.
"""

import math

from hacasdm_runtime.jit import inlined

LAG_S = 0.18  # from the lean that is asked for to the lean that is flown
VELOCITY_GAIN = 1.5  # 1/s
TRIM_GAIN = 3.0  # 1/s²: the autopilot's position loop and integrator, as one
DRAG_PER_S = 0.45  # the acceleration that 1 m/s of airspeed gives
STOCK_ACCEL_MPS2 = 2.5
STOCK_JERK_MPS3 = 5.0


@inlined
def shape(
    north: float,
    east: float,
    accel_north: float,
    accel_east: float,
    asked_north: float,
    asked_east: float,
    asked_accel_north: float,
    asked_accel_east: float,
    accel_limit: float,
    jerk_limit: float,
    dt: float,
) -> tuple[float, float, float, float]:
    """Advance the reference velocity and acceleration by `dt` toward the setpoint, and return them in that order.

    Between setpoints the autopilot lets the asked velocity run on at the asked acceleration, so pass it as
    `velocity + acceleration * age`. The asked acceleration is added after `accel_limit` applies.
    """
    error_north, error_east = asked_north - north, asked_east - east
    error = math.sqrt(error_north * error_north + error_east * error_east) + 1e-9
    gain = jerk_limit / accel_limit
    linear_zone = accel_limit / gain
    closing = gain * error if error < linear_zone else math.sqrt(2.0 * jerk_limit * (error - 0.5 * linear_zone))
    scale = min(closing, accel_limit) / error
    change_north = error_north * scale + asked_accel_north - accel_north
    change_east = error_east * scale + asked_accel_east - accel_east
    change = math.sqrt(change_north * change_north + change_east * change_east) + 1e-9
    share = min(1.0, jerk_limit * dt / change)
    return (
        north + (accel_north + 0.5 * share * change_north) * dt,
        east + (accel_east + 0.5 * share * change_east) * dt,
        accel_north + share * change_north,
        accel_east + share * change_east,
    )


@inlined
def track(
    velocity: float,
    lean: float,
    trim: float,
    reference: float,
    reference_accel: float,
    disturbance: float,
    lag_s: float,
    dt: float,
) -> tuple[float, float, float]:
    """Advance one axis of a point mass that follows the reference; return its velocity, lean and trim.

    `lean` is the acceleration that the tilted thrust gives, and `trim` the part of it that the autopilot has learned to
    hold against `disturbance` (m/s², for wind: `DRAG_PER_S * (wind - velocity)`). Good for `dt` up to 0.05 s.
    """
    error = reference - velocity - lean * dt - disturbance * dt
    wanted = reference_accel + VELOCITY_GAIN * error + trim
    new_lean = lean + (wanted - lean) * dt / (lag_s + 0.5 * dt)
    return velocity + (0.5 * (lean + new_lean) + disturbance) * dt, new_lean, trim + TRIM_GAIN * error * dt
