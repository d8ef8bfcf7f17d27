import json

import msgspec
import numpy as np
import onnx
import pytest

from hacasdm_export.checks import check_policy
from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import Camera, Drone, Fleet, VehicleClass, paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet, load_fleet
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.allocator import Allocator
from hacasdm_runtime.model.bundle import DEFAULT_BUNDLE, load_bundle
from hacasdm_trainer import checkpoint

HEAVY = VehicleClass(3.0, 2.5, 15.0, 1.5, 0.3, 120.0, Camera(110.0, 8.0, 1.5, 5.0, 0.05))


def test_a_third_class_trains_exports_and_flies_from_the_fleet_file_alone(tmp_path, capsys):
    paper = paper_fleet()
    fleet = Fleet(paper.classes | {"heavy": HEAVY}, (*paper.drones, Drone(6, "heavy", (-3.0, 0.0))))
    (tmp_path / "fleet.toml").write_text(dump_fleet(fleet))
    flags, run, model = ["--fleet", str(tmp_path / "fleet.toml")], str(tmp_path / "run"), tmp_path / "model.zip"
    assert main(["eval", *flags]) == 2
    assert "not trained for the vehicle class 'heavy'" in capsys.readouterr().err

    assert main(["train", "--out", run, *flags, "--steps", "3000", "--drones-at-once", "100", "--threads", "1"]) == 0
    capsys.readouterr()
    assert main(["export", run, "--out", str(model), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["largest_difference"] <= 1e-5
    assert main(["sitl", str(model), *flags, "--course", "empty", "--episodes", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["team_success"] == 1

    bundle = load_bundle(model)
    assert checkpoint.from_bundle(bundle).progress.settings.fleet == load_fleet(tmp_path / "fleet.toml")
    for graph in (*bundle.policies.values(), bundle.allocator):
        onnx.checker.check_model(graph, full_check=True)
        assert b".py" not in graph


def test_a_graph_that_disagrees_with_torch_is_refused():
    bundle = load_bundle()
    assert check_policy("low_res", bundle.policies["low_res"], bundle.vectors["low_res"]) <= 1e-5
    with pytest.raises(InputError, match="torch and ONNX Runtime on the 'low_res' policy differ"):
        check_policy("low_res", bundle.policies["high_res"], bundle.vectors["low_res"])


def test_the_shipped_bundle_is_small_and_says_what_made_it():
    assert DEFAULT_BUNDLE.stat().st_size < 2_000_000
    bundle = load_bundle()
    settings = checkpoint.from_bundle(bundle).progress.settings
    assert f"--steps {settings.steps} --seed {settings.seed}" in bundle.manifest.command
    assert msgspec.to_builtins(settings.fleet) == msgspec.to_builtins(paper_fleet())


def test_the_allocator_serves_whichever_drones_sent_a_whole_brief():
    bundle = load_bundle()
    brief = np.zeros(bundle.vectors["low_res"]["observation"].shape[1], np.int8).tobytes()
    skills = Allocator(bundle, paper_fleet(20)).allocate({3: brief, 17: brief, 9: brief[:-1]})
    assert list(skills) == [3, 17]
    assert set(skills.values()) <= set(range(6))


def test_exporting_what_is_no_run_writes_nothing(tmp_path, capsys):
    (tmp_path / "model.zip").write_text("kept")
    assert main(["export", str(tmp_path), "--out", str(tmp_path / "model.zip")]) == 2
    assert "not a training run" in capsys.readouterr().err
    assert (tmp_path / "model.zip").read_text() == "kept"
