"""What `hacasdm fly` costs while it flies through a forest with four peers: CPU, memory, and the time to be ready.

    PYTHONPATH=tests python tests/benchmarks/onboard_process.py [--bundle FILE] [--autopilot px4] [--update]

Linux only. The peers and all five aircraft run in this process, and are not counted. With `--update`, so does an edge,
which sends skills, and over TLS a bundle that is published as the flight begins.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tyro
from edge_rig import Field, next_version
from live_rig import field_site, flying_in_process, powered
from rig import PRIVATE, Aircraft, eventually, free_port

from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.tlog import Channel, TlogReader
from hacasdm_runtime.link.transports import open_link
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.operator.session import Swarm


def cpu_s(process):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def peak_mib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def ticks_ms(folder, skipped_bytes):
    """From each tick to the next, as logged."""
    records = TlogReader((folder / "drone1-00001.tlog").read_bytes()[skipped_bytes:])
    return np.diff(sorted({record.time_us for record in records if record.channel == Channel.SENT})) / 1000


def main(bundle: Path | None = None, autopilot: str = "ardupilot", seconds: float = 30.0, update: bool = False):
    site, model, port = field_site(5), load_bundle(bundle), free_port()
    trees = np.random.default_rng(0).uniform((8, -15, 0.05), (200, 15, 0.5), (576, 3))  # 0.1 a square metre
    aircraft = Aircraft(site, 0, autopilot, site.route.start_slots()[0] * (1, 1, 0), trees)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        field = Field(folder, site, "127.0.0.2")
        site = field.site
        if update:
            stack.enter_context(field.serve(model))
        for index in range(1, 5):
            stack.enter_context(flying_in_process(site, index, model, trees))
        command = [sys.executable, "-m", "hacasdm_runtime", "fly", *([bundle] if bundle else []), "--id", "1"]
        command += [
            "--site",
            folder / "site",
            "--link",
            f"udpin:127.0.0.1:{port}",
            "--logs",
            folder,
            "--models",
            folder,
        ]
        started_s = time.monotonic()
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        assert "drone 1: ready\n" in iter(process.stderr.readline, "")
        result = {"ready_s": time.monotonic() - started_s, "ready_cpu_s": cpu_s(process)}

        link = stack.enter_context(open_link(f"udpout:127.0.0.1:{port}"))

        def send(frames):
            for frame in Framer().feed(frames):  # a datagram each, as autopilots send them
                link.send(frame)

        stack.enter_context(powered(aircraft, link.read, send, send))
        with Swarm(site, PRIVATE.operator) as swarm:
            swarm.start(wait_s=30)
        eventually(lambda: aircraft.velocity[0] > 1)
        if update:
            field.publish(next_version(model))
        before_s, log_bytes = cpu_s(process), (folder / "drone1-00001.tlog").stat().st_size
        time.sleep(seconds)
        result["core_pct"] = 100 * (cpu_s(process) - before_s) / seconds
        result["peak_mib"], result["flown_m"] = peak_mib(process), aircraft.position[0]
        result["log_mib_per_hour"] = (
            ((folder / "drone1-00001.tlog").stat().st_size - log_bytes) / 2**20 / seconds * 3600
        )
        result["downloaded_mib"] = sum(path.stat().st_size for path in folder.glob("drone1/*.part")) / 2**20
        result["tick_p99_ms"], result["longest_tick_ms"] = np.percentile(ticks_ms(folder, log_bytes), (99, 100))
    print(json.dumps({name: round(value, 2) for name, value in result.items()}))


if __name__ == "__main__":
    tyro.cli(main)
