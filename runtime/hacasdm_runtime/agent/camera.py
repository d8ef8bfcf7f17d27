"""A camera's messages, turned into range images that know where and when they were captured."""

import functools
from collections import deque
from math import inf, radians
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.agent.clock import RemoteClock
from hacasdm_runtime.agent.estimates import STALE_S
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.link.images import CAPTURE_TYPE, Capture, unpack_capture
from hacasdm_runtime.link.mavlink import Message
from hacasdm_runtime.link.messages import ObstacleDistance, Tunnel, V2Extension, mav
from hacasdm_runtime.link.pieces import Joiner
from hacasdm_runtime.perception.range_image import FULL_RANGE, SECTORS, UNKNOWN, RangeImage, quantise

UNKNOWN_CM = 65535
CAMERA_MESSAGES = (ObstacleDistance, V2Extension, Tunnel)

_BODY_FRAMES = (mav.MAV_FRAME_BODY_FRD, mav.MAV_FRAME_BODY_NED, mav.MAV_FRAME_BODY_OFFSET_NED)
_NORTH_FRAMES = (mav.MAV_FRAME_GLOBAL, mav.MAV_FRAME_LOCAL_NED)
_NARROWEST_DEG, _WIDEST_DEG = 0.01, 360 / SECTORS
_MOST_WAITING = 6  # images that wait for their attitude: `STALE_S` of them at 10 Hz
_MOST_A_TICK = 2


class _Shot(NamedTuple):
    """What a camera sent, before it has a pose."""

    capture: Capture
    axis_rad: float = 0.0  # of a planar scan: the middle of its view, clockwise from the nose
    from_north: bool = False  # or from north


class Scanner:
    """Reads one camera."""

    def __init__(self, camera: Camera) -> None:
        self.seen_s = -inf  # when it last showed anything, even empty air
        self.planar = False  # whether that was a planar scan
        self._camera = camera
        self._clock, self._joiner = RemoteClock(), Joiner()
        self._waiting: deque[tuple[float, _Shot]] = deque(maxlen=_MOST_WAITING)
        quantise(np.zeros(SECTORS, np.float32), camera.range_m)  # so that it is compiled before the first tick

    def read(self, message: Message, frame: bytes, now_s: float) -> None:
        """Take in one of `CAMERA_MESSAGES`. An image that repeats or precedes the last is dropped."""
        if type(message) is V2Extension:
            self._joiner.add(frame)
            return
        shot = self._read_scan(message) if type(message) is ObstacleDistance else self._read_image(message)
        if shot is None:
            return
        stamp_s = shot.capture.time_s
        sent_s = self._clock.local_time(stamp_s, now_s) if stamp_s else now_s
        if sent_s is not None and now_s - sent_s < STALE_S and shot.capture.codes.min() < UNKNOWN:
            self.seen_s, self.planar = now_s, not shot.capture.vertical_view_rad
            self._waiting.append((sent_s - self._camera.latency_s, shot))

    def images(self, telemetry: Telemetry, now_s: float) -> list[RangeImage]:
        """The newest images that have got their pose since the last call, oldest first.

        One whose attitude has not come yet waits for it.
        """
        images, unplaced = [], list[tuple[float, _Shot]]()
        for time_s, shot in self._waiting:
            if now_s - time_s < STALE_S + self._camera.latency_s:
                if image := _place(shot, time_s, telemetry):
                    images.append(image)
                    unplaced.clear()
                else:
                    unplaced.append((time_s, shot))
        self._waiting = deque(unplaced, _MOST_WAITING)
        return images[-_MOST_A_TICK:]

    def _read_image(self, message: Message) -> _Shot | None:
        receipt = message.payload[: message.payload_length]
        if message.payload_type != CAPTURE_TYPE or (joined := self._joiner.take(receipt)) is None:
            return None
        try:
            capture = unpack_capture(joined[1])
        except ValueError:
            return None
        trusted_m = round(self._camera.range_m, 2)
        if capture.reach_m > trusted_m:
            capture = capture._replace(reach_m=trusted_m, codes=_recoding(capture.reach_m, trusted_m)[capture.codes])
        return _Shot(capture)

    def _read_scan(self, message: Message) -> _Shot | None:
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
            centimetres = centimetres[::-1]
        codes = quantise(centimetres, round(reach_m * 100))
        codes[centimetres == UNKNOWN_CM] = UNKNOWN
        view_rad = radians(min(abs(step_deg) * SECTORS, 360))
        capture = Capture(message.time_usec / 1e6, view_rad, 0.0, reach_m, codes.reshape(1, SECTORS))
        return _Shot(capture, radians(first_deg + step_deg * (SECTORS - 1) / 2), message.frame in _NORTH_FRAMES)


def _place(shot: _Shot, time_s: float, telemetry: Telemetry) -> RangeImage | None:
    if (fix := telemetry.fix(time_s)) is None:
        return None
    if shot.capture.vertical_view_rad:
        attitude = telemetry.attitude(time_s)
    else:
        attitude = 0.0, 0.0, shot.axis_rad + (0.0 if shot.from_north else fix.yaw)
    return attitude and RangeImage(time_s, fix.position, attitude, *shot.capture[1:])


@functools.lru_cache(maxsize=1)
def _recoding(reach_m: float, shorter_m: float) -> NDArray[np.uint8]:
    """What each code becomes when the reach is cut short."""
    table = np.arange(UNKNOWN + 1, dtype=np.uint8)
    table[: FULL_RANGE + 1] = quantise(np.linspace(0, reach_m, FULL_RANGE + 1), shorter_m)
    return table
