"""The switches of one agent."""

import msgspec

MOST_VIBRATION_MPS2 = 0.6
"""White noise of this RMS on each accelerometer makes an estimate wander by 8 cm, all that the margins allow."""


class Options(msgspec.Struct, frozen=True):
    """How an agent runs. The defaults are for the field."""

    backend: str = "numba"
    shield: bool = True
    sharing: bool = True  # use peers' images
    shadow: bool = False  # decide and log, but command nothing
    position_hz: float = 20.0  # how often the autopilot is asked for its position; at 10, a turn blurs the map
    max_vibration_mps2: float = MOST_VIBRATION_MPS2  # with more, it lands back on its pad
    overridden: bool = False  # a simulation has put another pilot in the policy's place
