"""`hacasdm eval`."""

from pathlib import Path
from typing import Literal

from hacasdm_sitl.commands.options import FlightOptions


def evaluate(
    bundle: Path | None = None,
    /,
    options: FlightOptions = FlightOptions(),  # noqa: B008 (frozen)
    episodes: int = 200,
    controller: Literal["policy", "planner", "hmapf", "teacher", "formation"] = "policy",
    out: Path | None = None,
) -> None:
    """Score a bundle over many episodes in the batch simulator.

    Args:
        bundle: The model; the shipped one unless given.
        episodes: How many to fly.
        controller: The bundle's policy, the planner or HMAPF's potential field on the onboard map, the teacher (the
            planner on the true obstacles), or plain formation keeping.
        out: A folder for `report.html`, which replays failures first.
    """
    from hacasdm_runtime.console import progress_bar
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_sitl.batch.evaluation import fly_episodes
    from hacasdm_sitl.batch.pilots import make_pilot
    from hacasdm_sitl.batch.simulator import Episode
    from hacasdm_sitl.scoring.metrics import score, summarise
    from hacasdm_sitl.scoring.printing import print_summary

    fleet = options.load_fleet()
    courses = options.courses(fleet, episodes)
    pilot = make_pilot(controller, load_bundle(bundle) if controller == "policy" else None, fleet, options.edge)
    planned = (Episode(course, fleet, seed, options.shield, options.sharing) for seed, course in courses)
    scores, shown = [], []
    room = {True: 8, False: 8}  # in the report, for successes and for failures
    with progress_bar("Flying", episodes) as advance:
        for seed, flight in enumerate(fly_episodes(planned, pilot), options.first_seed):
            scores.append(score(flight))
            if out and room[scores[-1].success]:
                room[scores[-1].success] -= 1
                shown.append((seed, flight))
            advance(1)
    summary = summarise(scores)
    if out:
        from hacasdm_sitl.report.page import write_report

        facts = {"Simulator": "batch (point masses)", "Controller": controller}
        write_report(out / "report.html", [flight for _, flight in shown], summary, facts, [seed for seed, _ in shown])
    print_summary(summary, options.json)
