"""How the vehicles answer their setpoints: the batch simulator's own dynamics, flown on the logged ones."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import AutopilotKind
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.geometry import norm
from hacasdm_runtime.jit import Array, kernel
from hacasdm_sitl.batch.motion import fly_substep
from hacasdm_sitl.batch.state import BODY, SUBSTEPS, WORLD
from hacasdm_sitl.physics.response import DRAG_PER_S, LAG_S, settle
from hacasdm_sitl.physics.tuning import advised_settings, tune_point_mass
from hacasdm_trainer.fitting.logs import FlightLog, Tick

STEP_S = TICK_S / SUBSTEPS
MOST_DELAY_STEPS = 20
LAGS_S = (0.1, 0.14, LAG_S, 0.23, 0.3, 0.4)

_CAP_SHARES = 0.96 ** np.arange(2, 48)  # of the hardest acceleration asked for
_CAP_EVIDENCE = 0.9  # a cap must cut the cost to this share, or there is none
_MISS_MPS = 0.1  # a miss well past this, as after a contact, counts for little more
_MOST_SWEEPS = 12


class Response(NamedTuple):
    delay_steps: int
    lag_s: float
    caps: dict[str, float]
    """Each class's true acceleration; 0 where it gave all that was asked."""


class Trace:
    """One log's stretches on the simulator's time steps."""

    def __init__(self, log: FlightLog) -> None:
        self.class_name, self.drone_id = log.class_name, log.header.drone_id
        velocities = np.array(log.velocities)
        self._stretches = [_resample(stretch, velocities) for stretch in log.stretches]
        self._world, self._body = np.zeros(1, WORLD), np.zeros(1, BODY)
        self._kind: AutopilotKind = "px4" if log.px4 else "ardupilot"
        self._settings = {**advised_settings(self._kind, log.header.fleet.vehicle(log.index)), **log.settings}
        self.hardest_mps2 = max(np.hypot(sent[:, 6], sent[:, 7]).max() for sent, *_ in self._stretches)

    def misses(self, response: Response) -> NDArray[np.float64]:
        """How far each logged velocity lies from the simulated one."""
        tune_point_mass(self._body[0], self._kind, self._settings, response.lag_s)
        self._body["true_accel"] = response.caps[self.class_name]
        misses = [np.empty(len(sent)) for sent, *_ in self._stretches]
        for stretch, out in zip(self._stretches, misses, strict=True):
            _follow(self._world, self._body, *stretch, response.delay_steps, out)
        return np.concatenate(misses)


def fit_response(traces: Sequence[Trace]) -> Response:
    """One delay and one lag for the fleet, and a cap on acceleration for each class.

    A long delay and a low cap can pass for each other, so one search starts by blaming each.
    """
    usual = Response(round(TICK_S / STEP_S), LAG_S, {trace.class_name: 0.0 for trace in traces})
    starts = usual, _with_caps(traces, usual)
    settled = [_settle(traces, start._replace(delay_steps=fit_delay(traces, start))) for start in starts]
    return min(settled, key=partial(_cost, traces))


def fit_delay(traces: Sequence[Trace], response: Response) -> int:
    """The delay that suits the traces best, with the rest of the response as it is."""
    return min(range(MOST_DELAY_STEPS + 1), key=lambda steps: _cost(traces, response._replace(delay_steps=steps)))


def _settle(traces: Sequence[Trace], best: Response) -> Response:
    """Move the delay with the caps, then with the lag, until neither helps."""
    for _ in range(_MOST_SWEEPS):
        last = best
        best = min((_with_caps(traces, response) for response in _delayed(best, 1)), key=partial(_cost, traces))
        pairs = [response._replace(lag_s=lag_s) for response in _delayed(best, 2) for lag_s in LAGS_S]
        if (best := min(pairs, key=partial(_cost, traces))) == last:
            break
    return best


def _with_caps(traces: Sequence[Trace], response: Response) -> Response:
    by_class = {name: [trace for trace in traces if trace.class_name == name] for name in response.caps}
    return response._replace(caps={name: _fit_cap(own, response) for name, own in by_class.items()})


def _delayed(response: Response, most_steps: int) -> list[Response]:
    delays = range(max(response.delay_steps - most_steps, 0), response.delay_steps + most_steps + 1)
    return [response._replace(delay_steps=delay) for delay in delays]


def _fit_cap(traces: Sequence[Trace], response: Response) -> float:
    def cost(cap: float) -> float:
        return _cost(traces, response._replace(caps={traces[0].class_name: cap}))

    cap = min((_CAP_SHARES * max(trace.hardest_mps2 for trace in traces)).tolist(), key=cost)
    return cap if cost(cap) < _CAP_EVIDENCE * cost(0.0) else 0.0


def _cost(traces: Sequence[Trace], response: Response) -> float:
    squares = np.concatenate([trace.misses(response) for trace in traces]) ** 2
    return float(np.mean(squares / (squares + _MISS_MPS**2)))


def _resample(stretch: list[Tick], velocities: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """At each step: the setpoint last sent, with its age in the last column; the logged position; and the velocity."""
    sent_s = np.array([tick.time_s for tick in stretch])
    setpoints = np.zeros((len(stretch), 10))
    setpoints[:, :2] = [(tick.aim or (math.nan, math.nan))[:2] for tick in stretch]
    moves = [(one.vx, one.vy, one.afx, one.afy) for one in (tick.setpoint for tick in stretch)]
    setpoints[:, [3, 4, 6, 7]] = np.nan_to_num(moves, posinf=0, neginf=0)
    times_s = sent_s[0] + STEP_S * np.arange(round((sent_s[-1] - sent_s[0]) / STEP_S) + 1)
    last = np.searchsorted(sent_s, times_s + STEP_S / 2) - 1
    sent = np.column_stack([setpoints[last], times_s - sent_s[last]])
    measured = np.column_stack([np.interp(times_s, velocities[:, 0], velocities[:, axis]) for axis in (1, 2)])
    return sent, np.array(stretch[0].state.position), measured


@kernel
def _follow(
    worlds: Array, bodies: Array, sent: Array, start: Array, measured: Array, delay: int, misses: Array
) -> None:
    body, velocity = bodies[0], complex(measured[0, 0], measured[0, 1])
    for axis in range(2):
        body.position[axis], body.velocity[axis] = start[axis] + delay * STEP_S * measured[0, axis], measured[0, axis]
    body.lean, body.lean_rate = DRAG_PER_S * velocity, 0j
    settle(body.level, complex(body.position[0], body.position[1]), velocity, body.lean)
    for step in range(len(sent)):
        miss = norm(body.velocity[0] - measured[step, 0], body.velocity[1] - measured[step, 1])
        misses[step] = miss if math.isfinite(miss) else 1e3
        if step >= delay:
            fly_substep(worlds[0], body, sent[step - delay], sent[step - delay, 10])
