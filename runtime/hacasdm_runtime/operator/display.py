"""A drone's status as `swarm status` and the live page both show it."""

from typing import Any

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.link.packets import Phase, Status

LEFT_HOVERING = "left hovering"

_STOPPED_NOTE = "the agent was stopped"
_AT_HEIGHT_M = 0.3  # a drone this near the route's height has finished its climb, on either autopilot


def display_status(status: Status, site: Site) -> dict[str, Any]:
    """The status as JSON, with its `state`: the phase, unless that would mislead."""
    fields = status.as_dict()
    if status.phase <= Phase.WAITING:  # an agent keeps its last flight's progress through a change of battery
        fields["progress_pct"] = 0
    return fields | {"state": LEFT_HOVERING if _is_left_hovering(status, site) else fields["phase"]}


def _is_left_hovering(status: Status, site: Site) -> bool:
    """An agent that is stopped hands over in its landing phase, but lands only a drone that was still taking off."""
    if (status.phase, status.note) != (Phase.LANDING, _STOPPED_NOTE):
        return False
    at_height = status.position is not None and status.position[2] < site.route.waypoints[0, 2] + _AT_HEIGHT_M
    return status.progress_pct > 0 or at_height
