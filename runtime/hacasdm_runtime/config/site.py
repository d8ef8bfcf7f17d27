"""A site: everything that the drones of one flight must agree on. `site_file` reads and writes its folder."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.config.address import Address
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.keys import SiteKeys
from hacasdm_runtime.planning.route import Route

DIGEST_BYTES = 8
DEFAULT_PORT = 14600
DEFAULT_FRAME = Frame(-35.363262, 149.165237, 584.0)  # where ArduPilot's simulator starts
SAPLING_M = 0.03
"""The thinnest obstacle that a new site assumes."""
THINNEST_STEM_M = 0.02
"""No stem map makes the drones look for less: they would hardly move."""


class Safety(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The thresholds of preflight and of the agent."""

    thinnest_obstacle_m: Annotated[float, Meta(ge=0.001, le=10)] = 0.1
    start_battery_pct: Annotated[int, Meta(ge=0, le=100)] = 50
    land_battery_pct: Annotated[int, Meta(ge=0, le=100)] = 20
    position_accuracy_m: Annotated[float, Meta(gt=0, le=20)] = 0.15
    pad_distance_m: Annotated[float, Meta(gt=0, le=200)] = 10.0
    pad_height_m: Annotated[float, Meta(gt=0, le=50)] = 3.0

    def __post_init__(self) -> None:
        if self.land_battery_pct > self.start_battery_pct:
            raise ValueError("land_battery_pct is above start_battery_pct, so a drone could start only to land")

    def among(self, thinnest_m: float) -> "Safety":
        """These thresholds where a map holds something so thin: it lowers the setting, as far as `THINNEST_STEM_M`."""
        told_m = min(self.thinnest_obstacle_m, max(thinnest_m, THINNEST_STEM_M))
        return msgspec.structs.replace(self, thinnest_obstacle_m=float(told_m))


class Link(NamedTuple):
    """The UDP addresses of the swarm's own link."""

    drones: dict[int, Address]  # by system id
    edge: Address
    broadcast: Address | None = None  # where given, one packet to it replaces one to each peer


def loopback_link(fleet: Fleet, port: int = DEFAULT_PORT) -> Link:
    """A whole swarm on this computer: the edge on `port`, and drone N on `port` + N."""
    return Link({drone.id: ("127.0.0.1", port + drone.id) for drone in fleet.drones}, ("127.0.0.1", port))


@dataclass(frozen=True, eq=False)
class Site:
    """A site in its own frame."""

    fleet: Fleet
    frame: Frame
    route: Route  # from over the pads to over the landing place
    fence: tuple[NDArray[np.float64], ...]  # rings of [north, east]: the boundary, then the exclusion zones
    safety: Safety
    link: Link
    keys: SiteKeys
    warnings: tuple[str, ...] = ()  # what reading it capped or ignored

    @functools.cached_property
    def fleet_digest(self) -> bytes:
        """Equal for fleets that mean the same, however their files are laid out."""
        return _digest(self.fleet)

    @functools.cached_property
    def digest(self) -> bytes:
        """Covers origin, route and fence to a millimetre, the thresholds and the public keys."""
        frame, route, keys = self.frame, self.route, self.keys
        speeds = np.empty(0) if route.speeds_mps is None else route.speeds_mps
        measures = (route.waypoints, speeds, [route.below_m, route.above_m, frame.altitude_m], *self.fence)
        return _digest(
            [
                [round(angle * 1e8) for angle in (frame.latitude_deg, frame.longitude_deg)],
                [np.rint(np.multiply(values, 1000)).astype(int).tolist() for values in measures],
                self.safety,
                [keys.operator.public_bytes_raw(), keys.release.public_bytes_raw(), keys.edge_certificate],
            ]
        )


def make_site(
    fleet: Fleet,
    route: Route,
    fence: Sequence[ArrayLike],
    keys: SiteKeys,
    *,
    frame: Frame = DEFAULT_FRAME,
    safety: Safety | None = None,
    link: Link | None = None,
) -> Site:
    """A site in memory around a finished route, such as a course's. The fence's first ring is its boundary."""
    rings = tuple(np.array(ring, dtype=np.float64) for ring in fence)
    return Site(fleet, frame, route, rings, safety or Safety(), link or loopback_link(fleet), keys)


def _digest(meaning: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(meaning, order="sorted")).digest()[:DIGEST_BYTES]
