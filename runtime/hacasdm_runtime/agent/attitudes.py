"""An airframe's roll, pitch and yaw over the last moments, so that each image gets those of its capture."""

from collections import deque
from math import cos, isfinite, remainder, sin, tan, tau
from typing import NamedTuple

from hacasdm_runtime.link.mavlink import Message
from hacasdm_runtime.link.packets import Vector

ATTITUDE_HZ = 40.0
LONGEST_GAP_S = 0.21
"""Between the two samples about a moment. A lean takes about as long, so nothing can be said across more."""
LONGEST_GUESS_S = 0.06
"""Past the newest sample. At the 20 rad/s² of a sharp lean, its rates are 2° out by then."""

_RESTART_FALL_S = 1.0  # a message that is older than the newest by more shows that the clock has started again
_KEPT = 128  # over a second, at PX4's own rate of 100 Hz


class _Sample(NamedTuple):
    time_s: float
    angles: Vector
    body_rates: Vector

    def angle_rates(self) -> Vector:
        """How fast roll, pitch and yaw change."""
        (roll, pitch, _), (about_nose, about_wing, about_mast) = self.angles, self.body_rates
        turning = about_wing * sin(roll) + about_mast * cos(roll)
        return about_nose + turning * tan(pitch), about_wing * cos(roll) - about_mast * sin(roll), turning / cos(pitch)


class Attitudes:
    """The autopilot's ATTITUDE messages. Times are on its own clock."""

    def __init__(self) -> None:
        self.count = 0
        self._samples: deque[_Sample] = deque(maxlen=_KEPT)

    def read(self, message: Message) -> None:
        """Take in a message. One that is not the newest, or not finite, is dropped."""
        self.count += 1
        time_s, angles = message.time_boot_ms / 1000, (message.roll, message.pitch, message.yaw)
        rates = message.rollspeed, message.pitchspeed, message.yawspeed
        if self._samples and time_s < self._samples[-1].time_s - _RESTART_FALL_S:
            self._samples.clear()
        if isfinite(sum(angles) + sum(rates)) and (not self._samples or time_s > self._samples[-1].time_s):
            self._samples.append(_Sample(time_s, angles, rates))

    def at(self, time_s: float) -> Vector | None:
        """Roll, pitch and yaw at a recent moment, or None if the samples do not show them."""
        later = None
        for earlier in reversed(self._samples):
            if earlier.time_s <= time_s:
                break
            later = earlier
        else:
            return None
        ahead_s = time_s - earlier.time_s
        if later and (gap_s := later.time_s - earlier.time_s) <= LONGEST_GAP_S:
            rates = [
                remainder(end - start, tau) / gap_s for start, end in zip(earlier.angles, later.angles, strict=True)
            ]
        elif ahead_s <= LONGEST_GUESS_S:
            rates = list(earlier.angle_rates())
        else:
            return None
        roll, pitch, yaw = earlier.angles
        return roll + rates[0] * ahead_s, pitch + rates[1] * ahead_s, remainder(yaw + rates[2] * ahead_s, tau)
