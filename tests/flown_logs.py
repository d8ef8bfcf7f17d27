"""Drones' logs of one SITL episode, flown under known conditions."""

from dataclasses import replace

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_sitl.harness.episode import fly_episode
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.world.courses import make_course

SEED = 11
SLUGGISH = {"true_delay_s": 0.4, "true_accel_mps2": 1.5}


def fly_logs(folder, course="forest", drones=5, bundle=None, conditions=None, **settings):
    """Write `ID.tlog` for each drone, and return the folder. `conditions` changes the course's."""
    fleet = paper_fleet(drones)
    planned = make_course(course, SEED, fleet)
    planned = replace(planned, conditions=replace(planned.conditions, **conditions or {}))
    outcome = fly_episode(Episode(planned, fleet, SEED), Settings(**settings), bundle or load_bundle())
    folder.mkdir(parents=True, exist_ok=True)
    for drone_id, log in outcome.logs.items():
        (folder / f"{drone_id}.tlog").write_bytes(log)
    return folder
