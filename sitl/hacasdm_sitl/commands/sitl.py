"""`hacasdm sitl` and `hacasdm demo`."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hacasdm_runtime.files import sole_writer
from hacasdm_sitl.commands.options import FlightFlags, FlightOptions
from hacasdm_sitl.commands.sitl_options import SitlFlags, SitlOptions

if TYPE_CHECKING:
    from hacasdm_runtime.config.fleet import Fleet
    from hacasdm_sitl.harness.episode import Outcome, Watcher
    from hacasdm_sitl.harness.settings import Episode

_FAILURES_SHOWN = 10


def sitl(
    bundle: Path | None = None,
    /,
    options: FlightFlags = FlightOptions(),  # noqa: B008 (frozen)
    harness: SitlFlags = SitlOptions(),  # noqa: B008 (frozen)
) -> int:
    """Fly the onboard agent over MAVLink, in PyBullet or on running firmware. Exits 1 if the flight fails.

    Args:
        bundle: The model; the shipped one unless given.
    """
    import signal

    from hacasdm_runtime.console import progress_bar
    from hacasdm_sitl.scoring.metrics import enough_passed

    flights = prepare(bundle, options, harness)
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no agent is left running
    try:
        with progress_bar("Flying", harness.episode_count * (1 + harness.updates)) as advance:
            summary = flights(advance)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    print_run(summary, options.json, harness.out)
    return int(not enough_passed(summary["passed"], harness.min_success))


def demo(out: Path = Path("demo"), seed: int = 0, json: bool = False) -> int:
    """Fly the shipped bundle through the `branches` course in SITL, and write a report with a replay.

    Args:
        out: The folder for `report.html` and each drone's tlog.
        seed: Another seed gives another forest.
        json: Print one JSON object.
    """
    return sitl(None, FlightOptions(course="branches", seed=seed, json=json), SitlOptions(autopilot="mixed", out=out))


def prepare(
    bundle: Path | None,
    options: FlightOptions,
    harness: SitlOptions,
    watch: "Watcher | None" = None,
    collect: "Callable[[Outcome], object] | None" = None,
) -> Callable[[Callable[..., object]], dict[str, Any]]:
    """Check the flags, and return the run: it takes a progress callback, and returns what `--json` prints.

    `watch` and `collect` are as in `harness.runs.Caller`.
    """
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_sitl.commands.flags import invocation_of
    from hacasdm_sitl.parallel import count_jobs

    harness.check(options)
    jobs, model = min(count_jobs(harness.jobs), harness.episode_count), load_bundle(bundle)
    fleet, episodes = options.plan(harness.episode_count, model, len(harness.links))
    settings = harness.settings(bundle, options, fleet)
    model.check_fleet(fleet)

    from hacasdm_sitl.harness.runs import Caller, run  # only now, since PyBullet prints a line as it loads

    invocation = invocation_of("sitl", options, harness, min_success=harness.min_success)
    caller = Caller(invocation, options.facts(), watch, collect)

    def flights(advance: Callable[..., object]) -> dict[str, Any]:
        with sole_writer(harness.out) if harness.out else nullcontext():  # or a report could get another run's logs
            if not harness.updates:
                return run(episodes, settings, harness.out, jobs, advance, caller=caller)
            from hacasdm_sitl.harness.updates import run_updates

            return run_updates(list(episodes), settings, harness.out, jobs, advance, caller=caller)

    return flights


def print_run(summary: dict[str, Any], json: bool, out: Path | None) -> None:
    """Print a run's figures, its first failures, and where its report is."""
    from hacasdm_runtime.console import print_json, print_table
    from hacasdm_sitl.scoring.printing import compare, print_summary

    if json:
        print_json(summary)
        return
    failed = summary["failed_episodes"]
    if "before" in summary:
        print_table(compare(summary["before"], summary), ("", "Before", "After"))
        print(f"Update: {summary['update']}. The round took {summary['round_s']:.0f} s.")
    else:
        print_summary({key: value for key, value in summary.items() if key != "failed_episodes"})
    for line in failed[:_FAILURES_SHOWN]:
        print(line)
    if more := len(failed[_FAILURES_SHOWN:]):
        print(f"{more} more failed. The report and --json list them all.")
    if out:
        print(f"Report: {out / 'report.html'}")


def plan(
    options: FlightOptions, episodes: int, site_dir: Path | None = None, connected: int = 0
) -> "tuple[Fleet, Iterator[Episode]]":
    """The fleet and the episodes that the flags ask for. With `connected` autopilots, the fleet is of that size."""
    return replace(options, site=site_dir or options.site).plan(episodes, connected=connected)
