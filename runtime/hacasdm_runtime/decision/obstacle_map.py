"""A drone's map: discs fused from its own and its peers' scans, with evidence that fades.

Each sighting is weighted by the inverse of its variance, so a near, whole view of a trunk outweighs a far or partial
one, and a drone's own camera outweighs a peer's, whose position and heading have errors of their own.
"""

import math

import numpy as np

from hacasdm_runtime.decision.free_space import empty, merge, roll
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.scan import CLEAR, FULL_RANGE, SECTORS, UNKNOWN
from hacasdm_runtime.decision.state import MAP_DISCS
from hacasdm_runtime.geometry import bearing, f32, norm, shorten, wrap
from hacasdm_runtime.jit import Array, Record, inlined, kernel

KEEP_M = 7.0
NEAR_M = 3.0
"""A well-seen disc this near is not forgotten, however long the drone looks elsewhere."""
FADE = 0.8
"""The share of a disc's evidence that is left after a tick."""
LIFE_PER_SIGHTING_S = 1.0
LONGEST_LIFE_S = 20.0

_TIDY_TICKS = 3
_FAR = f32(1e9)


@kernel
def clear_map(chart: Record) -> None:
    chart.count = chart.turn = 0
    for disc in range(MAP_DISCS):
        chart.north[disc], chart.east[disc], chart.radius[disc] = _FAR, _FAR, 0.0
    empty(chart.free)
    empty(chart.free_before)


@kernel
def age_map(chart: Record, own: Record, now: float) -> None:
    """Let a tick pass: fade the evidence, and forget what has lapsed or been left behind."""
    north, east = own.now[0], own.now[1]
    roll(chart, north, east, now)
    lead_north, lead_east = shorten(own.velocity[0], own.velocity[1], 3.0)  # what is kept lies ahead of a fast drone
    for disc in range(chart.count - 1, -1, -1):
        chart.weight[disc] = max(chart.weight[disc] * FADE, 1.0)
        squared = (chart.north[disc] - north) ** 2 + (chart.east[disc] - east) ** 2
        if squared > NEAR_M**2 or chart.life[disc] < 3 * LIFE_PER_SIGHTING_S:
            chart.life[disc] -= TICK_S
        from_lead = (chart.north[disc] - north - lead_north) ** 2 + (chart.east[disc] - east - lead_east) ** 2
        if chart.life[disc] <= 0 or from_lead > KEEP_M**2:
            _remove(chart, disc)
    chart.turn = (chart.turn + 1) % _TIDY_TICKS
    for disc in range(chart.count - 1 - chart.turn, -1, -_TIDY_TICKS):
        if _redundant(chart, disc):
            _remove(chart, disc)


@inlined
def _redundant(chart: Record, disc: int) -> bool:
    """Whether a better attested disc covers this one, to within the error that its own evidence allows."""
    north, east, weight = chart.north[disc], chart.east[disc], chart.weight[disc]
    spare = f32(min(0.02 + 1 / math.sqrt(weight), 0.2) - chart.radius[disc])
    count = np.int32(0)
    for other in range(MAP_DISCS):
        room = chart.radius[other] + spare
        inside = (chart.north[other] - north) ** 2 + (chart.east[other] - east) ** 2 < room * abs(room)
        count = np.int32(count + np.int32(inside & (chart.weight[other] > weight)))
    return bool(count > 0)


@kernel
def fuse(mind: Record, team: Array, source: int, view: Record) -> None:
    """Add what one scan shows, taken by the drone at `source` in the team."""
    chart, own = mind.map, source == mind.index
    team[source].vouches = view.vouches
    if own:
        for sector in range(SECTORS):
            if view.scan.ranges[sector] != UNKNOWN:
                mind.camera_time = max(mind.camera_time, view.scan.time)
                break
        _disprove(chart, view)
    elif not (mind.sharing and team[source].fused):
        return
    merge(chart.free, view.free)
    frame_error = 0.0 if own else 0.04 + 1.4 * mind.limits.accuracy
    for number in range(view.count):
        seen = view.sightings[number]
        error = norm(seen.error, frame_error)
        disc = _likest(chart, seen)
        unlike = norm(chart.north[disc] - seen.north, chart.east[disc] - seen.east)
        unlike += 0.5 * abs(chart.radius[disc] - seen.radius)
        if seen.whole and unlike < 0.1 + 2.5 * error + 0.3 * seen.radius:
            _blend(chart, disc, seen, 1 / error**2)
        elif not seen.whole and _explained(chart, seen, 0.02 + 1.3 * error):
            continue
        elif unlike < 0.05 + 1.5 * error and seen.radius > 0.8 * chart.radius[disc]:
            _blend(chart, disc, seen, 0.3 / error**2)
        elif not _is_a_drone(team, source, seen, view.scan.time):
            _add(chart, team[mind.index], seen, (1 if seen.whole else 0.3) / error**2)


@inlined
def _likest(chart: Record, seen: Record) -> int:
    """The disc most like a sighting. Cost and index share one integer, which lets the search vectorise."""
    north, east, radius = seen.north, seen.east, seen.radius
    best = np.int32(1 << 30)
    for disc in range(MAP_DISCS):
        cost = (chart.north[disc] - north) ** 2 + (chart.east[disc] - east) ** 2 + (chart.radius[disc] - radius) ** 2
        cost = cost if cost < f32(100) else f32(100)
        best = min(best, np.int32((np.int32(cost * f32(1e4)) << 8) | disc))
    return int(best & 255)


@inlined
def discs_at(chart: Record, north: float, east: float, slack: float) -> int:
    """How many discs come within `slack` of a point."""
    north, east, slack = f32(north), f32(east), f32(slack)
    count = np.int32(0)
    for disc in range(MAP_DISCS):
        inside = (chart.north[disc] - north) ** 2 + (chart.east[disc] - east) ** 2 < (chart.radius[disc] + slack) ** 2
        count = np.int32(count + np.int32(inside))
    return int(count)


@inlined
def _explained(chart: Record, seen: Record, slack: float) -> bool:
    """Whether the map already covers a piece of surface. If so, the discs that do are kept alive."""
    for point in range(3):
        if not discs_at(chart, seen.surface[point, 0], seen.surface[point, 1], slack):
            return False
    north, east, reach = seen.surface[1, 0], seen.surface[1, 1], f32(slack)
    for disc in range(MAP_DISCS):
        inside = (chart.north[disc] - north) ** 2 + (chart.east[disc] - east) ** 2 < (chart.radius[disc] + reach) ** 2
        longer = min(chart.life[disc] + f32(LIFE_PER_SIGHTING_S), f32(LONGEST_LIFE_S))
        chart.life[disc] = longer if inside else chart.life[disc]
    return True


@inlined
def _blend(chart: Record, disc: int, seen: Record, weight: float) -> None:
    chart.weight[disc] += weight
    gain = weight / chart.weight[disc]
    chart.north[disc] += gain * (seen.north - chart.north[disc])
    chart.east[disc] += gain * (seen.east - chart.east[disc])
    chart.radius[disc] += gain * (seen.radius - chart.radius[disc])
    chart.life[disc] = min(chart.life[disc] + LIFE_PER_SIGHTING_S, LONGEST_LIFE_S)


@kernel
def _add(chart: Record, own: Record, seen: Record, weight: float) -> None:
    """Start a disc. A full map gives up its farthest one for a nearer one."""
    if chart.count == MAP_DISCS:
        place, farthest = -1, norm(seen.north - own.position[0], seen.east - own.position[1])
        for disc in range(MAP_DISCS):
            distance = norm(chart.north[disc] - own.position[0], chart.east[disc] - own.position[1])
            if distance > farthest:
                place, farthest = disc, distance
        if place < 0:
            return
        _remove(chart, place)
    disc = chart.count
    chart.count += 1
    chart.north[disc], chart.east[disc], chart.radius[disc] = seen.north, seen.east, seen.radius
    chart.weight[disc], chart.life[disc] = weight, LIFE_PER_SIGHTING_S


@inlined
def _remove(chart: Record, disc: int) -> None:
    chart.count -= 1
    last = chart.count
    chart.north[disc], chart.east[disc], chart.radius[disc] = chart.north[last], chart.east[last], chart.radius[last]
    chart.weight[disc], chart.life[disc] = chart.weight[last], chart.life[last]
    chart.north[last], chart.east[last], chart.radius[last] = _FAR, _FAR, 0.0


@kernel
def _is_a_drone(team: Array, source: int, seen: Record, time: float) -> bool:
    """Whether a sighting is another drone of the team, which a real camera sees like any obstacle."""
    for index in range(len(team)):
        drone = team[index]
        if drone.known and index != source and abs(time - drone.time) < 1.0 and seen.radius < drone.radius + 0.15:
            north = drone.position[0] + drone.velocity[0] * (time - drone.time)
            east = drone.position[1] + drone.velocity[1] * (time - drone.time)
            if norm(seen.north - north, seen.east - east) < drone.radius + 0.05 + seen.error:
                return True
    return False


@kernel
def _disprove(chart: Record, view: Record) -> None:
    """Wear down each disc that the drone's own camera looks through: trim a flank, or cut the life of the whole."""
    scan = view.scan
    middle = scan.first_bearing + 0.5 * (SECTORS - 1) * scan.step
    for disc in range(chart.count):
        north, east, radius = chart.north[disc] - scan.north, chart.east[disc] - scan.east, chart.radius[disc]
        distance = norm(north, east)
        if radius < distance < view.vouches:
            angle, beyond = wrap(bearing(north, east) - middle), 1.1 * distance + 0.1
            if _sees_past(scan, angle, beyond):
                chart.life[disc] *= 0.25
                chart.radius[disc] *= 0.8
            elif radius > 0.15 and distance < NEAR_M:
                for side in (-1.0, 1.0):
                    if _sees_past(scan, angle + side * (radius - 0.07) / distance, beyond):
                        trim = 0.1 * radius
                        chart.radius[disc] -= trim
                        chart.north[disc] += side * trim * east / distance
                        chart.east[disc] -= side * trim * north / distance


@inlined
def _sees_past(scan: Record, angle: float, distance: float) -> bool:
    """Whether the three sectors about an angle from the scan's middle all reach beyond a distance."""
    sector = math.floor(angle / scan.step + 0.5 * SECTORS)
    if not 0 < sector < SECTORS - 1:
        return False
    left, centre, right = scan.ranges[sector - 1], scan.ranges[sector], scan.ranges[sector + 1]
    beyond = min(distance * FULL_RANGE / scan.reach, CLEAR - 0.5)
    return min(left, centre, right) > beyond and max(left, centre, right) != UNKNOWN
