"""The flags that `eval` and `sitl` share."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from hacasdm_runtime.config.fleet import Fleet
    from hacasdm_sitl.world.courses import Course

MOST_EPISODES = 1_000_000

_OnUnlessFlagged = Annotated[bool, tyro.conf.arg(help_behavior_hint="")]  # "default: True" misleads beside --no-X


@dataclass(frozen=True)
class FlightOptions:
    """What to fly."""

    course: Literal["empty", "forest", "dense", "smoke", "rough", "tour"] = "forest"
    """A course of the benchmark."""
    obstacles: int | None = None
    """How many obstacles, in place of the course's usual number."""
    trees: Path | None = None
    """A stem map to cross, in place of a course."""
    diameter_column: str | None = None
    """The stem map's column of trunk diameters, if its header does not say."""
    diameter_unit: Literal["mm", "cm", "m", "in", "ft"] | None = None
    """That column's unit, if the header does not say."""
    seed: int = 0
    """Episodes are laid out from this seed and their number."""
    drones: int | None = None
    """How many drones of the built-in fleet fly (5 unless given)."""
    fleet: Path | None = None
    """A fleet file, in place of the built-in fleet."""
    shield: _OnUnlessFlagged = True
    """Fly without the shield."""
    sharing: _OnUnlessFlagged = True
    """Fuse no peer's scans."""
    edge: _OnUnlessFlagged = True
    """Fly without the edge's allocator: each drone picks its own skills."""
    json: bool = False
    """Print one JSON object."""

    @property
    def first_seed(self) -> int:
        return self.seed * MOST_EPISODES

    def load_fleet(self) -> "Fleet":
        from hacasdm_runtime.config.fleet import paper_fleet
        from hacasdm_runtime.config.fleet_file import load_fleet

        if self.fleet and self.drones is not None:
            raise InputError("--drones sizes the built-in fleet, so it cannot go with --fleet")
        return load_fleet(self.fleet) if self.fleet else paper_fleet(5 if self.drones is None else self.drones)

    def courses(self, fleet: "Fleet", episodes: int) -> "Iterator[tuple[int, Course]]":
        """Each episode's seed and course. Bad options are refused at once, before any is asked for."""
        import warnings

        from hacasdm_runtime.config.treemap import load_tree_map
        from hacasdm_sitl.world.courses import make_course, tree_map_course

        if not 1 <= episodes <= MOST_EPISODES:
            raise InputError(f"--episodes must be 1 to {MOST_EPISODES:,}, not {episodes}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be 0 to {2**32 - 1}, not {self.seed}")
        if self.trees and (self.obstacles is not None or self.course != "forest"):
            raise InputError("--trees takes the place of --course and --obstacles: give one or the other")
        stems = load_tree_map(self.trees, self.diameter_column, self.diameter_unit) if self.trees else None
        for warning in stems.warnings if stems else ():
            warnings.warn(f"{self.trees}: {warning}", stacklevel=1)

        def lay_out(seed: int) -> "Course":
            if stems:
                return tree_map_course(stems.trees, seed, fleet)
            return make_course(self.course, seed, fleet, self.obstacles)

        lay_out(0)
        return ((seed, lay_out(seed)) for seed in range(self.first_seed, self.first_seed + episodes))


FlightFlags = Annotated[FlightOptions, tyro.conf.arg(name="flight")]
"""A command's parameter of these, which its help lists as "flight options"."""
