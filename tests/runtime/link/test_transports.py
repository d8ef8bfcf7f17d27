"""Links on loopback and on pseudo-terminals."""

import os
import socket
import tty

import pytest
from pymavlink import mavutil
from rig import eventually, free_port

from hacasdm_runtime.config.site import Link
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link import transports
from hacasdm_runtime.link.mavlink import Decoder
from hacasdm_runtime.link.messages import Heartbeat
from hacasdm_runtime.link.packets import EDGE_ID, Kind
from hacasdm_runtime.link.radio import Radio
from hacasdm_runtime.link.swarm import SwarmLink
from hacasdm_runtime.link.transports import Udp, open_link


@pytest.fixture(autouse=True)
def prompt_reconnection(monkeypatch):
    monkeypatch.setattr(transports, "RECONNECT_S", 0.01)


def test_udp_with_a_pymavlink_client():
    port = free_port()
    with open_link(f"udpin:127.0.0.1:{port}") as link:
        link.send(b"dropped, since nobody has spoken")
        client = mavutil.mavlink_connection(f"udpout:127.0.0.1:{port}", source_system=42)
        client.mav.heartbeat_send(2, 3, 0, 0, 0)
        frame = eventually(link.read)
        assert Decoder([Heartbeat]).feed(frame)[0].source_system == 42
        link.send(frame)
        assert client.recv_match(blocking=True, timeout=10).get_type() == "HEARTBEAT"
        client.close()


def test_udpout_outlives_a_missing_listener_and_stays_on_loopback():
    port = free_port()
    with open_link(f"udpout:127.0.0.1:{port}") as link:
        link.send(b"nobody")
        assert (link.read(), link.address[0]) == (b"", "127.0.0.1")
        with open_link(f"udp:127.0.0.1:{port}") as listener:
            link.send(b"somebody")
            assert eventually(listener.read) == b"somebody"


def test_tcp_waits_for_its_server_and_reconnects():
    url = f"127.0.0.1:{free_port(socket.SOCK_STREAM)}"
    with open_link(f"tcp:{url}") as client:
        client.send(b"nobody")
        for word in (b"1", b"2"):
            with open_link(f"tcpin:{url}") as server:
                assert word in eventually(lambda word=word: client.read() or client.send(word) or server.read())
                server.send(b"back")
                assert eventually(client.read) == b"back"


def test_serial_reconnects_after_being_unplugged(tmp_path):
    device, link = tmp_path / "ttyACM0", None
    for _ in range(2):
        master, slave = os.openpty()
        tty.setraw(slave)
        device.symlink_to(os.ttyname(slave))
        link = link or open_link(str(device), 57600)
        eventually(lambda link=link: link.read() or link.fileno() >= 0)
        os.write(master, bytes(range(256)))
        assert eventually(link.read) == bytes(range(256))
        link.send(b"\r\n\x03\xfd")
        assert os.read(master, 99) == b"\r\n\x03\xfd"
        device.unlink()
        os.close(master)
        os.close(slave)
        eventually(lambda link=link: link.read() or link.fileno() < 0)
        link.send(b"dropped")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("udpin:127.0.0.1", "HOST:PORT"),
        ("tcp:127.0.0.1:70000", "1 to 65535"),
        ("tcp:127.0.0.1:²", "HOST:PORT"),
        ("carrier:pigeon", "not a link"),
        ("", "not a link"),
        ("/no/such/tty", "cannot open the serial device"),
        (__file__, "cannot open the serial device"),
    ],
)
def test_a_wrong_link_is_named(url, cause):
    with pytest.raises(InputError, match=cause):
        open_link(url)


def test_a_port_in_use_is_refused():
    with Udp(("127.0.0.1", 0)) as first, pytest.raises(InputError, match="cannot listen there"):
        Udp(first.address)


def test_the_radio_sends_each_frame_to_its_target():
    with Udp(("127.0.0.1", 0)) as peer, Udp(("127.0.0.1", 0)) as edge:
        radio = Radio(Link({1: ("127.0.0.1", free_port()), 2: peer.address}, edge.address), 1)
        link = SwarmLink(1, bytes(32), 0.0)
        to_all, to_edge = link.seal(Kind.STATE, b"a", 0.0), link.seal(Kind.BRIEF, b"b", 0.0, EDGE_ID)
        with radio.transport:
            radio.send(to_all + to_edge)
        assert (eventually(peer.read), eventually(edge.read)) == (to_all, to_edge)
