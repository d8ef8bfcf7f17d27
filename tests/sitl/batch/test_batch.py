import json
from dataclasses import replace

import numpy as np
import pytest

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.batch.evaluation import fly_episodes
from hacasdm_sitl.batch.pilots import FormationPilot, PlannerPilot, PolicyPilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.scoring.metrics import score
from hacasdm_sitl.world.courses import Course, make_course

FLEET = paper_fleet()
BOX = (np.array([(-10.0, -15.0), (50.0, -15.0), (50.0, 15.0), (-10.0, 15.0)]),)


def northward(trees, fleet=FLEET, seconds=40):
    return Course(
        "test", np.array(trees, float).reshape(-1, 3), Route([(0, 0, -3), (30, 0, -3)], fleet.slots()), BOX, seconds
    )


def fly(course, pilot, fleet=FLEET, **options):
    return next(fly_episodes([Episode(course, fleet, 0, **options)], pilot))


class Straight(FormationPilot):
    """Keeps its slot, whatever way planning has found."""

    def __call__(self, simulator):
        states = simulator.worlds.state
        states["nominal"] = states["formation"]["velocity"]
        return super().__call__(simulator)


class Pushing(FormationPilot):
    def __init__(self, action):
        self.action = np.array(action, np.float32)

    def __call__(self, simulator):
        return super().__call__(simulator) + self.action


def test_an_empty_course_takes_the_time_that_the_slowest_class_needs():
    result = score(fly(northward([]), FormationPilot()))
    assert result.success
    # 29 m at the 3.03 m/s that ArduCopter's jerk allows, half of the 1.3 s that it takes to reach that, and the lag.
    assert result.time_s == pytest.approx(29 / 3.03 + 0.65 + 0.3, abs=0.3)
    assert result.formation_error_m < 0.1


def test_only_the_shield_keeps_straight_flight_off_a_trunk_and_planning_goes_around_it():
    course = northward([(15, 0, 0.4)])
    assert score(fly(course, Straight(), shield=False)).causes == ("tree",)
    assert not score(fly(course, Straight())).contacts
    assert score(fly(course, FormationPilot())).success


@pytest.mark.parametrize("action", [(0, 9, 0, 0), (9, -9, 0, 0), (-9, 0, 0, 0), (0, 0, 9, 0), (0, 0, -9, 0)])
def test_a_policy_that_pushes_outward_stops_inside_the_fence_and_the_band(action):
    course = northward([], seconds=25)
    assert set(score(fly(course, Pushing(action))).causes) <= {"timeout"}
    assert set(score(fly(course, Pushing(action), shield=False)).causes) & {"fence", "floor", "ceiling"}


def test_an_action_that_is_not_a_number_stops_the_drone():
    flight = fly(northward([], seconds=3), Pushing([np.nan, 0, 0, 0]))
    assert np.abs(flight.position - flight.position[0]).max() < 0.2  # its estimate wanders


def test_a_drone_finds_its_way_out_of_a_dead_end():
    alone, angles = paper_fleet(1), np.radians(np.arange(-90, 91, 15))
    cup = np.column_stack([15 + 1.6 * np.cos(angles), 1.6 * np.sin(angles), np.full(len(angles), 0.3)])
    assert score(fly(northward(cup, alone), FormationPilot(), alone)).success


def test_a_wall_with_no_way_through_is_never_touched():
    wall = [(15, east, 0.3) for east in np.arange(-15, 15.1, 0.5)]
    assert score(fly(northward(wall), PolicyPilot(load_bundle(), FLEET))).causes == ("timeout",)


def test_sharing_images_is_what_keeps_the_pace_in_smoke():
    course = replace(northward([]), conditions=make_course("smoke", 0, FLEET).conditions)
    shared, alone = (score(fly(course, FormationPilot(), sharing=sharing)).time_s for sharing in (True, False))
    assert shared < 11.5 < 13 < alone


def test_the_teacher_crosses_forests():
    episodes = (Episode(make_course("forest", seed, FLEET), FLEET, seed) for seed in range(20))
    assert sum(score(flight).success for flight in fly_episodes(episodes, PlannerPilot(True))) >= 19


def test_an_episode_depends_on_its_seed_and_not_on_its_company():
    episodes = [Episode(make_course("rough", seed, FLEET), FLEET, seed) for seed in range(3)]
    together = list(fly_episodes(episodes, PlannerPilot(False)))
    assert np.array_equal(together[2].position, next(fly_episodes(episodes[2:], PlannerPilot(False))).position)


def test_threads_and_a_later_slower_radio_change_nothing():
    def positions(threads, later_course):
        simulator = Simulator(2, 5, threads)
        simulator.load(0, Episode(make_course("dense", 1, FLEET), FLEET, 1))
        for tick in range(80):
            if tick == 42:
                simulator.load(1, Episode(make_course(later_course, 2, FLEET), FLEET, 2))
            simulator.step(FormationPilot()(simulator))
        return simulator.worlds.body["position"][0]

    assert np.array_equal(positions(1, "empty"), positions(2, "rough"))


def run_eval(capsys, *arguments):
    assert main(["eval", "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_shipped_bundle_flies_the_forest_in_formation_with_live_skills(capsys):
    summary = run_eval(capsys, "--episodes", "60", "--seed", "11")
    assert summary["episodes"] == 60
    assert summary["team_success"] >= 0.95 and summary["collisions_per_episode"] == 0
    assert summary["success_time_s"] <= 29
    assert summary["shield_rate"] <= 0.16
    assert sum(share >= 0.05 for share in summary["skill_use"]) >= 5


@pytest.mark.parametrize("arguments", [["--drones", "1"], ["--drones", "20"], ["--course", "tour", "--no-edge"]])
def test_one_bundle_flies_any_size_and_route(capsys, arguments):
    assert run_eval(capsys, "--episodes", "6", *arguments)["team_success"] >= 5 / 6


def test_eval_writes_a_report(capsys, tmp_path):
    run_eval(capsys, "--episodes", "2", "--out", str(tmp_path))
    assert "batch (point masses)" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--episodes", "0"], "--episodes must be"),
        (["--drones", "21"], "1 to 20 drones"),
        (["--obstacles", "-1"], "obstacles"),
        (["--seed", "-1"], "--seed must be"),
        (["--trees", "nowhere.csv"], "nowhere.csv"),
        (["--trees", "stems.csv", "--course", "dense"], "one or the other"),
        (["nowhere.zip"], "nowhere.zip"),
    ],
)
def test_bad_input_exits_2_with_the_cause(capsys, arguments, cause):
    assert main(["eval", *arguments]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("action", [(0.5, 0, 0, 0), (-0.4, 0, 0, 0), (0, 0.4, 0, 0), (0, 0, 6, 0)])
def test_a_policy_with_a_bias_cannot_keep_the_team_from_its_goal(action):
    assert score(fly(northward([]), Pushing(action))).success


def test_a_policy_that_will_not_move_has_its_residual_gain_lowered():
    assert fly(northward([]), Pushing((-1.7, 0, 0, 0))).position[-1, :, 0].mean() > 3


@pytest.mark.parametrize("cap_mps", [0.6, 2.0])
def test_no_policy_flies_faster_than_the_routes_cap(cap_mps):
    route = Route([(0, 0, -3), (20, 0, -3)], FLEET.slots(), speeds_mps=[cap_mps])
    for pilot in (Pushing((1, 0, 0, 0)), PolicyPilot(load_bundle(), FLEET)):
        flight = fly(replace(northward([]), route=route), pilot)
        speeds = np.linalg.norm(np.diff(flight.position[30:80], axis=0), axis=2) / flight.dt_s
        assert 0.8 * cap_mps < speeds.mean() < 1.05 * cap_mps
