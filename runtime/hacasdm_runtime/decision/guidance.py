"""The nominal velocity: what planning makes of the formation or the landing, the map, the fence and the peers."""

import math

from hacasdm_runtime.decision.seeing import clear_pad
from hacasdm_runtime.geometry import clip, length, level, scaled, to_segment
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.perception.distance_field import REACH_CELLS, mark_line, mark_occupied, mark_unseen, transform
from hacasdm_runtime.planning import landing as land
from hacasdm_runtime.planning.fence import RETURN_MPS, way_back
from hacasdm_runtime.planning.formation import HEIGHT_GAIN
from hacasdm_runtime.planning.lattice import COLUMNS, ROWS, point
from hacasdm_runtime.planning.way import (
    add_map,
    add_peer,
    find_way,
    make_way,
    note_progress,
    orient,
    planning_radius,
    unseen_toll,
)
from hacasdm_runtime.safety.lease import depth_by_silent
from hacasdm_runtime.safety.message import NONE
from hacasdm_runtime.safety.plan import PLAN_TICKS
from hacasdm_runtime.safety.separation import peer_at

_LEAD_S = 0.15  # the look-ahead starts with the velocity that the reference's acceleration gives after this long
_LEAST_WISH_MPS, _IDLE_MPS = 0.25, 0.9
_HORIZON_CELLS = 90  # to the corners of the map
_SPARE_HEIGHT_M = 0.03


@inlined
def soon(state: Record) -> complex:
    motion = state.guard.reference.level
    return motion.velocity + scaled(motion.acceleration, _LEAD_S)


@kernel
def guide(
    state: Record, voxels: Record, team: Array, pairs: Array, fence: Array, hold: bool, landing: bool, work: Record
) -> None:
    """Set `state.nominal` and its sink, and leave in `work.occupied` the distances to what is mapped."""
    formation, limits, way, tube = state.formation, state.limits, state.way, state.guard.tube
    place, down = state.guard.reference.level.position, state.guard.reference.vertical.position.real
    course, wanted = formation.course, formation.velocity
    sink = clip(formation.sink + HEIGHT_GAIN * way.dodge, -limits.climb, limits.climb)
    to_goal = length(level(formation.slot_error) + level(formation.route_error)) + formation.to_go
    if formation.spiral and not course:
        to_goal = length(wanted)
    if formation.look:
        to_goal = length(formation.look)
    if landing:
        wanted, sink = _land(state, voxels, pairs, fence, work)
        course, to_goal = 0j, length(state.landing.place - place)
    elif hold:
        course, wanted, sink = 0j, 0j, 0.0
    elif length(wanted) < _IDLE_MPS:
        aside = _make_way(state, team, pairs)
        if aside:
            course, wanted, to_goal = 0j, aside, 1.0
    state.way_back = way_back(fence, level(team[state.index].now), level(formation.centre))

    field = work.occupied
    mark_occupied(field, voxels, down - tube.half_height - _SPARE_HEIGHT_M, down + tube.half_height + _SPARE_HEIGHT_M)
    for edge in range(0 if state.way_back else len(fence)):
        if length(to_segment(place, fence[edge, 0], fence[edge, 1])) < _HORIZON_CELLS * voxels.cell:
            mark_line(field, fence[edge, 0], fence[edge, 1])
    transform(field)

    note_progress(way, place, state.guard.reference.level.velocity, wanted)
    state.nominal_sink = sink
    if state.way_back:
        way.velocity, formation.residual_gain = scaled(state.way_back, min(RETURN_MPS, limits.speed)), 0.0
    elif length(wanted) < _LEAST_WISH_MPS:
        way.velocity, way.detour = wanted, 0
    else:
        radius = min(planning_radius(way, tube.full_radius, tube.creep_radius), (REACH_CELLS - 2) * voxels.cell)
        toll = unseen_toll(team[state.index].sight, tube.radius, limits.speed, limits.accel)
        mark_unseen(work.unseen, voxels, down - tube.half_height, down + tube.half_height)
        transform(work.unseen)
        orient(way, work.lattice, voxels.cell, place, course, wanted)
        add_map(way, work.lattice, field, work.unseen, radius, toll)
        _add_peers(state, team, pairs, work.lattice, wanted, _HORIZON_CELLS * voxels.cell)
        find_way(way, work.lattice, wanted, soon(state), to_goal, formation.top_speed)
    state.nominal = way.velocity
    if way.detour or tube.creeping:  # the way out of a tight place is the planner's alone
        formation.residual_gain = 0.0


@kernel
def _make_way(state: Record, team: Array, pairs: Array) -> complex:
    aside, own = 0j, team[state.index]
    for index in range(len(team)):
        peer, heard = team[index], pairs[index].heard
        if peer.counted and index != state.index:
            radius = heard.radius + state.guard.tube.site_radius
            aside += make_way(level(peer.now) - level(own.now), radius, level(peer.velocity), complex(heard.intent))
    return aside


@kernel
def _add_peers(state: Record, team: Array, pairs: Array, lattice: Record, wanted: complex, horizon: float) -> None:
    guard = state.guard
    for index in range(len(pairs)):
        pair, peer = pairs[index], team[index]
        if index == state.index or (pair.heard.number == NONE and not pair.excused):
            continue
        if pair.excused:
            _add_silent(guard, pair, lattice)
            continue
        velocity = level(peer.velocity) if peer.known else 0j
        place = peer_at(pair, guard.tick, 0) + scaled(velocity, state.limits.delay)
        if length(place - lattice.origin) < horizon:
            add_peer(lattice, place, velocity, pair.heard.radius + guard.tube.site_radius, length(wanted))


@kernel
def _add_silent(guard: Record, pair: Record, lattice: Record) -> None:
    """A silent peer is somewhere in its lease, on its side of their plane."""
    radius = guard.tube.site_radius
    for row in range(lattice.first, ROWS):
        for column in range(COLUMNS):
            room = -depth_by_silent(pair, guard.tick, PLAN_TICKS, point(lattice, row, column), radius)
            lattice.room[row, column] = min(lattice.room[row, column], room)


@kernel
def _land(state: Record, voxels: Record, pairs: Array, fence: Array, work: Record) -> tuple[complex, float]:
    landing, guard, formation = state.landing, state.guard, state.formation
    motion, down, tube = guard.reference.level, guard.reference.vertical.position.real, guard.tube
    if landing.seconds == 0:
        landing.anchor = guard.plan.path[PLAN_TICKS - 1]
        if formation.arrived:
            landing.anchor = formation.goal
    if not landing.chosen:
        clear_pad(state, voxels, down)
        landing.ground = land.find_ground(voxels, state.pad_down if math.isfinite(state.pad_down) else 0.0)
        land.rate_places(landing, work.landing, work.occupied, voxels, fence, down, (tube.radius, tube.half_height))
        for index in range(len(pairs)):
            pair = pairs[index]
            if pair.excused:
                for row in range(land.SIDE):
                    for column in range(land.SIDE):
                        place = land.candidate(landing, row, column)
                        if depth_by_silent(pair, guard.tick, PLAN_TICKS, place, tube.site_radius) > 0:
                            work.landing.score[row, column] = -math.inf
            elif index != state.index and pair.heard.number != NONE:
                apart = pair.heard.radius + tube.site_radius
                land.keep_away(landing, work.landing, peer_at(pair, guard.tick, PLAN_TICKS), apart)
        land.choose_place(landing, work.landing, motion.position, down, tube.half_height)
    return land.approach(landing, motion.position, down, motion.velocity, tube.half_height, state.limits.climb)
