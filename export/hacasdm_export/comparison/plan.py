"""What a comparison trains and flies."""

from typing import Annotated, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Camera, Fleet, VehicleClass, paper_fleet
from hacasdm_sitl.commands.options import MOST_EPISODES
from hacasdm_trainer.settings import DEFAULT_DRONES_AT_ONCE, Method, Settings

FORMAT_VERSION = 1
OBSTACLES = (25, 50, 75, 100, 125, 150)
SWARM_SIZES = (5, 10, 15, 20)
MOST_SEEDS = 10

Classical = Literal["hmapf", "planner", "formation"]
Variant = Literal["no-imitation", "three-classes"]
LEARNED: tuple[Method, ...] = get_args(Method)
CLASSICAL: tuple[Classical, ...] = get_args(Classical)
VARIANTS: tuple[Variant, ...] = get_args(Variant)
"""HACASDM again, for the figures that need it changed."""

THIRD_CLASS = VehicleClass(3.75, 3.5, 20.0, 0.6, 0.15, 175.0, Camera(115.0, 8.0, 1.6, 10.0, 0.1))
"""Midway between the paper's two. The paper does not describe its third."""


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """The sizes of a comparison. Episodes are counted for each seed, with the shield on and again with it off."""

    format_version: int = FORMAT_VERSION
    steps: Annotated[int, Meta(ge=1000, le=10**10)] = 1_000_000
    drones_at_once: int = DEFAULT_DRONES_AT_ONCE
    episodes: Annotated[int, Meta(ge=1, le=100_000)] = 192
    """On `forest`. Each number of obstacles gets a sixth as many, a learning curve's point a quarter."""
    curve_points: int = 16

    def seeds(self, seed: int, share: float = 1, offset: int = 0) -> range:
        """The episodes for a training seed: without `offset`, those of `hacasdm eval --seed` that seed plus 1,000."""
        first = (1000 + seed) * MOST_EPISODES + offset * self.episodes
        return range(first, first + max(round(share * self.episodes), 1))


QUICK = Plan(steps=80_000, drones_at_once=250, episodes=24, curve_points=4)


class Entry(NamedTuple):
    """One controller under one seed."""

    name: Method | Classical | Variant
    seed: int

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.seed}"

    def fleet(self, drones: int = 5) -> Fleet:
        return three_class_fleet(drones) if self.name == "three-classes" else paper_fleet(drones)

    def settings(self, plan: Plan) -> Settings:
        method: Method = self.name if self.name in LEARNED else "hacasdm"
        settings = Settings(self.fleet(), plan.steps, self.seed, drones_at_once=plan.drones_at_once, method=method)
        return msgspec.structs.replace(settings, without=("imitation",)) if self.name == "no-imitation" else settings


def entries(seeds: int) -> list[Entry]:
    """Everything to run, a seed at a time."""
    compared = [Entry(name, seed) for seed in range(seeds) for name in (*CLASSICAL, *LEARNED)]
    return compared + [Entry(name, 0) for name in VARIANTS]


def three_class_fleet(drones: int) -> Fleet:
    """The paper's fleet, with every third `low_res` drone of the third class instead."""
    members = list(paper_fleet(drones).drones)
    for index in [index for index, drone in enumerate(members) if drone.vehicle_class == "low_res"][1::3]:
        members[index] = msgspec.structs.replace(members[index], vehicle_class="mid_res")
    return Fleet(PAPER_CLASSES | {"mid_res": THIRD_CLASS}, tuple(members))
