"""`hacasdm eval`."""

from pathlib import Path
from typing import Literal

from hacasdm_runtime.errors import InputError
from hacasdm_sitl.commands.options import FlightFlags, FlightOptions


def evaluate(
    bundle: Path | None = None,
    /,
    options: FlightFlags = FlightOptions(),  # noqa: B008 (frozen)
    episodes: int = 200,
    controller: Literal["policy", "planner", "hmapf", "teacher", "formation"] = "policy",
    out: Path | None = None,
    jobs: int | None = None,
) -> None:
    """Score a bundle over many episodes in the batch simulator.

    Args:
        bundle: The model; the shipped one unless given.
        episodes: How many to fly.
        controller: The bundle's policy, the planner or HMAPF's potential field on the onboard map, the teacher (the
            planner on the true obstacles), or plain formation keeping.
        out: A folder for `report.html`, which replays failures first.
        jobs: Threads to spread episodes over; one for each core unless given. It changes no result.
    """
    from contextlib import closing

    from hacasdm_runtime.console import progress_bar
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_sitl.batch.evaluation import fly_on_threads
    from hacasdm_sitl.batch.pilots import make_pilot
    from hacasdm_sitl.batch.simulator import Episode
    from hacasdm_sitl.parallel import count_jobs
    from hacasdm_sitl.scoring.flight import Flight
    from hacasdm_sitl.scoring.metrics import score, summarise
    from hacasdm_sitl.scoring.printing import print_summary

    if bundle and controller != "policy":
        raise InputError(f"--controller {controller} flies no bundle, so it cannot go with {bundle}")
    threads, fleet = count_jobs(jobs), options.load_fleet()
    courses = options.courses(fleet, episodes)
    model = load_bundle(bundle) if controller == "policy" else None
    if model:
        model.check_fleet(fleet)
    if out:  # what could stop the report should do so before the flying
        from hacasdm_sitl.report.page import MAX_EPISODES, write_report

        out.mkdir(parents=True, exist_ok=True)
    handling = model.manifest.handling if model else {}
    planned = (
        Episode(course, fleet, seed, options.shield, options.sharing, handling=handling) for seed, course in courses
    )
    flights = fly_on_threads(planned, lambda: make_pilot(controller, model, fleet, options.edge), threads)
    scores = []
    shown: dict[bool, dict[int, Flight]] = {True: {}, False: {}}  # by success, then by seed
    with closing(flights), progress_bar("Flying", episodes) as advance:
        for seed, flight in enumerate(flights, options.first_seed):
            scores.append(score(flight))
            if out and len(alike := shown[scores[-1].success]) < MAX_EPISODES:
                alike[seed] = flight
            advance(1)
    summary = summarise(scores)
    if out:
        replays, facts = shown[False] | shown[True], {"Simulator": "batch (point masses)", "Controller": controller}
        write_report(out / "report.html", list(replays.values()), summary, facts, list(replays))
    print_summary(summary, options.json)
