"""Links that are late, and a radio that also loses packets."""

import random
from collections import deque
from collections.abc import Iterable

from hacasdm_runtime.link.packets import EDGE_ID, EVERYONE, OPERATOR_ID
from hacasdm_runtime.link.swarm import datagrams

_EARLY_S = 1e-6


class DelayLine:
    """Gives bytes back `delay_s` after they were put in, and later still once it is told to `fall_behind`."""

    def __init__(self, delay_s: float) -> None:
        self._delay_s = delay_s - _EARLY_S
        self._growth = self._growing_from_s = 0.0
        self._waiting: deque[tuple[float, bytes]] = deque()

    def fall_behind(self, share: float, now_s: float) -> None:
        """From now on, the delay grows by this share of the time."""
        self._growth, self._growing_from_s = share, now_s

    def put(self, data: bytes, now_s: float) -> None:
        if data:
            self._waiting.append((now_s + self._delay_s + self._growth * (now_s - self._growing_from_s), data))

    def take(self, now_s: float) -> bytes:
        waiting, data = self._waiting, b""
        while waiting and waiting[0][0] <= now_s:
            data += waiting.popleft()[1]
        return data


class Radio:
    """One medium for stations known by their system ids. Each receiver loses each datagram by its own chance.

    As with a site's addresses, what is sent to everyone goes to the drones.
    """

    def __init__(self, stations: Iterable[int], delay_s: float, loss: float, seed: int) -> None:
        self._lines = {station: DelayLine(delay_s) for station in stations}
        self._loss, self._chance = loss, random.Random(seed).random
        self._cut: dict[int, set[int]] = {station: {station} for station in self._lines}  # whom each does not reach

    def send(self, sender: int, data: bytes, now_s: float) -> None:
        """Transmit whole packets."""
        if data and sender in self._lines:
            unreached = self._cut[sender]
            for target, packet in datagrams(data):
                for station, line in self._lines.items():
                    meant = station not in (EDGE_ID, OPERATOR_ID) if target == EVERYONE else station == target
                    if meant and station not in unreached and self._chance() >= self._loss:
                        line.put(packet, now_s)

    def receive(self, station: int, now_s: float) -> bytes:
        """What has reached a station."""
        return self._lines[station].take(now_s) if station in self._lines else b""

    def silence(self, station: int) -> None:
        """From now on a station neither sends nor hears."""
        self._lines.pop(station, None)

    def cut(self, first: int, second: int) -> None:
        """From now on two stations do not hear each other."""
        self._cut[first].add(second)
        self._cut[second].add(first)
