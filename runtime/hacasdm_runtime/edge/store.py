"""The edge's folder: published bundles, the signed record of assignments, and the drones' logs and last places."""

import fcntl
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.allocator import Allocator
from hacasdm_runtime.model.bundle import Bundle, load_bundle, save_bundle
from hacasdm_runtime.updates.assignment import Assignment, Release, SignedAssignment
from hacasdm_runtime.updates.client import EdgeClient, EdgeError
from hacasdm_runtime.updates.signing import check_signature, sign_bundle
from hacasdm_runtime.updates.stored import Stored, read_stored

_NAMED_RELEASES = 32
_ASKING_S = 2.0


class _Record(Stored, frozen=True):
    signed: SignedAssignment
    flown: tuple[Release, ...]  # what the whole fleet was given and has not been rolled back from, oldest first
    newest: Release  # the highest version ever published


def default_store_dir(site_dir: Path) -> Path:
    """Where a site's edge keeps its files unless the user says otherwise: `field-edge` beside `field`."""
    folder = site_dir.resolve()
    return folder.parent / f"{folder.name}-edge"


class Store:
    """Publishing needs no running server, and a server sees each change at once."""

    def __init__(self, folder: Path, site: Site) -> None:
        self.folder, self.site = folder, site
        self.logs, self.history = folder / "logs", folder / "history.json"
        self._path = folder / "assignment.json"

    def path_of(self, digest: str) -> Path:
        """The file of a published bundle."""
        return self.folder / "bundles" / f"{digest}.zip"

    def find(self, digest_start: str) -> Path | None:
        """The file of the published bundle whose digest begins so, if there is one."""
        return next((self.folder / "bundles").glob(f"{digest_start}*.zip"), None)

    def signed(self) -> SignedAssignment | None:
        """The assignment in force, as drones get it. None if nothing was ever published."""
        record = self._read()
        return record.signed if record else None

    def assignment(self) -> Assignment | None:
        """The assignment in force, checked."""
        signed = self.signed()
        return signed.open(self.site.keys.release, str(self._path)) if signed else None

    def publish(
        self, bundle: Bundle, key: Ed25519PrivateKey, canary_ids: Iterable[int] = (), installed: Bundle | None = None
    ) -> Assignment:
        """Check and sign a bundle, and assign it to the canaries, or without any to the whole fleet.

        Its version must be above that of every earlier release, or at first of the `installed` bundle (by default the
        shipped one). The newest may be published again, as when a canary has flown well.
        """
        canary_ids = tuple(sorted(set(canary_ids)))
        for drone_id in canary_ids:
            self.site.fleet.index_of(drone_id)
        self._check_key(key)
        self._check_bundle(bundle)
        installed = installed or load_bundle()
        release = Release.of(bundle := sign_bundle(bundle, key))
        with self._locked():
            record, last = self._read(), self.assignment() or Assignment(0, None)
            if record:
                _check_rises(bundle, record.newest.model_version, record.newest.digest, "was published before")
            else:
                _check_rises(bundle, installed.manifest.model_version, installed.digest, "is installed on the drones")
            save_bundle(bundle, self.path_of(release.digest))
            flown, published = record.flown if record else (), last.published
            if release.digest not in (*published, installed.digest):
                published = (*published, release.digest)[-_NAMED_RELEASES:]
            if canary_ids:
                called_back = set(last.canary_ids) - set(canary_ids)
                fleet = _as_rollback(last.fleet) if last.fleet and called_back else last.fleet
                assignment = Assignment(_next_serial(last), fleet, release, canary_ids, published)
            else:
                assignment = Assignment(_next_serial(last), release, published=published)
                flown = (*(older for older in flown if older.digest != release.digest), release)
            return self._write(assignment, key, flown, release)

    def rollback(self, key: Ed25519PrivateKey) -> Assignment:
        """Call the canaries back to the fleet's bundle, or without any, the fleet to the one that it had before."""
        self._check_key(key)
        nothing = InputError(f"{self.folder}: nothing to roll back: the drones are to hold their installed bundle")
        if not self._path.exists():
            raise nothing
        with self._locked():
            record, last = self._read(), self.assignment()
            assert record and last
            on_trial = last.canary and not (last.fleet and last.fleet.digest == last.canary.digest)
            if not (on_trial or record.flown):
                raise nothing
            flown = record.flown if on_trial else record.flown[:-1]
            fleet = _as_rollback(flown[-1]) if flown else None
            if fleet:
                fleet.open(self.path_of(fleet.digest).read_bytes(), self.site)
            assignment = Assignment(_next_serial(last), fleet, published=last.published)
            return self._write(assignment, key, flown, record.newest)

    def _check_key(self, key: Ed25519PrivateKey) -> None:
        if key.public_key() != self.site.keys.release:
            raise InputError("the private release key is not the one whose public half the site holds")

    def _check_bundle(self, bundle: Bundle) -> None:
        """All that a drone or the edge would refuse it for."""
        if bundle.signature is not None:
            check_signature(bundle, self.site.keys.release)
        bundle.check_fleet(self.site.fleet)
        for name in self.site.fleet.classes:
            bundle.policy(name)
        if bundle.allocator is not None:
            Allocator(bundle, self.site.fleet).allocate({0: bytes(OBSERVATION_SIZE)})

    def _read(self) -> _Record | None:
        try:
            return read_stored(self._path.read_bytes(), _Record, self._path)
        except FileNotFoundError:
            return None

    def _write(
        self, assignment: Assignment, key: Ed25519PrivateKey, flown: tuple[Release, ...], newest: Release
    ) -> Assignment:
        record = _Record(SignedAssignment.sign(assignment, key), flown, newest)
        write_atomic(self._path, msgspec.json.format(msgspec.json.encode(record)))
        return assignment

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def find_assignment(store: Store) -> Assignment | None:
    """The assignment that preflight holds drones to: the store's, or where that is on another computer, the edge's.

    With neither in reach there is none, and each drone still holds itself to the last that it saw.
    """
    if store.folder.is_dir():
        return store.assignment()
    try:
        with closing(EdgeClient(store.site, "viewer", _ASKING_S)) as client:
            signed = client.assignment()
    except EdgeError:
        return None
    return signed.open(store.site.keys.release, "the edge's assignment") if signed else None


def _check_rises(bundle: Bundle, version: int, digest: str, where: str) -> None:
    if bundle.manifest.model_version <= version and bundle.digest != digest:
        raise InputError(
            f"{bundle.source}: it is model {bundle.manifest.model_version}, and model {version} {where}. "
            f"Export or tune it with --model-version {version + 1}, or go back with `hacasdm edge rollback`"
        )


def _as_rollback(release: Release) -> Release:
    return msgspec.structs.replace(release, rollback=True)


def _next_serial(last: Assignment) -> int:
    """The date where it can be, so that drones also follow a new store when the old one is lost."""
    return max(last.serial + 1, int(time.time()))
