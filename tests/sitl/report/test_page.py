import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from flights import perfect_flight

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet
from hacasdm_sitl.report.page import write_report
from hacasdm_sitl.scoring.metrics import score, summarise

MARKUP = "</script><img src=x><!-- {{ 7 * 7 }} & 'é'"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        self.episodes = json.loads(next(text for text in self.texts if text.startswith("[{")))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture
def report(tmp_path):
    def write(flights, facts=None, seeds=None):
        path = tmp_path / "out" / "report.html"
        write_report(path, flights, summarise([score(flight) for flight in flights]), facts or {}, seeds)
        return path

    return write


def named_flight():
    fleet = Fleet({MARKUP: PAPER_CLASSES["low_res"]}, (Drone(7, MARKUP, (0, -1)), Drone(9, MARKUP, (0, 1))))
    flight = perfect_flight([(30, 1, 0.3)], fleet=fleet, excused=frozenset({0}))
    return replace(flight, course=replace(flight.course, name=MARKUP))


def test_failures_come_first_and_the_metrics_cover_every_episode(report):
    flights = [perfect_flight() for _ in range(9)] + [perfect_flight([(30.1, 2, 0.3)])]
    page = Page(report(flights, {"Autopilot": "emulated PX4"}).read_text())
    assert [int(episode["number"]) for episode in page.episodes] == [10, 1, 2, 3, 4, 5, 6, 7]
    failed = page.episodes[0]
    assert failed["outcome"] == "Drone 5 hit a tree."
    assert failed["contacts"] == [pytest.approx({"time": 10.3, "north": 30.1, "east": 2})]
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
    assert path.stat().st_size < 500_000
    assert (min(episode["clearance"][4]), max(episode["error"][0])) == (0.2, 0.8)
    assert [30, 2.5, 0.2] in episode["trees"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_replay_runs_in_a_browser(report, tmp_path):
    flights = [perfect_flight([(30, 2, 0.3)]), perfect_flight(), named_flight()]
    address = report(flights, seeds=[4, 2**60, 2**60 + 1]).as_uri() + f"#episode={2**60 + 1}&t=12.5&zoom=0.5"
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update", "disable-sync"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", "no-first-run", "enable-logging=stderr", "dump-dom"]
    flags += [f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *(f"--{flag}" for flag in flags), address]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "Uncaught" not in browser.stderr
    assert {"Drone 9 hit a tree.", "12.5 s", f"7 {MARKUP} (fault)"} <= set(Page(browser.stdout).texts)
