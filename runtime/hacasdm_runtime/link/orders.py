"""The operator's orders. Each is signed with Ed25519 for one drone, one start of its agent, and one moment."""

import struct
from enum import IntEnum
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

VALID_S = 10.0
"""How long after it is given an order may be obeyed."""
ARMING_S = 10.0
"""How long a drone that has been started keeps trying to arm."""

_FIELDS = struct.Struct("<BB8sQ8s8s")
_PURPOSE = b"hacasdm order 1"
_SIGNATURE_SIZE = 64


class Order(IntEnum):
    """What the operator can ask."""

    START = 1
    HOLD = 2
    RESUME = 3
    LAND = 4


class SignedOrder(NamedTuple):
    """An order, and what it is bound to."""

    order: Order
    drone_id: int
    nonce: bytes  # the drone's
    time_ms: int  # on the drone's clock; it must rise from order to order
    site_digest: bytes
    fleet_digest: bytes

    def pack(self, key: Ed25519PrivateKey) -> bytes:
        """The packet's body."""
        fields = _FIELDS.pack(*self)
        return fields + key.sign(_PURPOSE + fields)

    @classmethod
    def unpack(cls, body: bytes) -> "SignedOrder":
        """Read a body, without checking its signature."""
        if len(body) != _FIELDS.size + _SIGNATURE_SIZE:
            raise ValueError("not an order")
        order, *bounds = _FIELDS.unpack_from(body)
        return cls._make([Order(order), *bounds])


def is_signed_by(body: bytes, key: Ed25519PublicKey) -> bool:
    """Whether an order's body carries this operator's signature."""
    try:
        key.verify(body[_FIELDS.size :], _PURPOSE + body[: _FIELDS.size])
    except InvalidSignature:
        return False
    return True
