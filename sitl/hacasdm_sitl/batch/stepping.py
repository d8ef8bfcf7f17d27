"""The batch simulator's entry points: each runs over many worlds without returning to Python."""

import math

from hacasdm_runtime.decision.layout import ACTION_SIZE
from hacasdm_runtime.decision.tick import act, choose_skill, load_inputs, restart
from hacasdm_runtime.jit import Array, kernel
from hacasdm_runtime.model.engine import run_program
from hacasdm_sitl.batch.chance import uniform
from hacasdm_sitl.batch.motion import hover, move
from hacasdm_sitl.batch.sensing import capture, perceive
from hacasdm_sitl.batch.state import NEWS_TICKS, Worlds

HOVER_TICKS = 3


@kernel
def begin(worlds: Worlds, w: int, work: Array, ranges: Array) -> None:
    """Start an episode from a hover, long enough to have filled the cameras' and the radio's pipelines."""
    world = worlds.world[w]
    world.region_at[2] = 0.0
    longest = 0
    for index in range(worlds.body.shape[1]):
        restart(worlds.mind[w, index], worlds.team[w, index])
        body = worlds.body[w, index]
        body.near_at[0] = math.inf
        hover(world, body)
        longest = max(longest, body.latency + body.period)
    for tick in range(1 - min(HOVER_TICKS + longest + world.peer_delay, 2 * NEWS_TICKS), 1):
        world.tick = tick
        capture(worlds, w, ranges)
        if tick > -HOVER_TICKS:
            perceive(worlds, w, work[0])


@kernel
def step(worlds: Worlds, first: int, last: int, actions: Array, work: Array, ranges: Array) -> None:
    """Act, move, scan, map and observe in each live world from `first` up to `last`."""
    for w in range(first, last):
        if worlds.world[w].live:
            for index in range(worlds.body.shape[1]):
                act(worlds.mind[w, index], worlds.team[w, index], actions[w, index], False, work[0])
            move(worlds, w)
            capture(worlds, w, ranges)
            perceive(worlds, w, work[0])


@kernel
def think(
    worlds: Worlds, drones: Array, program: Array, weights: Array, memory: Array, offsets: Array, actions: Array
) -> None:
    """Run one class's policy for those `drones` in each live world, as each would on board."""
    for w in range(len(worlds.world)):
        if worlds.world[w].live:
            for index in drones:
                mind = worlds.mind[w, index]
                load_inputs(mind, memory[offsets[0] :], memory[offsets[1] :])
                run_program(program, weights, memory)
                for place in range(ACTION_SIZE):
                    actions[w, index, place] = memory[offsets[2] + place]
                choose_skill(mind, memory[offsets[3] :])


@kernel
def radio_draws(worlds: Worlds, draws: Array) -> None:
    """A uniform draw for each drone, from its own world's generator."""
    for w in range(len(draws)):
        for index in range(draws.shape[1]):
            draws[w, index] = uniform(worlds.world[w])
