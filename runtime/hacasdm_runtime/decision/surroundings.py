"""Gathering what is near a drone into keep-outs in the route frame: mapped discs, peers and the fence."""

from hacasdm_runtime.decision.fence import FENCE_MARGIN_M, gather_edges
from hacasdm_runtime.decision.state import NEAR_DISCS
from hacasdm_runtime.geometry import clear_ranking, clip, norm, rank, to_route
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.planning.formation import PREDICT_S

HORIZON_M = 6.0
PEER_MARGIN_M = 0.25
PEER_DOUBT_MPS = 0.2
"""How fast a flying peer's keep-out grows through the look-ahead."""
CLOSING_DOUBT = 0.2
"""And by this share of the speed at which the two close: each may be counting on the other to hold its course."""
OTHER_LEVEL_M = 2.0
"""A peer this far above or below is out of the way."""

_LEAST_COAST_S = 0.6
_MOST_COAST_DISCS = 10


@kernel
def gather(mind: Record, team: Array, fence: Array, around: Record) -> None:
    around.discs = 0
    chart, radius = mind.map, team[mind.index].radius
    for disc in range(chart.count):
        add_obstacle(mind, around, chart.north[disc], chart.east[disc], chart.radius[disc] + radius, mind.margin)
    gather_peers_and_fence(mind, team, fence, around)


@inlined
def add_obstacle(mind: Record, around: Record, north: float, east: float, touch: float, margin: float) -> None:
    """Add a still disc that the drone's centre would touch at `touch` metres."""
    _add_disc(mind, around, (north, east), (0.0, 0.0), touch, margin, 0.0)


@inlined
def _add_disc(
    mind: Record,
    around: Record,
    position: tuple[float, float],
    velocity: tuple[float, float],
    touch: float,
    margin: float,
    growth: float,
) -> None:
    x, y = to_route(mind, position[0] - mind.ahead[0], position[1] - mind.ahead[1])
    if x * x + y * y < (HORIZON_M + touch) ** 2 and around.discs < NEAR_DISCS:
        row = around.discs
        around.discs += 1
        # A drone already inside the margin may stay as near as it is, but only so far inside.
        keep_out = clip(norm(x, y), touch + max(margin / 3, margin - 0.12), touch + margin)
        around.disc[row, 0], around.disc[row, 1], around.disc[row, 2] = x, y, keep_out
        around.disc[row, 3], around.disc[row, 4] = to_route(
            mind, velocity[0] - mind.drift[0], velocity[1] - mind.drift[1]
        )
        around.disc[row, 5] = growth


@kernel
def gather_peers_and_fence(mind: Record, team: Array, fence: Array, around: Record) -> None:
    own = team[mind.index]
    margin = PEER_MARGIN_M + 2 * mind.limits.accuracy
    nearby = 0
    for index in range(len(team)):
        nearby += _in_the_way(mind, team, index) and _may_be_near(mind, team[index])
    # Rows are shared out, so that silent peers cannot crowd out one that flies alongside.
    share = min(max((NEAR_DISCS - around.discs) // max(nearby, 1), 1), _MOST_COAST_DISCS)
    for index in range(len(team)):
        peer = team[index]
        if _in_the_way(mind, team, index) and (mind.time - peer.time > PREDICT_S or not peer.member):
            _add_stray(mind, around, peer, own.radius + peer.radius, margin, share)
    around.still = around.discs
    for index in range(len(team)):
        peer = team[index]
        if _in_the_way(mind, team, index) and mind.time - peer.time <= PREDICT_S:
            velocity = (peer.trend[0], peer.trend[1])
            delay_s = mind.limits.delay  # until this drone is at `ahead`
            position = (peer.now[0] + delay_s * velocity[0], peer.now[1] + delay_s * velocity[1])
            north, east = peer.now[0] - own.now[0], peer.now[1] - own.now[1]
            closing = north * (own.velocity[0] - velocity[0]) + east * (own.velocity[1] - velocity[1])
            stale = 0.5 * max(mind.time - peer.time - 0.1, 0.0)
            doubt = PEER_DOUBT_MPS + CLOSING_DOUBT * max(closing, 0.0) / (norm(north, east) + 1e-6)
            if north * velocity[0] + east * velocity[1] > 0:  # one that leads may have braked since its last report
                kept = max(1 - 2 * stale, 0.5)
                velocity = (kept * velocity[0], kept * velocity[1])
            _add_disc(mind, around, position, velocity, own.radius + peer.radius, margin + 0.5 * stale, doubt + stale)
    gather_edges(mind, fence, around, own.radius + FENCE_MARGIN_M + 2 * mind.limits.accuracy, HORIZON_M)


@inlined
def _in_the_way(mind: Record, team: Array, index: int) -> bool:
    level = abs(team[index].now[2] - team[mind.index].now[2]) < OTHER_LEVEL_M
    return team[index].known and index != mind.index and level


@inlined
def _may_be_near(mind: Record, peer: Record) -> bool:
    reach = HORIZON_M + 1.0 + 1.5 * mind.limits.coast_s * norm(peer.velocity[0], peer.velocity[1])
    return (peer.position[0] - mind.ahead[0]) ** 2 + (peer.position[1] - mind.ahead[1]) ** 2 < reach * reach


@kernel
def _add_stray(mind: Record, around: Record, peer: Record, touch: float, margin: float, most: int) -> None:
    """A peer that is silent or out of the formation may stop anywhere along its track: keep out of all of it."""
    silence = mind.time - peer.time
    coast = min(max(silence, _LEAST_COAST_S) + _LEAST_COAST_S, mind.limits.coast_s)
    length = coast * norm(peer.velocity[0], peer.velocity[1])
    discs = min(1 + int(length / 0.7), most)
    for disc in range(discs):
        flown = coast * (disc + 1) / discs
        widening = 0.5 * length / discs + min(0.15 * silence, 0.2 + 0.1 * length * (disc + 1) / discs)
        north, east = peer.position[0] + flown * peer.velocity[0], peer.position[1] + flown * peer.velocity[1]
        add_obstacle(mind, around, north, east, touch + widening, margin)


@kernel
def choose_cameras(mind: Record, team: Array) -> None:
    """Fuse four peers' scans, however large the team: the two that best cover the way ahead, and the two nearest."""
    own = team[mind.index]
    for index in range(len(team)):
        team[index].fused = False
    for lead in (3.0, 0.0):
        clear_ranking(mind)
        for index in range(len(team)):
            peer = team[index]
            if peer.known and index != mind.index and not peer.fused and mind.time - peer.time < 1.0:
                cover = 0.5 * peer.vouches if lead else 0.0
                north = peer.now[0] - own.now[0] + (cover - lead) * mind.along[0]
                east = peer.now[1] - own.now[1] + (cover - lead) * mind.along[1]
                if abs(peer.now[2] - own.now[2]) < mind.limits.below + mind.limits.above:
                    rank(mind, index, norm(north, east) - cover)
        for place in range(2):
            if mind.ranked[place] >= 0:
                team[mind.ranked[place]].fused = True
