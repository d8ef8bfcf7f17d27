"""The phases of a flight, and what the agent does about each fault. docs/operating.md gives the same as a table."""

import logging
from math import hypot, inf

from hacasdm_runtime.agent.autopilot import Autopilot
from hacasdm_runtime.agent.estimates import JUMP_M, Fix
from hacasdm_runtime.agent.firmware import Firmware, Mode
from hacasdm_runtime.agent.takeoff import Takeoff, TakeoffError
from hacasdm_runtime.agent.team import Team
from hacasdm_runtime.agent.troubles import NO_POSITION, Troubles
from hacasdm_runtime.agent.vibration import PROBATION_NOTE, VibrationCheck
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.decider import Decider, Setpoint
from hacasdm_runtime.link.messages import Heartbeat
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import STOPPED_NOTE, Phase

ON_GROUND = (Phase.CONNECTING, Phase.WAITING, Phase.LANDED)
STEERED = (Phase.GATHERING, Phase.FLYING, Phase.HOLDING, Phase.ARRIVED)

BLOCKED_S = 15.0  # without gaining a metre; a team that creeps over one last metre is still reported within 30 s
BLIND_S = 5.0
STRAGGLERS_S = 15.0  # the wait, at either end of the route, for a drone that is not on its way

_LOW_BATTERY_S = 2.0  # a reading must last: charge worked out from voltage sags under load
_STOPPED_MPS, _BRAKING_S = 0.3, 4.0
_RECKONING_S = 3.0  # without a position, it brakes along its own setpoints for this long
_SETTLING_S = 1.5
_DESCENT_S = 30.0  # the decider hands a landing over well before this
_UNHEARD_REQUESTS_S = 3.0
_LATE_ARMING_S = 1.5  # ArduCopter's heartbeat shows arming a second late

log = logging.getLogger(__name__)


class Flight:
    """The state machine. It commands nothing until it is ordered to start, and nothing after anyone else has."""

    def __init__(self, site: Site, autopilot: Autopilot, team: Team, decider: Decider) -> None:
        self.phase, self.note = Phase.CONNECTING, ""
        self.member = False  # it keeps its slot, and the team waits for it
        self.setpoint: Setpoint | None = None  # this tick's, if the decider made one
        self._site, self._autopilot, self._team, self._decider = site, autopilot, team, decider
        self._telemetry = autopilot.telemetry
        self.troubles = Troubles(site, autopilot.telemetry, decider)
        self._since_s = 0.0
        self._takeoff: Takeoff
        self._vibration: VibrationCheck
        self._firmware: Firmware
        self._handover: Mode  # what it asks for once it has stopped
        self._modes: set[int] = set()  # any other means that someone else has taken over
        self._stopped_s = self._troubled_s = self._battery_low_s = inf
        self._descending = False  # under the shield, before it hands over
        self._braking_s = 0.0  # when it began to
        self._held = ""  # why, until the operator says otherwise
        self._gathered = False
        self._pad: Fix | None = None  # of a shadow flight that has yet to lift off
        self._located_s, self._yaw = -inf, 0.0  # when the decider last had a position

    @property
    def in_control(self) -> bool:
        """Whether the vehicle depends on the agent."""
        handed_over = self.phase == Phase.LANDING and self._modes == {self._handover.number} and self._stopped_s < inf
        return Phase.ARMING <= self.phase <= Phase.LANDING and not handed_over

    def obey(self, order: Order, now_s: float) -> str | None:
        """Carry out an order, or say why not. The caller has checked that a drone told to start is fit to."""
        firmware, fix = self._telemetry.firmware, self._telemetry.fix(now_s)
        if self.phase in ON_GROUND:
            if order == Order.START and firmware and fix:
                self._start(firmware, fix)
            elif order in (Order.START, Order.RESUME):
                return "it is on the ground"
        elif self.phase == Phase.RELEASED:
            abandoned = firmware and self._telemetry.mode in (firmware.steered.number, firmware.parked.number)
            if not (firmware and abandoned and order == Order.LAND):
                return "the pilot or the autopilot has it; it can only be landed, and only while it hovers"
            self._firmware, self._modes = firmware, {self._telemetry.mode, firmware.steered.number}
            self._decider.reset_motion()
            self._leave(firmware.land, "ordered to land", now_s)
        elif order == Order.LAND:
            if self.phase != Phase.LANDING:
                self._leave(self._firmware.land, "ordered to land", now_s)
        elif self.phase == Phase.LANDING:
            return f"it is landing: {self.note}"
        elif order == Order.HOLD:
            if self.phase == Phase.ARMING:
                self._leave(self._firmware.land, "held before take-off", now_s)
            self._held = "ordered to hold"
        elif order == Order.RESUME:
            self._held = ""
            if hypot(*self._telemetry.estimates.shift) > JUMP_M:
                self._telemetry.estimates.accept_shift()
                self._decider.accept_jump()
        return None

    def stop(self, now_s: float) -> None:
        """The agent is about to exit: bring the vehicle to a hover that needs no setpoints, or abandon a take-off."""
        if self.phase in STEERED:
            self._leave(self._firmware.parked, STOPPED_NOTE, now_s)
        elif self.phase in (Phase.ARMING, Phase.CLIMBING):
            self._leave(self._firmware.land, "the agent was stopped during take-off", now_s)
        elif self._descending:
            self._descending, self._braking_s = False, now_s

    def tick(self, now_s: float, fix: Fix | None) -> None:
        """Move on by one control period."""
        self.setpoint = None
        self._follow_autopilot(now_s, fix)
        if self.phase in (Phase.ARMING, Phase.CLIMBING):
            self._take_off(now_s, fix)
        if self.phase in STEERED:
            self._fly(now_s, fix)
        elif self.phase == Phase.LANDING:
            self._hand_over(now_s, fix)
        if fix and not self.setpoint:
            self._follow(now_s, fix)
        if self.in_control and not self._firmware.announces_mode:
            self._autopilot.ask_mode()  # it must neither overrule a pilot, nor tell peers of a plan that one has ended
        self.member = Phase.ARMING <= self.phase <= Phase.ARRIVED and self._troubled_s == inf

    def shadow(self, now_s: float, fix: Fix | None) -> None:
        """Instead of `tick`: decide as if flying, for as long as someone else keeps the vehicle in the air."""
        self.setpoint = None
        if self._telemetry.airborne and fix:
            if self._pad:
                self._decider.clear_pad(self._pad.position)
                self._pad = None
            self._enter(Phase.FLYING, "shadow", now_s)
            self._decider.forget_tracking()  # it is not meant to follow
            self._decide(now_s, fix, hold=False)
        else:
            self._enter(Phase.WAITING if self._telemetry.hears(Heartbeat, now_s) else Phase.CONNECTING, "shadow", now_s)
            self._pad = self._pad if self._telemetry.airborne else fix
        if fix and not self.setpoint:
            self._follow(now_s, fix)

    def _follow(self, now_s: float, fix: Fix) -> None:
        self._decider.follow(now_s, fix.position, fix.velocity, grounded=not self._telemetry.airborne)

    def _enter(self, phase: Phase, note: str, now_s: float) -> None:
        if phase != self.phase:
            self.phase, self._since_s = phase, now_s
        self.note = note

    def _start(self, firmware: Firmware, pad: Fix) -> None:
        self._firmware, self._modes = firmware, {firmware.steered.number}
        self._takeoff = Takeoff(self._autopilot, firmware, pad, float(self._site.route.waypoints[0, 2]))
        self._vibration = VibrationCheck(self._telemetry, firmware)
        if self._gathered:
            self._decider.restart()
        self._decider.clear_pad(pad.position)
        self._held, self._gathered = "", False
        self._troubled_s = self._battery_low_s = inf
        self._enter(Phase.ARMING, "", pad.time_s)

    def _leave(self, mode: Mode, note: str, now_s: float) -> None:
        """Make for a hand-over to `mode`. From a take-off that is at once: the way down is the way that it came."""
        steers = self.phase in STEERED or self.phase == Phase.RELEASED
        self._handover, self._stopped_s, self._braking_s = mode, inf if steers else now_s, now_s
        self._descending = steers and mode == self._firmware.land
        self._modes = self._modes | {mode.number} | ({self._telemetry.mode} if self.phase == Phase.ARMING else set())
        self._autopilot.forget_requests()
        self._enter(Phase.LANDING, note, now_s)

    def _follow_autopilot(self, now_s: float, fix: Fix | None) -> None:
        """The changes of phase that are not ours to choose."""
        telemetry = self._telemetry
        if self.phase in ON_GROUND:
            if telemetry.armed:
                self._enter(Phase.RELEASED, "armed, and not by this agent", now_s)
            elif not telemetry.hears(Heartbeat, now_s):
                self._enter(Phase.CONNECTING, "", now_s)
            elif self.phase == Phase.CONNECTING:
                self._enter(Phase.WAITING, "", now_s)
        elif self.phase == Phase.ARMING:
            pass
        elif not telemetry.armed:
            if self.phase != Phase.LANDING or now_s - self._since_s > _LATE_ARMING_S:
                self._enter(Phase.LANDED, self.note if self.phase >= Phase.LANDING else "disarmed", now_s)
        elif self.phase != Phase.RELEASED and telemetry.mode not in self._modes:
            self._enter(Phase.RELEASED, "the pilot or a failsafe changed the mode", now_s)
        elif self.phase < Phase.LANDING:
            low = 0 <= telemetry.battery_pct < self._site.safety.land_battery_pct
            self._battery_low_s = min(self._battery_low_s, now_s) if low else inf
            if now_s - self._battery_low_s > _LOW_BATTERY_S:
                self._leave(self._firmware.land, "low battery", now_s)
            elif not self._gathered and (refusal := self._vibration.refusal(now_s, fix)):
                self._leave(self._firmware.land, refusal, now_s)

    def _take_off(self, now_s: float, fix: Fix | None) -> None:
        self._troubled_s = inf if fix else min(self._troubled_s, now_s)
        try:
            if now_s - self._troubled_s > NO_POSITION.patience_s:
                raise TakeoffError(NO_POSITION.note)
            if self.phase == Phase.ARMING:
                if self._takeoff.arm(now_s, self._decider.separated):
                    self._enter(Phase.CLIMBING, "", now_s)
                return
            self.note = PROBATION_NOTE if self._vibration.suspect else ""  # the team waits for a drone in this phase
            if self._vibration.stays_down(now_s):
                self._takeoff.idle(now_s)
            elif self._takeoff.climb(now_s, fix) and not self._vibration.hovers(now_s):
                self._decider.reset_motion()
                self._enter(Phase.GATHERING, "", now_s)
        except TakeoffError as error:
            if self._telemetry.armed:
                self._leave(self._firmware.land, str(error), now_s)
            else:
                self._enter(Phase.WAITING, str(error), now_s)

    def _fly(self, now_s: float, fix: Fix | None) -> None:
        trouble, decider = self.troubles.find(now_s, fix), self._decider
        self._troubled_s = min(self._troubled_s, now_s) if trouble else inf
        if trouble and now_s - self._troubled_s > trouble.patience_s:
            self._leave(self._firmware.land, trouble.note, now_s)
        elif trouble or self._held:
            self._enter(Phase.HOLDING, trouble.note if trouble else self._held, now_s)
        elif not self._gathered:
            self._enter(Phase.GATHERING, "", now_s)
            self._gathered = self._team_is_up(now_s)
        elif decider.arrived:
            self._enter(Phase.ARRIVED, "", now_s)
            if self._team_is_in(now_s):
                self._leave(self._firmware.land, "arrived", now_s)
        elif decider.blind and decider.stalled_s > BLIND_S:
            self._leave(self._firmware.land, "no camera, and no peer's covers the way", now_s)
        elif decider.stalled_s > BLOCKED_S:
            self._held = "blocked: no way through"
            self._enter(Phase.HOLDING, self._held, now_s)
        else:
            self._enter(Phase.FLYING, self.troubles.caution(), now_s)
            self._team.keep_ranks(now_s)
        if not self._decide(now_s, fix, hold=self.phase not in (Phase.FLYING, Phase.ARRIVED)):
            self._leave(self._firmware.land, "the policy failed", now_s)

    def _team_is_up(self, now_s: float) -> bool:
        phases = [state.phase for state in self._team.present(now_s).values()]
        if Phase.FLYING in phases:
            return True
        if Phase.ARMING in phases or Phase.CLIMBING in phases:
            return False
        return Phase.WAITING not in phases or now_s - self._since_s > STRAGGLERS_S

    def _team_is_in(self, now_s: float) -> bool:
        coming = any(state.phase != Phase.ARRIVED for state in self._team.members(now_s).values())
        return now_s - self._since_s > (STRAGGLERS_S if coming else _SETTLING_S)

    def _decide(self, now_s: float, fix: Fix | None, hold: bool, land: bool = False) -> bool:
        """Send the decider's setpoint; if it fails, or has long had no position, one that stops. False if it failed."""
        if fix:
            self._located_s, self._yaw = now_s, fix.yaw
        elif now_s - self._located_s < _RECKONING_S:  # the autopilot may still be following, unheard
            fix, hold = Fix(now_s, *self._decider.expected, self._yaw), True
        try:
            if fix:
                setpoint = self._decider.step(now_s, fix.position, fix.velocity, fix.yaw, hold, land)
                velocity, acceleration, yaw_rate, *_, position = setpoint
                self._autopilot.steer(now_s, velocity, acceleration, yaw_rate, position)
                self.setpoint = setpoint
                return True
            self._decider.reset_motion()
        except Exception:
            if self.phase != Phase.LANDING:
                log.exception("the policy failed")
        self._autopilot.steer(now_s)
        return fix is None

    def _hand_over(self, now_s: float, fix: Fix | None) -> None:
        """Descend or brake under the shield, and then ask for the mode that takes over."""
        if self._stopped_s == inf:
            if self._descending:
                self._descend(now_s, fix)
            elif (fix and hypot(*fix.velocity) < _STOPPED_MPS) or now_s - self._braking_s > _BRAKING_S:
                self._stopped_s = now_s
                self._autopilot.steer(now_s)
            else:
                self._decide(now_s, fix, hold=True)
        elif self._telemetry.mode == self._handover.number:
            self._modes = {self._handover.number}
        else:
            self._autopilot.steer(now_s)
            if self._telemetry.hears(Heartbeat, now_s) or now_s - self._stopped_s < _UNHEARD_REQUESTS_S:
                self._autopilot.request_mode(self._handover, now_s)  # never for long unheard: a pilot may have it

    def _descend(self, now_s: float, fix: Fix | None) -> None:
        """Let the decider find room and go down to it. Without a position to do that by, only brake."""
        steered, elapsed_s = self._firmware.steered, now_s - self._since_s
        if self._telemetry.mode != steered.number:  # it was left hovering in a mode that takes no setpoints
            self._autopilot.steer(now_s)
            if self._telemetry.mode != self._handover.number:
                self._autopilot.request_mode(steered, now_s)
            self._descending = elapsed_s < _BRAKING_S and self._telemetry.mode != self._handover.number
            return
        self._modes = {steered.number, self._handover.number}
        located = self.troubles.located(now_s, fix)
        sound = self._decide(now_s, fix, hold=True, land=located)
        if located and sound and self._decider.may_land:
            self._descending, self._stopped_s = False, now_s
        elif not (located and sound) or elapsed_s > _DESCENT_S:
            self._descending, self._braking_s = False, now_s
