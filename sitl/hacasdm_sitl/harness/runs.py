"""Many episodes: spread over cores, summarised, and written out."""

import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.bundle import Bundle, load_bundle
from hacasdm_sitl.harness.episode import Outcome, fly_episode
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.parallel import map_ahead
from hacasdm_sitl.report.page import MAX_EPISODES, write_report
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import summarise

_worker_bundle: Bundle


def fly_episodes(episodes: Iterable[Episode], settings: Settings, jobs: int = 1) -> Iterator[Outcome]:
    """Fly each episode, in `jobs` processes unless they keep to the wall clock. `jobs` changes no result."""
    bundle = load_bundle(settings.bundle)
    if jobs == 1 or settings.paced:
        yield from (fly_episode(episode, settings, bundle) for episode in episodes)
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
) -> dict[str, Any]:
    """Fly the episodes, and return what `hacasdm sitl --json` prints. `advance` is called after each.

    `out` gets `report.html` and `drone-ID.tlog`; later episodes' logs are `drone-ID.episode-N.tlog`. The report
    shows any further `facts`, and sets the figures beside those of an earlier run, `before`.
    """
    if out:
        out.mkdir(parents=True, exist_ok=True)
    settings = replace(settings, keep_logs=out is not None)
    scores, failed = [], []
    shown: dict[bool, dict[int, Flight]] = {True: {}, False: {}}
    landed, simulated_s, cpu_s = 0, 0.0, 0.0
    for number, outcome in enumerate(fly_episodes(episodes, settings, jobs), 1):
        for text in outcome.warnings:
            warnings.warn(text, stacklevel=1)
        scores.append(outcome.score)
        failed += [] if outcome.passed else [f"episode {number} {outcome}"]
        landed, simulated_s, cpu_s = landed + outcome.landed, simulated_s + outcome.simulated_s, cpu_s + outcome.cpu_s
        if out:
            if len(shown[outcome.score.success]) < MAX_EPISODES:
                shown[outcome.score.success][number] = outcome.flight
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
        "aircraft": outcome.aircraft,
        "times_real_time": None if settings.paced else simulated_s / cpu_s,
    }
    if out:
        flights, facts = shown[False] | shown[True], _facts(settings, outcome) | (facts or {})
        write_report(out / "report.html", list(flights.values()), _figures(summary), facts, list(flights), before)
    return summary


def log_name(drone_id: int, episode_number: int) -> str:
    """The name that `run` gives a drone's log."""
    return f"drone-{drone_id}{f'.episode-{episode_number}' * (episode_number > 1)}.tlog"


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in summary.items() if key not in ("failed_episodes", "aircraft")}


def _facts(settings: Settings, outcome: Outcome) -> dict[str, str]:
    clock = "in real time" if settings.paced else "in lockstep"
    switched_off = [name for name in ("shield", "sharing", "edge") if not getattr(settings, name)]
    facts = {
        "Aircraft": outcome.aircraft,
        "Agents": f"{'`hacasdm fly` processes' if settings.realtime else 'in the harness'}, over MAVLink 2, {clock}",
        "Bundle": settings.bundle.name if settings.bundle else "the shipped one",
        "True command delay": "" if settings.true_delay_s is None else f"{settings.true_delay_s:g} s",
        "True acceleration": f"{settings.true_accel_mps2:g} m/s²" if settings.true_accel_mps2 else "",
        "Faults": ", ".join(map(str, settings.faults)),
        "Flown without": ", ".join(switched_off),
    }
    return {name: text for name, text in facts.items() if text}


def _start_worker(bundle: Path | None) -> None:
    global _worker_bundle
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    _worker_bundle = load_bundle(bundle)


def _fly_in_worker(episode: Episode, settings: Settings) -> Outcome:
    return fly_episode(episode, settings, _worker_bundle)
