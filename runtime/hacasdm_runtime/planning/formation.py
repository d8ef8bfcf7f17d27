"""Plain formation keeping: how far the team has come, and the velocity that would keep a drone in its slot.

No drone leads. Each works the team's progress out from the positions that it hears, so all agree without a vote.
"""

import math

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.geometry import clip, norm, rotate, shorten
from hacasdm_runtime.jit import Array, Record, inlined, kernel

ROW_M = 0.25
"""The spacing of a route table's rows."""
ARRIVAL_M = 1.0
SILENCE_S = 3.0
"""The formation stops waiting for a peer that has been silent this long."""
PREDICT_S = 0.9
"""A member is taken to fly on for at most this long after its last report."""

_SLOT_GAIN = 1.2  # 1/s
_ROUTE_GAIN = 0.5
_GOAL_GAIN = 1.1
_HEIGHT_GAIN = 1.5
_STAGGER_M = 0.42
_PREVIEW_M = 0.5
_SETTLING_M = 2.0
_PATIENCE_S = 2.5
_FULL_SPEED_MARGIN_M = 0.2  # a drone that needs a wider margin, in gusts for instance, also slows down
_CAUTION = 2.2  # 1/m

Pose = tuple[float, float, float, float, float]
Vector = tuple[float, float, float]


@inlined
def route_length(route: Array) -> float:
    return (len(route) - 1) * ROW_M


@inlined
def held_up(mind: Record) -> float:
    """From 0, for a team that makes progress, to 1 for one that has made none for some seconds."""
    return clip(mind.stalled / _PATIENCE_S - 1, 0.0, 1.0)


@inlined
def _pose(route: Array, progress: float) -> Pose:
    place = clip(progress, 0.0, route_length(route)) / ROW_M
    row = min(int(place), len(route) - 2)
    after = place - row
    before = 1 - after
    return (
        before * route[row, 0] + after * route[row + 1, 0],
        before * route[row, 1] + after * route[row + 1, 1],
        before * route[row, 2] + after * route[row + 1, 2],
        before * route[row, 3] + after * route[row + 1, 3],
        before * route[row, 4] + after * route[row + 1, 4],
    )


@inlined
def _slot(pose: Pose, drone: Record) -> Vector:
    north, east = rotate(drone.slot[0], drone.slot[1], pose[3], pose[4])
    return pose[0] + north, pose[1] + east, pose[2]


@inlined
def _offset(pose: Pose, drone: Record) -> Vector:
    """From a drone to its slot."""
    north, east, down = _slot(pose, drone)
    return north - drone.now[0], east - drone.now[1], down - drone.now[2]


@inlined
def _motion(route: Array, progress: float) -> Pose:
    """How the pose changes per metre of progress."""
    start = min(progress, route_length(route) - _PREVIEW_M)
    a, b = _pose(route, start), _pose(route, start + _PREVIEW_M)
    rate = 1 / _PREVIEW_M
    return (b[0] - a[0]) * rate, (b[1] - a[1]) * rate, (b[2] - a[2]) * rate, (b[3] - a[3]) * rate, (b[4] - a[4]) * rate


@kernel
def advance(route: Array, team: Array, progress: float) -> float:
    """One Gauss-Newton step toward the progress at which the slots best fit the team. It never goes back."""
    pose, motion = _pose(route, progress), _motion(route, progress)
    lead, scale = 1e-3, 2e-3  # a stretch on which no counted slot moves is stepped over
    for index in range(len(team)):
        if team[index].counted:
            behind, moves = _offset(pose, team[index]), _slot(motion, team[index])
            lead -= behind[0] * moves[0] + behind[1] * moves[1] + behind[2] * moves[2]
            scale += moves[0] ** 2 + moves[1] ** 2 + moves[2] ** 2
    return min(progress + clip(lead / scale, 0.0, 1.5), route_length(route))


@kernel
def follow_flight(route: Array, team: Array, positions: Array, slots: Array, progress: Array) -> None:
    come = 0.0
    for tick in range(len(positions)):
        for index in range(len(team)):
            for axis in range(3):
                team[index].now[axis] = positions[tick, index, axis]
        come = progress[tick] = advance(route, team, come)
        pose = _pose(route, come)
        for index in range(len(team)):
            slots[tick, index, 0], slots[tick, index, 1], slots[tick, index, 2] = _slot(pose, team[index])


@kernel
def keep_formation(mind: Record, team: Array, route: Array) -> None:
    """Bring the team up to this tick, and set the route frame, the formation's errors and `mind.nominal`."""
    for index in range(len(team)):
        drone = team[index]
        silence = mind.time - drone.time
        drone.counted = index == mind.index or (drone.known and drone.member and silence < SILENCE_S)
        for axis in range(3):
            drone.now[axis] = drone.position[axis] + drone.velocity[axis] * clip(silence, 0.0, PREDICT_S)
    mind.progress = advance(route, team, mind.progress)
    pose, own = _pose(route, mind.progress), team[mind.index]
    mind.centre[0], mind.centre[1], heading = pose[0], pose[1], norm(pose[3], pose[4])
    mind.along[0], mind.along[1] = pose[3] / heading, pose[4] / heading
    later = _pose(route, mind.progress + 4.0)
    mind.turn = pose[3] * later[4] - pose[4] * later[3]
    _measure_errors(mind, team, pose)

    to_go = route_length(route) - mind.progress
    to_goal = _offset(_pose(route, math.inf), own)
    mind.arrived |= to_go < 3.0 and to_goal[0] ** 2 + to_goal[1] ** 2 + to_goal[2] ** 2 < ARRIVAL_M**2
    if mind.arrived or mind.progress > mind.stall_mark + 1.0:
        mind.stall_mark, mind.stalled = mind.progress, 0.0
    else:
        mind.stalled += TICK_S

    astray = norm(mind.slot_error[0], mind.slot_error[1]) - 0.7 * ARRIVAL_M
    mind.latitude = clip(max(to_go / _SETTLING_M, astray), 0.0, 1 - held_up(mind))
    homing = _ROUTE_GAIN + (_GOAL_GAIN - _ROUTE_GAIN) * clip(2 - to_go / (2 * _SETTLING_M), 0.0, 1.0)
    cap = route[min(int(mind.progress / ROW_M) + 2, len(route) - 1), 5]
    speed = min(mind.limits.team_speed, cap, _GOAL_GAIN * to_go) * clip((4.5 - mind.straggle) / 2.5, 0.0, 1.0)
    speed *= clip(1 - _CAUTION * (mind.margin - _FULL_SPEED_MARGIN_M), 0.6, 1.0)
    moves = _slot(_motion(route, mind.progress + 0.3 * speed), own)
    back = shorten(mind.route_error[0], mind.route_error[1], 2.0)
    pull = shorten(mind.slot_error[0], mind.slot_error[1], 2.5)
    mind.nominal[0], mind.nominal[1] = shorten(
        speed * moves[0] + _SLOT_GAIN * pull[0] + homing * back[0],
        speed * moves[1] + _SLOT_GAIN * pull[1] + homing * back[1],
        mind.limits.speed,
    )
    mind.top_speed = clip(norm(mind.nominal[0], mind.nominal[1]), min(cap, mind.limits.speed), mind.limits.speed)
    sink = speed * moves[2] + _HEIGHT_GAIN * (mind.slot_error[2] + mind.route_error[2] + _give_way(mind, team))
    mind.nominal[2] = clip(sink, -mind.limits.climb, mind.limits.climb)


@inlined
def _give_way(mind: Record, team: Array) -> float:
    """How far to sink below the route. Two drones that are about to come close also part in height, as a last resort.

    The higher one rises. If they are level, the one that comes first in the fleet does.
    """
    own, sink = team[mind.index], 0.0
    for index in range(len(team)):
        peer = team[index]
        north, east = peer.now[0] - own.now[0], peer.now[1] - own.now[1]
        if peer.counted and index != mind.index and north * north + east * east < 12.0:
            closing = (peer.trend[0] - own.trend[0], peer.trend[1] - own.trend[1])
            seconds = -(north * closing[0] + east * closing[1]) / (closing[0] ** 2 + closing[1] ** 2 + 1e-6)
            seconds = clip(seconds, 0.0, 1.0)
            gap = norm(north + seconds * closing[0], east + seconds * closing[1]) - own.radius - peer.radius
            lower = own.now[2] - peer.now[2] + (0.2 if index < mind.index else -0.2)
            gap -= 2 * mind.limits.accuracy + 1.2 * max(mind.time - peer.time - 0.1, 0.0)
            sink += math.copysign(clip((0.8 - gap) / 0.5, 0.0, 1.0), lower)
    return (_STAGGER_M + 1.5 * min(mind.limits.accuracy, 0.2)) * clip(sink, -1.0, 1.0)


@inlined
def _measure_errors(mind: Record, team: Array, pose: Pose) -> None:
    members = 0
    for axis in range(3):
        mind.route_error[axis] = mind.team_velocity[axis] = 0.0
    for index in range(len(team)):
        if team[index].counted:
            members += 1
            offset = _offset(pose, team[index])
            for axis in range(3):
                mind.route_error[axis] += offset[axis]
                mind.team_velocity[axis] += team[index].velocity[axis]
    offset = _offset(pose, team[mind.index])
    for axis in range(3):
        mind.route_error[axis] /= members
        mind.team_velocity[axis] /= members
        mind.slot_error[axis] = offset[axis] - mind.route_error[axis]
    worst = 0.0
    for index in range(len(team)):
        if team[index].counted:
            offset = _offset(pose, team[index])
            worst = max(worst, (offset[0] - mind.route_error[0]) ** 2 + (offset[1] - mind.route_error[1]) ** 2)
    mind.straggle = math.sqrt(worst)
