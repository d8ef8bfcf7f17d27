"""The batch simulator's entry points: each runs over many worlds without returning to Python."""

from hacasdm_runtime.decision.layout import ACTION_SIZE, OBSERVATION_SIZE
from hacasdm_runtime.decision.tick import act, choose_skill, follow, load_inputs, observe, restart
from hacasdm_runtime.geometry import level
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.model.engine import run_program
from hacasdm_runtime.safety.tube import note_error
from hacasdm_sitl.batch.chance import uniform
from hacasdm_sitl.batch.motion import hover, judge, move, send_setpoints
from hacasdm_sitl.batch.sensing import capture, deliver_images, deliver_reports, estimate
from hacasdm_sitl.batch.state import NEWS_TICKS, Worlds

CLIMB_TICKS = 30
"""Before an episode the drones hold their places for as long as a climb takes, and so feel the gusts."""
_LAST_IMAGES = 6  # of the climb: the earlier ones would add nothing at the route's height
_CLIMB_STEP_M = 0.25


@inlined
def _outbox(worlds: Worlds, w: int) -> int:
    return worlds.world[w].tick % worlds.messages.shape[2]


@kernel
def begin(worlds: Worlds, w: int, work: Array, ranges: Array) -> None:
    """Start an episode from the top of the climb, with the cameras' and the radio's pipelines full."""
    world, bodies = worlds.world[w], worlds.body[w]
    latency = 0
    for index in range(len(bodies)):
        state, body = worlds.state[w, index], bodies[index]
        restart(state, worlds.map[w, index], worlds.team[w, index])
        state.pad, state.on_pad = level(body.position) + level(body.bias), True
        state.pad_down = body.bias[2]
        hover(world, body)
        latency = max(latency, body.latency + body.period - 1)
    world.first_image = -_LAST_IMAGES - latency - world.peer_delay
    world.first_tick = min(world.first_image - world.peer_delay, -4 * world.peer_delay) - 1
    world.tick = min(-CLIMB_TICKS, world.first_tick)
    while world.tick < 0:
        lower = _CLIMB_STEP_M * min(max(world.first_image + _LAST_IMAGES - 2 - world.tick, 0), _LAST_IMAGES)
        for index in range(len(bodies)):
            bodies[index].position[2] += lower
            estimate(world, bodies[index])
        if world.tick >= world.first_image:
            capture(worlds, w, ranges)
        if world.tick >= world.first_tick:
            deliver_reports(worlds, w)
            deliver_images(worlds, w, work[0].patch)
        for index in range(len(bodies)):
            state, body = worlds.state[w, index], bodies[index]
            if world.tick >= world.first_tick:
                maps = worlds.map[w, index], worlds.team[w, index], worlds.pairs[w, index]
                follow(state, maps[0], maps[1], maps[2], worlds.messages[w, index, _outbox(worlds, w)], False, work[0])
            else:
                note_error(state.guard.tube, level(body.reported[world.tick % NEWS_TICKS]) - state.pad)
            body.position[2] -= lower
        move(worlds, w)
    _perceive(worlds, w, work[0], ranges)


@kernel
def _perceive(worlds: Worlds, w: int, work: Record, ranges: Array) -> None:
    world = worlds.world[w]
    route, fence = worlds.route[w, : world.rows], worlds.fence[w, : world.edges]
    capture(worlds, w, ranges)
    deliver_reports(worlds, w)
    deliver_images(worlds, w, work.patch)
    for index in range(worlds.body.shape[1]):
        state, pairs = worlds.state[w, index], worlds.pairs[w, index]
        observe(state, worlds.map[w, index], worlds.team[w, index], pairs, route, fence, False, False, work)
        for place in range(OBSERVATION_SIZE):
            worlds.observation[w, index, place] = state.observation[place]


@kernel
def step(worlds: Worlds, first: int, last: int, actions: Array, work: Array, ranges: Array) -> None:
    """Act, move, see, map and observe in each live world from `first` up to `last`."""
    for w in range(first, last):
        if worlds.world[w].live:
            fence = worlds.fence[w, : worlds.world[w].edges]
            for index in range(worlds.body.shape[1]):
                state, pairs, message = (
                    worlds.state[w, index],
                    worlds.pairs[w, index],
                    worlds.messages[w, index, _outbox(worlds, w)],
                )
                act(state, worlds.map[w, index], pairs, fence, actions[w, index], False, message, work[0])
            send_setpoints(worlds, w)
            move(worlds, w)
            judge(worlds, w)
            _perceive(worlds, w, work[0], ranges)


@kernel
def think(
    worlds: Worlds, drones: Array, program: Array, weights: Array, memory: Array, offsets: Array, actions: Array
) -> None:
    """Run one class's policy for those `drones` in each live world, as each would on board."""
    for w in range(len(worlds.world)):
        if worlds.world[w].live:
            for index in drones:
                state = worlds.state[w, index]
                load_inputs(state, memory[offsets[0] :], memory[offsets[1] :])
                run_program(program, weights, memory)
                for place in range(ACTION_SIZE):
                    actions[w, index, place] = memory[offsets[2] + place]
                choose_skill(state, memory[offsets[3] :])


@kernel
def radio_draws(worlds: Worlds, draws: Array) -> None:
    """A uniform draw for each drone, from its own world's generator."""
    for w in range(len(draws)):
        for index in range(draws.shape[1]):
            draws[w, index] = uniform(worlds.world[w])
