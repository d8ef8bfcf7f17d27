"""Companion computers: the agent in this process, or `hacasdm fly` in its own. Either way only bytes cross."""

import io
import subprocess
import sys
import time
from pathlib import Path
from typing import Protocol

import numpy as np

from hacasdm_runtime.agent.core import Agent
from hacasdm_runtime.decision.decider import Setpoint
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.mavlink import Decoder
from hacasdm_runtime.link.messages import StatusText, TextJoiner, ends_text
from hacasdm_runtime.link.packets import BREAKS_TEXT, Phase
from hacasdm_runtime.link.tlog import TlogWriter
from hacasdm_runtime.link.transports import Udp

_LOOPBACK = "127.0.0.1"
_EXIT_S = 2.0


class Companion(Protocol):
    """One drone's agent, as the harness sees it."""

    phase: Phase
    note: str
    setpoint: Setpoint | None
    """The last decision, where the harness can see it."""
    invariant_breaks: int

    def mapped(self) -> np.ndarray:
        """[N, 3] the centres of the occupied voxels in its map, where the harness can see it."""

    def exchange(self, autopilot: bytes, camera: bytes, radio: bytes, now_s: float) -> tuple[bytes, bytes]:
        """Hand over what arrived on its three links. Returns what it sends to the autopilot, and on the radio."""

    def kill(self) -> None:
        """End it with no chance to tidy up."""

    def close(self) -> bytes:
        """End it, and return its tlog."""


class LocalAgent:
    """An agent on the simulation's clock."""

    def __init__(self, agent: Agent, keep_log: bool) -> None:
        self.phase, self.note, self.setpoint = agent.phase, agent.note, agent.setpoint
        self._agent, self._alive, self._ticks = agent, True, 0
        self._log, self.invariant_breaks = io.BytesIO(), 0
        if keep_log:
            agent.record(TlogWriter(self._log, time.time()))

    def mapped(self) -> np.ndarray:
        return self._agent.decider.mapped()

    def exchange(self, autopilot: bytes, camera: bytes, radio: bytes, now_s: float) -> tuple[bytes, bytes]:
        if not self._alive:
            return b"", b""
        agent = self._agent
        if autopilot:
            agent.receive_autopilot(autopilot, now_s)
        if camera:
            agent.receive_camera(camera, now_s)
        reply = agent.receive_radio(radio, now_s) if radio else b""
        if now_s < self._ticks * TICK_S - 1e-6:
            return b"", reply
        self._ticks += 1
        output = agent.tick(now_s)
        self.phase, self.note, self.setpoint = agent.phase, agent.note, agent.setpoint
        self.invariant_breaks = agent.decider.invariant_breaks
        return output.autopilot, reply + output.peers + output.edge

    def kill(self) -> None:
        self._alive, self.setpoint = False, None

    def close(self) -> bytes:
        return self._log.getvalue()


class AgentProcess:
    """`hacasdm fly`, over three loopback UDP links. Its phase is read from the texts that it sends the autopilot."""

    def __init__(self, drone_id: int, site_dir: Path, bundle: Path | None) -> None:
        self.phase, self.note = Phase.CONNECTING, ""
        self.setpoint: Setpoint | None = None
        self.invariant_breaks = 0
        self._drone_id, self._folder = drone_id, site_dir.with_name(f"drone-{drone_id}")
        self._folder.mkdir()
        self._texts, self._joiner, self._killed = Decoder([StatusText]), TextJoiner(), False
        self._autopilot, self._camera, self._radio = Udp((_LOOPBACK, 0)), Udp((_LOOPBACK, 0)), Udp((_LOOPBACK, 0))
        self._camera_address = _free_address()  # an agent never speaks on this link, so it must be the one to listen
        flags = {
            "--site": site_dir,
            "--id": drone_id,
            "--link": f"udpout:{_LOOPBACK}:{self._autopilot.address[1]}",
            "--camera-link": f"udpin:{_LOOPBACK}:{self._camera_address[1]}",
            "--radio": f"udpout:{_LOOPBACK}:{self._radio.address[1]}",
            "--logs": self._folder,
        }
        command = [sys.executable, "-m", "hacasdm_runtime", "fly", *([str(bundle.resolve())] if bundle else [])]
        with (self._folder / "output").open("wb") as output:
            arguments = ["--no-updates", *(f"{flag}={value}" for flag, value in flags.items())]
            self._process = subprocess.Popen(
                command + arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def mapped(self) -> np.ndarray:
        return np.zeros((0, 3))

    def exchange(self, autopilot: bytes, camera: bytes, radio: bytes, now_s: float) -> tuple[bytes, bytes]:
        if self._process.poll() is not None and not self._killed:
            output = (self._folder / "output").read_text(errors="replace").strip()
            raise InputError(f"the agent of drone {self._drone_id} ended with {self._process.returncode}: {output}")
        self._autopilot.send(autopilot)
        self._camera.send(camera, self._camera_address)
        self._radio.send(radio)
        sent = self._autopilot.read()
        for message in self._texts.feed(sent):
            name, _, note = self._joiner.add(message).decode(errors="replace").partition(": ")
            if name.upper() in Phase.__members__ and ends_text(message):
                self.phase, self.note = Phase[name.upper()], note
            elif name == BREAKS_TEXT:
                self.invariant_breaks = int(note)
        return sent, self._radio.read()

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def close(self) -> bytes:
        self._process.terminate()
        try:
            self._process.wait(_EXIT_S)
        except subprocess.TimeoutExpired:  # it is still trying to stop a vehicle that no longer answers
            self._process.kill()
            self._process.wait()
        for link in (self._autopilot, self._camera, self._radio):
            link.close()
        return b"".join(path.read_bytes() for path in sorted(self._folder.glob("*.tlog")))


def _free_address() -> tuple[str, int]:
    probe = Udp((_LOOPBACK, 0))
    with probe:
        return probe.address
