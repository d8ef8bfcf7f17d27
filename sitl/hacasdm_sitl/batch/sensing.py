"""One tick of cameras and radio in one world, up to what each drone knows."""

import math

import numpy as np

from hacasdm_runtime.decision.seeing import mask_peers, take_patch
from hacasdm_runtime.geometry import GRAVITY, Vector, f32
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.perception.patch import make_patch
from hacasdm_runtime.perception.range_image import CLEAR, COLUMNS, FULL_RANGE, ROWS, UNKNOWN
from hacasdm_runtime.planning import formation
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety import exchange
from hacasdm_sitl.batch.chance import uniform
from hacasdm_sitl.batch.state import NEWS_TICKS, Worlds
from hacasdm_sitl.world.camera import cast_image, draw_drone

UNKNOWN_SHARE = 0.05
"""Of a 3-D camera's bins, at random."""

_BINS, _STARTS = ROWS * COLUMNS, 2**14
# Each image takes its noise and its unknown bins from random places in these.
_NOISE = np.random.default_rng(1).normal(size=_STARTS + _BINS).astype(np.float32)
_UNKNOWN = np.where(np.random.default_rng(2).random(_STARTS + _BINS) < UNKNOWN_SHARE, UNKNOWN, 0).astype(np.uint8)


@inlined
def _place(vector: Array) -> Vector:
    return vector[0], vector[1], vector[2]


@kernel
def estimate(world: Record, body: Record) -> None:
    """Note what the autopilot reckons at this tick."""
    report = body.reported[world.tick % NEWS_TICKS]
    for axis in range(3):
        report[axis], report[3 + axis] = body.position[axis] + body.bias[axis], body.velocity[axis]
    for kind in range(2):
        report[3 * kind] += body.wander[kind].real
        report[3 * kind + 1] += body.wander[kind].imag


@kernel
def capture(worlds: Worlds, w: int, ranges: Array) -> None:
    """Take this tick's position estimates and images."""
    world, bodies, scene = worlds.world[w], worlds.body[w], worlds.scenes[worlds.scene_at[w, 0] : worlds.scene_at[w, 1]]
    for index in range(len(bodies)):
        body = bodies[index]
        estimate(world, body)
        if world.tick % body.period:
            continue
        lean = body.lean * complex(math.cos(body.yaw), -math.sin(body.yaw)) if body.vertical_view else 0j
        pitch = -math.atan(lean.real / GRAVITY)
        place, attitude = _place(body.position), (math.atan(lean.imag * math.cos(pitch) / GRAVITY), pitch, body.yaw)
        cast_image(scene, place, attitude, body.horizontal_view, body.vertical_view, body.range, body.thinnest, ranges)
        for other in range(len(bodies)):
            if other != index:
                centre, radius = _place(bodies[other].position), bodies[other].radius
                draw_drone(
                    centre,
                    radius,
                    place,
                    attitude,
                    body.horizontal_view,
                    body.vertical_view,
                    body.range,
                    body.thinnest,
                    ranges,
                )
        image = worlds.images[w, index, world.tick % worlds.images.shape[2]]
        image.time, image.horizontal_view, image.vertical_view, image.reach = (
            world.tick * TICK_S,
            body.horizontal_view,
            body.vertical_view,
            body.range,
        )
        for axis in range(3):
            image.position[axis], image.attitude[axis] = body.reported[world.tick % NEWS_TICKS, axis], attitude[axis]
        image.attitude[2] += body.heading_bias
        _measure(world, ranges, image)


@kernel
def _measure(world: Record, ranges: Array, image: Record) -> None:
    noise, unknown = _NOISE[int(uniform(world) * _STARTS) :], _UNKNOWN[int(uniform(world) * _STARTS) :]
    per_metre, deviation = f32(FULL_RANGE / image.reach), f32(world.range_noise)
    for place in range(_BINS):
        code = ranges[place] * (f32(1) + deviation * noise[place]) * per_metre + f32(0.5)
        image.codes[place] = np.int32(code if code < f32(FULL_RANGE + 1) else f32(CLEAR))
    for place in range(_BINS if image.vertical_view else 0):
        image.codes[place] |= unknown[place]


@kernel
def deliver_reports(worlds: Worlds, w: int) -> None:
    """Give each drone its own estimate, and the states and plans that reach it by now."""
    world, bodies = worlds.world[w], worlds.body[w]
    team_speed = math.inf
    for index in range(len(bodies)):
        team_speed = min(team_speed, worlds.state[w, index].limits.speed)
    for index in range(len(bodies)):
        state = worlds.state[w, index]
        state.rated.team_speed = team_speed
        state.time, state.yaw = world.tick * TICK_S, bodies[index].yaw + bodies[index].heading_bias
        for source in range(len(bodies)):
            sent = world.tick if source == index else world.tick - world.peer_delay
            if source == index or (sent >= world.first_tick and uniform(world) >= world.peer_loss):
                report = bodies[source].reported[sent % NEWS_TICKS]
                formation.hear(worlds.team[w, index, source], sent * TICK_S, _place(report), _place(report[3:]), True)
                if source != index:
                    message = worlds.messages[w, source, sent % worlds.messages.shape[2]]
                    exchange.hear(
                        state.guard, worlds.pairs[w, index, source], message, len(bodies), world.peer_delay * TICK_S
                    )


@inlined
def _image_due(worlds: Worlds, w: int, source: int, delay: int) -> int:
    """The place of the image that comes out of a camera and a delay at this tick; -1 if none does."""
    taken = worlds.world[w].tick - delay - worlds.body[w, source].latency
    due = taken >= worlds.world[w].first_image and taken % worlds.body[w, source].period == 0
    return taken % worlds.images.shape[2] if due else -1


@kernel
def deliver_images(worlds: Worlds, w: int, patch: Record) -> None:
    """Peers' images, and then each drone's own. All who take an image share its patch."""
    world, drones = worlds.world[w], worlds.body.shape[1]
    for own in (False, True):
        for source in range(drones):
            place = _image_due(worlds, w, source, 0 if own else world.peer_delay)
            if place < 0:
                continue
            image, patch.cell = worlds.images[w, source, place], 0.0
            if own:
                mask_peers(worlds.state[w, source], worlds.team[w, source], image)
            for index in range(source if own else 0, source + 1 if own else drones):
                voxels, sender = worlds.map[w, index], worlds.team[w, index, source]
                if own or (sender.fused and uniform(world) >= world.peer_loss):
                    if patch.cell != voxels.cell:
                        make_patch(patch, image, sender.sight, voxels.cell)
                    take_patch(worlds.state[w, index], voxels, patch, source, image.time)
