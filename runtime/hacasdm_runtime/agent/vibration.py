"""Whether a drone's vibration allows it to start the route.

The reported level cannot tell a rotor's tones, which an estimator filters out, from noise that makes it wander. So a
drone that reports any to speak of is put on probation, where its estimate shows which it is: first on its pad with the
rotors turning, since the worst noise would carry it off that, and then in a hover.
"""

from math import hypot, inf, sqrt
from statistics import fmean

from hacasdm_runtime.agent.estimates import Fix
from hacasdm_runtime.agent.firmware import Firmware
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.agent.troubles import STEADY_M, WANDERING

HARMLESS_MPS2 = 0.4
"""Even as white noise, this RMS on each accelerometer leaves an estimate steady."""
GROUND_RUN_S = 4.0
"""With the spin-up, this is within the 10 s after which both autopilots disarm on the ground."""
STILL_MPS = 0.08
"""The most that a drone on its pad may believe itself to move: an RMS on each axis. Quiet IMUs give half of it."""
HOVER_S = 15.0
"""From lift-off. On firmware, wander has taken up to 10 s to show."""
PROBATION_NOTE = "it vibrates, so it waits to see that its estimate is steady"

_SPIN_UP_S = 3.0  # ArduCopter starts its rotors 2 s after arming
_TURNING_PER_REST = 2.0  # a level this many times that before arming shows that they turn
_RISING_S = 1.3  # for the level to rise as they spin up; PX4 smooths it, too
_LASTING_S = 0.7  # two reports in a row: the jolt of lifting off shows in one


class VibrationCheck:
    """One take-off's. Call `refusal` at each tick from arming until the route starts."""

    def __init__(self, telemetry: Telemetry, firmware: Firmware) -> None:
        self.suspect = False  # it is on probation
        self._telemetry, self._most_mps2 = telemetry, firmware.most_vibration_mps2
        self._rest_mps2, self._jumps = telemetry.vibration_mps2, telemetry.jumps
        self._turning_s = self._noticed_s = self._excessive_s = self._lifted_s = inf
        self._ground_squares: list[float] = []  # of its estimated speed, on each axis

    def refusal(self, now_s: float, fix: Fix | None) -> str | None:
        """Why it must land, or stay on its pad, if it must."""
        telemetry, level = self._telemetry, self._telemetry.vibration_mps2
        turning = level > min(_TURNING_PER_REST * self._rest_mps2, HARMLESS_MPS2)
        self._turning_s = min(self._turning_s, now_s if turning else now_s + _SPIN_UP_S)
        self._noticed_s = min(self._noticed_s, now_s) if level > HARMLESS_MPS2 else inf
        self._excessive_s = min(self._excessive_s, now_s) if level > self._most_mps2 else inf
        self.suspect |= now_s - self._noticed_s > _LASTING_S
        if now_s - self._excessive_s > _LASTING_S:
            return f"the IMU vibrates by {level:.1f} m/s², over the limit of {self._most_mps2:.3g}"
        if telemetry.airborne:
            self._lifted_s = min(self._lifted_s, now_s)
            unsteady = telemetry.estimates.wander_m > STEADY_M or telemetry.jumps != self._jumps
        elif self.stays_down(now_s):
            if fix and now_s >= self._turning_s:
                self._ground_squares.append(hypot(*fix.velocity) ** 2 / 3)
            unsteady = False
        else:
            unsteady = sqrt(fmean(self._ground_squares or [0.0])) > STILL_MPS
        return WANDERING.note if self.suspect and unsteady else None

    def stays_down(self, now_s: float) -> bool:
        """Whether it must wait on its pad: to learn the level, or on probation."""
        wait_s = GROUND_RUN_S if self._doubted else _RISING_S
        return self._lifted_s == inf and now_s < self._turning_s + wait_s

    def hovers(self, now_s: float) -> bool:
        """Whether it must wait above its pad."""
        return self._doubted and now_s < self._lifted_s + HOVER_S

    @property
    def _doubted(self) -> bool:
        return self.suspect or self._noticed_s < inf
