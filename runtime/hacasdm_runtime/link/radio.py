"""The swarm's link on a real network: who is at which address."""

import time
from collections.abc import Callable

from hacasdm_runtime.config.site import Link
from hacasdm_runtime.link.packets import EDGE_ID, EVERYONE
from hacasdm_runtime.link.swarm import datagrams
from hacasdm_runtime.link.transports import Address, Udp, open_link


class Radio:
    """The socket of one drone, the edge or the operator, which takes any free port.

    With `url`, everything goes to that one link instead, for a mesh radio or a simulated one to spread.
    """

    def __init__(self, addresses: Link, system_id: int, url: str | None = None, baud: int = 921600) -> None:
        self._routes: dict[int, list[Address]] = {}
        if url:
            self.transport = open_link(url, baud)
            return
        others = {**addresses.drones, EDGE_ID: addresses.edge}
        own = others.pop(system_id, None)
        drones = [address for other, address in others.items() if other != EDGE_ID]
        self._routes = {other: [address] for other, address in others.items()}
        self._routes[EVERYONE] = [addresses.broadcast] if addresses.broadcast else drones
        if own and addresses.broadcast and system_id != EDGE_ID:
            own = "", own[1]  # a socket bound to one address hears no broadcasts
        self.transport = Udp(own, others.values())

    def send(self, frames: bytes) -> None:
        """Send sealed packets, each to its target as one datagram."""
        for target, packet in datagrams(frames):
            if not self._routes:
                self.transport.send(packet)
            for address in self._routes.get(target, ()):
                self.transport.send(packet, address)

    def serve(self, receive: Callable[[bytes, float], bytes]) -> None:
        """Hand what has arrived to `receive`, with the monotonic time, and send each reply back where it came from."""
        for data, sender in self.transport.receive():
            self.transport.send(receive(data, time.monotonic()), sender)
