"""Setting another device's clock against ours, so that a message that waited in a queue shows its true age."""

from collections import deque
from math import inf

_UNCHECKED_DRIFT = 0.05  # how much slower than ours it may run: a simulator on a busy computer does
_CHECKED_DRIFT = 0.001  # once round trips show any more than this, ten times a crystal's
_RESTART_FALL_S = 3.0
_RESTART_SILENCE_S = 1.0
_MOST_GAINED_S = 0.05
_SAMPLES = 3  # a delay counts once this many in a row have shown it


class RemoteClock:
    """Takes the promptest message so far as having had no delay. Only a round trip shows a delay that all share."""

    def __init__(self) -> None:
        self.restarts = 0
        self.offset_s = inf  # our clock less its clock
        self._remote_s = -inf
        self._heard_s = -inf
        self._round_trips_s: deque[float] = deque(maxlen=_SAMPLES)
        self._uplinks_s: deque[float] = deque(maxlen=_SAMPLES)
        self._waits_s: deque[float] = deque(maxlen=_SAMPLES)

    @property
    def round_trip_s(self) -> float:
        """How long a question and its answer now take; infinite before the first."""
        return min(self._round_trips_s, default=inf)

    @property
    def loop_delay_s(self) -> float | None:
        """From our sending a command until the moment at which, by its messages, it seems to get it."""
        return min(self._uplinks_s, default=None)

    @property
    def queued_s(self) -> float:
        """How much later than the promptest its messages now arrive."""
        return min(self._waits_s, default=0.0)

    def local_time(self, remote_s: float, now_s: float) -> float | None:
        """When a message stamped `remote_s` was made, on our clock. None if a newer one has already come."""
        if remote_s <= self._remote_s:
            fall_s = self._remote_s - remote_s
            if not fall_s or (fall_s < _RESTART_FALL_S and now_s - self._heard_s < _RESTART_SILENCE_S):
                return None
            self.restarts += 1
            self.offset_s = inf
        drift = _CHECKED_DRIFT if self._round_trips_s else _UNCHECKED_DRIFT
        self.offset_s = min(self.offset_s + drift * (now_s - self._heard_s), now_s - remote_s)
        self._remote_s, self._heard_s = remote_s, now_s
        self._waits_s.append(now_s - remote_s - self.offset_s)
        return min(remote_s + self.offset_s, now_s)

    def take_stamp(self, remote_s: float, now_s: float) -> None:
        """A message of another stream has come. It may be the promptest yet, but cannot be so by much."""
        if 0 < self.offset_s - (now_s - remote_s) < _MOST_GAINED_S:
            self.offset_s = now_s - remote_s

    def take_answer(self, asked_s: float, remote_s: float, now_s: float) -> None:
        """Its clock read `remote_s` at some moment between our asking and now."""
        self._round_trips_s.append(now_s - asked_s)
        if remote_s > self._remote_s - _RESTART_SILENCE_S:  # else it has restarted, which its next message will show
            self.offset_s = max(self.offset_s, asked_s - remote_s)
            self._uplinks_s.append(min(remote_s + self.offset_s, now_s) - asked_s)
