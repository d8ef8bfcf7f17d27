"""A flight through a small wood by drones that do exactly as told, to give the speed tests realistic work."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Camera, Drone, Fleet, paper_fleet
from hacasdm_runtime.decision.decider import Decider, Setpoint
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.scan import SECTORS, Scan, quantise
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.planning.route import Route

TICKS = 180

_FENCE = (np.array([(-10.0, -15.0), (70.0, -15.0), (70.0, 15.0), (-10.0, 15.0)]),)


class Moment(NamedTuple):
    """All that reaches a drone in one tick. Each list has an entry for every drone."""

    time_s: float
    positions: list[list[float]]
    velocities: list[list[float]]
    yaws: list[float]
    scans: list[Scan]


def make_deciders(bundle: Bundle, backend: str = "numba") -> list[Decider]:
    """Five drones of the bundle's classes, at the start of the wood."""
    fleet = _fleet(bundle)
    return [Decider(bundle, fleet, index, _route(fleet), _FENCE, backend=backend) for index in range(len(fleet.drones))]


def take_in(decider: Decider, index: int, moment: Moment) -> None:
    """Give the drone at `index` its own scan, and every peer's state and scan."""
    for source, scan in enumerate(moment.scans):
        if source != index:
            decider.set_peer(source, moment.time_s, moment.positions[source], moment.velocities[source], True)
        decider.add_scan(source, scan)


def decide(decider: Decider, index: int, moment: Moment) -> Setpoint:
    """The rest of its tick: observation, network, shield and reference."""
    return decider.step(moment.time_s, moment.positions[index], moment.velocities[index], moment.yaws[index])


def rehearse(bundle: Bundle, backend: str = "numba") -> Iterator[Moment]:
    """Fly `TICKS` ticks among trees as dense as the `forest` course's."""
    fleet, deciders = _fleet(bundle), make_deciders(bundle, backend)
    trees = np.random.default_rng(0).uniform((6, -15, 0.05), (54, 15, 0.5), (150, 3))
    position = _route(fleet).start_slots()
    velocity, yaw = np.zeros_like(position), np.zeros(len(position))
    for tick in range(TICKS):
        now = tick * TICK_S
        scans = [_look(trees, fleet.vehicle(i).camera, now, position[i], yaw[i]) for i in range(len(deciders))]
        moment = Moment(now, position.tolist(), velocity.tolist(), yaw.tolist(), scans)
        yield moment
        position += velocity * TICK_S
        for index, decider in enumerate(deciders):
            take_in(decider, index, moment)
            setpoint = decide(decider, index, moment)
            velocity[index] = setpoint.velocity
            yaw[index] += setpoint.yaw_rate * TICK_S


def _fleet(bundle: Bundle) -> Fleet:
    classes, drones = bundle.manifest.classes, paper_fleet().drones
    names = [list(classes)[index * len(classes) // len(drones)] for index in range(len(drones))]
    members = tuple(Drone(drone.id, name, drone.slot_m) for drone, name in zip(drones, names, strict=True))
    return Fleet({name: classes[name] for name in names}, members)


def _route(fleet: Fleet) -> Route:
    return Route([(0, 0, -3), (60, 0, -3)], fleet.slots())


def _look(trees: np.ndarray, camera: Camera, time_s: float, position: np.ndarray, yaw: float) -> Scan:
    """One ray through the middle of each sector."""
    step = math.radians(camera.view_deg) / SECTORS
    bearings = yaw + (np.arange(SECTORS) - (SECTORS - 1) / 2) * step
    offsets = trees[:, :2] - position[:2]
    along = offsets @ np.array([np.cos(bearings), np.sin(bearings)])
    half_chord_squared = along**2 + (trees[:, 2] ** 2 - (offsets**2).sum(axis=1))[:, None]
    hits = (along > 0) & (half_chord_squared > 0)
    ranges = np.where(hits, along - np.sqrt(np.abs(half_chord_squared)), np.inf).min(axis=0)
    return Scan(time_s, position[0], position[1], bearings[0], step, camera.range_m, quantise(ranges, camera.range_m))
