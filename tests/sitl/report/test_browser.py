"""The report in Chromium, at a desktop's size and a phone's."""

from dataclasses import replace

import pytest
from flights import perfect_flight
from playwright.sync_api import expect
from reports import MARKUP, SIZES, named_flight

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_sitl.report.invocation import Invocation
from hacasdm_sitl.report.page import Report, write_report
from hacasdm_sitl.scoring.flight import FlightEvent, Track
from hacasdm_sitl.scoring.metrics import score, summarise

FACTS = {
    "Aircraft": "emulated: 3 ArduCopter and 2 PX4, tuned, in PyBullet",
    "Agents": "in the harness, over MAVLink 2, in lockstep",
    "Bundle": "the shipped one, model 1 (0123456789ab)",
    "Faults": "battery:2@5, radio:1@500 (never struck)",
}
# The share of a canvas's strongly coloured pixels that have about this colour.
SHARE_IN_COLOUR = """([id, colour]) => {
  const canvas = document.getElementById(id), wanted = colour.match(/\\d+/g);
  const data = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  let strong = 0, alike = 0;
  for (let at = 0; at < data.length; at += 4) {
    const pixel = [...data.subarray(at, at + 3)];
    if (data[at + 3] < 250 || Math.max(...pixel) - Math.min(...pixel) < 120) continue;
    strong++;
    alike += pixel.every((value, channel) => Math.abs(value - wanted[channel]) < 4);
  }
  return alike / strong;
}"""

both_sizes = pytest.mark.parametrize("page", SIZES, indirect=True)


def crash():
    """Drone 2's battery fails at 5 s, drone 5 hits a tree at 10.2 s, and all land in the 3 s after the route's 20."""
    events = [FlightEvent(0.0, drone, "flying") for drone in range(5)]
    events += [FlightEvent(5.0, 1, "fault: battery", "fault"), FlightEvent(7.0, 1, "holding: low battery")]
    events += [FlightEvent(23.0, drone, "landed") for drone in range(5)]
    flight = perfect_flight([(30.1, 2, 0.3)], events=tuple(events), excused=frozenset({1}))
    landing = Track(*(series[[-1] * 30] for series in flight.whole))
    landing.position[..., 2] += [[0.1 * tick] for tick in range(1, 31)]
    return replace(flight, landing=landing)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Episode 1 is the crash, in 2 to 10 twenty drones hit a tree, and 11 passes."""
    twenty = perfect_flight([(30, 0, 0.3)], fleet=paper_fleet(20))
    twenty.position[..., 2] += [0.05 * drone for drone in range(20)]
    flights = [crash(), *[twenty] * 9, perfect_flight()]
    report = Report(Invocation("sitl", ("--trees", "my wood.csv"), {"--trees": "my wood.csv", "--gui": ""}, 1, 1.0))
    for number, flight in enumerate(flights, 1):
        report.add(number, flight, score(flight))
    path = tmp_path_factory.mktemp("report") / "report.html"
    report.write(path, summarise([score(flight) for flight in flights]), FACTS)
    return path.as_uri()


def state(page, row):
    return expect(page.locator(f"#drones tr:nth-child({row}) td"))


@both_sizes
def test_who_hit_what_when_what_each_was_doing_and_the_command(page, address):
    page.goto(address)
    expect(page.locator("#verdict")).to_have_text("✕ Failed: 1 of 11 passed")
    expect(page.locator("#clock")).to_have_text("10.2 s")
    hit = "Drone 5 hit a tree 0.60 m thick, at 30.1 m north and 2.0 m east"
    expect(page.locator("#events [aria-current=true]")).to_have_text(f"10.2{hit}")
    state(page, 5).to_have_text(["5 low_res", "flying", "3.0", "3.0", "-0.10"])
    state(page, 2).to_contain_text(["2 high_res (fault)", "holding: low battery; fault: battery"])

    page.get_by_role("button", name="Drone 2: fault: battery").click()
    expect(page.locator("#clock")).to_have_text("5.0 s")
    page.get_by_role("button", name="landed").click()
    state(page, 1).to_have_text(["1 high_res", "landed", "0.0", "0.0", "1.60"])

    page.locator("#again button").click()
    expect(page.locator("#again button")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "hacasdm sitl --trees 'my wood.csv' --first-episode 1 --episodes 1"
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_the_controls_map_key_and_command_are_above_the_fold(page, address):
    page.goto(address)
    for part in ("#controls", "#map", "#key", "#events", "#again"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#key li")).to_contain_text(["Trunk", "Fence", "Shield acting", "Contact", "Breach", "Fault"])


@both_sizes
def test_one_of_twenty_drones_can_be_picked_out(page, address):
    page.goto(address + "#episode=2&t=19")
    colour = page.locator("#drones tr:nth-child(14) i").evaluate("swatch => getComputedStyle(swatch).backgroundColor")
    assert max(page.evaluate(SHARE_IN_COLOUR, [canvas, colour]) for canvas in ("map", "height")) < 0.3
    page.locator("#picked").select_option("14")
    assert min(page.evaluate(SHARE_IN_COLOUR, [canvas, colour]) for canvas in ("map", "height")) > 0.6
    expect(page).to_have_url(address + "#episode=2&t=19&drone=14")
    expect(page.locator("#events .contact")).to_have_count(0)

    x, y = page.evaluate("onMap[2]")
    page.locator("#map").click(position={"x": x, "y": y})
    expect(page.locator("#picked")).to_have_value("3")
    expect(page.locator("#events .contact")).to_have_count(1)
    page.locator("#drones .picked").click()
    expect(page.locator("#picked")).to_have_value("")


def test_the_address_follows_the_replay_and_the_replay_the_address(page, address):
    page.goto(address + "#episode=1&t=12.5&zoom=0.5&drone=4")
    expect(page.locator("#clock")).to_have_text("12.5 s")
    expect(page.locator("#drones .picked")).to_contain_text("4 low_res")
    page.locator("#time").fill("3")
    expect(page).to_have_url(address + "#episode=1&t=3&zoom=0.5&drone=4")
    page.locator("#speed").select_option("16")
    page.locator("#play").click()
    expect(page).to_have_url(address + "#episode=1&t=23&zoom=0.5&drone=4")
    page.locator("nav").get_by_text("✕ 3").click()
    page.wait_for_url(lambda url: "#episode=3&t=" in url)
    page.go_back()
    expect(page.locator("#clock")).to_have_text("23.0 s")


def test_a_link_to_an_episode_without_a_replay_opens_no_other(page, address):
    page.goto(address + "#episode=10&t=5")
    expect(page.locator("#outcome")).to_contain_text(
        "no replay of episode 10. Drones 3, 8, 13, 18 hit a tree, first at"
    )
    expect(page.locator("#command")).to_contain_text("--first-episode 10")
    page.goto(address + "#episode=99")
    expect(page.locator("#outcome")).to_have_text("This report has no replay of episode 99.")
    for part in ("#map", "#height", "#again", "nav [aria-pressed=true]"):
        expect(page.locator(part)).to_be_hidden()
    page.locator("#failures").get_by_text("Replay").first.click()
    expect(page.locator("#map")).to_be_in_viewport()


def test_names_stay_text_and_large_seeds_stay_apart(page, tmp_path):
    flights = [perfect_flight(), replace(named_flight(), events=(FlightEvent(1.0, 0, MARKUP),))]
    write_report(tmp_path / "report.html", flights, summarise([score(flights[0])]), {}, [2**60, 2**60 + 1])
    page.goto((tmp_path / "report.html").as_uri() + f"#episode={2**60 + 1}&t=2")
    state(page, 1).to_contain_text([f"7 {MARKUP} (fault)", MARKUP])
    expect(page.locator("#events li").first).to_have_text(f"1.0Drone 7: {MARKUP}")
    assert page.locator("img").count() == 0
