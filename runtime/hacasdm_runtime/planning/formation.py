"""Plain formation keeping: how far the team has come, and the velocity that would keep a drone in its slot.

No drone leads. Each works the team's progress out from the positions that it hears, so all agree without a vote.
"""

import math

from hacasdm_runtime.geometry import Vector, clip, dot, length, level, limited, rotate, scaled, unit
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.rate import TICK_S

ROW_M = 0.25
"""The spacing of a route table's rows."""
ARRIVAL_M = 1.0
SILENCE_S = 3.0
"""The formation stops waiting for a peer that has been silent this long."""
PREDICT_S = 0.9
"""A member is taken to fly on for at most this long after its last report."""

ALONG_GAIN, ACROSS_GAIN, HEIGHT_GAIN = 1.5, 1.3, 1.5
"""How fast a drone closes on its slot, 1/s."""

_ROUTE_GAIN, _GOAL_GAIN = 0.5, 1.1  # likewise the team on the route, and on the goal
_FARTHEST_PULL_M, _FARTHEST_HOMING_M = 2.5, 2.0
_PREVIEW_M, _PREVIEW_S = 0.5, 0.3
_SETTLING_M = 2.0
_LAST_M = 3.0  # of the route: here a drone makes straight for its slot, whichever way that lies
_PATIENCE_S = 2.5
_WAITS_FROM_M, _STOPS_AFTER_M = 1.5, 1.6  # the team slows for a drone this far behind its slot, and then stops
_LEEWAY_PER_DRONE_M, _MOST_LEEWAY_M = 0.25, 3.0  # more in a large swarm, in which some drone is always behind
_SLOWS_FROM_M, _SLOWEST_SHARE = 0.8, 0.25  # and a drone slows while it is this far from the route's height
_LEAST_ONWARD, _STEEPEST_SIDEWAYS = 0.25, 0.6  # under way it keeps this share of the team's speed, and this slope
_SPREAD_ALONG, _SPREAD_ACROSS, _SPREAD_FADES_M = 1.5, 0.6, 6.0  # how slots part, for each metre that tubes have grown
_ESCORT_S, _ESCORT_MPS, _ESCORT_SIGHT, _NEAREST_ESCORT_M = 3.0, 1.0, 0.6, 1.8
_STEEP, _SPIRAL_AFTER_S, _CIRCLE_MPS, _CIRCLE_RPS = 0.15, 1.5, 1.2, 0.9
_WAITING_MPS = 0.6

Pose = tuple[float, float, float, float, float]

MEMBER = record(
    ("position", "f8", 3),  # as last reported
    ("velocity", "f8", 3),
    ("time", "f8"),  # of that report
    ("now", "f8", 3),  # the position carried forward to this tick
    ("slot", "f8", 2),  # along and across
    ("radius", "f8"),
    ("sight", "f8"),  # how far its camera is sure to see the site's thinnest obstacle, m
    ("known", "?"),  # in the air, as far as we know
    ("member", "?"),  # says that it flies with the formation
    ("counted", "?"),  # a member, and heard lately
    ("fused", "?"),  # its images go into our map
)
"""What a drone knows of one drone of the fleet. A `team` is an array of these, with the drone itself among them."""

FORMATION = record(
    ("progress", "f8"),  # the team's distance along the route table
    ("stalled", "f8"),  # seconds without progress
    ("spiral", "f8"),  # seconds for which it has been kept from a steep leg, and then has circled
    ("stall_mark", "f8"),
    ("centre", "f8", 3),  # of the route there
    ("along", "c16"),  # the route's direction. "Route frame" means x along this and y to its right
    ("slot_error", "f8", 3),  # to its slot, about the team's centre
    ("route_error", "f8", 3),  # from the team's centre to the route
    ("team_velocity", "f8", 3),
    ("straggle", "f8"),  # how far the worst member is from its slot
    ("behind", "f8"),  # how far the last is behind its slot
    ("last", "i8"),  # which that is
    ("turn", "f8"),  # of the formation over the next few metres, rad
    ("course", "c16"),  # the direction in which its slot moves; zero near the goal, and where it hardly does
    ("look", "c16"),  # toward a drone that needs this one's camera; otherwise zero
    ("velocity", "c16"),  # that would keep it in its slot, if nothing were in the way
    ("sink", "f8"),
    ("to_go", "f8"),  # along the route, m
    ("goal", "c16"),  # its slot at the end
    ("top_speed", "f8"),  # of a command here: the route's cap, or what regaining the slot takes if that is more
    ("residual_gain", "f8"),  # the share of an action that counts: it fades at the goal, and while the team is held up
    ("arrived", "?"),
)


@inlined
def route_length(route: Array) -> float:
    return (len(route) - 1) * ROW_M


@inlined
def held_up(formation: Record) -> float:
    """From 0, for a team that makes progress, to 1 for one that has made none for some seconds."""
    return clip(formation.stalled / _PATIENCE_S - 1, 0.0, 1.0)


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


@inlined
def hear(drone: Record, time: float, position: Vector, velocity: Vector, member: bool) -> None:
    """Take in a report of a drone's state, unless a later one has already come."""
    if time > drone.time:
        drone.time, drone.known, drone.member = time, True, member
        for axis in range(3):
            drone.position[axis], drone.velocity[axis] = position[axis], velocity[axis]


@inlined
def place_at(drone: Record, time: float) -> Vector:
    ahead = clip(time - drone.time, -PREDICT_S, PREDICT_S)
    position, velocity = drone.position, drone.velocity
    return position[0] + ahead * velocity[0], position[1] + ahead * velocity[1], position[2] + ahead * velocity[2]


@kernel
def carry_forward(team: Array, own: int, time: float) -> None:
    """Bring the team up to this tick."""
    for index in range(len(team)):
        drone = team[index]
        drone.counted = index == own or (drone.known and drone.member and time - drone.time < SILENCE_S)
        drone.now[0], drone.now[1], drone.now[2] = place_at(drone, time)


@kernel
def keep_formation(formation: Record, team: Array, index: int, route: Array, limits: Record, growth: float) -> None:
    """Set the route frame, the formation's errors, and the velocity that would close them.

    `growth` is how much wider than in calm air its tube is. The formation spreads to match.
    """
    formation.progress = advance(route, team, formation.progress)
    pose, own = _pose(route, formation.progress), team[index]
    formation.centre[0], formation.centre[1], formation.centre[2] = pose[0], pose[1], pose[2]
    formation.along = unit(complex(pose[3], pose[4]))
    later = _pose(route, formation.progress + 4.0)
    formation.turn = pose[3] * later[4] - pose[4] * later[3]
    _measure_errors(formation, team, index, pose)

    formation.to_go = to_go = route_length(route) - formation.progress
    to_goal = _offset(_pose(route, math.inf), own)
    formation.goal = level(own.now) + complex(to_goal[0], to_goal[1])
    formation.arrived |= to_go < _LAST_M and to_goal[0] ** 2 + to_goal[1] ** 2 + to_goal[2] ** 2 < ARRIVAL_M**2
    if formation.arrived or formation.progress > formation.stall_mark + 1.0:
        formation.stall_mark, formation.stalled = formation.progress, 0.0
    else:
        formation.stalled += TICK_S
    astray = length(level(formation.slot_error)) - 0.7 * ARRIVAL_M
    formation.residual_gain = clip(max(to_go / _SETTLING_M, astray), 0.0, 1 - held_up(formation))

    cap = route[min(int(formation.progress / ROW_M) + 2, len(route) - 1), 5]
    below = formation.slot_error[2] + formation.route_error[2]
    speed = min(limits.team_speed, cap, _GOAL_GAIN * to_go)
    leeway = _WAITS_FROM_M + growth + min(_LEEWAY_PER_DRONE_M * max(len(team) - 5, 0), _MOST_LEEWAY_M)
    speed *= clip(1 - (formation.behind - leeway) / _STOPS_AFTER_M, 0.0, 1.0)
    moves = _slot(_motion(route, formation.progress + _PREVIEW_S * speed), own)
    formation.sink = clip(speed * moves[2] + HEIGHT_GAIN * below, -limits.climb, limits.climb)
    speed *= clip(1 - (abs(below) - _SLOWS_FROM_M), _SLOWEST_SHARE, 1.0)
    _steer(formation, own, complex(moves[0], moves[1]), speed, growth)
    _lend_camera(formation, own, team[formation.last])
    _spiral(formation, own, moves[2])
    formation.velocity = limited(formation.velocity, limits.speed)
    formation.top_speed = clip(length(formation.velocity), min(cap, limits.speed), limits.speed)


@inlined
def _steer(formation: Record, own: Record, moves: complex, speed: float, growth: float) -> None:
    """`moves` is how far its slot goes for each metre of the route."""
    along, to_go = formation.along, formation.to_go
    spread = growth * clip(to_go / _SPREAD_FADES_M - 0.5, 0.0, 1.0)
    parted = complex(_SPREAD_ALONG * spread * own.slot[0], _SPREAD_ACROSS * spread * own.slot[1])
    error = limited(level(formation.slot_error) * along.conjugate() + parted, _FARTHEST_PULL_M)
    homing = _ROUTE_GAIN + (_GOAL_GAIN - _ROUTE_GAIN) * clip(2 - to_go / (2 * _SETTLING_M), 0.0, 1.0)
    formation.velocity = scaled(moves, speed) + complex(ALONG_GAIN * error.real, ACROSS_GAIN * error.imag) * along
    formation.velocity += scaled(limited(level(formation.route_error), _FARTHEST_HOMING_M), homing)
    formation.course = unit(moves) if to_go > _LAST_M and length(moves) > 0.6 else 0j
    if formation.course:  # among obstacles, flying back or across to a slot only gets in the others' way
        local = formation.velocity * formation.course.conjugate()
        ahead = max(local.real, _LEAST_ONWARD * speed)
        aside = clip(local.imag, -_STEEPEST_SIDEWAYS * ahead, _STEEPEST_SIDEWAYS * ahead)
        formation.velocity = complex(ahead, aside) * formation.course


@inlined
def _spiral(formation: Record, own: Record, steepness: float) -> None:
    """No camera looks straight up or down. A drone that is kept from a steep leg flies a lap, and so sees it."""
    kept = (
        abs(steepness) > _STEEP
        and abs(own.velocity[2]) < 0.3 * abs(formation.sink)
        and length(formation.velocity) < _CIRCLE_MPS
    )
    formation.spiral = formation.spiral + TICK_S if kept or formation.spiral > _SPIRAL_AFTER_S else 0.0
    angle = _CIRCLE_RPS * (formation.spiral - _SPIRAL_AFTER_S)
    if angle > 0:
        formation.velocity, formation.course = (
            formation.along * _CIRCLE_MPS * complex(math.cos(angle), math.sin(angle)),
            0j,
        )
        formation.spiral = formation.spiral if angle < math.tau else 0.0


@inlined
def _lend_camera(formation: Record, own: Record, last: Record) -> None:
    """A drone that waits for one with a duller camera looks back to show it the way, and at length goes nearer."""
    waits = length(formation.velocity) < _WAITING_MPS and not formation.arrived
    needs = last.sight < own.sight and formation.behind > 0.5 and length(level(last.velocity)) < _ESCORT_MPS
    formation.look = level(last.now) - level(own.now) if needs and (waits or formation.stalled > _ESCORT_S) else 0j
    too_far = length(formation.look) - max(_ESCORT_SIGHT * own.sight + 0.5, _NEAREST_ESCORT_M)
    if formation.stalled > _ESCORT_S and too_far > -0.3 and formation.look:
        formation.velocity, formation.course = scaled(unit(formation.look), clip(too_far, 0.0, _ESCORT_MPS)), 0j


@inlined
def _measure_errors(formation: Record, team: Array, own: int, pose: Pose) -> None:
    members = 0
    for axis in range(3):
        formation.route_error[axis] = formation.team_velocity[axis] = 0.0
    for index in range(len(team)):
        if team[index].counted:
            members += 1
            offset = _offset(pose, team[index])
            for axis in range(3):
                formation.route_error[axis] += offset[axis]
                formation.team_velocity[axis] += team[index].velocity[axis]
    offset = _offset(pose, team[own])
    for axis in range(3):
        formation.route_error[axis] /= members
        formation.team_velocity[axis] /= members
        formation.slot_error[axis] = offset[axis] - formation.route_error[axis]
    worst, formation.behind, formation.last = 0.0, 0.0, own
    for index in range(len(team)):
        if team[index].counted:
            offset = _offset(pose, team[index])
            worst = max(
                worst, (offset[0] - formation.route_error[0]) ** 2 + (offset[1] - formation.route_error[1]) ** 2
            )
            behind = dot(level(offset) - level(formation.route_error), formation.along)
            if behind > formation.behind:
                formation.behind, formation.last = behind, index
    formation.straggle = math.sqrt(worst)
