"""Writing and reading the messages that keep drones apart."""

import math

from hacasdm_runtime.geometry import clip, length
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.lease import SILENT_TICKS, count_votes, hears, is_fresh, renew
from hacasdm_runtime.safety.message import KNOT_TICKS, KNOTS, NONE
from hacasdm_runtime.safety.plan import PLAN_TICKS
from hacasdm_runtime.safety.separation import adopt_offer, make_offers, oldest_kept, read_offer, take_reply, void

SKIPPED_AFTER = 0.75
"""A tick that comes later than this share of a tick is taken for the next one."""

_LARGEST = 1e7


@inlined
def _is_sound(message: Record) -> bool:
    header = message.header
    total = length(header.origin) + length(header.intent) + length(header.lease[0]) + length(header.lease[1])
    total += abs(header.radius) + abs(header.lease_radius)
    for knot in range(KNOTS):
        total += length(header.path[knot])
    return total < _LARGEST


@kernel
def hear(guard: Record, pair: Record, message: Record, drones: int, age_s: float) -> None:
    """Take in a peer's message, unless a later one has come."""
    header, reply = message.header, message.reply[guard.index]
    if header.number <= pair.heard.number or reply.echo > guard.tick or not _is_sound(message):
        return
    if pair.excused:
        if pair.heard.number != NONE and guard.tick - reply.echo > SILENT_TICKS:
            return  # the message is old, or its sender is deaf: its lease stands until it is echoed
        void(pair)  # this drone may have crossed their planes
    pair.heard, pair.heard_at, pair.age = header, guard.tick + 1, min(max(age_s / TICK_S, 0.0), PLAN_TICKS)
    if reply.echo > pair.echo:
        pair.echo, pair.answered_at = reply.echo, guard.tick
    pair.excused = False
    pair.may_excuse |= is_fresh(pair, guard.tick)
    for index in range(drones):
        pair.hears[index] = message.reply[index].echo != NONE
    take_reply(pair, pair.echo, reply.keeps)
    pair.offer.to = -1
    for place in range(header.offers):
        offer, total = message.offer[place], 0.0
        for knot in range(KNOTS if offer.to == guard.index else 0):
            total += abs(offer.offset[knot])
        if offer.to == guard.index and total < _LARGEST and abs(length(offer.normal) - 1) < 1e-3:
            pair.offer = offer


@kernel
def forget_peer(pair: Record) -> None:
    """The peer's agent has started again, and keeps to nothing that it had agreed."""
    void(pair)
    pair.heard.number = pair.echo = NONE
    pair.offer.to, pair.may_excuse = -1, False


@kernel
def begin_tick(guard: Record, pairs: Array, time: float) -> int:
    """Count the ticks since the last, and return how many were skipped. The count keeps within a tick of the clock."""
    guard.time = guard.time if math.isfinite(guard.time) else time - TICK_S
    ticks = int(clip((time - guard.time) / TICK_S + 1 - SKIPPED_AFTER, 1.0, _LARGEST))
    guard.tick, guard.time = guard.tick + ticks, clip(guard.time + ticks * TICK_S, time - TICK_S, time + TICK_S)
    count_votes(guard, pairs)
    for index in range(len(pairs)):
        if index != guard.index and not pairs[index].offers:
            read_offer(pairs[index], guard.tick)
    return ticks - 1


@kernel
def announce(guard: Record, pairs: Array, message: Record, intent: complex, steered: bool) -> None:
    """Adopt the offers that this tick's plan keeps to, and write this tick's message."""
    header, path, tick = message.header, guard.plan.path, guard.tick
    header.origin, header.number, header.steered = path[0], tick, steered
    header.radius, header.intent = guard.tube.site_radius, intent
    for knot in range(KNOTS):
        header.path[knot] = path[min(knot * KNOT_TICKS, PLAN_TICKS - 1)] - path[0]
    renew(guard.lease, header, path, max(length(intent), length(guard.reference.level.velocity)))
    for index in range(len(pairs)):
        if index != guard.index and not pairs[index].offers:
            adopt_offer(pairs[index], tick, path, guard.tube.site_radius)
    make_offers(message, pairs, tick, path)
    for index in range(len(pairs)):
        pair, reply = pairs[index], message.reply[index]
        reply.echo = pair.heard.number if hears(pair, tick) else NONE
        reply.keeps = NONE if pair.excused else oldest_kept(pair)


@kernel
def is_separated(guard: Record, pairs: Array) -> bool:
    """Whether it shares a plane with every peer that is not excused. Until then it makes no new plan."""
    separated = True
    for index in range(len(pairs)):
        separated &= index == guard.index or pairs[index].excused or pairs[index].agreed != NONE
    return separated
