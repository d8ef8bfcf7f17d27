"""What a drone tells its peers at each tick, for separation. Offsets are metres from its `origin`."""

from hacasdm_runtime.jit import record
from hacasdm_runtime.safety.plan import PLAN_TICKS

MOST_PEERS = 100
MOST_OFFERS = 16
KNOT_TICKS = 4
KNOTS = PLAN_TICKS // KNOT_TICKS + 1
"""A path or a plane travels as its value at every fourth tick, and at rest."""
NONE = 0
"""In place of a message's number, which counts the sender's ticks from 1."""

HEADER = record(
    ("origin", "<c16"),
    ("number", "<i4"),
    ("offers", "u1"),
    ("steered", "?"),  # it flies its plan, rather than being on the ground or in other hands
    ("radius", "<f4"),  # of its tube
    ("intent", "<c8"),  # the velocity that it would like
    ("path", "<c8", KNOTS),
    ("lease", "<c8", 2),  # the ends of the segment that it stays near until it is answered
    ("lease_radius", "<f4"),
)
REPLY = record(
    ("echo", "<i4"),  # the newest of that peer's messages that it has heard; NONE if it hears it no more
    ("keeps", "<i4"),  # the oldest plane between the two that it keeps to
)
OFFER = record(
    ("to", "<i4"),
    ("normal", "<c8"),  # toward the sender
    ("offset", "<f4", KNOTS),  # of the plane along it, from when the message was made
)
MESSAGE = record(("header", HEADER), ("reply", REPLY, MOST_PEERS), ("offer", OFFER, MOST_OFFERS))

_REPLIES_AT, _OFFERS_AT = (MESSAGE.fields[name][1] for name in ("reply", "offer"))  # type: ignore[index]
_COUNT_AT = HEADER.fields["offers"][1]  # type: ignore[index]


def pack(message: memoryview, drones: int) -> bytes:
    """The bytes of a MESSAGE, without its unused rows."""
    replies_end, offers_end = _REPLIES_AT + drones * REPLY.itemsize, _OFFERS_AT + message[_COUNT_AT] * OFFER.itemsize
    return b"".join((message[:replies_end], message[_OFFERS_AT:offers_end]))


def unpack(body: bytes, drones: int, message: memoryview) -> None:
    """Fill the bytes of a MESSAGE from a packed one."""
    replies_end = _REPLIES_AT + drones * REPLY.itemsize
    offers = body[_COUNT_AT] if len(body) > _COUNT_AT else 0
    if offers > MOST_OFFERS or len(body) != replies_end + offers * OFFER.itemsize:
        raise ValueError("not a plan")
    message[:replies_end] = body[:replies_end]
    message[_OFFERS_AT : _OFFERS_AT + offers * OFFER.itemsize] = body[replies_end:]
