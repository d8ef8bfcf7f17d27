import re

import numpy as np
import pytest
from flights import perfect_flight
from reports import MARKUP, Page, named_flight

from hacasdm_sitl.report.page import write_report
from hacasdm_sitl.report.threejs import load_threejs
from hacasdm_sitl.scoring.metrics import score, summarise


@pytest.fixture
def report(tmp_path):
    def write(flights, facts=None, seeds=None):
        path = tmp_path / "out" / "report.html"
        write_report(path, flights, summarise([score(flight) for flight in flights]), facts or {}, seeds)
        return path

    return write


def test_failures_come_first_and_the_metrics_cover_every_episode(report):
    flights = [perfect_flight() for _ in range(9)] + [perfect_flight([(30.1, 2, 0.3)])]
    page = Page(report(flights, {"Autopilot": "emulated PX4"}).read_text())
    assert [int(episode["number"]) for episode in page.episodes] == [10, 1, 2, 3, 4, 5, 6, 7]
    failed = page.episodes[0]
    assert failed["outcome"] == "Drone 5 hit a tree at 10.2 s."
    (contact,) = (event for event in failed["events"] if event["kind"] == "contact")
    assert (contact["time"], contact["drones"], contact["place"]) == (10.17, [4], [29.7, 2])
    assert (min(failed["clearance"][4]), failed["north"][0][-1], failed["height"][0][0]) == (-0.4, 61.2, 3)
    assert {"90.0%", "emulated PX4", "19.7 s"} <= set(page.texts)


def test_it_is_offline_and_names_stay_text(report):
    html = report([named_flight()], {MARKUP: MARKUP}).read_text()
    page = Page(html)
    assert not re.search(r"https?:|url\(|@import", html)
    assert not [tag for tag, attributes in page.tags if {"src", "href"} & attributes.keys()]
    assert page.texts.count(MARKUP) == 3
    assert page.episodes[0]["drones"][0]["kind"] == MARKUP


def test_a_long_flight_in_a_large_wood_stays_small_and_keeps_its_worst_moment(report):
    trees = np.random.default_rng(0).uniform((0, 5, 0.1), (500, 500, 0.3), (50_000, 3))
    flight = perfect_flight([*trees, (30, 2.5, 0.2)], ticks=36_000, dt_s=0.001)
    flight.position[20_001, 0, 2] += 1
    path = report([flight])
    (episode,) = Page(path.read_text()).episodes
    assert path.stat().st_size - len(load_threejs().deflated) < 600_000
    assert (min(episode["clearance"][4]), max(episode["error"][0])) == (0.2, 0.8)
    assert [30, 2.5, 0.2] in episode["trees"]
    assert (episode["endSeconds"], episode["north"][0][-1]) == (35.999, 61.2)


def test_a_team_that_arrives_but_does_not_land_has_no_tick(report):
    page = Page(report([perfect_flight(), perfect_flight(not_landed=frozenset({1}))]).read_text())
    assert {"✕ 2", "✓ 1", "✕ 1 of 2 succeeded"} <= set(page.texts)
    assert page.episodes[0]["outcome"] == "Every drone arrived in 19.7 s. Drone 2 did not finish landing."
