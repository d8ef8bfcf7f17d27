"""One round of the fleet's learning loop: fly, upload, tune, publish, switch, and fly again.

The edge server, the store and each drone's updater are the real ones, on loopback and with throw-away keys.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from hacasdm_runtime.agent.core import Agent
from hacasdm_runtime.agent.recording import read_header
from hacasdm_runtime.config.keys import generate_keys
from hacasdm_runtime.config.site import Site, loopback_link, make_site
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.edge.server import EdgeServer
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.tlog import TlogReader
from hacasdm_runtime.model.bundle import DEFAULT_BUNDLE, Bundle, load_bundle, save_bundle
from hacasdm_runtime.updates.assignment import name_model
from hacasdm_runtime.updates.client import PLAIN_HOST
from hacasdm_runtime.updates.shelf import Shelf
from hacasdm_runtime.updates.stored import read_json
from hacasdm_runtime.updates.updater import Updater
from hacasdm_sitl.harness.runs import Caller, log_name, run
from hacasdm_sitl.harness.settings import Episode, Settings


def run_updates(
    episodes: Sequence[Episode],
    settings: Settings,
    out: Path | None = None,
    jobs: int = 1,
    advance: Callable[..., object] = lambda *_: None,
    tune_flags: Sequence[str] = (),
    caller: Caller = Caller(),  # noqa: B008 (a tuple)
) -> dict[str, Any]:
    """Fly the episodes before and after an update, and return what `hacasdm sitl --updates --json` prints.

    `out` gets the second flights as `run` writes them, with the first in `before/` and the new bundle as `tuned.zip`.
    `advance(amount, note)` counts episodes. If tuning finds nothing better, the second flights keep the old bundle.
    `tune_flags` are passed on to `hacasdm tune`. The `caller` collects only the second flights.
    """
    started_s, installed = time.monotonic(), load_bundle(settings.bundle)
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hacasdm-")))
        out = out or work / "out"
        keys, private_keys = generate_keys()
        first = episodes[0]
        link = loopback_link(first.fleet)._replace(edge=(PLAIN_HOST, _free_port()))
        route, fence = first.course.route, first.course.fence
        site = make_site(first.fleet, route, fence, keys, frame=first.frame, safety=first.thresholds(), link=link)
        save_site(site, work / "site")
        store = Store(work / "edge", site)
        stack.enter_context(EdgeServer(store, installed).running())  # each episode has its own station for skills
        drones = [stack.enter_context(closing(_Drone(work, site, drone.id, installed))) for drone in site.fleet.drones]

        numbers, onlooker = (
            range(caller.first_episode, caller.first_episode + len(episodes)),
            caller._replace(collect=None),
        )
        before = run(episodes, settings, out / "before", jobs, lambda: advance(1, "before"), caller=onlooker)
        for drone in drones:
            drone.upload(out / "before", numbers)
        advance(0, "tuning")
        tuning = _tune(settings.bundle or DEFAULT_BUNDLE, store.logs, work / "site", work / "tuned.zip", *tune_flags)
        tuning.pop("bundle", None)  # a temporary file
        change = f"none: tuning found nothing better than {_name(installed)}"
        if (work / "tuned.zip").exists():
            store.publish(load_bundle(work / "tuned.zip"), private_keys.release, installed=installed)
            (tuned,) = {bundle.digest: bundle for bundle in map(_Drone.update, drones)}.values()
            save_bundle(tuned, out / "tuned.zip")
            settings = replace(settings, bundle=out / "tuned.zip")
            change = f"from {_name(installed)} to {_name(tuned)}, tuned on the first flights' logs"

        after = run(episodes, settings, out, jobs, lambda: advance(1, "after"), before, {"Update": change}, caller)
        for drone in drones:
            drone.upload(out, numbers)
        logged = [{"id": drone.id, "digest": drone.last_logged_digest(store.logs)} for drone in drones]
    round_s = time.monotonic() - started_s
    return after | {"update": change, "round_s": round_s, "before": before, "tuning": tuning, "logged_bundles": logged}


class _Drone:
    """A companion's disk and updater, on the ground between flights."""

    def __init__(self, work: Path, site: Site, drone_id: int, installed: Bundle) -> None:
        self.id, self._logs, self._flights = drone_id, work / f"drone{drone_id}" / "logs", 0
        self._logs.mkdir(parents=True)
        self._updater = Updater(Shelf(self._logs.with_name("models"), site, drone_id, installed), self._logs)
        self._updater.quiet = True

    def upload(self, flown: Path, episodes: range) -> None:
        """Put the logs of a run where `hacasdm fly` would have, and send them to the edge."""
        for number in episodes:
            self._flights += 1
            shutil.copy(flown / log_name(self.id, number), self._logs / f"drone{self.id}-{self._flights:05}.tlog")
        self._updater.uploader.upload()

    def update(self) -> Bundle:
        """Fetch, check and switch to what is assigned, start an agent on it, and return it."""
        updater, shelf = self._updater, self._updater.shelf
        updater.round()
        if updater.ready and updater.switch():
            shelf.start(lambda bundle: Agent(shelf.site, self.id, bundle, 0.0))
            shelf.confirm()
        if trouble := updater.barred or updater.trouble:
            raise InputError(f"drone {self.id} was not updated: {trouble}")
        return shelf.bundle

    def last_logged_digest(self, edge_logs: Path) -> str | None:
        """Of the bundle that its last flight's log, as the edge has it, was flown with."""
        (path,) = edge_logs.glob(f"drone{self.id}-{self._flights:05}-*.tlog")
        header = read_header(record.frame for record in TlogReader(path.read_bytes()))
        return header.bundle_digest if header else None

    def close(self) -> None:
        self._updater.close()


def _tune(bundle: Path, logs: Path, site_dir: Path, out: Path, *flags: str) -> dict[str, Any]:
    """Run `hacasdm tune`, which writes `out` only if that is better, and return what it reports."""
    arguments = ["tune", bundle.resolve(), logs, "--out", out, "--site", site_dir, "--json", *flags]
    done = subprocess.run([sys.executable, "-m", "hacasdm_runtime", *map(str, arguments)], capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("hacasdm: ")
        raise InputError(f"`hacasdm tune` ended with {done.returncode}: {last_line}")
    return read_json(done.stdout, dict[str, Any], "the output of `hacasdm tune`")


def _name(bundle: Bundle) -> str:
    return name_model(bundle.manifest.model_version, bundle.digest)


def _free_port() -> int:
    with socket.create_server((PLAIN_HOST, 0)) as probe:
        return probe.getsockname()[1]
