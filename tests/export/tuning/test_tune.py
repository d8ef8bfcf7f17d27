"""`hacasdm tune` writes a bundle only if it is better."""

import json

import pytest
from flown_logs import SLUGGISH, fly_logs
from rig import constant_bundle

from hacasdm_export.tuning import tune
from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.model.bundle import DEFAULT_BUNDLE, load_bundle, make_bundle, save_bundle
from hacasdm_trainer import checkpoint
from hacasdm_trainer.fitting.fit import fit_logs


@pytest.fixture(scope="module")
def sluggish(tmp_path_factory):
    return fly_logs(tmp_path_factory.mktemp("sluggish"), **SLUGGISH)


def run_tune(capsys, *arguments):
    status = main(["tune", *map(str, arguments), "--episodes", "12", "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_a_sluggish_fleet_gets_a_bundle_that_halves_its_failures(sluggish, tmp_path, capsys, monkeypatch):
    judge, candidates = tune._judge, {}
    monkeypatch.setattr(tune, "_judge", lambda old, made, *rest: candidates.update(made) or judge(old, made, *rest))
    status, result = run_tune(capsys, sluggish, "--out", tmp_path / "new.zip", "--steps=8000", "--model-version=907")
    old, new = load_bundle(), load_bundle(tmp_path / "new.zip")
    assert (status, result["better"], result["sha256"]) == (0, True, new.digest)
    assert 1 - result["after"]["team_success"] < 0.5 * (1 - result["before"]["team_success"])
    assert result["forest_after"]["team_success"] >= result["forest_before"]["team_success"]
    assert new.digest == candidates[result["verdict"].removeprefix("better with ")].digest
    assert candidates["new handling"].policies == old.policies != candidates["new weights and handling"].policies
    for bundle in candidates.values():
        assert bundle.manifest.model_version == 907
        field = checkpoint.from_bundle(bundle).progress.settings.field
        assert bundle.manifest.handling == field.handling != {}


def test_with_nothing_to_gain_it_exits_1_and_leaves_the_file_alone(tmp_path, capsys):
    (tmp_path / "new.zip").write_text("kept")
    status, result = run_tune(capsys, fly_logs(tmp_path / "logs"), "--out", tmp_path / "new.zip", "--steps", 0)
    assert (status, result["better"], "bundle" in result) == (1, False, False)
    assert result["after"] == result["before"]
    assert (tmp_path / "new.zip").read_text() == "kept"


def test_a_candidate_that_is_better_in_the_field_and_worse_on_forest_is_passed_over(sluggish):
    field, fleet, _ = fit_logs(sluggish)
    old, slow = constant_bundle(), constant_bundle((-0.3, 0.0, 0.0, 0.0))
    slow = make_bundle(slow.policies, None, PAPER_CLASSES, slow.vectors, "slow", 2, handling=field.handling)
    refused = tune._judge(old, {"slow": slow}, field, fleet, range(16))
    assert (refused.bundle, refused.verdict) == (None, "slow flew better in the fitted simulator, but worse on forest")


def test_bad_input_exits_2_and_writes_nothing(sluggish, tmp_path, capsys):
    save_bundle(bare := constant_bundle(), tmp_path / "bare.zip")
    save_bundle(make_bundle(bare.policies, None, PAPER_CLASSES, bare.vectors, "", 1, b"PK"), tmp_path / "torn.zip")
    (tmp_path / "notes.tlog").write_text("not a flight")
    out, kept = ["--out", tmp_path / "new.zip"], {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, cause in [
        ([tmp_path / "bare.zip", sluggish, *out], "no training part"),
        ([tmp_path / "torn.zip", sluggish, *out], "training.bin: not a usable checkpoint"),
        ([tmp_path, *out], "notes.tlog: not a log"),
        ([DEFAULT_BUNDLE, sluggish, sluggish, *out], "one folder of logs"),
        ([sluggish, *out, "--model-version", 1], "--model-version must be above"),
        ([sluggish, *out, "--episodes", 9], "--episodes must be 10 to"),
        ([tmp_path / "bare.zip", sluggish, "--out", tmp_path / "bare.zip"], "the new bundle's own file"),
        ([sluggish, "--out", tmp_path / "notes.tlog"], "the new bundle's own file"),
    ]:
        assert main(["tune", *map(str, arguments)]) == 2
        assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == kept
