"""`hacasdm replay`."""

from pathlib import Path

from hacasdm_runtime.console import print_json, print_table


def replay(log: Path, /, *, bundle: Path | None = None, id: int | None = None, json: bool = False) -> int:
    """Run a recorded .tlog through the agent, and report what happened.

    A drone's own log is flown again, and each setpoint compared with the logged one. Exits 1 if any differs.

    Args:
        log: A telemetry log, from a drone or from a ground station.
        bundle: The model to fly a drone's own log on. Without it, the one that ships with hacasdm.
        id: Which vehicle, where a ground station's log holds several. By default the first.
        json: Print one JSON object.
    """
    from dataclasses import asdict

    from hacasdm_runtime.agent.replay import TOLERANCE, replay_log

    result = replay_log(log, bundle, id)
    facts = asdict(result)
    if json:
        print_json(facts | {"events": [event._asdict() for event in result.events]})
    else:
        for time_s, text in result.events:
            print(f"{time_s:8.1f} s  {text}")
        print()
        print_table((name, value) for name, value in facts.items() if name != "events" and value is not None)
        if result.same_bundle is False:
            print("Another bundle flew this log. To reproduce its setpoints, give that one with --bundle.")
    return int((result.largest_difference or 0.0) > TOLERANCE)
