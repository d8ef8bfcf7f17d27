"""Signing a bundle with a site's release key. The signature covers the digest, and so every part."""

from dataclasses import replace

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import Bundle

_PURPOSE = b"hacasdm bundle 1"


def sign_bundle(bundle: Bundle, key: Ed25519PrivateKey) -> Bundle:
    """The bundle with a signature. Its digest stays the same."""
    return replace(bundle, signature=key.sign(_PURPOSE + bundle.digest.encode()))


def check_signature(bundle: Bundle, key: Ed25519PublicKey) -> None:
    """Refuse a bundle that this key's owner did not sign."""
    if bundle.signature is None:
        raise InputError(f"{bundle.source}: not signed")
    verify(key, bundle.signature, _PURPOSE + bundle.digest.encode(), bundle.source)


def verify(key: Ed25519PublicKey, signature: bytes, message: bytes, source: str) -> None:
    """Refuse a wrong signature. `source` names what bore it."""
    try:
        key.verify(signature, message)
    except InvalidSignature:
        raise InputError(f"{source}: altered, or not signed with this site's release key") from None
