"""What a running edge knows, and what the live page is told of it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

import msgspec

from hacasdm_runtime.edge.addresses import tablet_directions
from hacasdm_runtime.edge.attention import judge_heard, judge_silent
from hacasdm_runtime.edge.history import DroneHistory, History
from hacasdm_runtime.edge.logbook import Logbook
from hacasdm_runtime.edge.station import Station
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.link.packets import Phase, Status
from hacasdm_runtime.model.bundle import Bundle, load_bundle
from hacasdm_runtime.operator.display import display_status
from hacasdm_runtime.updates.signing import check_signature
from hacasdm_runtime.updates.stored import read_stored

SAVE_S = 2.0
"""How much of the history an edge that is killed can lose."""

log = logging.getLogger(__name__)


class EdgeState:
    """The station, the history, the store and the logbook. Safe across threads.

    `installed` is the bundle of the drones that hold no release. `now_s` is a monotonic clock, and `unix_s` its date.
    """

    def __init__(self, store: Store, installed: Bundle, log_limit_bytes: int, now_s: float, unix_s: float) -> None:
        self.site, self.store = store.site, store
        store.assignment()  # so that a damaged store, or another site's, is refused at the start
        self.logbook = Logbook(store.logs, log_limit_bytes)
        self.notes: dict[int, str] = {}  # what each drone last said of its update, by id
        self._station, self._history = Station(self.site, now_s, on_status=self._remember), self._load_history()
        self._lock = threading.Lock()  # over those two
        self._epoch_s = max(unix_s, self._history.latest_s()) - now_s  # a computer may start without its date
        self._saved_s, self._unsaved, self._cannot_save, self._watched = -inf, False, False, False
        self._classes = {drone.id: drone.vehicle_class for drone in self.site.fleet.drones}
        self._tried = {installed.digest[:16]}  # digests, as statuses give them
        with _warning_only():
            self._station.add_bundle(installed)

    def receive(self, data: bytes, now_s: float) -> bytes:
        """Bytes from the swarm's link. Returns what to send straight back."""
        with self._lock:
            return self._station.receive(data, now_s)

    def tick(self, now_s: float) -> bytes:
        """The skills to send now and, once there is a drone or a viewer, the query that preflight sends."""
        with self._lock:
            station = self._station
            return station.tick(now_s) + (station.query(now_s) if self._watched or station.statuses else b"")

    def refresh(self, now_s: float) -> None:
        """Take up the allocator of each published bundle that a drone has begun to hold, and save the history."""
        with self._lock:
            held = {status.bundle_digest.hex() for status in self._station.statuses.values()}
        for digest in held - self._tried:
            if path := self.store.find(digest):
                self._tried.add(digest)
                with _warning_only():
                    check_signature(bundle := load_bundle(path), self.site.keys.release)
                    self._station.add_bundle(bundle)
        if now_s - self._saved_s >= SAVE_S:
            self._saved_s = now_s
            self.save_history()

    def save_history(self) -> None:
        """Write the history to the store, if it has changed. A full disk costs that, and nothing else."""
        with self._lock:
            if not self._unsaved:
                return
            content, self._unsaved = msgspec.json.encode(self._history), False
        try:
            write_atomic(self.store.history, content)
            self._cannot_save = False
        except OSError as error:
            if not self._cannot_save:
                log.warning("%s: %s; a restart will lose the drones' last places", self.store.history, error.strerror)
            self._cannot_save = True

    def layout(self) -> dict[str, Any]:
        """The route and the fence, as [north, east] in metres, and how another device opens the page."""
        site = self.site
        return {"route": site.route.waypoints[:, :2], "fence": site.fence, "directions": tablet_directions(site)}

    def swarm(self, now_s: float, since_s: float = 0.0) -> dict[str, Any]:
        """How each drone is, what preflight finds, and what the store holds. Tracks begin after `since_s`."""
        assignment, sizes = self.store.assignment(), self.logbook.sizes.copy()
        with self._lock:
            self._watched, self._station.assignment = True, assignment
            findings, heard = self._station.preflight(now_s), self._station.heard(now_s)
            placed = [drone for drone, status in heard.items() if status.position]
            moment_s = self._history.common_moment(placed, self._epoch_s + now_s)
            drones = [
                self._describe(drone, found, heard, now_s) for drone, found in self._station.mismatches(now_s).items()
            ]
            for row in drones:
                if past := self._history.drones.get(row["id"]):
                    row |= self._locate(past, row["id"] in placed, since_s, moment_s, now_s)
        return {
            "drones": drones,
            "moment_s": moment_s,
            "preflight": {
                "ok": not any(finding.blocking for finding in findings),
                "findings": [finding.as_dict() for finding in findings],
                "lines": [finding.as_line() for finding in findings],
            },
            "assignment": assignment,
            "logs": {"files": len(sizes), "bytes": sum(sizes.values())},
        }

    def _describe(self, drone: int, mismatches: list[str], heard: dict[int, Status], now_s: float) -> dict[str, Any]:
        station, past, update = self._station, self._history.drones.get(drone), self.notes.get(drone, "")
        assignment = station.assignment
        release = assignment.release_for(drone) if assignment else None
        if drone in heard:
            health = judge_heard(heard[drone], mismatches, station.own_findings(drone), update)
        else:
            all_down = all(status.phase == Phase.LANDED for status in heard.values())
            health = judge_silent(past.status if past else None, mismatches, all_down)
        row = {
            "id": drone,
            "class": self._classes.get(drone, ""),
            "assigned_version": release.model_version if release else None,
            "canary": assignment is not None and drone in assignment.canary_ids,
            "update": update,
            "heard": drone in heard,
            "health": [line._asdict() for line in health],
        }
        if past is None:
            return row
        status = past.status
        return row | {
            **display_status(status),
            "silent_s": round(self._epoch_s + now_s - past.status_s, 1),
            "skill": station.skill_of(drone, now_s),
            "same_site": (status.site_digest, status.fleet_digest) == (self.site.digest, self.site.fleet_digest),
            "as_assigned": assignment is None or assignment.allows(drone, status.bundle_digest.hex()),
        }

    def _locate(self, past: DroneHistory, live: bool, since_s: float, moment_s: float, now_s: float) -> dict[str, Any]:
        """For the map: where a drone was at the moment drawn, or else where it was last known to be."""
        row = {
            "flight_start_s": past.flight_start_s,
            "track": [(north, east) for time_s, north, east in past.track if since_s < time_s <= moment_s],
        }
        if not past.fixes:
            return row
        time_s = moment_s if live else past.fixes[-1][0]
        position = past.position_at(time_s)
        place = {"position": position, "live": live, "age_s": round(self._epoch_s + now_s - time_s, 1)}
        if not live:  # someone may have to go and find it
            with suppress(ValueError):  # an estimate gone wild is nowhere on Earth
                place["latitude_deg"], place["longitude_deg"], _ = self.site.frame.to_global(*position)
        return row | {"place": place}

    def _remember(self, drone: int, status: Status, sent_s: float) -> None:
        self._history.add(drone, status, self._epoch_s + sent_s)
        self._unsaved = True

    def _load_history(self) -> History:
        """The last run's, unless the site's origin has moved since."""
        frame, path = self.site.frame, self.store.history
        fresh = History((frame.latitude_deg, frame.longitude_deg, frame.altitude_m))
        try:
            saved = read_stored(path.read_bytes(), History, path) if path.exists() else fresh
        except InputError as error:
            log.warning("%s. The drones' last places are forgotten", error)
            return fresh
        return saved if saved.origin == fresh.origin else fresh


@contextmanager
def _warning_only() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("%s. Drones that hold it get no skills from the edge", error)
