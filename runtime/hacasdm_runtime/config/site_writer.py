"""Writing a site folder, with a comment for every setting."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.fleet_file import dump_fleet
from hacasdm_runtime.config.flight_plan import Room
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.keys import (
    PRIVATE_FOLDER_MODE,
    PRIVATE_KEY_FILES,
    SITE_KEY_FILES,
    default_keys_dir,
    generate_keys,
    save_private_keys,
    save_site_keys,
)
from hacasdm_runtime.config.reading import FORMAT_VERSION
from hacasdm_runtime.config.site import DEFAULT_FRAME, DEFAULT_PORT, SAPLING_M, Link, Safety, Site
from hacasdm_runtime.config.site_file import FLEET_FILE, SITE_FILE
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer, write_atomic

_SITE = """\
# Where and how the swarm flies. Every drone holds a copy of this folder.
# `hacasdm check .` says how it is understood, and `hacasdm sitl --site .` flies it in simulation.
version = {version}

# The ground at the middle of the pads. Before a real flight, put the position that a drone reports there.
# With a mission this table is optional, and replaces the mission's planned home.
{origin}

[route]
# Either a QGroundControl .plan or a QGC WPL 110 file in this folder, or the path of the formation's centre as
# [north, east, height] in metres from the origin. It starts over the pads, and the swarm lands at its end.
{route}

[fence]
# Corners are [north, east] in metres from the origin. These add to the zones of a mission.
# file = "fence.plan"
{fence}

[room]
# The drones keep to this band of heights. With planar cameras, it must be free of ground and branches.
below_m = {room.below_m}  # how far a drone may sink below the route
above_m = {room.above_m}  # and rise above it
lowest_m = {room.lowest_m}  # the band never reaches lower than this above the origin
fence_margin_m = {room.fence_margin_m}  # the route leaves this between every drone's slot and the fence

[safety]
thinnest_obstacle_m = {safety.thinnest_obstacle_m}  # space counts as free only as far as a camera would see this width
start_battery_pct = {safety.start_battery_pct}  # preflight wants this much
land_battery_pct = {safety.land_battery_pct}  # below this a drone lands, and the rest close ranks
position_accuracy_m = {safety.position_accuracy_m}  # preflight wants this reported accuracy; trees need RTK
pad_distance_m = {safety.pad_distance_m}  # preflight wants each drone this near its slot at the start
pad_height_m = {safety.pad_height_m}  # and this near the origin's altitude

[link]
{link}
"""

_MISSION_EXAMPLE = '# mission = "mission.plan"'
_SPEED_EXAMPLE = "# speed_mps = 2.0  # never faster than this; or a list, with a speed for each leg of waypoints_m"
_BOUNDARY_EXAMPLE = "boundary_m = [[-10.0, -15.0], [70.0, -15.0], [70.0, 15.0], [-10.0, 15.0]]"
_EXCLUSIONS_EXAMPLE = "# exclusions_m = [[[25.0, -3.0], [35.0, -3.0], [35.0, 3.0], [25.0, 3.0]]]"
_LINK_EXAMPLE = f"""\
# The swarm's own UDP link. As it stands, nothing leaves this computer: the edge is at 127.0.0.1 on this port, and
# drone N on the port + N.
port = {DEFAULT_PORT}
# In the field, give the ground computer's address and every drone's.
# edge = "192.168.1.2:{DEFAULT_PORT}"
# broadcast = "192.168.1.255:{DEFAULT_PORT}"  # optional: one packet for all peers
# drones.1 = "192.168.1.11:{DEFAULT_PORT}"
# drones.2 = "192.168.1.12:{DEFAULT_PORT}\""""


def init_site(site_dir: Path, fleet: Fleet, keys_dir: Path | None = None, mission: Path | None = None) -> Path:
    """Start a site with fresh keys, and return the folder of the private ones. No file is overwritten.

    The route is a copy of `mission`, or 60 m to the north in a fenced corridor.
    """
    keys_dir = keys_dir or default_keys_dir(site_dir)
    if keys_dir.resolve().is_relative_to(site_dir.resolve()):
        raise InputError(f"{keys_dir}: private keys must stay outside the site folder, which every drone holds")
    origin, files = _origin(DEFAULT_FRAME), {FLEET_FILE: dump_fleet(fleet).encode()}
    route = [_MISSION_EXAMPLE, "waypoints_m = [[0.0, 0.0, 3.0], [60.0, 0.0, 3.0]]", _SPEED_EXAMPLE]
    fence = [_BOUNDARY_EXAMPLE, _EXCLUSIONS_EXAMPLE]
    if mission:
        origin = "\n".join(f"# {line}" for line in origin.splitlines())
        route = [f"mission = {json.dumps(mission.name, ensure_ascii=False)}", _SPEED_EXAMPLE]
        fence[0] = f"# {_BOUNDARY_EXAMPLE}"
        if mission.resolve() != (site_dir / mission.name).resolve():
            files[mission.name] = mission.read_bytes()
    files[SITE_FILE] = _text(origin, route, fence, Room(), Safety(SAPLING_M), _LINK_EXAMPLE).encode()

    paths = [site_dir / name for name in (*files, *SITE_KEY_FILES)] + [keys_dir / name for name in PRIVATE_KEY_FILES]
    with sole_writer(site_dir), sole_writer(keys_dir, PRIVATE_FOLDER_MODE), _all_or_none(paths):
        held, private = generate_keys()
        save_private_keys(private, keys_dir)
        save_site_keys(held, site_dir)
        for name, content in files.items():
            write_atomic(site_dir / name, content)
    return keys_dir


@contextmanager
def _all_or_none(paths: list[Path]) -> Iterator[None]:
    """Refuse if any of `paths` exists. Take them back if writing them fails, since half a site bars a second try."""
    for path in paths:
        if path.exists():
            raise InputError(f"{path}: already exists, and nothing was written; choose another folder")
    try:
        yield
    except BaseException:
        for path in paths:
            path.unlink(missing_ok=True)
        raise


def save_site(site: Site, site_dir: Path) -> None:
    """Write a site that was made in memory, replacing what is there. Its route is written as flown, detours and all."""
    heights = -site.route.waypoints[:, 2]
    route = [f"waypoints_m = {_array(np.column_stack([site.route.waypoints[:, :2], heights]))}"]
    if site.route.speeds_mps is not None:
        route.append(f"speed_mps = {_array(site.route.speeds_mps)}")
    fence = [f"boundary_m = {_array(site.fence[0])}", f"exclusions_m = [{', '.join(map(_array, site.fence[1:]))}]"]
    lowest_m = min(Room().lowest_m, float(np.floor(heights.min() - site.route.below_m)))
    room = Room(site.route.below_m, site.route.above_m, lowest_m, fence_margin_m=0.0)
    save_site_keys(site.keys, site_dir)
    write_atomic(site_dir / FLEET_FILE, dump_fleet(site.fleet))
    write_atomic(site_dir / SITE_FILE, _text(_origin(site.frame), route, fence, room, site.safety, _link(site.link)))


def _text(origin: str, route: list[str], fence: list[str], room: Room, safety: Safety, link: str) -> str:
    tables = {"origin": origin, "route": "\n".join(route), "fence": "\n".join(fence), "link": link}
    return _SITE.format(version=FORMAT_VERSION, room=room, safety=safety, **tables)


def _origin(frame: Frame) -> str:
    return (
        f"[origin]\nlatitude_deg = {frame.latitude_deg}\nlongitude_deg = {frame.longitude_deg}\n"
        f"altitude_m = {frame.altitude_m}  # above mean sea level"
    )


def _link(link: Link) -> str:
    named = {"edge": link.edge, "broadcast": link.broadcast} | {f"drones.{key}": at for key, at in link.drones.items()}
    return "\n".join(f'{name} = "{address[0]}:{address[1]}"' for name, address in named.items() if address)


def _array(values: ArrayLike) -> str:
    return str(np.asarray(values, dtype=np.float64).tolist())
