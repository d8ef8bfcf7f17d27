"""The switches of one agent."""

import msgspec


class Options(msgspec.Struct, frozen=True):
    """How an agent runs. The defaults are for the field."""

    backend: str = "numba"
    shield: bool = True
    sharing: bool = True  # use peers' images
    shadow: bool = False  # decide and log, but command nothing
    position_hz: float = 20.0  # how often the autopilot is asked for its position; at 10, a turn blurs the map
    overridden: bool = False  # a simulation has put another pilot in the policy's place
