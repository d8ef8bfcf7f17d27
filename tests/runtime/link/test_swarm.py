"""The signed link and its packets."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import pymavlink

from hacasdm_runtime.decision.scan import Scan
from hacasdm_runtime.link import swarm
from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.packets import BODY_SIZE, Kind, Phase, Remark, State, Status, pack_state, unpack_state
from hacasdm_runtime.link.swarm import SwarmLink

SECRET = bytes(range(32))


def hear(link, data, now_s):
    return link.open(link.authentic(Framer().feed(data)), now_s)


def introduce(sender, reader, now_s, delay_s=0.0):
    """Run the handshake, and return all that the sender said in it."""
    first = sender.seal(Kind.STATE, b"", now_s)
    packets, challenge = hear(reader, first, now_s + delay_s)
    proof = hear(sender, challenge, now_s + 2 * delay_s)[1]
    assert (packets, hear(reader, proof, now_s + 3 * delay_s)) == ([], ([], b""))
    return first + proof


def test_pymavlink_accepts_the_signature_and_reads_the_tunnel():
    frame = SwarmLink(3, SECRET, 10.0, b"12345678").seal(Kind.BRIEF, b"x" * BODY_SIZE, 12.5, 254)
    reader = pymavlink.MAVLink(None)
    reader.signing.secret_key = SECRET
    (message,) = reader.parse_buffer(frame)
    assert message.get_signed()
    assert (message.get_srcSystem(), message.target_system, message.payload_type) == (3, 254, 0x8103)
    assert (bytes(message.payload), message.payload_length) == (b"12345678" + b"x" * 120, 128)
    assert int.from_bytes(frame[-12:-6], "little") == 250_000


def test_a_packet_is_dated_on_the_readers_clock_and_counts_once():
    sender, reader = SwarmLink(1, SECRET, -500.0), SwarmLink(2, SECRET, 0.0)
    introduce(sender, reader, 1.0, delay_s=0.1)
    earlier, later = sender.seal(Kind.STATE, b"a\0\0", 1.5), sender.seal(Kind.STATE, b"b\0", 1.6)
    assert hear(reader, later, 1.9)[0] == [(1, Kind.STATE, pytest.approx(1.6), b"b\0")]
    assert hear(reader, later + earlier, 1.9)[0] == []
    assert hear(reader, sender.seal(Kind.STATE, b"withheld", 2.0), 9.0)[0] == []


def test_a_long_body_arrives_whole_or_not_at_all():
    sender, reader = SwarmLink(1, SECRET, 0.0), SwarmLink(2, SECRET, 0.0)
    introduce(sender, reader, 1.0)
    first, second, third = (Framer().feed(sender.seal(Kind.BRIEF, bytes([k]) * 143, 1.1)) for k in range(3))
    assert hear(reader, first[0] + second[1], 1.1)[0] == []
    assert [packet[1::2] for packet in hear(reader, b"".join(third), 1.1)[0]] == [(Kind.BRIEF, b"\2" * 143)]


@pytest.mark.parametrize("restarts", ["sender", "reader"])
def test_nothing_from_before_a_restart_is_believed(restarts):
    sender, reader = SwarmLink(1, SECRET, 0.0), SwarmLink(2, SECRET, 0.0)
    recorded = introduce(sender, reader, 1.0) + sender.seal(Kind.STATE, b"withheld", 2.0)
    if restarts == "sender":
        sender = SwarmLink(1, SECRET, 0.0)
        introduce(sender, reader, 1.5)
    else:
        reader = SwarmLink(2, SECRET, 0.0)
    for now_s in (1.0, 1.6, 2.0, 2.5):
        assert hear(reader, recorded, now_s)[0] == []
    assert not reader.twins


@given(st.integers(0, 8 * 42 - 1), st.binary(min_size=32, max_size=32))
def test_another_secret_or_an_altered_bit_is_not_believed(bit, secret):
    sender, reader = SwarmLink(1, SECRET, 0.0), SwarmLink(2, SECRET, 0.0)
    introduce(sender, reader, 1.0)
    frame = sender.seal(Kind.STATE, b"news", 1.1)
    altered = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
    assert reader.authentic([altered, swarm.resign(frame, secret)]) == []
    assert len(hear(reader, frame, 1.1)[0]) == 1


def test_two_senders_with_one_id_are_noticed():
    reader = SwarmLink(2, SECRET, 0.0)
    challenge = reader.challenge(1, 1.0)
    for _ in range(2):
        hear(reader, hear(SwarmLink(1, SECRET, 0.0), challenge, 1.0)[1], 1.0)
    assert reader.twins == {1}


def test_another_version_is_noted_and_not_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(swarm, "VERSION", 2)
        frame = SwarmLink(1, SECRET, 0.0).seal(Kind.QUERY, b"", 1.0)
    reader = SwarmLink(2, SECRET, 0.0)
    assert (hear(reader, frame, 1.0), reader.other_versions) == (([], b""), {1: 2})


def test_clocks_that_drift_apart_stay_matched_for_an_hour():
    sender, reader = SwarmLink(1, SECRET, 0.0), SwarmLink(2, SECRET, 0.0)
    for now_s in range(1, 3600):
        packets, challenge = hear(reader, sender.seal(Kind.STATE, b"", now_s * 0.9999), now_s + 0.05)
        hear(reader, hear(sender, challenge, (now_s + 0.1) * 0.9999)[1], now_s + 0.15)
    assert packets[0].sent_s == pytest.approx(3599, abs=0.01)


def test_a_state_by_hand():
    scan = Scan(9.9, 0.5, -2.25, math.pi / 2, 0.02, 6.0, np.arange(72, dtype=np.uint8))
    state = State(Phase.FLYING, True, True, 0b101, 3.333, 1.5, (1.0, -2.0, -3.0), (2.5, 0.0, -0.01), scan)
    body = pack_state(state, 10.0)
    assert body[:48].hex(" ") == (
        "05 07 05 00 00 00 00 00 00 00 00 00 00 00 00 05 0d 0f e8 03 00 00 30 f8 ff ff 48 f4 ff ff fa 00 00 00 ff ff "
        "64 00 ce ff e7 ff 5c 3d d0 07 58 02"
    )
    read = unpack_state(body, 20.0)
    assert (len(body), read[:-1]) == (120, state[:-1])
    assert read.scan[:-1] == pytest.approx((19.9, *scan[1:-1]), abs=1e-4)
    assert read.scan.ranges.tolist() == list(range(72))


@given(st.text(max_size=200))
def test_long_or_hostile_text_is_cut_to_fit_and_made_printable(text):
    status = Status(Phase.HOLDING, 3, True, True, 80, 50, 4, 0, 3, None, bytes(8), bytes(8), bytes(8), 1, text)
    read = Status.unpack(status.pack())
    assert (read[:-1], len(status.pack()) <= BODY_SIZE, read.note.isprintable()) == (status[:-1], True, True)
    assert Remark.unpack(Remark(1, True, "\x1b[2Jok").pack()).text == "[2Jok"
