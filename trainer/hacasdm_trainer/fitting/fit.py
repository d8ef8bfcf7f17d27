"""All the estimates together, and the handling that follows from them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Fleet, Handling, VehicleClass
from hacasdm_runtime.config.reading import listed, place
from hacasdm_runtime.decision import setup
from hacasdm_runtime.decision.setup import ACCURACY_M, safe_speed
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.physics.response import LAG_S
from hacasdm_sitl.world.courses import Conditions
from hacasdm_trainer.fitting.field import DENSEST_PER_M2, LONGEST_DELAY_S, LONGEST_RADIO_DELAY_S, Field, FittedClass
from hacasdm_trainer.fitting.logs import FlightLog, read_logs
from hacasdm_trainer.fitting.response import STEP_S, Response, Trace, fit_delay, fit_response
from hacasdm_trainer.fitting.retrace import Retraced, retrace
from hacasdm_trainer.fitting.signals import fit_radio, fit_range_noise
from hacasdm_trainer.fitting.woods import fit_woods

LEAST_FLOWN_S = 10.0
"""For each class."""
WORST_MISS_MPS = 0.8
ACCEL_SHARE = 0.93
"""A drone plans on this much of what its airframe is known to give."""

_USUAL = Conditions()
_LAG_TOLERANCE_S = 0.075  # training varies the lag by more than this
_ODD_DELAY_S = 0.12
_LEAST_LIMIT = 0.2


class Fitted(NamedTuple):
    field: Field
    fleet: Fleet
    stretches: list[Retraced]
    """The flights that it was fitted to."""


def fit_logs(path: Path, fleet: Fleet | None = None) -> Fitted:
    """Fit the batch simulator to a log, or a folder of them. Without a `fleet`, that of the newest log is taken."""
    logs = read_logs(path)
    fleet = fleet or logs[0].header.fleet
    with place(path):
        logs = _of_fleet(logs, fleet)
        stretches = [stretch for log in logs for stretch in retrace(log)]
        return Fitted(_fit_field(logs, stretches, fleet), fleet, stretches)


def _of_fleet(logs: Sequence[FlightLog], fleet: Fleet) -> list[FlightLog]:
    """The logs of the fleet's classes, each of which must have flown."""
    if others := [log.path.name for log in logs if log.class_name not in fleet.classes]:
        warnings.warn(f"left out {listed(others)}: flown by a class that the fleet does not have", stacklevel=1)
    for name in fleet.classes:
        flown_s = sum(log.flown_s for log in logs if log.class_name == name)
        if flown_s < LEAST_FLOWN_S:
            raise InputError(
                f"the logs hold {flown_s:.0f} s of {name!r} on its route, and {LEAST_FLOWN_S:g} are needed"
            )
    return [log for log in logs if log.class_name in fleet.classes]


def _fit_field(logs: Sequence[FlightLog], retraced: Sequence[Retraced], fleet: Fleet) -> Field:
    traces = [Trace(log) for log in logs]
    response = fit_response(traces)
    delay_s = round(response.delay_steps * STEP_S, 2)
    miss_mps = float(np.median(np.concatenate([trace.misses(response) for trace in traces])))
    if miss_mps > WORST_MISS_MPS:
        raise InputError(f"the vehicles did not follow their setpoints: the best fit misses by {miss_mps:.1f} m/s")
    if delay_s > LONGEST_DELAY_S:
        raise InputError(f"commands took {delay_s:g} s to arrive. No tuning makes over {LONGEST_DELAY_S:g} s safe")
    _warn_of_odd_drones(traces, response)

    classes = {name: _fit_class(name, vehicle, logs, traces, response) for name, vehicle in fleet.classes.items()}
    late_s = delay_s - _USUAL.command_delay_s + 0.5 * (response.lag_s - LAG_S)
    lag_s = setup.LAG_S + (late_s if late_s > _LAG_TOLERANCE_S else 0.0)
    unusual = [name for name, fitted in classes.items() if fitted.true_accel_mps2 or lag_s > setup.LAG_S]
    peer_delay_s, peer_loss = fit_radio(logs) or (_USUAL.peer_delay_s, _USUAL.peer_loss)
    noise = fit_range_noise([image for log in logs for image in log.images])
    density, radii_m = fit_woods(retraced)
    return Field(
        flown_s=round(sum(log.flown_s for log in logs), 1),
        command_delay_s=delay_s,
        lag_s=response.lag_s,
        velocity_miss_mps=round(miss_mps, 3),
        classes=classes,
        px4_share=round(float(np.mean([log.px4 for log in logs])), 2),
        peer_delay_s=round(min(peer_delay_s, LONGEST_RADIO_DELAY_S), 2),
        peer_loss=round(peer_loss, 3),
        position_bias_m=max(float(np.median([log.accuracy_m for log in logs])), ACCURACY_M),
        range_noise=_USUAL.range_noise if noise is None else round(noise, 4),
        trees_per_m2=round(min(density, DENSEST_PER_M2), 4),
        tree_radius_m=(round(radii_m[0], 2), round(radii_m[1], 2)),
        handling={name: _handling(fleet.classes[name], classes[name], lag_s) for name in unusual},
    )


def _fit_class(
    name: str, vehicle: VehicleClass, logs: Sequence[FlightLog], traces: Sequence[Trace], response: Response
) -> FittedClass:
    own = [log for log in logs if log.class_name == name]
    stated = vehicle.speed_mps, vehicle.accel_mps2, vehicle.jerk_mps3
    speed, accel, jerk = np.min([stated, *(log.limits[:3] for log in own)], axis=0).round(3).tolist()
    cap = response.caps[name] or accel
    allowed_mps = min(safe_speed(vehicle, accel, jerk), speed)
    if not response.caps[name] and all(log.stretches[0][0].state.speed_limit_mps < 0.98 * allowed_mps for log in own):
        # Flights that a tuned bundle held back reach no cap, and are no proof that there is none.
        cap = float(max(trace.hardest_mps2 for trace in traces if trace.class_name == name)) / ACCEL_SHARE
    cap = max(cap, _LEAST_LIMIT)
    reaches_m = [image.reach_m for log in own for image in log.images]
    range_m = min(float(np.median(reaches_m or [np.inf])), vehicle.camera.range_m)
    return FittedClass(speed, accel, jerk, round(cap, 2) if cap < ACCEL_SHARE * accel else None, range_m)


def _handling(vehicle: VehicleClass, fitted: FittedClass, lag_s: float) -> Handling:
    """It flies at the speed from which it stops in the distance that its class was meant to."""
    accel = ACCEL_SHARE * fitted.true_accel_mps2 if fitted.true_accel_mps2 else vehicle.accel_mps2
    speed = safe_speed(vehicle, accel, vehicle.jerk_mps3, lag_s)
    return Handling(round(lag_s, 2), round(max(accel, _LEAST_LIMIT), 2), round(max(speed, _LEAST_LIMIT), 2))


def _warn_of_odd_drones(traces: Sequence[Trace], response: Response) -> None:
    for drone_id in sorted({trace.drone_id for trace in traces}):
        steps = fit_delay([trace for trace in traces if trace.drone_id == drone_id], response)
        if abs(steps - response.delay_steps) * STEP_S > _ODD_DELAY_S:
            warnings.warn(
                f"drone {drone_id} answers commands after {steps * STEP_S:.2f} s, and the fleet is tuned for "
                f"{response.delay_steps * STEP_S:.2f} s: check its link to the autopilot before it flies",
                stacklevel=1,
            )
