"""The bundles on a drone's disk, and which of them it starts on.

One file, replaced atomically, names the current bundle and the one before. So a kill at any moment leaves the old
choice or the new, and a bundle is whole before it is named.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.updates.assignment import Assignment, Release, SignedAssignment, name_model
from hacasdm_runtime.updates.stored import Stored, read_stored

TRIAL_STARTS = 2
"""A new bundle is given up once this many starts on it have died before `confirm`."""

T = TypeVar("T")

log = logging.getLogger(__name__)


class _State(Stored, frozen=True):
    assignment: SignedAssignment | None = None  # the newest that was seen
    current: Release | None = None  # None: the bundle that the drone was installed with
    previous: Release | None = None
    trial_starts: int | None = None  # of the current bundle, until one is confirmed
    refusal: str = ""  # why the assigned bundle was given up; a newer assignment clears it


class Shelf:
    """One drone's folder of releases. `installed` is the bundle that it falls back on last, and is never deleted."""

    def __init__(self, folder: Path, site: Site, drone_id: int, installed: Bundle) -> None:
        self.folder, self.site, self.drone_id, self.installed = folder, site, drone_id, installed
        self.bundle = installed  # what the last `start` took
        self.assignment: Assignment | None = None
        self._path, self._state, self._lock = folder / "state.json", _State(), threading.RLock()
        try:
            state = read_stored(self._path.read_bytes(), _State, self._path)
            if state.assignment:
                self.assignment = state.assignment.open(site.keys.release, str(self._path))
            self._state = state
        except FileNotFoundError:
            pass
        except (OSError, InputError) as error:
            log.warning("%s; starting on the installed bundle", error)

    @property
    def wanted(self) -> Release | None:
        """What the drone is assigned. None: the installed bundle."""
        return self.assignment.release_for(self.drone_id) if self.assignment else None

    @property
    def up_to_date(self) -> bool:
        """Whether it runs what it is assigned."""
        wanted, current = self.wanted, self._state.current
        if current is None:
            return wanted is None or wanted.digest == self.installed.digest
        return wanted is not None and wanted.digest == current.digest

    @property
    def refusal(self) -> str:
        """Why it has given up on what it is assigned, if it has."""
        return self._state.refusal

    def name(self, release: Release | None) -> str:
        """How messages name a release, or the installed bundle."""
        return str(release or name_model(self.installed.manifest.model_version, self.installed.digest))

    def path_of(self, release: Release) -> Path:
        """Where a release is kept, once it has passed its checks."""
        return self.folder / f"{release.sha256}.zip"

    def draft_of(self, release: Release) -> Path:
        """Where a release is downloaded to."""
        return self.path_of(release).with_suffix(".part")

    def accept(self, signed: SignedAssignment) -> None:
        """Take an assignment that is signed and no older than the last. It binds even if the disk cannot keep it."""
        if signed == self._state.assignment:
            return
        assignment = signed.open(self.site.keys.release)
        if self.assignment and assignment.serial <= self.assignment.serial:
            raise InputError("the edge's assignment is older than this drone's; publish again")
        with self._lock:
            self.assignment = assignment
            self._note(assignment=signed, refusal="")
            self._tidy()

    def refuse(self, reason: str) -> None:
        """Give up on what is assigned, until a newer assignment comes."""
        log.warning("%s", reason)
        self._note(refusal=reason)

    def switch(self, release: Release | None) -> None:
        """Make a checked release the one that `start` tries first. On an `OSError` nothing has changed."""
        with self._lock:
            trial_starts = 0 if release else None
            state = msgspec.structs.replace(
                self._state, current=release, previous=self._state.current, trial_starts=trial_starts
            )
            write_atomic(self._path, msgspec.json.encode(state))
            self._state = state
            self._tidy()

    def start(self, make: Callable[[Bundle], T]) -> T:
        """`make` something of the first bundle that works: the current, the previous, or else the installed one."""
        while release := self._state.current:
            starts = self._state.trial_starts
            try:
                if starts is not None:
                    if starts >= TRIAL_STARTS:
                        raise InputError(f"the agent died {starts} times while starting")
                    self._note(trial_starts=starts + 1)
                bundle = release.open(self.path_of(release).read_bytes(), self.site)
                made = make(bundle)
            except Exception as error:  # whatever a bundle does, an older one must get its turn
                reason = f"{release} failed to start: {str(error).removeprefix(f'{release}: ')}"
                log.warning("%s; going back to %s", reason, self.name(self._state.previous))
                given_up = starts is not None and self.up_to_date  # one that has run before is fetched again
                self._note(current=self._state.previous, previous=None, trial_starts=None, refusal=reason * given_up)
            else:
                log.info("holds %s", release)
                self.bundle = bundle
                return made
        self.installed.check_fleet(self.site.fleet)
        self.bundle = self.installed
        return make(self.installed)

    def confirm(self) -> None:
        """The agent has run well on the bundle that `start` took."""
        if self._state.trial_starts is not None:
            self._note(trial_starts=None)

    def _note(self, **changes: Any) -> None:
        """Change the state, in memory at least."""
        with self._lock:
            self._state = msgspec.structs.replace(self._state, **changes)
            try:
                write_atomic(self._path, msgspec.json.encode(self._state))
            except OSError as error:
                log.warning("%s: %s", self._path, error.strerror)

    def _tidy(self) -> None:
        """Delete the releases and drafts that nothing names."""
        needed = {release.sha256 for release in (self._state.current, self._state.previous, self.wanted) if release}
        with suppress(OSError):
            for path in (*self.folder.glob("?" * 64 + ".zip"), *self.folder.glob("*.part")):
                if path.stem not in needed:
                    path.unlink()
