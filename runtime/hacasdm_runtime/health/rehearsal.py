"""A flight through a small wood by drones that do exactly as told, to give the speed tests realistic work."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Camera, Drone, Fleet, paper_fleet
from hacasdm_runtime.decision.decider import Decider, Setpoint
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS, SECTORS, RangeImage, quantise
from hacasdm_runtime.planning.route import Route

TICKS = 180

_RANGE_NOISE, _UNKNOWN_SHARE = 0.02, 0.05  # as the simulators' cameras have them
_FENCE = (np.array([(-10.0, -15.0), (70.0, -15.0), (70.0, 15.0), (-10.0, 15.0)]),)


class Moment(NamedTuple):
    """All that reaches a drone in one tick. Each list has an entry for every drone."""

    time_s: float
    positions: list[list[float]]
    velocities: list[list[float]]
    yaws: list[float]
    images: list[RangeImage]
    heard: list[tuple[bytes, RangeImage]]
    """The plan and the image that each sent a tick ago. Empty at the first."""


def make_deciders(bundle: Bundle, backend: str = "numba", fleet: Fleet | None = None) -> list[Decider]:
    """The `fleet`, or five drones of the bundle's classes, at the start of the wood."""
    fleet = fleet or _fleet(bundle)
    route = _route(fleet)
    deciders = [Decider(bundle, fleet, index, route, _FENCE, backend=backend) for index in range(len(fleet.drones))]
    for decider, pad in zip(deciders, route.start_slots() * (1, 1, 0), strict=True):
        decider.clear_pad(pad)
    return deciders


def take_in(decider: Decider, index: int, moment: Moment) -> None:
    """Give the drone at `index` every peer's state, plan and image, and its own image."""
    for source, (plan, image) in enumerate(moment.heard):
        if source != index:
            decider.set_peer(source, moment.time_s, moment.positions[source], moment.velocities[source], True)
            decider.hear_plan(source, plan, moment.time_s - TICK_S)
            if decider.wants_images_of(source):
                decider.add_image(source, image)
    decider.add_image(index, moment.images[index])


def decide(decider: Decider, index: int, moment: Moment) -> Setpoint:
    """The rest of its tick: observation, network, shield and plan."""
    return decider.step(moment.time_s, moment.positions[index], moment.velocities[index], moment.yaws[index])


def rehearse(bundle: Bundle, backend: str = "numba", fleet: Fleet | None = None) -> Iterator[Moment]:
    """Fly `TICKS` ticks among trees as dense as the `forest` course's."""
    fleet, deciders = fleet or _fleet(bundle), make_deciders(bundle, backend, fleet)
    random = np.random.default_rng(0)
    trees = random.uniform((6, -15, 0.05), (54, 15, 0.5), (150, 3))
    position = _route(fleet).start_slots()
    velocity, yaw = np.zeros_like(position), np.zeros(len(position))
    cameras = [fleet.vehicle(index).camera for index in range(len(deciders))]
    heard: list[tuple[bytes, RangeImage]] = []
    for tick in range(TICKS):
        now = tick * TICK_S
        images = [_look(trees, *view, now, random) for view in zip(cameras, position, yaw.tolist(), strict=True)]
        moment = Moment(now, position.tolist(), velocity.tolist(), yaw.tolist(), images, heard)
        yield moment
        for index, decider in enumerate(deciders):
            take_in(decider, index, moment)
            setpoint = decide(decider, index, moment)
            velocity[index] = setpoint.velocity
            yaw[index] += setpoint.yaw_rate * TICK_S
        position += velocity * TICK_S
        heard = [(decider.announce(), image) for decider, image in zip(deciders, images, strict=True)]


def _fleet(bundle: Bundle) -> Fleet:
    classes, drones = bundle.manifest.classes, paper_fleet().drones
    names = [list(classes)[index * len(classes) // len(drones)] for index in range(len(drones))]
    members = tuple(Drone(drone.id, name, drone.slot_m) for drone, name in zip(drones, names, strict=True))
    return Fleet({name: classes[name] for name in names}, members)


def _route(fleet: Fleet) -> Route:
    return Route([(0, 0, -3), (60, 0, -3)], fleet.slots())


def _look(
    trees: np.ndarray, camera: Camera, position: np.ndarray, yaw: float, time_s: float, random: np.random.Generator
) -> RangeImage:
    """A level camera's image of the trunks and the ground. A trunk shows in every column that it reaches into."""
    view, vertical_view = math.radians(camera.view_deg), math.radians(camera.vertical_view_deg)
    rows, columns = (ROWS, COLUMNS) if vertical_view else (1, SECTORS)
    bearings = yaw + view * ((np.arange(columns) + 0.5) / columns - 0.5)
    dips = vertical_view * ((np.arange(rows)[:, None] + 0.5) / rows - 0.5)
    offsets, radii = (trees[:, :2] - position[:2]) @ (1, 1j), trees[:, 2:]
    seen = offsets[:, None] * np.exp(-1j * bearings)  # along each column's middle, and across it
    across = np.maximum(abs(seen.imag) - seen.real * view / (2 * columns), 0.0)
    to_bark = seen.real - np.sqrt(np.maximum(radii**2 - across**2, 0.0))
    to_trunks = np.where((seen.real > 0) & (across < radii), to_bark, np.inf).min(axis=0) / np.cos(dips)
    to_ground = np.divide(-position[2], np.sin(dips), out=np.full_like(dips, np.inf), where=dips > 0)
    ranges = np.minimum(to_trunks, to_ground) * random.normal(1, _RANGE_NOISE, (rows, columns))
    if vertical_view:
        ranges[random.random(ranges.shape) < _UNKNOWN_SHARE] = np.nan
    pose = tuple(position.tolist()), (0.0, 0.0, yaw)
    return RangeImage(time_s, *pose, view, vertical_view, camera.range_m, quantise(ranges, camera.range_m))
