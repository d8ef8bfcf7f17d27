"""What the live page is told of real agents, beside what the operator finds."""

import math
from dataclasses import replace

import pytest
from edge_rig import INSTALLED, WatchedRig, model
from hypothesis import given
from hypothesis import strategies as st
from rig import KEYS, PRIVATE, Drone, constant_bundle, straight_site
from swarm_stand_in import StandIn

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.edge.history import MAX_TRACK_POINTS, History
from hacasdm_runtime.edge.state import EdgeState
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.operator.core import Operator
from hacasdm_runtime.operator.display import display_status

OTHER_MODEL = constant_bundle((0.1, 0.0, 0.0, 0.0))
FLYING = StandIn(straight_site(), 1, INSTALLED, 0.0).status


def troubles(rig):
    found = {row["id"]: [line["text"] for line in row["health"] if line["level"] == "trouble"] for row in rows(rig)}
    return {drone: texts for drone, texts in found.items() if texts}


def rows(rig):
    return rig.view()["drones"]


def fresh_preflight(rig):
    """What `swarm preflight` would print now: each run of it begins knowing nothing."""
    rig.operator = Operator(rig.site, rig.now, PRIVATE.operator, assignment=rig.store.assignment())
    rig.run(4)
    return [finding.as_line() for finding in rig.findings()]


def add_twin(rig):
    rig.drones.append(Drone(rig, 2, "px4", (0, 5, 0)))


def add_stranger(rig):
    site, rig.site = rig.site, straight_site(4)
    rig.drones.append(Drone(rig, 3, "px4", (0, 5, 0)))
    rig.site = site


FAULTS = {
    "and the others another": lambda rig: rig.drones[2].restart(bundle=OTHER_MODEL),
    "and is assigned model 2": lambda rig: rig.store.publish(model(2), PRIVATE.release, [3], INSTALLED),
    "battery at 40%": lambda rig: setattr(rig.drones[2].pilot, "charge", 0.4),
    "no scan from the camera": lambda rig: setattr(rig.drones[2], "camera", None),
    "holds another site": lambda rig: rig.drones[2].restart(site=straight_site(3, length_m=31)),
    "this site's secret": lambda rig: rig.drones[2].restart(replace(rig.site, keys=KEYS._replace(secret=bytes(32)))),
    "two drones answer to this id": add_twin,
    "is not in the fleet": add_stranger,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_the_edge_finds_what_preflight_finds_and_asks_for_attention(tmp_path, cause):
    rig = WatchedRig(tmp_path, straight_site(3))
    rig.run(2)
    FAULTS[cause](rig)
    rig.run(2)
    printed, preflight = fresh_preflight(rig), rig.view()["preflight"]
    assert (preflight["lines"], preflight["ok"]) == (printed, False)
    blocking = [(finding["id"], finding["text"]) for finding in preflight["findings"] if finding["blocking"]]
    assert [(drone, text) for drone, texts in troubles(rig).items() for text in texts] == blocking
    assert [drone for drone, text in blocking if cause in text] == [4 if "fleet" in cause else 3]


def test_of_two_that_differ_both_blame_the_same_whichever_was_heard_first(tmp_path):
    rig = WatchedRig(tmp_path, straight_site(2))
    rig.drones[1].restart(bundle=OTHER_MODEL)
    rig.drones[0].transmits = False
    rig.run(3)
    rig.drones[0].transmits = True
    assert fresh_preflight(rig) == rig.view()["preflight"]["lines"]
    assert list(troubles(rig)) == [2]


def test_a_fault_that_is_put_right_leaves_the_page(tmp_path):
    rig = WatchedRig(tmp_path, straight_site(3))
    add_twin(rig)
    rig.run(4)
    assert "two drones answer to this id" in troubles(rig)[3]
    rig.drones.pop()
    rig.run(4)
    assert (troubles(rig), rig.view()["preflight"]["ok"]) == ({}, True)


def test_warnings_are_shown_and_need_no_attention(tmp_path):
    rig = WatchedRig(tmp_path, straight_site(1))
    rig.drones[0].pilot.parameters["WPNAV_SPEED"] = 150.0
    (printed,) = fresh_preflight(rig)
    (line,) = rows(rig)[0]["health"]
    assert (line["level"], printed) == ("warning", f"drone 1: warning: {line['text']}")
    assert "WPNAV_SPEED is 150" in printed and rig.view()["preflight"]["ok"]


def test_two_clean_flights_need_no_attention_and_each_has_its_own_track(tmp_path):
    rig = WatchedRig(tmp_path, straight_site(2, length_m=15), "mixed")

    def agrees_until(phase):
        def both_say_so():
            assert troubles(rig) == {}
            told = [display_status(status) for status in rig.operator.heard(rig.now).values()]
            return [row["state"] for row in (*rows(rig), *told)] == [phase] * 4

        rig.until(both_say_so)

    for _ in range(2):
        rig.until(lambda: rig.view()["preflight"]["ok"])
        rig.start()
        agrees_until("climbing")
        assert [(row["progress_pct"], len(row["track"])) for row in rows(rig)] == [(0, 1), (0, 1)]
        agrees_until("landed")
        assert fresh_preflight(rig) == rig.view()["preflight"]["lines"] != []
        assert "before another start: 15 m from its start slot" in rows(rig)[0]["health"][1]["text"]
        for row, drone in zip(rows(rig), rig.drones, strict=True):
            assert math.dist(row["track"][0], row["track"][-1]) == pytest.approx(15, abs=1)
            drone.position[0] -= 15
    rig.drones[0].agent = None
    rig.run(4)
    assert (troubles(rig), rows(rig)[0]["heard"]) == ({}, False)  # switched off
    rig.drones[1].restart()
    rig.run(4)
    assert list(troubles(rig)) == [1, 2]  # and missing from the next flight


def test_the_last_flights_progress_is_not_shown_after_a_change_of_battery():
    assert display_status(FLYING._replace(phase=Phase.WAITING, progress_pct=100))["progress_pct"] == 0


@pytest.mark.parametrize(
    ("phase", "after_s", "state"),
    [(Phase.CLIMBING, 2, "landing"), (Phase.FLYING, 0, "left hovering"), (Phase.FLYING, 3, "left hovering")],
)
def test_a_stopped_agents_drone_keeps_its_true_state_and_its_note(tmp_path, phase, after_s, state):
    rig = WatchedRig(tmp_path, straight_site(1, length_m=60, height_m=6), "px4").start()
    (drone,) = rig.drones
    rig.until_all(phase)
    rig.run(after_s)
    drone.agent.stop(rig.now)
    rig.until(lambda: not drone.agent.in_control and rows(rig)[0]["note"] and rig.operator.statuses[1].note)
    assert rows(rig)[0]["state"] == display_status(rig.operator.statuses[1])["state"] == state
    drone.agent = None
    rig.run(20)
    (row,) = rows(rig)
    assert (drone.position[2] < -5, row["state"], row["heard"]) == (state == "left hovering", state, False)
    assert row["silent_s"] == pytest.approx(20, abs=0.7)
    assert [line["level"] for line in row["health"]] == ["trouble", "info"]
    assert row["health"][1]["text"] == "it last said: the agent was stopped" + " during take-off" * (state == "landing")


def test_a_last_known_place_outlasts_the_estimate_and_the_edge(tmp_path):
    rig = WatchedRig(tmp_path, straight_site(1, length_m=60)).cruise()
    (drone,) = rig.drones
    drone.pilot.estimator.unaided_s = 9.0
    rig.until(lambda: rows(rig)[0]["position"] is None)
    lost_at, (before,) = drone.position.copy(), rows(rig)
    assert (before["heard"], before["place"]["live"]) == (True, False)
    assert before["place"]["position"] == pytest.approx(lost_at, abs=3)
    place = [before["place"][name] for name in ("latitude_deg", "longitude_deg")]
    assert rig.site.frame.to_ned(*place, 0.0)[:2] == pytest.approx(before["place"]["position"][:2], abs=0.01)

    rig.edge.refresh(rig.now)  # and then it is killed
    drone.agent, rig.now = None, rig.now + 600
    rig.start_edge()
    (after,) = rows(rig)
    assert after["place"] == before["place"] | {"age_s": pytest.approx(before["place"]["age_s"] + 600, abs=0.11)}
    assert (after["heard"], after["track"], list(troubles(rig))) == (False, before["track"], [1])

    without_date = EdgeState(rig.store, INSTALLED, 1, 0.0, 0.0)
    assert without_date.swarm(5.0)["drones"][0]["silent_s"] == 5.0
    moved = EdgeState(Store(tmp_path, replace(rig.site, frame=Frame(47.0, 8.0, 400.0))), INSTALLED, 1, 0.0, 0.0)
    assert "place" not in moved.swarm(0.0)["drones"][0]


def test_a_damaged_history_or_a_full_disk_does_not_stop_the_edge(tmp_path, caplog):
    (tmp_path / "history.json").write_text('{"origin": [1, 2')
    rig = WatchedRig(tmp_path, straight_site(1))
    rig.store.history.unlink()
    rig.store.history.mkdir()  # no file can take its place
    for _ in range(2):
        rig.run(3)
        rig.edge.refresh(rig.now)
    assert [caplog.text.count(text) for text in ("history.json: damaged", "a restart will lose")] == [1, 1]
    assert rows(rig)[0]["heard"]


def test_a_steady_formation_is_drawn_at_one_moment_though_reports_are_lost(tmp_path):
    rig = WatchedRig(tmp_path, straight_site(5, length_m=120)).cruise()
    rig.run(4)
    receive, slots = rig.drones[2].agent.receive_radio, rig.site.route.start_slots()[:, 0]
    rig.drones[2].agent.receive_radio = lambda *heard: receive(*heard)[:0]  # only its own report, once a second
    drawn, reported, track, since_s = [], [], [], 0.0
    for _ in range(40):
        rig.tick()
        view = rig.view(since_s)
        since_s, track = view["moment_s"], track + view["drones"][0]["track"]
        for spreads, places in (drawn, [row["place"] for row in view["drones"]]), (reported, view["drones"]):
            along = [place["position"][0] for place in places] - slots
            spreads.append(along.max() - along.min())
    assert max(drawn) < 0.3 and max(reported) > 1.2
    assert track == rows(rig)[0]["track"]  # the pieces add up to what a reload gets


@given(st.integers(1, 3 * MAX_TRACK_POINTS))
def test_a_long_track_is_thinned_and_keeps_both_its_ends(metres):
    history = History((0.0, 0.0, 0.0))
    for north in range(metres + 1):
        history.add(1, FLYING._replace(position=(north, 0.0, -3.0)), float(north))
    track = history.drones[1].track
    assert (len(track) <= MAX_TRACK_POINTS, track[0][1]) == (True, 0)
    assert metres - track[-1][1] <= 0.005 * metres


def test_a_flight_whose_start_went_unheard_has_a_new_track_and_ends_those_of_drones_left_behind():
    history = History((0.0, 0.0, 0.0))
    for drone in (1, 2):
        history.add(drone, FLYING._replace(progress_pct=90, position=(27.0, drone, -3.0)), 100.0)
    history.add(1, FLYING._replace(progress_pct=10, position=(3.0, 1.0, -3.0)), 400.0)
    assert [past.track for past in history.drones.values()] == [[(400.0, 3.0, 1.0)], []]
    assert history.drones[2].position_at(400.0) == (27.0, 2.0, -3.0)
