"""The flags that `eval` and `sitl` share, and the episodes that they ask for."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.commands.conditions import ConditionOptions

if TYPE_CHECKING:
    from hacasdm_runtime.config.fleet import Fleet
    from hacasdm_runtime.model.bundle import Bundle
    from hacasdm_sitl.harness.settings import Episode

MOST_EPISODES = 1_000_000

_OnUnlessFlagged = Annotated[bool, tyro.conf.arg(help_behavior_hint="")]  # "default: True" misleads beside --no-X


@dataclass(frozen=True)
class FlightOptions:
    """What to fly."""

    course: Literal[
        "empty", "forest", "dense", "smoke", "rough", "tour", "branches", "slope", "saplings", "gate", "traps"
    ] = "forest"
    """A course of the benchmark."""
    site: Path | None = None
    """A site folder, whose route, fence and fleet are flown. --trees, --cloud and --obstacles add obstacles to it."""
    obstacles: int | None = None
    """How many obstacles, in place of the course's usual number."""
    trees: Path | None = None
    """A stem map to cross in place of a course, or to place on the site."""
    cloud: Path | None = None
    """A LAS or LAZ scan to cross in place of a course, or to place on the site."""
    seed: int = 0
    """Episodes are laid out from this seed and their number."""
    first_episode: int = 1
    """The number of the first episode. With --episodes 1, it flies one episode of a run again."""
    drones: int | None = None
    """How many drones of the built-in fleet fly (5 unless given)."""
    fleet: Path | None = None
    """A fleet file, in place of the built-in fleet or the bundle's own."""
    shield: _OnUnlessFlagged = True
    """Fly without the shield."""
    sharing: _OnUnlessFlagged = True
    """Fuse no peer's scans."""
    edge: _OnUnlessFlagged = True
    """Fly without the edge's allocator: each drone picks its own skills."""
    json: bool = False
    """Print one JSON object."""
    weather: Annotated[ConditionOptions, tyro.conf.arg(name="condition")] = ConditionOptions()  # noqa: RUF009 (frozen)
    stem_map: Annotated[MapOptions, tyro.conf.arg(name="map")] = MapOptions()  # noqa: RUF009 (frozen)

    def plan(
        self, episodes: int, bundle: "Bundle | None" = None, connected: int = 0
    ) -> "tuple[Fleet, Iterator[Episode]]":
        """The fleet and the episodes. Bad options are refused at once, before any episode is asked for.

        Unless a flag says who flies, it is the `bundle`'s own fleet, or the built-in one for `connected` autopilots.
        """
        from hacasdm_runtime.config.spacing import spacing_fault

        seeds = self._seeds(episodes)
        self.weather.check()
        if not (self.trees or self.cloud) and (flags := self.stem_map.given()):
            raise InputError(f"{flags[0]} describes a stem map or a cloud, so it needs --trees or --cloud")
        lay_out = self._on_site(self.site) if self.site else self._on_course(self._fleet(bundle, connected))

        first = lay_out(seeds[0])
        fleet = first.fleet
        if crowded := spacing_fault(fleet):
            raise InputError(f"{self.site or self.fleet or 'the fleet'}: {crowded}")
        if self.trees or self.cloud:
            _warn_of_sight(first)

        def in_conditions(episode: "Episode") -> "Episode":
            conditions = self.weather.applied_to(episode.course.conditions)
            return episode._replace(course=replace(episode.course, conditions=conditions))

        return fleet, (in_conditions(lay_out(seed)) for seed in seeds)

    def facts(self) -> dict[str, str]:
        """What a reader of the report must see first, if it applies."""
        switched_off = ", ".join(name for name in ("shield", "sharing", "edge") if not getattr(self, name))
        files = {"Site": self.site, "Trees": self.trees, "Cloud": self.cloud}
        places = {name: path.absolute().name for name, path in files.items() if path}
        return places | ({"Flown without": switched_off} if switched_off else {})

    def _seeds(self, episodes: int) -> range:
        if not 1 <= episodes <= MOST_EPISODES:
            raise InputError(f"--episodes must be 1 to {MOST_EPISODES:,}, not {episodes}")
        latest = MOST_EPISODES - episodes + 1
        if not 1 <= self.first_episode <= latest:
            raise InputError(f"--first-episode must be 1 to {latest:,}, not {self.first_episode}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be 0 to {2**32 - 1}, not {self.seed}")
        first = self.seed * MOST_EPISODES + self.first_episode - 1
        return range(first, first + episodes)

    def _fleet(self, bundle: "Bundle | None", connected: int) -> "Fleet":
        from hacasdm_runtime.config.fleet import paper_fleet
        from hacasdm_runtime.config.fleet_file import load_fleet
        from hacasdm_sitl.commands.fleets import own_fleet, require_classes

        if self.fleet and self.drones is not None:
            raise InputError("--drones sizes the built-in fleet, so it cannot go with --fleet")
        if self.fleet:
            return load_fleet(self.fleet)
        if bundle and self.drones is None and (fleet := own_fleet(bundle)):
            _warn(f"flying the {len(fleet.drones)} drones that {bundle.source} was trained for; --fleet names others")
            return fleet
        fleet = paper_fleet((connected or 5) if self.drones is None else self.drones)
        if bundle:
            require_classes(bundle, fleet)
        return fleet

    def _on_course(self, fleet: "Fleet") -> "Callable[[int], Episode]":
        from hacasdm_runtime.config.treemap import read_tree_map
        from hacasdm_sitl.harness.settings import Episode
        from hacasdm_sitl.world.courses import check_width, make_course, tree_map_course
        from hacasdm_sitl.world.scans import read_scan, scan_courses

        if self.cloud:
            if self.trees or self.obstacles is not None or self.course != "forest":
                raise InputError("without --site, --cloud takes the place of --course, --obstacles and --trees")
            scan = read_scan(self.cloud, self.stem_map)
            _warn(*(f"{self.cloud}: {warning}" for warning in scan.warnings))
            cross = scan_courses(scan, fleet)
            return lambda seed: Episode(cross(seed), fleet, seed)
        if not self.trees:
            check_width(self.course, fleet)
            return lambda seed: Episode(make_course(self.course, seed, fleet, self.obstacles), fleet, seed)
        if self.obstacles is not None or self.course != "forest":
            raise InputError("--trees takes the place of --course and --obstacles: give one or the other")
        stems = read_tree_map(self.trees, self.stem_map)
        _warn(*(f"{self.trees}: {warning}" for warning in stems.warnings))
        return lambda seed: Episode(tree_map_course(stems.trees, seed, fleet), fleet, seed)

    def _on_site(self, folder: Path) -> "Callable[[int], Episode]":
        from hacasdm_runtime.config.placing import place_trees
        from hacasdm_runtime.config.site_file import load_site
        from hacasdm_sitl.harness.sites import site_episode
        from hacasdm_sitl.world.scans import place_scan

        if self.fleet or self.drones is not None or self.course != "forest":
            hint = ". For its weather, give --conditions rough" * (self.course == "rough")
            raise InputError(
                f"--site brings its own fleet and route, so it cannot go with --fleet, --drones or --course{hint}"
            )
        site = load_site(folder)
        stems = place_trees(self.trees, self.stem_map, site) if self.trees else None
        _warn(*site.warnings, *(f"{self.trees}: {warning}" for warning in (stems.warnings if stems else ())))
        scan = place_scan(self.cloud, self.stem_map, site) if self.cloud else None
        _warn(*(f"{self.cloud}: {warning}" for warning in (scan.warnings if scan else ())))
        return lambda seed: site_episode(site, seed, stems.trees if stems else None, self.obstacles or 0, scan)


def _warn_of_sight(episode: "Episode") -> None:
    """Say what a map's thin stems cost."""
    from hacasdm_runtime.config.site import Safety
    from hacasdm_runtime.decision.sight import describe_sight, sight_of_classes

    course = episode.course
    if course.thinnest_m < Safety().thinnest_obstacle_m:
        _warn(describe_sight(course.thinnest_m, sight_of_classes(episode.fleet, course.thinnest_m)))
    if thinner := int((2 * course.trees[:, 2] < course.thinnest_m).sum()):
        _warn(f"stems thinner than {100 * course.thinnest_m:.3g} cm may be seen too late, and the map has {thinner}")


def _warn(*texts: str) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=1)


FlightFlags = Annotated[FlightOptions, tyro.conf.arg(name="flight")]
"""A command's parameter of these, which its help lists as "flight options"."""
