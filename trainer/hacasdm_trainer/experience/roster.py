"""Who is who among the drones that fly at once. Swarms of every size share one flat axis, sorted by vehicle class."""

from collections.abc import Iterator

import msgspec
import numpy as np
import torch
from torch import Tensor

from hacasdm_runtime.config.fleet import Drone, Fleet
from hacasdm_trainer.settings import Settings

_OTHER_SIZES = {1: 0.02, 3: 0.05, 10: 0.06, 20: 0.12}
"""The share of drones that fly in swarms of each size. The rest fly as the fleet itself."""


def resized(fleet: Fleet, drones: int) -> Fleet:
    """A swarm with the fleet's mix of classes, in rows of five, the farthest-seeing in front."""
    ranked = sorted(range(len(fleet.drones)), key=lambda index: -fleet.vehicle(index).camera.range_m)
    names = [fleet.drones[ranked[place * len(ranked) // drones]].vehicle_class for place in range(drones)]
    spacing = max(2.0, 6 * max(vehicle.radius_m for vehicle in fleet.classes.values()))
    slots = spacing * np.array([(-(place // 5), place % 5) for place in range(drones)], float)
    slots -= slots.mean(axis=0)
    members = tuple(Drone(place + 1, name, tuple(slots[place].tolist())) for place, name in enumerate(names))
    return msgspec.structs.replace(fleet, classes={name: fleet.classes[name] for name in names}, drones=members)


class Roster:
    """The swarms that a run flies at once, and the ways between their rows and the flat axis."""

    def __init__(self, settings: Settings, device: torch.device) -> None:
        others = [(resized(settings.fleet, size), share) for size, share in _OTHER_SIZES.items()]
        shares = [(settings.fleet, 1 - sum(_OTHER_SIZES.values())), *others]
        counts = [(fleet, round(share * settings.drones_at_once / len(fleet.drones))) for fleet, share in shares]
        self.groups = [(fleet, max(count, 1)) for fleet, count in counts if count or fleet is settings.fleet]
        """Each fleet, and in how many worlds it flies."""
        names = settings.class_names
        classes = np.concatenate(
            [[names.index(drone.vehicle_class) for drone in fleet.drones] * count for fleet, count in self.groups]
        )
        sizes = np.concatenate([[len(fleet.drones)] * count for fleet, count in self.groups])
        order = np.argsort(classes, kind="stable")
        ends = np.cumsum([count * len(fleet.drones) for fleet, count in self.groups])
        parts = np.split(np.argsort(order), ends[:-1])
        self.rows = [part.reshape(count, -1) for part, (_, count) in zip(parts, self.groups, strict=True)]
        """For each group, the place on the flat axis of each [world, drone]."""
        self.drones = len(classes)
        self._class_sizes = np.bincount(classes, minlength=len(names)).tolist()
        self._rows = [torch.as_tensor(rows, device=device) for rows in self.rows]
        self._order = torch.as_tensor(order, device=device)
        self._team = torch.as_tensor(np.repeat(np.arange(len(sizes)), sizes)[order], device=device)
        self._team_size = torch.as_tensor(sizes, dtype=torch.float32, device=device)[:, None]
        self._class_codes = torch.eye(len(names), device=device)[classes[order]]

    def by_class(self, values: Tensor) -> tuple[Tensor, ...]:
        return values.split(self._class_sizes, dim=1)

    def pool(self, values: Tensor) -> Tensor:
        """From [tick, drone, n] to each team's mean, [tick, team, n]."""
        totals = values.new_zeros(len(values), len(self._team_size), values.shape[2])
        return totals.index_add_(1, self._team, values) / self._team_size

    def spread(self, values: Tensor) -> Tensor:
        """From [tick, team, n] back to [tick, drone, n]."""
        return values.index_select(1, self._team)

    def team_mean(self, values: Tensor) -> Tensor:
        return self.spread(self.pool(values))

    def team_total(self, values: Tensor) -> Tensor:
        return self.spread(self.pool(values) * self._team_size)

    def teams(self, *values: Tensor) -> Iterator[list[Tensor]]:
        """For each group: one-hot classes, then each of `values`, from [tick, drone, ...] to [team, member, ...]."""
        for rows in self._rows:
            classes = self._class_codes[rows].repeat(len(values[0]), 1, 1)
            yield [classes, *(value[:, rows].flatten(0, 1) for value in values)]

    def flatten(self, groups: list[Tensor], ticks: int) -> Tensor:
        """The reverse of `teams`, for one value."""
        joined = torch.cat([group.reshape(ticks, -1, *group.shape[2:]) for group in groups], dim=1)
        return joined.index_select(1, self._order)
