"""The signed order that says which bundle each drone is to hold. docs/edge.md describes the format."""

import hashlib
from typing import Annotated

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.archive import MAX_BYTES
from hacasdm_runtime.model.bundle import Bundle, bundle_from_bytes, bundle_to_bytes
from hacasdm_runtime.updates.signing import check_signature, verify
from hacasdm_runtime.updates.stored import Stored, read_stored

MAX_ASSIGNMENT_BYTES = 64 << 10
DIGEST = "[0-9a-f]{64}"

Digest = Annotated[str, Meta(pattern=rf"\A{DIGEST}\Z")]

_PURPOSE = b"hacasdm assignment "


class Release(msgspec.Struct, frozen=True):
    """A published bundle."""

    digest: Digest
    model_version: int
    size: Annotated[int, Meta(gt=0, le=MAX_BYTES)]  # of its file
    sha256: Digest  # of its file, so that nothing unsigned is ever unzipped
    rollback: bool = False  # a drone may go down to it

    @classmethod
    def of(cls, bundle: Bundle) -> "Release":
        """Describe a bundle, and its file."""
        content = bundle_to_bytes(bundle)
        return cls(bundle.digest, bundle.manifest.model_version, len(content), hashlib.sha256(content).hexdigest())

    def __str__(self) -> str:
        return name_model(self.model_version, self.digest)

    def open(self, content: bytes, site: Site) -> Bundle:
        """The bundle in a file, if that is this release, signed, and trained for the site's fleet."""
        if len(content) != self.size or hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{self}: cut short or altered: the file is not the one that was published")
        bundle = bundle_from_bytes(content, str(self))
        check_signature(bundle, site.keys.release)
        if (bundle.digest, bundle.manifest.model_version) != (self.digest, self.model_version):
            raise InputError(f"{self}: the file holds another model")
        bundle.check_fleet(site.fleet)
        return bundle


class Assignment(Stored, frozen=True):
    """Who holds what. None stands for the bundle that a drone was installed with."""

    serial: int  # a drone takes an assignment only if this has risen
    fleet: Release | None
    canary: Release | None = None
    canary_ids: tuple[int, ...] = ()
    published: tuple[Digest, ...] = ()  # the latest releases, by which preflight tells them from an installed bundle

    def release_for(self, drone_id: int) -> Release | None:
        """What this drone is to hold."""
        return self.canary if drone_id in self.canary_ids else self.fleet

    def allows(self, drone_id: int, digest_start: str) -> bool:
        """Whether a drone may hold the bundle whose digest begins so."""
        if release := self.release_for(drone_id):
            return release.digest.startswith(digest_start)
        return not any(digest.startswith(digest_start) for digest in self.published)


class SignedAssignment(msgspec.Struct, frozen=True):
    """An assignment as JSON text, and the release key's signature of that text."""

    text: str
    signature: bytes

    @classmethod
    def sign(cls, assignment: Assignment, key: Ed25519PrivateKey) -> "SignedAssignment":
        """Sign an assignment."""
        text = msgspec.json.encode(assignment)
        return cls(text.decode(), key.sign(_PURPOSE + text))

    def open(self, key: Ed25519PublicKey, source: str = "the assignment") -> Assignment:
        """The assignment, if this key's owner signed it."""
        text = self.text.encode()
        verify(key, self.signature, _PURPOSE + text, source)
        return read_stored(text, Assignment, source)


def name_model(model_version: int, digest: str) -> str:
    """How messages name a bundle."""
    return f"model {model_version} ({digest[:8]})"
