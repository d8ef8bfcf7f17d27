"""A drone's status as `swarm status` and the live page both show it."""

from typing import Any

from hacasdm_runtime.link.packets import STOPPED_NOTE, Phase, Status

LEFT_HOVERING = "left hovering"


def display_status(status: Status) -> dict[str, Any]:
    """The status as JSON, with its `state`: the phase, unless that would mislead."""
    fields = status.as_dict()
    if status.phase <= Phase.WAITING:  # an agent keeps its last flight's progress through a change of battery
        fields["progress_pct"] = 0
    left_hovering = (status.phase, status.note) == (Phase.LANDING, STOPPED_NOTE)
    return fields | {"state": LEFT_HOVERING if left_hovering else fields["phase"]}
