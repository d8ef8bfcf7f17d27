"""The lease, by which a silent drone stops within a known distance, and does not bar the way for ever.

Each message names a line segment and a radius. The sender stays within every lease that a peer may still hold as its
newest, so without answers it soon stops. A peer that a majority of the fleet no longer hears is *excused*: its answers
are not awaited, and its plane may be crossed outside its lease.

Two drones never excuse each other on stale news. One that is excused has itself gone without a majority's answers, and
after that it may excuse only peers that it has heard afresh. docs/safety.md has the argument.
"""

import math

from hacasdm_runtime.geometry import clip, length, to_segment
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.message import KNOT_TICKS, NONE
from hacasdm_runtime.safety.plan import PLAN_TICKS
from hacasdm_runtime.safety.separation import PLANES, depth_at

SILENT_TICKS = 25
"""A drone no longer hears a peer after this long."""
FRESH_TICKS = 12
"""A peer's word counts toward a majority if it echoes a message no older than this: under half of the silence."""
LEASES = 16
LEAST_LEASE_M, WIDEST_LEASE_M = 0.6, 8.0
_SPARE_S = 0.4  # a lease lasts this much longer than answers take, at the speed that the drone would like
_ROUND_TRIP_SHARE = 0.1
_BULGE_M = 0.1  # a path is held to a lease at its knots, and may curve out this far between two

LEASE = record(
    ("start", "c16", LEASES),
    ("end", "c16", LEASES),
    ("radius", "f8", LEASES),
    ("last_sent", "i8", LEASES),  # the number of the last message that named it; NONE for an empty place
    ("newest", "i8"),  # a place in those
    ("round_trip", "f8"),  # ticks until every peer has answered, lately
    ("cut_off", "?"),  # no majority has answered of late
)
"""The leases that a drone is bound by."""


@inlined
def hears(pair: Record, tick: int) -> bool:
    return pair.heard.number != NONE and tick - pair.heard_at <= SILENT_TICKS


@inlined
def is_fresh(pair: Record, tick: int) -> bool:
    return pair.echo != NONE and tick - pair.echo <= FRESH_TICKS


@inlined
def _weight(index: int) -> int:
    """The first drone breaks ties, so that any two majorities share a drone."""
    return 3 if index == 0 else 2


@kernel
def _keeps_out(guard: Record, peer: Record) -> bool:
    """Without a plane, nothing says which way out of a peer's lease is safe."""
    outside = True
    for tick in range(PLAN_TICKS):
        outside &= depth_in_lease(peer, guard.plan.path[tick], guard.tube.site_radius) <= 0
    return outside


@kernel
def count_votes(guard: Record, pairs: Array) -> None:
    """Excuse the peers that a majority does not hear, and drop the leases that every other peer has seen replaced."""
    lease, own, tick, majority = guard.lease, guard.index, guard.tick, len(pairs) + 1
    fresh = answering = _weight(own)
    for index in range(len(pairs)):
        if index != own:
            fresh += _weight(index) * is_fresh(pairs[index], tick)
            answering += _weight(index) * (pairs[index].echo != NONE and tick - pairs[index].answered_at <= FRESH_TICKS)
    lease.cut_off = answering < majority
    oldest = tick
    for index in range(len(pairs)):
        pair = pairs[index]
        if index == own:
            continue
        pair.may_excuse &= fresh >= majority
        never_heard = pair.heard.number == NONE and tick > SILENT_TICKS  # and so taken to be on its pad
        if not pair.excused and (never_heard or (pair.may_excuse and not hears(pair, tick))):
            votes = _weight(own)
            for voter in range(len(pairs)):
                listened = pairs[voter].heard.number > SILENT_TICKS  # one that has just started has heard nobody yet
                if listened and is_fresh(pairs[voter], tick) and not pairs[voter].hears[index]:
                    votes += _weight(voter)
            pair.excused = votes >= majority and (never_heard or pair.agreed != NONE or _keeps_out(guard, pair.heard))
        oldest = oldest if pair.excused else min(oldest, pair.echo)
    lease.round_trip += _ROUND_TRIP_SHARE * (min(tick - oldest, 2 * FRESH_TICKS) - lease.round_trip)
    for place in range(LEASES):
        if lease.last_sent[place] < oldest:
            lease.last_sent[place] = NONE


@kernel
def overreach(start: complex, end: complex, radius: float, path: Array) -> float:
    """How far a path strays beyond a lease."""
    farthest = 0.0
    for tick in range(KNOT_TICKS - 1, PLAN_TICKS, KNOT_TICKS):
        farthest = max(farthest, length(to_segment(path[tick], start, end)))
    return farthest - radius


@kernel
def overreach_all(lease: Record, path: Array) -> float:
    worst = -LEAST_LEASE_M
    for place in range(LEASES):
        if lease.last_sent[place] != NONE:
            worst = max(worst, overreach(lease.start[place], lease.end[place], lease.radius[place], path))
    return worst


@kernel
def renew(lease: Record, header: Record, path: Array, speed: float) -> None:
    """Name a lease about the plan in a message. With no room to remember another, name the last again."""
    for place in range(LEASES):
        if lease.last_sent[place] == NONE:
            start, end = path[0], path[PLAN_TICKS - 1]
            wanted = clip(LEAST_LEASE_M + speed * (lease.round_trip * TICK_S + _SPARE_S), 0.0, WIDEST_LEASE_M)
            lease.start[place], lease.end[place], lease.newest = start, end, place
            lease.radius[place] = max(wanted, overreach(start, end, 0.0, path) + LEAST_LEASE_M)
            break
    place = lease.newest
    lease.last_sent[place], header.lease_radius = header.number, lease.radius[place] + _BULGE_M
    header.lease[0], header.lease[1] = lease.start[place] - header.origin, lease.end[place] - header.origin


@inlined
def depth_in_lease(peer: Record, place: complex, radius: float) -> float:
    """How far a tube about `place` reaches into all that a peer's last message lets it fly through."""
    nearest = to_segment(place - peer.origin, complex(peer.lease[0]), complex(peer.lease[1]))
    return peer.lease_radius + peer.radius + radius - length(nearest)


@kernel
def depth_by_silent(pair: Record, tick: int, later: int, place: complex, radius: float) -> float:
    """How far a tube reaches into where an excused peer may be: within its lease, and on its side of their plane."""
    inside, through = depth_in_lease(pair.heard, place, radius), math.inf if pair.agreed == NONE else -math.inf
    for slot in range(PLANES):
        if pair.planes[slot].number != NONE:
            through = max(through, depth_at(pair.planes[slot], tick, later, place, radius))
    return min(inside, through)
