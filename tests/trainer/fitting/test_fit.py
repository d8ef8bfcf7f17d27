"""The fit finds what SITL was set to, from the drones' logs alone."""

import numpy as np
import pytest
import torch
from flown_logs import SEED, SLUGGISH, fly_logs
from rig import constant_bundle

from hacasdm_runtime.agent import troubles
from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import PAPER_CLASSES, paper_fleet
from hacasdm_runtime.decision.setup import LAG_S
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import make_bundle
from hacasdm_sitl.world.courses import make_course
from hacasdm_trainer import checkpoint
from hacasdm_trainer.experience.curriculum import draw_episode
from hacasdm_trainer.fitting.fit import fit_logs
from hacasdm_trainer.learning import imitation

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return fly_logs(tmp_path_factory.mktemp("usual"))


@pytest.fixture(scope="module")
def sluggish(tmp_path_factory):
    radio = {"peer_delay_s": 0.3, "peer_loss": 0.2}
    return fit_logs(fly_logs(tmp_path_factory.mktemp("sluggish"), conditions=radio, **SLUGGISH))


def test_a_fleet_that_is_as_its_file_says_needs_no_handling(usual):
    field = fit_logs(usual).field
    assert (field.command_delay_s, field.lag_s) == pytest.approx((0.1, 0.18), abs=0.051)
    assert [fitted.true_accel_mps2 for fitted in field.classes.values()] == [None, None]
    assert (field.handling, field.px4_share) == ({}, 0)
    assert (field.peer_delay_s, field.peer_loss) == pytest.approx((0.1, 0.05), abs=0.02)
    assert field.range_noise == pytest.approx(0.02, rel=0.15)
    course = make_course("forest", SEED, paper_fleet())
    start, goal = course.route.waypoints[:, :2] @ (1, 1j)
    across_m = ((course.trees[:, :2] @ (1, 1j) - start) * abs(goal - start) / (goal - start)).imag
    assert field.trees_per_m2 == pytest.approx(np.count_nonzero(abs(across_m) < 5) / (48 * 10), rel=0.3)
    assert field.tree_radius_m == pytest.approx((0.05, 0.5), abs=0.08)


def test_late_commands_weak_airframes_and_a_poor_radio(sluggish):
    field = sluggish.field
    assert (field.command_delay_s, field.lag_s) == pytest.approx((0.4, 0.18), abs=0.051)
    assert (field.peer_delay_s, field.peer_loss) == pytest.approx((0.3, 0.2), abs=0.03)
    for name, vehicle in PAPER_CLASSES.items():
        held = field.handling[name]
        assert 1.1 < held.accel_mps2 < field.classes[name].true_accel_mps2 == pytest.approx(1.5, rel=0.07)
        assert held.lag_s == pytest.approx(LAG_S + 0.3, abs=0.09)
        assert held.speed_mps < 0.75 * vehicle.speed_mps


def test_smoke_noisy_cameras_and_stock_autopilots_of_both_kinds(tmp_path):
    conditions = {"range_noise": 0.03, "position_bias_m": 0.1}
    field = fit_logs(fly_logs(tmp_path, "smoke", conditions=conditions, stock=True, autopilot="mixed")).field
    assert [fitted.camera_range_m for fitted in field.classes.values()] == [10.0, 1.5]
    assert {(fitted.accel_mps2, fitted.jerk_mps3) for fitted in field.classes.values()} <= {(2.5, 5.0), (2.5, 4.0)}
    assert (field.px4_share, field.position_bias_m) == pytest.approx((0.4, 0.1))
    assert field.range_noise == pytest.approx(0.03, rel=0.15)
    assert field.tree_radius_m[1] == pytest.approx(0.25, abs=0.06)


def test_flights_under_a_handling_do_not_undo_it(sluggish, tmp_path):
    plain, handling = constant_bundle(), sluggish.field.handling
    tuned = make_bundle(plain.policies, None, PAPER_CLASSES, plain.vectors, "tuned", 2, handling=handling)
    again = fit_logs(fly_logs(tmp_path, "empty", 2, tuned, **SLUGGISH)).field
    assert again.trees_per_m2 == 0
    for name, held in handling.items():
        assert again.handling[name].accel_mps2 == pytest.approx(held.accel_mps2, rel=0.1)
        assert again.handling[name].lag_s == pytest.approx(held.lag_s, abs=0.08)


def test_one_drone_with_a_slow_link_is_named(usual, tmp_path):
    fly_logs(tmp_path, "empty", bundle=constant_bundle(), true_delay_s=0.4)
    for drone_id in (1, 2, 4, 5):
        (tmp_path / f"{drone_id}.tlog").write_bytes((usual / f"{drone_id}.tlog").read_bytes())
    with pytest.warns(UserWarning, match=r"drone 3 answers commands after 0\.[34]\d s"):
        assert fit_logs(tmp_path).field.handling == {}


def test_a_delay_that_no_tuning_makes_safe_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(troubles, "LONGEST_ROUND_TRIP_S", 2.0)  # as an agent of version 1 would have flown
    with pytest.raises(InputError, match=r"commands took 0\.[789]\d? s to arrive"):
        fit_logs(fly_logs(tmp_path, "empty", 1, constant_bundle(), true_delay_s=0.8))


def test_most_training_episodes_are_then_flown_in_the_fitted_simulator(sluggish):
    field, fleet, _ = sluggish
    random = np.random.default_rng(0)
    fitted = [one for _ in range(400) if (one := draw_episode(fleet, 1.0, True, random, field)).handling]
    assert len(fitted) / 400 == pytest.approx(0.6, abs=0.08)
    episode, conditions = fitted[0], fitted[0].course.conditions
    assert (conditions.command_delay_s, conditions.peer_loss) == (field.command_delay_s, field.peer_loss)
    assert episode.true_accel_mps2["low_res"] == field.classes["low_res"].true_accel_mps2
    assert len(episode.course.trees) == round(field.trees_per_m2 * 48 * 30)


def test_train_keeps_the_fit_and_adds_the_flights_to_the_student_set(usual, tmp_path, monkeypatch):
    fit_skills, students = imitation.fit_skills, []

    def counted(skills, teacher, student, steps):
        students.append(student)
        return fit_skills(skills, teacher, student, 2)

    monkeypatch.setattr(imitation, "fit_skills", counted)
    flags = ["--steps", "2000", "--drones-at-once", "50", "--threads", "1"]
    assert main(["train", "--out", str(tmp_path), "--logs", str(usual), *flags]) == 0
    field = checkpoint.load(tmp_path).progress.settings.field
    assert field == fit_logs(usual).field
    simulated = len(students[1].whole) - len(students[0].whole)  # what one more round adds
    assert len(students[0].whole) - simulated == pytest.approx(field.flown_s / 0.5, rel=0.25)
    assert all(torch.isfinite(part).all() for part in students[0])
