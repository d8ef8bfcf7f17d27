"""What a drone's log holds beside the frames on its links, so that it can be replayed with nothing but the bundle."""

from collections.abc import Iterable

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from hacasdm_runtime.agent.options import Options
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.keys import SiteKeys
from hacasdm_runtime.config.site import Safety, Site, make_site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.mavlink import Decoder, Encoder
from hacasdm_runtime.link.messages import COMPANION_COMPONENT, Tunnel
from hacasdm_runtime.planning.route import Route

VERSION = 3
"""Earlier versions have the same layout, with the swarm's first protocol. Other decisions made their setpoints."""
HEADER_TYPE, STOP_TYPE, BARRED_TYPE = 0xFF00, 0xFF01, 0xFF02  # of TUNNEL frames that are logged and never sent

_CHUNK_SIZE = 128


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class Header(_Versioned, frozen=True):
    """All that an agent was made from, except the bundle and the swarm's secret."""

    drone_id: int
    nonce: bytes
    options: Options
    bundle_digest: str
    fleet: Fleet
    origin: tuple[float, float, float]
    waypoints: list[tuple[float, float, float]]
    band_m: tuple[float, float]
    speeds_mps: list[float] | None
    fence: list[list[tuple[float, float]]]
    safety: Safety
    public_keys: tuple[bytes, bytes, bytes]

    def site(self, secret: bytes) -> Site:
        """The site that was flown, under another secret."""
        operator, release = map(Ed25519PublicKey.from_public_bytes, self.public_keys[:2])
        keys = SiteKeys(secret, operator, release, self.public_keys[2])
        route = Route(self.waypoints, self.fleet.slots(), *self.band_m, self.speeds_mps)
        return make_site(self.fleet, route, self.fence, keys, frame=Frame(*self.origin), safety=self.safety)


def header_frames(site: Site, drone_id: int, nonce: bytes, options: Options, bundle_digest: str) -> list[bytes]:
    """The frames that open a log: a `Header` as MessagePack, in pieces."""
    frame, route, keys = site.frame, site.route, site.keys
    header = Header(
        version=VERSION,
        drone_id=drone_id,
        nonce=nonce,
        options=options,
        bundle_digest=bundle_digest,
        fleet=site.fleet,
        origin=(frame.latitude_deg, frame.longitude_deg, frame.altitude_m),
        waypoints=route.waypoints.tolist(),
        band_m=(route.below_m, route.above_m),
        speeds_mps=None if route.speeds_mps is None else list(route.speeds_mps),
        fence=[ring.tolist() for ring in site.fence],
        safety=site.safety,
        public_keys=(keys.operator.public_bytes_raw(), keys.release.public_bytes_raw(), keys.edge_certificate),
    )
    content = msgspec.msgpack.encode(header, enc_hook=float)
    return [marker(drone_id, HEADER_TYPE, content[at : at + _CHUNK_SIZE]) for at in range(0, len(content), _CHUNK_SIZE)]


def marker(drone_id: int, payload_type: int, payload: bytes = b"") -> bytes:
    """A frame for the log alone, with as much of `payload` as fits."""
    payload = payload[:_CHUNK_SIZE]
    return Encoder(drone_id, COMPANION_COMPONENT).encode(Tunnel(payload_type, drone_id, 0, len(payload), payload))


def read_header(frames: Iterable[bytes]) -> Header | None:
    """The header that a log's frames begin with. None if it is not a drone's own log."""
    decoder, content = Decoder([Tunnel]), bytearray()
    for frame in frames:
        piece = decoder.decode(frame)
        if piece is None or piece.payload_type != HEADER_TYPE:
            break
        content += piece.payload[: piece.payload_length]
    if not content:
        return None
    try:
        version = msgspec.msgpack.decode(content, type=_Versioned).version
        if not 1 <= version <= VERSION:
            raise InputError(f"the log's format is version {version}, and this hacasdm reads 1 to {VERSION}")
        return msgspec.msgpack.decode(content, type=Header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the log's header is damaged: {error}") from None
