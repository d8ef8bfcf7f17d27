"""The agent: bytes and a clock in, bytes out. The same one runs in simulation, in replay and on the aircraft."""

from math import inf
from typing import NamedTuple

from hacasdm_runtime.agent import recording
from hacasdm_runtime.agent.autopilot import STILL, Autopilot
from hacasdm_runtime.agent.broadcast import Broadcast
from hacasdm_runtime.agent.camera import CAMERA_MESSAGES, Scanner
from hacasdm_runtime.agent.checks import Finding, check_drone
from hacasdm_runtime.agent.flight import ON_GROUND, Flight
from hacasdm_runtime.agent.limits import class_limits
from hacasdm_runtime.agent.options import Options
from hacasdm_runtime.agent.team import Team
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.agent.troubles import LONGEST_ROUND_TRIP_S
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.decider import Decider, Setpoint
from hacasdm_runtime.decision.layout import CONTROL_HZ, SKILL_TICKS, SKILLS
from hacasdm_runtime.decision.setup import USUAL_LINK_S
from hacasdm_runtime.link import orders
from hacasdm_runtime.link.images import unpack_image
from hacasdm_runtime.link.mavlink import Decoder, Framer, is_signed
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, CommandAck, Heartbeat
from hacasdm_runtime.link.packets import BREAKS_TEXT, EDGE_ID, Kind, Phase, Relayed, Remark, State, Status, describe
from hacasdm_runtime.link.swarm import Packet, SwarmLink
from hacasdm_runtime.link.tlog import TIME_STEP_US, Channel, TlogWriter
from hacasdm_runtime.model.bundle import Bundle

__all__ = ["Agent", "Options", "Output"]

_STEPS_PER_S = 1e6 / TIME_STEP_US
_ORDER_LEAD_S = 2.0  # how far ahead of our clock the operator's estimate of it may be
_DEAF_S = 1.0
_BREAKS_TOLD_S = 1.0  # apart, so that a run of them does not flood a ground station


class Output(NamedTuple):
    """What one tick sends, by link."""

    autopilot: bytes
    peers: bytes
    edge: bytes


class Agent:
    """One drone's companion. Hand it what arrives on each link, and call `tick` every 0.1 s.

    `now_s` is any monotonic clock. `nonce` is for repeatable simulations: in the field it must be left to chance.
    """

    def __init__(
        self,
        site: Site,
        drone_id: int,
        bundle: Bundle,
        now_s: float,
        *,
        options: Options | None = None,
        nonce: bytes | None = None,
        log: TlogWriter | None = None,
    ) -> None:
        self.site, self.drone_id, self.options = site, drone_id, options or Options()
        self._index = site.fleet.index_of(drone_id)
        self._indices = {drone.id: index for index, drone in enumerate(site.fleet.drones)}
        vehicle = site.fleet.held_to(bundle.manifest.handling).vehicle(self._index)
        self.decider = Decider(
            bundle, site.fleet, self._index, site.route, site.fence, backend=self.options.backend,
            thinnest_m=site.safety.thinnest_obstacle_m, shield=self.options.shield, sharing=self.options.sharing,
        )  # fmt: skip
        self.telemetry = Telemetry(drone_id, site.frame)
        self.autopilot = Autopilot(self.telemetry, class_limits(vehicle), self.options.position_hz)
        self.team = Team(site, self._index, self.decider)
        self.flight = Flight(site, self.autopilot, self.team, self.decider)
        self.link = SwarmLink(drone_id, site.keys.secret, 0.0, nonce)
        self._scanner, self._broadcast = Scanner(vehicle.camera), Broadcast(self.link, self.team, self._index)
        self._decoder = Decoder([*self.telemetry.kinds, CommandAck, *CAMERA_MESSAGES])
        self._framers = {channel: Framer() for channel in (Channel.AUTOPILOT, Channel.CAMERA, Channel.RADIO)}
        self._model = bytes.fromhex(bundle.digest)[:8], min(bundle.manifest.model_version, 2**32 - 1)
        self._start_s, self._bundle_digest = now_s, bundle.digest
        self._log: TlogWriter | None = None
        self._ticks, self._barred, self._breaks = 0, "", 0
        self._breaks_told_s = -inf
        self._tuned_for: object = None
        self._announced = self.flight.phase, self.flight.note
        self._last_order, self._last_answer = b"", Remark(0, True, "")
        if log:
            self.record(log)

    @property
    def phase(self) -> Phase:
        """Where it is in its flight."""
        return self.flight.phase

    @property
    def note(self) -> str:
        """Why, where there is more to say."""
        return self.flight.note

    @property
    def setpoint(self) -> Setpoint | None:
        """What the decider made at the last tick, if it ran."""
        return self.flight.setpoint

    @property
    def arrived(self) -> bool:
        """Whether it has reached its goal slot."""
        return self.decider.arrived

    @property
    def in_control(self) -> bool:
        """Whether the vehicle depends on it."""
        return self.flight.in_control and not self.options.shadow

    def record(self, log: TlogWriter) -> None:
        """Log all that it hears and commands. Only a log begun before anything else can be replayed exactly."""
        self._log = log
        header = recording.header_frames(self.site, self.drone_id, self.link.nonce, self.options, self._bundle_digest)
        log.write(0.0, Channel.SENT, header)

    def receive_autopilot(self, data: bytes, now_s: float) -> None:
        """Bytes from the autopilot's link, on which this vehicle's camera may speak too."""
        now_s = self._own_time(now_s)
        for frame in self._frames(Channel.AUTOPILOT, data, now_s):
            if (message := self._decoder.decode(frame)) is None:
                continue
            if type(message) in CAMERA_MESSAGES:
                if message.source_system == self.drone_id and message.source_component != AUTOPILOT_COMPONENT:
                    self._scanner.read(message, frame, now_s)
            elif type(message) is CommandAck:
                self.autopilot.acknowledge(message)
            else:
                self.telemetry.read(message, now_s)
                if type(message) is Heartbeat and message.source_component == AUTOPILOT_COMPONENT:
                    self.telemetry.signs = is_signed(frame)

    def receive_camera(self, data: bytes, now_s: float) -> None:
        """Bytes from a link that only the camera uses, whatever ids it gives itself."""
        now_s = self._own_time(now_s)
        for frame in self._frames(Channel.CAMERA, data, now_s):
            if type(message := self._decoder.decode(frame)) in CAMERA_MESSAGES:
                self._scanner.read(message, frame, now_s)

    def receive_radio(self, data: bytes, now_s: float) -> bytes:
        """Bytes from the swarm's link. Returns what to send straight back to their sender."""
        now_s = self._own_time(now_s)
        packets, reply = self.link.open(self._frames(Channel.RADIO, data, now_s), now_s)
        for packet in packets:
            try:
                reply += self._take(packet, now_s)
            except ValueError:  # signed with the secret, yet not a packet of its kind
                continue
        return reply

    def tick(self, now_s: float) -> Output:
        """Decide, and return what to send."""
        now_s = self._own_time(now_s)
        autopilot, flight, telemetry = self.autopilot, self.flight, self.telemetry
        autopilot.upkeep(now_s)
        self._tune()
        fix, images = telemetry.fix(now_s), self._scanner.images(telemetry, now_s)
        images = images if telemetry.airborne else []
        for image in images:
            self.decider.add_image(self._index, image)
        (flight.shadow if self.options.shadow else flight.tick)(now_s, fix)
        self._announce(now_s)

        position, velocity = (fix.position, fix.velocity) if fix else (None, STILL)
        state = State(
            flight.phase, telemetry.airborne, flight.member, self.team.heard(now_s), self.team.own_speed_mps,
            position, velocity, self._plan(now_s) if fix or flight.setpoint else b"",
        )  # fmt: skip
        shared = images[-1] if images and not flight.troubles.doubtful else None  # peers would misplace what it shows
        to_peers, relays = self._broadcast.seal(state, shared, now_s)
        to_edge = b""
        self._ticks += 1
        if flight.setpoint and self._ticks % SKILL_TICKS == 0:
            to_edge += self.link.seal(Kind.BRIEF, self.decider.brief(), now_s, EDGE_ID)
        if self._ticks % CONTROL_HZ == 0:
            to_edge += self.link.seal(Kind.STATUS, self._status(self._findings(now_s), now_s).pack(), now_s, EDGE_ID)
        if self._log:
            self._log.write(now_s, Channel.SENT, [*autopilot.commands, *autopilot.outbox, *Framer().feed(to_peers)])
        to_autopilot = b"".join(autopilot.outbox if self.options.shadow else autopilot.commands + autopilot.outbox)
        autopilot.commands.clear()
        autopilot.outbox.clear()
        return Output(to_autopilot, to_peers + relays, to_edge)

    def stop(self, now_s: float) -> None:
        """Prepare to exit. Keep ticking while `in_control`, and the vehicle is left hovering."""
        now_s = self._own_time(now_s)
        if self._log:
            self._log.write(now_s, Channel.SENT, [recording.marker(self.drone_id, recording.STOP_TYPE)])
        if self.in_control:
            self.flight.stop(now_s)

    def anyone_flies(self, now_s: float) -> bool:
        """Whether this drone is armed or about to be, or hears a peer that is in the air."""
        peers = self.team.present(self._own_time(now_s)).values()
        return self.in_control or self.telemetry.armed or any(state.airborne for state in peers)

    def bar(self, reason: str, now_s: float) -> None:
        """Refuse to start for this reason, or with an empty one, no longer."""
        if reason != self._barred:
            self._barred = reason
            if self._log:
                marker = recording.marker(self.drone_id, recording.BARRED_TYPE, reason.encode())
                self._log.write(self._own_time(now_s), Channel.SENT, [marker])

    def _own_time(self, now_s: float) -> float:
        """Seconds since the start, exactly as the log will give them back."""
        return round((now_s - self._start_s) * _STEPS_PER_S) / _STEPS_PER_S

    def _frames(self, channel: Channel, data: bytes, now_s: float) -> list[bytes]:
        frames = self._framers[channel].feed(data)
        if channel == Channel.RADIO:
            frames = self.link.authentic(frames)
        if self._log:
            self._log.write(now_s, channel, frames)
        return frames

    def _plan(self, now_s: float) -> bytes:
        """None from a drone that hears nobody. Peers wait for the answers of one whose plans they get."""
        return self.decider.announce() if self.team.heard(now_s, _DEAF_S) else b""

    def _announce(self, now_s: float) -> None:
        """Tell any ground station, and so the log, of a new phase and of breaks of the invariant."""
        flight, breaks = self.flight, self.decider.invariant_breaks
        if (flight.phase, flight.note) != self._announced:
            self._announced = flight.phase, flight.note
            grave = flight.note not in ("", "arrived", "shadow")
            self.autopilot.announce(describe(flight.phase, flight.note), grave)
        if breaks != self._breaks and now_s - self._breaks_told_s >= _BREAKS_TOLD_S:
            if breaks > self._breaks:
                self._breaks_told_s = now_s
                self.autopilot.announce(f"{BREAKS_TEXT}: {breaks}", grave=True)
            self._breaks = breaks

    def _tune(self) -> None:
        """Keep the decider to the autopilot's limits, its link's delay and its position's error."""
        limits, troubles = self.autopilot.limits, self.flight.troubles
        measured_s = self.telemetry.clock.loop_delay_s
        delay_s = USUAL_LINK_S if measured_s is None else round(min(measured_s, LONGEST_ROUND_TRIP_S), 2)
        if (limits, delay_s) != self._tuned_for:
            self._tuned_for = limits, delay_s
            self.decider.set_limits(**limits._asdict(), link_delay_s=delay_s)
        self.decider.set_accuracy(troubles.position_error_m, troubles.extra_wander_m)
        self.team.own_speed_mps = self.decider.speed_mps

    def _take(self, packet: Packet, now_s: float) -> bytes:
        source, kind, sent_s, body = packet
        peer = self._indices.get(source)
        if kind == Kind.STATE and peer is not None:
            self.team.hear(peer, Relayed(source, self.link.sessions[source].nonce, sent_s, body), now_s, direct=True)
        elif kind == Kind.IMAGE and peer is not None:
            if self.telemetry.airborne and self.decider.wants_images_of(peer):
                self.decider.add_image(peer, unpack_image(body, sent_s))
        elif kind == Kind.RELAY and peer is not None:
            relayed = Relayed.unpack(body, sent_s)
            if relayed.source in self._indices and relayed.source != self.drone_id:
                self.team.hear(self._indices[relayed.source], relayed, now_s, direct=False)
        elif kind == Kind.SKILL and source == EDGE_ID and len(body) == 1 and body[0] < SKILLS:
            self.decider.set_skill(body[0], sent_s)
        elif kind == Kind.QUERY:
            findings = self._findings(now_s)
            replies = [(Kind.STATUS, self._status(findings, now_s).pack())]
            replies += [(Kind.FINDING, Remark(place, *finding).pack()) for place, finding in enumerate(findings)]
            return b"".join(self.link.seal(kind, body, now_s, source) for kind, body in replies)
        elif kind == Kind.ORDER and (answer := self._answer(body, now_s)):
            return self.link.seal(Kind.ANSWER, answer.pack(), now_s, source)
        return b""

    def _answer(self, body: bytes, now_s: float) -> Remark | None:
        """Obey an order once, however often it comes. One for another drone, boot or moment gets no answer."""
        if body == self._last_order:
            return self._last_answer
        order = orders.SignedOrder.unpack(body)
        fresh = (
            order.time_ms > self._last_answer.about and -_ORDER_LEAD_S < now_s - order.time_ms / 1000 < orders.VALID_S
        )
        if not (fresh and order.drone_id == self.drone_id and order.nonce == self.link.nonce):
            return None
        if not orders.is_signed_by(body, self.site.keys.operator):
            return Remark(order.time_ms, True, "not signed with this site's operator key")
        refusal = self._objection(order, now_s) or self.flight.obey(order.order, now_s)
        self._last_order, self._last_answer = body, Remark(order.time_ms, bool(refusal), refusal or "")
        return self._last_answer

    def _objection(self, order: orders.SignedOrder, now_s: float) -> str | None:
        if self.options.shadow:
            return "it runs with --shadow, and commands nothing"
        if order.order != orders.Order.START:
            return None
        if (order.site_digest, order.fleet_digest) != (self.site.digest, self.site.fleet_digest):
            return "it holds another site or fleet"
        return next((finding.text for finding in self._findings(now_s) if finding.blocking), None)

    def _findings(self, now_s: float) -> list[Finding]:
        if self.options.shadow:
            return [Finding(True, "runs with --shadow, and commands nothing")]
        if self.phase in ON_GROUND or self.phase == Phase.RELEASED:
            findings = check_drone(
                self.site, self._index, self.autopilot, self.team, self._scanner, self.decider, now_s
            )
            return [Finding(True, self._barred), *findings] if self._barred else findings
        return []

    def _status(self, findings: list[Finding], now_s: float) -> Status:
        telemetry, fix = self.telemetry, self.telemetry.fix(now_s)
        fit = not any(finding.blocking for finding in findings)
        return Status(
            self.phase, telemetry.autopilot_type, telemetry.armed, fit, telemetry.battery_pct,
            round(100 * self.decider.progress), len(self.team.present(now_s)), len(findings),
            round(100 * (telemetry.accuracy_m or 0)), fix.position if fix else None,
            self.site.digest, self.site.fleet_digest, *self._model, self.note,
        )  # fmt: skip
