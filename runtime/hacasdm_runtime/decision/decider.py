"""One drone's decision as a Python object: news goes in, and a setpoint comes out each tick."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision import onboard
from hacasdm_runtime.decision.layout import SKILLS, TICK_S, to_brief
from hacasdm_runtime.decision.policies import Policies
from hacasdm_runtime.decision.seeing import CAMERA_SILENCE_S
from hacasdm_runtime.decision.setup import ACCURACY_M, configure, fence_edges, rate
from hacasdm_runtime.decision.tick import TENSORS
from hacasdm_runtime.geometry import Fence, Vector
from hacasdm_runtime.jit import bound
from hacasdm_runtime.perception.range_image import RangeImage
from hacasdm_runtime.perception.voxel_map import occupied_centres
from hacasdm_runtime.planning.formation import MEMBER, ROW_M
from hacasdm_runtime.planning.route import Route
from hacasdm_runtime.safety import message
from hacasdm_runtime.safety.separation import PAIR

Override = Callable[[NDArray[np.float32]], ArrayLike]
"""From an observation to an action, in the policy's place."""

_STILL = (0.0, 0.0, 0.0)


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
        bundle: Policies,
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
        count, handling = len(fleet.drones), bundle.handling
        self.override: Override | None = None
        self._drone, self._team, self._pairs = (
            np.zeros(1, onboard.DRONE),
            np.zeros(count, MEMBER),
            np.zeros(count, PAIR),
        )
        drone, team, pairs = self._drone, self._team, self._pairs
        rows = drone["state"], drone["map"], team[None], pairs[None]
        configure(*rows, fleet, route, handling, thinnest_m=thinnest_m, indices=[index], shield=shield, sharing=sharing)
        self._index, self._state = index, drone[0]["state"]
        self._limits, self._rated, self._formation = (self._state[name] for name in ("limits", "rated", "formation"))
        self._guard, self._tube = self._state["guard"], self._state["guard"]["tube"]
        self._sent, self._received = (drone[name].view(np.uint8).data for name in ("sent", "received"))
        self._codes, self._fused = drone["image"]["codes"][0], team["fused"]
        self._vehicle = fleet.held_to(handling).vehicle(index)
        self._route, self._fence = route.table, fence_edges(fence)
        self._fleet_speed = float(self._limits["team_speed"])
        self._network = bundle.policy(fleet.drones[index].vehicle_class, backend)
        observation, skill, self._action, self._logits = (self._network.view(name).reshape(-1) for name in TENSORS)
        self._inputs = observation, skill

        self._add_image = bound(onboard.add_image, drone, team, 0, 0.0, _STILL, _STILL, 0.0, 0.0, 0.0, 0)
        self._set_peer = bound(onboard.set_peer, team, 0, 0.0, _STILL, _STILL, True)
        self._hear_plan = bound(onboard.hear_plan, drone, pairs, 0, 0.0)
        self._is_separated = bound(onboard.is_separated, drone, pairs)
        self._follow = bound(onboard.follow, drone, team, pairs, 0.0, _STILL, _STILL, True)
        self._course = drone, team, pairs, self._route, self._fence
        self._before = bound(onboard.before_network, *self._course, (0.0,) * 8, True, True, self._inputs)
        self._after = bound(onboard.after_network, drone, pairs, self._fence, self._action, self._logits, True, True)
        self.set_skill(0, 0.0)
        self.peer_restarted(index)
        self.reset_motion()
        self.restart()  # the three calls above only compile

    def restart(self) -> None:
        """Forget the flight. The settings stay, and so does what has been agreed with peers."""
        onboard.start_over(self._drone, self._team)

    def set_limits(self, **limits: Any) -> None:
        """Keep within the autopilot's limits, named as in `setup.rate`. Those left out are the class's again."""
        rate(self._state, self._vehicle, **limits)

    def set_team_speed(self, speed_mps: float) -> None:
        """Cruise no faster than this: the slowest member's `speed_mps`."""
        self._rated["team_speed"] = min(self._fleet_speed, speed_mps)

    def set_accuracy(self, accuracy_m: float, wander_m: float = 0.0) -> None:
        """Widen the margins to peers and the fence for a position with this standard deviation.

        The part of it that is `wander_m`, and so does not cancel in its own map, widens those to obstacles too.
        """
        self._limits["accuracy"], self._tube["wander"] = max(ACCURACY_M, accuracy_m), wander_m

    def set_slots(self, slots: ArrayLike) -> None:
        """Change the formation, to close ranks."""
        self._team["slot"] = slots

    def set_skill(self, skill: int, time_s: float) -> None:
        """Take the edge's choice of skill."""
        if 0 <= skill < SKILLS:
            onboard.set_skill(self._drone, skill, float(time_s))

    def wants_images_of(self, index: int) -> bool:
        """Whether that peer's images would go into the map."""
        return bool(self._fused[index])

    def add_image(self, source: int, image: RangeImage) -> None:
        """Map an image by the drone at `source`. From one of its own, peers are masked out in place."""
        codes = image.codes.reshape(-1)[: len(self._codes)]
        self._codes[: len(codes)] = codes
        self._add_image(self._drone, self._team, source, *image[:6], image.codes.size)
        if source == self._index:
            image.codes.flat[: len(codes)] = self._codes[: len(codes)]

    def clear_pad(self, position: Sequence[float]) -> None:
        """The drone is about to climb from this pad, about which nothing stands."""
        self._state["pad"], self._state["on_pad"] = complex(position[0], position[1]), True
        self._state["pad_down"] = position[2]

    def hear_plan(self, index: int, body: bytes, sent_s: float) -> None:
        """Take what a peer's `announce` gave. A malformed body raises `ValueError`."""
        message.unpack(body, len(self._team), self._received)
        self._hear_plan(self._drone, self._pairs, index, sent_s)

    def announce(self) -> bytes:
        """What to tell every peer after a `step` or a `follow`."""
        return message.pack(self._sent, len(self._team))

    def peer_restarted(self, index: int) -> None:
        """A peer's agent has started again."""
        onboard.forget_plans(self._pairs, index)

    def set_peer(
        self, index: int, time_s: float, position: Sequence[float], velocity: Sequence[float], member: bool
    ) -> None:
        """Take a peer's state as of `time_s`. One that is no `member` is only kept clear of."""
        self._set_peer(self._team, index, time_s, tuple(position), tuple(velocity), member)

    def forget_peer(self, index: int) -> None:
        """A peer has landed."""
        self._team[index]["known"] = False

    def reset_motion(self) -> None:
        """Start the reference from where the drone next is. Call it before setpoints begin, or begin again."""
        onboard.come_to_rest(self._drone)

    def forget_tracking(self) -> None:
        """Take it that the drone has followed its reference well."""
        self._tube["mean_square"], self._tube["agility"] = 0.0, 1.0

    def accept_jump(self) -> None:
        """The next position is in a frame that has jumped. The drone has not moved, so its map goes with it."""
        self._state["jumped"] = True
        self.reset_motion()

    def step(
        self,
        now_s: float,
        position: Sequence[float],
        velocity: Sequence[float],
        yaw: float,
        hold: bool = False,
        land: bool = False,
    ) -> Setpoint:
        """Decide one tick. With `hold` the drone stops. With `land` it makes for room to land in, until `may_land`."""
        hold |= land
        sound = self._before(*self._course, (now_s, *position, *velocity, yaw), hold, land, self._inputs)
        self._network.run()
        if self.override:
            self._action[:] = self.override(self._inputs[0])
        return Setpoint._make(
            self._after(self._drone, self._pairs, self._fence, self._action, self._logits, hold, sound)
        )

    def retrace(
        self, now_s: float, position: Sequence[float], velocity: Sequence[float], yaw: float, sent: Setpoint
    ) -> np.void:
        """Instead of `step`, for a tick of a log, in which `sent` was the reference. Returns the STATE as observed."""
        reference, aimed = self._guard["reference"], np.add(position, self._limits["delay"] * np.array(sent.velocity))
        for name, vector in (("position", aimed), ("velocity", sent.velocity), ("acceleration", sent.acceleration)):
            reference["level"][name], reference["vertical"][name] = complex(vector[0], vector[1]), vector[2]
        reference["lagged"][:], self._guard["started"] = reference["level"]["velocity"], True
        self._before(*self._course, (now_s, *position, *velocity, yaw), False, False, self._inputs)
        return self._state

    def follow(self, now_s: float, position: Sequence[float], velocity: Sequence[float], grounded: bool) -> None:
        """Instead of `step`, at every tick on the ground or while others steer: keep agreeing planes with peers."""
        self._follow(self._drone, self._team, self._pairs, now_s, tuple(position), tuple(velocity), grounded)

    def mapped(self) -> NDArray[np.float32]:
        """North, east and down of each occupied voxel."""
        return occupied_centres(self._drone[0]["map"])

    def brief(self) -> bytes:
        """The last observation, a byte a value, for the edge's allocator."""
        return to_brief(self._state["observation"]).tobytes()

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
        return math.sqrt(self._tube["mean_square"])

    @property
    def agility(self) -> float:
        """The share of its limits that it flies at. It falls as the tracking error grows."""
        return float(self._tube["agility"])

    @property
    def expected(self) -> tuple[Vector, Vector]:
        """The position and velocity that a drone which follows its setpoints has at the next tick."""
        position, velocity = self._team[self._index]["now"], self._state["setpoint"]["velocity"]
        return tuple((position + TICK_S * velocity).tolist()), tuple(velocity.tolist())

    @property
    def separated(self) -> bool:
        """Whether it shares a plane with every peer that a majority hears. Until then it makes no new plan."""
        return bool(self._is_separated(self._drone, self._pairs))

    @property
    def cut_off(self) -> bool:
        """Whether no majority of the fleet has answered it of late. Its lease then stops it."""
        return bool(self._guard["lease"]["cut_off"])

    @property
    def may_land(self) -> bool:
        """Whether it is at rest over the place that it has found to land on."""
        return bool(self._state["landing"]["done"])

    @property
    def invariant_breaks(self) -> int:
        """How often in this flight its plan has stopped passing, or it has strayed out of its tube."""
        return int(self._guard["breaks"])

    @property
    def progress(self) -> float:
        """How much of the route the team has flown, from 0 to 1."""
        return float(self._formation["progress"]) / ((len(self._route) - 1) * ROW_M)

    @property
    def arrived(self) -> bool:
        """Whether the drone has been within a metre of its goal slot."""
        return bool(self._formation["arrived"])

    @property
    def stalled_s(self) -> float:
        """How long the team has tried and failed to gain a metre."""
        return float(self._formation["stalled"])

    @property
    def blind(self) -> bool:
        """Whether its camera has stopped, or sees nothing. It then flies only where its peers have seen."""
        return bool(self._state["time"] - self._state["camera_time"] > CAMERA_SILENCE_S)
