"""The messages that an autopilot can send about itself. A builder returns None while there is nothing to say."""

import math
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING

from hacasdm_runtime.agent.battery import resting_volts
from hacasdm_runtime.agent.firmware import PX4_VIBRATION_PER_RMS
from hacasdm_runtime.link.mavlink import Message, mav, message_type
from hacasdm_sitl.physics.sensors import AT_REST_MPS2, CELLS

if TYPE_CHECKING:
    from hacasdm_sitl.autopilot.base import Autopilot

Builder = Callable[["Autopilot"], Message | None]

UNKNOWN = 65535
_SENSORS = (
    mav.MAV_SYS_STATUS_SENSOR_3D_GYRO
    | mav.MAV_SYS_STATUS_SENSOR_3D_ACCEL
    | mav.MAV_SYS_STATUS_SENSOR_3D_MAG
    | mav.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE
    | mav.MAV_SYS_STATUS_SENSOR_BATTERY
)
_ARDUCOPTER_PER_RMS, _PX4_GYRO_PER_RMS = 0.94, 0.04  # what the firmwares report of the vibration that they are given
_LEVEL = struct.pack("<4f", *[math.nan] * 4)


def _heartbeat(pilot: "Autopilot") -> Message:
    return message_type("HEARTBEAT")(
        type=mav.MAV_TYPE_QUADROTOR,
        autopilot=pilot.KIND,
        base_mode=pilot.base_mode() | (mav.MAV_MODE_FLAG_SAFETY_ARMED if pilot.armed else 0),
        custom_mode=pilot.mode,
        system_status=pilot.system_status(),
        mavlink_version=3,
    )


def _attitude(pilot: "Autopilot") -> Message:
    state = pilot.estimator
    return message_type("ATTITUDE")(pilot.boot_ms, *state.roll_and_pitch(), state.yaw, *state.craft["rates"].tolist())


def _local_position(pilot: "Autopilot") -> Message | None:
    state = pilot.estimator
    if not pilot.has_solution:
        return None
    return message_type("LOCAL_POSITION_NED")(pilot.boot_ms, *state.local, *state.velocity)


def _global_position(pilot: "Autopilot") -> Message:
    state = pilot.estimator
    place = state.to_wire(state.position) if pilot.uptime_s >= pilot.BOOT.fix_s else (0, 0, 0)
    above_home = round(1000 * (pilot.home[2] - state.position[2]))
    speeds = [round(min(max(100 * speed, -32767), 32767)) for speed in state.velocity]
    heading = round(100 * math.degrees(state.yaw)) % 36000
    return message_type("GLOBAL_POSITION_INT")(pilot.boot_ms, *place, above_home, *speeds, heading)


def _gps(pilot: "Autopilot") -> Message:
    state, kind = pilot.estimator, message_type("GPS_RAW_INT")
    if not pilot.has_fix:
        return kind(time_usec=1000 * pilot.boot_ms, fix_type=mav.GPS_FIX_TYPE_NO_FIX, eph=UNKNOWN, epv=UNKNOWN)
    accuracy_mm = round(1000 * state.gnss.accuracy_m)
    return kind(
        1000 * pilot.boot_ms,
        *state.to_wire(state.position),
        eph=121,
        epv=200,
        vel=min(round(100 * math.hypot(*state.velocity[:2])), UNKNOWN),
        cog=UNKNOWN,
        fix_type=mav.GPS_FIX_TYPE_RTK_FIXED,
        satellites_visible=10,
        h_acc=accuracy_mm,
        v_acc=accuracy_mm,
    )


def _power(pilot: "Autopilot") -> tuple[int, int, int]:
    """Millivolts, centiamperes and per cent of a three-cell pack."""
    millivolts = round(1000 * CELLS * resting_volts(pilot.charge))
    return millivolts, 0 if pilot.navigator.landed else 900, round(100 * pilot.reported_charge)


def _system_status(pilot: "Autopilot") -> Message:
    present = _SENSORS | mav.MAV_SYS_STATUS_SENSOR_GPS | mav.MAV_SYS_STATUS_PREARM_CHECK
    healthy = _SENSORS | (mav.MAV_SYS_STATUS_SENSOR_GPS if pilot.has_fix else 0)
    healthy |= 0 if pilot.failed_checks() else mav.MAV_SYS_STATUS_PREARM_CHECK
    if pilot.KIND == mav.MAV_AUTOPILOT_PX4:  # it sets its pre-arm bit in the health field alone
        present = present & ~mav.MAV_SYS_STATUS_PREARM_CHECK | mav.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
        healthy |= mav.MAV_SYS_STATUS_SENSOR_RC_RECEIVER if pilot.piloted else 0
    voltage, current, remaining = _power(pilot)
    return message_type("SYS_STATUS")(
        present, present, healthy, voltage_battery=voltage, current_battery=current, battery_remaining=remaining
    )


def _battery(pilot: "Autopilot") -> Message:
    voltage, current, remaining = _power(pilot)
    return message_type("BATTERY_STATUS")(
        current_consumed=-1,
        energy_consumed=-1,
        temperature=32767,
        voltages=struct.pack("<10H", voltage, *[UNKNOWN] * 9),
        current_battery=current,
        battery_remaining=remaining,
    )


def _extended_state(pilot: "Autopilot") -> Message:
    return message_type("EXTENDED_SYS_STATE")(mav.MAV_VTOL_STATE_MC, pilot.landed_state())


def _hud(pilot: "Autopilot") -> Message:
    state = pilot.estimator
    speed = math.hypot(*state.velocity[:2])
    altitude = state.frame.altitude_m - state.position[2]
    heading = round(math.degrees(state.yaw)) % 360
    return message_type("VFR_HUD")(
        speed, speed, altitude, -state.velocity[2], heading, 37 * (not pilot.navigator.landed)
    )


def _vibration(pilot: "Autopilot") -> Message:
    """ArduCopter gives each accelerometer's RMS. PX4 gives its own measures, of the gyros and of the accelerometers."""
    sensors = pilot.estimator.sensors
    rms_mps2 = sensors.vibration_mps2 if pilot.armed else AT_REST_MPS2
    px4 = 0.0, _PX4_GYRO_PER_RMS * rms_mps2, PX4_VIBRATION_PER_RMS * rms_mps2
    levels = px4 if pilot.KIND == mav.MAV_AUTOPILOT_PX4 else (_ARDUCOPTER_PER_RMS * rms_mps2,) * 3
    return message_type("VIBRATION")(1000 * pilot.boot_ms, *levels)


def _home(pilot: "Autopilot") -> Message | None:
    state = pilot.estimator
    if not pilot.has_origin:
        return None
    return message_type("HOME_POSITION")(*state.to_wire(pilot.home), *state.to_local(pilot.home), q=_LEVEL)


def _origin(pilot: "Autopilot") -> Message | None:
    state = pilot.estimator
    if not pilot.has_origin:
        return None
    return message_type("GPS_GLOBAL_ORIGIN")(*state.to_wire(state.origin), 1000 * pilot.boot_ms)


def _version(pilot: "Autopilot") -> Message:
    capabilities = (
        mav.MAV_PROTOCOL_CAPABILITY_MAVLINK2
        | mav.MAV_PROTOCOL_CAPABILITY_COMMAND_INT
        | mav.MAV_PROTOCOL_CAPABILITY_MISSION_INT
        | mav.MAV_PROTOCOL_CAPABILITY_SET_POSITION_TARGET_LOCAL_NED
    )
    major, minor = pilot.VERSION
    return message_type("AUTOPILOT_VERSION")(
        capabilities, uid=pilot.system_id, flight_sw_version=major << 24 | minor << 16
    )


def _target(pilot: "Autopilot") -> Message | None:
    if not pilot.takes_setpoints:
        return None
    return message_type("POSITION_TARGET_LOCAL_NED")(
        pilot.boot_ms,
        *(0.0, 0.0, 0.0),
        *pilot.navigator.demand.velocity,
        *pilot.navigator.demand.accel,
        type_mask=3079,
        coordinate_frame=mav.MAV_FRAME_LOCAL_NED,
    )


def estimator_flags(pilot: "Autopilot") -> int:
    """The flags that EKF_STATUS_REPORT and ESTIMATOR_STATUS have in common."""
    if pilot.uptime_s < pilot.BOOT.attitude_s:
        return 0
    flags = mav.EKF_ATTITUDE | mav.EKF_VELOCITY_HORIZ | mav.EKF_VELOCITY_VERT | mav.EKF_POS_VERT_ABS
    if not pilot.has_position:
        return flags | mav.EKF_CONST_POS_MODE
    known = mav.EKF_POS_HORIZ_REL | mav.EKF_POS_HORIZ_ABS | mav.EKF_PRED_POS_HORIZ_REL | mav.EKF_PRED_POS_HORIZ_ABS
    return flags | known


COMMON: dict[str, Builder] = {
    "ATTITUDE": _attitude,
    "AUTOPILOT_VERSION": _version,
    "BATTERY_STATUS": _battery,
    "EXTENDED_SYS_STATE": _extended_state,
    "GLOBAL_POSITION_INT": _global_position,
    "GPS_GLOBAL_ORIGIN": _origin,
    "GPS_RAW_INT": _gps,
    "HEARTBEAT": _heartbeat,
    "HOME_POSITION": _home,
    "LOCAL_POSITION_NED": _local_position,
    "POSITION_TARGET_LOCAL_NED": _target,
    "SYSTEM_TIME": lambda pilot: message_type("SYSTEM_TIME")(time_boot_ms=pilot.boot_ms),
    "SYS_STATUS": _system_status,
    "TIMESYNC": lambda pilot: message_type("TIMESYNC")(tc1=0, ts1=1_000_000 * pilot.boot_ms),
    "VFR_HUD": _hud,
    "VIBRATION": _vibration,
}


def _ekf_report(pilot: "Autopilot") -> Message:
    """Its variances stay low even without satellites, as the firmware's do: only the flags tell."""
    flags = estimator_flags(pilot) or mav.EKF_UNINITIALIZED
    return message_type("EKF_STATUS_REPORT")(0.01, 0.01, 0.01, 0.03, flags=flags)


def _estimator_status(pilot: "Autopilot") -> Message:
    accuracy_m = pilot.estimator.gnss.accuracy_m + 0.1 * (pilot.estimator.unaided_s or 0.0) ** 2
    return message_type("ESTIMATOR_STATUS")(
        1000 * pilot.boot_ms,
        *(0.05, 0.05, 0.05, 0.05),
        pos_horiz_accuracy=accuracy_m,
        pos_vert_accuracy=pilot.estimator.gnss.accuracy_m,
        flags=estimator_flags(pilot),
    )


def _odometry(pilot: "Autopilot") -> Message | None:
    state = pilot.estimator
    if not pilot.has_solution:
        return None
    return message_type("ODOMETRY")(
        1000 * pilot.boot_ms,
        *state.local,
        _quaternion(*state.roll_and_pitch(), state.yaw),
        *state.velocity,
        *state.craft["rates"].tolist(),
        frame_id=mav.MAV_FRAME_LOCAL_NED,
        child_frame_id=mav.MAV_FRAME_LOCAL_NED,
        reset_counter=state.resets % 256,
    )


def _quaternion(roll: float, pitch: float, yaw: float) -> bytes:
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(angle / 2), math.sin(angle / 2)) for angle in (roll, pitch, yaw))
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    return struct.pack("<4f", w, x, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy)


ARDUCOPTER: dict[str, Builder] = {**COMMON, "EKF_STATUS_REPORT": _ekf_report}
PX4: dict[str, Builder] = {**COMMON, "ESTIMATOR_STATUS": _estimator_status, "ODOMETRY": _odometry}
