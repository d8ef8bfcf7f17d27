"""The signed link and its packets."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import pymavlink

from hacasdm_runtime.link import swarm
from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.packets import (
    BODY_SIZE,
    Kind,
    Phase,
    Relayed,
    Remark,
    State,
    Status,
    pack_state,
    unpack_state,
)
from hacasdm_runtime.link.swarm import SwarmLink, datagrams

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
    assert (message.get_srcSystem(), message.target_system, message.payload_type) == (3, 254, 0x8203)
    assert (bytes(message.payload), message.payload_length) == (b"12345678" + b"x" * 120, 128)
    assert int.from_bytes(frame[-12:-6], "little") == 250_000


def test_a_packet_is_dated_on_the_readers_clock_and_counts_once():
    sender, reader = SwarmLink(1, SECRET, -500.0), SwarmLink(2, SECRET, 0.0)
    introduce(sender, reader, 1.0, delay_s=0.1)
    earlier, later = sender.seal(Kind.STATE, b"a\0\0", 1.5), sender.seal(Kind.STATE, b"b\0", 1.6)
    assert hear(reader, later, 1.9)[0] == [(1, Kind.STATE, pytest.approx(1.6), b"b\0")]
    assert hear(reader, later + earlier, 1.9)[0] == []
    assert hear(reader, sender.seal(Kind.STATE, b"withheld", 2.0), 9.0)[0] == []


@pytest.mark.parametrize("size", [121, 249, 250, 2500])
@pytest.mark.parametrize("ending", [b"", bytes(120)], ids=["any", "zeros"])
def test_a_long_body_arrives_whole_or_not_at_all(size, ending):
    sender, reader = SwarmLink(1, SECRET, 0.0), SwarmLink(2, SECRET, 0.0)
    introduce(sender, reader, 1.0)
    bodies = [random.Random(k).randbytes(size - len(ending)) + ending for k in range(3)]
    first, second, third = (Framer().feed(sender.seal(Kind.IMAGE, body, 1.1)) for body in bodies)
    assert hear(reader, b"".join(first[1:]), 1.1)[0] == []  # a piece is lost
    assert hear(reader, b"".join([first[0], *second[1:]]), 1.1)[0] == []  # or is of another packet
    packets = [packet for frame in third for packet in hear(reader, frame, 1.1)[0]]
    assert [packet[1::2] for packet in packets] == [(Kind.IMAGE, bodies[2])]


def test_pymavlink_reads_a_long_packet_and_it_is_one_datagram():
    link, body = SwarmLink(1, SECRET, 0.0), random.Random(0).randbytes(2500)
    sealed = [link.seal(Kind.IMAGE, body, 1.0), link.seal(Kind.SKILL, b"x", 1.0, 7)]
    *pieces, last = pymavlink.MAVLink(None).parse_buffer(sealed[0])
    assert b"".join(bytes(piece.payload) for piece in pieces)[:2500] == body
    assert (len(pieces), last.payload_type, len(sealed[0])) == (11, 0x828A, 2500 + 11 * 17 + 48)
    assert list(datagrams(b"".join(sealed))) == [(0, sealed[0]), (7, sealed[1])]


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


def test_another_version_is_noted_and_not_read():
    frame, reader = SwarmLink(1, SECRET, 0.0, version=1).seal(Kind.QUERY, b"", 1.0), SwarmLink(2, SECRET, 0.0)
    assert (hear(reader, frame, 1.0), reader.other_versions) == (([], b""), {1: 1})


def test_clocks_that_drift_apart_stay_matched_for_an_hour():
    sender, reader = SwarmLink(1, SECRET, 0.0), SwarmLink(2, SECRET, 0.0)
    for now_s in range(1, 3600):
        packets, challenge = hear(reader, sender.seal(Kind.STATE, b"", now_s * 0.9999), now_s + 0.05)
        hear(reader, hear(sender, challenge, (now_s + 0.1) * 0.9999)[1], now_s + 0.15)
    assert packets[0].sent_s == pytest.approx(3599, abs=0.01)


def test_a_state_by_hand():
    state = State(Phase.FLYING, True, True, 0x105, 3.333, (1.0, -2.0, -3.0), (2.5, 0.0, -0.01), b"\xab\0")
    body = pack_state(state)
    assert body.hex(" ") == "05 07 05 0d e8 03 00 00 30 f8 ff ff 48 f4 ff ff fa 00 00 00 ff ff 02 05 01 ab 00"
    assert unpack_state(body) == state
    for short in (body[:22], body[:24]):
        with pytest.raises(ValueError, match="not a state"):
            unpack_state(short)


def test_a_relayed_state_keeps_its_age():
    body = Relayed(3, b"12345678", 9.85, b"state").pack(10.0)
    assert body == b"\x0312345678\x96\0state"
    assert Relayed.unpack(body, 20.0) == (3, b"12345678", pytest.approx(19.85), b"state")


@given(st.text(max_size=200))
def test_long_or_hostile_text_is_cut_to_fit_and_made_printable(text):
    status = Status(Phase.HOLDING, 3, True, True, 80, 50, 4, 0, 3, None, bytes(8), bytes(8), bytes(8), 1, text)
    read = Status.unpack(status.pack())
    assert (read[:-1], len(status.pack()) <= BODY_SIZE, read.note.isprintable()) == (status[:-1], True, True)
    assert Remark.unpack(Remark(1, True, "\x1b[2Jok").pack()).text == "[2Jok"
