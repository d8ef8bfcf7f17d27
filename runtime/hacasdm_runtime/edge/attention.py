"""Which of the things known of a drone are trouble. Preflight also fails for a swarm that flies, or has just landed."""

from typing import Literal, NamedTuple

from hacasdm_runtime.link.packets import Phase, Status
from hacasdm_runtime.operator.monitor import Finding

_ROUTINE_NOTES = ("", "arrived", "shadow", "ordered to hold", "ordered to land", "held before take-off")


class HealthLine(NamedTuple):
    """A line of a drone's health on the live page. Only `trouble` needs attention."""

    level: Literal["trouble", "warning", "info"]
    text: str


def has_landed_well(status: Status) -> bool:
    """Whether its flight has ended as it was meant to."""
    return status.phase == Phase.LANDED and status.note in _ROUTINE_NOTES


def judge_heard(status: Status, mismatches: list[str], own: list[Finding], update: str) -> list[HealthLine]:
    """The health of a drone that answers, from what its monitor finds and what it says of its update."""
    lines = [HealthLine("trouble", text) for text in mismatches]
    if status.phase == Phase.RELEASED:
        lines.append(HealthLine("trouble", "the pilot or the autopilot has it"))
    if status.note:
        lines.append(HealthLine("info" if status.note in _ROUTINE_NOTES else "trouble", status.note))
    for _, blocking, text in own:
        if not blocking:
            lines.append(HealthLine("warning", text))
        elif status.phase == Phase.LANDED:
            lines.append(HealthLine("info", f"before another start: {text}"))
        else:
            lines.append(HealthLine("trouble", text))
    if update and not any(update.startswith(finding.text) for finding in own):  # a finding is cut to fit its packet
        lines.append(HealthLine("trouble", update))
    return lines


def judge_silent(last: Status | None, mismatches: list[str], others_are_down: bool) -> list[HealthLine]:
    """The health of a drone that does not answer. Being switched off after a good flight is no trouble."""
    switched_off = last is not None and has_landed_well(last) and others_are_down
    lines = [HealthLine("info" if switched_off else "trouble", text) for text in mismatches]
    return [*lines, HealthLine("info", f"it last said: {last.note}")] if last and last.note else lines
