"""Telling which autopilot a user's SITL binary is, without running it."""

import mmap
import os
import re
from pathlib import Path
from typing import NamedTuple

from hacasdm_runtime.config.fleet import AutopilotKind
from hacasdm_runtime.errors import InputError

_SIGNATURE = re.compile(rb"(ArduCopter|ArduPlane|ArduRover|ArduSub|AntennaTracker|Blimp) V\d|PX4 server not running")
_ARDUPILOT_SITL = b"--sim-address"  # builds for flight controllers lack this flag
_WANTED = "give ArduPilot's build/sitl/bin/arducopter, or PX4's build/px4_sitl_default/bin/px4"


class Binary(NamedTuple):
    """An autopilot's simulator build."""

    path: Path
    kind: AutopilotKind


def identify(given: Path) -> Binary:
    """The binary at `given`. Anything but a multicopter SITL build raises `InputError`."""
    path = given.expanduser().resolve()
    if not path.is_file():
        raise InputError(f"--firmware {given}: {'a folder' if path.is_dir() else 'no such file'}; {_WANTED}")
    if not os.access(path, os.R_OK | os.X_OK) or not path.stat().st_size:
        raise InputError(f"--firmware {given}: not a program that you may run; {_WANTED}")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = _SIGNATURE.search(content)
        is_px4, vehicle = bool(found and not found[1]), found[1].decode() if found and found[1] else ""
        is_sitl = is_px4 or (bool(vehicle) and content.find(_ARDUPILOT_SITL) >= 0)
        del found  # it holds the map open
    if not is_sitl:
        raise InputError(f"--firmware {given}: not a SITL build of ArduCopter or PX4; {_WANTED}")
    if vehicle not in ("", "ArduCopter"):
        raise InputError(f"--firmware {given}: that is {vehicle}, and the swarm flies ArduCopter")
    if is_px4 and not (path.parents[1] / "etc/init.d-posix/rcS").is_file():
        raise InputError(f"--firmware {given}: PX4 needs the `etc` folder of its build, beside the `bin` that it is in")
    return Binary(path, "px4" if is_px4 else "ardupilot")
