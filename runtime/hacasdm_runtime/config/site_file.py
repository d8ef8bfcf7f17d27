"""Reading a site folder: `site.toml`, `fleet.toml`, the keys, and the mission and fence files that it names."""

import ipaddress
import math
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from hacasdm_runtime.config.address import Address
from hacasdm_runtime.config.fence import Zone, local_zone, make_zone
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.fleet_file import load_fleet
from hacasdm_runtime.config.flight_plan import FlightPlan, Room, plan_flight
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.keys import load_site_keys
from hacasdm_runtime.config.mission import AT_HOME_M, MAX_RANGE_M, Stop, count_waypoints, locate, mission_stops
from hacasdm_runtime.config.mission_file import MAX_ITEMS, MissionFile, read_mission_file
from hacasdm_runtime.config.reading import convert, place, read_toml
from hacasdm_runtime.config.site import DEFAULT_PORT, Link, Safety, Site, loopback_link
from hacasdm_runtime.errors import InputError

SITE_FILE = "site.toml"
FLEET_FILE = "fleet.toml"
MAX_HOME_SHIFT_M = 100.0

_Metres = Annotated[float, Meta(ge=-MAX_RANGE_M, le=MAX_RANGE_M)]
_Speed = Annotated[float, Meta(gt=0, le=100)]
_Ring = list[tuple[_Metres, _Metres]]


class _Origin(msgspec.Struct, forbid_unknown_fields=True):
    latitude_deg: Annotated[float, Meta(ge=-80, le=80)]
    longitude_deg: Annotated[float, Meta(ge=-180, le=180)]
    altitude_m: Annotated[float, Meta(ge=-500, le=9000)]


class _Route(msgspec.Struct, forbid_unknown_fields=True):
    mission: str | None = None
    waypoints_m: Annotated[list[tuple[_Metres, _Metres, _Metres]], Meta(min_length=2, max_length=MAX_ITEMS)] | None = (
        None
    )
    speed_mps: _Speed | list[_Speed] = math.inf


class _Fence(msgspec.Struct, forbid_unknown_fields=True):
    file: str | None = None
    boundary_m: _Ring | None = None
    exclusions_m: list[_Ring] = []


class _Link(msgspec.Struct, forbid_unknown_fields=True):
    port: Annotated[int, Meta(ge=1024, le=65000)] = DEFAULT_PORT
    edge: str | None = None
    broadcast: str | None = None
    drones: dict[int, str] = {}


class _SiteFile(msgspec.Struct, forbid_unknown_fields=True):
    route: _Route
    origin: _Origin | None = None
    fence: _Fence = msgspec.field(default_factory=_Fence)
    room: Room = Room()
    safety: Safety = Safety()
    link: _Link = msgspec.field(default_factory=_Link)


class SiteReading(NamedTuple):
    """A site, and how it came about."""

    site: Site
    plan: FlightPlan
    waypoints: int  # how many its files give
    fences: int


def load_site(path: Path | str) -> Site:
    """Read and check a site folder. Its `warnings` say what was capped or ignored."""
    return read_site(Path(path)).site


def read_site(path: Path) -> SiteReading:
    """`load_site`, with the details that `check` shows. `path` is the folder, or a site file in it."""
    site_path = path if path.is_file() else path / SITE_FILE
    folder = site_path.parent
    if not site_path.exists():
        raise InputError(f"{path}: is not a site, as it has no {SITE_FILE}; `hacasdm init` makes one")
    with place(site_path):
        file = convert(read_toml(site_path), _SiteFile)
        if (file.route.mission is None) == (file.route.waypoints_m is None):
            raise InputError("[route] needs either mission or waypoints_m, and not both")
    warnings: list[str] = []
    fleet = load_fleet(folder / FLEET_FILE, warnings)
    route_path = site_path if file.route.mission is None else folder / file.route.mission
    mission = MissionFile() if file.route.mission is None else read_mission_file(route_path)
    warnings += mission.warnings

    with place(site_path):
        frame = _frame(file.origin, mission, warnings)
        link = _link(file.link, fleet)
        zones = _listed_zones(file.fence)
    if file.fence.file is not None and folder / file.fence.file != route_path:
        zones += _file_zones(folder / file.fence.file, frame)
    with place(route_path):
        zones += [local_zone(zone, frame) for zone in mission.zones]
        if file.route.waypoints_m is None:
            stops, waypoints = mission_stops(mission, frame, True, warnings), count_waypoints(mission)
        else:
            stops = [Stop(f"waypoint {number}", *point) for number, point in enumerate(file.route.waypoints_m, 1)]
            waypoints = len(stops)
    with place(site_path):
        stops = _with_speeds(stops, file.route)
    with place(route_path):
        plan = plan_flight(stops, zones, fleet, file.room, warnings)
    fence = tuple(zone.ring for zone in plan.zones)
    site = Site(fleet, frame, plan.route, fence, file.safety, link, load_site_keys(folder), tuple(warnings))
    return SiteReading(site, plan, waypoints, len(zones))


def checked_frame(latitude_deg: float, longitude_deg: float, altitude_m: float) -> Frame:
    """A frame about a mission's home, held to the limits of [origin]."""
    with place("home"):
        convert({"latitude_deg": latitude_deg, "longitude_deg": longitude_deg, "altitude_m": altitude_m}, _Origin)
    return Frame(latitude_deg, longitude_deg, altitude_m)


def _frame(origin: _Origin | None, mission: MissionFile, warnings: list[str]) -> Frame:
    if origin is None:
        if mission.home is None or math.isnan(mission.home[2]):
            raise InputError("[origin] is needed, unless a mission gives its home's position and altitude")
        return checked_frame(*mission.home)
    if origin.latitude_deg == origin.longitude_deg == 0:
        raise InputError("[origin] is at 0, 0, which autopilots report when they have no position")
    frame = Frame(origin.latitude_deg, origin.longitude_deg, origin.altitude_m)
    if mission.home:
        with place("[origin] does not fit the mission's home; correct it or remove it"):
            shift_m = math.hypot(*locate(frame, *mission.home[:2]))
            if shift_m > MAX_HOME_SHIFT_M:
                raise InputError(f"they are {shift_m:.0f} m apart, and the limit is {MAX_HOME_SHIFT_M:g} m")
        if shift_m > AT_HOME_M:
            warnings.append(f"the swarm starts from and returns to [origin], {shift_m:.0f} m from the mission's home")
    return frame


def _listed_zones(fence: _Fence) -> list[Zone]:
    boundaries = [] if fence.boundary_m is None else [make_zone("boundary_m", True, fence.boundary_m)]
    exclusions = enumerate(fence.exclusions_m, 1)
    return boundaries + [make_zone(f"zone {number} of exclusions_m", False, ring) for number, ring in exclusions]


def _file_zones(path: Path, frame: Frame) -> list[Zone]:
    zones = read_mission_file(path).zones
    with place(path):
        if not zones:
            raise InputError("is named as the fence, and holds none")
        return [local_zone(zone, frame)._replace(name=f"{zone.name} of {path.name}") for zone in zones]


def _with_speeds(stops: list[Stop], route: _Route) -> list[Stop]:
    limits = route.speed_mps if isinstance(route.speed_mps, list) else [route.speed_mps] * (len(stops) - 1)
    if isinstance(route.speed_mps, list) and (route.mission or len(limits) != len(stops) - 1):
        raise InputError("route.speed_mps: is one number, or a list with one for each leg between waypoints_m")
    legs = zip(stops[1:], limits, strict=True)
    return stops[:1] + [stop._replace(speed_mps=min(stop.speed_mps, limit)) for stop, limit in legs]


def _link(settings: _Link, fleet: Fleet) -> Link:
    link = loopback_link(fleet, settings.port)
    if settings.drones:
        if missing := link.drones.keys() - settings.drones.keys():
            raise InputError(f"[link.drones] has no address for drone {min(missing)}")
        link = link._replace(drones={key: _address(settings.drones[key], f"link.drones.{key}") for key in link.drones})
    if settings.edge is not None:
        link = link._replace(edge=_address(settings.edge, "link.edge"))
    if settings.broadcast is not None:
        link = link._replace(broadcast=_address(settings.broadcast, "link.broadcast"))
    addresses = [*link.drones.values(), link.edge]
    for host, port in addresses:
        if addresses.count((host, port)) > 1:
            raise InputError(f"[link] gives the address {host}:{port} twice")
    if link.broadcast and any(port != link.broadcast[1] for _, port in link.drones.values()):
        raise InputError(f"link.broadcast: reaches only drones on its own port, {link.broadcast[1]}; give it to all")
    return link


def _address(text: str, name: str) -> Address:
    """Names are not looked up: a field has no name server, and a look-up may block."""
    host, _, port = text.strip().partition(":")
    try:
        if 0 < int(port) < 65536 and not ipaddress.IPv4Address(host).is_unspecified:
            return host, int(port)
    except ValueError:
        pass
    raise InputError(f"{name}: {text!r} is not an IPv4 address and a port, such as '192.168.1.11:14600'")
