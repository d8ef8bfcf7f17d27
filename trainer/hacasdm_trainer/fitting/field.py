"""What flight logs show of the vehicles, the radio and the woods. A run's settings keep it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hacasdm_runtime.config.fleet import Handling

LONGEST_DELAY_S = 0.6
LONGEST_RADIO_DELAY_S = 1.5
DENSEST_PER_M2 = 1.0

_Positive = Annotated[float, Meta(gt=0, le=1000)]
_Share = Annotated[float, Meta(ge=0, le=1)]


class FittedClass(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One vehicle class. The first three are the lowest that its fleet file and its autopilots allow."""

    speed_mps: _Positive
    accel_mps2: _Positive
    jerk_mps3: _Positive
    true_accel_mps2: _Positive | None
    """The most that the airframe is known to give, if that is less than its autopilot allows."""
    camera_range_m: _Positive


class Field(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The batch simulator's settings, fitted to `flown_s` of flight, and the `handling` that suits them."""

    flown_s: float
    command_delay_s: Annotated[float, Meta(ge=0, le=LONGEST_DELAY_S)]
    lag_s: _Positive
    velocity_miss_mps: float
    """The median distance from the fitted response to the logged velocity."""
    classes: dict[str, FittedClass]
    px4_share: _Share
    peer_delay_s: Annotated[float, Meta(ge=0, le=LONGEST_RADIO_DELAY_S)]
    peer_loss: _Share
    position_bias_m: _Positive
    range_noise: _Share
    trees_per_m2: Annotated[float, Meta(ge=0, le=DENSEST_PER_M2)]
    tree_radius_m: tuple[_Positive, _Positive]
    handling: dict[str, Handling]
