"""One tick of cameras and radio in one world, up to each drone's observation."""

import math

from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, TICK_S
from hacasdm_runtime.decision.obstacle_map import fuse
from hacasdm_runtime.decision.scan import CLEAR, SECTORS, range_code
from hacasdm_runtime.decision.sightings import read_scan
from hacasdm_runtime.decision.surroundings import HORIZON_M
from hacasdm_runtime.decision.tick import hear, observe
from hacasdm_runtime.geometry import norm
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_sitl.batch.chance import normal, uniform
from hacasdm_sitl.batch.state import NEWS_TICKS, Worlds
from hacasdm_sitl.world.camera import cast_scan

_NEAR_SLACK_M = 1.5
"""A drone's list of trees is made this much wider than it needs, and made again when it has moved this far."""
_REGION_SLACK_M = 15.0


@kernel
def capture(worlds: Worlds, w: int, ranges: Array) -> None:
    """Take this tick's scans and position estimates."""
    world = worlds.world[w]
    for index in range(worlds.body.shape[1]):
        body, mind = worlds.body[w, index], worlds.mind[w, index]
        report = body.reported[world.tick % NEWS_TICKS]
        for axis in range(3):
            report[axis], report[3 + axis] = body.position[axis] + body.bias[axis], body.velocity[axis]
        for kind in range(2):
            report[3 * kind] += body.wander[kind].real
            report[3 * kind + 1] += body.wander[kind].imag
        north, east = body.position[0], body.position[1]
        if norm(north - body.near_at[0], east - body.near_at[1]) > _NEAR_SLACK_M:
            _list_near(worlds, w, body, worlds.near[w, index])
        if world.tick % body.period:
            continue
        cast_scan(
            worlds.near[w, index, : body.near], north, east, body.yaw, body.view_rad, body.range, body.thinnest, ranges
        )
        view = worlds.views[w, index, world.tick % worlds.views.shape[2]]
        scan = view.scan
        scan.time, scan.north, scan.east, scan.reach = world.tick * TICK_S, report[0], report[1], body.range
        scan.step = body.view_rad / SECTORS
        scan.first_bearing = body.yaw + body.heading_bias + 0.5 * (scan.step - body.view_rad)
        for sector in range(SECTORS):
            scan.ranges[sector] = CLEAR
            if ranges[sector] <= body.range:
                scan.ranges[sector] = range_code(ranges[sector] * (1 + world.range_noise * normal(world)), body.range)
        read_scan(view, body.thinnest, mind.limits.thinnest)


@kernel
def perceive(worlds: Worlds, w: int, work: Record) -> None:
    """Deliver what reaches each drone by now, and have it observe."""
    world, bodies = worlds.world[w], worlds.body[w]
    route, fence = worlds.route[w, : world.rows], worlds.fence[w, : world.edges]
    team_speed = math.inf
    for index in range(len(bodies)):
        team_speed = min(team_speed, worlds.mind[w, index].limits.speed)
    for index in range(len(bodies)):
        mind, team = worlds.mind[w, index], worlds.team[w, index]
        mind.rated.team_speed = team_speed
        for source in range(len(bodies)):
            own, sender = source == index, bodies[source]
            if own or uniform(world) >= world.peer_loss:
                sent = world.tick if own else world.tick - world.peer_delay
                report = sender.reported[sent % NEWS_TICKS]
                position, velocity = (report[0], report[1], report[2]), (report[3], report[4], report[5])
                hear(team[source], sent * TICK_S, position, velocity, True)
                taken = sent - sender.latency
                if sender.period == 1 or taken % sender.period == 0:
                    fuse(mind, team, source, worlds.views[w, source, taken % worlds.views.shape[2]])
        mind.time, mind.yaw = world.tick * TICK_S, bodies[index].yaw + bodies[index].heading_bias
        observe(mind, team, route, fence, work)
        for place in range(OBSERVATION_SIZE):
            worlds.observation[w, index, place] = mind.observation[place]


@inlined
def _list_near(worlds: Worlds, w: int, body: Record, near: Array) -> None:
    """List the trees near a drone, from those near the swarm, so that a long course costs no more than a short one."""
    world, trees, region = worlds.world[w], worlds.trees[w], worlds.region[w]
    north, east, reach = body.position[0], body.position[1], max(body.range, HORIZON_M) + _NEAR_SLACK_M
    if norm(north - world.region_at[0], east - world.region_at[1]) + reach > world.region_at[2]:
        radius = reach + _REGION_SLACK_M
        world.region_at[0], world.region_at[1], world.region_at[2], count = north, east, radius, 0
        for tree in range(world.trees):
            region[count] = tree
            count += (trees[tree, 0] - north) ** 2 + (trees[tree, 1] - east) ** 2 < (radius + trees[tree, 2]) ** 2
        world.region = count
    count = 0
    for place in range(world.region):
        tree = region[place]
        near[count, 0], near[count, 1], near[count, 2] = trees[tree, 0], trees[tree, 1], trees[tree, 2]
        count += (trees[tree, 0] - north) ** 2 + (trees[tree, 1] - east) ** 2 < (reach + trees[tree, 2]) ** 2
        if count == len(near):
            world.crowded, count = True, count - 1
    body.near, body.near_at[0], body.near_at[1] = count, north, east
