"""Each fault's outcome, as docs/sitl.md gives it. The shipped bundle flies."""

import numpy as np
import pytest
from msgspec.structs import replace

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.packets import EDGE_ID
from hacasdm_runtime.link.tlog import Channel, TlogReader
from hacasdm_sitl.autopilot.firmware import make_autopilot
from hacasdm_sitl.harness.faults import Fault, parse_fault
from hacasdm_sitl.harness.simulation import Simulation

both = pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])


def when(outcome, drone_id, text):
    """Seconds along the route at which a drone first reported `text`."""
    times = [time_s for time_s, drone, said in outcome.events if drone == drone_id and said.startswith(text)]
    assert times, outcome.events
    return times[0] - outcome.start_s


@both
@pytest.mark.parametrize(
    ("kind", "reaction", "within_s", "ending"),
    [
        ("radio", "holding: no peer hears it", 2, "landed: no peer hears it"),
        ("gps-jump", "holding: the position estimate jumped", 0.3, "landed: the position estimate jumped"),
        ("battery", "landing: low battery", 3.5, "landed: low battery"),
        ("accuracy", "holding: the position is not", 0.7, "landed: the position is not accurate enough"),
        ("lag", "holding: telemetry is late", 7, "landed: telemetry is late"),
        ("pilot", "released", 0.3, "released: the pilot or a failsafe changed the mode"),
    ],
)
def test_the_struck_drone_stops_and_the_others_finish(hacasdm_fly, autopilot, kind, reaction, within_s, ending):
    outcome = hacasdm_fly(course="empty", drones=3, autopilot=autopilot, faults=[f"{kind}:1@6"])
    assert outcome.passed and not outcome.score.contacts, outcome
    assert 6 <= when(outcome, 1, reaction) < 6.01 + within_s
    assert outcome.endings == {1: ending, 2: "landed: arrived", 3: "landed: arrived"}
    path = outcome.flight.position[60:, 0, :2]
    assert np.linalg.norm(path[-1] - path[0]) < 3.4 * within_s + 4


@both
def test_without_satellites_it_stops_before_its_estimator_gives_up_and_the_others_finish(hacasdm_fly, autopilot):
    outcome = hacasdm_fly(course="empty", drones=3, autopilot=autopilot, faults=["gps-loss:1@2"])
    assert outcome.passed and not outcome.score.contacts, outcome
    assert 2 < when(outcome, 1, "holding: the position is not accurate enough") < 2 + 2
    assert outcome.flight.position[-1, 0, 2] > -0.2


WANDERED = "landed: its estimate wanders; the IMU may be vibrating"


@both
@pytest.mark.parametrize(("vibration_mps2", "ending"), [(1.7, WANDERED), (2.5, WANDERED), (40, "landed: the IMU vib")])
def test_with_a_noisy_imu_the_swarm_stays_on_its_pads_and_says_why(hacasdm_fly, autopilot, vibration_mps2, ending):
    outcome = hacasdm_fly(autopilot=autopilot, vibration_mps2=vibration_mps2)
    assert all(said.startswith(ending) for said in outcome.endings.values()), outcome
    assert not outcome.score.contacts and not outcome.passed
    path = outcome.flight.whole.position
    assert np.linalg.norm(path - path[0], axis=2).max() < 0.1


@pytest.fixture
def rotor_tones(monkeypatch):
    """Drone 2 reports 8 m/s², as a real airframe may, which leaves its estimate alone. Returns its autopilot."""
    shaken = []

    def make(kind, system_id, sensors, *rest, **more):
        pilot = make_autopilot(kind, system_id, sensors, *rest, **more)
        if system_id == 2:
            sensors.vibration_mps2 = 8.0
            shaken.append(pilot)
        return pilot

    monkeypatch.setattr("hacasdm_sitl.harness.emulated.make_autopilot", make)
    return lambda: shaken[0]


@both
def test_the_team_waits_for_a_drone_whose_vibration_proves_harmless(hacasdm_fly, autopilot, rotor_tones):
    outcome = hacasdm_fly(course="empty", drones=3, autopilot=autopilot)
    assert outcome.passed and set(outcome.endings.values()) == {"landed: arrived"}, outcome
    assert when(outcome, 2, "climbing: it vibrates") < -15 and when(outcome, 1, "gathering") < -10


@both
def test_one_that_wanders_only_in_the_air_lands_on_its_pad(hacasdm_fly, autopilot, rotor_tones, monkeypatch):
    step = Simulation.step

    def shake_in_the_air(simulation):
        if rotor_tones().estimator.craft["position"][2] < -2:
            rotor_tones().estimator.wander_mps = 0.15
        step(simulation)

    monkeypatch.setattr(Simulation, "step", shake_in_the_air)
    outcome = hacasdm_fly(course="empty", drones=3, autopilot=autopilot)
    assert outcome.endings == {1: "landed: arrived", 2: WANDERED, 3: "landed: arrived"} and not outcome.score.contacts
    path = outcome.flight.whole.position[:, 1]
    assert path[:, 2].min() < -2 and np.linalg.norm(path[-1] - path[0]) < 0.6


@both
@pytest.mark.parametrize("seed", [0, 1])
def test_an_estimate_that_begins_to_wander_stops_the_swarm_and_every_drone_lands(hacasdm_fly, autopilot, seed):
    def shake(simulation, time_s):
        for pilot in simulation.aircraft.autopilots:
            pilot.estimator.wander_mps = 0.3

    outcome = hacasdm_fly(course="empty", drones=3, autopilot=autopilot, seed=seed, watch=shake)
    assert set(outcome.endings.values()) == {WANDERED}
    assert not outcome.score.contacts and not outcome.passed


@pytest.mark.parametrize("pair", ["1-3", "2-5", "1-2"])
def test_with_one_link_cut_the_whole_team_finishes_in_formation(hacasdm_fly, pair):
    outcome = hacasdm_fly(course="empty", faults=[f"link:{pair}@2"])
    assert outcome.passed and outcome.score.drones == 5 and outcome.score.formation_error_m < 0.3, outcome
    assert not any(text.startswith("holding") for *_, text in outcome.events)


def test_of_a_split_swarm_the_majority_finishes_and_the_rest_land(hacasdm_fly):
    outcome = hacasdm_fly(course="empty", faults=["link:1+4-2+3+5@5"])
    assert outcome.passed and not outcome.score.contacts and outcome.flight.excused == {0, 3}, outcome
    assert [outcome.endings[drone] for drone in (1, 4)] == ["landed: no peer hears it"] * 2


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_when_every_radio_fails_all_stop_and_touch_nothing(hacasdm_fly, seed):
    outcome = hacasdm_fly(seed=seed, autopilot="mixed", faults=["radio:all@8"])
    assert set(outcome.endings.values()) == {"landed: no peer hears it"} and not outcome.score.contacts, outcome


def test_a_hostile_controller_touches_nothing(hacasdm_fly):
    hostile, usual = (hacasdm_fly(drones=3, controller=name) for name in ("hostile", "policy"))
    assert not hostile.score.contacts and set(hostile.score.causes) <= {"timeout"}, hostile
    assert hostile.score.formation_error_m > 2 * usual.score.formation_error_m


def test_with_poor_accuracy_the_swarm_does_not_start(hacasdm_fly):
    with pytest.raises(InputError, match=r"drone 1: position is good to 0\.90 m"):
        hacasdm_fly(course="empty", drones=1, position_error_m=0.9)


def test_a_drone_that_cannot_follow_its_setpoints_flies_gently_and_stops(hacasdm_fly):
    outcome = hacasdm_fly(course="empty", drones=1, true_accel_mps2=0.8)
    stopped_s = when(outcome, 1, "holding: it does not follow its setpoints")
    assert when(outcome, 1, "flying: gently, since it strays from its setpoints") < stopped_s < 3


def test_a_drone_that_never_left_its_pad_did_not_sink(hacasdm_fly, monkeypatch):
    monkeypatch.setattr("hacasdm_sitl.autopilot.px4.Px4._try_to_arm", lambda _: False)
    outcome = hacasdm_fly(course="empty", drones=2, autopilot="mixed")
    assert outcome.endings[2].startswith("waiting: arming refused") and outcome.score.causes == ("timeout",)


def test_a_fleet_files_autopilots_come_before_the_flag(hacasdm_fly, tmp_path):
    fleet = paper_fleet(2)
    drones = (fleet.drones[0], replace(fleet.drones[1], autopilot="px4"))
    (tmp_path / "fleet.toml").write_text(dump_fleet(replace(fleet, drones=drones)))
    outcome = hacasdm_fly(course="empty", fleet=tmp_path / "fleet.toml")
    assert outcome.passed and outcome.aircraft.startswith("emulated: 1 ArduCopter and 1 PX4")


def test_without_its_camera_a_drone_flies_on_what_its_peers_see(hacasdm_fly):
    outcome = hacasdm_fly(obstacles=30, faults=["camera:4@1"])
    assert outcome.passed and outcome.endings[4] == "landed: arrived", outcome
    alone = hacasdm_fly(course="empty", drones=1, faults=["camera:1@1"])
    assert alone.endings[1].startswith("landed: no camera")


@both
def test_a_killed_agents_aircraft_coasts_to_its_timeout_and_the_others_avoid_it(hacasdm_fly, tmp_path, autopilot):
    column = [replace(drone, slot_m=(2.5 - 2.5 * place, 0.0)) for place, drone in enumerate(paper_fleet(3).drones)]
    (tmp_path / "fleet.toml").write_text(dump_fleet(replace(paper_fleet(3), drones=tuple(column))))
    outcome = hacasdm_fly(course="empty", fleet=tmp_path / "fleet.toml", autopilot=autopilot, faults=["agent-kill:1@6"])
    assert outcome.passed and not outcome.score.contacts, outcome
    position = outcome.flight.position
    speed = np.linalg.norm(np.diff(position[:, 0], axis=0), axis=1) * 10
    assert speed[63] > 0.7 * speed[59] > 0.7
    assert speed[140:].max() < 0.3
    assert position[-1, 0, 2] == pytest.approx(-3, abs=1)
    assert np.linalg.norm(position[-1, 1:] - position[-1, 0], axis=1).min() > 10  # they have flown past it


@pytest.mark.parametrize(("autopilot", "boot_s"), [("ardupilot", 41), ("px4", 4)])
def test_after_a_reboot_on_the_ground_the_start_waits_and_all_finish(hacasdm_fly, autopilot, boot_s):
    outcome = hacasdm_fly(course="empty", drones=2, autopilot=autopilot, faults=["reboot:2@5"])
    assert outcome.passed and outcome.score.drones == 2, outcome
    assert when(outcome, 1, "arming") - when(outcome, 2, "fault") > boot_s


def test_without_the_edge_all_finish_on_their_own_skills(hacasdm_fly):
    lost, unserved, served = (
        hacasdm_fly(course="empty", drones=2, **flags) for flags in ({"faults": ["edge:all@5"]}, {"edge": False}, {})
    )
    assert lost.passed and unserved.passed and lost.score.drones == 2, lost

    def skills_sent_at(outcome):
        records = TlogReader(outcome.logs[1])
        first_us = next(iter(records)).time_us
        heard = [record for record in records if record.channel == Channel.RADIO and record.frame[5] == EDGE_ID]
        return [(record.time_us - first_us) / 1e6 - outcome.start_s for record in heard]

    assert 3 < max(skills_sent_at(lost)) < 5.2 < 15 < max(skills_sent_at(served)) and not skills_sent_at(unserved)


def test_a_fault_that_comes_too_late_is_reported_and_excuses_nothing(hacasdm_fly, plain):
    outcome = hacasdm_fly(bundle=plain, course="empty", drones=1, faults=["radio:1@500"])
    assert outcome.score.drones == 1 and "--fault radio:1@500 did not strike" in outcome.warnings[-1]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("radio:3@8.5", Fault("radio", 3, 8.5)),
        (" GPS_Jump:all@2s", Fault("gps-jump", None, 2)),
        ("edge:all", Fault("edge", None)),
        ("link:1-3@5", Fault("link", None, 5, ((1,), (3,)))),
        ("link:1+2-3+4+5", Fault("link", None, 0, ((1, 2), (3, 4, 5)))),
    ],
)
def test_spellings(text, fault):
    assert parse_fault(text, paper_fleet()) == fault == parse_fault(str(fault), paper_fleet())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("radio@3", "write KIND:DRONE@TIME"),
        ("radio:3@-1", "write KIND:DRONE@TIME"),
        ("radio:3@nan", "write KIND:DRONE@TIME"),
        ("rotor:3@1", "there is no fault 'rotor'"),
        ("radio:0@1", "the fleet has no drone 0"),
        ("link:3@1", "write link:1-3"),
        ("radio:1-3@1", "only a link"),
        ("link:2-2@1", "on both sides"),
        ("link:2-9@1", "the fleet has no drone 9"),
        ("edge:2@1", "write edge:all"),
        ("reboot:2@9999", "within 600 s"),
    ],
)
def test_a_wrong_fault_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=f"--fault {text}: .*{cause}"):
        parse_fault(text, paper_fleet())
