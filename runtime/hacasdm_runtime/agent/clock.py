"""Setting another device's clock against ours, so that a message that waited in a queue shows its true age."""

from math import inf

_SLOWEST_CLOCK = 0.05  # how much slower than ours it may run: a simulator on a busy computer does
_RESTART_FALL_S = 3.0
_RESTART_SILENCE_S = 1.0


class RemoteClock:
    """Takes the promptest message so far as having had no delay."""

    def __init__(self) -> None:
        self.restarts = 0
        self._remote_s = -inf
        self._heard_s = -inf
        self._offset_s = inf

    def local_time(self, remote_s: float, now_s: float) -> float | None:
        """When a message stamped `remote_s` was made, on our clock. None if a newer one has already come."""
        if remote_s <= self._remote_s:
            fall_s = self._remote_s - remote_s
            if not fall_s or (fall_s < _RESTART_FALL_S and now_s - self._heard_s < _RESTART_SILENCE_S):
                return None
            self.restarts += 1
            self._offset_s = inf
        self._offset_s = min(self._offset_s + _SLOWEST_CLOCK * (now_s - self._heard_s), now_s - remote_s)
        self._remote_s, self._heard_s = remote_s, now_s
        return min(remote_s + self._offset_s, now_s)
