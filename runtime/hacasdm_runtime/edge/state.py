"""What a running edge knows, and what the live page is told of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hacasdm_runtime.config.fleet import Drone
from hacasdm_runtime.edge.logbook import Logbook
from hacasdm_runtime.edge.station import Station
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import Bundle, load_bundle
from hacasdm_runtime.operator.core import SILENCE_S
from hacasdm_runtime.updates.assignment import Assignment
from hacasdm_runtime.updates.signing import check_signature

log = logging.getLogger(__name__)


class EdgeState:
    """The station, the store and the logbook. `installed` is the bundle of the drones that hold no release."""

    def __init__(self, store: Store, installed: Bundle, log_limit_bytes: int, now_s: float) -> None:
        self.site, self.store = store.site, store
        store.assignment()  # so that a damaged store, or another site's, is refused at the start
        self.station = Station(self.site, now_s)
        self.logbook = Logbook(store.logs, log_limit_bytes)
        self.notes: dict[int, str] = {}  # what each drone last said of its update, by id
        self._tried = {installed.digest[:16]}  # digests, as statuses give them
        with _warning_only():
            self.station.add_bundle(installed)

    def refresh(self) -> None:
        """Take up the allocator of each published bundle that a drone has begun to hold."""
        held = {report.status.bundle_digest.hex() for report in self.station.reports.copy().values()}
        for digest in held - self._tried:
            if path := self.store.find(digest):
                self._tried.add(digest)
                with _warning_only():
                    check_signature(bundle := load_bundle(path), self.site.keys.release)
                    self.station.add_bundle(bundle)

    def layout(self) -> dict[str, Any]:
        """The route and the fence, as [north, east] in metres."""
        return {"route": self.site.route.waypoints[:, :2], "fence": self.site.fence}

    def swarm(self, now_s: float) -> dict[str, Any]:
        """How each drone is, and what the store holds."""
        assignment, sizes = self.store.assignment(), self.logbook.sizes.copy()
        return {
            "drones": [self._describe(drone, assignment, now_s) for drone in self.site.fleet.drones],
            "assignment": assignment,
            "logs": {"files": len(sizes), "bytes": sum(sizes.values())},
        }

    def _describe(self, drone: Drone, assignment: Assignment | None, now_s: float) -> dict[str, Any]:
        report = self.station.reports.get(drone.id)
        release = assignment.release_for(drone.id) if assignment else None
        row = {
            "id": drone.id,
            "class": drone.vehicle_class,
            "assigned_version": release.model_version if release else None,
            "canary": assignment is not None and drone.id in assignment.canary_ids,
            "update": self.notes.get(drone.id, ""),
            "heard": report is not None and now_s - report.heard_s < SILENCE_S,
        }
        if report is None:
            return row
        status = report.status
        return row | {
            **status.as_dict(),
            "silent_s": round(now_s - report.heard_s, 1),
            "skill": self.station.skill_of(drone.id, now_s),
            "same_site": (status.site_digest, status.fleet_digest) == (self.site.digest, self.site.fleet_digest),
            "as_assigned": assignment is None or assignment.allows(drone.id, status.bundle_digest.hex()),
        }


@contextmanager
def _warning_only() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("%s. Drones that hold it get no skills from the edge", error)
