"""One drone's decision as a Python object: news goes in, and a setpoint comes out each tick."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision import onboard
from hacasdm_runtime.decision.layout import SKILLS, TICK_S, to_brief
from hacasdm_runtime.decision.reference import CAMERA_SILENCE_S
from hacasdm_runtime.decision.scan import SECTORS, Scan
from hacasdm_runtime.decision.setup import ACCURACY_M, Fence, configure, fence_edges, rate
from hacasdm_runtime.decision.state import MEMBER, MIND
from hacasdm_runtime.decision.tick import TENSORS
from hacasdm_runtime.jit import bound
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.model.engine import Engine
from hacasdm_runtime.planning.formation import ROW_M
from hacasdm_runtime.planning.route import Route

Vector = tuple[float, float, float]


class Setpoint(NamedTuple):
    """What to send to the autopilot, north-east-down."""

    velocity: Vector
    acceleration: Vector
    yaw_rate: float
    shielded: bool
    skill: int
    position: Vector | None = None
    """In the site's frame. None if the drone's own state was not fit to decide on."""


class Decider:
    """The decision of the drone at `index` in the fleet. Times are seconds on any one monotonic clock.

    Everything is compiled before the constructor returns. News that is not finite is ignored.
    """

    def __init__(
        self,
        bundle: Bundle,
        fleet: Fleet,
        index: int,
        route: Route,
        fence: Fence,
        *,
        backend: str = "numba",
        thinnest_m: float = 0.1,
        shield: bool = True,
        sharing: bool = True,
    ) -> None:
        count, handling = len(fleet.drones), bundle.manifest.handling
        minds, teams = np.zeros(count, MIND), np.zeros((count, count), MEMBER)
        configure(minds, teams, fleet, route, handling, thinnest_m=thinnest_m, shield=shield, sharing=sharing)
        self._drone, self._team = np.zeros(1, onboard.DRONE), teams[index].copy()
        self._drone["mind"] = minds[index]
        self._mind = self._drone[0]["mind"]
        self._limits, self._rated, self._tracking = self._mind["limits"], self._mind["rated"], self._mind["tracking"]
        self._vehicle = fleet.held_to(handling).vehicle(index)
        self._route, self._fence = route.table, fence_edges(fence)
        self._fleet_speed = float(self._limits["team_speed"])
        network = self._network = bundle.policy(fleet.drones[index].vehicle_class, backend)
        blank = (self._drone, self._team, 0, *[0.0] * 6, bytes(SECTORS))
        self._add_scan = bound(onboard.add_scan, *blank)
        self._set_peer = bound(onboard.set_peer, self._team, 0, *[0.0] * 7, True)
        self._decide = None
        if isinstance(network, Engine):
            self._drone["offsets"] = [network.offset(name) for name in TENSORS]
            arrays = (
                self._drone,
                self._team,
                self._route,
                self._fence,
                network.program,
                network.weights,
                network.memory,
            )
            self._decide = partial(bound(onboard.decide, *arrays, *[0.0] * 8, False), *arrays)
        self.restart()
        self.set_skill(0, 0.0)
        self.step(0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0)
        self.reset_motion()
        self.clear_map()
        self.restart()  # all the calls above only compile

    def restart(self) -> None:
        """Forget the flight, and keep the settings."""
        onboard.start_over(self._drone, self._team)

    def set_limits(self, **limits: float) -> None:
        """Keep within the autopilot's limits, named as in `setup.rate`. Those left out are the class's again."""
        rate(self._mind, self._vehicle, **limits)

    def set_team_speed(self, speed_mps: float) -> None:
        """Cruise no faster than this: the slowest member's `speed_mps`."""
        self._rated["team_speed"] = min(self._fleet_speed, speed_mps)

    def set_accuracy(self, accuracy_m: float) -> None:
        """Widen the margins to peers and the fence for a position with this standard deviation."""
        self._limits["accuracy"] = max(ACCURACY_M, accuracy_m)

    def set_coast(self, seconds: float) -> None:
        """A silent peer may fly on for its last speed times this: its autopilot's time-out, and half its braking."""
        self._limits["coast_s"] = seconds

    def set_slots(self, slots: ArrayLike) -> None:
        """Change the formation, to close ranks."""
        self._team["slot"] = slots

    def set_skill(self, skill: int, time_s: float) -> None:
        """Take the edge's choice of skill."""
        if 0 <= skill < SKILLS:
            onboard.set_skill(self._drone, skill, float(time_s))

    def add_scan(self, source: int, scan: Scan) -> None:
        """Fuse a scan by the drone at `source`: this one, or a peer."""
        self._add_scan(self._drone, self._team, source, *scan[:6], scan[6].tobytes())

    def set_peer(
        self, index: int, time_s: float, position: Sequence[float], velocity: Sequence[float], member: bool
    ) -> None:
        """Take a peer's state as of `time_s`. One that is no `member` is only kept clear of."""
        self._set_peer(self._team, index, time_s, *position, *velocity, member)

    def forget_peer(self, index: int) -> None:
        """A peer has landed."""
        self._team[index]["known"] = False

    def reset_motion(self) -> None:
        """Start the reference from where the drone next is. Call it before setpoints begin, or begin again."""
        onboard.come_to_rest(self._drone)

    def forget_tracking(self) -> None:
        """Take it that the drone has followed its reference well."""
        self._tracking["mean_square"], self._tracking["agility"] = 0.0, 1.0

    def clear_map(self) -> None:
        """Forget the map, as after a jump of the position estimate."""
        onboard.forget_map(self._drone)

    def step(
        self, now_s: float, position: Sequence[float], velocity: Sequence[float], yaw: float, hold: bool = False
    ) -> Setpoint:
        """Decide one tick. With `hold` the drone stops, and still keeps clear of peers."""
        if self._decide:
            return Setpoint._make(self._decide(now_s, *position, *velocity, yaw, hold))
        network, state = self._network, tuple(map(float, (now_s, *position, *velocity, yaw)))
        observation, skill, action, logits = map(network.view, TENSORS)
        sound = onboard.before_network(self._drone, self._team, self._route, self._fence, state, observation, skill)
        network.run()
        return Setpoint(*onboard.after_network(self._drone, self._team, action, logits, bool(hold), sound))

    def brief(self) -> bytes:
        """The last observation, a byte a value, for the edge's allocator."""
        return to_brief(self._mind["observation"]).tobytes()

    @property
    def speed_mps(self) -> float:
        """The drone's top speed under its present limits."""
        return float(self._limits["speed"])

    @property
    def lag_s(self) -> float:
        """How long it expects a setpoint to take hold."""
        return float(self._limits["lag"])

    @property
    def tracking_error_m(self) -> float:
        """How far the drone has lately been from its reference: a horizontal RMS."""
        return math.sqrt(self._tracking["mean_square"])

    @property
    def agility(self) -> float:
        """The share of its limits that it flies at. It falls as the tracking error grows."""
        return float(self._tracking["agility"])

    @property
    def expected(self) -> tuple[Vector, Vector]:
        """The position and velocity that a drone which follows its setpoints has at the next tick."""
        position, velocity = self._team[self._mind["index"]]["now"], self._tracking["velocity"]
        return tuple((position + TICK_S * velocity).tolist()), tuple(velocity.tolist())

    @property
    def progress(self) -> float:
        """How much of the route the team has flown, from 0 to 1."""
        return float(self._mind["progress"]) / ((len(self._route) - 1) * ROW_M)

    @property
    def arrived(self) -> bool:
        """Whether the drone has been within a metre of its goal slot."""
        return bool(self._mind["arrived"])

    @property
    def stalled_s(self) -> float:
        """How long the team has tried and failed to gain a metre."""
        return float(self._mind["stalled"])

    @property
    def blind(self) -> bool:
        """Whether its camera has stopped, or sees nothing. It then flies only where its peers' cameras vouch."""
        return bool(self._mind["time"] - self._mind["camera_time"] > CAMERA_SILENCE_S)
