"""Whatever arrives on any link, the agent neither crashes nor commands anything wild."""

import math
import struct

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import KEYS, PRIVATE, Rig, straight_site

from hacasdm_runtime.link import messages
from hacasdm_runtime.link.images import pack_image
from hacasdm_runtime.link.mavlink import SIGNED_FLAG, Encoder, Framer, message_id
from hacasdm_runtime.link.orders import Order, SignedOrder
from hacasdm_runtime.link.packets import EDGE_ID, OPERATOR_ID, Kind, Phase, Relayed
from hacasdm_runtime.link.swarm import SwarmLink, resign
from hacasdm_runtime.perception.range_image import RangeImage

EXTREMES = [struct.pack("<f", value) for value in (math.nan, math.inf, -math.inf, 3e38, 1e-40, 0)]
WORDS = st.sampled_from([*EXTREMES, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff\x7f\0\x80"]) | st.binary(
    min_size=4, max_size=4
)
EDITS = st.lists(st.tuples(st.integers(0, 85), WORDS), min_size=1, max_size=4)


def edited(payload, edits):
    """A real payload with some of its fields overwritten."""
    payload = bytearray(payload)
    for place, word in edits:
        start = 2 * place % max(len(payload), 1)
        payload[start : start + 4] = word
    return bytes(payload)


def assert_tame(drone, since):
    limits = drone.vehicle
    for _, sent in drone.messages("SET_POSITION_TARGET_LOCAL_NED", since):
        assert math.hypot(sent.vx, sent.vy, sent.vz) <= limits.speed_mps + 1e-5
        assert math.hypot(sent.afx, sent.afy, sent.afz) <= limits.accel_mps2 + 1e-5
        assert abs(sent.yaw_rate) <= math.radians(limits.yaw_rate_dps) + 1e-5
    for _, sent in drone.messages("COMMAND_LONG", since):
        assert all(math.isfinite(getattr(sent, f"param{number}")) for number in range(1, 8))


@settings(max_examples=40)
@given(st.sampled_from(["ardupilot", "px4"]), st.sampled_from([1, 40, 110]), st.randoms(), st.lists(EDITS, min_size=8))
def test_nonsense_with_a_good_checksum_from_the_autopilot_and_camera(kind, ticks, random, edits):
    rig = Rig(kind=kind).start()
    rig.run(ticks / 10)
    drone, since = rig.drones[0], rig.ticks
    parameter = Encoder(1, 1).encode(messages.ParamValue(2, param_id=random.choice([b"WPNAV_ACCEL", b"COM_OF_LOSS_T"])))
    for edit in edits:
        for frame in Framer().feed(b"".join(drone.step(0.1)) + parameter):
            number = int.from_bytes(frame[7:10], "little")
            nonsense = Encoder(frame[5], frame[6]).frame(number, edited(frame[10:-2], edit)[:255])
            if number != message_id(messages.Heartbeat) or random.random() < 0.2:
                drone.agent.receive_autopilot(nonsense, rig.now)
                drone.agent.receive_camera(nonsense, rig.now)
        rig.tick()
    rig.run(1)
    assert_tame(drone, since)


@pytest.fixture(scope="module")
def pair():
    return Rig(straight_site(2, length_m=5000)).cruise()


@given(st.binary(max_size=2000), st.sampled_from([b"", b"\xfd", b"\xfe", b"\xfd\x01\x01\0\0\x02\xbf\x81\x01\0"]))
def test_noise_on_every_link(pair, noise, start):
    agent, since = pair.drones[0].agent, pair.ticks
    agent.receive_autopilot(start + noise, pair.now)
    agent.receive_camera(start + noise, pair.now)
    assert agent.receive_radio(start + noise, pair.now) == pair.operator.receive(start + noise, pair.now) == b""
    pair.tick()
    assert agent.phase == Phase.FLYING
    assert_tame(pair.drones[0], since)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(Kind), EDITS, st.integers(0, 120)), min_size=20))
def test_nonsense_from_a_peer_that_holds_the_secret(packets):
    rig = Rig(straight_site(2), "px4").cruise()
    drone, peer, since = *rig.drones, rig.ticks
    state = drone.agent.team.packets[1].body
    image = pack_image(RangeImage(0.0, (0, 0, -3), (0, 0, 0), 1.0, 1.0, 6.0, np.full((24, 64), 200, np.uint8)), 0.1)
    for kind, edits, size in packets:
        body = edited(state, edits)
        relayed = edited(Relayed(2, peer.agent.link.nonce, 0.0, state).pack(0.1), edits)
        for sent in (
            (Kind.STATE, body),
            (Kind.IMAGE, edited(image, edits)),
            (Kind.RELAY, relayed),
            (kind, body[:size]),
        ):
            rig.broadcast(peer.agent.link.seal(*sent, rig.now - 1000), peer)
        short = Encoder(2, 191).frame(385, body[: size // 10], SIGNED_FLAG) + bytes(13)
        rig.broadcast(resign(short, KEYS.secret), peer)
        rig.tick()
    assert_tame(drone, since)


@settings(max_examples=8)
@given(st.randoms())
def test_unsigned_and_replayed_swarm_messages_change_nothing(random):
    sent = []
    for meddled in (False, True):
        rig = Rig(straight_site(2), "px4").cruise()
        rig.order(Order.HOLD)
        rig.order(Order.RESUME)
        frames = Framer().feed(b"".join(rig.on_air))
        orders = [frame for frame in frames if frame[10] == Kind.ORDER]
        for _ in range(10):
            for frame in random.sample(frames, 10) + orders if meddled else ():
                unsigned = Encoder(frame[5], frame[6]).frame(385, frame[10:-15])
                rig.drones[0].agent.receive_radio(frame + unsigned + resign(frame, bytes(32)), rig.now)
            rig.tick()
        sent.append(rig.drones[0].sent)
    assert sent[0] == sent[1]


@pytest.mark.parametrize(
    ("change", "obeyed"),
    [
        ({}, True),
        ({"key": Ed25519PrivateKey.generate()}, False),  # a captured drone has the secret, and not the key
        ({"drone_id": 2}, False),
        ({"nonce": bytes(8)}, False),
        ({"time_ms": 5_000}, False),
        ({"time_ms": 60_000}, False),
        ({"site_digest": bytes(8)}, False),
    ],
)
def test_a_start_is_bound_to_the_key_drone_boot_moment_and_site(change, obeyed):
    rig = Rig()
    rig.run(20)
    agent, change = rig.drones[0].agent, dict(change)
    key = change.pop("key", PRIVATE.operator)
    order = SignedOrder(Order.START, 1, agent.link.nonce, 20_000, rig.site.digest, rig.site.fleet_digest)
    frame = SwarmLink(OPERATOR_ID, KEYS.secret, 0.0).seal(Kind.ORDER, order._replace(**change).pack(key), 1.0, 1)
    agent.receive_radio(frame, rig.now)
    assert agent.phase == (Phase.ARMING if obeyed else Phase.WAITING)


def test_the_edge_gets_briefs_and_statuses_and_its_skill_is_flown():
    rig = Rig().cruise()
    edge, kinds, heard = SwarmLink(EDGE_ID, KEYS.secret, rig.now), [], len(rig.on_air)
    for _ in range(40):
        rig.tick()
        frames, heard = Framer().feed(b"".join(rig.on_air[heard:])), len(rig.on_air)
        packets, reply = edge.open(edge.authentic(frames), rig.now)
        kinds += [packet.kind for packet in packets]
        rig.broadcast(reply + edge.seal(Kind.SKILL, bytes([4]), rig.now, 1))
    assert (kinds.count(Kind.BRIEF), kinds.count(Kind.STATUS)) == pytest.approx((8, 4), abs=1)
    assert rig.drones[0].agent.setpoint.skill == 4
