"""ArduCopter 4.7, as a companion computer meets it."""

import math
from collections.abc import Mapping
from enum import IntEnum

from hacasdm_runtime.agent.estimates import plus
from hacasdm_runtime.agent.parameters import ARDUCOPTER_PARAMETERS, WIDEST_GATE, quantities
from hacasdm_runtime.link.mavlink import Message, mav
from hacasdm_sitl.autopilot import telemetry
from hacasdm_sitl.autopilot.base import ACCEPTED, FAILED, FORCE, Autopilot, Boot, Task
from hacasdm_sitl.autopilot.estimator import Estimator, Vector
from hacasdm_sitl.autopilot.navigator import FREE, NAN, STILL, Demand, Speeds, turned
from hacasdm_sitl.autopilot.parameters import ARDUCOPTER_DEFAULTS, Parameters
from hacasdm_sitl.autopilot.ports import Port
from hacasdm_sitl.physics.tuning import tune_arducopter


class Mode(IntEnum):
    STABILIZE = 0
    GUIDED = 4
    LOITER = 5
    RTL = 6
    LAND = 9
    BRAKE = 17


_NEEDS_POSITION = (Mode.GUIDED, Mode.LOITER, Mode.RTL, Mode.BRAKE)
_ARMABLE = (Mode.STABILIZE, Mode.GUIDED, Mode.LOITER)
_STREAM_GROUPS = {
    mav.MAV_DATA_STREAM_EXTENDED_STATUS: ("SYS_STATUS", "GPS_RAW_INT"),
    mav.MAV_DATA_STREAM_POSITION: ("GLOBAL_POSITION_INT", "LOCAL_POSITION_NED"),
    mav.MAV_DATA_STREAM_EXTRA1: ("ATTITUDE",),
    mav.MAV_DATA_STREAM_EXTRA2: ("VFR_HUD",),
    mav.MAV_DATA_STREAM_EXTRA3: ("SYSTEM_TIME", "BATTERY_STATUS", "EKF_STATUS_REPORT", "VIBRATION"),
}
_OFFSET_FRAMES = (mav.MAV_FRAME_LOCAL_OFFSET_NED, mav.MAV_FRAME_BODY_NED, mav.MAV_FRAME_BODY_OFFSET_NED)
_POSITION_BITS, _VELOCITY_BITS, _ACCEL_BITS, _FORCE_BIT, _YAW_BIT, _YAW_RATE_BIT = 7, 56, 448, 512, 1024, 2048
_LARGEST = 1000.0  # m/s
_BOOTING_S = 2.4
_MOTORS_WAIT_S = 2.0  # after arming
_SPOOL_UP_S = 1.25
_FAILSAFE_S = 8.0  # without satellites, until it lands
_BRAKE_JERK_MPS3, _BRAKE_ACCEL_MPS2 = 2.0, 2.5


class ArduCopter(Autopilot):
    """Without a pilot its throttle stick is low: LOITER descends, and STABILIZE drops."""

    NAME = "ArduCopter"
    KIND = mav.MAV_AUTOPILOT_ARDUPILOTMEGA
    VERSION = (4, 7)
    BOOT = Boot(heartbeat_s=1.0, attitude_s=6.0, fix_s=10.0, origin_s=20.0, position_s=41.6)
    UNAIDED_S = 7.0
    LANDING_DETECTION_S = 1.7
    MESSAGES = telemetry.ARDUCOPTER
    TEXTS_TO_ALL = True
    FIRST_MODE = Mode.STABILIZE
    SETPOINT_MODE = Mode.GUIDED

    def __init__(self, system_id: int, estimator: Estimator, changes: Mapping[str, float], warm: bool = True) -> None:
        self.mode = self.FIRST_MODE
        super().__init__(system_id, estimator, Parameters(ARDUCOPTER_DEFAULTS, changes, bytewise=False), warm)

    def reboot(self) -> None:
        super().reboot()
        self._internal_error = False

    @property
    def reported_charge(self) -> float:
        """It counts what it has drawn, and takes any pack to be full when it boots."""
        return max(1 - self.drawn, 0.0)

    def default_rates(self, port: Port) -> dict[str, float]:
        return {"HEARTBEAT": 1.0, "TIMESYNC": 0.1}

    def apply_parameters(self) -> None:
        craft, values, braking = self.estimator.craft, self.parameters, self.mode == Mode.BRAKE
        read = quantities(ARDUCOPTER_PARAMETERS, values)
        read |= {"accel_mps2": _BRAKE_ACCEL_MPS2, "jerk_mps3": _BRAKE_JERK_MPS3} if braking else {}
        tune_arducopter(craft["level"], craft["vertical"], read)
        craft["yaw_rate_limit"] = read["yaw_rate_rps"]
        self.navigator.cruise = Speeds(*(values[f"WPNAV_SPEED{way}"] / 100 for way in ("", "_UP", "_DN")))

    def base_mode(self) -> int:
        return 81 if self.mode == Mode.STABILIZE and self.uptime_s >= _BOOTING_S else 89

    def system_status(self) -> int:
        if self.uptime_s < _BOOTING_S:
            return mav.MAV_STATE_BOOT
        if self.failsafe or self._internal_error:
            return mav.MAV_STATE_CRITICAL
        return mav.MAV_STATE_STANDBY if self.navigator.landed else mav.MAV_STATE_ACTIVE

    def failed_checks(self) -> list[str]:
        checks = {
            "Need Alt Estimate": self.uptime_s < self.BOOT.attitude_s,
            "Accels inconsistent": self.uptime_s < 12.0,
            "EKF attitude is bad": self.uptime_s < self.BOOT.attitude_s,
            "Gyros inconsistent": 12.0 <= self.uptime_s < 22.5,
            "AHRS: waiting for home": not self.has_origin,
            "Internal errors 0x400": self._internal_error,
        }
        failed = [text for text, failing in checks.items() if failing]
        settled = self.has_position and self.has_fix and self.uptime_s >= 42.5
        return failed or ([] if settled or self.mode not in _NEEDS_POSITION else ["Need Position Estimate"])

    def handle(self, port: Port, message: Message) -> None:
        match type(message).__name__:
            case "SET_MODE":
                self.command(mav.MAV_CMD_DO_SET_MODE, [message.base_mode, message.custom_mode])
            case "REQUEST_DATA_STREAM":
                for group, names in _STREAM_GROUPS.items():
                    for name in names if message.req_stream_id in (group, mav.MAV_DATA_STREAM_ALL) else ():
                        port.stream(name, message.req_message_rate if message.start_stop else 0, self.uptime_s)
            case _:
                super().handle(port, message)

    def command(self, number: int, values: list[float]) -> int:
        match number:
            case mav.MAV_CMD_DO_SET_MODE:
                done = values[0] % 2 >= 1 and values[1] in list(Mode) and self._enter(Mode(int(values[1])))
            case mav.MAV_CMD_NAV_LAND:
                done = self._enter(Mode.LAND)
            case mav.MAV_CMD_NAV_RETURN_TO_LAUNCH:
                done = self._enter(Mode.RTL)
            case mav.MAV_CMD_COMPONENT_ARM_DISARM if values[0] in (0, 1):
                done = self._try_to_arm() if values[0] else self._try_to_disarm(forced=values[1] == FORCE)
            case mav.MAV_CMD_NAV_TAKEOFF:
                done = self.takes_setpoints and self.armed and self.navigator.landed and 0 < values[6] < math.inf
                if done:
                    self.begin(self._take_off(values[6]))
                    self.taking_off = True
            case _:
                return mav.MAV_RESULT_UNSUPPORTED
        return ACCEPTED if done else FAILED

    def take_setpoint(self, setpoint: Message) -> None:
        if self.takes_setpoints:
            self.begin(None)  # any setpoint ends a take-off
            self.navigator.follow(self._demand(setpoint) or Demand())

    def supervise(self) -> None:
        navigator = self.navigator
        if self.mode in _NEEDS_POSITION and (self.estimator.unaided_s or 0.0) >= _FAILSAFE_S:
            self.failsafe = True
            self.say(mav.MAV_SEVERITY_CRITICAL, "EKF Failsafe: changed to LAND Mode")
            self._enter(Mode.LAND)
        elif navigator.landed:
            patience_s = 0.5 if self.mode in (Mode.LAND, Mode.RTL) else self.parameters["DISARM_DELAY"] or math.inf
            if self.idle_s >= patience_s:
                self._try_to_disarm(forced=False)
        elif self.takes_setpoints and not self.task and navigator.age_s > self.parameters["GUID_TIMEOUT"]:
            navigator.time_out()

    def follow_receiver(self, offset: Vector) -> None:
        (self.estimator.slide if self.parameters["EK3_POS_I_GATE"] > 100 * WIDEST_GATE else self.jump)(offset)

    def hand_to_pilot(self) -> None:
        self.piloted = True
        self._enter(Mode.LOITER)

    def _enter(self, mode: Mode) -> bool:
        if self.armed and mode in _NEEDS_POSITION and not self.has_position:
            self.say(mav.MAV_SEVERITY_WARNING, f"Mode change to {mode.name} failed: requires position")
            return False
        if mode != self.mode:
            self.mode = mode
            self.apply_parameters()
            self.navigator.hold()
            self.begin(self._task_of(mode))
            self.announce("HEARTBEAT")
        return True

    def _task_of(self, mode: Mode) -> Task | None:
        if mode == Mode.LAND:
            return self._land()
        if mode == Mode.RTL:
            return self.come_home(self.parameters["RTL_ALT"] / 100, self._land)
        if mode == Mode.LOITER and not self.piloted:
            self.navigator.descend(self.parameters["PILOT_SPEED_UP"] / 100)
        elif mode == Mode.STABILIZE and not self.piloted:
            self.navigator.cut_power()
        return None

    def _land(self) -> Task:
        return self.land(self.parameters["LAND_ALT_LOW"] / 100, self.parameters["LAND_SPEED"] / 100)

    def _take_off(self, above_home_m: float) -> Task:
        yield from self.wait(max(_MOTORS_WAIT_S - self.armed_s, 0.0) + _SPOOL_UP_S)
        self.navigator.lift_off()
        yield from self.go_to((NAN, NAN, self.home[2] - above_home_m), 0.05)
        self.taking_off = False

    def _try_to_arm(self) -> bool:
        if self.armed:
            return True
        reasons = self.failed_checks() if self.mode in _ARMABLE else [f"{Mode(self.mode).name} mode not armable"]
        for reason in reasons:
            self.say(mav.MAV_SEVERITY_CRITICAL, f"Arm: {reason}")
        if not reasons:
            self.arm()
            self.say(mav.MAV_SEVERITY_INFO, "Arming motors")
        return self.armed

    def _try_to_disarm(self, forced: bool) -> bool:
        if self.armed and (forced or self.navigator.landed):
            self.disarm()
            self.say(mav.MAV_SEVERITY_INFO, "Disarming motors")
        return not self.armed

    def _demand(self, setpoint: Message) -> Demand | None:
        """What a setpoint asks for, or None if the firmware would stop. One ignore bit voids its whole group."""
        mask, frame = setpoint.type_mask, setpoint.coordinate_frame
        position = FREE if mask & _POSITION_BITS else (setpoint.x, setpoint.y, setpoint.z)
        velocity = STILL if mask & _VELOCITY_BITS else (setpoint.vx, setpoint.vy, setpoint.vz)
        accel = STILL if mask & _ACCEL_BITS else (setpoint.afx, setpoint.afy, setpoint.afz)
        yaw = NAN if mask & _YAW_BIT or math.isinf(setpoint.yaw) else setpoint.yaw
        yaw_rate = 0.0 if mask & _YAW_RATE_BIT else setpoint.yaw_rate
        if not math.isfinite(yaw_rate) and not self._internal_error:
            self._internal_error = True
            self.say(mav.MAV_SEVERITY_CRITICAL, "Internal Errors 0x400")
        if (
            (frame != mav.MAV_FRAME_LOCAL_NED and frame not in _OFFSET_FRAMES)
            or not all(abs(value) <= _LARGEST for value in velocity + accel)
            or not math.isfinite(yaw_rate + (0.0 if position is FREE else sum(position)))
            or (accel is not STILL and mask & _FORCE_BIT)
            or (position is FREE and velocity is STILL and accel is STILL)
        ):
            return None
        if frame in (mav.MAV_FRAME_BODY_NED, mav.MAV_FRAME_BODY_OFFSET_NED):
            heading = self.estimator.yaw
            velocity, accel, yaw = turned(velocity, heading), turned(accel, heading), yaw + heading
            position = position if position is FREE else turned(position, heading)
        if position is not FREE:
            position = plus(position, self.estimator.position if frame in _OFFSET_FRAMES else self.estimator.origin)
        elif mask & _VELOCITY_BITS:  # acceleration alone
            level, vertical = (self.estimator.craft[loops]["target_velocity"] for loops in ("level", "vertical"))
            velocity = level.real, level.imag, vertical.real
        return Demand(position, velocity, accel, yaw, yaw_rate, position is not FREE and not mask & _VELOCITY_BITS)
