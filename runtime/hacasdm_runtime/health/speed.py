"""Timing the network and the whole decision on this computer. Calls are timed one at a time, as Python makes them."""

import re
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.layout import SKILLS, from_brief
from hacasdm_runtime.health.rehearsal import decide, make_deciders, rehearse, take_in
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.model.engine import Engine
from hacasdm_runtime.model.session import Session

ROUNDS = 5


class Decisions(NamedTuple):
    """The time of each decision of a flight."""

    whole_us: np.ndarray
    """Five images and four peers' states and plans in, to the setpoint and its own plan out."""
    step_us: np.ndarray
    """The part of that after the map is updated."""
    inputs: dict[str, np.ndarray]
    """What the first drone's network was given, to 8 bits, by tensor name."""


def measure_speed(bundle: Bundle) -> dict[str, float | None]:
    """The object that `hacasdm bench --json` prints."""
    decisions = time_decisions(bundle)
    rss_mib = resident_mib()  # before ONNX Runtime is loaded, which a drone on numba never does
    name = next(iter(bundle.policies))
    networks = [bundle.policy(name, backend) for backend in ("numba", "onnxruntime")]
    rounds = [[time_network(network, decisions.inputs) for network in networks] for _ in range(ROUNDS)]
    numba_us, onnxruntime_us = np.median(rounds, axis=0).tolist()
    return {
        "numba_us": numba_us,
        "onnxruntime_us": onnxruntime_us,
        "speedup": onnxruntime_us / numba_us,
        "largest_difference": _largest_difference(networks[0], networks[1], decisions.inputs),
        "decision_us": float(np.median(decisions.whole_us)),
        "decision_p99_us": float(np.percentile(decisions.whole_us, 99)),
        "step_us": float(np.median(decisions.step_us)),
        "rss_mib": rss_mib,
    }


def time_decisions(
    bundle: Bundle, backend: str = "numba", rounds: int = ROUNDS, fleet: Fleet | None = None
) -> Decisions:
    """Record a flight, then have each of its five drones decide all of it again, `rounds` times.

    Each decision's time is its median over the rounds, which keeps hard decisions and drops interruptions.
    """
    moments = list(rehearse(bundle, backend, fleet))
    stamps, briefs, skills = [], [], []
    for _ in range(rounds):
        for index, decider in enumerate(make_deciders(bundle, backend, fleet)):
            for moment in moments:
                start = perf_counter_ns()
                take_in(decider, index, moment)
                mapped = perf_counter_ns()
                setpoint = decide(decider, index, moment)
                decider.announce()
                stamps.append((start, mapped, perf_counter_ns()))
                if index == 0:
                    briefs.append(np.frombuffer(decider.brief(), np.int8))
                    skills.append(setpoint.skill)
    starts, mapped_at, ends = np.array(stamps).T.reshape(3, rounds, -1)
    whole_us, step_us = np.median([ends - starts, ends - mapped_at], axis=1) / 1000
    inputs = {"observation": from_brief(np.array(briefs)), "skill": np.eye(SKILLS, dtype=np.float32)[skills]}
    return Decisions(whole_us, step_us, inputs)


def time_network(network: Engine | Session, inputs: dict[str, np.ndarray]) -> float:
    """The median microseconds of `network.run()` over the rows of `inputs`."""
    return float(np.median([_microseconds(_fed(network, inputs, row).run) for row in range(len(inputs["skill"]))]))


def resident_mib() -> float | None:
    """The memory that this process holds now. None except on Linux."""
    return kernel_figure_mib(Path("/proc/self/status"), "VmRSS")


def kernel_figure_mib(path: Path, name: str) -> float | None:
    """A size from one of Linux's /proc tables, or None where there is no such table."""
    found = re.search(rf"^{name}:\s+(\d+) kB", path.read_text(), re.MULTILINE) if path.exists() else None
    return int(found[1]) / 1024 if found else None


def _microseconds(call: Callable[[], None]) -> float:
    start = perf_counter_ns()
    call()
    return (perf_counter_ns() - start) / 1000


def _fed(network: Engine | Session, inputs: dict[str, np.ndarray], row: int) -> Engine | Session:
    for name, rows in inputs.items():
        network.view(name)[:] = rows[row]
    return network


def _largest_difference(first: Engine | Session, second: Engine | Session, inputs: dict[str, np.ndarray]) -> float:
    differences = []
    for row in range(len(inputs["skill"])):
        _fed(first, inputs, row).run()
        _fed(second, inputs, row).run()
        differences += [np.abs(first.view(name) - second.view(name)).max() for name in first.outputs]
    return float(np.max(differences))
