"""The flags that `sitl` adds to `FlightOptions`. The command, the pytest fixture and the report all read them here."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from hacasdm_runtime.errors import InputError
from hacasdm_sitl.commands.options import FlightOptions

if TYPE_CHECKING:
    from hacasdm_runtime.config.fleet import Fleet
    from hacasdm_sitl.harness.settings import Settings

_UPDATE_EPISODES = 10


@dataclass(frozen=True)
class SitlOptions:
    """How to fly it."""

    episodes: int | None = None
    """How many to fly: 1 unless given, or 10 with --updates."""
    autopilot: Literal["ardupilot", "px4", "mixed"] = "ardupilot"
    """Which to emulate. With `mixed`, the two take turns down the fleet. A fleet file's own choices come first."""
    controller: Literal["policy", "hostile"] = "policy"
    """The bundle's policy, or actions that are random or aim at the nearest obstacle, peer, fence or floor."""
    firmware: Annotated[tuple[Path, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="PATH")] = ()
    """Your own ArduCopter or PX4 SITL binary, to fly in lockstep instead of the emulation. Give both for a mixed
    swarm."""
    stock: bool = False
    """Change only the autopilot parameters that a start requires, instead of all the advised ones."""
    fault: Annotated[tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="KIND:DRONE@TIME")] = ()
    """Such as radio:3@8, for drone 3 at 8 s along the route; may be repeated. Kinds: radio, camera, gps-jump,
    gps-loss, accuracy, lag, battery, pilot, agent-kill, reboot (on the ground), edge:all, and link:1-3 for one pair's
    radio or link:1+2-3+4+5 for a split swarm."""
    realtime: bool = False
    """Run each agent as a `hacasdm fly` process, over loopback UDP and on the wall clock."""
    gui: bool = False
    """Watch in PyBullet's window, in real time."""
    gcs: str | None = None
    """A link for a ground station, such as udpout:127.0.0.1:14550. The flight keeps to real time."""
    connect: str | None = None
    """Running simulators to fly instead of emulated ones, a link for each drone: URL,URL,..."""
    updates: bool = False
    """Fly, upload the logs, tune, publish, switch, and fly the same episodes again. Needs the train extra."""
    true_delay_s: float | None = None
    """How late commands reach the autopilots, in place of the course's 0.1 s. No agent is told."""
    true_accel_mps2: float | None = None
    """The most that the airframes can really accelerate. No parameter shows it."""
    vibration_mps2: float | None = None
    """Noise on each accelerometer while the rotors turn, as an RMS, with the gyros' in proportion: 0.2 unless given."""
    out: Path | None = None
    """A folder for `report.html` and each drone's tlog."""
    min_success: float = 1.0
    """The share of episodes that must pass for the exit status to be 0."""
    jobs: int | None = None
    """Processes to spread episodes over; one for each core unless given."""

    @property
    def episode_count(self) -> int:
        return (_UPDATE_EPISODES if self.updates else 1) if self.episodes is None else self.episodes

    @property
    def links(self) -> tuple[str, ...]:
        return () if self.connect is None else tuple(url.strip() for url in self.connect.split(","))

    def check(self, flight: FlightOptions) -> None:
        """Refuse flags that cannot be met. `Settings` refuses those of its own."""
        if not 0 <= self.min_success <= 1:
            raise InputError(f"--min-success is a share from 0 to 1, not {self.min_success:g}")
        if self.gui and flight.json:
            raise InputError("PyBullet's window prints to standard output, so --gui cannot go with --json")
        if self.updates and self.connect:
            raise InputError("--updates flies the same episodes twice, so it cannot go with --connect")
        if self.connect and flight.weather.need_emulation:
            raise InputError("wind and position error work on emulated aircraft, so they cannot go with --connect")

    def settings(self, bundle: Path | None, flight: FlightOptions, fleet: "Fleet") -> "Settings":
        """Each field of `Settings` takes the flag of its own name."""
        from hacasdm_sitl.commands.flags import values_of
        from hacasdm_sitl.firmware.binary import identify
        from hacasdm_sitl.harness.faults import parse_fault
        from hacasdm_sitl.harness.settings import Settings

        faults = tuple(parse_fault(text, fleet) for texts in self.fault for text in texts.split(","))
        values = values_of(flight, self)
        values.update(bundle=bundle, faults=faults, connect=self.links, firmware=tuple(map(identify, self.firmware)))
        return Settings(**{field.name: values[field.name] for field in fields(Settings) if field.name in values})


SitlFlags = Annotated[SitlOptions, tyro.conf.arg(name="sitl")]
"""The command's parameter of these, which its help lists as "sitl options"."""
