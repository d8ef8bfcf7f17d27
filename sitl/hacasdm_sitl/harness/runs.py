"""Many episodes: spread over cores, summarised, and written out."""

import multiprocessing
import signal
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.bundle import Bundle, load_bundle
from hacasdm_sitl.harness.episode import Outcome, Watcher, fly_episode
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.parallel import map_ahead
from hacasdm_sitl.report.invocation import Invocation
from hacasdm_sitl.report.page import Report, name_bundle
from hacasdm_sitl.scoring.metrics import summarise

_worker_bundle: Bundle


class Caller(NamedTuple):
    """What the command or the pytest fixture adds to a run."""

    invocation: Invocation | None = None
    facts: Mapping[str, str] = {}
    """For the head of the report."""
    watch: Watcher | None = None
    """It sees every episode, so all are flown in this process."""
    collect: Callable[[Outcome], object] | None = None
    """Takes each outcome, with its logs. Its warnings are then left to the caller."""

    @property
    def first_episode(self) -> int:
        return self.invocation.first_episode if self.invocation else 1


def fly_episodes(
    episodes: Iterable[Episode], settings: Settings, jobs: int = 1, watch: Watcher | None = None
) -> Iterator[Outcome]:
    """Fly each episode, in `jobs` processes unless watched or on the wall clock. `jobs` changes no result."""
    bundle = load_bundle(settings.bundle)
    if jobs == 1 or settings.paced or watch:
        yield from (fly_episode(episode, settings, bundle, watch) for episode in episodes)
        return
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, (settings.bundle,))
    try:
        yield from map_ahead(pool, partial(_fly_in_worker, settings=settings), episodes, 3 * jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def run(
    episodes: Iterable[Episode],
    settings: Settings,
    out: Path | None = None,
    jobs: int = 1,
    advance: Callable[[], object] = lambda: None,
    before: dict[str, Any] | None = None,
    facts: dict[str, str] | None = None,
    caller: Caller = Caller(),  # noqa: B008 (a tuple)
) -> dict[str, Any]:
    """Fly the episodes, and return what `hacasdm sitl --json` prints. `advance` is called after each.

    `out` gets `report.html` and `drone-ID.tlog`; later episodes' logs are `drone-ID.episode-N.tlog`. The report
    shows any further `facts`, and sets the figures beside those of an earlier run, `before`.
    """
    if out:
        out.mkdir(parents=True, exist_ok=True)
    settings = replace(settings, keep_logs=bool(out or caller.collect), keep_maps=bool(out))
    report, scores, failed = Report(caller.invocation, settings.bundle), [], []
    not_struck: Counter[str] = Counter()
    landed, simulated_s, cpu_s = 0, 0.0, 0.0
    for number, outcome in enumerate(fly_episodes(episodes, settings, jobs, caller.watch), caller.first_episode):
        (caller.collect or _warn)(outcome)
        scores.append(outcome.score)
        failed += [] if outcome.passed else [f"episode {number} {outcome}"]
        not_struck.update(map(str, dict.fromkeys(outcome.not_struck)))
        landed, simulated_s, cpu_s = landed + outcome.landed, simulated_s + outcome.simulated_s, cpu_s + outcome.cpu_s
        if out:
            report.add(number, outcome.flight, outcome.score, outcome.warnings)
            for drone, log in outcome.logs.items():
                write_atomic(out / log_name(drone, number), log)
        advance()
    summary = summarise(scores)
    if settings.realtime:  # the decisions were made in other processes
        summary |= {"shield_rate": None, "skill_use": []}
    summary |= {
        "landed": landed / len(scores),
        "passed": 1 - len(failed) / len(scores),
        "failed_episodes": failed,
        **({"faults_not_struck": dict(not_struck)} if settings.faults else {}),
        "aircraft": outcome.aircraft,
        "times_real_time": None if settings.paced else simulated_s / cpu_s,
    }
    if out:
        facts = {**_facts(settings, outcome.aircraft, summary), **caller.facts, **(facts or {})}
        report.write(out / "report.html", _figures(summary), facts, before)
    return summary


def log_name(drone_id: int, episode_number: int) -> str:
    """The name that `run` gives a drone's log."""
    return f"drone-{drone_id}{f'.episode-{episode_number}' * (episode_number > 1)}.tlog"


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in summary.items() if key not in ("failed_episodes", "aircraft")}


def _warn(outcome: Outcome) -> None:
    for text in outcome.warnings:
        warnings.warn(text, stacklevel=1)


def _facts(settings: Settings, aircraft: str, summary: dict[str, Any]) -> dict[str, str]:
    clock = "in real time" if settings.paced else "in lockstep"
    facts = {
        "Aircraft": aircraft,
        "Agents": f"{'`hacasdm fly` processes' if settings.realtime else 'in the harness'}, over MAVLink 2, {clock}",
        "Bundle": name_bundle(settings.bundle, load_bundle(settings.bundle)),
        "Controller": "" if settings.controller == "policy" else settings.controller,
        "True command delay": "" if settings.true_delay_s is None else f"{settings.true_delay_s:g} s",
        "True acceleration": f"{settings.true_accel_mps2:g} m/s²" if settings.true_accel_mps2 else "",
        "Faults": ", ".join(_name_fault(str(fault), summary) for fault in settings.faults),
        "Not applied": "the course's wind and position error" if settings.connect else "",
    }
    return {name: text for name, text in facts.items() if text}


def _name_fault(fault: str, summary: dict[str, Any]) -> str:
    missed, episodes = summary["faults_not_struck"].get(fault, 0), summary["episodes"]
    if missed == episodes:
        return f"{fault} (never struck)"
    return f"{fault} (struck in only {episodes - missed} of {episodes} episodes)" if missed else fault


def _start_worker(bundle: Path | None) -> None:
    global _worker_bundle
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    _worker_bundle = load_bundle(bundle)


def _fly_in_worker(episode: Episode, settings: Settings) -> Outcome:
    return fly_episode(episode, settings, _worker_bundle)
