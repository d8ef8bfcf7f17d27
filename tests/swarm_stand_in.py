"""Drones as the edge sees them: statuses, findings and briefs on the signed link, with no agent behind them."""

import contextlib
import random
import time
from dataclasses import replace

from live_rig import in_thread
from rig import straight_site

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.packets import EDGE_ID, Kind, Phase, Remark, Status
from hacasdm_runtime.link.swarm import SwarmLink
from hacasdm_runtime.link.transports import Udp, wait


def grid_fleet(drones, classes=PAPER_CLASSES):
    """A square of drones 2 m apart, whose classes take turns."""
    names, side = list(classes), round(drones**0.5)
    slots = [(side - 1 - 2.0 * (k // side), 2.0 * (k % side) - side + 1) for k in range(drones)]
    return Fleet(dict(classes), tuple(Drone(k + 1, names[k % len(names)], slot) for k, slot in enumerate(slots)))


class StandIn:
    def __init__(self, site, drone_id, bundle, now_s, findings=(), **status):
        self.id, self.skills, self.findings = drone_id, [], findings
        self.brief = random.Random(drone_id).randbytes(OBSERVATION_SIZE)
        model = bytes.fromhex(bundle.digest)[:8], bundle.manifest.model_version
        place = tuple(site.route.start_slots()[site.fleet.index_of(drone_id)])
        usual = Status(Phase.FLYING, 3, True, True, 80, 0, 4, 0, 3, place, site.digest, site.fleet_digest, *model, "")
        self.status = usual._replace(findings=len(findings), **status)
        self._link = SwarmLink(drone_id, site.keys.secret, now_s)

    def speak(self, now_s):
        said = (Kind.STATUS, self.status.pack()), (Kind.BRIEF, self.brief)
        return b"".join(self._link.seal(kind, body, now_s, EDGE_ID) for kind, body in said)

    def receive(self, data, now_s):
        packets, reply = self._link.open(self._link.authentic(Framer().feed(data)), now_s)
        self.skills += [packet.body[0] for packet in packets if packet.kind == Kind.SKILL]
        for query in (packet for packet in packets if packet.kind == Kind.QUERY):
            remarks = [(Kind.FINDING, Remark(place, *finding).pack()) for place, finding in enumerate(self.findings)]
            for kind, body in [(Kind.STATUS, self.status.pack()), *remarks]:
                reply += self._link.seal(kind, body, now_s, query.source)
        return reply


def on_air(site, drones):
    """Put stand-ins on their own UDP ports, speaking twice a second, for the length of a `with` block."""

    def work(stop):
        with contextlib.ExitStack() as stack:
            ends = {stack.enter_context(Udp(site.link.drones[drone.id], [site.link.edge])): drone for drone in drones}
            speak_s = 0.0
            while not stop.is_set():
                if time.monotonic() >= speak_s:
                    speak_s = time.monotonic() + 0.5
                    for end, drone in ends.items():
                        end.send(drone.speak(time.monotonic()))
                for end in wait(ends, speak_s - time.monotonic()):
                    for data, sender in end.receive():
                        end.send(ends[end].receive(data, time.monotonic()), sender)

    return in_thread(work)


def site_of(fleet):
    """A site for a fleet, with a free port for each drone."""
    with contextlib.ExitStack() as stack:
        addresses = {drone.id: stack.enter_context(Udp(("127.0.0.1", 0))).address for drone in fleet.drones}
    site = straight_site(fleet=fleet, length_m=60, half_width_m=20)
    return replace(site, link=site.link._replace(drones=addresses))
