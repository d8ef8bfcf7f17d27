"""For a camera's driver: the messages of a range image or a planar scan, and a planar scan from a depth image."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.agent.camera import UNKNOWN_CM
from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.jit import allocating_kernel
from hacasdm_runtime.link.images import CAPTURE_TYPE, Capture, pack_capture
from hacasdm_runtime.link.mavlink import Message
from hacasdm_runtime.link.messages import COMPANION_COMPONENT, ObstacleDistance, Tunnel, mav
from hacasdm_runtime.link.pieces import cut
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS, SECTORS, quantise


class Pinhole(NamedTuple):
    """A camera's focal lengths and principal point in pixels, where the top left pixel's middle is (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float


def depth_to_scan(
    depth_m: ArrayLike,
    lens: Pinhole,
    roll: float,
    pitch: float,
    camera: Camera,
    *,
    mount_pitch: float = 0.0,
    half_height_m: float = 0.5,
) -> NDArray[np.float32]:
    """The nearest horizontal range in each of 72 sectors across `camera.view_deg`, from the left.

    `depth_m` is distance along the optical axis: infinity where nothing is in range, and zero or NaN where the camera
    cannot tell. Angles are radians, as ATTITUDE has them: right side down and nose up are positive. Only points within
    `half_height_m` of the camera's level count, which leaves out the ground and the canopy.

    A sector is infinite (clear) only if most of its level rays were measured. Otherwise it is NaN (unknown), as it is
    when the aircraft leans so far that the horizon leaves the image.
    """
    depth = np.ascontiguousarray(depth_m, np.float32)
    if depth.ndim != 2 or not (lens.fx > 0 and lens.fy > 0):
        raise InputError("a depth image must be rows by columns, with focal lengths above zero")
    ranges = np.full(SECTORS, np.nan, np.float32)
    if math.isfinite(roll + pitch + mount_pitch):
        to_level = _pitched(pitch) @ _rolled(roll) @ _pitched(mount_pitch)
        view = math.radians(camera.view_deg)
        _level(depth, np.array(lens, float), to_level, view, float(camera.range_m), float(half_height_m), ranges)
    return ranges


def scan_message(ranges_m: ArrayLike, camera: Camera, capture_time_s: float) -> Message:
    """The OBSTACLE_DISTANCE of such ranges, for `link.mavlink.Encoder`. The time is on any clock that rises."""
    reach_cm, step_deg = round(camera.range_m * 100), camera.view_deg / SECTORS
    centimetres = np.fmin(np.minimum(np.multiply(ranges_m, 100), reach_cm + 1), UNKNOWN_CM)  # fmin replaces NaN
    return ObstacleDistance(
        time_usec=round(capture_time_s * 1e6),
        distances=centimetres.round().astype("<u2").tobytes(),
        max_distance=reach_cm,
        increment_f=step_deg,
        angle_offset=(step_deg - camera.view_deg) / 2,
        frame=mav.MAV_FRAME_BODY_FRD,
    )


def image_messages(ranges_m: ArrayLike, camera: Camera, capture_time_s: float) -> list[Message]:
    """The messages of one range image, for `link.mavlink.Encoder`. The time is on any clock that rises.

    `ranges_m` is 24 rows from the top by 64 columns from the left, equal in angle across the camera's two views, in the
    airframe's own axes: the agent knows how that was tilted. Each is the distance to the nearest thing in its bin,
    infinity if there is none in range, or NaN if the camera cannot tell.
    """
    if np.shape(ranges_m) != (ROWS, COLUMNS):
        raise InputError(f"a range image is {ROWS} rows by {COLUMNS} columns, not {np.shape(ranges_m)}")
    if not camera.vertical_view_deg:
        raise InputError("a range image needs a camera with a vertical_view_deg; a planar one sends `scan_message`")
    views, reach_m = map(math.radians, (camera.view_deg, camera.vertical_view_deg)), round(camera.range_m, 2)
    capture = Capture._make([capture_time_s, *views, reach_m, quantise(ranges_m, reach_m)])
    pieces, receipt = cut(pack_capture(capture), 0, COMPANION_COMPONENT)
    return [*pieces, Tunnel(CAPTURE_TYPE, 0, COMPANION_COMPONENT, len(receipt), receipt)]


def _rolled(angle: float) -> NDArray[np.float64]:
    return np.array([[1, 0, 0], [0, math.cos(angle), -math.sin(angle)], [0, math.sin(angle), math.cos(angle)]])


def _pitched(angle: float) -> NDArray[np.float64]:
    return np.array([[math.cos(angle), 0, math.sin(angle)], [0, 1, 0], [-math.sin(angle), 0, math.cos(angle)]])


@allocating_kernel
def _level(
    depth: NDArray, lens: NDArray, to_level: NDArray, view: float, reach: float, half_height: float, ranges: NDArray
) -> None:
    nearest = np.full(SECTORS, np.inf)
    votes = np.zeros(SECTORS, np.int64)  # level rays that were measured, less those that were not
    for row in range(depth.shape[0]):
        below = (row - lens[3]) / lens[1]
        for column in range(depth.shape[1]):
            beside = (column - lens[2]) / lens[0]
            ahead = to_level[0, 0] + to_level[0, 1] * beside + to_level[0, 2] * below
            right = to_level[1, 0] + to_level[1, 1] * beside + to_level[1, 2] * below
            down = abs(to_level[2, 0] + to_level[2, 1] * beside + to_level[2, 2] * below)
            outward, distance = math.sqrt(ahead * ahead + right * right), depth[row, column]
            stays_level = down * reach <= half_height * outward
            returns = distance > 0 and distance * down <= half_height and distance * outward <= reach
            if stays_level or returns:
                sector = math.floor((math.atan2(right, ahead) / view + 0.5) * SECTORS)
                if 0 <= sector < SECTORS:
                    if returns:
                        nearest[sector] = min(nearest[sector], distance * outward)
                    if stays_level:
                        votes[sector] += 1 if distance > 0 else -1
    for sector in range(SECTORS):
        if nearest[sector] <= reach or votes[sector] > 0:
            ranges[sector] = nearest[sector]
