"""The codec, against pymavlink's own."""

import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v10 import ardupilotmega as version_1
from rig import pack, parse, pymavlink

from hacasdm_runtime.link.mavlink import Decoder, Encoder, Framer, message_type
from hacasdm_runtime.link.messages import GlobalPositionInt, Heartbeat, ObstacleDistance, ParamValue

BEAT = pack(pymavlink.MAVLink_heartbeat_message(2, 3, 81, 4, 3, 3), 7, 1)


def test_every_message_of_the_dialect_survives_both_ways():
    for number, definition in pymavlink.mavlink_map.items():
        kind = message_type(definition.msgname)
        payload = bytes(random.Random(number).choices(range(1, 64), k=definition.unpacker.size))
        frame = Encoder(9, 8).frame(number, payload)
        (ours,), (theirs,) = Decoder([kind]).feed(frame), parse(frame)
        for name in definition.fieldnames:
            assert isinstance(getattr(ours, name), bytes) or getattr(ours, name) == getattr(theirs, name)
        assert (ours.source_system, ours.source_component) == (9, 8)
        assert Encoder(9, 8).encode(ours) == frame


def test_frames_equal_pymavlinks_byte_for_byte():
    distances = list(range(100, 172))
    ours = ObstacleDistance(5, struct.pack("<72H", *distances), 10, 900, increment_f=2.5, angle_offset=-3, frame=12)
    theirs = pymavlink.MAVLink_obstacle_distance_message(5, 0, distances, 0, 10, 900, 2.5, -3, 12)
    assert Encoder(1, 196).encode(ours) == pack(theirs, 1, 196)
    theirs = pymavlink.MAVLink_param_value_message(b"WPNAV_ACCEL", 250, 0, 0, 0)
    assert Encoder(1, 1).encode(ParamValue(250, param_id=b"WPNAV_ACCEL")) == pack(theirs, 1, 1)


def test_reads_version_1_and_signed_frames():
    old = version_1.MAVLink_global_position_int_message(1, 2, 3, 4, 5, 6, 7, 8, 9).pack(version_1.MAVLink(None, 4, 1))
    signer = pymavlink.MAVLink(None, 4, 1)
    signer.signing.secret_key, signer.signing.sign_outgoing = bytes(32), True
    signed = pymavlink.MAVLink_global_position_int_message(1, 2, 3, 4, 5, 6, 7, 8, 9).pack(signer)
    assert Decoder([GlobalPositionInt]).feed(old + signed) == [GlobalPositionInt(*range(1, 10), 4, 1)] * 2


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_a_stream_may_be_cut_anywhere(size):
    decoder, stream = Decoder([Heartbeat]), BEAT * 20
    assert sum(len(decoder.feed(stream[at : at + size])) for at in range(0, len(stream), size)) == 20


@given(st.lists(st.binary(max_size=300) | st.integers(0, len(BEAT) - 1).map(lambda size: BEAT[:size]), max_size=5))
def test_noise_and_cut_frames_cost_no_other_frame(noises):
    framer = Framer()
    for noise in noises:
        framer.feed(noise)
        assert framer.feed(BEAT)[-1:] == [BEAT]


def test_a_frame_with_any_bit_flipped_is_dropped():
    for bit in range(8 * len(BEAT)):
        assert Framer().feed((int.from_bytes(BEAT) ^ 1 << bit).to_bytes(len(BEAT))) == []
