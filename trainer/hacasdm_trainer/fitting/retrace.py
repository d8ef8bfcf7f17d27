"""A logged flight through the onboard decider again, to recover what the drone observed and mapped.

The logged setpoints stand in for the policy and the shield, so no bundle is needed, and peers' plans are not read.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Handling
from hacasdm_runtime.decision.decider import Decider, Setpoint
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_sitl.batch.motion import NEAR_GAP_M
from hacasdm_sitl.batch.state import OUTCOME
from hacasdm_trainer.fitting.logs import FlightLog, Tick
from hacasdm_trainer.fitting.trunks import NO_TRUNKS, find_trunks

_MAP_TICKS = 5  # between looks at the map, in which a drone flies a metre or two
_LEAST_SPEED_MPS = 0.1


class Retraced(NamedTuple):
    """One stretch of flight, with a row for each tick."""

    position: NDArray[np.float64]
    """North and east."""
    observation: NDArray[np.float32]
    outcome: NDArray
    """The simulator's OUTCOME, with the gap taken from the map. A log does not show the shield's corrections."""
    trunks: list[NDArray[np.float64]]
    """North, east and radius of the trunks nearby, at the ticks at which the map was looked at."""


class _NoPolicy:
    """In a bundle's place, for a decider that only observes."""

    handling: ClassVar[Mapping[str, Handling]] = {}

    def policy(self, class_name: str, backend: str) -> "_NoPolicy":
        return self

    def view(self, name: str) -> NDArray[np.float32]:
        return np.zeros(OBSERVATION_SIZE, np.float32)  # no tensor is longer

    def run(self) -> None:
        """There is nothing to compute."""


def retrace(log: FlightLog) -> list[Retraced]:
    """Each stretch of a log."""
    site, sharing = log.header.site(b""), log.header.options.sharing
    thinnest_m = site.safety.thinnest_obstacle_m
    decider = Decider(
        _NoPolicy(), site.fleet, log.index, site.route, site.fence, thinnest_m=thinnest_m, sharing=sharing
    )
    decider.set_limits(**log.limits._asdict(), link_delay_s=log.link_delay_s)
    decider.set_accuracy(log.accuracy_m)
    return [_retrace(decider, stretch, site.fleet.vehicle(log.index).radius_m) for stretch in log.stretches]


def _retrace(decider: Decider, stretch: list[Tick], radius_m: float) -> Retraced:
    position = np.array([tick.state.position for tick in stretch])
    observation, outcome = np.zeros((len(stretch), OBSERVATION_SIZE), np.float32), np.zeros(len(stretch), OUTCOME)
    paces = [heard.state.speed_limit_mps for heard in stretch[0].heard if heard.state.member]
    team_speed = max(min([stretch[0].state.speed_limit_mps, *paces]), _LEAST_SPEED_MPS)
    decider.set_team_speed(team_speed)
    decider.reset_motion()
    trunks = [NO_TRUNKS] * len(stretch)
    for row, tick in enumerate(stretch):
        state = _observe(decider, tick, stretch[max(row - 1, 0)], position[row])
        if row % _MAP_TICKS == 0:
            voxels = decider.mapped()
            trunks[row] = find_trunks(voxels, position[row])
        formation, observation[row] = state["formation"], state["observation"]
        gap = np.linalg.norm(voxels - position[row], axis=1).min(initial=NEAR_GAP_M + radius_m) - radius_m
        gain = (complex(*tick.state.velocity[:2]) * formation["along"].conjugate()).real / team_speed
        errors = np.linalg.norm([formation["slot_error"], formation["route_error"]], axis=1)
        outcome[row] = gap, gain, *errors, np.hypot(tick.setpoint.afx, tick.setpoint.afy), 0.0, 0.0, False
    return Retraced(position[:, :2], observation, outcome, trunks)


def _observe(decider: Decider, tick: Tick, before: Tick, position: NDArray) -> np.void:
    for index, sent_s, _, peer in tick.heard:
        if peer.airborne and peer.position:
            decider.set_peer(index, sent_s, peer.position, peer.velocity, peer.member)
    for source, image in tick.images:
        decider.add_image(source, image)
    now, last = tick.setpoint, before.setpoint  # a drone observes the acceleration that it chose a tick ago
    sent = Setpoint((now.vx, now.vy, now.vz), (last.afx, last.afy, last.afz), 0.0, False, 0)
    return decider.retrace(tick.time_s, position.tolist(), tick.state.velocity, tick.yaw, sent)
