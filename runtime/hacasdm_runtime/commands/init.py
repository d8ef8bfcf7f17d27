"""`hacasdm init`."""

import shlex
from pathlib import Path

from tyro.conf import Positional

from hacasdm_runtime.errors import InputError


def init(
    folder: Positional[Path],
    keys: Path | None = None,
    mission: Path | None = None,
    fleet: Path | None = None,
    drones: int | None = None,
) -> None:
    """Start a site: a commented fleet.toml and site.toml, and fresh keys. No file is overwritten.

    Args:
        folder: The site folder, which every drone will hold.
        keys: Where the private keys go, outside the site folder. By default FOLDER-keys, beside it.
        mission: A .plan or QGC WPL 110 file to copy in as the route. By default the route is 60 m to the north.
        fleet: A fleet file to start from. By default the paper's drones.
        drones: How many of the paper's drones, from 1 to 20. By default 5.
    """
    from hacasdm_runtime.config.findings import examine_mission
    from hacasdm_runtime.config.fleet import paper_fleet
    from hacasdm_runtime.config.fleet_file import load_fleet
    from hacasdm_runtime.config.site_writer import init_site

    if fleet and drones is not None:
        raise InputError("give --fleet or --drones, not both")
    swarm = load_fleet(fleet) if fleet else paper_fleet(5 if drones is None else drones)
    if mission:
        found = examine_mission(mission, swarm)
        if found.plan is None:
            raise InputError(f"{mission}: holds a fence and no route")
        for warning in found.warnings:
            print(f"warning: {warning}")
    keys_dir = init_site(folder, swarm, keys, mission)
    quoted = shlex.quote(str(folder))
    print(f"Wrote the site to {folder}. Every drone gets a copy; it holds the swarm's secret.")
    print(f"Wrote the private keys to {keys_dir}. They stay on the ground.")
    print(f"Next: edit its site.toml and fleet.toml, then\n  hacasdm check {quoted}\n  hacasdm sitl --site {quoted}")
