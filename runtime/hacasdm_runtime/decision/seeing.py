"""Whose images go into a drone's map, and how peers are kept out of its own."""

import math

from hacasdm_runtime.decision.ranking import clear_ranking, rank
from hacasdm_runtime.geometry import length, level, norm, scaled
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.perception.fusion import mask_ball, merge
from hacasdm_runtime.perception.patch import RANGE_ERROR
from hacasdm_runtime.perception.voxel_map import assume_free
from hacasdm_runtime.planning.formation import PREDICT_S, place_at
from hacasdm_runtime.safety.tube import POSITION_SIGMAS

CAMERA_SILENCE_S = 0.7
BORROWED_CAMERAS = 4

_FARTHEST_M = 8.0  # from the drone to what a camera covers
_WORST_ACCURACY_M = 0.15  # with less, borrowed images would widen its tube by more than they are worth
_MASK_M = 0.2  # beyond a peer's hull
_MASK_MPS2 = 3.0  # what it may have done since its last report
_OUTDATED_S = 2.0  # a peer that has been silent for longer is mapped as the obstacle that it is
_PAD_HEADROOM_M = 1.0


@inlined
def is_blind(state: Record) -> bool:
    return state.time - state.camera_time > CAMERA_SILENCE_S


@kernel
def choose_cameras(state: Record, team: Array, work: Record) -> None:
    """Borrow from the few peers that best cover the way ahead. A camera no sharper than its own only blurs its map."""
    own = team[state.index]
    clear_ranking(work)
    for index in range(len(team)):
        peer = team[index]
        peer.fused = False
        useful = state.sharing and (
            (peer.sight > own.sight and state.limits.accuracy <= _WORST_ACCURACY_M) or is_blind(state)
        )
        if useful and peer.known and index != state.index and state.time - peer.time < PREDICT_S:
            covered = level(peer.now) + scaled(state.formation.along, 0.5 * peer.sight - 2.0)
            cost = length(covered - level(own.now)) - 0.5 * peer.sight
            if cost < _FARTHEST_M:
                rank(work, index, cost)
    for place in range(BORROWED_CAMERAS):
        if work.ranked[place] >= 0:
            team[work.ranked[place]].fused = True


@kernel
def mask_peers(state: Record, team: Array, image: Record) -> None:
    for index in range(len(team)):
        peer, age = team[index], abs(image.time - team[index].time)
        if peer.known and index != state.index and age < _OUTDATED_S:
            centre = place_at(peer, image.time)
            distance = norm(centre[0] - image.position[0], centre[1] - image.position[1])
            doubt = norm(1.5 * POSITION_SIGMAS * state.limits.accuracy, 3 * RANGE_ERROR * distance)
            mask_ball(image, centre, peer.radius + _MASK_M + doubt + 0.5 * _MASK_MPS2 * min(age, PREDICT_S) ** 2)


@kernel
def take_patch(state: Record, voxels: Record, patch: Record, source: int, time: float) -> None:
    if patch.planar and not state.planar and source != state.index:  # it would clear heights that nobody has seen
        return
    merge(voxels, patch, source == state.index)
    if source == state.index:
        state.camera_time = max(state.camera_time, time)
    else:
        state.borrowed_time = time


@kernel
def clear_pad(state: Record, voxels: Record, down: float) -> None:
    """The site's one assumption: nothing stands in the column about a pad, up to the route and a little above."""
    if math.isfinite(state.pad_down):
        assume_free(voxels, state.pad, state.pad_radius, down - _PAD_HEADROOM_M, state.pad_down)
