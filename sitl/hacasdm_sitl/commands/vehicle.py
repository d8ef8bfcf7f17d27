"""`hacasdm vehicle`."""

from pathlib import Path
from typing import Annotated, Literal

import tyro

from hacasdm_runtime.errors import InputError


def vehicle(
    link: Annotated[tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="URL")] = (),
    autopilot: Literal["ardupilot", "px4"] | None = None,
    id: int = 1,
    home: str | None = None,
    site: Path | None = None,
    stock: bool = False,
    cold: bool = False,
    camera: bool = False,
) -> None:
    """Run one emulated drone in real time for any MAVLink client, until it is stopped.

    Args:
        link: Where to speak MAVLink: udpout:HOST:PORT, udpin:HOST:PORT, tcpin:HOST:PORT, tcp:HOST:PORT or a serial
            device. May be repeated; the first is the companion's. Without it, udpout:127.0.0.1:14540.
        autopilot: Which to emulate: ArduCopter, unless this or the site's fleet says.
        id: Its MAVLink system id.
        home: Where it stands: LATITUDE,LONGITUDE,ALTITUDE in degrees and metres above sea level.
        site: A site folder. It is then that fleet's drone --id, on its pad.
        stock: Leave the parameters at the firmware's defaults, instead of the advised ones.
        cold: Start from power-on, which takes ArduCopter 43 s, instead of ready to arm.
        camera: Add a camera that reports open air, so that `hacasdm fly` passes preflight.
    """
    import sys
    from contextlib import ExitStack, closing

    from hacasdm_runtime.agent.onboard import stop_on_signals
    from hacasdm_runtime.config.fleet import PAPER_CLASSES
    from hacasdm_runtime.config.frame import Frame
    from hacasdm_runtime.config.site import DEFAULT_FRAME
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.link.transports import open_link

    if not 1 <= id <= 255:
        raise InputError(f"--id must be 1 to 255, not {id}")
    if site and home:
        raise InputError("--site says where it stands, so it cannot go with --home")
    frame, heading, kind = Frame(*_read_home(home)) if home else DEFAULT_FRAME, 0.0, PAPER_CLASSES["high_res"]
    if site:
        field = load_site(site)
        index = field.fleet.index_of(id)
        north, east, _ = field.route.start_slots()[index]
        frame, heading = Frame(*field.frame.to_global(north, east, 0.0)), field.route.start_heading
        kind, autopilot = field.fleet.vehicle(index), autopilot or field.fleet.drones[index].autopilot
    urls = link or ("udpout:127.0.0.1:14540",)
    with ExitStack() as stack:
        links = [stack.enter_context(open_link(url)) for url in urls]

        from hacasdm_sitl.harness.vehicle import Vehicle, serve  # only now, since PyBullet prints a line as it loads

        drone = stack.enter_context(
            closing(Vehicle(autopilot or "ardupilot", kind, id, frame, heading, stock, warm=not cold))
        )
        drone.advance(0.01)  # compiles the kernels before any client waits
        stop = stack.enter_context(stop_on_signals())
        print(f"{drone.autopilot.NAME} {id} is running on {', '.join(urls)}", file=sys.stderr)
        serve(drone, links, stop, camera)


def _read_home(text: str) -> tuple[float, float, float]:
    try:
        latitude, longitude, altitude = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--home {text}: write LATITUDE,LONGITUDE,ALTITUDE, such as 47.3977,8.5456,488") from None
    if not (abs(latitude) <= 89 and abs(longitude) <= 180 and -500 <= altitude <= 9000):
        raise InputError(f"--home {text}: latitude must be within ±89, longitude ±180, and altitude -500 to 9000 m")
    return latitude, longitude, altitude
