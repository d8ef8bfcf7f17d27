"""The flags for weather, radio and position error."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from hacasdm_sitl.world.courses import Conditions

_FIELDS = {  # each flag's field of `Conditions`, and its greatest value
    "wind_mps": ("wind_mps", 20.0),  # a gale
    "gust_mps": ("gust_mps", 10.0),
    "radio_delay_s": ("peer_delay_s", 1.5),  # as far back as the batch simulator remembers
    "radio_loss": ("peer_loss", 1.0),
    "position_error_m": ("position_bias_m", 5.0),  # worse than GNSS without corrections
}


@dataclass(frozen=True)
class ConditionOptions:
    """Weather, radio and position error. What is not given stays as the course has it; sites and maps are calm."""

    conditions: Literal["calm", "rough"] | None = None
    """Those of `forest`, or of `rough`, on any course, site or map. The flags below change them one by one."""
    wind_mps: float | None = None
    """Steady wind, from a direction drawn for each episode."""
    gust_mps: float | None = None
    """The RMS speed of gusts on top of it."""
    radio_delay_s: float | None = None
    """How late messages between drones, and to and from the edge, arrive."""
    radio_loss: float | None = None
    """The share of them that is lost, from 0 to 1."""
    position_error_m: float | None = None
    """The standard deviation, on each axis, of the fixed error in each drone's position estimate."""

    def check(self) -> None:
        """Refuse a value that is out of range."""
        for name, (_, most) in _FIELDS.items():
            if (value := getattr(self, name)) is not None and not 0 <= value <= most:
                raise InputError(f"--{name.replace('_', '-')} must be 0 to {most:g}, not {value:g}")

    @property
    def need_emulation(self) -> bool:
        """Whether they ask for wind or position error, which the harness cannot put on another's simulator."""
        return self.conditions == "rough" or bool(self.wind_mps or self.gust_mps or self.position_error_m)

    def applied_to(self, usual: "Conditions") -> "Conditions":
        """A course's conditions, as these flags change them. Its cameras see as far as before."""
        from hacasdm_sitl.world.courses import NAMED_CONDITIONS

        named = NAMED_CONDITIONS[self.conditions] if self.conditions else usual
        given = {field: getattr(self, name) for name, (field, _) in _FIELDS.items()}
        return replace(
            usual, **{field: getattr(named, field) if value is None else value for field, value in given.items()}
        )
