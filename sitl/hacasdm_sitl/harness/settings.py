"""What one episode is, and how it is flown."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.site import DEFAULT_FRAME, Safety
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.firmware.binary import Binary
from hacasdm_sitl.harness.faults import IN_THE_AUTOPILOT, Fault
from hacasdm_sitl.world.courses import Course

MOST_VIBRATION_MPS2 = 100.0


class Episode(NamedTuple):
    """A course, who flies it, and where on Earth. `seed` draws the biases, noise, wind and losses."""

    course: Course
    fleet: Fleet
    seed: int = 0
    frame: Frame = DEFAULT_FRAME
    safety: Safety | None = None

    def thresholds(self) -> Safety:
        """A site's own, or else those that suit the course."""
        return self.safety or Safety(self.course.thinnest_m)


@dataclass(frozen=True)
class Settings:
    """The flags of `hacasdm sitl` that say how to fly; its help describes each."""

    bundle: Path | None = None
    autopilot: Literal["ardupilot", "px4", "mixed"] = "ardupilot"
    stock: bool = False
    shield: bool = True
    sharing: bool = True
    edge: bool = True
    faults: tuple[Fault, ...] = ()
    realtime: bool = False
    gui: bool = False
    gcs: str | None = None
    connect: tuple[str, ...] = ()
    true_delay_s: float | None = None
    true_accel_mps2: float | None = None
    keep_logs: bool = True
    """No flag: the agents' logs are held in memory, and each holds all that every peer sent."""
    firmware: tuple[Binary, ...] = ()
    vibration_mps2: float | None = None
    controller: Literal["policy", "hostile"] = "policy"
    keep_maps: bool = False
    """No flag: a report shows what the first drone had mapped."""

    def __post_init__(self) -> None:
        own_physics = {
            "--gui": self.gui,
            "--gcs": self.gcs,
            "--firmware": self.firmware,
            "--vibration-mps2": self.vibration_mps2 is not None,
            "--true-accel-mps2": self.true_accel_mps2,
            **{f"--fault {fault}": fault.kind in IN_THE_AUTOPILOT for fault in self.faults},
        }
        if self.connect and (clashing := [flag for flag, given in own_physics.items() if given]):
            raise InputError(f"{clashing[0]} needs the harness's own physics, so it cannot go with --connect")
        if len({binary.kind for binary in self.firmware}) < len(self.firmware):
            raise InputError("--firmware takes one ArduCopter, one PX4, or one of each")
        given = "mixed" if len(self.firmware) > 1 else self.firmware[0].kind if self.firmware else self.autopilot
        if self.autopilot not in ("ardupilot", given):
            raise InputError(f"--autopilot {self.autopilot} is not what --firmware gives; leave it out")
        if self.vibration_mps2 is not None and not 0 <= self.vibration_mps2 <= MOST_VIBRATION_MPS2:
            raise InputError(f"--vibration-mps2 must be 0 to {MOST_VIBRATION_MPS2:g}, not {self.vibration_mps2:g}")
        if self.true_delay_s is not None and not 0 <= self.true_delay_s <= 1:
            raise InputError(f"--true-delay-s must be 0 to 1, not {self.true_delay_s:g}")
        if self.true_accel_mps2 is not None and not 0.2 <= self.true_accel_mps2 <= 20:
            raise InputError(f"--true-accel-mps2 must be 0.2 to 20, not {self.true_accel_mps2:g}")
        if self.realtime and not (self.shield and self.sharing):
            raise InputError("--realtime runs `hacasdm fly`, which always keeps its shield and shares its images")
        if self.realtime and self.controller != "policy":
            raise InputError(f"--realtime runs `hacasdm fly`, which has no --controller {self.controller}")
        if not self.edge and any(fault.kind == "edge" for fault in self.faults):
            raise InputError("--fault edge:all stops the edge, and with --no-edge there is none")
        if self.gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise InputError("--gui needs a display, and DISPLAY is not set; the report in --out has a replay")

    @property
    def paced(self) -> bool:
        """Whether something outside the simulation needs it to keep to the wall clock."""
        return bool(self.realtime or self.gui or self.gcs or self.connect)
