"""`hacasdm eval`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from hacasdm_runtime.errors import InputError
from hacasdm_sitl.commands.options import FlightFlags, FlightOptions


@dataclass(frozen=True)
class EvalOptions:
    """How to fly it."""

    episodes: int = 200
    """How many to fly."""
    controller: Literal["policy", "planner", "hmapf", "teacher", "formation", "hostile"] = "policy"
    """The bundle's policy, the planner or HMAPF's potential field on the onboard map, the teacher (the planner on the
    true obstacles), the nominal velocity alone, or actions that try to crash."""
    out: Path | None = None
    """A folder for `report.html`, which lists every failure and replays the first."""
    jobs: int | None = None
    """Threads to spread episodes over; one for each core unless given. It changes no result."""


def evaluate(
    bundle: Path | None = None,
    /,
    options: FlightFlags = FlightOptions(),  # noqa: B008 (frozen)
    batch: Annotated[EvalOptions, tyro.conf.arg(name="eval")] = EvalOptions(),
) -> None:
    """Score a bundle over many episodes in the batch simulator.

    Args:
        bundle: The model; the shipped one unless given.
    """
    from contextlib import closing, nullcontext

    from hacasdm_runtime.console import progress_bar
    from hacasdm_runtime.files import sole_writer
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_sitl.batch.evaluation import fly_on_threads
    from hacasdm_sitl.batch.pilots import make_pilot
    from hacasdm_sitl.batch.simulator import Episode
    from hacasdm_sitl.commands.flags import invocation_of
    from hacasdm_sitl.parallel import count_jobs
    from hacasdm_sitl.scoring.metrics import score, summarise
    from hacasdm_sitl.scoring.printing import print_summary

    if bundle and batch.controller != "policy":
        raise InputError(f"--controller {batch.controller} flies no bundle, so it cannot go with {bundle}")
    threads, model = count_jobs(batch.jobs), load_bundle(bundle) if batch.controller == "policy" else None
    fleet, episodes = options.plan(batch.episodes, model)
    if model:
        model.check_fleet(fleet)
    if batch.out:  # what could stop the report should do so before the flying
        from hacasdm_sitl.report.page import Report, name_bundle

        report = Report(invocation_of("eval", options, batch), bundle)
    handling = model.manifest.handling if model else {}
    planned = (
        Episode(episode.course, fleet, episode.seed, options.shield, options.sharing, handling=handling)
        for episode in episodes
    )
    flights = fly_on_threads(
        planned, lambda: make_pilot(batch.controller, model, fleet, options.edge), threads, bool(batch.out)
    )
    scores = []
    with sole_writer(batch.out) if batch.out else nullcontext():
        with closing(flights), progress_bar("Flying", batch.episodes) as advance:
            for number, flight in enumerate(flights, options.first_episode):
                scores.append(score(flight))
                if batch.out:
                    report.add(number, flight, scores[-1])
                advance(1)
        summary = summarise(scores)
        if batch.out:
            facts = {"Simulator": "batch (point masses)", "Controller": batch.controller}
            facts |= {"Bundle": name_bundle(bundle, model)} if model else {}
            report.write(batch.out / "report.html", summary, facts | options.facts())
    print_summary(summary, options.json)
