"""What is measured of one entry, as its `result.json` holds it."""

from typing import Literal

import msgspec

from hacasdm_export.comparison.plan import FORMAT_VERSION

Trial = Literal["forest", "sweep", "empty"]
"""The benchmark's `forest`, the same with each number of obstacles in turn, or none."""


class Row(msgspec.Struct, frozen=True):
    """One episode. A figure that it does not define is None."""

    trial: Trial
    obstacles: int
    shield: bool
    episode: int
    success: bool
    collisions: int
    reward: float
    time_s: float
    least_time_s: float
    """Of a straight flight at the slowest class's limits."""
    extra_distance_m: float | None
    formation_error_m: float
    curvature: float | None
    attitude_deviation_deg: float
    integrity: float
    shield_rate: float


class Crowding(msgspec.Struct, frozen=True):
    """Collisions an episode, at a point in training."""

    steps: int
    drones: int
    shield: bool
    collisions: float


class Skills(msgspec.Struct, frozen=True):
    chosen: list[int]
    """The skill at the start of each of some windows of flight."""
    offsets_m: list[list[tuple[float, float]]]
    """Through each window, where the drone was: along the route and across it, from its slot."""
    timeline: list[list[int]]
    """Each drone's skill at each tick of one episode."""


class Result(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    seed: int
    rows: list[Row] = []
    curvature_by_second: list[float] = []
    """Means over the shielded `forest` episodes, as is the next."""
    integrity_by_second: list[float] = []
    training_cpu_s: float | None = None
    curve: list[tuple[int, float]] = []
    """Steps of training, and the mean return that they had bought."""
    crowding: list[Crowding] = []
    skills: Skills | None = None
