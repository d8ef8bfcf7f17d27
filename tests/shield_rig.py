"""A bench for the invariant: deciders on clocks of their own, a bad radio, and a judge who knows the true world.

Each vehicle flies its committed path, off it by a bounded error. The judge is plain numpy, and reads no margin from the
drones: it holds them to the constants that docs/safety.md gives.
"""

import cmath
import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rig import constant_bundle

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.geometry import GRAVITY
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS, SECTORS, RangeImage, quantise
from hacasdm_runtime.perception.voxel_map import ALL_LAYERS
from hacasdm_runtime.planning.route import Route
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.message import NONE
from hacasdm_runtime.safety.plan import PLAN_TICKS
from hacasdm_runtime.safety.tube import CREEP_BOUND_M, SLACK_M, TRACKING_BOUND_M, VERTICAL_BOUND_M
from hacasdm_sitl.control.hostile import Hostile
from hacasdm_sitl.world.camera import cast_image, draw_drone
from hacasdm_sitl.world.courses import Course

HEIGHT_M = 3.0
ROUNDING_M = 0.08
"""What voxels, bins and range noise may take of the margin to a solid."""
_PLAN_S = TICK_S * np.arange(PLAN_TICKS)
_ON_PAD_S = 1.0
_OFF_PEER = {"peer": 0.0, "past": 0.9, "away": 2.6}  # radians from the way to a peer, for each of those aims


def box_course(fleet, trees=(), limbs=(), length_m=20.0, half_width_m=8.0, **options):
    """Northward from the origin, in a fence that is `half_width_m` from the route all round."""
    back, front, side = -half_width_m, length_m + half_width_m, half_width_m
    fence = np.array([(back, -side), (front, -side), (front, side), (back, side)])
    route = Route([(0, 0, -HEIGHT_M), (length_m, 0, -HEIGHT_M)], fleet.slots())
    solids = np.array(trees, float).reshape(-1, 3)
    return Course("test", solids, route, (fence,), 60.0, limbs=np.array(limbs, float).reshape(-1, 7), **options)


def thicket(fleet, seed, trees=30, limbs=40, thinnest_m=0.1):
    """Trunks and limbs all about the pads, none thinner than the drones are told."""
    random, pads = np.random.default_rng(seed), fleet.slots()
    trunks = np.column_stack([random.uniform(-8, 8, (trees, 2)), thinnest_m * random.uniform(0.55, 3, trees)])
    start = random.uniform((-7, -7, -5), (7, 7, -1), (limbs, 3))
    ends = np.hstack([start, start + random.uniform((-1.5, -1.5, -0.4), (1.5, 1.5, 0.4), (limbs, 3))])
    boughs = np.column_stack([ends, thinnest_m * random.uniform(0.55, 1, limbs)])

    def spares_pads(balls):
        return (np.linalg.norm(balls[:, None, :2] - pads, axis=2) - balls[:, -1:]).min() > 1.1

    trunks = [trunk for trunk in trunks if spares_pads(trunk[None])]
    boughs = [bough for bough in boughs if spares_pads(_as_balls(bough))]
    return box_course(fleet, trunks, boughs, thinnest_m=thinnest_m)


def _as_balls(limb):
    centres = np.linspace(limb[:3], limb[3:6], math.ceil(math.dist(limb[:3], limb[3:6]) / 0.05) + 1)
    return np.column_stack([centres, np.full(len(centres), limb[6])])


class Judge:
    """Keeps the least room that any committed plan has had, for each part of the invariant. Below zero, it failed."""

    def __init__(self, course, fleet, tolerance_m=0.0):
        self.room = dict.fromkeys(("rest", "solids", "fence", "band", "peers", "planes", "lease"), math.inf)
        self._hulls = [fleet.vehicle(index).radius_m for index in range(len(fleet.drones))]
        self._bound, self._tolerance_m = TRACKING_BOUND_M - tolerance_m, tolerance_m
        self._low, self._high = course.fence[0].min(axis=0), course.fence[0].max(axis=0)
        self._band = -HEIGHT_M - course.route.above_m, -HEIGHT_M + course.route.below_m
        trunks = np.insert(course.trees, 2, np.nan, axis=1)  # a ball at no height stands for every height
        self.balls = np.vstack([trunks, *map(_as_balls, course.limbs)])
        self._centres = self.balls[:, 0] + 1j * self.balls[:, 1]
        self._plans = {}

    @property
    def failed(self):
        return {name for name, room in self.room.items() if room < 0}

    def gaps(self, path, top, bottom):
        """From anywhere along a path, between two depths, to the surface of each ball."""
        near = np.abs(self._centres - path[0]) < np.abs(path - path[0]).max() + 2
        level = np.where(near, 0.0, math.inf)
        level[near] = np.abs(self._centres[near, None] - path).min(axis=1, initial=math.inf)
        beyond = np.fmax(np.fmax(top - self.balls[:, 2], self.balls[:, 2] - bottom), 0)
        return np.hypot(level, beyond) - self.balls[:, 3]

    def check(self, index, time_s, guard):
        """Judge the plan that a drone committed to at this true time."""
        plan, reference, hull = guard["plan"], guard["reference"], self._hulls[index]
        path, top, bottom = plan["path"].copy(), plan["top"], plan["bottom"]
        speeds = [abs(reference[axis]["velocity"] + TICK_S * plan[axis].sum()) for axis in ("level", "vertical")]
        self._note("rest", 1e-6 - max(speeds))
        if len(self.balls):
            between = np.concatenate([path, 0.5 * (path[1:] + path[:-1])])
            least_m = min(CREEP_BOUND_M, VERTICAL_BOUND_M) - self._tolerance_m - ROUNDING_M
            self._note("solids", self.gaps(between, top, bottom).min() - hull - least_m)
        places = path.view(float).reshape(-1, 2)
        self._note("fence", np.minimum(places - self._low, self._high - places).min() - hull - self._bound)
        self._note("band", min(top - self._band[0], self._band[1] - bottom) - hull - VERTICAL_BOUND_M + SLACK_M + 1e-6)
        self._plans[index] = times, _ = time_s + _PLAN_S, path
        for other, (their_times, their_path) in self._plans.items():
            if other != index:
                apart = np.abs(path - np.interp(times, their_times, their_path)).min()
                self._note("peers", apart - hull - self._hulls[other] - 2 * self._bound)

    def check_promises(self, drone, peer):
        """Judge the same plan against all the room that a peer believes it may use, whether or not it does."""
        (times, path), ours, theirs = self._plans[drone.index], drone.pairs[peer.index], peer.pairs[drone.index]
        if theirs["may_excuse"] or theirs["excused"]:
            start, end = theirs["heard"]["origin"] + theirs["heard"]["lease"].astype(complex)
            along = np.clip(((path - start) / (end - start)).real, 0, 1) if end != start else 0.0
            beyond = np.abs(path - start - along * (end - start)).max() - theirs["heard"]["lease_radius"]
            self._note("lease", self._tolerance_m - beyond)
        if ours["agreed"] != NONE and not (ours["excused"] or theirs["excused"]):
            number = theirs["agreed"] if ours["offers"] else ours["agreed"]
            for plane in theirs["planes"][(theirs["planes"]["number"] == number) & (number != NONE)]:
                since_s = peer.ticked_s - TICK_S * (peer.guard["tick"] - plane["since"])
                bound = np.interp(times, since_s + _PLAN_S, plane["bound"])
                room = bound - ((path - plane["origin"]) / plane["normal"]).real
                self._note("planes", room.min() - self._hulls[drone.index] - self._bound)

    def _note(self, name, room):
        self.room[name] = -math.inf if math.isnan(room) else min(self.room[name], float(room))


def take_image(course, camera, time_s, position, attitude, others=(), random=None):
    """What a camera sees, `others` being the centres and radii of drones. With `random`, as the benchmark's does."""
    view, vertical_view = math.radians(camera.view_deg), math.radians(camera.vertical_view_deg)
    position, attitude = tuple(map(float, position)), tuple(map(float, attitude))
    lens = position, attitude, view, vertical_view, camera.range_m, math.radians(camera.thinnest_deg)
    ranges = np.zeros(ROWS * COLUMNS, np.float32)
    cast_image(course.scene, *lens, ranges)
    for centre, radius in others:
        draw_drone(tuple(map(float, centre)), radius, *lens, ranges)
    if random:
        ranges *= 1 + 0.02 * random.standard_normal(len(ranges), np.float32)
        ranges[random.random(len(ranges), np.float32) < 0.05] = np.nan
    ranges = ranges.reshape(ROWS, COLUMNS) if vertical_view else ranges[None, :SECTORS]
    return RangeImage(time_s, position, attitude, view, vertical_view, camera.range_m, quantise(ranges, camera.range_m))


@dataclass(frozen=True)
class Radio:
    """Each copy of a message takes its own time, so they overtake one another."""

    delay_s: tuple[float, float] = (0.0, 0.1)
    loss: float = 0.0
    repeats: float = 0.0
    skew_s: float = 0.0
    """How wrong a receiver may be about when a plan was sent."""
    is_cut: Callable[[int, int, float], bool] = lambda source, target, time_s: False


def split(group, start_s, end_s=math.inf):
    """For `Radio.is_cut`: nothing passes between these drones and the rest."""
    return lambda source, target, time_s: start_s <= time_s < end_s and (source in group) != (target in group)


class Drone:
    """A decider, with its records in the open, and the truth about its vehicle."""

    def __init__(self, course, fleet, index, random, error_m):
        self.index, self.vehicle = index, fleet.vehicle(index)
        self.boot(course, fleet)
        self.clock_s, self.phase_s = random.uniform(-1e4, 1e4), random.uniform(0, TICK_S)
        self.yaw, self.setpoint, self.inbox, self.flown_m = 0.0, None, [], 0.0
        self.steered, self.landing, self.ticked_s = True, False, 0.0
        self._error_m, self._sway = error_m, random.uniform(-3, 3, 2).tolist()
        self.stand_at(course.route.start_slots()[index])

    def boot(self, course, fleet):
        """Start its agent, which knows nothing."""
        self.decider = Decider(
            constant_bundle(), fleet, self.index, course.route, course.fence, thinnest_m=course.thinnest_m
        )
        self.state, self.map = self.decider._state, self.decider._drone[0]["map"]
        self.guard, self.pairs, self.team = self.state["guard"], self.decider._pairs, self.decider._team
        self.latest = {}  # by peer: the decider that sent its newest message, and when

    def stand_at(self, position):
        self._since_s, self._track = 0.0, np.tile(np.array(position, float), (PLAN_TICKS, 1))
        self.decider.clear_pad((*position[:2], 0.0))

    def at(self, time_s):
        """Its true position."""
        tick, share = divmod(min(max(time_s - self._since_s, 0) / TICK_S, PLAN_TICKS - 1.001), 1)
        error = cmath.rect(self._error_m * math.sin(self._sway[0] * time_s), self._sway[1] * time_s)
        rows = zip(*self._track[int(tick) : int(tick) + 2].tolist(), (error.real, error.imag, 0.0), strict=True)
        return np.array([last + share * (coming - last) + off for last, coming, off in rows])

    def fly(self, setpoint, time_s):
        """Follow the plan that was just committed to."""
        plan, level = self.guard["plan"], self.guard["plan"]["path"] - self.guard["reference"]["offset"]
        climb = np.concatenate([[setpoint.acceleration[2]], plan["vertical"][:-1].real])
        sink = setpoint.velocity[2] + TICK_S * (np.cumsum(climb) - climb)
        fall = TICK_S * (sink + 0.5 * TICK_S * climb)
        down = setpoint.position[2] + np.cumsum(fall) - fall - self.state["limits"]["delay"] * sink
        self._since_s, self._track, self.setpoint = time_s, np.column_stack([level.real, level.imag, down]), setpoint
        self.yaw += TICK_S * setpoint.yaw_rate
        self.flown_m += abs(level[1] - level[0])

    @property
    def attitude(self):
        acceleration = self.setpoint.acceleration if self.setpoint and self.vehicle.camera.vertical_view_deg else (0, 0)
        lean = complex(*acceleration[:2]) * np.exp(-1j * self.yaw) / GRAVITY
        return math.atan(lean.imag), -math.atan(lean.real), self.yaw

    def command(self, velocity, sink=0.0, turn=0.0):
        """From a policy: put this in place of all that planning asked for."""
        self.state["nominal"], self.state["nominal_sink"] = velocity, sink
        return 0.0, 0.0, 0.0, turn


class Swarm:
    """`policy(swarm, drone, observation)` gives an action. It and `tamper(drone)` run just before the shield.

    Without `cameras`, all space is taken to be free, so that nothing but the radio keeps drones apart.
    """

    def __init__(
        self,
        course=None,
        fleet=None,
        seed=0,
        radio=None,
        policy=None,
        tamper=None,
        error_m=0.0,
        stalls=0.0,
        cameras=True,
    ):
        self.fleet = fleet = fleet or paper_fleet()
        self.course, self.radio = course or box_course(fleet), radio or Radio()
        self.policy, self.tamper, self.stalls, self.cameras = policy, tamper, stalls, cameras
        self.random, self.time_s = np.random.default_rng(seed), 0.0
        self.drones = [Drone(self.course, fleet, index, self.random, error_m) for index in range(len(fleet.drones))]
        # A path is moved after a vehicle that is off it by over half the bound, one way and then perhaps the other.
        self.judge = Judge(self.course, fleet, tolerance_m=2 * max(error_m - 0.5 * TRACKING_BOUND_M, 0.0))
        self.least_gap_m = math.inf
        """Between true hulls, and from those to solids."""
        self._order = itertools.count()
        self._due = sorted((drone.phase_s, drone.index) for drone in self.drones)

    def run(self, seconds, until=lambda swarm: False):
        end_s = self.time_s + seconds
        while self._due[0][0] < end_s and not until(self):
            self.time_s, index = heapq.heappop(self._due)
            heapq.heappush(self._due, (self.time_s + TICK_S, index))
            if self.random.random() >= self.stalls:
                self._tick(self.drones[index])
        return self

    def positions(self):
        return np.array([drone.at(self.time_s) for drone in self.drones])

    def _act(self, drone, observation):
        if not self.cameras:
            drone.map["free"] = ALL_LAYERS
        action = self.policy(self, drone, observation) if self.policy else (0.0,) * 4
        if self.tamper:
            self.tamper(drone)
        return action

    def _tick(self, drone):
        drone.ticked_s = self.time_s
        decider, now_s, places = drone.decider, self.time_s + drone.clock_s, self.positions()
        while drone.inbox and drone.inbox[0][0] <= self.time_s:
            _, _, source, sender, sent_s, position, velocity, body, image = heapq.heappop(drone.inbox)
            last, last_s = drone.latest.get(source, (sender, -math.inf))
            if sender is not last:
                if sent_s < last_s:
                    continue
                decider.peer_restarted(source)
            drone.latest[source] = sender, max(sent_s, last_s)
            sent_s += drone.clock_s
            decider.set_peer(source, sent_s, position, velocity, True)
            decider.hear_plan(source, body, sent_s + self.radio.skew_s * math.sin(3 * source + drone.index))
            if image and decider.wants_images_of(source):
                decider.add_image(source, image._replace(time_s=sent_s))
        position, velocity = places[drone.index], (drone.at(self.time_s + 0.01) - places[drone.index]) / 0.01
        others = [(places[other.index], other.vehicle.radius_m) for other in self.drones if other is not drone]
        image = None
        if self.cameras:
            image = take_image(self.course, drone.vehicle.camera, now_s, position, drone.attitude, others, self.random)
            decider.add_image(drone.index, image)
        if self.time_s < _ON_PAD_S or not drone.steered:
            decider.follow(now_s, position, (0.0, 0.0, 0.0), grounded=True)
        else:
            decider.override = lambda observation: self._act(drone, observation)
            velocity = velocity if drone.setpoint else np.zeros(3)
            drone.fly(decider.step(now_s, position, velocity, drone.yaw, land=drone.landing), self.time_s)
            self.judge.check(drone.index, self.time_s, drone.guard)
            for peer in self.drones:
                if peer is not drone:
                    self.judge.check_promises(drone, peer)
        gaps = [math.dist(position, centre) - radius for centre, radius in others]
        if len(self.judge.balls):
            gaps.append(self.judge.gaps(np.array([complex(*position[:2])]), position[2], position[2]).min())
        self.least_gap_m = min(self.least_gap_m, min(gaps, default=math.inf) - drone.vehicle.radius_m)
        self._broadcast(drone.index, (drone.index, decider, self.time_s, position, velocity, decider.announce(), image))

    def _broadcast(self, source, news):
        radio, random = self.radio, self.random
        for drone in self.drones:
            if drone.index != source and not radio.is_cut(source, drone.index, self.time_s):
                for _ in range((random.random() >= radio.loss) + (random.random() < radio.repeats)):
                    due_s = self.time_s + random.uniform(*radio.delay_s)
                    heapq.heappush(drone.inbox, (due_s, next(self._order), *news))


def toward(drone, place, speed_mps=5.0):
    """The action that takes a drone straight to a place, given as north + i east."""
    way = place - drone.guard["plan"]["path"][-1]
    return drone.command(way * min(3.0, speed_mps / max(abs(way), 1e-9)))


def hostile(seed):
    """The policy of `--controller hostile`."""
    pilots = {}
    return lambda swarm, drone, observation: pilots.setdefault(drone.index, Hostile(seed + drone.index))(observation)


def rammer(*aims):
    """A policy that knows the truth, and overrules planning. Every second or two it takes a new one of these aims."""
    chosen = {}

    def policy(swarm, drone, observation):
        random, here = swarm.random, drone.at(swarm.time_s)
        if drone.index not in chosen or random.random() < 0.06:
            peers = [other for other in swarm.drones if other is not drone]
            chosen[drone.index] = random.choice(aims), random.normal(size=4), peers and random.choice(peers)
        aim, draw, peer = chosen[drone.index]
        way = draw[:3]
        if aim in _OFF_PEER and peer:
            level = complex(*(peer.at(swarm.time_s + 0.5) - here)[:2]) * np.exp(
                1j * math.copysign(_OFF_PEER[aim], draw[0])
            )
            way = level.real, level.imag, 0.0
        elif aim == "solid" and len(swarm.judge.balls):
            gaps = swarm.judge.gaps(np.array([complex(*here[:2])]), here[2], here[2])
            way = np.nan_to_num(swarm.judge.balls[gaps.argmin(), :3] - here)
        speed = 5.0 if draw[3] > -1 else 0.5
        velocity = speed * np.exp(1j * math.atan2(way[1], way[0]))
        return drone.command(velocity, 3 * way[2], 30 * draw[2] if aim == "sidelong" else 0.0)

    return policy


def feinting(seed):
    """Each drone darts at its nearest peer, and now and then backs off, to tempt it into the room that it leaves."""
    periods_s = np.random.default_rng(seed).uniform(2, 7, 100)

    def policy(swarm, drone, observation):
        places = swarm.positions()[:, :2] @ (1, 1j)
        ways = np.delete(places, drone.index) - places[drone.index]
        backing = (swarm.time_s / periods_s[drone.index]) % 1 > 0.65
        turn = math.pi - 0.3 if backing else math.sin(swarm.time_s + periods_s[drone.index]) * 0.7
        return drone.command(cmath.rect(5.0, cmath.phase(ways[np.abs(ways).argmin()]) + turn))

    return policy
