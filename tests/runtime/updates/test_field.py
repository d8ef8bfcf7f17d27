"""`fly`, `edge` and `swarm` together, as processes on real links."""

import contextlib
import json
import subprocess
import sys

from edge_rig import INSTALLED, Field, model
from live_rig import field_site, powered
from rig import Aircraft, Rig, eventually, free_port, straight_site

from hacasdm_runtime import cli
from hacasdm_runtime.agent.companion import Handover
from hacasdm_runtime.agent.replay import replay_log
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.link.transports import open_link
from hacasdm_runtime.model.bundle import save_bundle

WITHOUT = """
import sys
from hacasdm_runtime.cli import main
status = main()
sys.exit(status or " ".join(sys.modules.keys() & {}) or 0)
"""


def test_an_update_in_flight_waits_for_the_landing_and_a_killed_edge_loses_nothing(tmp_path, capsys):
    field, port = Field(tmp_path, field_site(1)), free_port()
    aircraft = Aircraft(field.site, 0, "px4", (0, 0, 0))
    save_bundle(INSTALLED, tmp_path / "1.zip")

    def launch(absent, *arguments):
        command = [sys.executable, "-c", WITHOUT.format(["torch", "hacasdm_sitl", *absent]), *arguments, "--site=site"]
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        return process

    def start_edge():
        process = launch([], "edge", "serve", "1.zip")
        assert process.stdout.readline().startswith("Serving 127.0.0.1:")
        return process

    def swarm(*arguments):
        status = cli.main(["swarm", *arguments, "--site", str(tmp_path / "site"), "--json"])
        return json.loads(capsys.readouterr().out) | {"status": status}

    def contents(folder):
        return [path.read_bytes() for path in sorted(folder.glob("*.tlog"))]

    with contextlib.ExitStack() as stack:
        edge = start_edge()
        drone = launch(["aiohttp"], "fly", "1.zip", "--id=1", f"--link=udpin:127.0.0.1:{port}")
        link = stack.enter_context(open_link(f"udpout:127.0.0.1:{port}"))
        stack.enter_context(powered(aircraft, link.read, link.send, link.send))
        eventually(lambda: contents(field.store.logs), 600)
        assert swarm("start", "--wait=60")["status"] == 0
        field.publish(model(2, 200_000))
        eventually(lambda: any(path.stat().st_size for path in tmp_path.glob("models/drone1/*.part")))
        edge.kill()
        north_m = aircraft.position[0]
        eventually(lambda: aircraft.position[0] > north_m + 3)
        assert swarm("land")["status"] == 0
        eventually(lambda: swarm("status")["drones"][0]["phase"] == "landed")
        refused = swarm("start")
        assert (refused["status"], refused["answers"]) == (1, [])
        assert "holds model 1" in refused["findings"][0]["text"]
        assert refused["findings"][1]["text"].startswith("is assigned model 2")

        edge = start_edge()
        eventually(lambda: swarm("status")["drones"][0].get("model_version") == 2)
        assert "model" not in str(swarm("preflight")["findings"])
        eventually(lambda: len(contents(field.store.logs)) == 2)
        drone.terminate()
        edge.terminate()
        assert (drone.wait(60), edge.wait(60)) == (0, 0)

    (flight, after), (uploaded, begun) = contents(tmp_path / "logs"), contents(field.store.logs)
    assert (uploaded, after[: len(begun)]) == (flight, begun)
    replayed = replay_log(min(field.store.logs.iterdir()), tmp_path / "1.zip")
    assert replayed.reproduced == replayed.setpoints > 20


def test_a_checked_bundle_waits_until_the_drone_is_known_to_be_disarmed_and_no_peer_flies(field, tmp_path):
    rig = Rig(straight_site(2, length_m=200)).cruise()
    field.publish(model(2))
    (updater := field.boot(2)).round()
    drone, switched = rig.drones[1], []
    handover = Handover(drone.agent, updater)

    def run(seconds):
        for _ in range(10 * seconds):
            rig.tick()
            switched.append(handover(rig.now))
        return any(switched)

    assert updater.ready
    assert (run(2), drone.agent.phase) == (False, Phase.FLYING)
    rig.order(Order.LAND, [2])
    assert (run(20), drone.agent.phase) == (False, Phase.LANDED)
    assert rig.order(Order.START, [2])[2].text.endswith("switches once all are down and disarmed")
    drone.to_agent = lambda _: b""
    rig.order(Order.LAND, [1])
    assert (run(20), rig.drones[0].agent.phase) == (False, Phase.LANDED)
    drone.to_agent = lambda data: data
    assert run(2)
    (tmp_path / "flight.tlog").write_bytes(drone.log.getvalue())
    save_bundle(INSTALLED, tmp_path / "1.zip")
    replayed = replay_log(tmp_path / "flight.tlog", tmp_path / "1.zip")
    assert (replayed.reproduced, replayed.largest_difference) == (replayed.setpoints, 0.0)
