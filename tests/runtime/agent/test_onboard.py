"""`fly` and `swarm` on real links and the real clock."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import tty

from live_rig import field_site, flying_in_process, powered
from rig import PRIVATE, Aircraft, constant_bundle, eventually, free_port

from hacasdm_runtime import cli
from hacasdm_runtime.agent.replay import replay_log
from hacasdm_runtime.config.keys import save_private_keys
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.link.transports import open_link
from hacasdm_runtime.model.bundle import save_bundle
from hacasdm_runtime.operator import session
from hacasdm_runtime.operator.session import Swarm


def test_fly_on_a_serial_port_with_a_camera_link_under_the_swarm_commands(tmp_path, capsys):
    site, bundle = field_site(1), tmp_path / "bundle.zip"
    save_site(site, tmp_path / "site")
    save_private_keys(PRIVATE, tmp_path / "site-keys")
    save_bundle(constant_bundle(), bundle)
    aircraft, camera_port = Aircraft(site, 0, "px4", (0, 0, 0), stock=True), free_port()
    master, slave = os.openpty()
    tty.setraw(slave)
    os.set_blocking(master, False)

    def on_pty(call, argument):
        with contextlib.suppress(BlockingIOError):
            return call(master, argument)

    def swarm(*arguments):
        status = cli.main(["swarm", *arguments, "--site", str(tmp_path / "site"), "--json"])
        return status, json.loads(capsys.readouterr().out)

    command = [sys.executable, "-um", "hacasdm_runtime", "fly", bundle, "--site", "site", "--id", "1"]
    command += ["--link", os.ttyname(slave), "--camera-link", f"udpin:127.0.0.1:{camera_port}"]
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind(f"\0hacasdm-test-{camera_port}")
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1", "NOTIFY_SOCKET": f"@hacasdm-test-{camera_port}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with systemd, open_link(f"udpout:127.0.0.1:{camera_port}") as camera, contextlib.ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        stack.callback(process.kill)
        assert "drone 1: ready\n" in iter(process.stdout.readline, "")
        read, write = (lambda: on_pty(os.read, 9999) or b""), (lambda data: on_pty(os.write, data))
        stack.enter_context(powered(aircraft, read, write, camera.send))
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]

        status, result = swarm("start", "--wait", "60")
        assert (status, [answer["accepted"] for answer in result["answers"]]) == (0, [True])
        assert "MPC_XY_VEL_P_ACC" in str(result["findings"])
        eventually(lambda: aircraft.velocity[0] > 1)
        assert swarm("hold")[0] == 0
        eventually(lambda: swarm("status")[1]["drones"][0]["phase"] == "holding")
        assert swarm("resume")[0] == 0
        assert swarm("preflight")[0] == 1
        eventually(lambda: aircraft.velocity[0] > 1)
        process.send_signal(signal.SIGTERM)
        output = process.communicate(timeout=60)[0]
        eventually(lambda: abs(aircraft.velocity[0]) < 0.1)

    assert (process.returncode, aircraft.pilot.mode.name, aircraft.pilot.failsafe) == (0, "LOITER", False)
    assert "[cache]" not in output  # nothing was compiled or loaded after "ready"
    replayed = replay_log(tmp_path / "logs" / "drone1-00001.tlog", bundle)
    assert (replayed.reproduced, replayed.largest_difference) == (replayed.setpoints, 0.0)
    os.close(master)
    os.close(slave)


def test_a_policy_that_hangs_stops_the_vehicle_before_the_autopilots_time_out():
    site, released = field_site(1), threading.Event()
    with flying_in_process(site, 0) as (aircraft, agent), Swarm(site, PRIVATE.operator) as swarm:
        swarm.start(wait_s=60)
        eventually(lambda: aircraft.velocity[0] > 1)
        aircraft.pilot.parameters["COM_OF_LOSS_T"] = 600.0
        step = agent.decider.step
        agent.decider.step = lambda *state: released.wait() and step(*state)
        try:
            eventually(lambda: aircraft.velocity[0] == 0)
            assert aircraft.pilot.mode.name == "OFFBOARD"
        finally:
            released.set()


def test_the_swarm_starts_whole_or_not_at_all(monkeypatch):
    monkeypatch.setattr("hacasdm_runtime.agent.takeoff.ARMING_S", 2.0)
    site = field_site(2)
    with flying_in_process(site, 0) as (_, sound), flying_in_process(site, 1) as (faulty, _):
        faulty.pilot._try_to_arm = lambda: False
        with Swarm(site, PRIVATE.operator) as swarm:
            _, answers = swarm.start(wait_s=60)
        assert answers[1] == (False, "told to land, since another drone did not start")
        assert answers[2] == (False, "waiting: arming refused: MAV_RESULT_TEMPORARILY_REJECTED")
        assert sound.phase in (Phase.LANDING, Phase.LANDED)


def test_commands_without_drones_or_with_bad_input(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(session, "LISTEN_S", 0.1)
    monkeypatch.chdir(tmp_path)
    save_site(field_site(1), tmp_path / "site")
    save_bundle(constant_bundle(), tmp_path / "bundle.zip")
    assert cli.main(["swarm", "status", "--site", "site"]) == cli.main(["swarm", "preflight", "--site", "site"]) == 1
    assert capsys.readouterr().out.count("not heard") == 2
    for arguments, cause in [
        (["swarm", "start"], "site-keys"),
        (["fly", "bundle.zip", "--id", "9", "--link", "udpin:127.0.0.1:1"], "no drone 9"),
        (["fly", "bundle.zip", "--id", "1", "--link", "ttyS0"], "not a link"),
    ]:
        assert cli.main([*arguments, "--site", "site"]) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "logs").exists()
