"""PX4 1.16, as a companion computer meets it."""

import math
from collections.abc import Mapping
from enum import IntEnum

from hacasdm_runtime.agent.estimates import plus
from hacasdm_runtime.agent.parameters import PX4_PARAMETERS, quantities
from hacasdm_runtime.link.mavlink import Message, mav
from hacasdm_sitl.autopilot import telemetry
from hacasdm_sitl.autopilot.base import ACCEPTED, FORCE, Autopilot, Boot, Task
from hacasdm_sitl.autopilot.estimator import Estimator, Vector
from hacasdm_sitl.autopilot.navigator import FREE, NAN, Demand, Speeds, turned
from hacasdm_sitl.autopilot.parameters import PX4_DEFAULTS, Parameters
from hacasdm_sitl.autopilot.ports import Port
from hacasdm_sitl.physics.tuning import tune_px4

_AUTO = 4


class Mode(IntEnum):
    """As HEARTBEAT packs them: the main mode in the third byte, and the sub-mode in the fourth."""

    POSCTL = 3 << 16
    OFFBOARD = 6 << 16
    TAKEOFF = _AUTO << 16 | 2 << 24
    LOITER = _AUTO << 16 | 3 << 24
    RTL = _AUTO << 16 | 5 << 24
    LAND = _AUTO << 16 | 6 << 24


_STREAMS_HZ = {  # on an onboard link; on any other
    "HEARTBEAT": (1, 1),
    "ATTITUDE": (100, 15),
    "LOCAL_POSITION_NED": (30, 1),
    "GLOBAL_POSITION_INT": (50, 5),
    "SYS_STATUS": (5, 1),
    "EXTENDED_SYS_STATE": (5, 1),
    "ESTIMATOR_STATUS": (1, 0.5),
    "BATTERY_STATUS": (0.5, 0.5),
    "ODOMETRY": (30, 0),
    "TIMESYNC": (10, 0),
    "GPS_RAW_INT": (5, 5),
    "HOME_POSITION": (0.5, 0.5),
    "VFR_HUD": (10, 4),
    "VIBRATION": (0.5, 0.1),
}
_OFFBOARD_LOSS_ACTIONS = {3: Mode.RTL, 4: Mode.LAND, 5: Mode.LOITER}  # COM_OBL_RC_ACT; the others need a pilot
_PILOT_LOSS_ACTIONS = {1: Mode.LOITER, 2: Mode.RTL}  # NAV_RCL_ACT; the others end on the ground
_SPOOL_UP_S = 1.0  # after arming
_RAMP_S = 2.0
_REJECTED = mav.MAV_RESULT_TEMPORARILY_REJECTED


class Px4(Autopilot):
    """It has no transmitter until a pilot takes over."""

    NAME = "PX4"
    KIND = mav.MAV_AUTOPILOT_PX4
    VERSION = (1, 16)
    BOOT = Boot(heartbeat_s=1.0, attitude_s=2.0, fix_s=2.0, origin_s=4.0, position_s=4.0)
    UNAIDED_S = 5.0
    LANDING_DETECTION_S = 3.5
    MESSAGES = telemetry.PX4
    TEXTS_TO_ALL = False
    FIRST_MODE = Mode.LOITER
    SETPOINT_MODE = Mode.OFFBOARD

    def __init__(self, system_id: int, estimator: Estimator, changes: Mapping[str, float], warm: bool = True) -> None:
        super().__init__(system_id, estimator, Parameters(PX4_DEFAULTS, changes, bytewise=True), warm)

    def reboot(self) -> None:
        super().reboot()
        self._setpoint, self._setpoint_at_s = Demand(), -math.inf
        self._takeoff_target: Vector = FREE
        self._has_flown = False
        self._armed_in = Mode.LOITER  # which it goes back to after landing

    def default_rates(self, port: Port) -> dict[str, float]:
        return {name: rates[not port.onboard] for name, rates in _STREAMS_HZ.items()}

    def apply_parameters(self) -> None:
        craft, values = self.estimator.craft, self.parameters
        read = quantities(PX4_PARAMETERS, values)
        tune_px4(craft["level"], craft["vertical"], read)
        craft["yaw_rate_limit"] = read["yaw_rate_rps"]
        self.navigator.clip = Speeds(values["MPC_XY_VEL_MAX"], values["MPC_Z_VEL_MAX_UP"], values["MPC_Z_VEL_MAX_DN"])
        self.navigator.cruise = Speeds(values["MPC_XY_CRUISE"], values["MPC_TKO_SPEED"], values["MPC_Z_VEL_MAX_DN"])

    def base_mode(self) -> int:
        return 17 + {Mode.POSCTL: 64, Mode.OFFBOARD: 0}.get(Mode(self.mode), 12)

    def system_status(self) -> int:
        if self.armed:
            return mav.MAV_STATE_CRITICAL if self.failsafe else mav.MAV_STATE_ACTIVE
        return mav.MAV_STATE_STANDBY if self.has_position else mav.MAV_STATE_UNINIT

    def failed_checks(self) -> list[str]:
        if not self.has_fix:
            return ["No valid position estimate"]
        if not self.armed and self.mode in (Mode.RTL, Mode.LAND):
            return ["Mode not suitable for arming"]
        return self._missing_for(Mode(self.mode))

    def handle(self, port: Port, message: Message) -> None:
        if type(message).__name__ == "SET_MODE":
            packed = message.custom_mode
            self.command(mav.MAV_CMD_DO_SET_MODE, [message.base_mode, packed >> 16 & 255, packed >> 24])
        else:
            super().handle(port, message)

    def command(self, number: int, values: list[float]) -> int:
        match number:
            case mav.MAV_CMD_DO_SET_MODE:
                packed = values[1] * 2**16 + (values[2] * 2**24 if values[1] == _AUTO else 0)
                known = values[0] % 2 >= 1 and packed in list(Mode)
                done = self._enter(Mode(int(packed))) if known else values[1] != _AUTO
            case mav.MAV_CMD_NAV_LAND:
                done = self._enter(Mode.LAND)
            case mav.MAV_CMD_NAV_RETURN_TO_LAUNCH:
                done = self._enter(Mode.RTL)
            case mav.MAV_CMD_NAV_TAKEOFF:
                self._takeoff_target = self._site_position(*values[4:7])
                done = self._enter(Mode.TAKEOFF)
            case mav.MAV_CMD_COMPONENT_ARM_DISARM if values[0] in (0, 1):
                done = self._try_to_arm() if values[0] else self._try_to_disarm(values[1] == FORCE, "external command")
            case _:
                return mav.MAV_RESULT_UNSUPPORTED
        return ACCEPTED if done else _REJECTED

    def take_setpoint(self, setpoint: Message) -> None:
        mask, frame = setpoint.type_mask, setpoint.coordinate_frame
        if frame not in (mav.MAV_FRAME_LOCAL_NED, mav.MAV_FRAME_BODY_NED):
            self.say(mav.MAV_SEVERITY_CRITICAL, f"coordinate frame {frame} unsupported")
            return
        fields = [setpoint.x, setpoint.y, setpoint.z, setpoint.vx, setpoint.vy, setpoint.vz]
        fields += [
            setpoint.afx,
            setpoint.afy,
            setpoint.afz,
            NAN,
            setpoint.yaw,
            setpoint.yaw_rate,
        ]  # in the mask's order
        asked = [NAN if mask >> bit & 1 or math.isinf(value) else value for bit, value in enumerate(fields)]
        if frame == mav.MAV_FRAME_BODY_NED:
            asked[:3] = FREE
        if all(map(math.isnan, asked[:9])):
            self.say(mav.MAV_SEVERITY_CRITICAL, "SET_POSITION_TARGET_LOCAL_NED invalid")
            return
        known = [0.0 if math.isnan(value) else min(max(value, -1e3), 1e3) for value in asked]
        position = plus((asked[0], asked[1], asked[2]), self.estimator.origin)
        heading = self.estimator.yaw if frame == mav.MAV_FRAME_BODY_NED else 0.0
        velocity = turned((known[3], known[4], known[5]), heading)
        accel = turned((known[6], known[7], known[8]), heading)
        self._setpoint = Demand(
            FREE if mask & 7 == 7 else position, velocity, accel, asked[10], known[11], tracked=True
        )
        self._setpoint_at_s = self.uptime_s
        if self.takes_setpoints:
            self.navigator.follow(self._setpoint)

    def supervise(self) -> None:
        if self.navigator.landed:
            patience_s = self.parameters["COM_DISARM_LAND" if self._has_flown else "COM_DISARM_PRFLT"]
            if self.idle_s >= patience_s > 0:
                self._try_to_disarm(False, "landing" if self._has_flown else "auto preflight disarming")
            return
        self._has_flown = True
        if self.mode != Mode.LAND and not self.has_position:
            self._fail_safe(Mode.LAND)
        elif self.takes_setpoints and not self._has_setpoint():
            fallback = _PILOT_LOSS_ACTIONS.get(int(self.parameters["NAV_RCL_ACT"]), Mode.LAND)
            action = int(self.parameters["COM_OBL_RC_ACT"])
            self._fail_safe(_OFFBOARD_LOSS_ACTIONS.get(action, Mode.POSCTL if self.piloted else fallback))

    def hand_to_pilot(self) -> None:
        self.piloted = True
        self._enter(Mode.POSCTL)

    def _has_setpoint(self) -> bool:
        return self.uptime_s - self._setpoint_at_s <= self.parameters["COM_OF_LOSS_T"]

    def _missing_for(self, mode: Mode) -> list[str]:
        needs = {
            "No valid position estimate": mode != Mode.LAND and not self.has_position,
            "No offboard signal": mode == Mode.OFFBOARD and not self._has_setpoint(),
            "No manual control input": mode == Mode.POSCTL and not self.piloted,
        }
        return [text for text, missing in needs.items() if missing]

    def _fail_safe(self, mode: Mode) -> None:
        self.say(mav.MAV_SEVERITY_CRITICAL, f"Failsafe activated: entering {mode.name}")
        self._enter(mode, failsafe=True)

    def _enter(self, mode: Mode, failsafe: bool = False) -> bool:
        if self.armed and (missing := self._missing_for(mode)):
            self.say(mav.MAV_SEVERITY_CRITICAL, f"Mode denied: {missing[0]}")
            return False
        if mode != self.mode:
            self.mode, self.failsafe = mode, failsafe
            self._start_mode()
        return True

    def _start_mode(self) -> None:
        self.navigator.hold()
        tasks = {
            Mode.OFFBOARD: self._offboard,
            Mode.TAKEOFF: self._take_off,
            Mode.LAND: self._land,
            Mode.RTL: lambda: self.come_home(self.parameters["RTL_RETURN_ALT"], self._land),
        }
        self.begin(tasks[Mode(self.mode)]() if self.mode in tasks else None)

    def _offboard(self) -> Task:
        self.navigator.follow(self._setpoint)
        while True:
            demand = self.navigator.demand
            upward = demand.velocity[2] < 0 or demand.position[2] < self.estimator.position[2] - 0.1
            if self.navigator.landed and upward:
                yield from self._lift_off()
                self.taking_off = False
            yield

    def _take_off(self) -> Task:
        (north, east, down), here = self._takeoff_target, self.estimator.position
        self._takeoff_target = FREE
        down = here[2] - self.parameters["MIS_TAKEOFF_ALT"] if math.isnan(down) else down
        if down < here[2] - 0.2:
            yield from self._lift_off()
            yield from self.go_to((here[0], here[1], down) if math.isnan(north) else (north, east, down), 0.2)
        self.mode, self.taking_off = Mode.LOITER, False

    def _lift_off(self) -> Task:
        self.taking_off = True
        if self.navigator.landed:
            yield from self.wait(max(_SPOOL_UP_S - self.armed_s, 0.0) + _RAMP_S)
            self.navigator.lift_off()

    def _land(self) -> Task:
        return self.land(self.parameters["MPC_LAND_ALT1"], self.parameters["MPC_LAND_SPEED"])

    def _site_position(self, latitude: float, longitude: float, altitude: float) -> Vector:
        """The place that a command names, with NaN for what it leaves open. Altitude is above mean sea level."""
        frame = self.estimator.frame
        north, east, _ = frame.to_ned(latitude, longitude, 0.0) if math.isfinite(latitude + longitude) else FREE
        return north, east, frame.altitude_m - altitude if math.isfinite(altitude) else NAN

    def _try_to_arm(self) -> bool:
        if not self.armed:
            for reason in (reasons := self.failed_checks()):
                self.say(mav.MAV_SEVERITY_CRITICAL, f"Arming denied: {reason}")
            if not reasons:
                self.arm()
                self._has_flown = False
                self._armed_in = Mode.LOITER if self.mode == Mode.TAKEOFF else Mode(self.mode)
                self._start_mode()
                self.say(mav.MAV_SEVERITY_INFO, "Armed by external command")
        return self.armed

    def _try_to_disarm(self, forced: bool, cause: str) -> bool:
        if self.armed and (forced or self.navigator.landed):
            self.disarm()
            self.say(mav.MAV_SEVERITY_INFO, f"Disarmed by {cause}")
            if self.mode in (Mode.RTL, Mode.LAND):
                self._enter(self._armed_in)
        elif self.armed:
            self.say(mav.MAV_SEVERITY_CRITICAL, "Disarming denied: not landed")
        return not self.armed
