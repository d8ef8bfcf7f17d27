"""What a drone knows of its peers, and how the formation closes ranks when one drops out."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.link.packets import Phase, State
from hacasdm_runtime.planning.formation import SILENCE_S

CUT_OFF_S = 0.65
"""A drone that no peer has heard for this long must stop, since that is what they now expect of it."""

_HEARD_S = 0.65
_CLOSING_DELAY_S = 4.0  # for the team to get past the drone that left
_OWN_SLOTS_M = 10.0  # this near the goal, each returns to its own slot, so that it lands where it was planned to


class Team:
    """Passes peers' states to the decider, and answers questions about them."""

    def __init__(self, site: Site, index: int, decider: Decider) -> None:
        self.states: dict[int, State] = {}  # by index
        self.own_speed_mps = site.fleet.vehicle(index).speed_mps
        self._site, self._index, self._decider = site, index, decider
        self._size = len(site.fleet.drones)
        self._sent_s = [-inf] * self._size
        self._received_s = [-inf] * self._size
        self._acknowledged_s = -inf  # when a peer last said that it hears us
        self._pace = inf, inf
        self._members = self._ranks = frozenset(range(self._size))
        self._members_since_s = 0.0

    def hear(self, index: int, state: State, sent_s: float, now_s: float) -> None:
        """Take in a peer's state."""
        last, last_sent_s = self.states.get(index), self._sent_s[index]
        self.states[index], self._sent_s[index], self._received_s[index] = state, sent_s, now_s
        if state.hears >> self._index & 1:
            self._acknowledged_s = now_s
        if not state.airborne:
            self._decider.forget_peer(index)
        elif state.position is not None:
            self._decider.set_peer(index, sent_s, state.position, state.velocity, state.member)
            if state.scan is not None:
                self._decider.add_scan(index, state.scan)
        elif last and last.position and last.airborne:  # it has just lost its position, and is braking
            self._decider.set_peer(index, last_sent_s, last.position, last.velocity, False)

    def heard(self, now_s: float) -> int:
        """A bit for each peer heard just now."""
        return sum(1 << index for index in self.states if now_s - self._received_s[index] < _HEARD_S)

    def present(self, now_s: float) -> dict[int, State]:
        """The peers that have not fallen silent."""
        return {index: state for index, state in self.states.items() if now_s - self._sent_s[index] < SILENCE_S}

    def cut_off(self, now_s: float) -> bool:
        """Whether no peer hears us, while some may be in the air."""
        if now_s - self._acknowledged_s < CUT_OFF_S:
            return False
        return sum(state.phase == Phase.LANDED for state in self.states.values()) < self._size - 1

    def keep_ranks(self, now_s: float) -> None:
        """Set the formation's speed and slots from who is still in it."""
        peers = {index: state.speed_limit_mps for index, state in self.present(now_s).items() if state.member}
        speed_mps = min([self.own_speed_mps, *peers.values()])
        coast_s = max([0.0, *(state.coast_s for state in self.states.values())])
        if (speed_mps, coast_s) != self._pace:
            self._pace = speed_mps, coast_s
            self._decider.set_team_speed(speed_mps)
            self._decider.set_coast(coast_s)
        members = frozenset((self._index, *peers))
        if members != self._members:
            self._members, self._members_since_s = members, now_s
        if (1 - self._decider.progress) * self._site.route.length_m < _OWN_SLOTS_M:
            members = frozenset(range(self._size))
        elif members <= self._ranks and now_s - self._members_since_s < _CLOSING_DELAY_S:
            return
        if members != self._ranks:
            self._ranks = members
            self._decider.set_slots(close_ranks(self._site.fleet.slots(), members))


def close_ranks(slots: NDArray[np.float64], members: frozenset[int]) -> NDArray[np.float64]:
    """Every drone's slot when only `members` fly.

    From the front and the middle outward, each gap is filled by the nearest member that is behind it, or beside it and
    farther out. So nobody crosses the formation, and every drone gets the same answer from the same members.
    """
    along, across = slots.round(2).T
    order = np.lexsort((abs(across), -along)).tolist()
    holders = {place: place for place in members}  # by slot
    closed = slots.copy()
    for gap in (place for place in order if place not in holders):
        outside = (along == along[gap]) & (abs(across) > abs(across[gap])) & (across * across[gap] >= 0)
        may_move = outside | (along < along[gap])
        if movers := [place for place in reversed(order) if place in holders and may_move[place]]:
            nearest = movers[np.linalg.norm(slots[movers] - slots[gap], axis=1).round(2).argmin()]
            holders[gap] = holders.pop(nearest)
            closed[holders[gap]] = slots[gap]
    return closed
