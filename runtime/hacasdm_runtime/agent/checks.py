"""One drone's preflight checks. Each finding says what to change, in a line that fits a packet."""

from collections.abc import Iterator
from math import dist
from typing import NamedTuple

from hacasdm_runtime.agent.autopilot import Autopilot
from hacasdm_runtime.agent.battery import FULL_CELL_V, count_cells
from hacasdm_runtime.agent.camera import Scanner
from hacasdm_runtime.agent.estimates import Fix
from hacasdm_runtime.agent.firmware import MULTICOPTERS, PX4
from hacasdm_runtime.agent.team import Team
from hacasdm_runtime.agent.telemetry import SILENT_S, Telemetry
from hacasdm_runtime.agent.troubles import accuracy_needed_m, lateness_s
from hacasdm_runtime.config.fence import inside
from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.config.spacing import spacing_fault
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.messages import mav
from hacasdm_runtime.planning.formation import SILENCE_S

LOWEST_CLIMB_M = 0.5
LEVEL_PADS_M = 0.5
"""A drone that reads farther than this from the origin's altitude gets a warning."""
BAND_SHARE = 0.5
"""And one that is off by this share of the height band cannot start: if it misreads, it will fly that far off."""
NOT_SEPARATED = "has no separating plane with a peer; stand them farther apart, or check the radio"

_CAMERA_SILENCE_S = 1.0
_COMPLAINT_S = 40.0  # ArduCopter repeats what bars arming every 30 s
_SENSOR_NAMES = {
    mav.MAV_SYS_STATUS_SENSOR_3D_GYRO: "gyro",
    mav.MAV_SYS_STATUS_SENSOR_3D_ACCEL: "accelerometer",
    mav.MAV_SYS_STATUS_SENSOR_3D_MAG: "compass",
    mav.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE: "barometer",
    mav.MAV_SYS_STATUS_SENSOR_GPS: "GNSS",
    mav.MAV_SYS_STATUS_SENSOR_XY_POSITION_CONTROL: "position estimate",
    mav.MAV_SYS_STATUS_SENSOR_MOTOR_OUTPUTS: "motors",
    mav.MAV_SYS_STATUS_AHRS: "attitude estimate",
    mav.MAV_SYS_STATUS_LOGGING: "logging",
    mav.MAV_SYS_STATUS_SENSOR_BATTERY: "battery",
    mav.MAV_SYS_STATUS_GEOFENCE: "fence",
}  # not the RC receiver: PX4 calls a missing one unhealthy, and arms all the same


class Finding(NamedTuple):
    """Something that is wrong. A `blocking` one bars a start."""

    blocking: bool
    text: str


def check_drone(
    site: Site, index: int, autopilot: Autopilot, team: Team, scanner: Scanner, decider: Decider, now_s: float
) -> list[Finding]:
    """All that is wrong with a drone on the ground, the blocking first."""
    telemetry = autopilot.telemetry
    findings = list(_check_connection(telemetry, now_s))
    if not findings:
        findings += _check_delay(telemetry, now_s)
        findings += _check_position(site, index, telemetry, now_s)
        findings += _check_health(site, telemetry, now_s)
        findings += _check_parameters(telemetry, site.fleet.vehicle(index))
    findings += _check_camera(scanner, telemetry, now_s)
    if crowded := spacing_fault(site.fleet):
        findings.append(Finding(True, crowded))
    heard = team.heard(now_s, SILENCE_S) | 1 << index
    if unheard := [str(drone.id) for k, drone in enumerate(site.fleet.drones) if not heard >> k & 1]:
        findings.append(Finding(True, f"does not hear drone {', '.join(unheard)}"))
    located = telemetry.fix(now_s) and all(state.position for state in team.present(now_s).values())
    if located and not (crowded or unheard or decider.separated):
        findings.append(Finding(True, NOT_SEPARATED))
    return sorted(findings, key=lambda finding: not finding.blocking)


def failing_checks(telemetry: Telemetry, since_s: float) -> str:
    """Why the autopilot will not arm: in its own words if it has complained since then, or by what it calls unhealthy.

    PX4 sends its words only to a ground station.
    """
    if telemetry.complaint_s >= since_s:
        return telemetry.complaint
    names = [name for bit, name in _SENSOR_NAMES.items() if telemetry.failing_sensors & bit]
    return f"unhealthy: {', '.join(names)}" if names else ""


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


def _check_camera(scanner: Scanner, telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    if now_s - scanner.seen_s > _CAMERA_SILENCE_S:
        yield Finding(True, "no scan from the camera, or only unknown ranges; check it and --camera-link")
    elif scanner.planar:
        yield Finding(False, "its scan is planar, and stands for the whole height band: it sees no branch or slope")
    elif telemetry.fix(now_s) and not telemetry.hears(messages.Attitude, now_s):
        yield Finding(True, "the autopilot does not yet stream ATTITUDE, without which no image can be placed")


def _check_delay(telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    if now_s - telemetry.answered_s > SILENT_S:
        advice = "it signs its messages; turn signing off on this port" if telemetry.signs else "check the wire to it"
        yield Finding(True, f"the autopilot is heard, but does not answer: {advice}")
    elif late_s := lateness_s(telemetry):
        yield Finding(True, f"telemetry is up to {late_s:.1f} s late; use a faster link, or send less over it")


def _check_position(site: Site, index: int, telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    fix = telemetry.fix(now_s)
    if telemetry.far_away:
        yield Finding(True, "hundreds of kilometres from the site; correct the origin in site.toml")
    elif fix is None or telemetry.estimates.local_origin is None:
        yield Finding(True, "the estimator has no position yet")
    else:
        yield from _check_pad(site, index, fix)
    needed_m, stated_m = accuracy_needed_m(site), site.safety.position_accuracy_m
    if telemetry.accuracy_m is None:
        if fix is not None:
            yield Finding(False, f"position accuracy is not reported; margins assume {needed_m:.2g} m")
    elif telemetry.accuracy_m > needed_m:
        limit = (
            f"slots this close need {needed_m:.2g} m" if needed_m < stated_m else f"position_accuracy_m = {stated_m:g}"
        )
        yield Finding(True, f"position is good to {telemetry.accuracy_m:.2f} m, and {limit}; use RTK")


def _check_pad(site: Site, index: int, fix: Fix) -> Iterator[Finding]:
    safety, route, slot = site.safety, site.route, site.route.start_slots()[index]
    if (distance_m := dist(fix.position[:2], slot[:2])) > safety.pad_distance_m:
        yield Finding(True, f"{distance_m:.0f} m from its start slot; move it, or correct the site's origin")
    elif not inside(site.fence, *fix.position[:2]):
        yield Finding(True, "stands outside the fence, or in an exclusion zone")
    down_m = fix.position[2]
    allowed_m = min(safety.pad_height_m, BAND_SHARE * (route.above_m if down_m > 0 else route.below_m))
    if abs(down_m) > min(allowed_m, LEVEL_PADS_M):
        heights = f"{site.frame.altitude_m - down_m:.1f} m above sea level, the origin at {site.frame.altitude_m:.1f} m"
        yield Finding(
            abs(down_m) > allowed_m, f"stands at {heights}: the route is {down_m - slot[2]:.1f} m over its pad"
        )
    if abs(down_m) <= allowed_m and down_m - slot[2] < LOWEST_CLIMB_M:
        yield Finding(True, f"the route starts less than {LOWEST_CLIMB_M} m above its pad")


def _check_health(site: Site, telemetry: Telemetry, now_s: float) -> Iterator[Finding]:
    if not (telemetry.hears(messages.SysStatus, now_s) and telemetry.hears(messages.ExtendedSysState, now_s)):
        yield Finding(True, "the autopilot does not yet stream SYS_STATUS and EXTENDED_SYS_STATE")
    elif 0 <= telemetry.battery_pct < site.safety.start_battery_pct:
        yield Finding(True, f"battery at {telemetry.battery_pct}%, below {site.safety.start_battery_pct}%")
    elif not telemetry.counts_charge:
        yield Finding(False, "the battery's charge is not reported, so it will not land on a low one")
    if telemetry.settings.get("full_volts") == 0 and (volts := telemetry.battery_volts):
        advice = f"set it to {FULL_CELL_V} V a cell, or the pack is taken to have {count_cells(volts, 0.0)}"
        yield Finding(False, f"MOT_BAT_VOLT_MAX is 0: {advice}")
    if not telemetry.passes_prearm:
        cause = failing_checks(telemetry, now_s - _COMPLAINT_S)
        text = f"fails the autopilot's pre-arm checks: {cause or 'a ground station will show why'}"
        yield Finding(not _only_its_mode_may_fail(telemetry), text)


def _only_its_mode_may_fail(telemetry: Telemetry) -> bool:
    """PX4's verdict is on the mode that it is in, as on Offboard after a flight. The start will change that mode."""
    sticks = mav.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
    if telemetry.firmware is not PX4 or telemetry.failing_sensors & ~sticks or telemetry.mode == PX4.parked.number:
        return False
    return telemetry.mode in (PX4.steered.number, PX4.land.number) or not telemetry.sound_sensors & sticks


def _check_parameters(telemetry: Telemetry, vehicle: VehicleClass) -> Iterator[Finding]:
    assert telemetry.firmware is not None
    table, settings = telemetry.firmware.parameters, telemetry.settings
    if unread := [parameter.name for parameter in table if not (parameter.optional or parameter.quantity in settings)]:
        yield Finding(True, f"has not yet read the autopilot's {', '.join(unread[:4])}")
    for parameter in table:
        advice, value = parameter.advice, settings.get(parameter.quantity)
        if advice and value is not None and settings.get(parameter.only_with, 1) and not advice.accepts(vehicle, value):
            name, unit = next(item for item in parameter.units.items() if item[0] in telemetry.parameters)
            change = f"{name} is {value / unit:g}: set it to {advice.value(vehicle, value) / unit:.5g}"
            yield Finding(advice.required, f"{change}, or {advice.risk}")
