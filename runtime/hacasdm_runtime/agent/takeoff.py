"""From the pad to the route's height: mode, arming and the climb, each in the order that its autopilot demands."""

from math import inf

from hacasdm_runtime.agent.autopilot import Autopilot
from hacasdm_runtime.agent.checks import NOT_SEPARATED, failing_checks
from hacasdm_runtime.agent.estimates import Fix
from hacasdm_runtime.agent.firmware import Firmware
from hacasdm_runtime.link.messages import mav
from hacasdm_runtime.link.orders import ARMING_S

_PRESTREAM_S = 1.1  # PX4 wants a second of setpoints before it takes OFFBOARD
_HOME_SETTLES_S = 0.3  # home moves at arming, and heights above it with it
_LIFT_OFF_S = 15.0
_SLOWEST_CLIMB_MPS, _CLIMB_MPS, _DRIFT_MPS = 0.3, 1.5, 0.5
_LEVELLED_MPS = 0.25  # the first plan must end at rest in what the climb has seen, and that is little above it
_GAIN = 1.2  # 1/s


class TakeoffError(Exception):
    """The take-off cannot go on. The message is for the operator."""


class Takeoff:
    """One attempt. Call `arm` at each tick until it is true, then `climb` likewise."""

    def __init__(self, autopilot: Autopilot, firmware: Firmware, pad: Fix, target_down: float) -> None:
        self._autopilot, self._telemetry, self._firmware = autopilot, autopilot.telemetry, firmware
        self._pad, self._target_down = pad, target_down
        self._height_m = pad.position[2] - target_down
        self._had_mode = False
        self._armed_s = inf
        self._levelled_s = -inf  # when it was last at rest at the route's height
        self._above_home_m: float | None = None
        autopilot.forget_requests()

    def arm(self, now_s: float, separated: bool) -> bool:
        """Whether the vehicle is armed, in the mode that follows us, and so `separated` that it may lift off."""
        mode, elapsed_s = self._firmware.steered, now_s - self._pad.time_s
        if self._firmware.climbs_by_setpoint:
            self._autopilot.steer(now_s)
            if elapsed_s < _PRESTREAM_S:
                return False
        if self._telemetry.mode != mode.number:
            if self._had_mode:
                raise TakeoffError("the mode was changed while arming")
            step, result = f"mode {mode.name}", self._autopilot.request_mode(mode, now_s)
        elif not separated:
            self._had_mode = True
            if elapsed_s > ARMING_S:
                raise TakeoffError(NOT_SEPARATED)
            return False
        elif self._telemetry.armed:
            self._armed_s = now_s
            return True
        else:
            self._had_mode = True
            step, result = "arming", self._autopilot.request(mav.MAV_CMD_COMPONENT_ARM_DISARM, (1,), now_s)
        if elapsed_s > ARMING_S:
            raise self._failure(step, result)
        return False

    def idle(self, now_s: float) -> None:
        """Instead of `climb`, and before it: stay on the pad, armed."""
        if self._firmware.climbs_by_setpoint:
            self._autopilot.steer(now_s)

    def climb(self, now_s: float, fix: Fix | None) -> bool:
        """Whether the climb is over, so that setpoints may begin. Further calls keep it hovering over its pad."""
        climbing_s, result = now_s - self._armed_s, None
        if self._firmware.climbs_by_setpoint:
            tolerance_m = 0.3
            self._steer_up(now_s, fix)
        else:  # any setpoint would cancel ArduCopter's own climb
            tolerance_m = max(1.0, 0.1 * self._height_m)
            if climbing_s > _HOME_SETTLES_S and not self._telemetry.airborne:
                if self._above_home_m is None:
                    self._above_home_m = self._telemetry.above_home_m + self._height_m
                result = self._autopilot.request(mav.MAV_CMD_NAV_TAKEOFF, (*[0.0] * 6, self._above_home_m), now_s)
        if not self._telemetry.airborne and climbing_s > _LIFT_OFF_S / 2 and result not in (None, 0):
            raise self._failure("take-off", result)
        allowed_s = _LIFT_OFF_S + self._telemetry.airborne * self._height_m / _SLOWEST_CLIMB_MPS
        if min(climbing_s, now_s - self._levelled_s) > allowed_s:
            raise TakeoffError("did not reach the route's height")
        in_air = self._telemetry.landed_state == mav.MAV_LANDED_STATE_IN_AIR
        near = in_air and fix and abs(fix.position[2] - self._target_down) < tolerance_m
        if near and fix and abs(fix.velocity[2]) < _LEVELLED_MPS:
            self._levelled_s = now_s
        return self._levelled_s == now_s

    def _steer_up(self, now_s: float, fix: Fix | None) -> None:
        if fix is None:
            self._autopilot.steer(now_s)
            return
        target = *self._pad.position[:2], self._target_down
        limits = _DRIFT_MPS, _DRIFT_MPS, _CLIMB_MPS
        gaps = zip(target, fix.position, limits, strict=True)
        self._autopilot.steer(now_s, [max(-limit, min(_GAIN * (to - at), limit)) for to, at, limit in gaps])

    def _failure(self, step: str, result: int | None) -> TakeoffError:
        if result in (None, mav.MAV_RESULT_ACCEPTED):
            return TakeoffError(f"{step}: the autopilot did not confirm it")
        cause = failing_checks(self._telemetry, self._pad.time_s)
        known = mav.enums["MAV_RESULT"].get(result)
        return TakeoffError(f"{step} refused: {cause or (known.name if known else f'MAV_RESULT {result}')}")
