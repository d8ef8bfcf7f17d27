"""A drone's errands to the edge: fetch and check the bundle that it is assigned, and hand over its logs."""

import logging
import os
import threading
import time
from pathlib import Path

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.updates.assignment import Assignment, Release
from hacasdm_runtime.updates.client import PIECE_BYTES, EdgeClient, EdgeError
from hacasdm_runtime.updates.logs import Uploader
from hacasdm_runtime.updates.shelf import Shelf

POLL_S = 2.0
FLYING_BYTES_PER_S = 32 << 10
"""The pace of a download while this drone is armed or a peer flies, so that the swarm's own packets have the radio."""
DOWNLOADS = 3
"""How often a file that arrives altered is fetched, before the assignment is given up."""

_FLYING_PIECE_BYTES = 4 << 10
_UPLOAD_S = 5.0  # then it looks for a new assignment

log = logging.getLogger(__name__)


class Updater:
    """`run` belongs on a thread of its own. The control loop only sets `quiet`, and reads `barred` and `ready`."""

    def __init__(self, shelf: Shelf, logs: Path, backend: str = "numba") -> None:
        self.shelf = shelf
        self.quiet = False  # the drone is disarmed and no peer flies. Only then are bundles checked and logs sent
        self.trouble = ""  # of the last round
        self._backend = backend
        self._client = EdgeClient(shelf.site, "drone")
        self.uploader = Uploader(logs, shelf.drone_id, self._client)
        self._checked: Assignment | None = None  # the one whose bundle is ready
        self._bad_downloads: tuple[Assignment | None, int] = None, 0
        self._stop = threading.Event()

    @property
    def barred(self) -> str:
        """Why the drone must not start, if it runs another bundle than it is assigned."""
        shelf = self.shelf
        if shelf.up_to_date:
            return ""
        state = "switches once all are down and disarmed" if self.ready else self.trouble or "is fetching it"
        return shelf.refusal or f"is assigned {shelf.name(shelf.wanted)}: {state}"

    @property
    def ready(self) -> bool:
        """Whether the assigned bundle has passed its checks, and waits for `switch`."""
        shelf = self.shelf
        return not (shelf.up_to_date or shelf.refusal) and self._checked is shelf.assignment

    def switch(self) -> bool:
        """Make the checked bundle the one that the shelf starts next, and say whether that worked."""
        assignment, self._checked = self._checked, None
        try:
            if assignment:
                self.shelf.switch(assignment.release_for(self.shelf.drone_id))
        except OSError as error:
            self._report(f"{self.shelf.folder}: {error.strerror}")
            return False
        return assignment is not None

    def run(self) -> None:
        """Do a round every two seconds, until `stop`."""
        while not self._stop.is_set():
            try:
                self.round()
            except Exception:  # no fault here may end the updates that could mend it
                log.exception("the update failed")
            self._stop.wait(POLL_S)
        self.close()

    def close(self) -> None:
        """Hang up on the edge."""
        self._client.close()

    def stop(self) -> None:
        """Let `run` return. It need not be waited for, since every step may be cut."""
        self._stop.set()

    def round(self) -> None:
        """Check in, fetch what is assigned, and upload logs. What goes wrong is left in `trouble`."""
        trouble = ""
        for errand in (self._update, self._upload):
            try:
                errand()
            except (EdgeError, InputError) as error:
                trouble = trouble or str(error)
            except OSError as error:
                trouble = trouble or f"{error.filename or self.shelf.folder}: {error.strerror}"
        self._report(trouble)

    def _report(self, trouble: str) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            log.info("%s", trouble or "in touch with the edge")

    def _update(self) -> None:
        shelf = self.shelf
        try:
            if signed := self._client.check_in(shelf.drone_id, self.barred or self.trouble):
                shelf.accept(signed)
        finally:  # a bundle that is already here needs no edge
            assignment, release = shelf.assignment, shelf.wanted
            if not (shelf.up_to_date or shelf.refusal or self.ready) and (release is None or self._prepare(release)):
                self._checked = assignment

    def _upload(self) -> None:
        until_s = time.monotonic() + _UPLOAD_S
        if self.quiet:
            self.uploader.upload(lambda: self.quiet and time.monotonic() < until_s and not self._stop.is_set())

    def _prepare(self, release: Release) -> bool:
        """Bring a release onto the shelf, and say whether it has passed every check."""
        shelf, fleet, held = self.shelf, self.shelf.site.fleet, self.shelf.bundle.manifest.model_version
        if release.model_version <= held and not release.rollback:
            shelf.refuse(f"refuses {release}: it is no newer than model {held}, and no rollback was ordered")
            return False
        kept = shelf.path_of(release)
        path = kept if kept.exists() else self._download(release)
        if not self.quiet or self._stop.is_set():
            return False
        try:
            bundle = release.open(path.read_bytes(), shelf.site)
            bundle.policy(fleet.drones[fleet.index_of(shelf.drone_id)].vehicle_class, self._backend)
        except InputError as error:
            path.unlink()
            assignment, count = self._bad_downloads
            self._bad_downloads = shelf.assignment, (count := count + 1 if assignment is shelf.assignment else 1)
            if count >= DOWNLOADS:
                shelf.refuse(f"refuses {error}")
            raise
        path.replace(kept)
        return True

    def _download(self, release: Release) -> Path:
        """Go on from what an earlier attempt left, and never past the signed size."""
        draft = self.shelf.draft_of(release)
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("ab") as file:
                while (left := release.size - file.tell()) > 0 and not self._stop.is_set():
                    size = min(left, PIECE_BYTES if self.quiet else _FLYING_PIECE_BYTES)
                    file.write(self._client.piece(f"/v1/bundles/{release.digest}", file.tell(), size))
                    file.flush()
                    self._stop.wait(0.0 if self.quiet else size / FLYING_BYTES_PER_S)
                os.fsync(file.fileno())
        except OSError as error:
            if not isinstance(error, EdgeError):
                draft.unlink(missing_ok=True)  # the flight log needs the room more
            raise
        return draft
