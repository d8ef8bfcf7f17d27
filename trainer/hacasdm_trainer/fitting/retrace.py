"""A logged flight through the onboard kernels again, to recover what the drone observed and mapped.

The logged setpoints stand in for the policy, so no bundle is needed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.decision import onboard
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, SKILLS
from hacasdm_runtime.decision.scan import Scan
from hacasdm_runtime.decision.setup import ACCURACY_M, configure, fence_edges, rate
from hacasdm_runtime.decision.state import MEMBER, MIND
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.batch.motion import NEAR_GAP_M
from hacasdm_sitl.batch.state import OUTCOME
from hacasdm_trainer.fitting.logs import FlightLog, Tick

_SURE_LIFE_S = 2.5  # a disc that has been seen at least three times


class Retraced(NamedTuple):
    """One stretch of flight, with a row for each tick."""

    position: NDArray[np.float64]
    """North and east."""
    observation: NDArray[np.float32]
    outcome: NDArray
    """The simulator's OUTCOME, with the gap taken from the map. A log does not show the shield's corrections."""
    discs: list[NDArray[np.float32]]
    """The map's well-attested discs: north, east and radius."""


def retrace(log: FlightLog) -> list[Retraced]:
    """Each stretch of a log."""
    drone = _Drone(log)
    return [drone.fly(stretch) for stretch in log.stretches]


class _Drone:
    def __init__(self, log: FlightLog) -> None:
        header, self._index = log.header, log.index
        fleet, options = header.fleet, header.options
        route = Route(header.waypoints, fleet.slots(), *header.band_m, header.speeds_mps)
        minds, teams = np.zeros(len(fleet.drones), MIND), np.zeros((len(fleet.drones),) * 2, MEMBER)
        thinnest_m = header.safety.thinnest_obstacle_m
        configure(minds, teams, fleet, route, {}, thinnest_m=thinnest_m, shield=options.shield, sharing=options.sharing)
        self._drone, self._team = np.zeros(1, onboard.DRONE), teams[self._index].copy()
        self._drone["mind"] = minds[self._index]
        self._mind = self._drone[0]["mind"]
        rate(self._mind, fleet.vehicle(self._index), **log.limits._asdict(), link_delay_s=log.link_delay_s)
        self._mind["limits"]["accuracy"] = max(ACCURACY_M, log.accuracy_m)
        self._course = route.table, fence_edges([np.array(ring) for ring in header.fence])
        self._radius_m = fleet.vehicle(self._index).radius_m
        self._skill = np.zeros(SKILLS, np.float32)
        onboard.start_over(self._drone, self._team)

    def fly(self, stretch: list[Tick]) -> Retraced:
        mind, chart, limits = self._mind, self._mind["map"], self._mind["rated"]
        position = np.array([tick.state.position for tick in stretch])[:, :2]
        observation, outcome = np.zeros((len(stretch), OBSERVATION_SIZE), np.float32), np.zeros(len(stretch), OUTCOME)
        discs = []
        limits["speed"] = max(stretch[0].state.speed_limit_mps, 0.1)
        paces = [heard.state.speed_limit_mps for heard in stretch[0].heard if heard.state.member]
        limits["team_speed"] = max(min([limits["speed"], *paces]), 0.1)
        onboard.come_to_rest(self._drone)
        for row, tick in enumerate(stretch):
            self._observe(tick, observation[row])
            mind["acceleration"] = tick.setpoint.afx, tick.setpoint.afy, tick.setpoint.afz
            sure = np.flatnonzero(chart["life"][: chart["count"]] > _SURE_LIFE_S)
            discs.append(mapped := np.array([chart[name][sure] for name in ("north", "east", "radius")]).T)
            gaps = np.hypot(*(mapped[:, :2] - position[row]).T) - mapped[:, 2] - self._radius_m
            gain = mind["along"] @ tick.state.velocity[:2] / limits["team_speed"]
            errors = np.linalg.norm([mind["slot_error"], mind["route_error"]], axis=1)
            effort = np.hypot(tick.setpoint.afx, tick.setpoint.afy)
            outcome[row] = gaps.min(initial=NEAR_GAP_M), gain, *errors, effort, 0.0, 0.0, False
        return Retraced(position, observation, outcome, discs)

    def _observe(self, tick: Tick, observation: NDArray) -> None:
        for index, sent_s, _, peer in tick.heard:
            if peer.airborne and peer.position:
                onboard.set_peer(self._team, index, sent_s, *peer.position, *peer.velocity, peer.member)
                self._add_scan(index, peer.scan)
        self._add_scan(self._index, tick.state.scan)
        self._mind["velocity"] = tick.setpoint.vx, tick.setpoint.vy, tick.setpoint.vz
        if tick.aim:
            self._mind["position"] = tick.aim
        else:  # the reference is then taken to be where the drone is
            self._mind["tracking"]["started"] = False
        state = (tick.time_s, *(tick.state.position or ()), *tick.state.velocity, tick.yaw)
        onboard.before_network(self._drone, self._team, *self._course, state, observation, self._skill)

    def _add_scan(self, source: int, scan: Scan | None) -> None:
        if scan:
            onboard.add_scan(self._drone, self._team, source, *scan[:6], scan.ranges.tobytes())
