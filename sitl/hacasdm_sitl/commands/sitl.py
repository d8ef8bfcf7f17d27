"""`hacasdm sitl` and `hacasdm demo`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from hacasdm_runtime.errors import InputError
from hacasdm_sitl.commands.options import FlightFlags, FlightOptions

if TYPE_CHECKING:
    from hacasdm_runtime.config.fleet import Fleet
    from hacasdm_sitl.harness.settings import Episode

_FAILURES_SHOWN = 10
_UPDATE_EPISODES = 10


def sitl(
    bundle: Path | None = None,
    /,
    options: FlightFlags = FlightOptions(),  # noqa: B008 (frozen)
    episodes: int | None = None,
    autopilot: Literal["ardupilot", "px4", "mixed"] = "ardupilot",
    stock: bool = False,
    site: Path | None = None,
    fault: Annotated[tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="KIND:DRONE@TIME")] = (),
    realtime: bool = False,
    gui: bool = False,
    gcs: str | None = None,
    connect: str | None = None,
    updates: bool = False,
    true_delay_s: float | None = None,
    true_accel_mps2: float | None = None,
    out: Path | None = None,
    min_success: float = 1.0,
    jobs: int | None = None,
) -> int:
    """Fly the onboard agent over MAVLink, in PyBullet or on running firmware. Exits 1 if the flight fails.

    Args:
        bundle: The model; the shipped one unless given.
        episodes: How many to fly: 1 unless given, or 10 with --updates.
        autopilot: Which to emulate. With `mixed`, the two take turns down the fleet. --connect finds out.
        stock: Leave the autopilots' parameters at their defaults, instead of tuning them to the fleet.
        site: A site folder, whose route, fence and fleet are flown. --trees and --obstacles add trees to it.
        fault: Such as radio:3@8, for drone 3 at 8 s along the route; may be repeated. Kinds: radio, camera, gps-jump,
            gps-loss, battery, pilot, agent-kill, reboot (on the ground) and edge:all.
        realtime: Run each agent as a `hacasdm fly` process, over loopback UDP and on the wall clock.
        gui: Watch in PyBullet's window, in real time.
        gcs: A link for a ground station, such as udpout:127.0.0.1:14550. The flight keeps to real time.
        connect: Running simulators to fly instead of emulated ones, a link for each drone: URL,URL,...
        updates: Fly, upload the logs, tune, publish, switch, and fly the same episodes again. Needs the train extra.
        true_delay_s: How late commands reach the autopilots, in place of the course's 0.1 s. No agent is told.
        true_accel_mps2: The most that the airframes can really accelerate. No parameter shows it.
        out: A folder for `report.html` and each drone's tlog.
        min_success: The share of episodes that must pass for the exit status to be 0.
        jobs: Processes to spread episodes over; one for each core unless given.
    """
    import signal

    from hacasdm_runtime.console import print_table, progress_bar
    from hacasdm_runtime.model.bundle import load_bundle
    from hacasdm_sitl.harness.faults import parse_fault
    from hacasdm_sitl.harness.settings import Settings
    from hacasdm_sitl.parallel import count_jobs
    from hacasdm_sitl.scoring.printing import compare, print_summary

    if not 0 <= min_success <= 1:
        raise InputError(f"--min-success is a share from 0 to 1, not {min_success:g}")
    if gui and options.json:
        raise InputError("PyBullet's window prints to standard output, so --gui cannot go with --json")
    if updates and connect:
        raise InputError("--updates flies the same episodes twice, so it cannot go with --connect")
    if episodes is None:
        episodes = _UPDATE_EPISODES if updates else 1
    jobs = min(count_jobs(jobs), episodes)
    links = () if connect is None else tuple(url.strip() for url in connect.split(","))
    fleet, planned = plan(options, episodes, site, len(links))
    faults = tuple(parse_fault(text, fleet) for texts in fault for text in texts.split(","))
    settings = Settings(
        bundle, autopilot, stock, options.shield, options.sharing, options.edge, faults, realtime, gui, gcs, links,
        true_delay_s, true_accel_mps2,
    )  # fmt: skip
    load_bundle(bundle).check_fleet(fleet)

    from hacasdm_sitl.harness.runs import run  # only now, since PyBullet prints a line as it loads

    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no agent is left running
    try:
        with progress_bar("Flying", episodes * (1 + updates)) as advance:
            if updates:
                from hacasdm_sitl.harness.updates import run_updates

                summary = run_updates(list(planned), settings, out, jobs, advance)
            else:
                summary = run(planned, settings, out, jobs, advance)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    failed = [] if options.json else summary.pop("failed_episodes")
    if updates and not options.json:
        print_table(compare(summary["before"], summary), ("", "Before", "After"))
        print(f"Update: {summary['update']}. The round took {summary['round_s']:.0f} s.")
    else:
        print_summary(summary, options.json)
    for line in [*failed[:_FAILURES_SHOWN], *([f"Report: {out / 'report.html'}"] if out and not options.json else [])]:
        print(line)
    return int(summary["passed"] < min_success - 1e-9)


def demo(out: Path = Path("demo"), seed: int = 0, json: bool = False) -> int:
    """Fly the shipped bundle through the `forest` course in SITL, and write a report with a replay.

    Args:
        out: The folder for `report.html` and each drone's tlog.
        seed: Another seed gives another forest.
        json: Print one JSON object.
    """
    return sitl(options=FlightOptions(seed=seed, json=json), autopilot="mixed", out=out)


def plan(
    options: FlightOptions, episodes: int, site_dir: Path | None = None, connected: int = 0
) -> "tuple[Fleet, Iterator[Episode]]":
    """The fleet and the episodes that the flags ask for. With `connected` autopilots, the fleet is of that size."""
    import warnings
    from dataclasses import replace

    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.config.treemap import load_tree_map
    from hacasdm_sitl.harness.settings import Episode
    from hacasdm_sitl.harness.sites import site_episode

    if site_dir is None:
        if connected and options.drones is None and options.fleet is None:
            options = replace(options, drones=connected)
        fleet = options.load_fleet()
        return fleet, (Episode(course, fleet, seed) for seed, course in options.courses(fleet, episodes))
    if options.fleet or options.drones is not None or options.course != "forest":
        raise InputError("--site brings its own fleet and route, so it cannot go with --fleet, --drones or --course")
    site = load_site(site_dir)
    stems = load_tree_map(options.trees, options.diameter_column, options.diameter_unit) if options.trees else None
    for warning in (*site.warnings, *(stems.warnings if stems else ())):
        warnings.warn(warning, stacklevel=1)
    seeded = FlightOptions("empty", seed=options.seed).courses(site.fleet, episodes)
    trees = stems.trees if stems else None
    return site.fleet, (site_episode(site, seed, trees, options.obstacles or 0) for seed, _ in seeded)
