"""Separation from peers, with no bound on delay or loss and no common clock.

Each pair of drones shares an upright plane that moves with time. One of the two, fixed by the fleet file, offers a new
plane with each message, and keeps to every offer that the other may be relying on. The other keeps to the last that it
adopted, and adopts an offer only if its plan already keeps to it. So the two always share a plane.

An offer was made after the message that it echoes, and before it is read. The reader keeps to the plane for every such
start, which needs only that both clocks run at the same rate.
"""

import math

from hacasdm_runtime.geometry import dot, length, scaled, to_segment, unit
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.message import HEADER, KNOT_TICKS, KNOTS, MOST_OFFERS, MOST_PEERS, NONE, OFFER
from hacasdm_runtime.safety.plan import PLAN_TICKS

PLANES = 8
"""The most offers that may await an answer. No more are made until one comes."""

_LEAST_NEED_MPS = 0.9  # slack is shared out by how fast each wants to close on the other, plus this
_INTENT_S = 0.5  # a plane is turned to suit where the two would like to be this much later
_NEAR_M, _RAREST_OFFER_TICKS = 5.0, 10  # farther peers get an offer a tick less often for each metre

PLANE = record(
    ("number", "i8"),  # of the message that offered it; NONE for an empty place
    ("since", "i8"),  # the tick at which `bound` begins
    ("origin", "c16"),
    ("normal", "c16"),  # toward this drone
    ("bound", "f4", PLAN_TICKS),  # the tube stays beyond this along the normal; the last holds for ever
)

PAIR = record(
    ("offers", "?"),  # this drone makes the offers
    ("heard", HEADER),  # the peer's newest message
    ("heard_at", "i8"),  # ticks here
    ("age", "f8"),  # of that message when it came, in ticks: an estimate, on which safety does not rest
    ("echo", "i8"),  # the newest of this drone's messages that the peer has heard
    ("answered_at", "i8"),  # when that last rose
    ("hears", "u1", MOST_PEERS),  # whom the peer hears
    ("agreed", "i8"),  # the plane that both are known to keep to; NONE if there is none
    ("planes", PLANE, PLANES),  # for a drone that does not offer, the adopted one and then a fresh offer
    ("offer", OFFER),  # as it came with `heard`; `to` is negative if none did, or once it has been read
    ("offered_at", "i8"),
    ("may_excuse", "?"),  # see `lease`
    ("excused", "?"),
)
"""What a drone holds about one peer."""


@kernel
def void(pair: Record) -> None:
    pair.agreed = NONE
    for place in range(PLANES):
        pair.planes[place].number = NONE


@kernel
def take_reply(pair: Record, echo: int, keeps: int) -> None:
    """Drop the planes that the peer does not rely on, or does not keep to."""
    if pair.offers:
        pair.agreed = NONE
        for place in range(PLANES):
            plane = pair.planes[place]
            if plane.number == keeps:
                pair.agreed = keeps
            elif plane.number <= echo:
                plane.number = NONE
    elif keeps == NONE or pair.agreed < keeps:
        void(pair)


@kernel
def oldest_kept(pair: Record) -> int:
    oldest = NONE
    for place in range(PLANES if pair.offers else 1):
        number = pair.planes[place].number
        oldest = number if number != NONE and (oldest == NONE or number < oldest) else oldest
    return oldest


@inlined
def between_knots(knots: Array, tick: float) -> float:
    place = min(max(tick, 0.0) / KNOT_TICKS, KNOTS - 1.0)
    knot = min(int(place), KNOTS - 2)
    return knots[knot] + (place - knot) * (knots[knot + 1] - knots[knot])


@inlined
def _offset_at(offer: Record, tick: int) -> float:
    """A plane stands still from the end of the plans that it was made for."""
    return between_knots(offer.offset, tick) if tick < PLAN_TICKS - 1 else offer.offset[KNOTS - 1]


@kernel
def read_offer(pair: Record, tick: int) -> None:
    """Lay out a fresh offer beside the adopted plane. It may be adopted at this tick only."""
    plane, offer = pair.planes[1], pair.offer
    plane.number = NONE
    if offer.to >= 0 and pair.echo != NONE:
        plane.number, plane.since, plane.origin, plane.normal = (
            pair.heard.number,
            tick,
            pair.heard.origin,
            -offer.normal,
        )
        window = min(tick - pair.echo, PLAN_TICKS)
        for later in range(PLAN_TICKS):
            plane.bound[later] = -_offset_at(offer, later)
        for later in range(PLAN_TICKS):
            for start in range(later + 1, min(later + window + 1, PLAN_TICKS)):
                plane.bound[later] = max(plane.bound[later], plane.bound[start])
    offer.to = -1


@inlined
def depth_at(plane: Record, tick: int, later: int, place: complex, radius: float) -> float:
    """How far a tube about `place` reaches through a plane, `later` ticks from now."""
    return (
        plane.bound[min(tick - plane.since + later, PLAN_TICKS - 1)] + radius - dot(place - plane.origin, plane.normal)
    )


@kernel
def depth_through(plane: Record, tick: int, path: Array, radius: float) -> float:
    depth = -math.inf
    for later in range(PLAN_TICKS):
        depth = max(depth, depth_at(plane, tick, later, path[later], radius))
    return max(depth, depth_at(plane, tick, PLAN_TICKS, path[PLAN_TICKS - 2], radius))


@kernel
def adopt_offer(pair: Record, tick: int, path: Array, radius: float) -> None:
    if pair.planes[1].number != NONE and depth_through(pair.planes[1], tick, path, radius) <= 0:
        pair.planes[0] = pair.planes[1]
        pair.agreed = pair.planes[0].number
    pair.planes[1].number = NONE


@inlined
def peer_at(pair: Record, tick: int, later: float) -> complex:
    """Where the peer's last plan has it, `later` ticks from now."""
    return pair.heard.origin + between_knots(pair.heard.path, tick - pair.heard_at + pair.age + later)


@kernel
def make_offers(message: Record, pairs: Array, tick: int, path: Array) -> None:
    """Add offers to a message whose header is filled in."""
    header = message.header
    header.offers = 0
    for turn in range(len(pairs)):
        index = (turn + tick * MOST_OFFERS) % len(pairs)
        pair = pairs[index]
        if not pair.offers or pair.heard.number == NONE or pair.excused or header.offers == MOST_OFFERS:
            continue
        rarity = min(length(pair.heard.origin - header.origin) - _NEAR_M, _RAREST_OFFER_TICKS)
        if pair.agreed != NONE and tick - pair.offered_at < max(rarity, (tick - pair.echo) / (PLANES - 2)):
            continue
        for place in range(PLANES):
            if pair.planes[place].number == NONE:
                offer = message.offer[header.offers]
                offer.to, pair.offered_at = index, tick
                _place_plane(offer, pair.planes[place], pair, header, tick, path)
                header.offers += 1
                break


@kernel
def _place_plane(offer: Record, plane: Record, pair: Record, header: Record, tick: int, path: Array) -> None:
    offer.normal = _normal(pair, header, tick)
    normal, peer = complex(offer.normal), pair.heard
    own_need = _LEAST_NEED_MPS + max(-dot(header.intent, normal), 0.0)
    share = own_need / (own_need + _LEAST_NEED_MPS + max(dot(peer.intent, normal), 0.0))
    doubt = 0.5 * min(tick - pair.echo, PLAN_TICKS)  # the peer's, about when the plane starts
    for knot in range(KNOTS):
        early, late = peer_at(pair, tick, knot * KNOT_TICKS - doubt), peer_at(pair, tick, knot * KNOT_TICKS + doubt)
        theirs = max(dot(early - header.origin, normal), dot(late - header.origin, normal)) + peer.radius
        ours = dot(header.path[knot], normal) - header.radius
        if knot == KNOTS - 1:  # the overrun may outlast the plan
            ours = min(ours, dot(header.path[knot - 1], normal) - header.radius)
        offer.offset[knot] = ours - share * max(ours - theirs, 0.0)
    plane.number, plane.since, plane.origin, plane.normal = tick, tick, header.origin, normal
    for _ in range(2):  # between its knots the plane may cut into the plan: then it is moved back
        for later in range(PLAN_TICKS):
            plane.bound[later] = _offset_at(offer, later)
        depth = depth_through(plane, tick, path, header.radius)
        if depth <= 0:
            break
        for knot in range(KNOTS):
            offer.offset[knot] -= depth + 1e-4


@kernel
def _normal(pair: Record, header: Record, tick: int) -> complex:
    """The direction that best parts two plans: that of the nearest point of the hull of their difference."""
    wish = header.origin + header.path[KNOTS - 1] - peer_at(pair, tick, PLAN_TICKS)
    nearest = wish
    wish += scaled(complex(header.intent - pair.heard.intent), _INTENT_S)
    for _ in range(3):
        for knot in range(KNOTS):
            apart = header.origin + header.path[knot] - peer_at(pair, tick, knot * KNOT_TICKS)
            nearest = to_segment(0j, nearest, apart)
    hoped = to_segment(0j, nearest, wish)
    return unit(hoped if length(hoped) > header.radius + pair.heard.radius + _LEAST_NEED_MPS * TICK_S else nearest)
