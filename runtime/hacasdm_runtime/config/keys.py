"""A site's keys.

The site folder, which every drone holds, has the swarm's shared secret and what is public. The private keys live
outside it, so that a captured drone can neither start the swarm, nor publish a model, nor pose as the edge server.
"""

import datetime
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from hacasdm_runtime.config.reading import place, read_text
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic

SECRET_BYTES = 32
SECRET_FILE = "swarm.secret"
EDGE_CERTIFICATE_FILE = "edge.crt"
EDGE_NAME = "hacasdm-edge"  # the host name in the edge's certificate, whatever its address
SITE_KEY_FILES = (SECRET_FILE, "operator.pub", "release.pub", EDGE_CERTIFICATE_FILE)
PRIVATE_KEY_FILES = ("operator.key", "release.key", "edge.key")
PRIVATE_FOLDER_MODE = 0o700

_PEM = serialization.Encoding.PEM


class SiteKeys(NamedTuple):
    """What a drone holds."""

    secret: bytes  # signs messages between peers
    operator: Ed25519PublicKey  # checks orders
    release: Ed25519PublicKey  # checks bundles
    edge_certificate: bytes  # PEM; the only one that the edge server may show

    def __repr__(self) -> str:
        return "SiteKeys(<secret>)"


class PrivateKeys(NamedTuple):
    """What stays on the ground."""

    operator: Ed25519PrivateKey
    release: Ed25519PrivateKey
    edge: ec.EllipticCurvePrivateKey


def generate_keys() -> tuple[SiteKeys, PrivateKeys]:
    """Fresh keys, in memory."""
    operator, release = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
    edge = ec.generate_private_key(ec.SECP256R1())
    held = SiteKeys(secrets.token_bytes(SECRET_BYTES), operator.public_key(), release.public_key(), _certify(edge))
    return held, PrivateKeys(operator, release, edge)


def default_keys_dir(site_dir: Path) -> Path:
    """Where a site's private keys are unless the user says otherwise: `field-keys` beside `field`."""
    folder = site_dir.resolve()
    return folder.parent / f"{folder.name}-keys"


def save_site_keys(keys: SiteKeys, site_dir: Path) -> None:
    """Write the secret, for its owner's eyes only, and the public keys."""
    write_atomic(site_dir / SECRET_FILE, keys.secret.hex() + "\n", mode=0o600)
    for role, key in (("operator", keys.operator), ("release", keys.release)):
        write_atomic(site_dir / f"{role}.pub", key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
    write_atomic(site_dir / EDGE_CERTIFICATE_FILE, keys.edge_certificate)


def save_private_keys(keys: PrivateKeys, keys_dir: Path) -> None:
    """Write the private keys as PKCS #8 PEM, for their owner's eyes only."""
    keys_dir.mkdir(mode=PRIVATE_FOLDER_MODE, parents=True, exist_ok=True)
    for name, key in zip(PRIVATE_KEY_FILES, keys._asdict().values(), strict=True):
        pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        write_atomic(keys_dir / name, pem, mode=0o600)


def load_site_keys(site_dir: Path) -> SiteKeys:
    """Read a site folder's keys."""
    secret = _load(site_dir / SECRET_FILE, lambda text: bytes.fromhex(text.decode()), bytes, "a secret in hexadecimal")
    if len(secret) != SECRET_BYTES:
        raise InputError(f"{site_dir / SECRET_FILE}: holds {len(secret)} bytes, and a secret has {SECRET_BYTES}")
    certificate = _load(
        site_dir / EDGE_CERTIFICATE_FILE, x509.load_pem_x509_certificate, x509.Certificate, "a PEM certificate"
    )
    operator, release = load_public_key(site_dir / "operator.pub"), load_public_key(site_dir / "release.pub")
    return SiteKeys(secret, operator, release, certificate.public_bytes(_PEM))


def load_public_key(path: Path) -> Ed25519PublicKey:
    """Read a `.pub` file."""
    return _load(path, serialization.load_pem_public_key, Ed25519PublicKey, "an Ed25519 public key in PEM")


def load_private_key(path: Path, role: Literal["operator", "release"]) -> Ed25519PrivateKey:
    """Read a private key from its file, or from the folder that holds `<role>.key`."""
    return _load(
        path / f"{role}.key" if path.is_dir() else path,
        lambda text: serialization.load_pem_private_key(text, password=None),
        Ed25519PrivateKey,
        "an unencrypted Ed25519 private key in PEM",
    )


def _load(path: Path, parse: Callable[[bytes], object], kind: Any, expected: str) -> Any:
    with place(path):
        text = read_text(path, max_mib=1).encode()
        try:
            key = parse(text)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, kind):
            raise InputError(f"is not {expected}")
        return key


def _certify(key: ec.EllipticCurvePrivateKey) -> bytes:
    """A self-signed server certificate that is valid on any date, since a companion may boot in 1970."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, EDGE_NAME)])
    builder = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.datetime(1969, 1, 1))
        .not_valid_after(datetime.datetime(9999, 12, 31))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(EDGE_NAME)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    )
    return builder.sign(key, hashes.SHA256()).public_bytes(_PEM)
