"""Run the ground server, publish or roll back the fleet's model, and fetch flight logs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from hacasdm_runtime.console import print_json
from hacasdm_runtime.edge import DEFAULT_LOG_LIMIT_MIB
from hacasdm_runtime.errors import InputError

if TYPE_CHECKING:
    from hacasdm_runtime.edge.store import Store
    from hacasdm_runtime.updates.assignment import Assignment


@dataclass(frozen=True)
class Folders:
    """Where things are."""

    site: Path
    """The site folder."""
    store: Path | None = None
    """The folder of published bundles and flight logs. By default SITE-edge, beside the site."""
    keys: Path | None = None
    """The folder of the private keys. By default SITE-keys, beside the site."""

    @property
    def keys_dir(self) -> Path:
        from hacasdm_runtime.config.keys import default_keys_dir

        return self.keys or default_keys_dir(self.site)

    def open_store(self) -> "Store":
        from hacasdm_runtime.config.site_file import load_site
        from hacasdm_runtime.edge.store import Store, default_store_dir

        return Store(self.store or default_store_dir(self.site), load_site(self.site))


def serve(
    bundle: Path | None = None,
    /,
    *,
    folders: Folders,
    radio: str | None = None,
    baud: int = 921600,
    log_limit_mib: int = DEFAULT_LOG_LIMIT_MIB,
) -> None:
    """Allocate skills, hand out published bundles, take in flight logs and show the live page, until stopped.

    Args:
        bundle: The model that the drones were installed with. Without it, the one that ships with hacasdm.
        radio: Send all swarm traffic to this one link, instead of to the addresses in site.toml.
        baud: The speed of a serial radio.
        log_limit_mib: Past this size it takes no more logs, and the drones keep them.
    """
    import logging

    from hacasdm_runtime.agent.onboard import stop_on_signals
    from hacasdm_runtime.edge.addresses import tablet_directions
    from hacasdm_runtime.edge.server import EdgeServer
    from hacasdm_runtime.model.bundle import load_bundle

    if log_limit_mib < 1:
        raise InputError(f"--log-limit-mib must be 1 or more, not {log_limit_mib}")
    logging.basicConfig(format="edge: %(message)s")
    store, installed = folders.open_store(), load_bundle(bundle)
    if bundle:
        installed.check_fleet(store.site.fleet)
    server = EdgeServer(store, installed, folders.keys_dir, radio, baud, log_limit_mib)
    host, port = store.site.link.edge
    with stop_on_signals() as stop:
        greeting = f"Serving {host}:{port} from {store.folder}\nThe live page: {server.page_url}"
        server.serve(stop, lambda: print(greeting, tablet_directions(store.site), sep="\n", flush=True))


def publish(
    bundle: Path,
    /,
    *,
    folders: Folders,
    canary: Annotated[tuple[int, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="ID")] = (),
    installed: Path | None = None,
    json: bool = False,
) -> None:
    """Check and sign a bundle, and order the drones to hold it. They switch on the ground.

    Args:
        bundle: The model. Its version must be above all that were published before.
        canary: Only this drone takes it; may be repeated. Publish it again without this flag for the rest.
        installed: The model that the drones were installed with, if not the one that ships with hacasdm.
        json: Print one JSON object.
    """
    from hacasdm_runtime.config.keys import load_private_key
    from hacasdm_runtime.model.bundle import load_bundle

    store, key = folders.open_store(), load_private_key(folders.keys_dir, "release")
    _report(store, store.publish(load_bundle(bundle), key, canary, load_bundle(installed)), json)


def rollback(folders: Folders, json: bool = False) -> None:
    """Order the canaries back to the fleet's bundle, or without any, the fleet to the one that it had before.

    Args:
        json: Print one JSON object.
    """
    from hacasdm_runtime.config.keys import load_private_key

    store = folders.open_store()
    _report(store, store.rollback(load_private_key(folders.keys_dir, "release")), json)


def logs(*, site: Path, out: Path, json: bool = False) -> None:
    """Copy the flight logs from a running edge to this computer. Only what is new is fetched.

    Args:
        site: The site folder.
        out: The folder to put them in.
        json: Print one JSON object.
    """
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.updates.logs import fetch_logs

    paths = fetch_logs(load_site(site), out)
    if json:
        print_json({"logs": paths})
    else:
        print(f"{out} has the edge's {len(paths)} log{'s' * (len(paths) != 1)}.")


edge = {command.__name__: command for command in (serve, publish, rollback, logs)}


def _report(store: "Store", assignment: "Assignment", json: bool) -> None:
    releases = {drone.id: assignment.release_for(drone.id) for drone in store.site.fleet.drones}
    if json:
        drones = [
            {"id": drone, "model_version": release and release.model_version, "digest": release and release.digest}
            for drone, release in releases.items()
        ]
        print_json({"serial": assignment.serial, "store": store.folder, "drones": drones})
        return
    for release in dict.fromkeys(releases.values()):
        ids = ", ".join(str(drone) for drone, held in releases.items() if held == release)
        print(f"drone {ids}: to hold {release or 'the installed bundle'}")
    print("Each fetches it from `hacasdm edge serve`. `hacasdm swarm preflight` passes once all have switched.")
