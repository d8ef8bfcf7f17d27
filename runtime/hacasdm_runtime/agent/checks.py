"""One drone's preflight checks. Each finding says what to change, in a line that fits a packet."""

from collections.abc import Iterator
from math import dist
from typing import NamedTuple

from hacasdm_runtime.agent.autopilot import Autopilot
from hacasdm_runtime.agent.firmware import MULTICOPTERS, Limits, class_limits
from hacasdm_runtime.agent.team import Team
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.fence import inside
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.link import messages

LONGEST_TIMEOUT_S = 0.5
LOWEST_CLIMB_M = 0.5

_CAMERA_SILENCE_S = 1.0
_COMPLAINT_S = 40.0  # ArduCopter repeats what bars arming every 30 s
_PX4_LAND, _PX4_HOLD, _PX4_TERMINATE = 4, 5, 6
_PX4_OFFBOARD_EXCEPTION = 4
_SLOWEST_CLIMB_MPS = 1.0


class Finding(NamedTuple):
    """Something that is wrong. A `blocking` one bars a start."""

    blocking: bool
    text: str


def check_drone(
    site: Site, index: int, autopilot: Autopilot, team: Team, camera_seen_s: float, now_s: float
) -> list[Finding]:
    """All that is wrong with a drone on the ground, the blocking first."""
    telemetry = autopilot.telemetry
    findings = list(_check_connection(telemetry, now_s))
    if not findings:
        findings += _check_position(site, index, telemetry, now_s)
        findings += _check_health(site, telemetry, now_s)
        findings += _check_parameters(autopilot, class_limits(site.fleet.vehicle(index)))
    if now_s - camera_seen_s > _CAMERA_SILENCE_S:
        findings.append(Finding(True, "no scan from the camera, or only unknown ranges; check it and --camera-link"))
    present = team.present(now_s)
    if unheard := [str(drone.id) for k, drone in enumerate(site.fleet.drones) if k != index and k not in present]:
        findings.append(Finding(True, f"does not hear drone {', '.join(unheard)}"))
    return sorted(findings, key=lambda finding: not finding.blocking)


def _check_connection(telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    if not telemetry.hears(messages.Heartbeat, now_s):
        if telemetry.other_autopilot is None:
            yield Finding(True, "no heartbeat from the autopilot; check --link and --baud")
        else:
            found, wanted = telemetry.other_autopilot, telemetry.system_id
            yield Finding(True, f"the autopilot has id {found}: set MAV_SYS_ID, MAV_SYSID or SYSID_THISMAV to {wanted}")
    elif telemetry.firmware is None or telemetry.vehicle_type not in MULTICOPTERS:
        kind = f"MAV_AUTOPILOT {telemetry.autopilot_type}, MAV_TYPE {telemetry.vehicle_type}"
        yield Finding(True, f"not a multicopter on ArduCopter or PX4 ({kind})")
    elif telemetry.armed:
        yield Finding(True, "already armed; land and disarm it")


def _check_position(site: Site, index: int, telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    safety, fix = site.safety, telemetry.fix(now_s)
    if telemetry.far_away:
        yield Finding(True, "hundreds of kilometres from the site; correct the origin in site.toml")
    elif fix is None:
        yield Finding(True, "the estimator has no position yet")
    else:
        slot = site.route.start_slots()[index]
        if (distance_m := dist(fix.position[:2], slot[:2])) > safety.pad_distance_m:
            yield Finding(True, f"{distance_m:.0f} m from its start slot; move it, or correct the site's origin")
        elif not inside(site.fence, *fix.position[:2]):
            yield Finding(True, "stands outside the fence, or in an exclusion zone")
        if abs(fix.position[2]) > safety.pad_height_m:
            altitude_m = site.frame.altitude_m - fix.position[2]
            yield Finding(
                True, f"stands at {altitude_m:.1f} m above sea level, the origin at {site.frame.altitude_m:.1f} m"
            )
        elif fix.position[2] - slot[2] < LOWEST_CLIMB_M:
            yield Finding(True, f"the route starts less than {LOWEST_CLIMB_M} m above its pad")
    if telemetry.accuracy_m is None:
        if fix is not None:
            yield Finding(False, f"position accuracy is not reported; margins assume {safety.position_accuracy_m:g} m")
    elif telemetry.accuracy_m > safety.position_accuracy_m:
        limit = f"position_accuracy_m = {safety.position_accuracy_m:g}"
        yield Finding(True, f"position is good to {telemetry.accuracy_m:.2f} m, and {limit}; use RTK")


def _check_health(site: Site, telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    if not (telemetry.hears(messages.SysStatus, now_s) and telemetry.hears(messages.ExtendedSysState, now_s)):
        yield Finding(True, "the autopilot does not yet stream SYS_STATUS and EXTENDED_SYS_STATE")
    elif telemetry.battery_pct < 0:
        yield Finding(False, "the battery's charge is not reported, so it will not land on a low one")
    elif telemetry.battery_pct < site.safety.start_battery_pct:
        yield Finding(True, f"battery at {telemetry.battery_pct}%, below {site.safety.start_battery_pct}%")
    if not telemetry.passes_prearm:  # only a warning, since the verdict depends on the mode that it is in now
        recent = now_s - telemetry.complaint_s < _COMPLAINT_S
        yield Finding(False, "fails the autopilot's pre-arm checks" + (f": {telemetry.complaint}" if recent else ""))


def _check_parameters(autopilot: Autopilot, wanted: Limits) -> Iterator[Finding]:
    firmware, known = autopilot.telemetry.firmware, autopilot.telemetry.parameters
    assert firmware is not None
    if unread := [next(iter(setting.units)) for setting in firmware.settings if known.keys().isdisjoint(setting.units)]:
        yield Finding(True, f"has not yet read the autopilot's {', '.join(unread[:4])}")
    for quantity, needed in wanted._replace(climb_mps=min(wanted.climb_mps, _SLOWEST_CLIMB_MPS))._asdict().items():
        for name, value, unit in autopilot.limiting(quantity):
            if value * unit < 0.99 * needed:
                yield Finding(False, f"{name} is {value:g}: set it to {needed / unit:.5g}, or the swarm flies slower")
    for name, value, _ in autopilot.readings("timeout_s"):
        if value > LONGEST_TIMEOUT_S + 0.01:
            yield Finding(
                False, f"{name} is {value:g}: set it to {LONGEST_TIMEOUT_S}, or it coasts far if the agent dies"
            )
    for name, value, _ in autopilot.readings("loss_action"):
        if value not in (_PX4_HOLD, _PX4_LAND):
            advice = f"set it to {_PX4_HOLD} (Hold), so that it stops if the agent dies"
            yield Finding(value >= _PX4_TERMINATE, f"{name} is {value:g}: {advice}")
    for name, value, _ in autopilot.readings("radio_control_exceptions"):
        if not int(value) & _PX4_OFFBOARD_EXCEPTION:
            advice = f"set it to {int(value) | _PX4_OFFBOARD_EXCEPTION}, or losing the pilot's radio ends the flight"
            yield Finding(False, f"{name} is {value:g}: {advice}")
