import json
import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from graphs import random_bundle
from rig import constant_bundle

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.site_writer import init_site
from hacasdm_runtime.health import fitness
from hacasdm_runtime.health.rehearsal import decide, make_deciders, rehearse, take_in
from hacasdm_runtime.model.bundle import load_bundle, save_bundle
from hacasdm_runtime.perception.range_image import CLEAR

WITHOUT_EXTRAS = """
import sys
class BaseInstall:
    def find_spec(name, *_):
        if name in ("torch", "pybullet", "ray", "scipy", "matplotlib", "jinja2", "hacasdm_sitl"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, BaseInstall)
from hacasdm_runtime.cli import main
sys.exit(main())
"""


@pytest.fixture
def doctor(capsys):
    def run(*arguments):
        status = cli.main(["doctor", *map(str, arguments), "--json"])
        result = json.loads(capsys.readouterr().out)
        assert status == (0 if result["fit"] else 1)
        return result["fit"], {(check["check"], check["status"]): check["detail"] for check in result["checks"]}

    return run


@pytest.fixture
def site(tmp_path):
    init_site(tmp_path / "site", paper_fleet(), tmp_path / "keys")
    return tmp_path / "site"


def test_bench_runs_where_no_extra_can_be_imported():
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, "bench", "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert all(figures[key] > 0 for key in ("numba_us", "onnxruntime_us", "decision_us", "decision_p99_us", "rss_mib"))
    assert figures["largest_difference"] <= 1e-5


def test_the_timed_flight_is_among_trees():
    moments = list(rehearse(load_bundle()))
    assert np.mean(moments[-1].positions, axis=0)[0] > 15
    assert 0.1 < np.mean([np.mean(image.codes < CLEAR) for moment in moments for image in moment.images]) < 0.9


def test_a_drone_decides_the_recorded_flight_again_as_it_flew_it():
    bundle = constant_bundle()
    moments, decider = list(rehearse(bundle)), make_deciders(bundle)[3]
    for moment, following in pairwise(moments):
        take_in(decider, 3, moment)
        assert list(decide(decider, 3, moment).velocity) == following.velocities[3]
    assert decider.separated and decider.progress > 0.25 and len(decider.mapped()) > 1000


def test_a_sound_computer_is_fit(doctor, site, monkeypatch):
    monkeypatch.setattr(fitness, "DECISION_BUDGET_US", np.inf)  # however busy the test machine is
    near, far = os.openpty()
    fit, found = doctor("--site", site, "--link", os.ttyname(far), "--backend", "onnxruntime")
    os.close(near), os.close(far)
    assert fit
    assert {("bundle", "ok"), ("site", "ok"), ("link", "ok"), ("speed", "ok")} <= found.keys()
    assert not any(check == "keys" for check, _ in found)


def test_every_fault_is_listed_at_once(doctor, site, tmp_path):
    save_bundle(random_bundle(error=0.01), tmp_path / "wrong.zip")
    (tmp_path / "keys" / "operator.key").rename(site / "operator.key")
    (site / "swarm.secret").chmod(0o644)
    fit, found = doctor(
        tmp_path / "wrong.zip", "--site", site, "--link", tmp_path / "tty", "--logs", site / "site.toml"
    )
    assert not fit
    assert "away from the test vectors" in found["bundle", "failed"]
    assert "operator.key" in found["keys", "failed"]
    assert {("keys", "warning"), ("link", "failed"), ("disk", "warning")} <= found.keys()


def test_a_slow_computer_and_an_untrained_class_fail(doctor, site, tmp_path, monkeypatch):
    monkeypatch.setattr(fitness, "DECISION_BUDGET_US", 0)
    save_bundle(random_bundle(["high_res"]), tmp_path / "one.zip")
    _, found = doctor(tmp_path / "one.zip", "--site", site)
    assert "not trained for the vehicle class 'low_res'" in found["site", "failed"]
    assert ("speed", "failed") in found


def test_memory_and_heat(tmp_path):
    assert not list(fitness.check_hardware(tmp_path))
    for name, text in (
        ("proc/meminfo", "MemTotal:         428032 kB\nMemAvailable:      51200 kB\n"),
        ("sys/class/thermal/thermal_zone0/temp", "83250\n"),
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    memory, heat = fitness.check_hardware(tmp_path)
    assert (memory.status, memory.detail[:6], heat.status, heat.detail[:5]) == ("failed", "50 MiB", "warning", "83 °C")
