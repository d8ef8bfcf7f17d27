import pytest

from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.packets import Kind
from hacasdm_runtime.link.swarm import SwarmLink, datagrams
from hacasdm_sitl.harness.radio import Radio


def test_packets_arrive_late_and_each_receiver_loses_its_own_share():
    radio, link = Radio([1, 2, 3], delay_s=0.25, loss=0.3, seed=0), SwarmLink(1, bytes(32), 0.0)
    radio.send(1, b"".join(link.seal(Kind.STATE, b"x", 0.0) for _ in range(2000)), 1.0)
    assert radio.receive(2, 1.2) == radio.receive(1, 9.0) == b""
    second, third = (set(Framer().feed(radio.receive(station, 1.25))) for station in (2, 3))
    assert [len(second), len(third), len(second & third)] == pytest.approx([1400, 1400, 980], abs=60)


def test_a_frame_reaches_only_its_target_and_a_silenced_station_nothing():
    radio, link = Radio([1, 2, 3], 0.0, 0.0, seed=0), SwarmLink(1, bytes(32), 0.0)
    frame = link.seal(Kind.QUERY, b"", 0.0, target=3)
    radio.send(1, frame, 0.0)
    assert (radio.receive(2, 0.0), radio.receive(3, 0.0)) == (b"", frame)
    radio.silence(1)
    radio.send(1, frame, 0.0)
    radio.send(2, link.seal(Kind.QUERY, b"", 0.0, target=1), 0.0)
    assert radio.receive(3, 0.0) == radio.receive(1, 0.0) == b""


def test_a_long_packet_is_lost_whole_and_a_cut_parts_one_pair_only():
    radio, link = Radio([1, 2, 3], 0.0, 0.3, seed=0), SwarmLink(1, bytes(32), 0.0)
    radio.cut(3, 1)
    packets = [link.seal(Kind.IMAGE, b"x" * 2000, 0.0) for _ in range(200)]
    radio.send(1, b"".join(packets), 0.0)
    heard = [packet for _, packet in datagrams(radio.receive(2, 0.0))]
    assert (set(heard) < set(packets), len(heard), radio.receive(3, 0.0)) == (True, pytest.approx(140, abs=20), b"")
