"""OBSTACLE_DISTANCE messages, turned into scans that know where and when they were captured."""

from collections import deque
from math import inf, radians

import numpy as np

from hacasdm_runtime.agent.clock import RemoteClock
from hacasdm_runtime.agent.estimates import STALE_S
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.decision.scan import SECTORS, UNKNOWN, Scan, quantise
from hacasdm_runtime.link.mavlink import Message
from hacasdm_runtime.link.messages import mav

UNKNOWN_CM = 65535

_BODY_FRAMES = (mav.MAV_FRAME_BODY_FRD, mav.MAV_FRAME_BODY_NED, mav.MAV_FRAME_BODY_OFFSET_NED)
_NORTH_FRAMES = (mav.MAV_FRAME_GLOBAL, mav.MAV_FRAME_LOCAL_NED)
_NARROWEST_DEG, _WIDEST_DEG = 0.01, 360 / SECTORS
_NOTHING_KNOWN = bytes([UNKNOWN]) * SECTORS


class Scanner:
    """Reads one camera."""

    def __init__(self, camera: Camera) -> None:
        self.seen_s = -inf  # when it last showed anything, even empty air
        self._camera = camera
        self._clock = RemoteClock()
        self._waiting: deque[tuple[float, Message]] = deque(maxlen=2)
        quantise(np.zeros(SECTORS, np.float32), camera.range_m)  # so that it is compiled before the first tick

    def read(self, message: Message, now_s: float) -> None:
        """Take in a message. One that repeats or precedes the last is dropped."""
        sent_s = self._clock.local_time(message.time_usec / 1e6, now_s) if message.time_usec else now_s
        if sent_s is not None:
            self._waiting.append((sent_s - self._camera.latency_s, message))

    def scans(self, telemetry: Telemetry, now_s: float) -> list[Scan]:
        """The newest usable scans since the last call, oldest first."""
        scans = []
        while self._waiting:
            time_s, message = self._waiting.popleft()
            if now_s - time_s < STALE_S + self._camera.latency_s and (fan := self._fan(message)):
                self.seen_s = now_s
                if fix := telemetry.fix(time_s):
                    first_deg, step_deg, reach_m, codes = fan
                    first = radians(first_deg) + (fix.yaw if message.frame in _BODY_FRAMES else 0.0)
                    scans.append(Scan(time_s, *fix.position[:2], first, radians(step_deg), reach_m, codes))
        return scans

    def _fan(self, message: Message) -> tuple[float, float, float, np.ndarray] | None:
        """The first bearing, a positive step, the reach and the coded ranges; None if the message shows nothing."""
        first_deg, step_deg = message.angle_offset, message.increment_f or message.increment
        sensible = _NARROWEST_DEG <= abs(step_deg) <= 360 and abs(first_deg) <= 720 and message.max_distance
        if not (sensible and (message.frame in _BODY_FRAMES or message.frame in _NORTH_FRAMES)):
            return None
        reach_m = min(message.max_distance / 100, self._camera.range_m)
        centimetres = np.frombuffer(message.distances, "<u2")
        if abs(step_deg) > _WIDEST_DEG + 1e-3:  # fewer, wider sectors: split them
            fine_deg = _WIDEST_DEG if step_deg > 0 else -_WIDEST_DEG
            centimetres = centimetres[((np.arange(SECTORS) + 0.5) * fine_deg / step_deg).astype(int)]
            first_deg, step_deg = first_deg + (fine_deg - step_deg) / 2, fine_deg
        if step_deg < 0:
            centimetres, first_deg, step_deg = centimetres[::-1], first_deg + (SECTORS - 1) * step_deg, -step_deg
        codes = quantise(centimetres.astype(np.float32), round(reach_m * 100))
        codes[centimetres == UNKNOWN_CM] = UNKNOWN
        return None if codes.tobytes() == _NOTHING_KNOWN else (first_deg, step_deg, reach_m, codes)
