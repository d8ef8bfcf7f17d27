"""Keeping a simulation to the wall clock."""

import time

STEP_S = 0.02


class Pace:
    """Simulated time starts at the first `wait`. After a stall it catches up."""

    def __init__(self) -> None:
        self._start_s: float | None = None

    def wait(self, now_s: float) -> None:
        """Sleep until the wall clock has reached `now_s`."""
        if self._start_s is None:
            self._start_s = time.monotonic() - now_s
        time.sleep(max(0.0, self._start_s + now_s - time.monotonic()))
