"""Where a formation's centre may go inside a fence, and the shortest way between two such places."""

import functools
import heapq
import math
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from hacasdm_runtime.config.fence import Zone
from hacasdm_runtime.errors import InputError

Point = tuple[float, float]

_SLACK_M = 0.05  # detours keep this much more than the clearance, so that rounding cannot make them fail it


class Airspace:
    """The points that are inside the fence and at least `clearance_m` from every edge of it."""

    def __init__(self, zones: Sequence[Zone], clearance_m: float) -> None:
        self._zones = zones
        self._clearance_m = clearance_m
        self._polygons = [shapely.Polygon(zone.ring) for zone in zones]
        self._area = self._polygons[0].difference(shapely.union_all(self._polygons[1:]))
        self._edges = shapely.multilinestrings([polygon.exterior for polygon in self._polygons])
        shapely.prepare([self._area, self._edges])

    def check(self, point: Point) -> None:
        """Raise `InputError` naming the zone that rules `point` out, if one does."""
        where = shapely.Point(point)
        if self._area.contains(where) and not shapely.dwithin(self._edges, where, self._clearance_m):
            return
        for zone, polygon in zip(self._zones, self._polygons, strict=True):
            if polygon.contains(where) != zone.keep_in:
                side = "outside the fence's boundary" if zone.keep_in else "inside an exclusion zone"
                raise InputError(f"lies {side} ({zone.name})")
        gap_m, name = min(
            (p.exterior.distance(where), z.name) for z, p in zip(self._zones, self._polygons, strict=True)
        )
        raise InputError(
            f"lies {gap_m:.1f} m from the fence ({name}), and the formation needs {self._clearance_m:.1f} m"
        )

    def detour(self, start: Point, goal: Point) -> list[Point]:
        """The turning points of the shortest way between two checked points: none if it is straight (A*)."""
        if self._clear(np.array(start), np.array([goal]))[0]:
            return []
        corners, arriving, leaving = self._corners
        points = np.vstack([corners, goal, start])
        goal_index, start_index = len(corners), len(corners) + 1
        arriving, leaving = (np.vstack([sides, np.zeros((2, 2))]) for sides in (arriving, leaving))
        to_goal = np.linalg.norm(points - goal, axis=1)
        flown = np.full(len(points), math.inf)
        came_from = np.full(len(points), -1)
        flown[start_index] = 0.0
        waiting = [(to_goal[start_index], start_index)]
        while waiting:
            estimate, here = heapq.heappop(waiting)
            if here == goal_index:
                turns = []
                while (here := came_from[here]) != start_index:
                    turns.append((float(points[here, 0]), float(points[here, 1])))
                return turns[::-1]
            if estimate > flown[here] + to_goal[here]:
                continue
            steps = points - points[here]
            through_here = flown[here] + np.linalg.norm(steps, axis=1)
            useful = through_here < flown - 1e-9
            useful &= _grazes(steps, arriving, leaving) & _grazes(steps, arriving[here], leaving[here]) | (
                (here == start_index) | (np.arange(len(points)) == goal_index)
            )
            candidates = np.flatnonzero(useful)
            for there in candidates[self._clear(points[here], points[candidates])]:
                flown[there], came_from[there] = through_here[there], here
                heapq.heappush(waiting, (flown[there] + to_goal[there], there))
        raise InputError(f"no way inside the fence leads there with the {2 * self._clearance_m:.1f} m of width needed")

    def _clear(self, start: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.bool_]:
        legs = shapely.linestrings(np.stack([np.broadcast_to(start, ends.shape), ends], axis=1))
        return ~shapely.dwithin(self._edges, legs, self._clearance_m)

    @functools.cached_property
    def _corners(self) -> tuple[NDArray[np.float64], ...]:
        """The corners that jut into the airspace, the only places where a shortest way turns, and their two sides."""
        shrunk = self._area.buffer(-self._clearance_m - _SLACK_M, join_style="mitre", mitre_limit=1.1)
        found = [np.empty((0, 6))]
        for ring in shapely.get_rings(shapely.get_parts(shrunk.normalize())):  # the airspace is on their right
            corners = shapely.get_coordinates(ring)[:-1].round(3)  # so that every computer breaks a tie the same way
            arriving, leaving = corners - np.roll(corners, 1, axis=0), np.roll(corners, -1, axis=0) - corners
            found.append(np.hstack([corners, arriving, leaving])[_cross(arriving, leaving) > 0])
        return tuple(np.hsplit(np.vstack(found), 3))


def _grazes(
    steps: NDArray[np.float64], arriving: NDArray[np.float64], leaving: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether a line along each step only touches a corner with these sides."""
    return _cross(steps, arriving) * _cross(steps, leaving) <= 1e-3


def _cross(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
